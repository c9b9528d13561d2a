"""A message as the index stores it: the fields that are set, as compressed JSON. Pure.

One message is too short to repeat itself much, so the compressor starts from a text with the words that most have.
"""

import json
import zlib

from mesh_core.mail.fold import FROM_TEXT
from mesh_core.mail.message import Message, with_values

_BLANK = Message("")
_JSON = json.JSONEncoder(default=str, separators=(",", ":"))
_WINDOW_BITS = -12  # negative for no header. A small window is quick to set up
_MEMORY_LEVEL = 4
# Any other text would do, at a cost in size. An index is read only with the one that it was written with.
COMMON_WORDS = (
    _JSON.encode(vars(_BLANK))
    + '"line":"[mesh m from ] | note: /memory/handoff/m.md | mesh-reply m \'DONE: ...\' [end]",'
    '"usage":"{\\"input_tokens\\": , \\"cached_tokens\\": , \\"output_tokens\\": , \\"cost_usd\\": null}",'
    '"kind":"reply","automatic":true,"origin":"instance ","task_chain":["operator","claude-main","codex-cloud"],'
    '"depth":1,"by_person":true,"status":"delivered","reason":"it is in mesh-inbox","via":"inbox","read":true,'
    '"status":"completed","via":"native","via":"typed","pastes":1,"reply":"m'
).encode()


def pack(message: Message) -> bytes:
    unset = vars(_BLANK)
    values = {name: value for name, value in vars(message).items() if value != unset[name]}
    compressor = zlib.compressobj(wbits=_WINDOW_BITS, memLevel=_MEMORY_LEVEL, zdict=COMMON_WORDS)
    return compressor.compress(_JSON.encode(values).encode()) + compressor.flush()


def unpack(packed: bytes) -> Message:
    values = json.loads(zlib.decompressobj(_WINDOW_BITS, COMMON_WORDS).decompress(packed).decode())
    typed = {name: read(values[name]) for name, read in FROM_TEXT.items() if name in values}
    return with_values(_BLANK, values | typed)
