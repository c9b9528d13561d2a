"""Starting the dispatcher on demand.

Racing starts are safe: all but one find its lock taken, and end. But waiting commands ask again and again, and on a
busy machine each rival slows the others. So none is started while one is on its way.
"""

import contextlib
import fcntl
import os
import shlex
from enum import StrEnum

from mesh_core.base import bus, git, processes
from mesh_core.base.errors import NoFleet, NoTmux, Unreachable
from mesh_core.base.installation import own_command, start_detached
from mesh_core.base.tmux import BARE, TARGET, command, environment_is_bare, for_any_shell
from mesh_core.fleet.environment import callers_environment
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.panes import list_panes

_PASSED_ON = ("HOME", "PATH", "XDG_CONFIG_HOME", "XDG_STATE_HOME")  # an adopted server may have others
_LOOP_PID = "restart-loop.pid"
_STARTING = "starting.lock"  # held by a detached dispatcher while it loads


class RunMode(StrEnum):
    SUPERVISED = "supervised"  # under the tmux server's restart loop; ends with the fleet
    DETACHED = "detached"  # with no fleet; ends when its work is done
    FOREGROUND = "foreground"  # run by hand; ends when interrupted
    ONCE = "once"  # does what is due, and ends


def ensure_running(fleet: Fleet) -> None:
    """Raises Unreachable if none is running and this process cannot start one, as in a sandbox."""
    if bus.wake(fleet.workspace):
        return
    git.refuse_tracked_bus(fleet.workspace)
    try:
        server = processes.server_pid(list_panes(fleet.tmux).server)
        if not _loop_is_running(fleet, server):
            start_supervised(fleet, server)
    except (NoFleet, NoTmux):
        if not fleet.workspace.private.is_writable():  # from a sandbox, every agent would look dead
            raise Unreachable("no dispatcher is running, and none can be started from a sandbox.") from None
        with (
            contextlib.suppress(BlockingIOError),
            fleet.workspace.private.lock(_STARTING, fcntl.LOCK_EX | fcntl.LOCK_NB) as starting,
        ):
            start_detached(_command(fleet, RunMode.DETACHED), keep=[starting])


def announce_loaded(fleet: Fleet) -> None:
    """For a detached dispatcher, before it tries for the lock: from now on, another may have to be started."""
    fleet.workspace.private.remove(_STARTING)


def _command(fleet: Fleet, mode: RunMode) -> list[str]:
    return own_command("dispatch", "--mode", mode, "--workspace", fleet.workspace.root, "--socket", fleet.tmux.socket)


def remember_loop(fleet: Fleet) -> None:
    """For a supervised dispatcher that has won the lock: its parent, not a rival loop, will start its successor."""
    fleet.workspace.private.write(_LOOP_PID, str(os.getppid()).encode())


def _loop_is_running(fleet: Fleet, server: int) -> bool:
    try:
        loop = processes.find(int(fleet.workspace.private.read(_LOOP_PID)))
    except (OSError, ValueError):
        return False
    return bool(loop and _loop_label(server) in " ".join(loop.argv))


def _loop_label(server: int) -> str:
    return f": agent-mesh under {server};"


def start_supervised(fleet: Fleet, server: int) -> None:
    environment = callers_environment(fleet.workspace)
    # tmux sets TERM. Without it, a dispatcher that cron starts knows to ask the login shell, once it needs to.
    as_bare_as_ours = f"unset TERM; export {BARE}=1; " if environment_is_bare() else ""
    variables = [f"{name}={environment.get(name, '')}" for name in _PASSED_ON]
    loop = (
        f"{_loop_label(server)} exec >/dev/null 2>&1 </dev/null; "
        f"echo $$ >{shlex.quote(fleet.workspace.private.path(_LOOP_PID))}; "
        f"cd /; {shlex.join(['export', *variables])}; {as_bare_as_ours}"
        f"until {shlex.join(_command(fleet, RunMode.SUPERVISED))}; do kill -0 {server} || break; /bin/sleep 0.2; done; "
        "exit 0"  # any other status would put a pane into view mode
    )
    with contextlib.suppress(OSError):  # a loop that cannot say that it runs still runs
        fleet.workspace.private.make()
    # run-shell expands formats in its argument, but not again in an option's value.
    fleet.tmux.run(
        command("set-option", "-t", TARGET, "@mesh_dispatcher", "exec " + for_any_shell("/bin/sh", "-c", loop)),
        command("run-shell", "-b", "-t", TARGET, "#{@mesh_dispatcher}"),
    )
