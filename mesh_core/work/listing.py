"""Naming a list of files or steps in a sentence."""

from collections.abc import Sequence


def first_few(names: Sequence[str], most: int = 8) -> str:
    """As in `a.py, b.py and 3 more`."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
