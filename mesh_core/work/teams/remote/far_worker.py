"""Asking the remote about one of a team's workers. Any of this may raise LinkDown or NotYet, and be repeated."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace

from mesh_core.base import printable, schema
from mesh_core.base.errors import UNREACHABLE, MeshError
from mesh_core.base.git import scratch_folder
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.link import Link
from mesh_core.fleet.teams import Team, Worker
from mesh_core.link import questions
from mesh_core.link.wire import LinkDown
from mesh_core.work.plans.remote_waits import NotYet, Wait
from mesh_core.work.teams.remote import bundles, wire
from mesh_core.work.teams.remote.tree_state import TreeState
from mesh_core.work.teams.remote.wire import Answer, Asked, Who
from mesh_core.work.teams.worktrees import Trees

_SECONDS, _BUNDLE_SECONDS = 120.0, 4 * 3600.0  # for an answer; a link that goes down ends the wait at once
_LONGEST_TEXT, _MOST_NOTICES = 4000, 20


class FarWorker:
    def __init__(
        self, workspace: Workspace, team: Team, worker: Worker, keep_dispatching: Callable[[], None] = lambda: None
    ) -> None:
        """A command gives `keep_dispatching`; see `questions.ask`."""
        self._workspace, self._keep_dispatching, self.link = workspace, keep_dispatching, Link(worker.remote)
        self.asked = Asked(Who(team.name, team.plan, worker.name, worker.kind, worker.role))

    def ask(self, name: str, asked: Asked, seconds: float = _SECONDS, send: str = "", receive: str = "") -> Answer:
        try:
            document = questions.ask(
                self._workspace,
                self.link,
                name,
                asdict(asked),
                seconds,
                send=send,
                receive=receive,
                keep_dispatching=self._keep_dispatching,
            )
        except MeshError as error:
            if error.status == UNREACHABLE and not isinstance(error, LinkDown):  # as when its tmux does not answer
                raise NotYet(Wait(str(error))) from None
            raise
        answer = schema.build_known(Answer, document)
        if answer.wait:
            raise NotYet(replace(answer.wait, reason=self._quoted(answer.wait.reason)))
        notices = tuple(map(self._quoted, answer.notices[:_MOST_NOTICES]))
        return replace(answer, notices=notices, unresolved=_shown(answer.unresolved), holds=_shown(answer.holds))

    def _quoted(self, text: str) -> str:
        return f"on {self.link.name}: {_shown(text)}"

    def send(self, trees: Trees, name: str, asked: Asked, state: TreeState, there: Sequence[str] = ()) -> Answer:
        """Ask a question, with a bundle of the commits of `state` that the remote lacks. It has those in `there`."""
        known, unsure = list(there), bundles.sample_of_history(trees.shared, state.commits, there)
        is_one_new_commit = bool(there) and len(unsure) <= 1  # it has just been made here, so the remote lacks it
        if not is_one_new_commit:
            known += self.ask(wire.HAS, replace(self.asked, commits=tuple(unsure))).commits
        with scratch_folder(self._workspace.root) as scratch:
            path = os.path.join(scratch, "bundle")
            bundle = path if bundles.write(trees, state.commits, known, path) else ""
            try:
                return self.ask(name, replace(asked, state=state), _BUNDLE_SECONDS + asked.seconds, send=bundle)
            except MeshError as error:
                is_shallow = os.path.exists(os.path.join(trees.shared.repository.common, "shallow"))
                if is_shallow and not known and "index-pack" in str(error):
                    raise MeshError(f"{error}. Your clone is shallow. First run: git fetch --unshallow") from None
                raise

    def get(self, trees: Trees, known: Iterable[str], before_a_step: bool) -> Answer:
        """Ask what the worktree there holds, and fetch the commits for that, other than the `known` ones."""
        asked = replace(
            self.asked, commits=tuple(dict.fromkeys(known))[: bundles.MOST_NAMED], before_a_step=before_a_step
        )
        with scratch_folder(self._workspace.root) as scratch:
            path = os.path.join(scratch, "bundle")
            answer = self.ask(wire.GET, asked, _BUNDLE_SECONDS, receive=path)
            if answer.state:
                bundles.take(trees, path, answer.brings)
        return answer


def _shown(text: str) -> str:
    return printable.lines(text[:_LONGEST_TEXT])
