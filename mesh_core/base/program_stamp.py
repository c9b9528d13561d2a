"""Telling, without running it, that a program has been upgraded."""

import glob
import os
import re
from collections.abc import Sequence

from mesh_core.base.workspace import digest, upwards

_LONGEST_SHIM = 8192
_SHELL_SCRIPT = re.compile(r"#!.*\b(ba|da|z|k)?sh\b")
_PASSES_ON = re.compile(r"^.*\$\{?@.*$", re.MULTILINE)
_FULL_PATH = re.compile(r"""(?<![^\s"'])/[^\s"']+""")
_RUNS_A_FULL_PATH = re.compile(r"""\s*exec(\s+["']?/[^\s"'$]+["']?|\s+-\S+)+\s+"\$@"\s*""")


def stamp(command: Sequence[str]) -> str:
    """Differs once any file that the command is seen to run has changed."""
    named = [word for word in command if os.path.isabs(word)]
    named += [path for word in named for line in _handovers(word) for path in _FULL_PATH.findall(line)]
    files = [file for path in map(os.path.realpath, named) for file in (path, *_package_files(path))]
    return digest(repr([(file, _status(file)) for file in files]))


def chooses_as_it_runs(command: Sequence[str]) -> bool:
    """Whether it may run another release while its stamp stays the same, as `npx` or a version manager's shim may."""
    program = command[0]
    if lines := _handovers(program):
        return not all(map(_RUNS_A_FULL_PATH.fullmatch, lines))
    is_given_a_name = any(not word.startswith(("-", "/")) for word in command[1:2])
    name, real = os.path.basename(program), os.path.realpath(program)
    is_a_link_to_a_manager = name not in real and not _start(real).startswith("#!")
    return is_given_a_name or is_a_link_to_a_manager


def _handovers(path: str) -> list[str]:
    """The lines in which a shell script passes its arguments on."""
    text = _start(path)
    return _PASSES_ON.findall(text) if _SHELL_SCRIPT.match(text) else []


def _start(path: str) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with open(path, "rb") as file:
        return os.fsdecode(file.read(_LONGEST_SHIM))


def _package_files(path: str) -> list[str]:
    """An npm launcher may be the same in every release. The program is in a package that is named after its own."""
    folders = upwards(os.path.dirname(path)) if "/node_modules/" in path else []
    package = next((folder for folder in folders if os.path.isfile(f"{folder}/package.json")), None)
    if not package:
        return []
    own, name = glob.escape(package), glob.escape(os.path.basename(package))
    patterns = (own, f"{own}-*", f"{own}/node_modules/{name}-*", f"{own}/node_modules/@*/{name}-*")
    return sorted(file for pattern in patterns for file in glob.glob(f"{pattern}/package.json"))


def _status(path: str) -> tuple[int, ...]:
    """A package manager may give every file one date of modification, but cannot choose the time of its change."""
    try:
        found = os.stat(path)
    except OSError:
        return ()
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns
