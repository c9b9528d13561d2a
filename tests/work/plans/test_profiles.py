"""Profiles in plans and teams, and the agent that a person has been chatting with."""

import json
import shlex

import pytest

from tests.support.hooks import signal
from tests.support.waiting import wait_until
from tests.work.plans.support import finish, run, start, step, steps_of, wait_for_step, write_plan
from tests.work.teams import support as teams

CONVERSATION = "0198c0de-1111-2222-3333-444444444444"


@pytest.fixture(autouse=True)
def with_a_reviewer(mesh):
    mesh.configure(profiles={"reviewer": {"runtime": "claude", "flags": ["--model", "opus"]}})


def all_is_done(mesh, **actions):
    mesh.stage.on(r"\[mesh \S+ from plan", reply="DONE: ok", **actions)


def agents_of(plan):
    return {step["id"]: step["agent"] for step in plan["steps"]}


def reviewers_of(plan, name):
    return [step["agent"] for step in steps_of(plan)[name]["review"]["reviewers"]]


def has_chatted(mesh, agent):
    return mesh.format(agent.pane, "#{@mesh_chatted}") == "1"


def chat_with(mesh, agent):
    signal(agent, prompt="What do you think of my idea?", session_id=CONVERSATION)
    signal(agent, last_assistant_message="It is good.", session_id=CONVERSATION)
    wait_until(lambda: has_chatted(mesh, agent))
    mesh.wait_for_state(agent, "idle")
    return agent


def test_a_runtimes_step_passes_over_named_agents_and_a_profile_reviews_it(mesh):
    all_is_done(mesh)
    reviewer, docs = mesh.open("reviewer"), mesh.open("claude", "--name", "docs")

    plan = run(mesh, step("a", "claude", review="reviewer"), step("b", "docs", ["a"]))

    assert (agents_of(plan), reviewers_of(plan, "a")) == ({"a": "claude-main", "b": "docs"}, ["reviewer"])
    assert (len(reviewer.prompts), len(docs.prompts)) == (1, 1)


def test_a_profiles_work_is_reviewed_by_another_of_its_agents(mesh):
    all_is_done(mesh)

    plan = run(mesh, step("a", "reviewer", review="reviewer"))

    assert (agents_of(plan), reviewers_of(plan, "a")) == ({"a": "reviewer"}, ["reviewer-2"])
    assert [agent.start["argv"][-2:] for agent in mesh.stage.all()] == [["--model", "opus"]] * 2


def test_a_named_agent_may_not_review_itself_under_another_id(mesh):
    mesh.open("claude", "--name", "docs")
    result = mesh.run("task", "run", "--dry-run", write_plan(mesh, step("a", "claude-0", review="docs")))
    assert result.code == 1 and "docs would review its own work" in result.err


def test_a_dry_run_checks_a_profile_and_a_list_passes_over_one_that_cannot_be_opened(mesh):
    all_is_done(mesh)
    mesh.configure(profiles={"web": {"runtime": "pi", "folder": "absent"}})
    assert mesh.run("task", "run", "--dry-run", write_plan(mesh, step("a", "reviewer"))).code == 0
    assert "profiles.web.folder" in mesh.run("task", "run", "--dry-run", write_plan(mesh, step("a", "web"))).err
    assert "reviewer?" in mesh.run("task", "run", "--dry-run", write_plan(mesh, step("a", "reviwer"))).err

    assert agents_of(run(mesh, step("a", ["web", "reviewer"]))) == {"a": "reviewer"}


def test_a_step_fails_over_to_a_profile_with_an_account_of_its_own(mesh):
    mesh.configure(profiles={"work": {"runtime": "claude", "variables": {"CLAUDE_CONFIG_DIR": "~/work"}}})
    mesh.stage.on("Do a", who=mesh.open("claude"), then={"limited": True})
    all_is_done(mesh)

    assert agents_of(run(mesh, step("a", ["claude", "reviewer", "work"]))) == {"a": "work"}


def test_a_step_is_added_for_a_profile_and_reassigned_to_one(mesh):
    all_is_done(mesh)
    plan = start(mesh, step("a", "anyone"))

    mesh.json("task", "add", "--plan", plan, "--id", "b", "--after", "a", "--to", "reviewer", "Do b.")
    mesh.json("task", "reassign", "--plan", plan, "a", "--to", "reviewer")

    assert agents_of(finish(mesh, plan)) == {"a": "reviewer", "b": "reviewer"}


def test_a_plan_takes_the_agent_that_a_person_chats_with_only_where_a_step_names_it(mesh):
    all_is_done(mesh)
    theirs = chat_with(mesh, mesh.open("claude"))
    chat_with(mesh, mesh.open("reviewer"))
    steps = step("a", "claude"), step("b", "claude-main", ["a"]), step("c", "claude", ["b"], review="reviewer")

    plan = run(mesh, *steps, agents_per_runtime=1)

    assert agents_of(plan) == {"a": "claude-2", "b": "claude-main", "c": "claude-2"}
    assert reviewers_of(plan, "c") == ["reviewer"] and len(theirs.prompts) == 1


def test_a_chat_is_seen_on_the_screen_of_an_agent_that_was_started_by_hand(mesh):
    all_is_done(mesh)
    theirs = mesh.start_by_hand("claude", "0-claude")
    mesh.configure(runtimes={"claude": {"control_keys": {"echo": "you: "}}})
    theirs.set(say="you: What do you think of my idea?")
    wait_until(lambda: has_chatted(mesh, theirs))

    assert agents_of(run(mesh, step("a", "claude"))) == {"a": "claude-1"}


def test_mail_a_draft_or_a_start_by_hand_is_no_chat(mesh):
    all_is_done(mesh)
    mailed, drafted = mesh.open("claude"), mesh.open("pi")
    mesh.start_by_hand("codex", "5-Codex")
    mesh.send(mailed, "Remember this", "--no-reply")
    mailed.wait_for_prompt("Remember")
    drafted.set(draft="half a thought")
    wait_until(lambda: mesh.format(drafted.pane, "#{@mesh_person}") != "no")
    drafted.set(draft="")
    for agent in (mailed, drafted):
        mesh.wait_for_state(agent, "idle")

    plan = run(mesh, step("a", "claude"), step("b", "pi"), step("c", "codex"))

    assert agents_of(plan) == {"a": "claude-main", "b": "pi-main", "c": "codex-cloud"}


def test_a_new_conversation_is_no_longer_the_persons(mesh):
    theirs = chat_with(mesh, mesh.open("claude"))
    mesh.send(theirs, "Start over", "--fresh", "--no-reply")
    theirs.wait_for_prompt("Start over")
    assert not has_chatted(mesh, theirs)


def test_a_chat_outlasts_a_restore_and_a_restore_is_no_chat(mesh):
    all_is_done(mesh)
    chat_with(mesh, mesh.open("claude"))
    signal(mesh.open("claude"), session_id=CONVERSATION.replace("4", "5"))
    wait_until(lambda: list(mesh.home.glob(".local/state/agent-mesh/*/chatted/[0-9a-f]*")))
    mesh.kill_server()
    mesh.json("attach", "--restore")
    unused = mesh.standin("claude-1")
    signal(unused, source="resume", session_id=CONVERSATION.replace("4", "5"))
    wait_until(lambda: mesh.format(unused.pane, "#{@mesh_person}").startswith("after"))

    assert agents_of(run(mesh, step("a", "claude"))) == {"a": "claude-1"}


def test_a_plan_that_can_open_no_other_agent_says_so_and_its_advice_works(mesh):
    all_is_done(mesh)
    mesh.configure(limits={"agents": 1})
    chat_with(mesh, mesh.open("claude"))
    plan = start(mesh, step("a", "claude"))

    reason = wait_for_step(mesh, plan, "a", "a person has been chatting with it")["reason"]

    assert "the fleet may hold 1 agents" in reason
    wait_until(lambda: "chatting" in mesh.run("inbox").out)  # the plan posts it, and the next round delivers it
    assert mesh.execute(*shlex.split(reason.rpartition(": ")[2])).code == 0
    assert agents_of(finish(mesh, plan)) == {"a": "claude-main"}


def test_a_profile_works_in_its_folder_of_a_worktree_and_reviews_there(mesh):
    teams.commit(mesh, {"web/page.txt": "old\n"})
    mesh.configure(profiles={"web": {"runtime": "claude", "folder": "web"}})
    mesh.stage.on(r"\] Do a", run="echo new > page.txt", reply="DONE: ok")
    all_is_done(mesh)
    steps = step("a", "web", review="reviewer"), step("b", "claude")

    team = teams.start(mesh, "web,reviewer,claude", "--worktree", *teams.WAIT, steps=steps)

    assert agents_of(team["plan"]) == {"a": "fix-worker-1", "b": "fix-worker-3"}
    assert reviewers_of(team["plan"], "a") == ["fix-worker-2"]
    assert teams.standins(mesh, team)[0].start["cwd"] == str(teams.trees(team)[0] / "web")
    mesh.json("team", "merge")
    assert (mesh.workspace / "web/page.txt").read_text() == "new\n"


def test_a_profile_leads_and_a_resumed_team_has_its_profiles_again(mesh):
    teams.start(mesh, "reviewer,pi", "--leader", "reviewer")
    mesh.kill_server()

    mesh.json("team", "resume", "fix")

    for name in ("fix-leader", "fix-worker-1"):
        assert mesh.standin(name).start["argv"][-2:] == ["--model", "opus"]
    manifest = json.loads((mesh.state / "teams/fix/manifest.json").read_text())
    assert ["profile" in worker for worker in manifest["workers"]] == [True, False]


def test_a_team_gives_the_number_of_its_window(mesh):
    told = mesh.run("team", "start", "fix", "--workers", "pi").err
    number = mesh.format(mesh.agents()["fix-worker-1"]["pane"], "#{window_index}")
    assert f"go to window {number} (team-fix)" in told


def test_a_profile_that_a_team_cannot_use_is_refused_with_the_fix(mesh):
    (mesh.workspace / "web").mkdir()
    mesh.configure(profiles={"web": {"runtime": "claude", "folder": "web"}})

    assert "Drop --headless" in teams.start(mesh, "reviewer", "--headless", code=1)["error"]
    assert "Commit a file in it" in teams.start(mesh, "web", "--worktree", code=1)["error"]
    assert not teams.branches(mesh)
