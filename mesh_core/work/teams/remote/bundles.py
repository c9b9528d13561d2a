"""Commits on their way to another repository, as a git bundle. Taking one in moves no ref."""

import os
from collections.abc import Iterable, Sequence

from mesh_core.base.errors import MeshError
from mesh_core.base.git import Git
from mesh_core.work.teams import commits
from mesh_core.work.teams.worktrees import Trees

MOST_NAMED = 2000  # commits in one question
_NEWEST = 300


def sample_of_history(checkout: Git, wanted: Sequence[str], known: Iterable[str]) -> list[str]:
    """Commits before `wanted` to ask the other side about: all the newest, and of a long history some older ones."""
    history = checkout.run("rev-list", "--stdin", stdin=_lines([*wanted, *(f"^{commit}" for commit in known)])).split()
    stride = len(history) // (MOST_NAMED - _NEWEST) + 1
    return history[:_NEWEST] + history[_NEWEST::stride]


def present(checkout: Git, named: Iterable[str]) -> list[str]:
    """Those of these that are commits here."""
    listed = checkout.run("cat-file", "--batch-check=%(objecttype) %(objectname)", stdin=_lines(named))
    return [line.removeprefix("commit ") for line in listed.splitlines() if line.startswith("commit ")]


def write(trees: Trees, wanted: Sequence[str], known: Iterable[str], path: str) -> bool:
    """Bundle what `wanted` has and `known` lacks. False, with no file written, if that is nothing."""
    git = trees.shared
    known = present(git, known)
    if not (lacking := commits.independent(git, commits.beyond(git, wanted, known))):
        return False
    revisions = [*trees.pin(*lacking), *(f"^{commit}" for commit in known)]  # a bundle holds only what a ref names
    git.run("bundle", "create", "--quiet", path, "--stdin", stdin=_lines(revisions))
    return True


def take(trees: Trees, path: str, wanted: Sequence[str]) -> None:
    """Raises MeshError unless the wanted commits are then whole and sound. The file may be missing or empty."""
    git = trees.shared
    if path and os.path.getsize(path):
        with open(path, "rb") as bundle:
            while bundle.readline(4096) not in (b"\n", b""):  # its heading names refs, which are the sender's word
                pass
            os.lseek(bundle.fileno(), bundle.tell(), os.SEEK_SET)
            git.run("index-pack", "--strict", "--fix-thin", "--stdin", stdin=bundle)
    if missing := set(wanted).difference(present(git, wanted)):
        raise MeshError(f"the commit {min(missing)[:12]} did not come over the link.")
    git.run("rev-list", "--objects", "--quiet", "--stdin", "--not", "--branches", "--tags", stdin=_lines(wanted))


def _lines(words: Iterable[str]) -> str:
    return "".join(f"{word}\n" for word in words)
