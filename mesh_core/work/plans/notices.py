"""Telling a plan's starter, and the operator, how it stands. Each key is told once."""

from collections.abc import Callable

from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail import outbox, receivers
from mesh_core.mail.endpoint import Endpoint
from mesh_core.mail.store import MessageStore
from mesh_core.mail.writer import BusWriter, MeshMessage
from mesh_core.work.plans import outcome_text
from mesh_core.work.plans.plan import Plan


class PlanNotices:
    def __init__(self, plan: Plan, store: MessageStore, writer: BusWriter, snapshot: FleetSnapshot) -> None:
        self._plan, self._store, self._writer, self._snapshot = plan, store, writer, snapshot

    def to_starter(self, key: str, text: str) -> None:
        self._send(key, self._titled(text), self._starter)

    def to_person(self, key: str, text: Callable[[], str]) -> None:
        """The operator, and the starter too if that is an agent. `text` may read notes, so it is called only once."""
        key = f"{key} to a person"
        if self._store.find(outbox.derived_id(f"{self._plan.owner} {key}")):
            return
        told = self._titled(text())
        if not self._starter.is_operator:
            self._send(f"{key} and its starter", told, self._starter)
        self._send(key, told, Endpoint.mailbox())

    def of_the_end(self) -> str:
        """Returns the notice's id."""
        return self._send(f"ended {self._plan.revision}", outcome_text.outcome(self._plan), self._starter)

    @property
    def _starter(self) -> Endpoint:
        return receivers.agent_or_mailbox(self._plan.header.starter, self._snapshot)

    def _titled(self, text: str) -> str:
        return f"Plan {self._plan.name}: {text}"

    def _send(self, key: str, text: str, to: Endpoint) -> str:
        summary, _, body = text.partition("\n")
        return self._writer.send(MeshMessage(f"{self._plan.owner} {key}", summary, body, to))
