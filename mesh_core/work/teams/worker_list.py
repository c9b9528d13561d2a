"""From `--workers` to a team's workers."""

import re
from collections.abc import Mapping

from mesh_core.base.errors import MeshError, UsageError
from mesh_core.fleet import remotes
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.link import Link
from mesh_core.fleet.teams import Policy, Worker
from mesh_core.work.teams import worktrees

_BY_WORKER, _FOR_ALL = "AGENT_MESH_WORKER_CLI_MAP", "AGENT_MESH_WORKER_CLI"
_COMMA = re.compile("[,，、]")


def workers(fleet: Fleet, team: str, given: str, policy: Policy, variables: Mapping[str, str]) -> tuple[Worker, ...]:
    chosen = []
    for number, (entry, source) in enumerate(_entries(fleet, given.strip(), variables), 1):
        name = f"worker-{number}"
        tool, _, role = (part.strip() for part in entry.replace("：", ":", 1).partition(":"))
        try:
            if kind_and_link := remotes.resolve(fleet, tool):
                chosen.append(_on_a_remote(fleet, team, name, *kind_and_link, role, policy))
                continue
            kind = fleet.kind(tool)
        except MeshError as error:
            raise MeshError(f"{source}: {error}") from None
        runtime, profile = kind.runtime, kind.name if kind.profile else ""
        if policy.headless and profile:
            raise MeshError(
                f"{profile} is a profile, whose agents run in panes, so it cannot be a --headless worker. "
                f"Drop --headless, or name its runtime, as in {runtime.tool}:{role or profile}."
            )
        if policy.headless and not runtime.headless_flags:
            raise MeshError(
                f"{runtime.tool} has no one-shot form, so it cannot be a --headless worker. "
                f"Use another runtime, or set runtimes.{runtime.tool}.headless_flags."
            )
        place = worktrees.place(fleet.workspace, team, name) if policy.worktrees else ("", "")
        chosen.append(Worker(name, f"{team}-{name}", runtime.tool, role, *place, profile=profile))
    return tuple(chosen)


def _on_a_remote(fleet: Fleet, team: str, name: str, kind: str, link: Link, role: str, policy: Policy) -> Worker:
    given = link.address(kind)
    if link.is_caller:
        raise MeshError(
            f"{link.name} dials this machine, and only a side that is dialled hosts workers. Start it there."
        )
    if not policy.worktrees:
        raise MeshError(f"{given} cannot work in your tree, so its work must come home as commits. Add --worktree.")
    if policy.headless:
        raise MeshError(f"{given} is on a remote, where a worker runs in a pane. Drop --headless.")
    role = " ".join(role.split())
    return Worker(name, f"{team}-{name}", kind, role, *worktrees.place(fleet.workspace, team, name), remote=link.name)


def _entries(fleet: Fleet, given: str, variables: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each worker's runtime or profile with its `:role`, and where that came from."""
    listed = [entry for entry in _COMMA.split(given) if entry.strip()]
    count = int(given) if given.isdecimal() else len(listed)
    most = fleet.settings.limits.agents
    if not count:
        raise UsageError("a team needs a worker. Give --workers a count, or runtimes as in codex,claude:reviewer.")
    if count > most:
        raise MeshError(f"the fleet may hold {most} agents, not {count}. Use fewer workers, or raise limits.agents.")
    if not given.isdecimal():
        return [(entry, "--workers") for entry in listed]
    by_worker = [entry.strip() for entry in _COMMA.split(variables.get(_BY_WORKER, ""))]
    padded = (by_worker + [""] * count)[:count]
    usual = variables.get(_FOR_ALL, "").strip()
    default = next(row.tool for row in fleet.catalog.rows if row.default_worker)
    otherwise = (usual, _FOR_ALL) if usual else (default, "--workers")
    return [(entry, _BY_WORKER) if entry else otherwise for entry in padded]
