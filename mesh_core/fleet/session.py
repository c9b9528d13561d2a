"""The fleet's tmux session and its windows, made with libtmux."""

import contextlib
import os
import stat
from collections.abc import Iterator

import libtmux
from libtmux.exc import LibTmuxException

from mesh_core.base.errors import MeshError, NoFleet
from mesh_core.base.programs import with_trusted_first
from mesh_core.base.tmux import NO_SERVER, SESSION, TARGET
from mesh_core.fleet import desktop_session, handed_variables, keys, own_server
from mesh_core.fleet.discovery import View, discover
from mesh_core.fleet.environment import commands_folder
from mesh_core.fleet.fleet import Fleet

# Holds a new pane until `launch.start` puts an agent there, and closes it if that never happens.
PLACEHOLDER = "exec /bin/sleep 30"
_DETACHED_SIZE = (160, 50)
_CHECK_TMUX = "To check tmux and its config: agent-mesh doctor"


@contextlib.contextmanager
def server(fleet: Fleet, environment: dict[str, str]) -> Iterator[libtmux.Server]:
    """libtmux has no time-out, so use this only just after a discovery has shown that the server answers.

    It also takes no environment or folder: tmux gets this process's. A folder is not passed with -c,
    which would expand `#` in its name. The server keeps its PATH for whatever the user's tmux.conf runs.
    """
    before = dict(os.environ)
    _set_environment(with_trusted_first(environment, fleet.workspace.root))
    try:
        with contextlib.chdir(fleet.workspace.root):
            yield libtmux.Server(socket_path=fleet.tmux.socket, tmux_bin=fleet.tmux.program)
    except LibTmuxException as error:
        raise MeshError(f"tmux refused: {error}. {_CHECK_TMUX}") from None
    finally:
        _set_environment(before)


def _set_environment(environment: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(environment)


def ensure(fleet: Fleet, environment: dict[str, str]) -> View:
    """Discover the fleet, starting it first if there is none. The caller holds the allocation lock."""
    try:
        return discover(fleet)
    except NoFleet as error:
        a_server_answered = error.server_answered
    desktop_session.refuse_a_logged_out_fleet()
    _make_socket_folder(os.path.dirname(fleet.tmux.socket))
    path = os.pathsep.join((environment.get("PATH", os.defpath), commands_folder(fleet)))
    names = " ".join(name for name in handed_variables.names(environment) if name != "PATH")
    with server(fleet, environment | {"PATH": path, handed_variables.OF_THE_FLEET: names}) as tmux:
        is_in_anothers_server = a_server_answered and _add_session(tmux)
        if not is_in_anothers_server:
            _start_server(fleet, tmux)
    if not is_in_anothers_server:
        own_server.keep_options(fleet)
        keys.bind(fleet)
    return discover(fleet)


def _add_session(tmux: libtmux.Server) -> bool:
    """False if the server has ended since it answered, as one does after its last session."""
    try:
        _new_session(tmux, "-N")  # or tmux would start a server with none of the fleet's settings
    except MeshError as error:
        if NO_SERVER.search(str(error)):
            return False
        raise
    return True


def _start_server(fleet: Fleet, tmux: libtmux.Server) -> None:
    first = [word for setting in own_server.first_commands() for word in (*setting, ";")]
    _new_session(tmux, *own_server.config_flags(fleet), *first)


def _new_session(tmux: libtmux.Server, *before: str) -> None:
    """In one command, since the user's tmux.conf may end a session or a server as soon as no client is there."""
    columns, rows = map(str, _DETACHED_SIZE)
    words = [*before, "new-session", "-d", "-s", SESSION, "-n", "shell", "-x", columns, "-y", rows]
    done = tmux.cmd(*words, ";", "set-option", "-t", TARGET, "destroy-unattached", "off")
    their_file_made_it = done.stderr == [f"duplicate session: {SESSION}"]
    if done.returncode and not their_file_made_it:
        raise MeshError(f"tmux refused: {' '.join(done.stderr)}. {_CHECK_TMUX}")


def _make_socket_folder(folder: str) -> None:
    os.makedirs(folder, 0o700, exist_ok=True)
    found = os.stat(folder)
    if found.st_uid not in (os.getuid(), 0) or (found.st_mode & stat.S_IWOTH and not found.st_mode & stat.S_ISVTX):
        raise MeshError(f"others can replace a socket in {folder}. Set TMUX_TMPDIR to a folder of your own.")


def new_window(fleet: Fleet, environment: dict[str, str], name: str = "starting", held: bool = True) -> str:
    """The pane of a new window, holding the placeholder, or if it is not `held`, a shell."""
    with server(fleet, environment) as tmux:
        session = tmux.sessions.get(session_name=SESSION, default=None)
        if not session:
            raise NoFleet
        return str(session.new_window(name, window_shell=PLACEHOLDER if held else None).pane_id)
