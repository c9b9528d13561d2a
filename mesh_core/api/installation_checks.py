"""What `doctor` checks of the installation: tmux, the MCP SDK, where agent-mesh is, and that agents can run it."""

import importlib.util
import os
import re
import sys

from mesh_core.api.findings import Finding, Level
from mesh_core.base import installation, processes, programs
from mesh_core.base.asking import ask
from mesh_core.base.errors import NoTmux
from mesh_core.base.tmux import Tmux
from mesh_core.fleet.environment import commands_folder, user_environment
from mesh_core.fleet.fleet import Fleet

_OLDEST_TMUX = (3, 2, "a")
_GET_TMUX = "install tmux 3.2a or later: apt install tmux, or brew install tmux"


def tmux(root: str) -> Finding:
    try:
        program = Tmux("", root=root).program
    except NoTmux:
        why = programs.passed_over("tmux", os.environ.get("PATH", "")) or "it is not on PATH"
        return Finding("tmux", Level.FAIL, why, _GET_TMUX)
    worked, text = ask([program, "-V"], root)
    version = re.search(r"(\d+)\.(\d+)([a-z]?)", text)
    is_too_old = version and (int(version[1]), int(version[2]), version[3]) < _OLDEST_TMUX
    if not worked or is_too_old:
        return Finding("tmux", Level.FAIL, f"{program}: {text}", _GET_TMUX)
    return Finding("tmux", Level.OK, text)


def mcp() -> Finding:
    if importlib.util.find_spec("mcp"):
        return Finding("mcp", Level.OK, "the SDK is installed")
    return Finding("mcp", Level.NOTE, "the SDK is not installed; a read-only Codex needs it", installation.GET_MCP)


def mcp_warning(pid: int) -> str | None:
    """For the process of an agent that was given the mesh's MCP server, since it cannot run the mesh's commands."""
    process = processes.find(pid)
    if mcp().level is Level.OK or not process or not any("mcp_servers.agent_mesh" in word for word in process.argv):
        return None
    return f"its sandbox leaves it only MCP to send mail by, and the SDK is not installed. Run: {installation.GET_MCP}"


def location(root: str) -> list[Finding]:
    if not any(programs.passes_through(path, root) for path in (sys.executable, installation.PACKAGE)):
        return []
    detail = "agent-mesh is installed in this workspace, so a sandboxed agent can change code that runs outside"
    return [Finding("installation", Level.WARN, detail, "install it outside the project, as pipx does")]


def reply_command(fleet: Fleet) -> Finding:
    """Try it as a launched agent's shell tool would: through the user's shell, whose start-up files may set PATH."""
    folder, environment = commands_folder(fleet), user_environment(fleet.workspace)
    path, shell = environment.get("PATH", os.defpath), environment.get("SHELL") or "/bin/sh"
    root = fleet.workspace.root
    worked, text = ask([os.path.join(folder, "mesh-reply"), "--help"], root, environment)
    if not worked:
        return Finding(
            "reply", Level.FAIL, f"{folder}/mesh-reply: {text}", "set XDG_STATE_HOME to where programs can run"
        )
    is_found, _ = ask([shell, "-c", "mesh-reply --help"], root, environment | {"PATH": f"{folder}{os.pathsep}{path}"})
    if not is_found:
        fix = "have them add to $PATH rather than replace it, or set resets_path = true for each runtime"
        return Finding("reply", Level.FAIL, f"{shell}'s start-up files take mesh-reply off an agent's PATH", fix)
    if not programs.find_program("mesh-send", path):
        detail = "every agent can reply, but one that you start outside the fleet will not find mesh-send"
        return Finding("reply", Level.WARN, detail, "put the folder of agent-mesh on PATH, as pipx ensurepath does")
    return Finding("reply", Level.OK, "agents can find and run mesh-reply")
