"""Our questions, from their files to the remote, and its answers back into files."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from mesh_core.base.errors import REFUSED
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.link import Link
from mesh_core.link import frames, questions, transfers
from mesh_core.link.frames import Answer, Ask, BadFrame, Frame, Hello, Part


class Asking:
    def __init__(self, workspace: Workspace, link: Link, far: Hello) -> None:
        self._workspace, self._link, self._far, self._files = workspace, link, far, questions.folder(workspace)
        self._open: dict[str, tuple[str, str]] = {}  # by id: its file's stem, and where its answer's file is to go
        for asked_of, stem, stage in questions.waiting(workspace):
            if asked_of == link and stage == questions.TAKEN:  # its answer was lost with an earlier connection
                self._files.remove(f"{stem}.{stage}")

    def new_streams(self) -> list[Iterator[Frame]]:
        waiting = questions.waiting(self._workspace)
        wanted = {stem for link, stem, _ in waiting if link == self._link}
        self._open = {asked: kept for asked, kept in self._open.items() if kept[0] in wanted}
        new = (stem for _, stem, stage in waiting if stem in wanted and stage == questions.ASKED)
        return [self._stream(stem, question) for stem in new if (question := self._take(stem))]

    def _take(self, stem: str) -> dict[str, Any] | None:
        """None if its asker has just given up."""
        taken = f"{stem}.{questions.TAKEN}"
        with contextlib.suppress(FileNotFoundError):
            os.rename(self._files.path(f"{stem}.{questions.ASKED}"), self._files.path(taken))
        question: dict[str, Any] | None = self._files.read_json(taken)
        return question

    def _stream(self, stem: str, question: dict[str, Any]) -> Iterator[Frame]:
        ask = Ask(stem.rpartition("-")[2], question["name"], question["arguments"])
        self._open[ask.id] = stem, question["receive"]
        try:
            self._refuse_what_cannot_go(ask, question["send"])
            if question["receive"]:
                open(question["receive"], "wb").close()
            yield from transfers.parts(question["send"], ask.id, is_of_answer=False) if question["send"] else ()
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

    def take_part(self, part: Part) -> None:
        if part.id in self._open and (path := self._open[part.id][1]):
            try:
                transfers.append(path, part)
            except OSError as error:
                self.take(Answer(part.id, REFUSED, {"error": f"its file cannot be kept here: {error}"}))

    def take(self, answer: Answer) -> None:
        if answer.id in self._open:
            stem, _ = self._open.pop(answer.id)
            self._files.write_json(
                f"{stem}.{questions.ANSWERED}", {"status": answer.status, "document": answer.document}
            )
