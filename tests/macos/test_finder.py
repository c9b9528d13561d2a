"""Finder writes a .DS_Store in any folder that a person looks at. That is nobody's work."""

import pytest

from tests.work.plans.support import step
from tests.work.teams.support import commit, run_team, tracked, trees


@pytest.mark.parametrize("staged", ["true", "git add -A"])
@pytest.mark.parametrize("is_tracked", [False, True])
def test_it_makes_no_tree_dirty_is_not_committed_and_keeps_no_worktree(mesh, is_tracked, staged):
    commit(mesh, {"src/code.py": "", **({".DS_Store": "old"} if is_tracked else {})})
    for name in (".DS_Store", "src/.DS_Store"):
        (mesh.workspace / name).write_text("the user's")
    writes = "echo 1 | tee a.txt .DS_Store src/.DS_Store"
    mesh.stage.on("Do a", run=f"{writes}; {staged}", reply="DONE: ok")
    before = mesh.git("rev-parse", "HEAD")

    [tree] = trees(run_team(mesh, step("a", "claude"), workers="claude"))
    mesh.json("team", "merge", "fix")
    for folder in (tree, tree / "src", tree.parent):
        (folder / ".DS_Store").write_text("again")
    mesh.json("team", "stop", "fix")

    assert mesh.git("diff", "--name-only", before, "HEAD") == "a.txt"
    assert not tree.parent.exists() and (mesh.workspace / ".DS_Store").read_text() == "the user's"


def test_to_delete_one_that_is_tracked_is_work(mesh):
    commit(mesh, {".DS_Store": "old", "kept": ""})
    mesh.stage.on("Do a", run="rm .DS_Store", reply="DONE: ok")

    run_team(mesh, step("a", "claude"), workers="claude")
    mesh.json("team", "merge", "fix")

    assert tracked(mesh) == ["kept"]
