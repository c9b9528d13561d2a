"""Copies the ignored files that `.worktreeinclude` names, such as `.env`, into a worker's worktree.

- The file has gitignore's syntax, and git does the matching. Only what matches and is ignored is copied.
- As in Claude Code, a folder that is ignored as a whole is searched only if a pattern matches or names it. So `.env`
  takes nothing from `node_modules/`, however large that is.
- No link is followed, on either side, and nothing is overwritten.
"""

import os
import re
import shutil
import stat
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

from mesh_core.base import repository
from mesh_core.base.errors import MeshError
from mesh_core.base.files import Folder
from mesh_core.base.git import Git, scratch_folder
from mesh_core.base.repository import Repository
from mesh_core.base.system import real_path
from mesh_core.work.listing import first_few

FILE = ".worktreeinclude"
_NEVER = re.compile(r"(^|/)(\.git|\.mesh-worktrees|memory/mesh|memory/handoff)(/|$)", re.IGNORECASE)
_IGNORED = ("ls-files", "--others", "--ignored", "--exclude-standard")
_LARGEST_FILE = 1 << 20  # of patterns
_FOLDERS_IN_A_CALL = 200
_NAMED = 5
_LINK = "the mesh follows no symbolic link"


def copy(source: Git, target: Git) -> list[str]:
    """Returns notices of what was passed over."""
    if not os.path.lexists(os.path.join(source.tree, FILE)):
        return []
    if (patterns := _read_patterns(source.tree)) is None:
        return [f"{FILE} was not used: it must be a readable file of at most 1 MB, and not a link."]
    passed_over: defaultdict[str, list[str]] = defaultdict(list)
    copied = set()
    for path in [*_wanted(source, patterns), *_named_links(source.tree, patterns)]:
        try:
            if _copy_file(source, target, path):
                copied.add(path)
        except (MeshError, OSError) as error:
            passed_over[getattr(error, "strerror", None) or str(error)].append(path)
    # A step's commit would take these, and they are often secrets.
    for path in copied.intersection(target.paths("ls-files", "--others", "--exclude-standard") if copied else ()):
        *folders, name = path.split("/")
        Folder(target.tree, *folders).remove(name)
        passed_over["no committed .gitignore covers it, so a step would commit it"].append(path)
    named = {why: first_few(sorted(set(paths)), _NAMED) for why, paths in passed_over.items()}
    return [f"{FILE}: did not copy {paths}: {why}." for why, paths in named.items()]


def _read_patterns(tree: str) -> str | None:
    try:
        with Folder(tree).reader(FILE) as file:
            found = os.fstat(file.fileno())
            if not stat.S_ISREG(found.st_mode) or found.st_size > _LARGEST_FILE:
                return None
            return os.fsdecode(file.read()).removeprefix("\ufeff").replace("\r\n", "\n")
    except (MeshError, OSError):
        return None


def _wanted(source: Git, patterns: str) -> list[str]:
    listed = [path for path in source.paths(*_IGNORED, "--directory") if not _NEVER.search(path)]
    matching, paths = _matching(source, patterns, listed), list(_with_folders(patterns))
    folders = [
        entry
        for entry in listed
        if entry.endswith("/") and (entry in matching or any(_leads_into(path, entry) for path in paths))
    ]
    inside = []
    for start in range(0, len(folders), _FOLDERS_IN_A_CALL):
        batch = folders[start : start + _FOLDERS_IN_A_CALL]
        inside += source.paths(*_IGNORED, "--", *batch, variables={"GIT_LITERAL_PATHSPECS": "1"})
    files = {path for path in matching if not path.endswith("/")}
    return sorted(files | _matching(source, patterns, [path for path in inside if not _NEVER.search(path)]))


def _matching(source: Git, patterns: str, paths: list[str]) -> set[str]:
    """The paths that the patterns match. An empty repository is asked, where they are the only ones."""
    if not paths:
        return set()
    with scratch_folder(source.root) as scratch:
        empty = Repository.main_of(scratch)
        for name in ("objects", "refs"):
            os.makedirs(os.path.join(empty.folder, name))
        Path(empty.folder, "HEAD").write_bytes(b"ref: refs/heads/none\n")
        (file := Path(empty.folder, "patterns")).write_bytes(os.fsencode(patterns))
        ignores_case = dict(source.settings).get("core.ignorecase", "false")
        settings = ("-c", f"core.excludesFile={file}", "-c", f"core.ignoreCase={ignores_case}")
        asked = "".join(f"./{path}\0" for path in paths)  # a leading colon would be pathspec magic
        status, output, errors = Git(source.root, empty).attempt(
            *settings, "check-ignore", "--no-index", "--stdin", "-z", stdin=asked
        )
    if status > 1:
        raise MeshError(f"git cannot apply {FILE}: {errors.strip()}")
    return {path.removeprefix("./") for path in output.split("\0")[:-1]}


def _with_folders(patterns: str) -> Iterator[list[str]]:
    """The parts of each pattern that names a folder above what it matches."""
    for line in patterns.split("\n"):
        parts = re.sub(r"\\(.)", r"\1", line).rstrip().strip("/").split("/")
        if len(parts) > 1 and not line.startswith(("#", "!")):
            yield parts


def _leads_into(pattern: list[str], folder: str) -> bool:
    names = folder.rstrip("/").split("/")
    if pattern[0] == "**":
        return pattern[1] in names
    for part, name in zip(pattern, names, strict=False):
        if part == "**":
            return True
        if not fnmatchcase(name, part):
            return False
    return True


def _named_links(tree: str, patterns: str) -> Iterator[str]:
    """The links to folders that a pattern goes through. Git looks behind none, so the person must be told why."""
    for parts in _with_folders(patterns):
        if ".." not in parts:
            folders = accumulate(parts[:-1], os.path.join)
            yield from (folder for folder in folders if os.path.islink(os.path.join(tree, folder)))


def _copy_file(source: Git, target: Git, path: str) -> bool:
    """False if there is nothing to do. Raises with the reason to pass it over."""
    if path.endswith("/"):
        nested = repository.around(os.path.join(source.tree, path))
        if nested and real_path(nested.common) == real_path(source.repository.common):
            return False  # another worktree
        raise MeshError("it is a git repository of its own")
    *folders, name = path.split("/")
    mode = os.lstat(os.path.join(source.tree, path)).st_mode
    if not stat.S_ISREG(mode):
        raise MeshError(_LINK if stat.S_ISLNK(mode) else "it is not a plain file")
    try:
        with (
            Folder(source.tree, *folders).reader(name) as original,
            repository.make_folders(target.tree, *folders).enter() as parent,
        ):
            _write_new(parent, name, original, mode & 0o777)
    except FileExistsError:
        return False
    except MeshError:
        raise MeshError(_LINK) from None
    return True


def _write_new(parent: int, name: str, original: BinaryIO, mode: int) -> None:
    number = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent)
    try:
        with open(number, "wb") as duplicate:
            shutil.copyfileobj(original, duplicate)
            os.fchmod(number, mode)
    except OSError:
        os.unlink(name, dir_fd=parent)  # half a file would never be replaced
        raise
