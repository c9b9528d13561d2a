"""Answering a remote's questions, each by a process of its own, so that the link never waits for one.

Such a process reads `question.json` in a folder, and leaves `answer.json` there.
"""

import contextlib
import os
import shutil
import subprocess
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from mesh_core.base.errors import REFUSED
from mesh_core.base.files import Folder
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import remotes
from mesh_core.fleet.grant import Grant
from mesh_core.fleet.link import Link
from mesh_core.link import frames, transfers
from mesh_core.link.frames import Answer, Ask, BadFrame, Frame, Part
from mesh_core.link.questions import Question
from mesh_core.mail import outbox

QUESTION, ANSWER = "question.json", "answer.json"
_RECEIVED, _REPLY = "received", "reply"
_AT_ONCE = 8
_MOST_WAITING = 64
_ABANDONED_SECONDS = 86400


@dataclass
class _Work:
    folder: Folder
    is_own: bool = False  # asked by this side, for a message of the remote's
    process: subprocess.Popen[bytes] | None = None


class Answering:
    def __init__(self, workspace: Workspace, link: Link, grant: Grant, command: Sequence[str]) -> None:
        """`command`, with a folder after it, answers the question there."""
        self._link, self._grant, self._command = link, grant, command
        self._folder = remotes.folder(workspace, link) / "answering"
        self._work: dict[str, _Work] = {}  # by the question's id
        self._waiting: deque[_Work] = deque()
        self._remove_abandoned()

    def _remove_abandoned(self) -> None:
        for name in self._folder.names():
            with contextlib.suppress(OSError):
                if time.time() - os.path.getmtime(self._folder.path(name)) > _ABANDONED_SECONDS:
                    shutil.rmtree(self._folder.path(name))

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting) or any(work.process and not work.is_own for work in self._work.values())

    def _work_for(self, question: str) -> _Work:
        if question not in self._work:
            if len(self._work) >= _MOST_WAITING:
                raise BadFrame(f"over {_MOST_WAITING} questions are open at once")
            self._work[question] = _Work(self._folder / os.urandom(8).hex())
            self._work[question].folder.make()
        return self._work[question]

    def take_part(self, part: Part) -> None:
        if not self._link.is_caller or not self._grant.accept:
            raise BadFrame("it sent a file, and may not")
        transfers.append(self._work_for(part.id).folder.path(_RECEIVED), part)

    def take(self, ask: Ask, is_own: bool = False) -> None:
        work = self._work_for(ask.id)
        if work.process or work in self._waiting:
            return
        folder, work.is_own = work.folder, is_own
        received = folder.path(_RECEIVED) if _RECEIVED in folder.names() else ""
        question = Question(self._link, self._grant, ask.name, ask.arguments, received, folder.path(_REPLY))
        folder.write_json(QUESTION, asdict(question))
        self._waiting.append(work)
        self._start_some()

    def own_question(self, key: str, name: str, arguments: dict[str, Any]) -> Answer | None:
        """Ask this side's own answerer, as for a remote's message. None until it has answered; call it until then."""
        own = f"own {key}"
        if own in self._work or len(self._work) < _AT_ONCE:
            self.take(Ask(own, name, arguments), is_own=True)
        if own not in self._work or not _has_ended(work := self._work[own]):
            return None
        answer = _answer(own, work.folder)
        self.forget_own(key)
        return answer

    def forget_own(self, key: str) -> None:
        if work := self._work.pop(f"own {key}", None):
            self._waiting = deque(other for other in self._waiting if other is not work)
            shutil.rmtree(work.folder.path(), ignore_errors=True)

    def _start_some(self) -> None:
        running = sum(bool(work.process) and not _has_ended(work) for work in self._work.values())
        for _ in range(min(_AT_ONCE - running, len(self._waiting))):
            work, quiet = self._waiting.popleft(), subprocess.DEVNULL
            work.process = subprocess.Popen(
                [*self._command, work.folder.path()],
                env=os.environ | {outbox.RELAYED_VARIABLE: "1"},
                cwd="/",
                stdin=quiet,
                stdout=quiet,
                stderr=quiet,
                start_new_session=True,  # git's work is not cut short with the link
            )

    def new_streams(self) -> list[Iterator[Frame]]:
        self._start_some()
        ended = [asked for asked, work in self._work.items() if _has_ended(work) and not work.is_own]
        return [_stream(asked, self._work.pop(asked).folder) for asked in ended]

    def close(self) -> None:
        for work in self._work.values():
            if not work.process or _has_ended(work):
                shutil.rmtree(work.folder.path(), ignore_errors=True)


def _has_ended(work: _Work) -> bool:
    return work.process is not None and work.process.poll() is not None


def _answer(question: str, folder: Folder) -> Answer:
    left = folder.read_json(ANSWER) or {"status": REFUSED, "document": {"error": "what was to answer it ended early."}}
    answer = Answer(question, left["status"], left["document"])
    try:
        frames.encode(answer)
        if _REPLY in folder.names() and transfers.is_too_large(folder.path(_REPLY)):
            raise BadFrame(f"its file is over {transfers.LARGEST_FILE >> 30} GiB")
    except BadFrame as error:
        return Answer(question, REFUSED, {"error": f"the answer is too large for a link: {error}."})
    return answer


def _stream(question: str, folder: Folder) -> Iterator[Frame]:
    try:
        answer = _answer(question, folder)
        if not answer.status and _REPLY in folder.names():
            yield from transfers.parts(folder.path(_REPLY), question, is_of_answer=True)
        yield answer
    finally:
        shutil.rmtree(folder.path(), ignore_errors=True)
