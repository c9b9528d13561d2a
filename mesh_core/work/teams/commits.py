"""Asking about commits, and making them apart from any tree. A conflict changes nothing, and no side is picked."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from mesh_core.base.errors import MeshError
from mesh_core.base.git import Git

# Each of git's operations, by the file or folder that it keeps while that is under way.
OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
    "BISECT_LOG": "bisect",
}


@dataclass(frozen=True)
class GitConflict:
    """As git reports it. `sources.as_conflict` adds the steps that made each side."""

    source: str  # what a message calls the second commit
    ours: str
    theirs: str
    files: tuple[str, ...]
    is_last: bool  # no other source is left to merge


def resolve(checkout: Git, name: str) -> str:
    """The commit that a name stands for, or an empty string."""
    return checkout.attempt("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}").output.strip()


def head(checkout: Git) -> str:
    return checkout.run("rev-parse", "--verify", "HEAD")


def branch_of(checkout: Git) -> str:
    """Empty if HEAD is detached."""
    return checkout.attempt("symbolic-ref", "--quiet", "HEAD").output.strip().removeprefix("refs/heads/")


def checked_out_branches(checkout: Git) -> list[str]:
    """In any worktree of its repository."""
    prefix, lines = "branch refs/heads/", checkout.run("worktree", "list", "--porcelain").split("\n")
    return [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]


def contains(checkout: Git, commit: str, earlier: str) -> bool:
    return commit == earlier or checkout.succeeds("merge-base", "--is-ancestor", earlier, commit)


def beyond(checkout: Git, commits: Iterable[str], known: Iterable[str]) -> list[str]:
    """Those of `commits` that are in the history of none of the `known` ones."""
    wanted = list(dict.fromkeys(filter(None, commits)))
    lines = "".join(f"{line}\n" for line in (*wanted, *(f"^{commit}" for commit in known if commit)))
    found = set(checkout.run("rev-list", "--ignore-missing", "--stdin", stdin=lines).split()) if wanted else set()
    return [commit for commit in wanted if commit in found]


def independent(checkout: Git, commits: Sequence[str]) -> list[str]:
    """Those of these commits that no other of them contains, in their order."""
    distinct = list(dict.fromkeys(commits))
    kept = checkout.run("merge-base", "--independent", *distinct).split() if len(distinct) > 1 else distinct
    return [commit for commit in distinct if commit in kept]


def operation(checkout: Git) -> str:
    """What git is in the middle of, such as `rebase`, or an empty string."""
    return next((name for file, name in OPERATIONS.items() if os.path.lexists(os.path.join(checkout.folder, file))), "")


def refuse_in_an_operation(checkout: Git, consequence: str) -> None:
    if name := operation(checkout):
        way_out = "git bisect reset" if name == "bisect" else f"git {name} --abort"
        raise MeshError(f"{checkout.tree} is in the middle of a git {name}; {consequence}. Finish it, or: {way_out}")


def identity(checkout: Git) -> dict[str, str]:
    """The variables that let a user with no name in git commit."""
    unnamed = not checkout.succeeds("var", "GIT_COMMITTER_IDENT")
    stand_in = {"NAME": "agent-mesh", "EMAIL": "agent-mesh@localhost"} if unnamed else {}
    return {f"GIT_{who}_{key}": value for who in ("AUTHOR", "COMMITTER") for key, value in stand_in.items()}


def make(checkout: Git, tree: str, parents: Sequence[str], message: str) -> str:
    flags = [word for parent in parents for word in ("-p", parent)]
    words = ("commit-tree", "--no-gpg-sign", *flags, tree)
    return checkout.run(*words, stdin=f"{message}\n", variables=identity(checkout))


def merged(checkout: Git, start: str, sources: Mapping[str, str]) -> str | GitConflict:
    """A commit that merges `sources` into `start`, or the first conflict. `sources` has a name for each commit."""
    result, *rest = independent(checkout, [start, *sources])
    for commit in rest:
        source, merging = sources[commit], ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z")
        status, output, errors = checkout.attempt(*merging, result, commit)
        if not output:
            raise MeshError(f"git cannot merge {source}: {errors.strip()}")
        tree, *files = output.split("\0")[:-1]
        if status:
            return GitConflict(source, result, commit, tuple(files), commit == rest[-1])
        result = make(checkout, tree, [result, commit], f"Merge {source}")
    return result
