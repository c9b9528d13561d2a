"""Worktrees: nothing that a worker made is destroyed, and nothing that it planted is run."""

import os
import shlex

from tests.work.plans.support import outcomes, step
from tests.work.teams.support import branches, commit, run_team, start, tracked, trees


def test_stop_keeps_every_worktree_that_holds_anything_of_its_own_and_says_why(mesh):
    commit(mesh, {".gitignore": "*.log\n", "src/a.txt": "1\n"})
    made = {
        "untracked": "echo x > new.txt",
        "ignored": "echo x > debug.log",
        "edited": "echo x > src/a.txt",
        "staged only": "echo x > src/a.txt; git add -A; echo 1 > src/a.txt",
        "overlooked": "git update-index --assume-unchanged src/a.txt; echo x > src/a.txt",
        "empty": "touch __init__.py",
        "nested repository": "git init -q src",
        "committed": "echo x > new.txt; git add -A; git commit -qm x",
        "detached": "git checkout -q --detach; echo x > new.txt; git add -A; git commit -qm y",
    }
    team = start(mesh, str(len(made) + 1), "--headless", "--worktree")
    *used, unused = trees(team)
    for tree, script in zip(used, made.values(), strict=True):
        assert mesh.execute("sh", "-ec", script, cwd=tree).code == 0
    (unused / ".bashrc").touch(0o444)
    before = {path: path.read_bytes() for tree in used for path in tree.rglob("*") if path.is_file()}

    stopped = mesh.json("team", "stop", "fix")

    assert {path: path.read_bytes() for path in before} == before
    why = {worker["what"]: worker["why"] for worker in stopped["kept"]}
    assert "debug.log" in why[str(used[1])] and "unmerged" in why[str(used[-1])] and "unmerged" in why[str(used[-2])]
    assert all(str(tree) in why for tree in used)
    # The detached worktree has left its branch, which holds nothing.
    assert stopped["removed"] == [str(unused), "mesh/fix/worker-10", "mesh/fix/worker-9"] and not unused.exists()
    assert "in use" in start(mesh, "1", "--worktree", code=1)["error"]


def test_a_stopped_teams_work_can_still_be_merged_and_then_cleared_away(mesh):
    mesh.stage.on("Do a", run="echo x > a.txt", reply="DONE: ok")
    run_team(mesh, step("a", None))
    assert len(mesh.json("team", "stop")["kept"]) == 2

    mesh.json("team", "merge")

    assert mesh.json("team", "stop")["kept"] == [] and not branches(mesh)
    assert (mesh.workspace / "a.txt").read_text() == "x\n"


def test_merge_overwrites_nothing_of_the_leaders(mesh):
    commit(mesh, {"old.txt": "0\n"})
    mesh.stage.on("Do a", run="echo theirs > a.txt", reply="DONE: ok")
    run_team(mesh, step("a", None))
    mine = mesh.workspace / "a.txt"
    mine.write_text("mine")

    assert "a.txt" in mesh.json("team", "merge", code=1)["error"]
    commit(mesh, {".gitignore": "a.txt\n"})
    assert "a.txt" in mesh.json("team", "merge", code=1)["error"]
    assert mine.read_text() == "mine"
    mine.unlink()
    (mesh.workspace / "old.txt").write_text("1\n")
    assert "dirty: old.txt" in mesh.json("team", "merge", code=1)["error"]


def test_a_step_is_committed_whole_but_without_ignored_files_or_placeholders(mesh):
    commit(mesh, {".gitignore": "*.log\n", "gone.txt": "1", "swap": "1"})
    (mesh.home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n")
    work = "rm gone.txt swap; mkdir swap .claude; touch swap/in .nojekyll a.log .bashrc .claude/agents ./-n"
    mesh.stage.on("Do a", run=f"{work}; git switch -qc mine", reply="DONE: ok")

    run_team(mesh, step("a", None))

    assert tracked(mesh, "mesh/fix/worker-1") == ["-n", ".gitignore", ".nojekyll", "swap/in"]
    assert mesh.git("log", "-1", "--format=%s", "mesh/fix/worker-1") == "Do a."


def test_no_hook_filter_or_config_that_a_worker_plants_is_run(mesh):
    commit(mesh, {"both.txt": "1\n2\n3\n4\n5\n"})
    ran, trap = mesh.machine.root / "ran", mesh.machine.root / "trap"
    trap.write_text(f'#!/bin/sh\necho "$0 $@" >> {ran}\n')
    trap.chmod(0o755)
    keys = "core.fsmonitor filter.x.clean filter.x.smudge filter.y.process merge.x.driver diff.x.textconv gpg.program"
    settings = [f"{key} {trap}" for key in keys.split()] + ["commit.gpgsign true", "merge.verifySignatures true"]
    hooks = "pre-commit post-commit post-checkout post-merge post-index-change reference-transaction"
    plant = [
        "git init -q nested; git -C nested commit -q --allow-empty -m x; git add nested; git init -q ../decoy",
        *(f"git -C {place} config {setting}" for place in (".", "nested", "../decoy") for setting in settings),
        *(f"cp {trap} {shlex.quote(str(mesh.workspace))}/.git/hooks/{hook}" for hook in hooks.split()),
        "printf '* filter=x merge=x diff=x\\n*.y filter=y\\n' | tee nested/.gitattributes > .gitattributes",
        "echo x > a.y; printf 'one\\n2\\n3\\n4\\n5\\n' > both.txt; echo 'gitdir: ../decoy/.git' > .git",
    ]
    mesh.stage.on("Do a", run="; ".join(plant), reply="DONE: ok")
    mesh.stage.on("Do b", run="printf '1\\n2\\n3\\n4\\nfive\\n' > both.txt", reply="DONE: ok")
    mesh.stage.on("Do c", reply="DONE: ok")

    team = run_team(mesh, step("a", "worker-1"), step("b", "worker-2"), step("c", "worker-1", ["a", "b"]), retries=0)
    mesh.json("team", "merge")
    mesh.json("team", "stop")
    mesh.json("team", "resume")

    assert set(outcomes(team["plan"]).values()) == {("completed", 1)}
    assert (mesh.workspace / "both.txt").read_text() == "one\n2\n3\n4\nfive\n"
    assert not ran.exists(), ran.read_text()
    os.utime(mesh.workspace / "both.txt")
    mesh.execute("git", "status")
    assert ran.exists()  # plain git does run them


def test_the_users_own_filters_apply_and_a_required_one_of_the_repositorys_stops_the_commit(mesh):
    commit(mesh, {".gitattributes": "*.up filter=up\n*.secret filter=crypt\n"})
    mesh.git("config", "--global", "filter.up.clean", "tr a-z A-Z")
    mesh.git("config", "filter.crypt.clean", "tr a-z n-za-m")
    mesh.git("config", "filter.crypt.required", "true")
    mesh.stage.on("Do a", run="echo text > a.up", reply="DONE: ok")
    mesh.stage.on("Do b", run="echo text > b.secret", reply="DONE: ok")

    team = run_team(mesh, step("a", "worker-1"), step("b", "worker-2"), retries=0, code=1)

    assert mesh.git("show", "mesh/fix/worker-1:a.up") == "TEXT"
    assert "b.secret" not in tracked(mesh, "mesh/fix/worker-2")
    assert "git config --global" in team["plan"]["steps"][1]["reason"]


def test_a_link_in_a_worktrees_place_is_not_followed(mesh):
    elsewhere = mesh.machine.root / "elsewhere"
    elsewhere.mkdir()
    mesh.stage.on("Do a", run=f'mv "$PWD" "$PWD.was"; ln -s {elsewhere} "$PWD"', reply="DONE: ok")

    team = run_team(mesh, step("a", None, check="touch checked"), workers="claude", retries=0, code=1)

    assert "symbolic link" in team["plan"]["steps"][0]["reason"]
    assert "symbolic link" in mesh.json("team", "stop")["kept"][0]["why"]
    assert list(elsewhere.iterdir()) == []


def test_a_worktree_is_as_sparse_as_the_leaders_tree(mesh):
    commit(mesh, {"wanted/a": "1", "left-out/b": "1"})
    mesh.git("sparse-checkout", "set", "--cone", "wanted")
    mesh.stage.on("Do a", run="echo x > wanted/new", reply="DONE: ok")

    [tree] = trees(run_team(mesh, step("a", None), workers="pi"))

    assert not (tree / "left-out").exists() and mesh.git("status", "--porcelain", cwd=tree) == ""
    assert tracked(mesh, "mesh/fix/worker-1") == ["left-out/b", "wanted/a", "wanted/new"]
