"""The hot tmux calls: one process runs a whole script from stdin, with UTF-8 forced and a time-out.

A script's lines run back to back inside the server, so what they see and do is of one moment, and a
line about a vanished pane fails alone.
"""

import os
import re
import subprocess
from dataclasses import dataclass

from mesh_core.base import programs
from mesh_core.base.errors import MeshError, NoAnswer, NoFleet, NoTmux, Sandboxed, Unreachable
from mesh_core.base.programs import find_program as find_program

SESSION = "agents"
TARGET = f"={SESSION}:"  # without `=`, tmux would also match `agents-old`
TIMEOUT = 5.0
BARE = "AGENT_MESH_BARE"  # set by the far end of a link, whose PATH may have had only a part of a profile
_USUAL_FOLDERS = "/usr/local/bin:/opt/homebrew/bin:/usr/bin"  # cron's PATH lacks the first two
NO_SERVER = re.compile(r"no server running|error connecting to .*\((No such file|Connection refused)|server exited")
_NO_TARGET = ("can't find", "no such", "no current target")  # the last is from a server that has no session at all


def command(*words: str) -> str:
    """One line of a script. Each word arrives as written, whatever it holds."""
    return " ".join('"' + re.sub(r'[\0-\x1f"\\$~#\x7f]', _octal, word) + '"' for word in words)


def _octal(match: re.Match[str]) -> str:
    return f"\\{ord(match[0]):03o}"


def literal(text: str) -> str:
    """Text for use inside a format's condition."""
    return re.sub(r"[#,}]", r"#\g<0>", text)


def for_any_shell(*words: str) -> str:
    """A command line for tmux to run, which some versions do in the user's own shell. fish escapes inside quotes."""
    return " ".join("'" + re.sub(r"['\\]", r"'\\\g<0>'", word) + "'" for word in words)


def set_pane_options(pane: str, **options: str) -> list[str]:
    return [command("set-option", "-p", "-t", pane, f"@mesh_{name}", value) for name, value in options.items()]


def only_if(pane: str, expected: dict[str, str], lines: list[str]) -> str:
    """Run lines only if each format variable of the pane still has the value that we saw."""
    now = "|".join(f"#{{{name}}}" for name in expected)
    condition = f"#{{==:{now},{literal('|'.join(expected.values()))}}}"
    return command("if-shell", "-F", "-t", pane, condition) + " { " + " ; ".join(lines) + " }"


def environment_is_bare() -> bool:
    """True under cron and its like: no terminal, and a PATH that no profile has added to."""
    folders = os.environ.get("PATH", "/bin").split(os.pathsep)
    has_system_path = all(re.fullmatch(r"(/usr(/local)?|/snap)?/(s?bin|games)", folder) for folder in folders)
    return (has_system_path or BARE in os.environ) and "TERM" not in os.environ


@dataclass(frozen=True)
class Tmux:
    socket: str
    fallback_path: str = ""
    root: str = ""  # the workspace, whose own programs are passed over

    @property
    def program(self) -> str:
        path = os.environ.get("PATH", "")
        if environment_is_bare():
            path = os.pathsep.join((self.fallback_path, path, _USUAL_FOLDERS))
        if found := programs.find_trusted("tmux", path, self.root):
            return found
        error = NoTmux()
        if why := programs.passed_over("tmux", path):
            error.args = (f"{why}. Install one outside it: apt install tmux, or brew install tmux.",)
        raise error

    @property
    def runs_this_process(self) -> bool:
        """In one of this server's panes or popups, or by one of its keys."""
        return os.environ.get("TMUX", "").rsplit(",", 2)[0] == self.socket

    @property
    def own_pane(self) -> str:
        """The pane that this process runs in, if that is one of this server's."""
        return os.environ.get("TMUX_PANE", "") if self.runs_this_process else ""

    def run(self, *lines: str) -> str:
        try:
            done = subprocess.run(
                [self.program, "-u", "-S", self.socket, "source-file", "-"],
                input=os.fsencode("\n".join(lines) + "\n"),
                capture_output=True,
                timeout=TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            raise NoAnswer(
                f"the tmux server at {self.socket} did not answer in {TIMEOUT:.0f} s. "
                "If it is stopped, continue it with kill -CONT."
            ) from None
        complaint = done.stderr.decode(errors="replace").strip()
        is_about_a_vanished_target = complaint.startswith(_NO_TARGET)
        if done.returncode and not done.stdout and not is_about_a_vanished_target:
            if NO_SERVER.search(complaint):
                raise NoFleet
            kind = Sandboxed if re.search("not permitted|Permission denied", complaint) else Unreachable
            raise kind(f"tmux at {self.socket} cannot be used: {complaint or 'it gave no reason'}")
        return done.stdout.decode(errors="replace")


def socket_path(name: str) -> str:
    """A name with no slash is a socket in tmux's per-user folder, as with `tmux -L`."""
    folder = os.path.join(os.path.realpath(os.environ.get("TMUX_TMPDIR") or "/tmp"), f"tmux-{os.getuid()}")
    path = os.path.abspath(os.path.expanduser(name)) if "/" in name else os.path.join(folder, name)
    if len(os.fsencode(path)) > 103:
        raise MeshError(f"the socket path {path} is too long for a socket. Set TMUX_TMPDIR to a shorter folder.")
    return path
