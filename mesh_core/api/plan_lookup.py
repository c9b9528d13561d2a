"""Which plan a caller means, by the name that it gives or by the team that it is in."""

import contextlib

from mesh_core.api.handle import Mesh
from mesh_core.base.errors import MeshError, suggest
from mesh_core.base.processes import server_is_alive
from mesh_core.fleet import addresses, teams
from mesh_core.fleet.teams import Team
from mesh_core.work.plans import journal as journals
from mesh_core.work.plans import recent
from mesh_core.work.plans.journal import Journal


def find(mesh: Mesh, name: str | None) -> Journal:
    """A plan by its id, its name or its team's. With none: the caller's team's, the running one, or the latest."""
    workspace = mesh.workspace
    stored = journals.stored(workspace)
    if not stored:
        raise MeshError("there is no plan in this workspace. To start one: mesh-task run PLAN.toml")
    if name not in stored:
        team = teams.find(workspace, addresses.pick(name, teams.names(workspace)) or name) if name else own_team(mesh)
        name = team.plan if team else name
    name = name or _current(mesh, stored)
    if name in stored:
        journal = Journal(workspace, name)
        journal.read()
        return journal
    known_names = []
    for journal in (Journal(workspace, plan_id) for plan_id in reversed(recent.in_order(workspace))):
        with contextlib.suppress(MeshError):
            known_names.append(journal.read().header.name)
            if known_names[-1] == name:
                return journal
    raise MeshError(f"there is no plan {name!r}.{suggest(name, [*stored, *known_names])} mesh-task list shows them.")


def own_team(mesh: Mesh) -> Team | None:
    """The caller's team: an agent's own, or the one whose leader's shell a person is at."""
    if agent := mesh.caller.agent:
        return teams.of_member(mesh.workspace, agent.id, agent.instance)
    led = (team for team in teams.running(mesh.workspace) if team.leader_pane and server_is_alive(team.server))
    return next((team for team in led if team.leader_pane == mesh.fleet.tmux.own_pane), None)


def _current(mesh: Mesh, stored: list[str]) -> str:
    team_names = {team.plan: team.name for team in teams.running(mesh.workspace)}  # by plan
    running = sorted({*journals.active(mesh.workspace), *team_names} & {*stored})
    if len(running) > 1:
        choices = ", ".join(team_names.get(plan_id, plan_id) for plan_id in running)
        raise MeshError(
            f"several plans are running. Name one (with --plan, if the action is about one step): {choices}."
        )
    return (running or recent.in_order(mesh.workspace))[-1]
