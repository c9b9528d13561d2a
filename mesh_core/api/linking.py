"""Running one end of a link, or the answer to one of a remote's questions."""

import os
import sys

from mesh_core.api import dispatching, remote_answers
from mesh_core.api.handle import Mesh
from mesh_core.base import git, settings
from mesh_core.base.errors import UsageError
from mesh_core.base.files import file_version
from mesh_core.base.installation import own_command
from mesh_core.base.settings import NAME
from mesh_core.base.tmux import BARE
from mesh_core.fleet import remotes
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.grant import Grant
from mesh_core.link import dialler, far_end
from mesh_core.link.session import Side


def serve(mesh: Mesh, name: str, grant: Grant) -> None:
    """Be the far end for the remote with this name, until it hangs up."""
    for word in (name, *grant.accept):
        if not NAME.fullmatch(word):
            raise UsageError(f"{word!r:.80} cannot be a name. Use letters, digits, '_', '.' and '-'.")
    if sys.stdin.isatty():
        raise UsageError("ssh runs this for a remote; it is not for a terminal. To set one up, see docs/remotes.md.")
    os.environ[BARE] = "1"
    mesh.use_last_good_config()
    git.refuse_tracked_bus(mesh.workspace)
    far_end.serve(_side(mesh), name, grant, sys.stdin.fileno(), sys.stdout.fileno())


def dial(mesh: Mesh, name: str) -> None:
    """For the dispatcher, which holds our standard input."""
    mesh.use_last_good_config()
    if name in remotes.configured(mesh.fleet):
        dialler.run(mesh.fleet, name, _side(mesh), sys.stdin.fileno())


def _side(mesh: Mesh) -> Side:
    dispatching.load_before_waiting(mesh)
    loaded: dict[object, Fleet] = {}  # by the config's version

    def fleet() -> Fleet:
        if (version := file_version(settings.config_path())) not in loaded:
            mesh.use_last_good_config()
            loaded[version] = mesh.fleet
        return loaded[version]

    socket = ("--socket", mesh.socket) if mesh.socket else ()
    answer_command = own_command("link", "--workspace", mesh.workspace.root, *socket, "--answer")
    return Side(mesh.store, fleet, lambda: dispatching.nudge(mesh), tuple(remote_answers.ANSWERS), answer_command)
