"""Our questions, from their files to the remote, and its answers back into files."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass

from mesh_core.base.errors import REFUSED
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.link import Link
from mesh_core.link import frames, questions, transfers
from mesh_core.link.frames import Answer, Ask, BadFrame, Frame, Hello, Part
from mesh_core.link.questions import OwnQuestion, Stage

_ONLY_LOOK = ("peek", "status", "trace")


@dataclass(frozen=True)
class _Sent:
    stem: str  # of its file's name
    question: OwnQuestion

    @property
    def id(self) -> str:
        return self.stem.rpartition("-")[2]


class Asking:
    def __init__(self, workspace: Workspace, link: Link, far: Hello) -> None:
        self._workspace, self._link, self._far, self._files = workspace, link, far, questions.folder(workspace)
        self._open: dict[str, _Sent] = {}  # by id
        for waiting in self._waiting():
            if waiting.stage == Stage.TAKEN:  # its answer was lost with an earlier connection
                self._files.remove(f"{waiting.stem}.{waiting.stage}")

    def _waiting(self) -> list[questions.Waiting]:
        return [waiting for waiting in questions.waiting(self._workspace) if waiting.link == self._link]

    def new_streams(self) -> list[Iterator[Frame]]:
        """The frames of each question that has been asked since the last call."""
        all_waiting = self._waiting()
        wanted = {waiting.stem for waiting in all_waiting}
        self._open = {question_id: sent for question_id, sent in self._open.items() if sent.stem in wanted}
        new = (waiting.stem for waiting in all_waiting if waiting.stage == Stage.ASKED)
        taken = [_Sent(stem, question) for stem in new if (question := self._take(stem))]
        self._open |= {sent.id: sent for sent in taken}
        return [self._stream(sent) for sent in taken]

    def _take(self, stem: str) -> OwnQuestion | None:
        """None if its asker has just given up."""
        taken = f"{stem}.{Stage.TAKEN}"
        with contextlib.suppress(FileNotFoundError):
            os.rename(self._files.path(f"{stem}.{Stage.ASKED}"), self._files.path(taken))
        stored = self._files.read_json(taken)
        return OwnQuestion(**stored) if stored else None

    def _stream(self, sent: _Sent) -> Iterator[Frame]:
        question = sent.question
        ask = Ask(sent.id, question.name, question.arguments)
        try:
            self._refuse_what_cannot_go(ask, question.send)
            if question.receive:
                open(question.receive, "wb").close()
            if question.send:
                yield from transfers.parts(question.send, ask.id, is_of_answer=False)
        except (BadFrame, OSError) as error:
            self.take(Answer(ask.id, REFUSED, {"error": str(error)}))
        else:
            yield ask

    def _refuse_what_cannot_go(self, ask: Ask, file: str) -> None:
        if ask.name not in self._far.features:
            raise BadFrame(f"{ask.name} is unsupported by its agent-mesh, {self._far.version:.40}. Upgrade that.")
        if file and transfers.is_too_large(file):
            raise BadFrame(f"a link carries a file of up to {transfers.LARGEST_FILE >> 30} GiB, and this is larger.")
        frames.encode(ask)

    def hand_on(self) -> None:
        """For a process that ends with its dispatcher: the next one asks again whatever only looks."""
        for sent in self._open.values():
            asked, taken = (self._files.path(f"{sent.stem}.{stage}") for stage in (Stage.ASKED, Stage.TAKEN))
            if sent.question.name in _ONLY_LOOK:
                with contextlib.suppress(FileNotFoundError):  # its asker has given up
                    os.rename(taken, asked)

    def take_part(self, part: Part) -> None:
        if (sent := self._open.get(part.id)) and sent.question.receive:
            try:
                transfers.append(sent.question.receive, part)
            except OSError as error:
                self.take(Answer(part.id, REFUSED, {"error": f"its file cannot be kept here: {error}"}))

    def take(self, answer: Answer) -> None:
        if sent := self._open.pop(answer.id, None):
            outcome = {"status": answer.status, "document": answer.document}
            self._files.write_json(f"{sent.stem}.{Stage.ANSWERED}", outcome)
