"""A file that goes with a question or an answer, in parts, so that mail can pass between them."""

import base64
import os
from collections.abc import Iterator

from mesh_core.link.frames import BadFrame, Part

LARGEST_FILE = 2 << 30
_PART_BYTES = 1 << 17


def parts(path: str, question: str, is_of_answer: bool) -> Iterator[Part]:
    with open(path, "rb") as file:
        while data := file.read(_PART_BYTES):
            yield Part(question, base64.b64encode(data).decode(), is_of_answer)


def is_too_large(path: str) -> bool:
    return os.path.getsize(path) > LARGEST_FILE


def append(path: str, part: Part) -> None:
    try:
        data = base64.b64decode(part.data, validate=True)
    except ValueError:
        raise BadFrame("a part of a file is not in Base64") from None
    with open(path, "ab") as file:
        if file.tell() + len(data) > LARGEST_FILE:
            raise BadFrame(f"a file is over {LARGEST_FILE >> 30} GiB")
        file.write(data)
