"""Teams with a worker on a remote."""

import shutil

import pytest

from tests.support.waiting import wait_until
from tests.work.plans.support import outcomes, step, wait_for_step, write_plan
from tests.work.teams.support import WAIT, branches, commit, start, tracked


@pytest.fixture
def back(mesh):
    """Another project on this machine, with a repository that has no commit. Its stand-ins follow the same script."""
    other = mesh.another_project("back", git=False)
    other.git("init", "-q")
    mesh.configure(remotes={"back": {"workspace": str(other.workspace)}})
    return other


def run_team(mesh, workers, *steps, code=0, **settings):
    return start(mesh, workers, "--worktree", *WAIT, steps=steps, code=code, **settings)


def finish(mesh, code=0):
    return mesh.json("team", "status", "fix", *WAIT, code=code)["plan"]


def refs(project):
    return project.git("for-each-ref", "--format=%(refname) %(objectname)").splitlines()


def its_worktree(project):
    [tree] = (project.workspace / ".mesh-worktrees").glob("*-worker-*")
    return tree


def until(path):
    return f"until [ -e {path} ]; do sleep 0.05; done"


@pytest.mark.parametrize("is_forced", [False, True], ids=["a plain key", "a forced command"])
def test_a_team_with_one_remote_worker_merges(mesh, box, is_forced):
    if is_forced:
        box.force_link("--remote", "laptop", "--accept", "codex", "--allow-commands")
    commit(mesh, {"base.txt": "base\n", ".gitignore": "tools\n"})
    commit(box, {"unrelated.txt": "theirs\n"})
    theirs = refs(box)
    mesh.stage.on("Do a", run="echo a > a.txt", reply="DONE: ok")
    box.stage.on("Do b", run="cat base.txt a.txt tools > b.txt", reply="DONE: ok")
    steps = step("a", "claude"), step("b", "codex@box", ["a"], check="pwd > ~/checked; test -s b.txt")

    team = run_team(mesh, "claude,codex@box", *steps, setup="echo $HOME > tools")

    assert [worker.get("remote") for worker in team["workers"]] == [None, "box"]
    assert (box.home / "checked").read_text() == f"{its_worktree(box)}\n"
    assert mesh.json("team", "diff", "b")["diffs"][0]["files"] == ["b.txt"]
    assert mesh.json("team", "merge")["steps"] == ["a", "b"]
    assert (mesh.workspace / "b.txt").read_text() == f"base\na\n{box.home}\n"
    assert tracked(mesh) == [".gitignore", "a.txt", "b.txt", "base.txt"]
    assert mesh.json("team", "stop")["kept"] == []
    assert refs(box) == theirs and not (box.workspace / ".mesh-worktrees").exists() and not branches(mesh)
    assert not any(standin.alive for standin in box.stage.all())


def test_what_a_remote_does_not_allow_is_refused_before_anything_is_made(mesh, box):
    box.force_link("--remote", "laptop", "--accept", "codex")
    checked = write_plan(mesh, step("a", None, check="true"))

    def refusal(workers, *flags):
        result = mesh.run("team", "start", "fix", "--workers", workers, *flags)
        assert result.code and not branches(mesh) and not branches(box) and not box.stage.all()
        return result.err

    assert "Add --worktree" in refusal("codex@box")
    assert "Drop --headless" in refusal("codex@box", "--worktree", "--headless")
    assert "there is no remote 'bix'" in refusal("codex@bix", "--worktree")
    assert "add --allow-commands" in refusal("codex@box", "--worktree", "--plan", checked)
    assert "may ask only codex" in refusal("claude@box", "--worktree")
    assert "add --allow-commands" in refusal("codex@box", "--worktree", "--plan", write_plan(mesh, setup="true"))


def test_a_failed_setup_there_rolls_both_sides_back(mesh, back):
    plan = write_plan(mesh, step("a", None), setup="echo no compiler; touch half; false")

    result = mesh.run("team", "start", "fix", "--workers", "codex@back", "--worktree", "--plan", plan)

    assert result.code == 1 and "rolled back" in result.err and "no compiler" in result.err
    assert "Kept" not in result.err and not refs(back) and not branches(mesh)


@pytest.mark.parametrize(("author", "reviewer"), [("porter", "claude"), ("claude", "codex@back")])
def test_a_remote_worker_is_reviewed_and_mends_its_work_or_reviews(mesh, back, author, reviewer):
    mesh.stage.on("Review step a", nth=1, run="touch meddled", reply="FAIL: again")
    mesh.stage.on("Review step a", run="cp a.txt ~/seen", reply="DONE: good")
    mesh.stage.on("Do a", run="echo a >> a.txt", reply="DONE: ok")

    run_team(mesh, "codex@back:porter,claude", step("a", author, review=reviewer))

    [aside] = mesh.json("team", "merge")["set_aside"]
    assert (mesh.home / "seen").read_text() == "a\na\n" == (mesh.workspace / "a.txt").read_text()
    assert tracked(mesh) == ["a.txt"] and "meddled" in tracked(mesh, aside)


def test_a_remote_worker_settles_a_conflict_and_must_touch_what_git_cannot_mark(mesh, back):
    commit(mesh, {"same.txt": "0\n", "picture": "\0"})
    for name in "ab":
        mesh.stage.on(f"Do {name}", run=f"echo {name} > same.txt; echo {name} >> picture", reply="DONE: ok")
    mesh.stage.on("Settle", nth=1, run="git status --short > ~/found; echo both > same.txt", reply="DONE: ok")
    mesh.stage.on("Settle", run="touch picture", reply="DONE: ok")

    team = run_team(mesh, "codex@back,claude@back", step("a", "codex"), step("b", "claude"))

    assert outcomes(team["plan"])["conflict-1"] == ("completed", 2)
    assert (mesh.home / "found").read_text() == "UU picture\nUU same.txt\n"
    mesh.json("team", "merge")
    assert (mesh.workspace / "same.txt").read_text() == "both\n" and mesh.json("team", "stop")["kept"] == []


def test_what_a_remote_worker_amends_counts_and_what_it_leaves_behind_gets_a_branch_here(mesh, back):
    drop = "touch dropped; git add dropped; git commit -qm Dropped; git reset -q --hard HEAD^"
    mesh.stage.on("Do a", run="echo first > a.txt", reply="DONE: ok")
    mesh.stage.on("Do b", run=f"{drop}; echo second > a.txt; git commit -qa --amend -m Amended", reply="DONE: ok")
    mesh.stage.on("Do c", run="touch unfinished", reply="FAIL: no")
    mesh.stage.on("Do d", run="ls > ~/found", reply="DONE: ok")
    steps = step("a", None), step("b", None, ["a"]), step("c", None, ["b"]), step("d", None, ["b"])

    run_team(mesh, "codex@back", *steps, retries=0, code=1)

    aside = mesh.json("team", "merge")["set_aside"]
    assert (mesh.home / "found").read_text() == "a.txt\n" and (mesh.workspace / "a.txt").read_text() == "second\n"
    assert sorted(tracked(mesh, branch)[-1] for branch in aside) == ["dropped", "unfinished"]


def test_a_cut_link_only_delays_a_step(mesh, box):
    box.force_link("--remote", "laptop", "--accept", "codex")
    box.stage.on("Do 1", run=f"touch ~/began; {until('~/go')}; echo work > a.txt", reply="DONE: ok")
    start(mesh, "codex@box", "--worktree")

    box.ssh.cut()
    mesh.json("task", "add", "Do 1")
    wait_for_step(mesh, "fix", "1", "box is unreachable")
    assert [worker["state"] for worker in mesh.json("team", "status")["workers"]] == ["unknown"]
    box.ssh.restore()
    wait_until((box.home / "began").exists)
    box.ssh.cut()
    (box.home / "go").touch()
    wait_until((its_worktree(box) / "a.txt").exists)
    assert mesh.json("team", "merge")["steps"] == []
    box.ssh.restore()

    assert outcomes(finish(mesh)) == {"1": ("completed", 1)}
    mesh.json("team", "merge")
    assert tracked(mesh) == ["a.txt"]


def test_a_step_that_is_taken_from_a_remote_worker_goes_on_from_its_work(mesh, back):
    mesh.stage.on("Do a", who="codex", run="echo half > a.txt")
    mesh.stage.on("Do a", who="claude", run="echo rest >> a.txt", reply="DONE: ok")
    start(mesh, "claude,codex@back", "--worktree", steps=[step("a", "codex")])
    wait_until((its_worktree(back) / "a.txt").exists)
    assert mesh.json("team", "diff", "a")["diffs"][0]["files"] == ["a.txt"]

    mesh.json("task", "reassign", "a", "--to", "claude")

    finish(mesh)
    assert mesh.json("team", "merge")["set_aside"] == [] and mesh.json("team", "stop")["kept"] == []
    assert (mesh.workspace / "a.txt").read_text() == "half\nrest\n"


def test_a_step_leaves_an_unreachable_worker_whose_work_comes_home_later(mesh, box):
    box.stage.on("Do a", run="echo half > late.txt")
    mesh.stage.on("Do a", run="echo all > a.txt", reply="DONE: ok")
    start(mesh, "claude,codex@box", "--worktree", steps=[step("a", "codex")])
    wait_until((its_worktree(box) / "late.txt").exists)
    box.ssh.cut()

    assert "may still be at work" in mesh.run("task", "reassign", "a", "--to", "claude").err
    finish(mesh)
    assert "box is unreachable" in mesh.run("team", "merge").err and tracked(mesh) == ["a.txt"]

    box.ssh.restore()
    wait_until(lambda: "the worktree of fix-worker-2 on box" in mesh.json("team", "stop", "fix")["removed"])
    assert [tracked(mesh, branch) for branch in branches(mesh)] == [["late.txt"]]


def test_only_what_is_lacking_is_sent_and_an_unsound_commit_is_not_taken(mesh, back):
    def packed(project):
        return int(project.git("count-objects", "-v").split("in-pack: ")[1].split()[0])

    commit(mesh, {f"old-{n}.txt": f"{n}\n" for n in range(20)})
    back.git("-c", "fetch.unpackLimit=1000", "fetch", "-q", mesh.workspace, "HEAD:refs/heads/theirs")
    commit(mesh, {"new.txt": "new\n"})
    unsound = r"printf 'tree %s\nparent %s\nauthor nobody\n\nBad\n' $(git rev-parse HEAD^{tree} HEAD)"
    bad = f"git update-ref HEAD $({unsound} | git hash-object -t commit -w --literally --stdin)"
    mesh.stage.on("Do a", run="echo a > a.txt", reply="DONE: ok")
    mesh.stage.on("Do 2", run=f"{bad}; git commit -q --allow-empty -m More", reply="DONE: ok")

    run_team(mesh, "codex@back", step("a", None), retries=0)
    assert 0 < packed(back) < 10 and 0 < packed(mesh) < 10
    mesh.json("task", "add", "Do 2")

    assert "index-pack failed" in finish(mesh, code=1)["steps"][1]["reason"]


def test_a_key_that_may_run_no_command_cannot_send_an_agents_settings(mesh, box):
    box.force_link("--remote", "laptop", "--accept", "claude")
    hooks = {".claude/settings.json": '{"hooks": {}}\n'}
    commit(mesh, hooks)

    refused = start(mesh, "claude@box", "--worktree", code=1)["error"]
    assert "may take commands from .claude/settings.json" in refused and "Kept" not in refused and not box.stage.all()

    commit(box, hooks)
    start(mesh, "claude@box", "--worktree")


def test_a_worker_takes_mail_only_from_the_link_that_opened_it(mesh, back):
    mesh.stage.on("Hello", reply="DONE: here")
    start(mesh, "codex@back", "--worktree")
    other = mesh.another_project("other")

    sent = other.send(f"{its_worktree(back).name}@back", "Hello", "--wait", code=None)

    assert "works for another remote's team" in sent["reason"] and not mesh.stage.all()[0].prompts


def test_a_stop_destroys_nothing_on_either_side_and_a_resume_carries_on(mesh, box):
    commit(mesh, {".gitignore": "*.log\n"})
    box.stage.on("Do a", nth=1, run="echo half > a.txt")
    box.stage.on("Do a", run="echo rest >> a.txt; touch run.log", reply="DONE: ok")
    start(mesh, "codex@box", "--worktree", steps=[step("a", None)])
    wait_until((its_worktree(box) / "a.txt").exists)

    box.ssh.cut()
    kept = {one["what"]: one["why"] for one in mesh.json("team", "stop")["kept"]}
    assert "box is unreachable" in kept["the worktree of fix-worker-1 on box"]
    assert [worker["state"] for worker in mesh.json("team", "status", "fix")["workers"]] == ["unknown"]
    box.ssh.restore()
    wait_until(lambda: "the worktree of fix-worker-1 on box" in mesh.json("team", "stop")["removed"])
    assert [worker["state"] for worker in mesh.json("team", "status", "fix")["workers"]] == ["exited"]
    assert not branches(box)

    mesh.json("team", "resume", "fix", *WAIT)
    mesh.json("team", "merge")
    assert (mesh.workspace / "a.txt").read_text() == "half\nrest\n"
    [kept] = mesh.json("team", "stop", "fix")["kept"]
    assert "run.log" in kept["why"] and (its_worktree(box) / "run.log").exists()
    [discarded] = mesh.json("team", "stop", "fix", "--discard")["discarded"]
    assert "run.log" in discarded["why"] and not branches(box)


def test_a_worker_that_has_lost_its_worktree_there_is_started_again_in_a_new_one(mesh, back):
    mesh.stage.on("Hello", reply="DONE: here")
    mesh.stage.on("Do 1", run="echo work > a.txt", reply="DONE: ok")
    start(mesh, "codex@back", "--worktree")
    assert mesh.run("send", "--from", "operator", "--wait", "worker-1", "Hello").out.strip().endswith("DONE: here")
    shutil.rmtree(its_worktree(back))

    mesh.json("task", "add", "Do 1")

    assert outcomes(finish(mesh)) == {"1": ("completed", 1)}
