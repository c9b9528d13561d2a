"""What `task`, `team` and `hud` share: reading a plan, finding one, and knowing who asks."""

from typing import Any

from mesh_core.api import following, looking
from mesh_core.api.handle import Mesh
from mesh_core.api.overview import Overview
from mesh_core.base.errors import MeshError, NoFleet, Unreachable, suggest
from mesh_core.base.processes import server_is_alive
from mesh_core.fleet import discovery, registry, teams
from mesh_core.fleet.registry import Record
from mesh_core.fleet.teams import Team
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.work.plans import actions, journal, planfile
from mesh_core.work.plans.actions import Starter
from mesh_core.work.plans.assign import Assigner
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.planfile import ParsedPlan


def read(context: Mesh, text: str, path: str, assigner: Assigner) -> ParsedPlan:
    """A plan from a file, or from stdin for `-`, checked whole."""
    agents = present(context)
    try:
        parsed = actions.validated(assigner, planfile.parse(text), agents)
        if not parsed.steps and not assigner.plan.trusted.team:
            raise MeshError("it has no steps. Add a [[steps]] table with an id, an action and a to.")
    except MeshError as error:
        name = "the plan on stdin" if path == "-" else path
        raise MeshError(f"{name} cannot be run, and nothing was sent:\n{error}") from None
    return parsed


def present(context: Mesh) -> list[Record]:
    """The fleet's agents; from a sandbox, as they were last seen."""
    try:
        return discovery.discover(context.fleet).records
    except NoFleet:
        return []
    except Unreachable:
        return [each for each in registry.load(context.workspace) if each.present]


def caller(context: Mesh) -> Record | None:
    """The agent that runs this command."""
    mailbox = following.own_mailbox(context)
    return next((each for each in registry.load(context.workspace) if each.instance == mailbox), None)


def own_team(context: Mesh) -> Team | None:
    """Of an agent, or of a person at a leader's shell."""
    if asking := caller(context):
        return teams.of_known_member(context.workspace, asking.id, asking.instance)
    led = (each for each in teams.running(context.workspace) if each.leader_pane and server_is_alive(each.server))
    return next((each for each in led if each.leader_pane == context.fleet.tmux.own_pane), None)


def glance(context: Mesh, overview: Overview, team: Team | None) -> dict[str, Any]:
    try:
        return overview.look(looking.status(context)["agents"], team)
    except NoFleet:
        return overview.look([], team)
    except Unreachable as error:
        return overview.look([], team, str(error))


def starter(context: Mesh) -> Starter:
    instance = following.own_mailbox(context)
    owed = [each.id for each in context.store.active() if each.owed and each.to_instance == instance != OPERATOR]
    return Starter(instance if caller(context) else "", owed[-1] if owed else "")


def find(context: Mesh, name: str | None) -> Journal:
    """A plan by its id, its name or its team's. With none: the caller's team's, the running one, or the latest."""
    workspace = context.workspace
    stored = journal.stored(workspace)
    team = teams.find(workspace, name) if name else own_team(context)
    name = team.plan if team and name not in stored else name
    if not stored:
        raise MeshError("there is no plan in this workspace. To start one: mesh-task run PLAN.toml")
    if not name:
        of_teams = {each.plan: each.name for each in teams.running(workspace)}
        running = sorted({*journal.active(workspace), *of_teams} & {*stored})
        if len(running) > 1:
            choices = ", ".join(of_teams.get(each, each) for each in running)
            raise MeshError(f"several plans are running. Name one (for add and claim, with --plan): {choices}.")
        name = (running or stored)[-1]
    if name in stored:
        return _loaded(Journal(workspace, name))
    names = []
    for each in (Journal(workspace, plan) for plan in reversed(stored)):
        try:
            names.append(each.read().header.name)
        except MeshError:
            continue
        if names[-1] == name:
            return each
    raise MeshError(f"there is no plan {name!r}.{suggest(name, [*stored, *names])} mesh-task list shows them.")


def _loaded(found: Journal) -> Journal:
    found.read()
    return found
