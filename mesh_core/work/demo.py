"""A handoff between two offline agents, by the real commands, in a scratch workspace that is then removed."""

import contextlib
import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from typing import Any

from mesh_core.base import bus, programs
from mesh_core.base.errors import MeshError, NoFleet
from mesh_core.base.installation import own_command, own_module
from mesh_core.base.polling import watch
from mesh_core.base.system import real_path
from mesh_core.base.tmux import Tmux
from mesh_core.base.workspace import Workspace, nearest_checkout
from mesh_core.work import offline_agent

_NOTE = "The note is written first, then the bus line, and the terminal is last."
_CONFIG = """
default_fleet = []
[runtimes.offline]
launch_command = {command}
linger_seconds = 0
screen = {{ prompt = "offline> " }}
"""
_PATIENCE_SECONDS = 30


def run(narrate: Callable[[str], None]) -> dict[str, Any]:
    """Returns the message, with its answer."""
    narrate("Two offline demo agents (no model, no account), in real tmux panes on a scratch socket.\n")
    here = real_path(os.getcwd())
    project = nearest_checkout(here) or here  # the caller's, whose programs are not to be run
    with tempfile.TemporaryDirectory(prefix="mesh-demo-", dir=_scratch_parent()) as scratch:
        tmux, workspace = Tmux(f"{scratch}/socket", root=project), Workspace(f"{scratch}/project")
        tmux.program  # noqa: B018  # says so now, if tmux is missing
        for folder in (workspace.root, f"{scratch}/.config/agent-mesh"):
            os.makedirs(folder)
        with open(f"{scratch}/.config/agent-mesh/config.toml", "w", encoding="utf-8") as config:
            command = shlex.join(own_module(offline_agent.__name__))
            config.write(_CONFIG.format(command=json.dumps(command, ensure_ascii=False)))
        environment = {
            "HOME": scratch,
            "SHELL": "/bin/sh",
            "TERM": "xterm",
            "PATH": programs.trusted_path(os.environ.get("PATH", os.defpath), project),
        }
        environment |= {"AGENT_MESH_WORKSPACE": workspace.root, "AGENT_MESH_SOCKET": tmux.socket}
        try:
            return _hand_off(environment, narrate)
        finally:
            with contextlib.suppress(NoFleet):
                tmux.run("kill-server")
            _until(lambda: not bus.wake(workspace), "the demo's dispatcher did not end")


def _scratch_parent() -> str:
    """Short, for the socket's path. The demo's config names a command, and a sandbox may write /tmp."""
    return "/var/tmp" if os.access("/var/tmp", os.W_OK) else "/tmp"


def _hand_off(environment: dict[str, str], narrate: Callable[[str], None]) -> dict[str, Any]:
    def mesh(*words: str) -> str:
        done = subprocess.run(own_command(*words), env=environment, capture_output=True, encoding="utf-8")
        if done.returncode:
            raise MeshError(f"the demo's `{words[0]}` failed: {done.stderr or done.stdout}")
        return done.stdout.rstrip()

    def shown(*words: str) -> str:
        narrate(f"$ agent-mesh {shlex.join(words)}")
        printed = mesh(*words)
        narrate(f"{printed}\n")
        return printed

    asker, worker = shown("open", "offline"), shown("open", "offline", "--new")
    message = shown("send", "--from", asker, "--body", _NOTE, worker, "Count the words in this note").split()[0]

    def answered() -> dict[str, Any]:
        return dict(json.loads(mesh("show", message, "--json")))

    def has_arrived() -> bool:
        reply = answered()["reply"]
        return bool(reply) and reply["status"] == "delivered"

    _until(has_arrived, "the demo's answer did not arrive")
    shown("peek", worker)
    shown("peek", asker)
    shown("trace", message)
    return answered()


def _until(condition: Callable[[], bool], complaint: str) -> None:
    if not any(condition() for _ in watch(_PATIENCE_SECONDS)):
        raise MeshError(f"{complaint} in {_PATIENCE_SECONDS} s. agent-mesh doctor checks the set-up.")
