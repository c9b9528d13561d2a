"""How much a JSON text holds, found in linear time and without parsing it.

The answers are exact for valid JSON in UTF-8. For other text they mean little, and parsing it fails anyway.
"""

from __future__ import annotations

from mesh_core.base.quick_start import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterator

_PIECE_BYTES = 1 << 16
_ALL_BUT_BRACKETS = bytes(range(256)).translate(None, b"[]{}")
_BRACKETS_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # 1 and -1, as signed bytes


def has_more_values_than(text: bytes, most: int) -> bool:
    """Every array, object, string, number and constant is a value. An object's keys are not."""
    if len(text) <= most or 1 + _count_separators(text) <= most:
        return False
    values, last_byte = 1, b""
    for piece in _outside_strings(text):
        joined = last_byte + piece
        empty_containers = joined.count(b"[]") + joined.count(b"{}")
        values += _count_separators(piece) - empty_containers
        last_byte = joined[-1:]
        may_be_empty = last_byte in (b"[", b"{")
        if (values - 1 if may_be_empty else values) > most:
            return True
    return False


def nests_deeper_than(text: bytes, deepest: int) -> bool:
    """A number is 0 deep, `[]` is 1 deep, and `{"a": [1]}` is 2 deep."""
    if _count_openings(text) <= deepest:
        return False
    from itertools import accumulate

    depth = 0
    for piece in _outside_strings(text):
        steps = memoryview(piece.translate(_BRACKETS_AS_STEPS, _ALL_BUT_BRACKETS)).cast("b")
        depths = list(accumulate(steps, initial=depth))
        if max(depths) > deepest:
            return True
        depth = depths[-1]
    return False


def _count_openings(text: bytes) -> int:
    return text.count(b"[") + text.count(b"{")


def _count_separators(text: bytes) -> int:
    """One of these stands before each value but the outermost."""
    return text.count(b",") + _count_openings(text)


def _outside_strings(text: bytes) -> Iterator[bytes]:
    """The text in pieces, without white space, and with at least one quote in place of each string."""
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")  # each quote that is left opens or closes a string
    in_string = False
    for start in range(0, len(unescaped), _PIECE_BYTES):
        parts = unescaped[start : start + _PIECE_BYTES].split(b'"')
        outside = parts[1::2] if in_string else parts[::2]
        quotes = len(parts) - 1
        if quotes % 2:
            in_string = not in_string
        yield b'"'.join(outside).translate(None, b" \t\r\n") + (b'"' if in_string else b"")
