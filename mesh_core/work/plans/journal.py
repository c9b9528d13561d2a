"""Where a plan is kept: one file of changes in memory/mesh/tasks, and its trusted commands in the state folder.

- A change is one line, appended under the file's lock after catching up with it. A torn line is no change.
- The file is in the workspace, so anyone may have edited it. It holds no command. A line that drops a step
  with a check or a review, or completes one that has not passed them, is passed over.
- A plan that may have work left has a mark in `active/`. The dispatcher looks at no other.
"""

import contextlib
import functools
import json
import os
import re
from collections.abc import Iterator
from typing import Any

from mesh_core.base import append_log, bus, clock, json_store
from mesh_core.base.append_log import AppendLog
from mesh_core.base.errors import MeshError
from mesh_core.base.files import Folder, encode
from mesh_core.base.workspace import Workspace
from mesh_core.work.plans import trusted_commands
from mesh_core.work.plans.plan import Change, Plan
from mesh_core.work.plans.step import FINAL, StepStatus
from mesh_core.work.plans.terms import Terms, TrustedCommands
from mesh_core.work.plans.trusted_commands import Gate

VERSION = 1
ID = re.compile(r"p[0-9a-f]{6}")
_LOCK_SECONDS = 10
_MOST_TIMES_KEPT = 100_000  # the dispatcher asks for every plan's at each look


def _tasks(workspace: Workspace) -> Folder:
    return workspace.mesh / "tasks"


def new_id(workspace: Workspace) -> str:
    name = f"p{os.urandom(3).hex()}"
    return new_id(workspace) if os.path.lexists(_tasks(workspace).path(f"{name}.jsonl")) else name


def active(workspace: Workspace) -> list[str]:
    return [name for name in (_tasks(workspace) / "active").names() if ID.fullmatch(name)]


def stored(workspace: Workspace) -> list[str]:
    stems = (name.removesuffix(".jsonl") for name in _tasks(workspace).names() if name.endswith(".jsonl"))
    return list(filter(ID.fullmatch, stems))


def changed_at(workspace: Workspace, plan_id: str) -> float:
    """In seconds since the epoch, by the plan's last line. A copied or restored file's own time says nothing of it."""
    file = os.lstat(_tasks(workspace).path(f"{plan_id}.jsonl"))
    recorded = _time_of_last_line(workspace.root, plan_id, (file.st_ino, file.st_mtime_ns, file.st_size))
    return recorded or file.st_mtime  # so that a plan that has just been damaged is listed, with its fault


@functools.lru_cache(maxsize=_MOST_TIMES_KEPT)
def _time_of_last_line(root: str, plan_id: str, _file_version: tuple[int, ...]) -> float:
    try:
        with AppendLog(_tasks(Workspace(root)), f"{plan_id}.jsonl") as log:
            return clock.seconds(json.loads(log.last_line())["ts"])
    except (MeshError, OSError, ValueError, TypeError, KeyError, RecursionError):
        return 0.0


def _line(change: Change) -> bytes:
    record = {"v": VERSION, "ts": clock.stamp(), "event": change.event, "plan": change.header, "steps": change.steps}
    return encode(json.dumps(record, ensure_ascii=False) + "\n")


class Journal:
    def __init__(self, workspace: Workspace, plan_id: str) -> None:
        self.workspace, self.id = workspace, plan_id
        self.private = workspace.private / "plans" / plan_id
        self.plan = Plan(plan_id, TrustedCommands())
        self._name, self._tasks = f"{plan_id}.jsonl", _tasks(workspace)
        self._locked_log: AppendLog | None = None
        self._offset, self._checksum = 0, 0  # how far the file has been read
        self._inode: int | None = None
        self._trusted: TrustedCommands | None = None  # as it was when the file was last read from its start
        self._terms_version: tuple[int, ...] = ()

    def create(self, change: Change, trusted: TrustedCommands, terms: Terms) -> None:
        if trusted != TrustedCommands():
            trusted_commands.write(self.private, trusted)
        if terms != Terms():
            trusted_commands.write_terms(self.private, terms)
        self._tasks.write(self._name, _line(change))
        with self.locked():
            self.activate()
        self._announce(change)

    def activate(self) -> None:
        """Have the dispatcher look at the plan. Call it under the lock and before the change, or that may be missed."""
        (self._tasks / "active").write(self.id, b"")

    def retire(self) -> None:
        (self._tasks / "active").remove(self.id)

    def read(self) -> Plan:
        with AppendLog(self._tasks, self._name) as log:
            self._catch_up(log)
        return self.plan

    def has_news(self) -> bool:
        return os.lstat(self._tasks.path(self._name)).st_size != self._offset

    @contextlib.contextmanager
    def locked(self, wait: bool = True) -> Iterator[Plan]:
        """The plan as it is, which nobody else changes meanwhile. Without `wait`, may raise BlockingIOError."""
        with AppendLog(self._tasks, self._name, append_log.WRITE) as log:
            if not log.lock(_LOCK_SECONDS if wait else 0):
                raise self._still_locked() if wait else BlockingIOError()
            self._locked_log = log
            try:
                self._catch_up(log)
                if self._offset < log.size():  # whoever wrote this much of a line has died
                    log.append(b"")
                    self._catch_up(log)
                yield self.plan
            finally:
                self._locked_log = None

    def _still_locked(self) -> MeshError:
        return MeshError(
            f"another process has kept plan {self.id} locked for {_LOCK_SECONDS} s, so nothing was changed. "
            "If a command was suspended, as by Ctrl-Z, resume it with fg or end it. Then try again."
        )

    def commit(self, change: Change) -> None:
        """Append a change, and tell of it on the bus. Call it only inside `locked`."""
        log = self._locked_log
        assert log
        log.append(_line(change))
        log.sync()
        self._catch_up(log)
        self._announce(change)

    def _announce(self, change: Change) -> None:
        about: dict[str, object] = {}
        if len(change.steps) == 1 and (step := self.plan.steps.get(next(iter(change.steps)))):
            about = {"step": step.id, "attempt": step.attempts, "agent": step.assignee, "message": step.message_id}
            if step.status in (StepStatus.PENDING, StepStatus.FAILED):
                about["reason"] = step.problem
        bus.append(self.workspace, bus.event(change.event, self.id, **about, phase=self.plan.phase))

    def _catch_up(self, log: AppendLog) -> None:
        from_start = self._was_replaced(log) or self._were_checks_restored()
        version, terms = trusted_commands.terms_version(self.private), None
        if from_start or version != self._terms_version:
            self._terms_version, terms = version, trusted_commands.read_terms(self.private)
            from_start = from_start or not terms or bool(self.plan.lost_checks)
            self.plan.terms = terms or Terms()
        if from_start:
            self._trusted = trusted_commands.read(self.private, self.id)
            self.plan = Plan(self.id, self._trusted or TrustedCommands(), terms)
            self._offset = 0
        self._inode = None  # so that after an error the file is read from its start
        for line, end in log.lines(self._offset):
            self._take(line)
            self._offset = end
        self._verify()
        self._inode, self._checksum = log.inode(), log.checksum(self._offset)
        self.plan.settle()
        if from_start:
            self.plan.lost_checks = trusted_commands.why_unusable(self.workspace, self.plan, self._trusted, terms)

    def _was_replaced(self, log: AppendLog) -> bool:
        return log.inode() != self._inode or log.checksum(self._offset) != self._checksum

    def _were_checks_restored(self) -> bool:
        return bool(self.plan.lost_checks) and trusted_commands.read(self.private, self.id) != self._trusted

    def _take(self, line: bytes) -> None:
        try:
            record = json.loads(line)
            version, steps, header = record["v"], dict(record["steps"]), dict(record["plan"])
        except (ValueError, TypeError, KeyError, RecursionError):
            return
        json_store.refuse_newer(f"plan {self.id}", version, VERSION)
        if not any(self._skips_a_gate(step, fields) for step, fields in steps.items()):
            with contextlib.suppress(MeshError):
                self.plan.apply(steps, header)

    def _skips_a_gate(self, step: str, fields: Any) -> bool:
        """Whether a line would drop a step that has a check or a review, or complete one that has not passed."""
        plan = self.plan
        gated = {Gate.CHECK: plan.checks, Gate.REVIEW: plan.terms.reviews}
        gates = [gate for gate, steps in gated.items() if step in steps]
        if not gates:
            return False
        if not isinstance(fields, dict):  # it would drop the step
            return step != FINAL and step not in plan.terms.conflicts  # the mesh adds those again
        completes = fields.get("status") == StepStatus.COMPLETED
        return completes and any(trusted_commands.passed_attempt(self.private, step, gate) is None for gate in gates)

    def _verify(self) -> None:
        """Raises MeshError if the file holds no plan, or has lost a step that has a check or a review."""
        plan = self.plan
        is_first_reading = not plan.order  # no later line can drop such a step, so once is enough
        gated = (*plan.trusted.checks, *plan.terms.reviews) if is_first_reading else ()
        if lost := next((name for name in gated if name not in plan.steps), ""):
            fault = f"it has lost step {lost}, which has a {'check' if lost in plan.checks else 'review'}"
        elif not plan.revision:
            fault = "it holds no plan"
        else:
            return
        raise MeshError(f"{self._tasks.path(self._name)} was edited or damaged: {fault}. Run the plan again.")
