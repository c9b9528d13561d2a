"""The demo's agent. It has no model: it counts the words of a request's note, and runs nothing from it."""

import codecs
import os
import re
import subprocess
import sys
import tty

from mesh_core.base.installation import own_command
from mesh_core.base.locating import locate
from mesh_core.mail import notes

_PROMPT = "offline> "
_REQUEST = re.compile(r"\[mesh (m\w+) .*mesh-reply \1 ")


def _show(text: str) -> None:
    sys.stdout.buffer.write(text.encode())
    sys.stdout.flush()


def _take_turn(prompt: str) -> None:
    if not (request := _REQUEST.match(prompt)):
        _show("(read; it asks for no reply)\n")
        return
    words = notes.text(locate(None), request[1]).split()
    answer = f"DONE: {len(words)} words, the longest of {max(map(len, words), default=0)} characters"
    _show(f"(replying {answer})\n")
    subprocess.run(own_command("reply", request[1], answer), capture_output=True)


def main() -> None:
    tty.setcbreak(0)
    decoder, typed = codecs.getincrementaldecoder("utf-8")("replace"), ""
    _show(f"Offline demo agent: no model, and no commands are run.\n\n{_PROMPT}")
    while keys := os.read(0, 4096):
        for key in decoder.decode(keys):
            if key in "\r\n":
                _show("\n\n")
                _take_turn(typed)
                typed = ""
                _show(f"\n{_PROMPT}")
            elif key.isprintable():
                typed += key
                _show(key)
