"""A scratch machine: its own home, tmux folder and PATH, and an environment built from nothing."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.stage import Stage

REAL_AGENTS = {
    "claude",
    "codex",
    "pi",
    "gemini",
    "hermes",
    "grok",
    "opencode",
    "agy",
    "copilot",
    "qwen",
    "kilo",
    "cline",
}
DESKTOP = {"notify-send", "osascript"}  # no test raises a real notification
STAND_INS = ("claude", "codex", "pi", "plain")
PLAIN_RUNTIME = {  # what a user would put under [runtimes.plain]
    "agent_id": "plain-main",
    "window_name": "Plain",
    "launch_command": "plain",
    "linger_seconds": 0,
    "screen": {
        "prompt": "ask> ",
        "extra_rules": [{"name": "working", "state": "busy", "where": "title", "pattern": "^working"}],
    },
}
TMUX_VARIABLE = "MESH_TEST_TMUX"  # the tmux binary to test with


def link_tools(folder, python=sys.executable):
    """Fill a folder with the system's programs and the mesh's, and with no agent CLI."""
    programs = {path.name: path for system in ("/bin", "/usr/bin") for path in Path(system).iterdir()}
    for name in ("tmux", "zsh", "git"):
        wanted = os.environ.get(TMUX_VARIABLE, name) if name == "tmux" else name
        found = shutil.which(wanted)
        assert found, f"the tests need {wanted}"
        programs[name] = Path(found).absolute()
    for pattern in ("agent-mesh", "ta", "mesh-*"):
        programs |= {path.name: path for path in Path(python).parent.glob(pattern)}
    for name in programs.keys() - REAL_AGENTS - DESKTOP - {"python", "python3", "ssh"}:
        (folder / name).symlink_to(programs[name])
    if "ssh" in programs:
        wrap_ssh(folder, programs["ssh"])
    for name in ("python", "python3"):  # a symlink would lose the virtual environment
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(python))} "$@"\n')
        (folder / name).chmod(0o755)
    return folder


def wrap_ssh(folder, program):
    """ssh takes the home from passwd. This one reads the scratch HOME's config, and fails if there is none."""
    (folder / "ssh").write_text(f'#!/bin/sh\nexec {shlex.quote(str(program))} -F "$HOME/.ssh/config" "$@"\n')
    (folder / "ssh").chmod(0o755)


def toml_value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml_value(v)}" for key, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def merged(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: merged(old.get(key), value) for key, value in new.items()}
    return new


def kill(pid, number=signal.SIGKILL):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


class Machine:
    def __init__(self, tools):
        # pytest's own folders are too long for a socket's path
        self.root = Path(tempfile.mkdtemp(prefix="mesh", dir="/tmp")).resolve()
        self.home, self.bin, self.tmux_folder = self.root / "home", self.root / "bin", self.root / "t"
        self.config_file = self.home / ".config/agent-mesh/config.toml"
        for folder in (self.config_file.parent, self.bin, self.tmux_folder, self.root / "tmp"):
            folder.mkdir(parents=True)
        self.tools, self.tmux_program = tools, str(tools / "tmux")
        self.env = {
            "HOME": str(self.home),
            "XDG_CONFIG_HOME": str(self.home / ".config"),
            "XDG_STATE_HOME": str(self.home / ".local/state"),
            "XDG_DATA_HOME": str(self.home / ".local/share"),
            "XDG_CACHE_HOME": str(self.home / ".cache"),
            "TMUX_TMPDIR": str(self.tmux_folder),
            "TMPDIR": str(self.root / "tmp"),
            "PATH": f"{self.bin}:{tools}",
            "SHELL": str(tools / "zsh"),
            "TERM": "xterm-256color",
            "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self._write_dotfiles()
        self.stage = Stage(self.root / "stage")
        for name in STAND_INS:
            self.stage.install(self.bin / name)
        self.config = {}
        quick = {name: {"linger_seconds": 0} for name in ("claude", "codex", "pi")}
        self.configure(default_fleet=[], runtimes=quick)
        self.cleanups = contextlib.ExitStack()

    def _write_dotfiles(self):
        path = f"export PATH={shlex.quote(self.env['PATH'])}\n"  # the system's profile sets its own
        files = {
            ".zshenv": "unsetopt global_rcs\n",
            ".zprofile": path,
            ".profile": path,
            ".zshrc": "PS1='zsh%% '\n",
            ".gitconfig": "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n",
        }
        for name, text in files.items():
            (self.home / name).write_text(text)

    def configure(self, **settings):
        """Merge settings into config.toml; a dict is a table."""
        self.config = merged(self.config, settings)
        draft = self.config_file.with_suffix(".new")
        lines = [f"{key} = {toml_value(value)}\n" for key, value in self.config.items()]
        draft.write_text("".join(lines), encoding="utf-8")
        draft.replace(self.config_file)

    def sockets(self):
        return [path for path in self.tmux_folder.rglob("*") if path.is_socket()]

    def close(self):
        for path in self.sockets():
            with contextlib.suppress(subprocess.TimeoutExpired):
                command = [self.tmux_program, "-S", path, "kill-server"]
                subprocess.run(command, env=self.env, capture_output=True, timeout=10)
        self.cleanups.close()
        for standin in self.stage.all():
            if standin.alive:
                kill(standin.pid)
        shutil.rmtree(self.root, ignore_errors=True)
