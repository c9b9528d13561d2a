"""argparse, with the mesh's errors and layout."""

import argparse
import re
from collections.abc import Callable
from typing import Any, NoReturn

from mesh_core.base.errors import UsageError, suggest

_INVALID_CHOICE = re.compile(r"invalid choice: (?P<given>.*) \(choose from (?P<choices>.*)\)$")


class Parser(argparse.ArgumentParser):
    """It keeps what was declared, for completion and for the page of commands."""

    def __init__(self, **facts: Any) -> None:
        self.arguments: list[argparse.Action] = []
        self.actions: dict[str, Parser] = {}  # of a command that has some, such as `task run`
        super().__init__(formatter_class=_formatter, allow_abbrev=False, **facts)
        self.suggest_on_error = False  # Python 3.15 would add a suggestion of its own to `error`'s

    def add_argument(self, *flags: str, **facts: Any) -> argparse.Action:
        self.arguments.append(super().add_argument(*flags, **facts))
        return self.arguments[-1]

    def one_of(self, required: bool = False) -> Callable[..., None]:
        """An `add_argument` for arguments that exclude each other."""
        group = self.add_mutually_exclusive_group(required=required)
        return lambda *flags, **facts: self.arguments.append(group.add_argument(*flags, **facts))

    def error(self, message: str) -> NoReturn:
        if found := _INVALID_CHOICE.search(message):
            given, choices = found["given"], found["choices"].replace("'", "").split(", ")
            message = f"{given} is not one of: {', '.join(choices)}.{suggest(given[1:-1], choices)}"
        raise UsageError(f"{message}\n{self.format_usage()}{self.epilog or ''}".rstrip())


def _formatter(prog: str) -> argparse.HelpFormatter:
    return argparse.RawDescriptionHelpFormatter(prog, width=100)  # asking the terminal costs an import
