"""Window names and ordinals."""

import itertools
import re
from collections.abc import Iterable

from mesh_core.fleet.runtime import AgentSpec

_FORMS = re.compile(r"(?P<before>[0-9]{1,6})-(?P<new>.+)|(?P<old>.+)-(?P<after>[0-9]{1,6})")


def parse_window(name: str, index: int, runtimes: Iterable[AgentSpec]) -> tuple[AgentSpec, int] | None:
    """The runtime and ordinal that `3-Codex`, `Codex-3` or a bare `Codex` at this index stands for."""
    known = {row.window_name.casefold(): row for row in runtimes}
    if row := known.get(name.casefold()):
        return row, index
    if not (form := _FORMS.fullmatch(name)) or not (row := known.get((form["new"] or form["old"]).casefold())):
        return None
    ordinal = int(form["before"] or form["after"])
    is_given_out = bool(form["new"]) or ordinal >= 2  # the old form, `Codex-3`, starts at 2
    return (row, ordinal) if is_given_out else None


def window_name(row: AgentSpec, ordinal: int) -> str:
    return f"{ordinal}-{row.window_name}"


def lowest_free(taken: Iterable[int]) -> int:
    used = set(taken)
    return next(ordinal for ordinal in itertools.count() if ordinal not in used)
