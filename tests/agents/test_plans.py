"""Plans and teams, on the real programs."""

import json
import os
import signal

from tests.agents.lab import wait_for
from tests.agents.model.script import Reply, Run, Think


def write_plan(lab, *steps, **settings):
    lab.write("plan.json", json.dumps({"backoff_seconds": 0.2, **settings, "steps": steps}))
    return str(lab.home / "plan.json")


def step(name, to, after=(), **more):
    return {"id": name, "action": f"Do {name}.", "to": to, "dependencies": after, **more}


def command(lab, *words):
    return json.loads(lab.output(lab.agent_mesh, *words, "--json"))


def outcomes(plan):
    return {step["id"]: (step["status"], step["attempts"], step["agent"]) for step in plan["steps"]}


def test_a_diamond_runs_with_one_failed_check_and_one_replan(lab):
    def read_the_note(then):
        return lambda match: [Run(f"cat {match[1]}"), *then]

    replacement = [step("right-again", "pi", ["top"])]
    mend = read_the_note([Run("touch built"), Reply("DONE: left is built")])
    lab.model.on("Do top", [Reply("DONE: top is done")])
    lab.model.on(r"Do left.*note: (\S+)", [Reply("DONE: surely")], mend)
    lab.model.on(r"\] Do right\.", [Reply("FAIL: too large")])
    lab.model.on(r"Replan.*note: (\S+)", read_the_note([Reply(f"DONE: {json.dumps(replacement)}")]))
    lab.model.on("Do right-again", [Reply("DONE: right is done")])
    lab.model.on(r"\] Do end.*note: (\S+)", read_the_note([Reply("DONE: all is done")]))
    steps = [
        step("top", "claude"),
        step("left", "codex", ["top"], check="test -e built || { echo nothing was $(echo built); false; }"),
        step("right", "pi", ["top"]),
        step("end", "claude", ["left", "right"]),
    ]

    plan = command(lab, "task", "run", write_plan(lab, *steps, planner="claude"), "--wait")

    assert (plan["phase"], plan["replans"]) == ("complete", 1)
    assert outcomes(plan) == {
        "top": ("completed", 1, "claude-main"),
        "left": ("completed", 2, "codex-cloud"),
        "right-again": ("completed", 1, "pi-main"),
        "end": ("completed", 1, "claude-main"),
    }
    assert [len(lab.model.prompts(tool)) for tool in ("claude", "codex", "pi")] == [3, 2, 5]
    assert any("nothing was built" in result for result in lab.model.results("codex"))
    assert any("FAIL: too large" in result for result in lab.model.results("claude"))
    assert any("left is built" in result and "right is done" in result for result in lab.model.results("claude"))


def start_team(lab, *steps):
    """A person has let Claude edit files unasked; the mesh never does."""
    lab.write(".claude/settings.json", json.dumps({"permissions": {"defaultMode": "acceptEdits"}}))
    plan = write_plan(lab, *steps)
    return command(lab, "team", "start", "fix", "--workers", "codex,claude,pi", "--worktree", "--plan", plan)


def merged_files(lab):
    command(lab, "team", "merge", "fix")
    assert lab.output("git", "status", "--porcelain") == ""
    return {name: (lab.workspace / name).read_text() for name in lab.output("git", "ls-files").split()}


def test_a_team_runs_a_plan_in_worktrees_and_merge_gives_the_right_files(lab):
    lab.model.on("Do base", [Run("echo base > base.txt"), Reply("DONE: ok")])
    lab.model.on("Do left", [Run("cp base.txt left.txt"), Reply("DONE: ok")])
    lab.model.on("Do right", [Run("rev base.txt > right.txt"), Reply("DONE: ok")])
    lab.model.on("Do join", [Run("cat left.txt right.txt > both.txt"), Reply("DONE: ok")])
    start_team(
        lab,
        step("base", "codex"),
        step("left", "claude", ["base"]),
        step("right", "pi", ["base"]),
        step("join", "codex", ["left", "right"], check="grep -q esab both.txt"),
    )

    team = command(lab, "team", "status", "fix", "--wait")

    assert team["phase"] == "complete"
    assert [step["attempts"] for step in team["plan"]["steps"]] == [1] * 4
    assert merged_files(lab) == {
        "base.txt": "base\n",
        "left.txt": "base\n",
        "right.txt": "esab\n",
        "both.txt": "base\nesab\n",
    }
    prompts = [prompt for tool in ("codex", "claude", "pi") for prompt in lab.model.prompts(tool)]
    assert len(prompts) == 4
    assert (max(map(len, prompts)) < 200) == (lab.delivery == "typed")  # a channel brings the step's body along
    assert command(lab, "team", "stop", "fix")["kept"] == []


def test_a_worker_killed_mid_step_has_its_step_finished_by_another(lab):
    lab.model.on("Do it", [Run("echo half > half.txt"), Think()], [Run("touch whole.txt"), Reply("DONE: ok")])
    first = start_team(lab, step("it", None))["workers"][0]
    wait_for(lambda: os.path.exists(f"{first['worktree']}/half.txt"), "the first worker to begin")
    socket = lab.mesh("discover")["socket"]

    os.killpg(int(lab.output("tmux", "-S", socket, "display", "-pt", first["pane"], "#{pane_pid}")), signal.SIGKILL)

    team = command(lab, "team", "status", "fix", "--wait")
    assert outcomes(team["plan"]) == {"it": ("completed", 2, "fix-worker-2")}
    assert merged_files(lab) == {"whole.txt": ""}
    command(lab, "team", "stop", "fix")
    assert os.path.exists(f"{first['worktree']}/half.txt")
