"""One workspace's fleet: its settings, its runtimes and its tmux socket."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mesh_core.base import fleet_file, programs, settings
from mesh_core.base.errors import MeshError, suggest
from mesh_core.base.processes import server_is_alive
from mesh_core.base.settings import Settings
from mesh_core.base.tmux import Tmux, socket_path
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import addresses, configured_rows, standing_names
from mesh_core.fleet.kinds import Kind
from mesh_core.fleet.registry import Record
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.fleet.standing_names import RESERVED_NAMES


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

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """Each runtime and each profile, by name."""
        return _kinds(self.settings, self.runtimes)

    def kind(self, name: str) -> Kind:
        return _find_kind(self.kinds, name)

    def kind_name(self, address: str) -> str | None:
        """The runtime or the profile that an address means."""
        return addresses.pick(address, self.kinds)

    def means_a_kind(self, address: str) -> bool:
        """Whether any agent of a runtime or a profile will do. A headless agent of the same name comes first."""
        return bool(self.kind_name(address)) and not self.headless_name(address)

    def resolve(self, address: str, records: Sequence[Record], others: Sequence[str] = ()) -> Record:
        """As `addresses.resolve`, with the fix for a profile that has no agent."""
        profile = addresses.pick(address, self.settings.profiles)
        if profile and not addresses.any_answers_to(records, address, self.runtimes):
            raise MeshError(
                f"no agent of the profile {profile}, as the config has it now, is running. "
                f"To start one: mesh-open {profile}; or to start one and send: mesh-send --open {profile} '...'"
            )
        return addresses.resolve(address, records, self.runtimes, others)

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
    name = socket or os.environ.get("AGENT_MESH_SOCKET") or usual_socket(workspace, chosen)
    fallback_path = fleet_file.recall(workspace.private).path
    return Fleet(workspace, catalog, chosen, runtimes, Tmux(socket_path(name), fallback_path, workspace.root))


def usual_socket(workspace: Workspace, chosen: Settings) -> str:
    """The name or path of the tmux socket, for a caller that has asked for none."""
    if chosen.socket:
        return chosen.socket
    known = fleet_file.recall(workspace.private)
    # cron may lack the TMUX_TMPDIR that the running fleet was started with
    return known.socket if server_is_alive(known.server) else f"mesh-{workspace.key}"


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
        runtimes = configured_rows.build(catalog.rows, chosen, RESERVED_NAMES)
        for name, profile in chosen.profiles.items():
            find_runtime(runtimes, profile.runtime, f"profiles.{name}.runtime: ")
            standing_names.check_profile(name, chosen, runtimes)
        for name in chosen.default_fleet or ():
            _find_kind(_kinds(chosen, runtimes), name, "default_fleet: ")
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


def _kinds(chosen: Settings, runtimes: dict[str, AgentSpec]) -> dict[str, Kind]:
    found = {tool: Kind.of(runtime) for tool, runtime in runtimes.items()}
    for name, profile in chosen.profiles.items():
        found[name] = Kind(name, find_runtime(runtimes, profile.runtime), profile)
    return found


def _find_kind(known: dict[str, Kind], name: str, where: str = "") -> Kind:
    if found := addresses.pick(name, known):
        return known[found]
    tools = ", ".join(kind.name for kind in known.values() if not kind.profile)
    profiles = ", ".join(kind.name for kind in known.values() if kind.profile)
    what, also = ("runtime or profile", f" The profiles are: {profiles}.") if profiles else ("runtime", "")
    raise MeshError(f"{where}there is no {what} {name!r}.{suggest(name, known)} The runtimes are: {tools}.{also}")


def _check_headless(name: str, row: AgentSpec, runtimes: dict[str, AgentSpec]) -> None:
    standing_names.check_headless(name, runtimes)
    if not row.headless_flags:
        raise MeshError(f"headless.{name}: {row.tool} has no one-shot form. Set runtimes.{row.tool}.headless_flags.")
