"""Asking a remote something, such as for an agent's screen, by way of its link's process.

A question is a file in the state folder, so a sandbox cannot ask one: see dispatch/sandbox_requests.py.
"""

import contextlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from mesh_core.base import bus, polling
from mesh_core.base.errors import REFUSED, UNREACHABLE, USAGE, MeshError, Sandboxed
from mesh_core.base.files import Folder
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import remotes
from mesh_core.fleet.grant import Grant
from mesh_core.fleet.link import Link
from mesh_core.link import state
from mesh_core.link.wire import LinkDown

REDIAL_SECONDS = 5.0  # a dial that failed is not repeated sooner for a question's sake
_DIAL_SECONDS = 90.0  # by then, a link that is not up is not being dialled
_REVIVE_SECONDS = 0.5
_ABANDONED_SECONDS = 3600  # an answer whose asker was killed


class Stage(StrEnum):
    """How far a question has got, which is how its file's name ends."""

    ASKED = "asked"
    TAKEN = "taken"  # by the link's process
    ANSWERED = "answered"


@dataclass(frozen=True)
class OwnQuestion:
    """What its asker writes for the link's process."""

    name: str
    arguments: dict[str, Any]
    send: str  # a file that goes with it, if any
    receive: str  # where the file that comes with the answer is to go, if one is wanted


@dataclass(frozen=True)
class Waiting:
    """A question that somebody still waits for."""

    link: Link
    stem: str  # its file's name, without the stage
    stage: str


@dataclass(frozen=True)
class Question:
    """As the side that answers sees it."""

    link: Link
    grant: Grant
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)  # the remote's word
    received: str = ""  # the file that came with it
    reply_file: str = ""  # what is written here goes back with the answer


def folder(workspace: Workspace) -> Folder:
    """All links share it, so that the dispatcher looks only once. A file is called KEY.DEADLINE-RANDOM.STAGE"""
    return remotes.all_folders(workspace) / "questions"


def ask(
    workspace: Workspace,
    link: Link,
    name: str,
    arguments: dict[str, Any],
    seconds: float,
    *,
    send: str = "",
    receive: str = "",
    keep_dispatching: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    """The answer's document. After LinkDown, the question may or may not have been acted on.

    Only the dispatcher dials, so a command gives `keep_dispatching`, which starts one if there is none. That is called
    once the question is stored, since one that finds no work ends, and again for as long as the link is down.
    """
    if not workspace.private.is_writable():
        raise Sandboxed(f"a sandbox cannot ask {link.name} by itself")
    files, began = folder(workspace), time.time()
    stem = f"{link.key}.{int(began + seconds) + 1}-{os.urandom(8).hex()}"
    files.write_json(f"{stem}.{Stage.ASKED}", vars(OwnQuestion(name, arguments, send, receive)))
    state.wake(workspace, link)
    bus.wake(workspace)

    def is_at(stage: Stage) -> bool:
        return os.path.exists(files.path(f"{stem}.{stage}"))

    try:
        keep_dispatching()
        revived = 0.0
        for waited in polling.watch(seconds, longest_pause=0.03):
            # One that is taken may be asked again, so each of the two is looked for once more before it counts.
            is_asked, is_taken = is_at(Stage.ASKED), is_at(Stage.TAKEN)
            now = state.read(workspace, link)
            if answer := files.read_json(f"{stem}.{Stage.ANSWERED}"):
                return _document(answer, link)
            if not is_asked and not is_taken and not is_at(Stage.ASKED):
                raise LinkDown(f"the link to {link.name} was cut before it had answered.")
            has_just_failed = now.error and now.tried > began - REDIAL_SECONDS
            will_not_be_dialled = link.is_caller or has_just_failed or waited > _DIAL_SECONDS
            if not now.is_up and (will_not_be_dialled or (is_taken and is_at(Stage.TAKEN))):
                raise LinkDown(state.why_down(link, now))
            if not now.is_up and waited - revived > _REVIVE_SECONDS:
                revived = waited
                keep_dispatching()
    finally:
        for stage in Stage:
            files.remove(f"{stem}.{stage}")
    raise LinkDown(f"{link.name} did not answer in {seconds:g} s." if now.is_up else state.why_down(link, now))


def _document(answer: dict[str, Any], link: Link) -> dict[str, Any]:
    document: dict[str, Any] = answer["document"]
    if not answer["status"]:
        return document
    error = MeshError(f"on {link.name}: {document.get('error')!s:.4000}")
    error.status = answer["status"] if answer["status"] in (USAGE, UNREACHABLE) else REFUSED
    raise error


def waiting(workspace: Workspace) -> list[Waiting]:
    """This also removes the files that a killed asker has left."""
    files, found = folder(workspace), []
    for name in files.names():
        with contextlib.suppress(ValueError):
            key, token, stage = name.rsplit(".", 2)
            overdue = time.time() - int(token.partition("-")[0])
            if overdue > _ABANDONED_SECONDS:
                files.remove(name)
            elif overdue < 0:
                found.append(Waiting(Link.parse(key), f"{key}.{token}", stage))
    return found
