"""A team at work: steps, mail, and coming back after a death."""

import re

from tests.support.machine import kill
from tests.support.waiting import wait_until
from tests.work.plans.support import note, outcomes, replan, step, steps_of, wait_for_step
from tests.work.teams.support import WAIT, branches, standins, start, tracked, trees


def test_a_plan_runs_in_worktrees_and_merge_brings_the_work_home(mesh):
    for name in ("left", "right"):
        mesh.stage.on(f"Do {name}", run=f"echo {name} > {name}.txt", reply="DONE: ok")
    mesh.stage.on("Do join", run="cat left.txt right.txt > 'both 好.txt'", reply="DONE: ok")
    action = "Do join. " + "很長" * 200
    join = step("join", "reviewer", ["left", "right"], check="grep -q right both*", action=action)

    team = start(
        mesh, "codex,claude,pi:reviewer", "--worktree", *WAIT, steps=[step("left"), step("right", "worker-2"), join]
    )

    assert team["phase"] == "complete" and tracked(mesh) == []
    workers = standins(mesh, team)
    assert [worker.start["cwd"] for worker in workers] == list(map(str, trees(team)))
    assert all(f"{mesh.workspace}/memory" in " ".join(worker.start["argv"][-4:]) for worker in workers[:2])
    [typed] = workers[2].prompts
    assert len(typed) < 200 and action in (mesh.state / "teams/fix/worker-3/inbox.md").read_text()
    assert mesh.git("status", "--porcelain") == ""

    merged = mesh.json("team", "merge", "fix")

    assert len(merged["merged"]) == 3
    assert tracked(mesh) == ["both 好.txt", "left.txt", "right.txt"]
    assert (mesh.workspace / "both 好.txt").read_text() == "left\nright\n"
    assert mesh.json("team", "stop", "fix")["kept"] == []
    assert not branches(mesh) and not (mesh.workspace / ".mesh-worktrees").exists()
    assert mesh.git("worktree", "list").count("\n") == 0
    assert not any(worker.alive for worker in workers)


def test_a_worker_killed_mid_step_has_it_finished_by_another_and_resume_brings_it_back(mesh):
    mesh.stage.on("Do a", nth=1, run="echo half > half.txt", then={"busy": True})
    mesh.stage.on("Do ", run='echo ok > "$MESSAGE.txt"', reply="DONE: ok")
    team = start(mesh, "codex,claude", "--worktree", steps=[step("a", None), step("b", "worker-1", ["a"])])
    first = standins(mesh, team)[0]
    wait_until((trees(team)[0] / "half.txt").exists)

    kill(first.pid)

    wait_for_step(mesh, "fix", "a", status="completed", agent="fix-worker-2", attempts=2)
    wait_for_step(mesh, "fix", "b", reason="mesh-team resume fix", status="pending")
    assert "fix-worker-1 exited" in mesh.run("hud", "fix").out.split("\n")[0]
    assert mesh.json("team", "resume", "fix", *WAIT)["phase"] == "complete"
    mesh.json("team", "merge")
    assert len(tracked(mesh)) == 2 and "half.txt" not in tracked(mesh)
    [aside] = [worker["what"] for worker in mesh.json("team", "stop")["kept"]]
    assert tracked(mesh, aside) == ["half.txt"]
    assert f"git merge {aside}" in mesh.run("inbox").out


def test_resume_rebuilds_a_team_whose_server_was_killed(mesh):
    mesh.stage.on("Do b", nth=1, then={"busy": True})
    mesh.stage.on("Do ", run='touch "$MESSAGE"', reply="DONE: ok")
    team = start(mesh, "codex", "--worktree", "--leader", "claude", steps=[step("a"), step("b", after=["a"])])
    standins(mesh, team)[0].wait_for_prompt("Do b")
    mesh.kill_server()

    team = mesh.json("team", "resume", "fix", *WAIT)

    assert outcomes(team["plan"]) == {"a": ("completed", 1), "b": ("completed", 2)}
    assert sorted(mesh.agents()) == ["fix-leader", "fix-worker-1"]
    assert "hud" in mesh.tmux("list-panes", "-t", team["leader"]["pane"], "-F", "#{@mesh_part}")


def test_stop_takes_a_step_back_with_no_retry_spent_and_resume_carries_on(mesh):
    mesh.stage.on("Do a", nth=1, run="echo one > a.txt", then={"busy": True})
    mesh.stage.on("Do a", run="echo two >> a.txt", reply="DONE: ok")
    team = start(mesh, "1", "--worktree", steps=[step("a")], retries=0)
    wait_until((trees(team)[0] / "a.txt").exists)

    stopped = mesh.json("team", "stop", "fix")

    assert (stopped["standing"], outcomes(stopped["plan"])) == ("stopped", {"a": ("pending", 1)})
    assert mesh.json("team", "resume", "fix", *WAIT)["phase"] == "complete"
    assert mesh.git("show", "mesh/fix/worker-1:a.txt") == "one\ntwo"


def test_a_retry_goes_back_to_the_worktree_that_holds_the_work(mesh):
    mesh.stage.on("Do a", run="echo line >> a.txt", reply="DONE: ok")
    check = "test $(wc -l < a.txt) -eq 2"

    team = start(mesh, "claude,pi", "--headless", "--worktree", *WAIT, steps=[step("a", None, check=check)])

    assert outcomes(team["plan"]) == {"a": ("completed", 2)}
    assert not mesh.machine.sockets()
    assert mesh.agents()["fix-worker-2"]["state"] == "idle"
    assert [standin.start["cwd"] for standin in mesh.stage.all()] == [str(trees(team)[0])] * 2


def test_a_leader_adds_steps_to_a_team_with_no_plan_and_is_told_of_its_end(mesh):
    mesh.stage.on("Write it", reply="DONE: written")
    mesh.stage.on("Read it", reply="DONE: read")
    team = start(mesh, "codex,pi", "--leader", "claude")
    leader = mesh.standin("fix-leader")
    assert "You lead team fix" in " ".join(leader.start["argv"])

    assert leader.run("mesh-task", "add", "Write it").code == 0
    leader.wait_for_prompt("is complete")
    assert "no worker of this team" in leader.run("mesh-task", "add", "Read it", "--to", "worker-3").err
    leader.run("mesh-task", "add", "Read it", "--after", "1", "--to", "worker-2")

    plan = mesh.json("team", "status", *WAIT)["plan"]
    assert [step["agent"] for step in plan["steps"]] == [worker["id"] for worker in team["workers"]]
    assert "DONE: written" in note(mesh, steps_of(plan)["2"]["token"])


def test_the_leader_can_be_the_planner(mesh):
    mesh.stage.on("Replan", who="claude", reply=replan({"id": "b", "action": "Do b."}))
    mesh.stage.on("Do a", reply="FAIL: no")
    mesh.stage.on("Do b", reply="DONE: ok")

    team = start(
        mesh, "1", "--worktree", "--leader", "claude", *WAIT, steps=[step("a", None)], planner="leader", retries=0
    )

    assert outcomes(team["plan"]) == {"b": ("completed", 1)}


def test_mail_goes_every_way_by_the_names_inside_a_team(mesh):
    team = start(mesh, "codex,pi", "--leader", "claude")
    elsewhere = start(mesh, "codex", name="other")
    leader, (one, two), [stranger] = mesh.standin("fix-leader"), standins(mesh, team), standins(mesh, elsewhere)

    for sender, address, receiver in ((leader, "worker-1", one), (one, "worker-2", two), (two, "leader", leader)):
        sender.run("mesh-send", "--no-reply", address, f"for {address}")
        assert f"from {sender.id}]" in receiver.wait_for_prompt(f"for {address}")
    stranger.run("mesh-send", "--no-reply", "leader", "for a person")

    assert [message["summary"] for message in mesh.json("inbox")["messages"]] == ["for a person"]
    assert stranger.prompts == []
    assert "fix-worker-1, other-worker-1" in mesh.send("worker-1", "whose?", code=1)["reason"]
    two.set(busy=True)
    one.run("mesh-send", "--no-reply", "worker-2", "read me")
    assert "read me" in two.run("mesh-inbox").out


def test_waiting_notices_share_triggers_that_stay_short(mesh):
    [worker] = standins(mesh, start(mesh, "1"))
    worker.set(busy=True)
    notices = [mesh.send("worker-1", f"notice {n}", "--no-reply") for n in range(4)]
    request = mesh.send("worker-1", "a request")

    worker.set(busy=False)

    for message in (*notices, request):
        mesh.wait_for_status(message, "delivered")
    *triggers, asked = worker.prompts
    assert len(triggers) < 4 and max(map(len, triggers)) < 200 and "a request" in asked
    assert re.findall(r"\] notice (\d)", " ".join(triggers)) == list("0123")


def test_a_busy_worker_may_claim_a_step_which_comes_once_its_tree_is_ready(mesh):
    mesh.stage.on("Claim me", run="touch claimed", reply="DONE: ok")
    [worker] = standins(mesh, start(mesh, "1", "--worktree"))
    worker.set(busy=True)
    mesh.wait_for_state(worker, "busy")
    mesh.json("task", "add", "Claim me")

    assert "not for operator" in mesh.json("task", "claim", "1", code=1)["error"]
    assert "is yours" in worker.run("mesh-task", "claim").out
    worker.set(busy=False)

    assert mesh.json("team", "status", *WAIT)["phase"] == "complete"
    assert tracked(mesh, "mesh/fix/worker-1") == ["claimed"]


def test_a_workers_question_that_holds_up_a_step_is_put_before_the_person(mesh):
    mesh.stage.on("Look into", forward=("leader", "Which database?"))
    mesh.stage.on("Use pg", run='mesh-reply "$(cat asked)" "DONE: looked"')
    mesh.stage.on("Do a", reply="DONE: ok")
    start(mesh, "pi")
    (mesh.workspace / "asked").write_text(mesh.send("worker-1", "Look into it")["id"])
    mesh.json("task", "add", "Do a")

    reason = wait_for_step(mesh, "fix", "1", reason="Which database?")["reason"]

    assert mesh.json("hud", "fix")["needs"] == [reason]
    mesh.json("reply", re.search(r"mesh-reply (\w+)", reason)[1], "Use pg")
    assert mesh.json("team", "status", *WAIT)["phase"] == "complete"


def test_among_several_teams_a_leaders_shell_means_its_own(mesh):
    start(mesh, "pi,pi")
    leader = start(mesh, "pi", name="other")["leader"]["pane"]
    assert "--plan" in (error := mesh.json("task", "add", "Where?", code=1)["error"]) and "other" in error

    mesh.type_line(leader, "mesh-task add Here")

    wait_until(lambda: mesh.json("task", "status", "other")["steps"])
    assert mesh.json("task", "status", "fix")["steps"] == []
    assert mesh.send("worker-2", "Only one team has one", "--no-reply")["to"] == "fix-worker-2"
