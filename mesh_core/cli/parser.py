"""argparse, with the mesh's errors and layout."""

import argparse
from typing import Any, NoReturn

from mesh_core.base.errors import UsageError, suggest


class Parser(argparse.ArgumentParser):
    def __init__(self, **facts: Any) -> None:
        super().__init__(formatter_class=_formatter, allow_abbrev=False, **facts)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage()}{self.epilog or ''}".rstrip())

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            choices = [str(each) for each in action.choices]
            self.error(f"{value!r} is not one of: {', '.join(choices)}.{suggest(str(value), choices)}")


def _formatter(prog: str) -> argparse.HelpFormatter:
    return argparse.RawDescriptionHelpFormatter(prog, width=100)  # asking the terminal costs an import
