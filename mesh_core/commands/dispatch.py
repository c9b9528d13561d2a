"""agent-mesh dispatch"""

import argparse

from mesh_core.base import bus
from mesh_core.base.errors import OK, MeshError
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.cli.status_server import StatusServer
from mesh_core.dispatch import reload
from mesh_core.dispatch.autostart import RunMode
from mesh_core.dispatch.lock import LOG
from mesh_core.dispatch.loop import Dispatcher

EXAMPLE = "agent-mesh dispatch --once --workspace ~/project"


def configure(parser: Parser) -> None:
    parser.set_defaults(mode=RunMode.FOREGROUND)
    parser.add_argument("--once", dest="mode", action="store_const", const=RunMode.ONCE, help="do what is due, and end")
    parser.add_argument("--mode", type=RunMode, help=argparse.SUPPRESS)  # for the mesh's own starts


def run(args: argparse.Namespace, context: Context) -> int:
    try:
        fleet = reload.load_fleet(context.mesh.workspace, context.mesh.catalog, context.mesh.socket)
        dispatcher = Dispatcher(fleet, args.mode)
        stays_with_the_fleet = args.mode in (RunMode.SUPERVISED, RunMode.FOREGROUND)
        if stays_with_the_fleet and dispatcher.lock.take():
            StatusServer(fleet, dispatcher.reloader.was_upgraded, dispatcher.lock.log).start()
        ran = dispatcher.run()
    except MeshError:
        if args.mode is RunMode.SUPERVISED:
            return OK  # a restart would not mend it; the next command meets the same error, and shows it
        raise
    if not ran:
        bus.wake(context.mesh.workspace)
    elif dispatcher.faulted:
        raise MeshError(f"the dispatcher met a fault; the mail is kept. See {context.mesh.workspace.run.path(LOG)}")
    context.emit({"ran": ran}, "" if ran or args.mode is RunMode.ONCE else "A dispatcher is already running.")
    return OK
