"""Asking the running dispatcher for what `mesh-status` prints.

To load the code that looks at a fleet takes far longer than the look, and the dispatcher has it loaded. It looks
afresh for each question. Whenever it gives no answer, the command looks for itself.

A question is one line, written to the dispatcher's FIFO. It names a FIFO of the command's own for the answer, which is
the text to print and then `END`. An empty text declines. Both are in the state folder, so no sandbox can ask or answer.
The rule in base/quick_start.py holds here.
"""

from __future__ import annotations

import os
import select
import sys

import mesh_core
from mesh_core.base.files import Folder
from mesh_core.base.workspace import Workspace, digest

FOLDER = "status"  # in the workspace's part of the state folder
QUESTIONS = "questions"
JSON, PLAIN = "json", "plain"  # the forms of an answer. The third is a terminal's width, in digits
END = b"\0"
_PATIENCE_SECONDS = 1.0
_DECIDE_WHAT_IS_FOUND = ("HOME", "XDG_CONFIG_HOME", "TMPDIR", "TMUX_TMPDIR")
_DECIDE_HOW_RICH_DRAWS = ("COLUMNS", "FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE")


def circumstances() -> str:
    """A digest of what two processes must have in common, for one's look to stand for the other's."""
    installation = os.path.abspath(mesh_core.__file__)
    return digest(repr([installation, *(os.environ.get(name, "") for name in _DECIDE_WHAT_IS_FOUND)]))


def ask(workspace: Workspace, socket: str | None, as_json: bool) -> bytes | None:
    """`socket` is the tmux socket that the command line names, if any. None if there is no answer."""
    form = JSON if as_json else _form_of_text()
    name, named_socket = os.urandom(8).hex(), socket or os.environ.get("AGENT_MESH_SOCKET", "")
    question = os.fsencode(f"{name} {form} {circumstances()} {named_socket}\n")
    is_one_whole_write = len(question) <= select.PIPE_BUF and question.count(b"\n") == 1
    if not form or not is_one_whole_write:
        return None
    try:
        return _exchange(workspace.private / FOLDER, name, question) or None
    except OSError:  # none is running, it is of an earlier release, or this is a sandbox
        return None


def _form_of_text() -> str | None:
    """None at a terminal that is out of the ordinary, for which only this process can draw."""
    if not sys.stdout.isatty():
        return PLAIN
    is_dumb = os.environ.get("TERM", "").lower() in ("dumb", "unknown")
    has_own_wishes = any(name in os.environ for name in _DECIDE_HOW_RICH_DRAWS)
    width = os.get_terminal_size(sys.stdout.fileno()).columns
    return None if is_dumb or has_own_wishes or sys.stdout.encoding != "utf-8" or not width else str(width)


def _exchange(folder: Folder, name: str, question: bytes) -> bytes:
    with folder.open(QUESTIONS, os.O_WRONLY) as questions:
        try:
            os.mkfifo(folder.path(name), 0o600)
            with folder.open(name, os.O_RDWR) as answers:  # as a writer too, we never see its end
                os.write(questions, question)
                return _read_answer(answers)
        finally:
            folder.remove(name)


def _read_answer(fifo: int) -> bytes:
    """Empty if it does not come in time."""
    answer = b""
    while not answer.endswith(END):
        if not select.select([fifo], [], [], _PATIENCE_SECONDS)[0]:
            return b""
        answer += os.read(fifo, 1 << 16)
    return answer.removesuffix(END)
