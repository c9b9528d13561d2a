"""Reviews and failover where each worker has a worktree."""

from tests.support.waiting import wait_until
from tests.work.plans.support import finish, note, outcomes, step, wait_for_step
from tests.work.teams.support import WAIT, commit, run_team, start, tracked, trees


def test_a_reviewer_sees_the_authors_tree_and_gets_its_own_back_as_it_was(mesh):
    commit(mesh, {"old.txt": "0\n"})
    seen = mesh.machine.root / "seen"
    mesh.stage.on("Review step a", nth=1, run=f"cat a.txt >> {seen}; touch meddled", reply="FAIL: one more")
    mesh.stage.on("Review step a", run=f"cat a.txt >> {seen}; ls >> {seen}", reply="DONE: good")
    mesh.stage.on("Do a", run=f"until [ -e {seen} ]; do sleep 0.05; done; echo line >> a.txt", reply="DONE: ok")
    team = start(mesh, "claude:reviewer,codex", "--worktree", steps=[step("a", None, review="reviewer")])
    own = trees(team)[0]
    (own / "draft.txt").write_text("mine")
    (own / "old.txt").write_text("1\n")
    before = mesh.git("status", "--porcelain", "--branch", cwd=own)

    seen.touch()
    [a] = finish(mesh, "fix")["steps"]

    assert (a["agent"], a["attempts"], a["review"]["rejections"]) == ("fix-worker-2", 1, 1)
    assert seen.read_text().split() == ["line", "line", "line", "a.txt", "old.txt"]
    assert mesh.git("status", "--porcelain", "--branch", cwd=own) == before
    [aside] = mesh.json("team", "merge")["set_aside"]
    assert tracked(mesh) == ["a.txt", "old.txt"] and "meddled" in tracked(mesh, aside)


def test_two_workers_review_each_other(mesh):
    for name in "ab":
        mesh.stage.on(f"Review step {name}", nth=1, reply="FAIL: again")
        mesh.stage.on(f"Review step {name}", run=f"cp {name}.txt ~/seen-{name}", reply="DONE: good")
        mesh.stage.on(f"Do {name}", run=f"echo {name} >> {name}.txt", reply="DONE: ok")
    steps = step("a", "codex", review="claude"), step("b", "claude", review="codex")

    team = start(mesh, "codex,claude", "--worktree", *WAIT, steps=steps)

    assert team["overview"]["inbox"] == 0 == mesh.json("team", "status")["overview"]["inbox"]
    assert [(mesh.home / f"seen-{name}").read_text() for name in "ab"] == ["a\na\n", "b\nb\n"]
    assert mesh.json("team", "merge")["set_aside"] == [] and mesh.json("team", "stop")["kept"] == []
    assert (mesh.workspace / "b.txt").read_text() == "b\nb\n"


def test_headless_reviewers_from_inside_and_outside_the_team_run_in_the_authors_tree(mesh):
    mesh.configure(headless={"bot": {"runtime": "codex"}})
    mesh.stage.on("Review step a", run="cat a.txt >> ~/seen; echo spoilt > a.txt", reply="DONE: good")
    mesh.stage.on("Do a", run="echo line > a.txt", reply="DONE: ok")

    team = run_team(mesh, step("a", "claude", review=["pi", "bot"]))

    assert {standin.start["cwd"] for standin in mesh.stage.all()} == {str(trees(team)[0])}
    mesh.json("team", "merge")
    assert (mesh.home / "seen").read_text() == "line\nline\n" and (mesh.workspace / "a.txt").read_text() == "line\n"


def test_work_that_is_not_approved_is_not_merged_until_a_person_takes_it(mesh):
    mesh.stage.on("Review step a", reply="FAIL: no")
    mesh.stage.on("Do a", run="echo line > a.txt", reply="DONE: ok")
    team = start(
        mesh, "claude,pi", "--headless", "--worktree", steps=[step("a", "claude", review="pi", review_rounds=1)]
    )
    wait_for_step(mesh, "fix", "a", reason="mesh-task accept")
    assert mesh.json("team", "merge")["set_aside"] == ["mesh/fix/worker-1"] and tracked(mesh) == []
    (trees(team)[0] / "afterthought").write_text("x")

    assert mesh.json("task", "accept", "a")["status"] == "completed"

    mesh.json("team", "merge")
    assert tracked(mesh) == ["a.txt"]


def test_a_team_whose_only_author_is_its_only_reviewer_is_refused(mesh):
    refused = start(mesh, "codex", "--worktree", steps=[step("a", None, review="codex")], code=1)

    assert "would review its own work" in refused["error"]


def test_a_limited_workers_step_moves_on_with_its_files(mesh):
    half = "echo 1 > a.txt; git add -A; git commit -qm WIP; echo 2 >> a.txt"
    mesh.stage.on("Do a", who="codex", run=half, then={"limited": True})
    mesh.stage.on("Do a", run="echo 3 >> a.txt", reply="DONE: ok")

    team = start(mesh, "codex,codex,claude", "--worktree", *WAIT, steps=[step("a", None)], retries=0)

    [a] = team["plan"]["steps"]
    assert (a["agent"], a["diffstat"]["insertions"]) == ("fix-worker-3", 3)
    assert "What was done so far" in note(mesh, a["token"])
    assert mesh.json("team", "merge")["set_aside"] == [] and mesh.json("team", "stop")["kept"] == []
    assert (mesh.workspace / "a.txt").read_text() == "1\n2\n3\n"


def test_reassign_ends_a_headless_run_and_hands_its_files_on(mesh):
    mesh.stage.on("Do a", who="claude", run="echo 1 > a.txt", seconds=600)
    mesh.stage.on("Do a", run="echo 2 >> a.txt", reply="DONE: ok")
    team = start(mesh, "claude,pi", "--headless", "--worktree", steps=[step("a", "claude")], retries=0)
    wait_until((trees(team)[0] / "a.txt").exists)
    assert "+1" in mesh.run("team", "diff", "a").out

    mesh.json("task", "reassign", "a", "--to", "worker-2")

    assert not mesh.stage.all("claude")[0].alive
    assert outcomes(finish(mesh, "fix")) == {"a": ("completed", 2)}
    mesh.json("team", "merge")
    assert (mesh.workspace / "a.txt").read_text() == "1\n2\n"


def test_a_leader_that_is_asked_to_replan_may_resume_instead(mesh):
    mesh.stage.on("Do a", nth=1, reply="FAIL: no")
    mesh.stage.on("Do a", reply="DONE: ok")
    start(mesh, "pi", "--headless", "--worktree", steps=[step("a", None)], planner="leader", retries=0)
    wait_until(lambda: mesh.json("task", "status", "fix")["replanning"])

    assert mesh.json("task", "resume", "fix", *WAIT)["fix_rounds"] == 1
