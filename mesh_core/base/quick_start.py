"""The start-up shortcuts, and the one rule behind them.

What runs before a message is on the bus imports nothing heavy. The dispatcher delivers the message while the rest of
`mesh-send` loads, and if all goes the usual way, little more is loaded: see api/plain_delivery.py.
tests/cli/test_quick_start.py pins the rule. It also holds for `mesh-status`, which asks the dispatcher first: see
cli/status_question.py.

A shortcut is kept only if it saves a tenth of a send, 2 ms, or more:

    json_line          in place of `json`                                                               4 ms
    plain_options      in place of `argparse`, with a parser of 16 options                              6 ms
    TYPE_CHECKING      in place of `typing`, for names that only annotations use                        5 ms
    are_distinct_ids   in place of resolving each name, in a send to several                           45 ms
    may_have_joined    in place of reading who has joined, in a send with `--from`                     42 ms
    agent_mesh.AGENTS  is built on first use; it needs `dataclasses` (7 ms) and the screen rules       18 ms
    plain_delivery     in place of the index and the fold, to say that a message was delivered         29 ms
    late imports       in `api/`: what starts a dispatcher, and what looks at the fleet                30 ms
                       and the fleet's names, which `log`, `show` and `trace` seldom need              23 ms

Each figure is the `time.process_time` that the import or the work takes in a new interpreter, the least of 12 runs,
on Python 3.11 and an AMD EPYC. They do not add up, since they share modules: `re` and `enum` alone take 3 ms.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # type checkers take any name that is spelled so for true
if TYPE_CHECKING:
    from typing import Any

JOINED = "joined.json"  # see fleet/joined.py

_ESCAPES = {code: f"\\u{code:04x}" for code in range(0x20)}
_ESCAPES |= {ord(raw): f"\\{letter}" for raw, letter in zip('"\\\b\f\n\r\t', '"\\bfnrt', strict=True)}
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_PLAIN_FACTS = {"action", "default", "dest", "help", "metavar", "nargs"}


def json_line(value: object) -> str:
    """As `json.dumps(value, ensure_ascii=False)`, which is faster, and so is used once `json` is loaded anyway."""
    if dumps := getattr(sys.modules.get("json"), "dumps", None):
        return str(dumps(value, ensure_ascii=False))
    return json_without_the_library(value)


def json_without_the_library(value: object) -> str:
    """Keys must be text."""
    match value:
        case None:
            return "null"
        case bool():
            return "true" if value else "false"
        case int():
            return str(int(value))
        case float():
            return _NOT_FINITE.get(repr(value), repr(value))
        case str():
            return '"' + value.translate(_ESCAPES) + '"'
        case list() | tuple():
            return "[" + ", ".join(map(json_without_the_library, value)) + "]"
        case dict():
            pairs = (": ".join(map(json_without_the_library, pair)) for pair in value.items())
            return "{" + ", ".join(pairs) + "}"
    raise TypeError(f"{value!r} has no form in JSON")


def plain_options(declared: dict[str, dict[str, Any]], options: list[str]) -> dict[str, Any] | None:
    """What argparse would make of options that are each one word, `--flag` or `--flag=value`.

    `declared` has the keywords of each flag's `add_argument`. None means that argparse must be asked, for a check,
    a complaint or --help.
    """
    values: dict[str, Any] = {
        facts["dest"]: False if facts["action"] == "store_true" else facts.get("default") for facts in declared.values()
    }
    for flag, equals, value in (word.partition("=") for word in options):
        facts = declared.get(flag)
        if not facts or facts.keys() - _PLAIN_FACTS:
            return None
        name, action = facts["dest"], facts["action"]
        takes_a_value = action != "store_true"
        if takes_a_value != bool(equals):
            return None
        if action in ("append", "extend"):
            values[name] = [*(values[name] or ()), value]
        else:
            values[name] = value if takes_a_value else True
    return values


def are_distinct_ids(addresses: list[str], registry: Any) -> bool:
    """Whether each is the very id of a different agent in the registry's JSON. If not, they must be resolved."""
    try:
        ids = {record["id"] for record in registry["agents"] if record["present"]}
    except (TypeError, KeyError):
        return False
    return len(ids.intersection(addresses)) == len(addresses)


def may_have_joined(name: str, stored: bytes) -> bool:
    """False if the list of those that have joined does not hold this text anywhere. If it does, it must be read."""
    return name.casefold() in stored.decode(errors="replace").casefold()
