"""Starting the far end of a link: by ssh, or directly for a project on this machine. Nothing is installed there."""

import contextlib
import os
import re
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import IO

from mesh_core import VERSION
from mesh_core.base import printable, programs
from mesh_core.base.asking import Unanswered, output
from mesh_core.base.errors import Unreachable
from mesh_core.base.installation import own_command
from mesh_core.base.settings import NAME, Remote
from mesh_core.base.tmux import BARE, TARGET, for_any_shell
from mesh_core.base.tmux import command as tmux_command
from mesh_core.fleet import remotes
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.grant import EVERYONE
from mesh_core.link import greeting, identity
from mesh_core.link.frames import BadFrame, Hello
from mesh_core.link.wire import Closed, LinkDown, Wire

# Host keys are left to the user's ssh config. A master of theirs is used, and none is started.
_UNATTENDED = (
    *("BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=15", "ServerAliveCountMax=3"),
    *("ClearAllForwardings=yes", "ControlMaster=no", "RemoteCommand=none"),
)
# A command over ssh has a short PATH, which mostly lacks the folder that pipx and uv install to.
_FIND_PROGRAM = 'command -v agent-mesh >/dev/null && exec agent-mesh "$@"; exec "$HOME/.local/bin/agent-mesh" "$@"'
# What another project on this machine has of our variables. For the rest it asks the login shell, as it would over ssh.
_SHARED = re.compile(r"HOME|USER|LOGNAME|SHELL|PATH|LANG|LC_\w+|XDG_\w+|TMPDIR|TMUX_TMPDIR|SSH_AUTH_SOCK|TZ")
_LEAST_DIAL_SECONDS = 20.0
_ENDING_SECONDS = 2.0
_NO_LINK_COMMAND = "there is no command 'link'"


def command(
    fleet: Fleet, remote: Remote, words: Sequence[str], with_terminal: bool = False
) -> tuple[list[str], dict[str, str]]:
    """What runs `agent-mesh WORDS` in a remote's workspace, and the variables for that."""
    words, root = [*words, "--workspace", remote.workspace], fleet.workspace.root
    path = programs.trusted_path(os.environ.get("PATH", os.defpath), root)
    if not remote.ssh:
        own = {name: value for name, value in os.environ.items() if not name.startswith("AGENT_MESH_")}
        shared = {name: value for name, value in own.items() if _SHARED.fullmatch(name)} | {"PATH": path, BARE: "1"}
        return own_command(*words), own if with_terminal else shared
    if not (ssh := programs.find_trusted("ssh", os.pathsep.join((path, os.defpath)), root)):
        raise LinkDown("ssh is not on PATH", "install OpenSSH's client, as with apt install openssh-client")
    options = ["-t"] if with_terminal else ["-T", "-a", "-x", *(f"-o{option}" for option in _UNATTENDED)]
    argv = [ssh, *options, "--", remote.ssh, f"{_program(remote)} {for_any_shell(*words)}"]
    return argv, {**os.environ, "PATH": path} | _agent_socket(fleet)


def _program(remote: Remote) -> str:
    if not remote.program:
        return "sh -c " + for_any_shell(_FIND_PROGRAM, "sh")
    home = "~/" if remote.program.startswith("~/") else ""
    return home + for_any_shell(remote.program.removeprefix(home))


def _agent_socket(fleet: Fleet) -> dict[str, str]:
    """A dispatcher outlives the login that started it. tmux has the ssh agent of whoever attached last."""
    name = "SSH_AUTH_SOCK"
    if os.path.exists(os.environ.get(name, "")):
        return {}
    with contextlib.suppress(Unreachable):
        shown = fleet.tmux.run(tmux_command("show-environment", "-t", TARGET, name))
        if os.path.exists(path := shown.strip().removeprefix(f"{name}=")):
            return {name: path}
    return {}


def _own_name(fleet: Fleet, remote: Remote) -> str:
    usual = socket.gethostname().partition(".")[0] if remote.ssh else os.path.basename(fleet.workspace.root)
    given = remote.known_as or ("" if remote.ssh else remotes.name_for(fleet, remote))
    name = given or re.sub(r"[^\w.-]+", "-", usual).lstrip(".-")[:48]
    return name if NAME.fullmatch(name) else "remote"


@contextlib.contextmanager
def connected(fleet: Fleet, name: str, ours: Hello, skips_master: bool = False) -> Iterator[tuple[Wire, Hello]]:
    """A wire on which both ends have greeted. Raises LinkDown, with what ssh or the far end last said."""
    remote = remotes.configured(fleet)[name]
    words = ["link", "--caller", _own_name(fleet, remote), "--accept", EVERYONE, "--allow-commands"]
    argv, environment = command(fleet, remote, words)
    if remote.ssh and skips_master:
        argv.insert(1, "-oControlPath=none")
    with tempfile.TemporaryFile() as errors, _running(argv, environment, errors) as process:
        assert process.stdin and process.stdout
        patience = max(remote.timeout_seconds, _LEAST_DIAL_SECONDS)
        wire = Wire(process.stdout.fileno(), process.stdin.fileno(), patience)
        try:
            wire.send(replace(ours, timeout_seconds=remote.timeout_seconds))
            far = wire.greeting()
            greeting.refuse_unless_compatible(far)
            wire.timeout_seconds = remote.timeout_seconds
            yield wire, far
        except Closed:
            raise explained(fleet, name, _last_lines(process, errors), process.poll()) from None
        except BadFrame as error:
            raise LinkDown(str(error), "see that nothing else there prints while agent-mesh link runs") from None


def trial(fleet: Fleet, name: str) -> Hello:
    """A remote's greeting. It leaves a link that is up alone."""
    ours = replace(greeting.ours(), workspace=identity.of_workspace(fleet.workspace), is_trial=True)
    with connected(fleet, name, ours) as (_, far):
        return far


@contextlib.contextmanager
def _running(argv: list[str], environment: dict[str, str], errors: IO[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    pipe = subprocess.PIPE
    try:  # with no terminal, so that nothing can ask for a password
        process = subprocess.Popen(
            argv, env=environment, cwd="/", stdin=pipe, stdout=pipe, stderr=errors, bufsize=0, start_new_session=True
        )
    except OSError as error:
        raise LinkDown(f"{argv[0]} cannot be run: {error.strerror}") from None
    with process:
        try:
            yield process
        finally:
            assert process.stdin
            process.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_ENDING_SECONDS)
            process.kill()


def _last_lines(process: subprocess.Popen[bytes], errors: IO[bytes]) -> list[str]:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_ENDING_SECONDS)
    errors.seek(max(errors.seek(0, os.SEEK_END) - 4096, 0))
    lines = errors.read().decode(errors="replace").splitlines()
    return [printable.line(line) for line in lines if line.strip()]


def explained(fleet: Fleet, name: str, said: list[str], status: int | None) -> LinkDown:
    """The error, with its fix, for a command on a remote that has ended with these last lines and this status."""
    remote, everything = remotes.configured(fleet)[name], "\n".join(said)
    last, ssh = said[-1] if said else "the link was closed, and nothing said why", f"ssh {remote.ssh}"
    if _NO_LINK_COMMAND in everything:
        found = _version_there(fleet, remote)
        return LinkDown(f"it has {found}, which has no link command, and this side has {VERSION}", greeting.UPGRADE)
    if "Host key verification failed" in everything:
        return LinkDown(last, f"run {ssh} once yourself, and check the host key that it shows")
    if "Permission denied (" in everything:
        return LinkDown(last, f"have {ssh} work with no prompt: ssh-copy-id {remote.ssh}, or ssh-add for a locked key")
    if status in (126, 127):
        return LinkDown(last, f"install agent-mesh there, or set remotes.{name}.program to its full path")
    if "is not a folder" in last:
        return LinkDown(f"it has no folder {remote.workspace}", f"make it there, or correct remotes.{name}.workspace")
    return LinkDown(last, f"see that {ssh} works" if remote.ssh and status == 255 else "")


def _version_there(fleet: Fleet, remote: Remote) -> str:
    argv, environment = command(fleet, remote, ["--version"])
    with contextlib.suppress(Unanswered):
        _, printed = output(argv, fleet.workspace.root, environment, with_errors=False)
        if found := re.search(rb"agent-mesh [\w.+-]{1,40}", printed):
            return found[0].decode()
    return "an earlier agent-mesh"
