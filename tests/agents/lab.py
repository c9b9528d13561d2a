"""One scratch world: a HOME, a git workspace, a tmux socket folder, the pinned CLIs and their model."""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from agent_mesh import AGENTS
from tests.agents import settings
from tests.agents.install import NODE, PINS, Pin
from tests.agents.isolation import SYSTEM_FOLDERS, is_isolated
from tests.agents.model.model import Model
from tests.agents.model.server import serve
from tests.support.machine import merged, toml_value, wrap_ssh
from tests.support.waiting import LONGEST_PAUSE

MESH = Path(sys.executable).with_name("agent-mesh")
SCRATCH = "/var/tmp"  # not /tmp, which Codex's sandbox may always write
WITH_A_CHANNEL = tuple(row.tool for row in AGENTS if row.channel)
T = TypeVar("T")


@dataclass(frozen=True)
class Lab:
    home: Path
    workspace: Path
    bin: Path  # the whole PATH
    environment: dict[str, str]
    model: Model
    agent_mesh: Path = MESH
    delivery: str = ""  # "native" or "typed", for every runtime that has a channel; empty leaves the defaults

    def via(self, tool: str) -> str:
        """How an agent of this runtime that the mesh launches is to be reached."""
        default = next(row.delivery for row in AGENTS if row.tool == tool)
        return self.delivery if self.delivery and tool in WITH_A_CHANNEL else default

    def configure(self, text: str = "") -> None:
        """Write the mesh's config: this TOML, and the lab's way to deliver."""
        chosen = {"runtimes": {tool: {"delivery": self.delivery} for tool in WITH_A_CHANNEL if self.delivery}}
        lines = (f"{key} = {toml_value(value)}\n" for key, value in merged(chosen, tomllib.loads(text)).items())
        self.write(".config/agent-mesh/config.toml", "".join(lines))

    def use(self, tool: str, release: Pin) -> None:
        """Put another release of a runtime on PATH."""
        assert release.link.exists(), f"Run: python -m tests.agents.install --release {tool}@{release.version}"
        (self.bin / tool).unlink(missing_ok=True)
        (self.bin / tool).symlink_to(release.link)

    def run(self, *command: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            input=stdin,
            env=self.environment,
            cwd=self.workspace,
            capture_output=True,
            encoding="utf-8",
            timeout=180,
        )

    def output(self, *command: str | Path, stdin: str = "") -> str:
        done = self.run(*command, stdin=stdin)
        assert done.returncode == 0, f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}"
        return done.stdout

    def mesh(self, command: str, *arguments: str) -> Any:
        """Run `agent-mesh COMMAND --json`, which must succeed."""
        return json.loads(self.output(self.agent_mesh, command, "--json", *arguments))

    def processes(self, pattern: str = ".") -> list[int]:
        """Those of this lab whose command line matches. Other labs run beside it."""
        matching = set(map(int, self.run("pgrep", "-f", pattern).stdout.split()))
        return [pid for pid in _processes_of(self.home) if pid in matching]

    def write(self, path: str, text: str) -> None:
        """Write a file under HOME."""
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text, encoding="utf-8")


def wait_for(condition: Callable[[], T | None], what: str, seconds: float = 60) -> T:
    """As in `wait_until`, a slow condition is given a longer pause."""
    deadline = time.monotonic() + seconds
    while True:
        began = time.monotonic()
        if found := condition():
            return found
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what}."
        time.sleep(min(max(0.1, time.monotonic() - began), LONGEST_PAUSE))


@contextmanager
def open_lab(model_kind: Callable[[Path], Model] = Model) -> Iterator[Lab]:
    assert is_isolated(), "Agents run only in isolation: use `python -m tests.agents.run`, or call isolate()."
    with tempfile.TemporaryDirectory(prefix="mesh-lab-", dir=SCRATCH) as folder:
        root = Path(folder)
        model = model_kind(root / "model.jsonl")
        with serve(model) as url:
            lab = _furnish(root, model, url)
            try:
                yield lab
            finally:
                wait_for(lambda: not _kill_processes(lab.home), "the lab's processes to end")


def _furnish(root: Path, model: Model, url: str) -> Lab:
    for name in ("home", "project", "bin", "tmux", "tmp"):
        (root / name).mkdir()
    environment = {
        "HOME": str(root / "home"),
        "PATH": str(root / "bin"),
        "TMPDIR": str(root / "tmp"),
        "TMUX_TMPDIR": str(root / "tmux"),
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "TERM": "xterm-256color",
        **settings.variables(url),
    }
    lab = Lab(root / "home", root / "project", root / "bin", environment, model)
    _link_programs(lab.bin)
    for path, text in settings.files(url, lab.workspace).items():
        lab.write(path, text)
    # A login shell takes the system's PATH from /etc, where there may be other agent CLIs.
    for profile in (".profile", ".zprofile"):
        lab.write(profile, f"export PATH={shlex.quote(str(lab.bin))}\n")
    lab.write(".zshrc", "")
    lab.write(".gitconfig", "[user]\nname = Lab\nemail = lab@example.invalid\n[init]\ndefaultBranch = main\n")
    lab.output("git", "init")
    lab.output("git", "commit", "--allow-empty", "-m", "Begin")
    return lab


def _link_programs(folder: Path) -> None:
    """Link the system's programs, except that an agent CLI is the pinned one or is missing."""
    programs = {path.name: path for system in reversed(SYSTEM_FOLDERS) for path in Path(system).glob("*")}
    programs |= {"node": NODE, **{tool: pin.link for tool, pin in PINS.items()}}
    programs.pop("agy", None)
    if ssh := programs.pop("ssh", None):
        wrap_ssh(folder, ssh)
    for name, program in programs.items():
        if os.path.exists(program):
            (folder / name).symlink_to(program)


def _kill_processes(home: Path) -> bool:
    """Kill whatever has this HOME, daemons included. Only our own pid namespace is in sight."""
    found = _processes_of(home)
    for pid in found:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return bool(found)


def _processes_of(home: Path) -> list[int]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"HOME={home}".encode() in (process / "environ").read_bytes().split(b"\0"):
                found.append(int(process.name))
    return found
