"""The command for a headless run: on the host, under bubblewrap, or in a container.

An isolated run can write only the workspace and a scratch folder that ends with it, and is given only the
variables that its config names. If its tool is missing, it fails: it never falls back to the host.
"""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from mesh_core.base import programs
from mesh_core.base.errors import MeshError
from mesh_core.base.programs import with_trusted_first
from mesh_core.base.settings import Headless, Isolation
from mesh_core.fleet import runtime_program
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.runtime import AgentSpec

_SCRATCH = "/dev/shm"  # private and empty, under both kinds of tool
# A read-only socket still takes connections, and whoever listens on these runs commands on the host.
_SOCKET_FOLDERS = ("/run/user", "/run/dbus", "/run/podman", "/run/containerd")
_SOCKETS = ("/run/docker.sock",)


@dataclass(frozen=True)
class Wrapped:
    argv: list[str]
    environment: dict[str, str]
    stop: list[str] = field(default_factory=list)


def wrap(
    fleet: Fleet,
    agent: Headless,
    flags: Sequence[str],
    environment: dict[str, str],
    own: list[str],
    name: str,
    folder: str,
) -> Wrapped:
    """`own` names the mesh's variables, which every run gets. `folder` is where it works."""
    runtime, path, root = fleet.runtime(agent.runtime), environment["PATH"], fleet.workspace.root
    if agent.isolation is Isolation.NONE:
        return Wrapped([*runtime_program.command(runtime, path, root), *flags], with_trusted_first(environment, root))
    wanted = "bwrap" if agent.isolation is Isolation.BUBBLEWRAP else agent.isolation.value
    if not (tool := programs.find_trusted(wanted, path, root)):
        why = programs.passed_over(wanted, path) or f"{wanted} is not on PATH"
        raise MeshError(f"{why}, so the run was not started. Install {agent.isolation}.")
    named = {key: environment[key] for key in (*agent.variables, *own) if key in environment}
    scratch = {key: _SCRATCH for key in ("HOME", "TMPDIR") if key not in named}
    if agent.isolation is Isolation.BUBBLEWRAP:
        argv = [tool, *_bubblewrap(fleet, folder), "--", *_inside(runtime, path), *flags]
        return Wrapped(argv, {"PATH": path, "LC_CTYPE": "C.UTF-8"} | scratch | named)
    variables = [*named, *(f"{key}={value}" for key, value in scratch.items())]  # by name: no secret in argv
    options = [*_container(fleet, agent, folder), f"--name={name}", *(f"--env={variable}" for variable in variables)]
    argv = [tool, "run", *options, "--", agent.image, *shlex.split(runtime.launch_command), *flags]
    # The tool runs helpers from PATH on the host. The container has its image's PATH.
    return Wrapped(argv, environment | {"PATH": programs.trusted_path(path, root)}, [tool, "kill", name])


def _inside(runtime: AgentSpec, path: str) -> list[str]:
    """In the sandbox, the project's own copy of a runtime may run."""
    name, *arguments = shlex.split(runtime.launch_command)
    found = "/" not in name and programs.find_program(name, path)
    return [found, *arguments] if found else runtime_program.command(runtime, path)


def _is_outside(folder: str, root: str) -> bool:
    """By its name alone: a link that an agent leaves in the workspace must not get its target mounted."""
    return os.path.commonpath([folder, root]) != root


def _bubblewrap(fleet: Fleet, folder: str) -> list[str]:
    root = fleet.workspace.root
    options = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    tmux_folders = {f"{base}/tmux-{os.getuid()}" for base in ("/tmp", os.environ.get("TMUX_TMPDIR", "/tmp"))}
    for hidden in filter(os.path.isdir, (*_SOCKET_FOLDERS, *sorted(tmux_folders))):
        options += ["--tmpfs", hidden, "--remount-ro", hidden]
    options += ["--bind", root, root, "--chdir", folder]
    for socket in filter(os.path.exists, (*_SOCKETS, fleet.tmux.socket)):
        if os.path.dirname(socket) not in tmux_folders:
            options += ["--ro-bind", "/dev/null", socket]
    return [
        *options,
        "--unshare-pid",
        "--unshare-ipc",
        "--cap-drop",
        "ALL",
        "--die-with-parent",
        "--new-session",
    ]


def _container(fleet: Fleet, agent: Headless, folder: str) -> list[str]:
    root = fleet.workspace.root
    if ":" in root + folder:
        raise MeshError(f"{agent.isolation} cannot mount a folder with ':' in its path. Use bubblewrap, or move it.")
    # Files that the run makes must be the user's. Rootless podman already maps its root to them.
    user = [f"--user={os.getuid()}:{os.getgid()}"] if agent.isolation is Isolation.DOCKER else []
    fixed = ("--rm", "--interactive", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges")
    outside = [f"--volume={folder}:{folder}:ro"] if _is_outside(folder, root) else []
    return [*fixed, *user, *outside, f"--volume={root}:{root}", f"--workdir={folder}"]
