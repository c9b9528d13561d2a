"""What `doctor` says of notifications, and its trial of them."""

import tempfile

from mesh_core.api.findings import Finding, Level
from mesh_core.base import polling
from mesh_core.base.errors import MeshError
from mesh_core.base.files import Folder
from mesh_core.base.jobs import runner
from mesh_core.base.jobs.job import Job
from mesh_core.dispatch.notifying import notifiers
from mesh_core.dispatch.notifying.notifiers import Notification
from mesh_core.fleet.fleet import Fleet

_CHECK = "notify"
_SHOWN_BYTES = 300


def _trial(fleet: Fleet) -> Notification:
    text = "this is a trial from agent-mesh doctor"
    return Notification("trial", fleet.workspace.root, "", text, text, "There is nothing to do.")


def examine(fleet: Fleet) -> list[Finding]:
    """Nothing is sent."""
    chosen, environment = fleet.settings.notify, notifiers.user_environment(fleet)
    if not chosen.on:
        return [Finding(_CHECK, Level.NOTE, "notifications are off", "remove notify.on from the config")]
    findings, ways = [], ["the bell"] if chosen.bell else []
    has_no_program = not notifiers.desktop_program(environment, fleet.workspace.root)
    if chosen.desktop and notifiers.has_a_desktop(environment) and has_no_program:
        fix = "install it: apt install libnotify-bin"
        findings.append(Finding(_CHECK, Level.NOTE, "there is a desktop, but no notify-send", fix))
    for notifier in notifiers.configured(fleet):
        try:
            notifier.call(_trial(fleet))
            ways.append(notifier.name)
        except MeshError as error:
            findings.append(_trouble(Level.WARN, notifier.name, str(error)))
    return [
        Finding(_CHECK, Level.OK, f"by {', '.join(ways) or 'nothing'}; agent-mesh doctor --notify tries it"),
        *findings,
    ]


def send_trial(fleet: Fleet) -> list[Finding]:
    """By each notifier, just as the dispatcher would."""
    findings = []
    if fleet.settings.notify.bell:
        rung = notifiers.ring(fleet)
        detail = f"the bell was rung in {rung} terminal(s) of the fleet"
        findings.append(Finding(_CHECK, Level.OK if rung else Level.NOTE, detail, "" if rung else "enter it with ta"))
    with tempfile.TemporaryDirectory(dir=fleet.workspace.private.path()) as folder:
        jobs = {}
        for notifier in notifiers.configured(fleet):
            try:
                notifier.start(job := Job(Folder(folder, notifier.id)), _trial(fleet))
                jobs[notifier.name] = job
            except MeshError as error:
                findings.append(_trouble(Level.FAIL, notifier.name, str(error)))
        for _ in polling.watch(None):  # each job has its own time limit
            if not any(job.is_running() for job in jobs.values()):
                break
        return findings + [_outcome(name, job) for name, job in jobs.items()]


def _outcome(name: str, job: Job) -> Finding:
    if (problem := job.problem()) == "":
        return Finding(_CHECK, Level.OK, f"{name} took the trial")
    printed = " ".join(job.tail(runner.ERRORS, _SHOWN_BYTES).split()) if problem else ""
    return _trouble(Level.FAIL, name, ": ".join(filter(None, (problem or "it was cut off", printed))))


def _trouble(level: Level, name: str, what: str) -> Finding:
    return Finding(_CHECK, level, f"{name}: {what}", f"see to that, or correct {name} in the config")
