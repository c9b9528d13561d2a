"""One workspace's fleet: its settings, its runtimes and its tmux socket."""

import os
import shlex
from dataclasses import dataclass

from mesh_core.base import fleet_file, programs, schema, settings
from mesh_core.base.errors import MeshError, suggest
from mesh_core.base.processes import server_is_alive
from mesh_core.base.settings import Settings
from mesh_core.base.tmux import Tmux, socket_path
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import addresses
from mesh_core.fleet.runtime import AgentSpec

RESERVED_NAMES = ("operator", "mesh", "all", "leader")


@dataclass(frozen=True)
class Catalog:
    """What the entry point passes down."""

    rows: tuple[AgentSpec, ...]
    default_fleet: tuple[str, ...]
    short_forms: dict[str, str]  # executable -> command


@dataclass(frozen=True)
class Fleet:
    workspace: Workspace
    catalog: Catalog
    settings: Settings
    runtimes: dict[str, AgentSpec]  # the catalog's rows with the config's additions and amendments
    tmux: Tmux

    @property
    def default_tools(self) -> tuple[str, ...]:
        configured = self.settings.default_fleet
        return self.catalog.default_fleet if configured is None else configured

    def runtime(self, tool: str) -> AgentSpec:
        return find_runtime(self.runtimes, tool)

    def headless_name(self, address: str) -> str | None:
        """The config's headless agent that an address means. One called `Codex` does not take `codex`'s mail."""
        name = addresses.pick(address, self.settings.headless)
        if not name or name == address:
            return name
        has_another_meaning = addresses.pick(address, RESERVED_NAMES) or addresses.could_be_agent(
            address, self.runtimes
        )
        return None if has_another_meaning else name


def load(workspace: Workspace, catalog: Catalog, socket: str | None, config: bytes | None = None) -> Fleet:
    """`config` stands in for the user's file, and the caller answers for where it came from."""
    programs.refuse_state_inside(workspace)
    chosen, runtimes = configure(catalog, read_config(workspace.root) if config is None else config)
    known = fleet_file.recall(workspace.private)
    name = socket or os.environ.get("AGENT_MESH_SOCKET") or chosen.socket
    if not name:  # cron may lack the TMUX_TMPDIR that the running fleet was started with
        name = known.socket if server_is_alive(known.server) else f"mesh-{workspace.key}"
    return Fleet(workspace, catalog, chosen, runtimes, Tmux(socket_path(name), known.path, workspace.root))


def read_config(root: str) -> bytes:
    """The config names commands, so one that this workspace's agents can write is refused."""
    config, path = settings.read_config(), settings.config_path()
    if config and programs.passes_through(path, root):
        raise MeshError(
            f"the config, {path}, is inside the workspace {root}, where an agent could put commands in it; it was not "
            "used. Put a copy in place of any link that leads there, or set XDG_CONFIG_HOME to a folder outside."
        )
    return config


def configure(catalog: Catalog, config: bytes | None = None) -> tuple[Settings, dict[str, AgentSpec]]:
    try:
        chosen = settings.parse(settings.read_config() if config is None else config)
        runtimes = {row.tool: row for row in catalog.rows}
        for tool, table in chosen.runtimes.items():
            base = runtimes.get(tool) or AgentSpec(f"{tool}-main", tool, tool, tool)
            runtimes[tool] = schema.build(AgentSpec, table, f"runtimes.{tool}", base)
            _check_row(tool, runtimes)
        for tool in chosen.default_fleet or ():
            find_runtime(runtimes, tool, "default_fleet: ")
        for name, agent in chosen.headless.items():
            _check_headless(name, find_runtime(runtimes, agent.runtime, f"headless.{name}.runtime: "), runtimes)
    except MeshError as error:
        raise MeshError(f"{settings.config_path()}: {error}") from None
    return chosen, runtimes


def find_runtime(runtimes: dict[str, AgentSpec], tool: str, where: str = "") -> AgentSpec:
    if found := addresses.pick(tool, runtimes):
        return runtimes[found]
    raise MeshError(
        f"{where}there is no runtime {tool!r}.{suggest(tool, runtimes)} The runtimes are: {', '.join(runtimes)}."
    )


def _check_row(tool: str, runtimes: dict[str, AgentSpec]) -> None:
    row = runtimes[tool]
    others = [other for name, other in runtimes.items() if name != tool]
    if row.tool != tool:
        raise MeshError(f"runtimes.{tool}.tool must be the table's own name. Remove it.")
    for key in ("tool", "agent_id", "window_name"):
        value = getattr(row, key)
        taken = [*RESERVED_NAMES, *(getattr(other, key).casefold() for other in others)]
        if not settings.NAME.fullmatch(value) or value.casefold() in taken:
            raise MeshError(f"runtimes.{tool}.{key}: {value!r} is taken, or is not one plain word. Choose another.")
    try:
        shlex.split(row.launch_command)[0]
    except (ValueError, IndexError):
        raise MeshError(f"runtimes.{tool}.launch_command must name a program, and close its quotes.") from None


def _check_headless(name: str, row: AgentSpec, runtimes: dict[str, AgentSpec]) -> None:
    if name in RESERVED_NAMES or addresses.is_kept_for_an_agent(name, runtimes):
        raise MeshError(f"headless.{name}: that name is already an address. Choose another.")
    if not row.headless_flags:
        raise MeshError(f"headless.{name}: {row.tool} has no one-shot form. Set runtimes.{row.tool}.headless_flags.")
