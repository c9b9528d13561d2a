"""Finding a runtime's program, outside the workspace."""

import os
import shlex
from collections.abc import Sequence

from mesh_core.base import programs
from mesh_core.base.errors import MeshError
from mesh_core.fleet.runtime import AgentSpec


class NotInstalled(MeshError):
    pass


class InWorkspace(NotInstalled):
    """It is installed only where an agent could replace it."""

    def __init__(self, tool: str, name: str, path: str, command: Sequence[str]) -> None:
        self.why = programs.passed_over(name, path)
        setting = f"runtimes.{tool}.launch_command"
        self.fix = f"install {name} outside the project, or to trust that one, set {setting} to: {shlex.join(command)}"
        super().__init__(f"{tool} was not started: {self.why}. To go on, {self.fix}")


def command(runtime: AgentSpec, path: str, root: str = "") -> list[str]:
    """The runtime's command, with its program's full path. Give the workspace as `root` if it is to be run.

    A program in a workspace is taken only if the user's config gives its full path.
    """
    name, *arguments = shlex.split(runtime.launch_command)
    name = os.path.expanduser(name)
    if os.path.isabs(name) and programs.find_program(name, path):
        return [*_interpreter(runtime, name, path, root), name, *arguments]
    if "/" not in name and (found := programs.find_trusted(name, path, root)):
        return [*_interpreter(runtime, found, path, root), found, *arguments]
    if "/" not in name and (found := programs.find_program(name, path)):
        raise InWorkspace(runtime.tool, name, path, [found, *arguments])
    install = f"Install it ({runtime.install})" if runtime.install else "Install it"
    raise NotInstalled(
        f"{runtime.tool} is not installed: {name} is not on PATH. "
        f"{install}, or give its full path as runtimes.{runtime.tool}.launch_command in the config."
    )


def _interpreter(runtime: AgentSpec, script: str, path: str, root: str) -> list[str]:
    """What to put before a script whose `#!/usr/bin/env node` would find the workspace's `node`."""
    name, *arguments = programs.interpreter(script) or [""]
    first = programs.find_program(name, path)
    trusted = programs.find_trusted(name, path, root)
    if first and not trusted:
        raise InWorkspace(runtime.tool, name, path, [first, *arguments, script])
    has_relative_entry = not all(map(os.path.isabs, path.split(os.pathsep)))
    env_may_find_another = trusted != first or has_relative_entry
    return [trusted, *arguments] if trusted and env_may_find_another else []
