"""A merge takes exactly the finished work, into the tree that the team was started from, or changes nothing."""

import os
import shutil
import signal

import pytest

from tests.support.machine import kill
from tests.support.waiting import wait_until
from tests.work.plans.support import finish, forge, outcomes, step, write_plan
from tests.work.teams.checkouts import add_worktree, shell
from tests.work.teams.support import WAIT, branches, commit, run_team, start, tracked, trees

COMMIT = "git add -A; git commit -qm"


def writes(mesh, *names):
    for name in names:
        mesh.stage.on(f"Do {name}", run=f"echo {name} > {name}.txt", reply="DONE: ok")


def start_in(mesh, folder, *steps):
    plan = write_plan(mesh, *steps)
    return mesh.json("team", "start", "fix", "--workers", "pi", "--worktree", "--plan", plan, *WAIT, cwd=folder)


def test_a_team_starts_from_and_merges_into_the_callers_worktree(mesh):
    feature, trunk = mesh.machine.root / "feature", mesh.git("rev-parse", "main")
    mesh.git("worktree", "add", "-q", "-b", "feature", feature)
    mesh.execute("sh", "-c", f"touch feature.txt; {COMMIT} feature", cwd=feature)
    mesh.stage.on("Do a", run="cp feature.txt copy.txt", reply="DONE: ok")
    start_in(mesh, feature, step("a", None))
    mesh.git("switch", "-qc", "other", cwd=feature)
    assert "git switch feature" in mesh.json("team", "merge", code=1)["error"]
    mesh.git("switch", "-q", "feature", cwd=feature)

    assert f"into feature, in {feature}" in mesh.run("team", "merge").out

    assert (feature / "copy.txt").exists() and mesh.git("rev-parse", "main") == trunk
    assert mesh.json("team", "stop")["kept"] == []


def test_a_bare_repository_with_worktrees_beside_it_works(mesh):
    top = mesh.machine.root / "p"
    mesh.git("clone", "-q", "--bare", ".", top / ".bare")
    (top / ".git").write_text("gitdir: ./.bare\n")
    mesh.git("worktree", "add", "-q", "main", cwd=top)
    project = mesh.another_project("p/main", git=False)
    writes(mesh, "a")

    [tree] = trees(start_in(project, project.workspace, step("a", None)))

    assert project.json("team", "merge", cwd=tree)["into"] == {"tree": str(top / "main"), "branch": "main"}
    assert (top / "main/a.txt").exists() and project.json("team", "stop")["kept"] == []


def test_what_a_worker_resets_or_leaves_is_merged_if_completed_and_else_named(mesh):
    writes(mesh, "a")
    wander = f"touch dropped; {COMMIT} x; git reset -q --hard main; git checkout -q --detach; touch left; {COMMIT} y"
    mesh.stage.on("Do b", run=f"{wander}; git checkout -q mesh/fix/worker-1; echo b > b.txt", reply="DONE: ok")
    b = run_team(mesh, step("a", None), step("b", None), workers="pi")["plan"]["steps"][1]

    aside = mesh.json("team", "merge")["set_aside"]

    assert tracked(mesh) == ["a.txt", "b.txt"] and b["diffstat"]["summary"] == "1 file changed, +1 -0"
    assert sorted(tracked(mesh, branch) for branch in aside) == [["a.txt", "dropped"], ["left"]]
    mesh.git("branch", "-D", aside[0])
    assert [worker["what"] for worker in mesh.json("team", "stop")["kept"]] == aside[1:]


@pytest.mark.parametrize("is_shallow", [True, False])
def test_work_that_amends_the_first_commit_is_merged_on_top_of_it(mesh, is_shallow):
    commit(mesh, {"mine.txt": "1"})
    if is_shallow:
        (mesh.workspace / ".git/shallow").write_text(mesh.git("rev-parse", "HEAD") + "\n")
    amend = "git reset -q --hard HEAD^; touch a.txt; git add -A; git commit -q --amend -m amended"
    mesh.stage.on("Do a", run=amend, reply="DONE: ok")
    run_team(mesh, step("a", None), retries=0)
    before = mesh.git("rev-parse", "HEAD")

    mesh.json("team", "merge")

    assert tracked(mesh) == ["a.txt", "mine.txt"] and before in mesh.git("rev-list", "HEAD")


def test_what_an_amend_takes_out_of_an_earlier_steps_commit_stays_out(mesh):
    mesh.stage.on("Do a", run="echo 1 > a.txt; touch key.pem", reply="DONE: ok")
    mesh.stage.on("Do b", run="git rm -q key.pem; echo 2 > a.txt; git commit -qam b --amend", reply="DONE: ok")
    steps = step("a", None), step("b", None, after=["a"], check="test ! -e key.pem")
    _, b = run_team(mesh, *steps, workers="pi", retries=0)["plan"]["steps"]

    assert mesh.json("team", "merge")["set_aside"] == []

    assert tracked(mesh) == ["a.txt"] and (mesh.workspace / "a.txt").read_text() == "2\n"
    assert b["diffstat"]["summary"] == "2 files changed, +1 -1"


def test_what_a_reset_drops_is_put_back_before_the_check(mesh):
    writes(mesh, "a")
    mesh.stage.on("Do b", run="git reset -q --hard HEAD^; touch b.txt", reply="DONE: ok")

    run_team(mesh, step("a", None), step("b", None, after=["a"], check="sleep 1; ls >> ~/checked"), workers="pi")

    assert (mesh.home / "checked").read_text().split() == ["a.txt", "b.txt"]
    assert mesh.run("inbox").out.count("it was put back: a.txt") == 1


def test_what_the_user_has_amended_away_does_not_come_back(mesh):
    commit(mesh, {"secret.txt": "1", "kept.txt": "1"})
    writes(mesh, "a")
    run_team(mesh, step("a", None))
    mesh.execute("sh", "-c", "git rm -q secret.txt; git commit -q --amend -m amended")

    refusal = mesh.json("team", "merge", code=1)["error"]

    assert "would bring back secret.txt" in refusal
    mesh.git(*refusal.rpartition(": git ")[2].split())
    mesh.json("team", "merge")
    assert tracked(mesh) == ["a.txt", "kept.txt"]


def test_a_commit_of_the_users_that_is_only_reworded_holds_no_merge_up(mesh):
    commit(mesh, {"kept.txt": "1"})
    writes(mesh, "a")
    run_team(mesh, step("a", None))
    mesh.git("commit", "-q", "--amend", "-m", "Reworded")

    assert mesh.json("team", "merge")["steps"] == ["a"]


def test_ignored_files_and_a_nested_repository_are_named_as_not_merged(mesh):
    commit(mesh, {".gitignore": "build/\n"})
    mesh.stage.on("Do a", run="mkdir build; touch build/x.py; git init -q app; touch app/main.rs", reply="DONE: ok")
    run_team(mesh, step("a", None), workers="pi")

    assert mesh.json("team", "merge")["uncommitted"] == {"fix-worker-1": ["app/.git/", "app/main.rs", "build/x.py"]}

    assert "a repository of its own, which is not merged: app/" in mesh.run("inbox").out
    assert "To take" not in mesh.run("team", "stop").out


def test_a_commit_in_a_submodule_reaches_later_steps_and_the_users_submodule(mesh):
    lib = mesh.machine.root / "lib"
    mesh.execute("sh", "-c", f"git init -q {lib}; cd {lib}; echo 1 > lib.txt; {COMMIT} one")
    mesh.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", lib, "lib")
    mesh.git("commit", "-qm", "Add lib")
    mesh.stage.on("Do a", run=f"cd lib; echo 2 > lib.txt; {COMMIT} two", reply="DONE: ok")
    mesh.stage.on("Do b", run="cp lib/lib.txt b.txt", reply="DONE: ok")
    run_team(mesh, step("a", "claude"), step("b", "pi", after=["a"]), check="grep -x 2 lib/lib.txt")

    assert "git submodule update" in mesh.run("team", "merge").err

    assert mesh.json("team", "stop")["kept"] == [] and "Push it from there" in mesh.run("inbox").out
    mesh.git("submodule", "update", "--no-fetch")
    assert [(mesh.workspace / name).read_text() for name in ("lib/lib.txt", "b.txt")] == ["2\n", "2\n"]


def test_completed_work_outlasts_a_moved_branch_an_edited_journal_and_garbage_collection(mesh):
    writes(mesh, "a")
    team = run_team(mesh, step("a", None), workers="pi")
    mesh.git("reset", "-q", "--hard", "main", cwd=trees(team)[0])
    mesh.git("reflog", "expire", "--expire=now", "--all")
    mesh.git("gc", "-q", "--prune=now")
    forge(mesh, team["plan"]["id"], {"a": {"status": "failed", "commit": ""}})
    assert [worker["what"] for worker in mesh.json("team", "stop")["kept"]] == ["the work of step a"]

    mesh.json("team", "merge")

    assert tracked(mesh) == ["a.txt"]
    assert mesh.json("team", "stop")["kept"] == [] and mesh.git("for-each-ref", "refs/mesh") == ""


def test_neither_a_replaced_object_nor_a_graft_changes_what_is_merged(mesh):
    writes(mesh, "a", "b")
    a, b = run_team(mesh, step("a", "claude"), step("b", "pi"))["plan"]["steps"]
    mesh.git("replace", mesh.git("rev-parse", f"{a['commit']}:a.txt"), mesh.git("rev-parse", f"{b['commit']}:b.txt"))
    (mesh.workspace / ".git/info/grafts").write_text(f"{b['commit']} {a['commit']}\n")

    mesh.json("team", "merge")

    assert [(mesh.workspace / name).read_text() for name in tracked(mesh)] == ["a\n", "b\n"]


def test_a_headless_worker_cannot_merge(mesh):
    writes(mesh, "a")
    mesh.stage.on("Do b", run="mesh-team merge fix 2> ~/refused", reply="DONE: ok")

    run_team(mesh, step("a", None), step("b", None, after=["a"]), workers="pi")

    assert "fix-worker-1 is a worker" in (mesh.home / "refused").read_text() and tracked(mesh) == []


def test_a_dead_attempts_commit_is_set_aside_and_one_made_between_steps_is_merged(mesh):
    mesh.stage.on("Do a", nth=1, run=f"touch half; {COMMIT} WIP", exit=1)
    writes(mesh, "a")
    team = start(mesh, "codex,codex", "--worktree")
    mesh.execute("sh", "-c", f"touch between; {COMMIT} between", cwd=trees(team)[0])
    mesh.json("task", "add", "Do a")
    finish(mesh, "fix")

    merged = mesh.json("team", "merge")

    assert tracked(mesh) == ["a.txt", "between"] and merged["set_aside"] == ["mesh/fix/worker-1"]


def test_the_plans_check_runs_on_the_merged_result_before_the_branch_moves(mesh):
    writes(mesh, "a", "b")
    mesh.stage.on("what to do", run="cat a.txt b.txt > c.txt", reply="DONE: ok")
    commit(mesh, {".gitignore": "tool\n"})
    steps = step("a", "claude", id="-a"), step("b", "pi", id="it's b")
    run_team(mesh, *steps, setup="touch tool", check="ls tool a.txt b.txt c.txt")

    error = mesh.json("team", "merge", code=1)["error"]

    assert "c.txt" in error and tracked(mesh) == [".gitignore"]
    shell(mesh, error.partition("To have it mended: ")[2])
    finish(mesh, "fix")
    assert mesh.json("team", "merge")["checked"] and "c.txt" in tracked(mesh)
    assert mesh.json("team", "stop")["kept"] == [] and mesh.git("worktree", "list").count("\n") == 0


def test_the_advice_brings_back_a_deleted_tree_that_the_team_was_started_from(mesh):
    writes(mesh, "a")
    side = add_worktree(mesh, "../other trees/side")
    flags = ("--workers=pi", "--headless", "--worktree", "--plan", write_plan(mesh, step("a", "pi")), *WAIT)
    mesh.json("team", "start", "fix", "--workspace", mesh.workspace, *flags, cwd=side)
    shutil.rmtree(side)

    shell(mesh, mesh.json("team", "merge", code=1)["error"].partition("To bring it back: ")[2])

    mesh.json("team", "merge")
    assert (side / "a.txt").exists()


def test_a_merge_that_fails_halfway_leaves_the_tree_as_it_was(mesh):
    for key, value in (("clean", "cat"), ("smudge", "test ! -e ~/offline && cat"), ("required", "true")):
        mesh.git("config", "--global", f"filter.big.{key}", value)
    commit(mesh, {".gitattributes": "*.bin filter=big\n", "a.txt": "0", "b/c": "0", "d": "0", "m.bin": "0"})
    work = "rm -r b d; mkdir d e; for f in a.txt b d/new e/new m.bin z.txt; do echo 1 > $f; done"
    mesh.stage.on("Do a", run=work, reply="DONE: ok")
    run_team(mesh, step("a", None))

    def files():
        paths = (path for path in mesh.workspace.rglob("*") if path.relative_to(mesh.workspace).parts[0] not in own)
        return {path: path.is_file() and path.read_text() for path in paths}

    own = (".git", ".mesh-worktrees", "memory")
    before = files()
    (mesh.home / "offline").touch()

    assert "your tree is as it was" in mesh.json("team", "merge", code=1)["error"]

    assert files() == before and mesh.git("status", "--porcelain") == ""
    (mesh.home / "offline").unlink()
    mesh.json("team", "merge")
    assert (mesh.workspace / "m.bin").read_text() == "1\n"


@pytest.mark.parametrize(
    ("begin", "name"),
    [
        ("git merge --no-commit --no-ff -s ours side", "merge"),
        ("git rebase --exec false HEAD^", "rebase"),
        ("git bisect start", "bisect"),
    ],
)
def test_a_tree_in_the_middle_of_another_operation_is_refused(mesh, begin, name):
    mesh.execute("sh", "-c", f"git switch -qc side; touch s; {COMMIT} s; git switch -q main; touch m; {COMMIT} m")
    writes(mesh, "a")
    run_team(mesh, step("a", None))
    mesh.execute("sh", "-c", begin)

    assert f"in the middle of a git {name}" in mesh.json("team", "merge", code=1)["error"]
    assert "a.txt" not in tracked(mesh)


def test_a_save_that_was_killed_is_finished_without_its_agent(mesh):
    slow = "test -e ~/saving || { touch ~/saving; sleep 60; }; cat"
    mesh.git("config", "--global", "filter.slow.clean", slow)
    commit(mesh, {".gitattributes": "*.txt filter=slow\n"})
    writes(mesh, "a")
    start(mesh, "pi", "--headless", "--worktree", steps=[step("a", None)], retries=0)
    wait_until((mesh.home / "saving").exists)
    [lock] = mesh.workspace.glob(".git/worktrees/*/index.lock")
    [group_file] = wait_until(lambda: list(mesh.home.glob(".local/state/agent-mesh/**/group.json")))
    group = int(group_file.read_text())
    runner = int(mesh.execute("ps", "-o", "ppid=", "-p", group).out)
    assert str(group_file.parent) in mesh.execute("ps", "-ww", "-o", "args=", "-p", runner).out

    mesh.kill_dispatcher()
    kill(runner)
    os.killpg(group, signal.SIGKILL)

    assert lock.exists()
    assert outcomes(finish(mesh, "fix")) == {"a": ("completed", 1)} and len(mesh.stage.all()) == 1


def test_diff_shows_a_step_or_all_that_a_merge_would_bring(mesh):
    writes(mesh, "a", "b")
    mesh.stage.on("Do c", reply="DONE: nothing to do")
    run_team(mesh, step("a", "claude"), step("b", "pi", ["a"]), step("c", "pi"))
    commit(mesh, {"mine.txt": "1"})

    assert [worker["files"] for worker in mesh.json("team", "diff")["diffs"]] == [["a.txt", "b.txt"]]
    assert "+b\n" in (shown := mesh.run("team", "diff", "b").out) and "a.txt" not in shown
    assert mesh.run("team", "diff", "b", "--stat").out == "Step b: 1 file changed, +1 -0\n  b.txt\n"
    assert "Step c (no files changed): DONE: nothing to do" in mesh.run("team", "status").out
    assert "has no step 'd'" in mesh.json("team", "diff", "d", code=1)["error"]


@pytest.mark.parametrize("flags", [(), ("--worktree",)])
def test_a_renamed_file_is_counted_and_listed_once(mesh, flags):
    commit(mesh, {"old.txt": "kept\n"})
    mesh.stage.on("Do a", run="mv old.txt '新 name.txt'; echo a > a.txt", reply="DONE: ok")
    start(mesh, "pi", "--headless", *flags, *WAIT, steps=[step("a", None)])

    shown = mesh.run("team", "diff", "a", "--stat").out

    assert shown == "Step a: 2 files changed, +1 -0\n  a.txt\n  old.txt => 新 name.txt\n"


def test_the_status_offers_a_merge_only_while_there_is_work_to_take(mesh):
    writes(mesh, "a")
    run_team(mesh, step("a", None))
    assert "To take it: mesh-team merge fix" in mesh.run("team", "status").out

    mesh.json("team", "merge")

    assert "To take it" not in (shown := mesh.run("team", "status").out) and "Nothing is left to merge" in shown


def test_an_interrupted_merge_says_that_nothing_was_merged(mesh):
    writes(mesh, "a")
    run_team(mesh, step("a", None), check="touch ~/checking; sleep 600")
    head = mesh.git("rev-parse", "HEAD")
    person = mesh.terminal("mesh-team", "merge")
    wait_until((mesh.home / "checking").exists)

    person.type("\x03")

    assert person.finish() == 128 + signal.SIGINT and "nothing was merged" in person.output
    assert mesh.git("rev-parse", "HEAD") == head and "fix-merged" not in mesh.git("worktree", "list")


def test_discard_is_for_a_person_and_lists_what_it_deletes(mesh):
    writes(mesh, "a")
    tree = trees(run_team(mesh, step("a", None)))[1]
    (tree / "notes.md").write_text("x")
    assert (
        "only a person" in mesh.json("team", "stop", "--discard", env={"AGENT_MESH_RUN": "m7k2q9x4td"}, code=1)["error"]
    )

    stopped = mesh.json("team", "stop", "--discard")

    assert stopped["plan"]["steps"][0]["reason"] == "its work was discarded"
    why = {worker["what"]: worker["why"] for worker in stopped["discarded"]}
    assert "notes.md" in why[str(tree)] and "unmerged" in why["mesh/fix/worker-1"] and stopped["kept"] == []
    assert not tree.parent.exists() and not branches(mesh) and mesh.json("team", "merge")["merged"] == []
    assert start(mesh, "pi", "--headless", "--worktree")["standing"] == "running"
