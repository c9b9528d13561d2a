"""The one door to git. It runs no program that a workspace can name.

- Git never takes settings from the workspace. It reads a repository's config and hooks in its common folder, so each
  call gets a common folder of our own, in the state folder: links to the real data, and a config written from an
  allow-list. Whatever an agent changes meanwhile, nothing else gets in.
- GIT_DIR stays the real one, so the user's own config applies whole, with its `includeIf "gitdir:..."`.
- Git starts more of itself in a submodule, which has its own config. The `git` that it finds for that refuses.
- Git, and the PATH on which the user's own filters are found, come from outside the workspace.
"""

import contextlib
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple

from mesh_core.base import git_settings, programs, repository
from mesh_core.base.errors import MeshError
from mesh_core.base.files import Folder
from mesh_core.base.git_settings import Settings
from mesh_core.base.repository import Repository
from mesh_core.base.workspace import BUS, Workspace

WORKTREE_CONFIG = "config.worktree"
_DATA = ("HEAD", "objects", "refs", "packed-refs", "reftable", "logs", "info", "shallow", "worktrees", "lfs")
# These overrule the user's own config, which may name a hooks folder in the project, or go into submodules.
_FIXED = (
    *("core.fsmonitor=false", "core.hooksPath=/dev/null", "submodule.recurse=false"),
    *("gc.auto=0", "maintenance.auto=false", "worktree.useRelativePaths=false", "rerere.enabled=false"),
)
_PASSED_ON = re.compile(r"(?!GIT_).*|GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|(AUTHOR|COMMITTER)_(NAME|EMAIL))")
_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "none",  # no protocol has this name
    "GIT_EDITOR": ":",
    "GIT_NO_REPLACE_OBJECTS": "1",  # or `git replace` could change what a recorded commit holds
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
}
_INNER_GIT = """#!/bin/sh
[ "$GIT_COMMON_DIR" = {common} ] && unset GIT_EXEC_PATH && exec {program} "$@"
echo "agent-mesh runs no git in a nested repository" >&2
exit 128
"""
_LONGEST_ERROR = 600  # characters of git's own words; it may print a line for each file
_GIT_CRYPT_KEYS = ("git-crypt", "keys")
_SECONDS = 600
_QUICK_SECONDS = 5  # for reading one file, which an agent may have replaced with a FIFO
_WAS_UNTRACKED = "bus-was-untracked"  # in the state folder


class Outcome(NamedTuple):
    status: int
    output: str
    errors: str


@dataclass(frozen=True)
class Git:
    """One checkout that belongs to the workspace at `root`."""

    root: str
    repository: Repository

    @property
    def tree(self) -> str:
        return self.repository.tree

    @property
    def folder(self) -> str:
        return self.repository.folder

    def run(self, *words: str, stdin: str | BinaryIO = "", variables: Mapping[str, str] = {}) -> str:
        status, output, errors = self.attempt(*words, stdin=stdin, variables=variables)
        if status:
            raise MeshError(f"git {words[0]} failed: {_shortened(errors or output)}{self._filter_advice(errors)}")
        return output.removesuffix("\n")

    def paths(self, *words: str, variables: Mapping[str, str] = {}) -> list[str]:
        return self.run(words[0], "-z", *words[1:], variables=variables).split("\0")[:-1]

    def succeeds(self, *words: str) -> bool:
        return not self.attempt(*words).status

    def attempt(self, *words: str, stdin: str | BinaryIO = "", variables: Mapping[str, str] = {}) -> Outcome:
        """As `run`, but a failure is returned and not raised."""
        # Git checks a file out unfiltered if a required filter has no command at all. An empty one stops it.
        stops = [(f"filter.{name}.smudge", "") for name in self._filters_without("smudge")]
        with _confined(self.root, self._inspected, [*self.settings, *stops]) as confinement:
            return _start(self.root, words, self.tree, {**variables, **confinement}, _SECONDS, stdin)

    def worktree_config(self) -> str:
        """The allowed settings that are for this checkout alone, such as a sparse checkout's, as a config file."""
        own = _listed(self.root, self._inspected, os.path.join(self.folder, WORKTREE_CONFIG))
        return git_settings.as_file(git_settings.allowed(own))

    def take_filter_keys(self, source: "Git") -> None:
        """Call this before a new checkout gets its files: git-crypt looks for keys in each checkout's own git folder.

        They are copied, since through a link a worker's `git-crypt lock` would delete the user's.
        """
        places = (Folder(folder, *_GIT_CRYPT_KEYS) for folder in (source.folder, source.repository.common))
        if not (keys := next((place for place in places if place.names()), None)):
            return
        below_common = os.path.relpath(self.folder, self.repository.common).split(os.sep)
        parts = [part for part in (*below_common, *_GIT_CRYPT_KEYS) if part != os.curdir]
        copies = repository.make_folders(self.repository.common, *parts, mode=0o700)
        for name in keys.names():
            copies.write(name, keys.read(name))

    def _filter_advice(self, errors: str) -> str:
        """Empty unless git names a filter that the repository requires."""
        required = git_settings.required_filters(self.settings)
        failed = [name for name in required if re.search(rf"(?<![\w./-]){re.escape(name)}(?![\w./:-])", errors)]
        if not failed:
            return ""
        unset = [*self._filters_without("clean"), *self._filters_without("smudge")]
        if failed[0] in unset:
            return f". {git_settings.how_to_set_filters(failed[0], unset)}"
        key = ", and your checkout must be unlocked: git-crypt unlock" if failed[0].startswith("git-crypt") else ""
        return f". The filter's program must be on a PATH outside the project{key}."

    def _filters_without(self, command: str) -> list[str]:
        """Those that the repository requires, and for which the user's own config lacks this command."""
        return [
            name
            for name in git_settings.required_filters(self.settings)
            if not {f"filter.{name}.{command}", f"filter.{name}.process"} & self._filter_keys
        ]

    @cached_property
    def _filter_keys(self) -> set[str]:
        words = ("config", "-z", "--name-only", "--get-regexp", r"^filter\.")
        with _confined(self.root, self._inspected, self.settings) as confinement:
            return set(_start(self.root, words, self.tree, confinement, _SECONDS)[1].split("\0"))

    @cached_property
    def _inspected(self) -> Repository:
        self.repository.refuse_redirected_writes()
        return self.repository

    @cached_property
    def settings(self) -> Settings:
        """Those of the repository's own that git is given."""
        return _allowed_settings(self.root, self._inspected)


def _shortened(errors: str) -> str:
    """Git says what is wrong first, and what became of the command last."""
    text, half = errors.strip(), _LONGEST_ERROR // 2
    return text if len(text) <= _LONGEST_ERROR else f"{text[:half]} ... {text[-half:]}"


def _allowed_settings(root: str, found: Repository) -> Settings:
    settings = _listed(root, found, os.path.join(found.common, "config"))
    if git_settings.has_worktree_config(settings):
        settings += _listed(root, found, os.path.join(found.folder, WORKTREE_CONFIG))
    return git_settings.allowed(settings)


def _listed(root: str, found: Repository, path: str) -> Settings:
    """`git config --file` only parses: the git that does it runs with none of the repository's settings."""
    if not os.path.isfile(path):
        return []
    words = ("config", "--file", path, "--includes", "--list", "-z")
    with _confined(root, found, []) as confinement:
        status, output, errors = _start(root, words, "/", confinement, _QUICK_SECONDS)
    if status:
        raise MeshError(f"git cannot read its config in {found.tree}: {errors.strip()}. Correct {path}.")
    return git_settings.parse(output)


def scratch_folder(root: str) -> tempfile.TemporaryDirectory[str]:
    """It is not in /tmp, which a sandbox may write."""
    (parent := Workspace(root).private / "git").make()
    return tempfile.TemporaryDirectory(dir=parent.path())


@contextlib.contextmanager
def _confined(root: str, found: Repository, settings: Settings) -> Iterator[dict[str, str]]:
    """The variables that keep git to our common folder."""
    programs.refuse_state_inside(Workspace(root))
    with scratch_folder(root) as common:
        for name in _DATA:
            os.symlink(os.path.join(found.common, name), os.path.join(common, name))
        inner_git = _INNER_GIT.format(common=shlex.quote(common), program=shlex.quote(_program(root)))
        for name, text, mode in (("config", git_settings.as_file(settings), 0o600), ("git", inner_git, 0o700)):
            with open(os.path.join(common, name), "wb") as file:
                os.fchmod(file.fileno(), mode)
                file.write(os.fsencode(text))
        yield {
            "GIT_DIR": found.folder,
            "GIT_WORK_TREE": found.tree,
            "GIT_COMMON_DIR": common,
            "GIT_EXEC_PATH": common,
            "GIT_GRAFT_FILE": os.path.join(common, "no-grafts"),  # info/grafts could change a commit's parents
        }


def _start(
    root: str,
    words: Sequence[str],
    folder: str,
    variables: Mapping[str, str],
    seconds: float,
    stdin: str | BinaryIO = "",
) -> Outcome:
    environment = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
    environment |= {**_VARIABLES, **variables, "PATH": programs.trusted_path(_path(), root)}
    source: dict[str, Any] = {"input": os.fsencode(stdin)} if isinstance(stdin, str) else {"stdin": stdin}
    try:
        done = subprocess.run(
            [_program(root), *(word for setting in _FIXED for word in ("-c", setting)), *words],
            cwd=folder,
            env=environment,
            capture_output=True,
            timeout=seconds,
            **source,
        )
    except subprocess.TimeoutExpired:
        raise MeshError(
            f"git {words[0]} did not end in {seconds} s, in {root}, and was stopped. "
            "See whether git status ends there, and try again."
        ) from None
    return Outcome(done.returncode, os.fsdecode(done.stdout), os.fsdecode(done.stderr))


def _path() -> str:
    return os.environ.get("PATH", os.defpath)


def _program(root: str) -> str:
    if program := programs.find_trusted("git", _path(), root):
        return program
    why = programs.passed_over("git", _path()) or "git is not on PATH"
    raise MeshError(f"{why}. Install it: apt install git, or brew install git.")


def version(root: str = "") -> tuple[int, ...]:
    """`root` is the workspace, whose own programs are passed over."""
    _, printed, _ = _start(root, ("--version",), "/", {"GIT_DIR": os.devnull}, _SECONDS)
    return tuple(map(int, re.findall(r"[0-9]+", printed)[:2]))


def refuse_tracked_bus(workspace: Workspace) -> str:
    """A clone must not arrive with orders in it. Returns why git could not tell, if the bus is used all the same.

    A bus that was once found untracked did not arrive so, and a damaged repository then holds no mail up.
    """
    programs.refuse_state_inside(workspace)
    if not workspace.private.is_writable():
        return ""  # a sandbox delivers nothing, and the dispatcher checks before it does
    was_untracked, doubt = _WAS_UNTRACKED in workspace.private.names(), ""
    try:
        is_tracked = _tracks_bus(workspace.root)
    except (MeshError, OSError) as error:
        is_tracked, doubt = False, f"git cannot tell whether it tracks the bus ({str(error).rstrip('.')})"
    if is_tracked:
        workspace.private.remove(_WAS_UNTRACKED)
        raise MeshError(
            f"git tracks the bus, memory/mesh/{BUS}, so it may hold someone else's orders; nothing is delivered. "
            "If it is yours: git rm -rf --cached memory/mesh. If it is not: git rm -rf memory/mesh. "
            "Then run mesh-status, which starts the dispatcher again."
        )
    if doubt and not was_untracked and os.path.lexists(workspace.mesh.path(BUS)):
        raise MeshError(
            f"{doubt}, so it may hold someone else's orders; nothing is delivered, and the bus is kept. "
            "Repair the repository, or move memory/mesh away."
        )
    if not was_untracked:
        with contextlib.suppress(OSError):  # on a full disk, the next check writes it
            workspace.private.write(_WAS_UNTRACKED, b"")
    return doubt


def _tracks_bus(root: str) -> bool:
    found = repository.around(root)
    if not found or not programs.find_trusted("git", _path(), root):
        return False
    words = ("ls-files", "--", f"memory/mesh/{BUS}", "memory/mesh/run")
    with _confined(root, found, _allowed_settings(root, found)) as confinement:
        status, output, errors = _start(root, words, root, confinement, _QUICK_SECONDS)
    if status and not output:
        raise MeshError(" ".join(errors.split()) or f"it ended with status {status}")
    return bool(output)
