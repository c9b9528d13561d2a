"""Command lines of the form `[OPTIONS] ID TEXT...`, where text and values may start with a dash.

Loading argparse takes longer than posting a message, so plain options are read here, from the same
declarations. Anything that needs a check, a complaint or --help is left to argparse.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_UNDERSTOOD = {"action", "default", "dest", "help", "metavar", "nargs"}


class Options:
    """Stands in for a parser while a command declares its options."""

    def __init__(self, declared: dict[str, dict[str, Any]] | None = None, **shared: object) -> None:
        self._declared, self._shared = {} if declared is None else declared, shared

    def add_argument(self, flag: str, **facts: object) -> None:
        self._declared[flag] = {"action": "store", "dest": flag[2:].replace("-", "_")} | self._shared | facts

    def add_mutually_exclusive_group(self) -> Options:
        return Options(self._declared, exclusive=True)

    def split(self, words: list[str], after_id: tuple[str, ...] = ()) -> tuple[list[str], list[str]]:
        """The options, each as one word, and the rest.

        Options may also follow text that is one argument, and those in `after_id` may stand between the id and it.
        """
        options, rest = self._leading(words)
        while "--" not in words[: len(words) - len(rest)] and rest[1:] and rest[1].partition("=")[0] in after_id:
            facts = self._declared.get(rest[1])
            end = 3 if facts and not _is_switch(facts) else 2
            options, rest = [*options, "=".join(rest[1:end])], [rest[0], *rest[end:]]
        if rest[1:2] == ["--"] and rest[2:]:
            return options, [rest[0], *rest[2:]]
        end = 1 if any(word.startswith("--to=") for word in options) else 2  # then no id comes before the text
        trailing, left = self._leading(rest[end:])
        known = all(word.partition("=")[0] in (*self._declared, "-h", "--help") for word in trailing)
        return (options + trailing, rest[:end]) if known and not left and "--" not in rest else (options, rest)

    def _leading(self, words: list[str]) -> tuple[list[str], list[str]]:
        options, rest = [], list(words)
        while rest and rest[0].startswith("-"):
            if (word := rest.pop(0)) == "--":
                break
            facts = self._declared.get(word)
            options.append(f"{word}={rest.pop(0)}" if facts and not _is_switch(facts) and rest else word)
            while facts and facts.get("nargs") == "+" and rest and not rest[0].startswith("-"):
                options.append(f"{word}={rest.pop(0)}")
        return options, rest

    def values(self, options: list[str]) -> dict[str, Any] | None:
        """What argparse would make of the options that `split` gave, or None if it must be asked."""
        values: dict[str, Any] = {
            facts["dest"]: False if _is_switch(facts) else facts.get("default") for facts in self._declared.values()
        }
        for flag, equals, value in (word.partition("=") for word in options):
            facts = self._declared.get(flag)
            if not facts or facts.keys() - _UNDERSTOOD or _is_switch(facts) == bool(equals):
                return None
            several = facts["action"] in ("append", "extend")
            values[facts["dest"]] = [*(values[facts["dest"]] or ()), value] if several else value if equals else True
        return values


def _is_switch(facts: dict[str, Any]) -> bool:
    return bool(facts["action"] == "store_true")
