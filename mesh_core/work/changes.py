"""What has changed in a checkout: its uncommitted files, a snapshot of them, and the difference between two trees."""

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence

from mesh_core.base.git import Git, scratch_folder

FINDER_FILE = ".DS_Store"  # what macOS's Finder writes in any folder that a person looks at
# A sandbox protects these paths by mounting over them, which leaves an empty file where there was none.
_PROTECTED = frozenset(
    (
        *(".bash_profile", ".bashrc", ".profile", ".zprofile", ".zshrc", ".gitconfig", ".gitmodules", ".ripgreprc"),
        *(".agents", ".claude", ".codex", ".idea", ".mcp.json", ".vscode"),
    )
)
_ADDED_OR_MODIFIED = (" M", "M ", "MM", "A ", "AM")  # as `git status` says it
_CACHE = re.compile(
    r"(^|/)(__pycache__/[^/]+\.pyc(\.[0-9]+)?$|\.(pytest|mypy|ruff)_cache/|\.hypothesis/|node_modules/\.(cache|vite)/"
    r"|\.(eslintcache|coverage)$)"
)


def edited(checkout: Git) -> list[str]:
    """The tracked files that are not as HEAD has them."""
    listed = checkout.paths(
        "status", "--porcelain", "--no-renames", "--untracked-files=no", "--ignore-submodules=dirty"
    )
    entries = ((line[:2], line[3:]) for line in listed)
    return [path for status, path in entries if not (is_finder_file(path) and status in _ADDED_OR_MODIFIED)]


def untracked(checkout: Git) -> list[str]:
    listed = checkout.paths("ls-files", "--others", "--exclude-standard")
    return [path for path in listed if not is_nobodys_work(checkout.tree, path)]


def unmerged(checkout: Git) -> dict[str, list[str]]:
    """The files that are in conflict, each with its versions' blobs."""
    found: dict[str, list[str]] = {}
    for about, _, path in (entry.partition("\t") for entry in checkout.paths("ls-files", "--unmerged")):
        found.setdefault(path, []).append(about.split()[1])
    return found


def is_finder_file(path: str) -> bool:
    """Writing one is nobody's work, even if the project tracks it. Deleting one may be."""
    return os.path.basename(path) == FINDER_FILE


def is_cache(path: str) -> bool:
    return is_finder_file(path) or bool(_CACHE.search(path))


def is_nobodys_work(tree: str, path: str) -> bool:
    """Whether an untracked file is a tool's cache, or the empty file that a sandbox leaves at a protected path."""
    if is_cache(path):
        return True
    try:
        found = os.lstat(os.path.join(tree, path))
    except FileNotFoundError:
        return True  # its sandbox has just cleared it away
    is_empty_file = stat.S_ISREG(found.st_mode) and not found.st_size
    is_protected = path.partition("/")[0] in _PROTECTED
    is_read_only = not found.st_mode & stat.S_IWUSR
    return is_empty_file and (is_protected or is_read_only)


def differing(checkout: Git) -> list[str]:
    """The files that are not as the index has them. A repository that is nested in the tree is left out."""
    new = [path for path in untracked(checkout) if not path.endswith("/")]
    modified = (
        path
        for path in checkout.paths("ls-files", "--modified")
        if not (is_finder_file(path) and os.path.lexists(os.path.join(checkout.tree, path)))
    )
    return list(dict.fromkeys([*modified, *new]))


def unstage_finder_files(checkout: Git, head: str) -> None:
    """Put the Finder's files in the index back as `head` has them, since `git add -A` stages them."""
    listed = checkout.paths("diff-index", "--cached", "--raw", "--no-renames", "--diff-filter=AM", head)
    staged = [(about[1:].split(), path) for about, path in zip(listed[::2], listed[1::2], strict=True)]
    if as_before := "".join(f"{mode} {blob}\t{path}\0" for (mode, _, blob, *_), path in staged if is_finder_file(path)):
        checkout.run("update-index", "-z", "--index-info", stdin=as_before)


def size_of(checkout: Git, paths: Sequence[str]) -> int:
    full = (os.path.join(checkout.tree, path) for path in paths)
    return sum(os.lstat(path).st_size for path in full if os.path.lexists(path))


@contextlib.contextmanager
def _scratch_index(checkout: Git) -> Iterator[str]:
    """The path for an index of our own, so that a crash leaves no lock on the real one."""
    with scratch_folder(checkout.root) as scratch:
        yield os.path.join(scratch, "index")


@contextlib.contextmanager
def index_of_head(checkout: Git) -> Iterator[dict[str, str]]:
    """The variables for a fresh index of HEAD, since a worker can tell its own index to overlook a file."""
    with _scratch_index(checkout) as index:
        fresh = {"GIT_INDEX_FILE": index}
        checkout.run("read-tree", "--no-sparse-checkout", "HEAD", variables=fresh)
        yield fresh


def tree_with(checkout: Git, paths: Sequence[str], variables: Mapping[str, str] = {}) -> str:
    """The index as a tree, with these files as they are on disk. Nothing of the checkout's is changed.

    `git add` would run git inside any repository that an agent has nested there, with that one's config.
    """
    with _scratch_index(checkout) as index:
        if os.path.isfile(real := os.path.join(checkout.folder, "index")):
            shutil.copy2(real, index)  # with its time, by which git tells which entries to doubt
        own = {**variables, "GIT_INDEX_FILE": index}
        words = ("update-index", "--no-split-index", "--add", "--remove", "--replace", "-z", "--stdin")
        checkout.run(*words, stdin="\0".join([*paths, ""]), variables=own)
        return checkout.run("write-tree", variables=own)


def paths_between(checkout: Git, before: str, after: str, variables: Mapping[str, str] = {}) -> list[str]:
    return checkout.paths("diff-tree", "-r", "--name-only", before, after, variables=variables)


def renames(checkout: Git, before: str, after: str, variables: Mapping[str, str] = {}) -> dict[str, str]:
    """Each renamed file's old path, by its new one."""
    words = ("diff-tree", "-r", "-M", "--diff-filter=R", "--name-status")
    listed = checkout.paths(*words, before, after, variables=variables)
    return dict(zip(listed[2::3], listed[1::3], strict=True))


def counts(checkout: Git, before: str, after: str, variables: Mapping[str, str] = {}) -> tuple[int, int, int]:
    """How many files, added lines and removed lines are between two trees. A binary file has no lines."""
    if before == after:
        return 0, 0, 0
    listed = checkout.run("diff-tree", "-r", "-M", "--numstat", before, after, variables=variables)
    rows = [row.split("\t") for row in listed.split("\n") if row]
    added, removed = (sum(int(row[column]) for row in rows if row[column] != "-") for column in (0, 1))
    return len(rows), added, removed


def patch(checkout: Git, before: str, after: str, variables: Mapping[str, str] = {}) -> str:
    plain_names = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.quotePath", "GIT_CONFIG_VALUE_0": "false"}
    return checkout.run("diff-tree", "-r", "-M", "--patch", before, after, variables={**variables, **plain_names})
