"""Divides an agent's command between its TUI and its app server. Pure.

Only flags that are known to keep their meaning are taken. With any other, the command is to be run as it is.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

REMOTE = "--remote"
_REOPENING = ("resume", "fork")
_SHORT = {"-a": "--ask-for-approval", "-C": "--cd", "-c": "--config", "-m": "--model", "-s": "--sandbox"}
_WITH_A_VALUE = (*_SHORT.values(), "--add-dir", "--disable", "--enable")
_NO_SANDBOX = ("--dangerously-bypass-approvals-and-sandbox", "--yolo")
_SWITCHES = (*_NO_SANDBOX, "--all", "--last", "--no-alt-screen", "--no-daemon", "--search", "--strict-config")
_FOR_BOTH = ("--config", "--disable", "--enable", "--strict-config")  # the TUI passes only a few settings on
_PERMISSION_FLAGS = (*_NO_SANDBOX, "--add-dir", "--ask-for-approval", "--sandbox")
_PERMISSION_KEYS = (
    *("approval_policy", "approvals_reviewer", "default_permissions", "network", "permissions"),
    *("sandbox_mode", "sandbox_workspace_write"),
)
_SETS_ROOTS = re.compile(r"\s*sandbox_workspace_write\b.*writable_roots", re.DOTALL)


class Unsupported(Exception):
    """Its text says why the agent gets no channel."""


@dataclass(frozen=True)
class Commands:
    tui: tuple[str, ...]
    server: tuple[str, ...]
    folder: str  # the agent's
    added_folders: tuple[str, ...]  # those of --add-dir, which a TUI with a server refuses


@dataclass(frozen=True)
class _Argument:
    words: tuple[str, ...]  # as they were given
    flag: str = ""  # its long name; empty for a subcommand, an id or a prompt
    value: str = ""

    @property
    def sets_permissions(self) -> bool:
        key = self.value.partition("=")[0].partition(".")[0].strip()
        return self.flag in _PERMISSION_FLAGS or (self.flag == "--config" and key in _PERMISSION_KEYS)


def divide(command: Sequence[str], socket: str, current_folder: str, shares_trust: bool = False) -> Commands:
    is_argument = [word.startswith("-") or word in _REOPENING for word in command]
    first = is_argument.index(True) if any(is_argument) else len(command)
    program, arguments = tuple(command[:first]), list(_parse(iter(command[first:])))
    _check_subcommand(arguments)

    def values(flag: str) -> list[str]:
        return [argument.value for argument in arguments if argument.flag == flag]

    if any(_SETS_ROOTS.match(setting) for setting in values("--config")):  # a TUI with a server exits on it
        raise Unsupported("writable_roots cannot be passed on to its app server")
    folder = os.path.normpath(os.path.join(current_folder, *values("--cd")[-1:]))
    kept = (argument for argument in arguments if argument.flag not in ("--add-dir", "--cd", "--no-daemon"))
    shared = (argument for argument in arguments if argument.flag in _FOR_BOTH)
    # Without --cd, the TUI resumes the conversations of every folder. With it, it does not let a worktree or a
    # subfolder share its repository's trust, and asks.
    needs_cd = not shares_trust or values("--cd") or values("--last")
    return Commands(
        tui=(*program, REMOTE, f"unix://{socket}", *(("--cd", folder) if needs_cd else ()), *_words(kept)),
        server=(*program, "app-server", *_words(shared)),
        folder=folder,
        added_folders=tuple(os.path.normpath(os.path.join(folder, added)) for added in values("--add-dir")),
    )


def _parse(words: Iterator[str]) -> Iterator[_Argument]:
    for word in words:
        if not word.startswith("-"):
            yield _Argument((word,))
            continue
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            has_value = bool(equals)
        else:
            name, value, has_value = word[:2], word[2:].removeprefix("="), len(word) > 2
        flag = _SHORT.get(name, name)
        if word in _SWITCHES or (flag in _WITH_A_VALUE and has_value):
            yield _Argument((word,), flag, value)
        elif flag in _WITH_A_VALUE and (following := next(words, None)) is not None:
            yield _Argument((word, following), flag, following)
        else:
            raise Unsupported(f"{name} cannot be passed on to its app server")


def _check_subcommand(arguments: Sequence[_Argument]) -> None:
    first = next((argument.words[0] for argument in arguments if not argument.flag), None)
    if first in _REOPENING:
        if given := next((argument for argument in arguments if argument.sets_permissions), None):
            raise Unsupported(f"its app server cannot {first} a conversation with {' '.join(given.words)}")
    elif first and not any(map(str.isspace, first)):  # a single word may be a subcommand, and not a prompt
        raise Unsupported(f"{first} cannot be passed on to its app server")


def _words(arguments: Iterator[_Argument]) -> list[str]:
    return [word for argument in arguments for word in argument.words]
