"""Handing notifications to the notifiers, as jobs, and reporting one that fails. Nothing here waits."""

from collections.abc import Mapping

from mesh_core.base.errors import MeshError
from mesh_core.base.jobs.job import Job
from mesh_core.base.workspace import Workspace, digest
from mesh_core.dispatch.notifying import notifiers
from mesh_core.dispatch.notifying.causes import Causes
from mesh_core.dispatch.notifying.notifiers import Notification, Notifier
from mesh_core.fleet.fleet import Fleet
from mesh_core.mail.writer import BusWriter, MeshMessage

_MOST_RUNNING = 12  # jobs of one notifier


class Sending:
    def __init__(self, workspace: Workspace, causes: Causes, writer: BusWriter) -> None:
        self._folder, self._causes, self._writer = workspace.private / "notifying", causes, writer

    @property
    def is_busy(self) -> bool:
        return bool(self._folder.names())

    def send(self, fleet: Fleet, notifications: Mapping[str, Notification]) -> None:
        """Each job is named after its notification's key, so that one begun before a crash is not begun again."""
        if fleet.settings.notify.bell:
            notifiers.ring(fleet)
        for notifier in notifiers.configured(fleet):
            own_failure = self._causes.failing.get(notifier.id)
            for key in (key for key in notifications if not own_failure or own_failure not in key):
                job = f"{notifier.id} {notifier.name} {digest(key)[:12]}"
                try:
                    self._start(notifier, job, notifications[key])
                except MeshError as error:
                    self._note(job, str(error))

    def _start(self, notifier: Notifier, job: str, notification: Notification) -> None:
        begun = self._folder.names()
        if job in begun:
            return
        if sum(other.startswith(notifier.id) for other in begun) >= _MOST_RUNNING:
            raise MeshError(f"it still runs for {_MOST_RUNNING} earlier notifications")
        notifier.start(Job(self._folder / job), notification)

    def collect(self) -> None:
        for name in self._folder.names():
            if not (job := Job(self._folder / name)).is_running():
                if (problem := job.problem()) is not None:
                    self._note(name, problem)
                job.remove()

    def _note(self, job: str, problem: str) -> None:
        """A notifier is reported again only once it has worked. What it printed may hold secrets, and is left out."""
        notifier, _, rest = job.partition(" ")
        if not problem:
            self._causes.note_outcome(notifier, "")
        elif notifier not in self._causes.failing:
            name = rest.partition(" ")[0]
            summary = f"A notification by {name} has failed: {problem}. To see more: agent-mesh doctor --notify"
            self._causes.note_outcome(notifier, self._writer.send(MeshMessage(f"notifier {job}", summary)))
