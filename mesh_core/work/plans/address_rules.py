"""Which addresses a plan may name. These are the fleet's rules; a team has its own in teams/address_rules.py."""

import contextlib

from mesh_core.base.errors import MeshError, suggest
from mesh_core.fleet import addresses, environment, launch
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.registry import Record
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.work.plans import remote_steps
from mesh_core.work.plans.planfile import ANYONE
from mesh_core.work.plans.step import Step


def why_not_openable(fleet: Fleet, kind: str) -> str:
    """Why no agent of a runtime or a profile can be opened, or an empty string."""
    try:
        if fleet.workspace.private.is_writable():  # a sandbox may hide the program
            launch.check(fleet, fleet.kinds[kind], environment.user_environment(fleet.workspace))
    except MeshError as error:
        return str(error)
    return ""


class AddressRules:
    """Each method says what is wrong with an address in one role, with the fix, or returns an empty string."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet

    def wrong_with(self, to: str, present: list[Record]) -> str:
        """As a step's `to`."""
        fleet, living = self.fleet, [record for record in present if record.alive]
        if not to:
            return f'to is missing. Name a runtime, an agent or "{ANYONE}"; or run the plan with mesh-team start.'
        if remote_steps.is_remote(to) and "," not in to:
            return remote_steps.wrong_with(fleet, to)
        is_running = any(addresses.answers_to(record, to, fleet.runtimes) for record in living)
        if is_running or fleet.headless_name(to) or addresses.pick(to, [OPERATOR]):
            return ""
        if kind := fleet.kind_name(to):
            return why_not_openable(fleet, kind)
        if "," in to:
            return f'{to!r} is one name. For several, write a list, as ["codex", "claude"], or repeat --to.'
        names = [*(record.id for record in living), *fleet.settings.headless, *fleet.kinds]
        return f"there is no agent or runtime {to!r}.{suggest(to, names)} Use one of: {', '.join(names)}."

    def wrong_with_commands(self, to: str) -> str:
        """As the `to` of a step with a check, which a remote may refuse to run."""
        with contextlib.suppress(MeshError, PermissionError):
            if remote_steps.is_remote(to) and (link := remote_steps.endpoint(self.fleet, to).link):
                return remote_steps.why_no_commands(self.fleet.workspace, link)
        return ""

    def wrong_with_planner(self, to: str, present: list[Record]) -> str:
        return self.wrong_with(to, present)

    def wrong_with_reviewer(self, step: Step, to: str, present: list[Record]) -> str:
        is_one_agent = not self.fleet.means_a_kind(to)
        if is_one_agent and any(self._is_same(to, author, present) for author in step.choices):
            return f"{to} would review its own work. Name another reviewer."
        return AddressRules.wrong_with(self, to, present)

    def _is_same(self, one: str, other: str, present: list[Record]) -> bool:
        if self.fleet.kind_name(other):
            return False
        named = (record for record in present if addresses.answers_to(record, one, self.fleet.runtimes))
        is_same_agent = any(addresses.answers_to(record, other, self.fleet.runtimes) for record in named)
        return is_same_agent or bool(addresses.pick(one, [other]))
