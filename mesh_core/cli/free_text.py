"""Command lines of the form `[OPTIONS] ID TEXT...`, where text and values may start with a dash."""

from __future__ import annotations

from mesh_core.base.quick_start import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Options:
    """Stands in for a parser while a command declares its options."""

    def __init__(self) -> None:
        self.declared: dict[str, dict[str, Any]] = {}

    def add_argument(self, flag: str, **facts: object) -> None:
        self.declared[flag] = {"action": "store", "dest": flag[2:].replace("-", "_")} | facts

    def one_of(self) -> Callable[..., None]:
        return lambda flag, **facts: self.add_argument(flag, exclusive=True, **facts)

    def split(self, words: list[str], after_id: tuple[str, ...] = ()) -> tuple[list[str], list[str]]:
        """The options, each as one word, and the rest.

        Options may also follow text that is one argument, and those in `after_id` may stand between the id and it.
        """
        options, rest = self._leading(words)
        while "--" not in words[: len(words) - len(rest)] and rest[1:] and rest[1].partition("=")[0] in after_id:
            facts = self.declared.get(rest[1])
            end = 3 if facts and not _is_switch(facts) else 2
            options, rest = [*options, "=".join(rest[1:end])], [rest[0], *rest[end:]]
        if rest[1:2] == ["--"] and rest[2:]:
            return options, [rest[0], *rest[2:]]
        end = 1 if any(word.startswith("--to=") for word in options) else 2  # then no id comes before the text
        trailing, left = self._leading(rest[end:])
        known = all(word.partition("=")[0] in (*self.declared, "-h", "--help") for word in trailing)
        return (options + trailing, rest[:end]) if known and not left and "--" not in rest else (options, rest)

    def _leading(self, words: list[str]) -> tuple[list[str], list[str]]:
        options, rest = [], list(words)
        while rest and rest[0].startswith("-"):
            if (word := rest.pop(0)) == "--":
                break
            facts = self.declared.get(word)
            options.append(f"{word}={rest.pop(0)}" if facts and not _is_switch(facts) and rest else word)
            while facts and facts.get("nargs") == "+" and rest and not rest[0].startswith("-"):
                options.append(f"{word}={rest.pop(0)}")
        return options, rest


def _is_switch(facts: dict[str, Any]) -> bool:
    return bool(facts["action"] == "store_true")
