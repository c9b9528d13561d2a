"""An agent outside the fleet, with a mailbox of its own."""

import json
import re

import pytest

from tests.support.waiting import wait_until
from tests.work.plans.support import step, write_plan

AS_EDITOR = {"AGENT_MESH_NAME": "editor"}


@pytest.fixture
def mesh(mesh):
    assert mesh.json("join", "editor") == {"name": "editor", "joined": True, "forwarded": [], "failed": []}
    return mesh


def mail(mesh, *flags, **options):
    return [letter["summary"] for letter in mesh.json("inbox", *flags, **options)["messages"]]


def next_letter(mesh, *flags, **options):
    [letter] = wait_until(lambda: mesh.json("inbox", *flags, **options)["messages"])
    return letter


def test_each_inbox_has_only_its_own_mail_with_no_fleet(mesh):
    mesh.json("join", "Other")
    sent = mesh.send("EDITOR", "For the editor")
    mesh.send("other", "For the other", sender="editor")
    mesh.send("operator", "For the person", sender="Editor")

    assert (sent["to"], sent["status"], sent["via"]) == ("editor", "delivered", "inbox")
    assert mail(mesh, "--keep") == ["For the person"]
    assert mail(mesh, env=AS_EDITOR) == ["For the editor"] and mail(mesh, "--from", "EDITOR") == []
    assert mail(mesh, "--from", "other", env=AS_EDITOR) == ["For the other"]
    assert next_letter(mesh)["from"] == "editor"


@pytest.mark.parametrize(
    "words", [["inbox"], ["send", "operator", "Hi"], ["wait", "last"], ["reply", "m123456", "DONE"], ["open", "pi"]]
)
def test_a_variable_that_names_nobody_is_an_error_and_never_the_operator(mesh, words):
    mesh.send("operator", "For the person", sender="cron")

    refusal = mesh.json(*words, env={"AGENT_MESH_NAME": "editr"}, code=1)["error"]

    assert "agent-mesh join" in refusal and "unset AGENT_MESH_NAME" in refusal
    assert "no such mailbox" in mesh.json("inbox", "--from", "cron", code=1)["error"]
    assert "no such mailbox" in mesh.json("inbox", "--from", "operator", env=AS_EDITOR, code=1)["error"]
    assert len(mesh.json("log")["messages"]) == 1 and mail(mesh) == ["For the person"]


def test_an_address_that_exists_is_refused(mesh):
    mesh.configure(headless={"nightly": {"runtime": "pi"}}, profiles={"reviewer": {"runtime": "pi"}})
    for name in ("Operator", "all", "mesh", "codex", "codex-7", "2-Codex", "NIGHTLY", "reviewer", "a b", "../x", ""):
        assert "name" in mesh.json("join", name, code=1)["error"], name

    again = mesh.json("join", "Editor", code=1)["error"]

    assert "just set AGENT_MESH_NAME=editor" in again
    assert [row["name"] for row in json.loads((mesh.state / "joined.json").read_text())["joined"]] == ["editor"]


def test_of_several_that_join_by_one_name_at_once_one_gets_it(mesh):
    racing = [mesh.spawn("agent-mesh", "join", name) for name in ("docs", "Docs", "docs", "DOCS")]
    assert sorted(process.wait() for process in racing) == [0, 1, 1, 1]


def test_answers_come_to_its_mailbox_and_a_plain_senders_to_the_operators(mesh):
    pi = mesh.open("pi")
    mesh.stage.on("colour", reply="DONE: teal")
    mesh.stage.on("number", reply="DONE: 7")
    mesh.stage.on("fruit", reply="DONE: fig")

    mesh.wait_for_status(mesh.json("send", pi.id, "A colour", env=AS_EDITOR), "completed")
    waited = mesh.send(pi, "A number", "--wait", sender="editor")
    mesh.wait_for_status(mesh.send(pi, "A fruit", sender="cron"), "completed")

    assert "from editor]" in pi.prompts[0] and (waited["reply"]["summary"], waited["mail"]) == ("DONE: 7", [])
    assert mesh.json("discover")["inbox"] == 1
    assert (mail(mesh, env=AS_EDITOR), mail(mesh)) == (["DONE: teal"], ["DONE: fig"])


def test_it_asks_and_answers_by_the_commands_that_it_is_shown(mesh):
    pi = mesh.open("pi")
    request = pi.run("mesh-send", "--json", "Editor", "Rename it").json
    assert f"mesh-reply --from editor {request['id']} " in mesh.run("inbox", "--from", "editor").out

    question = mesh.json("reply", "--from", "editor", "--ask", request["id"], "To what?")
    pi.wait_for_prompt("To what?")
    early = mesh.run("wait", "--from", "editor", "--timeout", "0", question["id"])
    pi.run("mesh-reply", question["id"], "To total")
    answered = mesh.json(*early.out.rpartition("mesh-")[2].split())
    mesh.json("reply", request["id"], "DONE: renamed", env=AS_EDITOR)

    assert early.code == 3 and answered["reply"]["summary"] == "To total"
    assert "from editor]" in pi.wait_for_prompt("DONE: renamed")
    assert mail(mesh, env=AS_EDITOR) == mail(mesh) == []


def test_a_wait_ends_for_a_request_that_was_already_in_its_mailbox(mesh):
    mesh.send("editor", "Old news", "--no-reply")
    mesh.send("editor", "Which port?")

    waited = mesh.json("send", "--wait", "operator", "Which host?", env=AS_EDITOR, code=3)

    assert [letter["summary"] for letter in waited["mail"]] == ["Which port?"]
    assert mail(mesh, env=AS_EDITOR) == ["Old news"]


def test_a_report_by_send_answers_its_request_and_it_answers_no_others(mesh):
    own, the_persons = mesh.send("operator", "Mine", sender="editor"), mesh.send("operator", "Theirs", sender="cron")

    assert "only its receiver" in mesh.json("reply", the_persons["id"], "DONE", env=AS_EDITOR, code=1)["error"]
    assert mesh.send("editor", "DONE: yes")["reply_to"] == own["id"]


def test_it_is_told_of_a_failure_and_the_copy_is_its_own_too(mesh):
    pi = mesh.open("pi")
    sent = mesh.wait_for_status(mesh.json("send", pi.id, "Work", env=AS_EDITOR), "delivered")

    pi.set(exit=0)

    assert next_letter(mesh, env=AS_EDITOR)["about"] == sent["id"] and mail(mesh) == []
    copy = mesh.json("resend", sent["id"], "--to", "operator")
    mesh.json("reply", copy["id"], "DONE: by hand")
    assert mail(mesh, env=AS_EDITOR) == ["DONE: by hand"]


def test_it_is_no_person(mesh):
    pi = mesh.open("pi")
    request = mesh.wait_for_status(mesh.send(pi, "A person's request"), "delivered")

    assert "may steer it" in mesh.json("send", "--steer", pi.id, "Left", env=AS_EDITOR, code=1)["error"]
    assert "may interrupt it" in mesh.json("interrupt", "--from", "editor", pi.id, code=1)["error"]
    assert "may steer it" in mesh.send(pi, "Left", "--steer", sender="cron", env=AS_EDITOR, code=1)["error"]
    assert "may not send as operator" in mesh.send(pi, "Left", env=AS_EDITOR, code=1)["error"]
    assert "launch flags" in mesh.json("open", "pi", "--", "--yolo", env=AS_EDITOR, code=1)["error"]
    assert mesh.send(pi, "A script may", "--steer", "--no-reply", sender="cron")["steer"]

    pi.run("mesh-reply", request["id"], "DONE")
    own = mesh.wait_for_status(mesh.send(pi, "Its own", sender="editor"), "delivered")
    assert mesh.send(pi, "Right", "--steer", sender="editor")["steer"]
    assert not [event for event in mesh.bus_events() if event["id"] == own["id"] and event.get("by_person")]


def test_the_limits_on_hops_and_rate_apply(mesh):
    mesh.configure(limits={"hops": 1, "messages_per_minute": 2})
    mesh.json("join", "other")
    for spelling in ("editor", "EDITOR"):
        mesh.send("other", "News", "--no-reply", sender=spelling)
    assert "messages_per_minute" in mesh.send("other", "More", sender="Editor", code=1)["error"]

    mesh.send("other", "Do it")
    assert "hop 2" in mesh.send("editor", "You do it", sender="other", code=1)["error"]


def test_an_agent_of_the_fleet_keeps_its_own_name_and_mail(mesh):
    pi = mesh.standin(mesh.json("open", "pi", env=AS_EDITOR))
    by_hand = mesh.start_by_hand("AGENT_MESH_NAME=editor claude", "5-Claude")
    mesh.send("editor", "Private")

    assert "AGENT_MESH_NAME" not in pi.start["env"]
    assert "AGENT_MESH_NAME" not in mesh.tmux("show-environment", "-g")
    for agent in (pi, by_hand):
        named = ("env", "AGENT_MESH_NAME=editor")
        assert agent.run(*named, "mesh-send", "--json", "operator", "Hi").json["from"] == agent.id
        assert agent.run(*named, "mesh-inbox", "--json").json == {"messages": []}
        for words in (["inbox", "--from", "editor"], ["join", "mine"], ["join", "--leave", "editor"]):
            assert "an agent of the fleet" in agent.run("agent-mesh", *words).err
    assert mail(mesh, env=AS_EDITOR) == ["Private"]


def test_a_forged_list_takes_no_address_that_has_another_meaning(mesh):
    pi = mesh.open("pi")
    names = ("operator", pi.id, "codex")
    (mesh.state / "joined.json").write_text(json.dumps({"version": 1, "joined": [{"name": name} for name in names]}))

    mesh.send(pi, "For the real one")
    mesh.send("operator", "For the person", sender="cron")

    pi.wait_for_prompt("For the real one")
    assert mail(mesh) == ["For the person"] and "no agent" in mesh.send("codex", "Hi", code=1)["error"]


def test_a_damaged_list_fails_nothing(mesh):
    request, path = mesh.send("editor", "Keep me"), mesh.state / "joined.json"
    whole = path.read_text()
    path.write_text("{")

    mesh.send("operator", "A round has passed", sender="cron")
    path.write_text(whole)

    assert mesh.show(request)["status"] == "delivered" and mail(mesh, env=AS_EDITOR) == ["Keep me"]


def test_a_plan_that_it_started_asks_it_and_tells_it_of_the_end(mesh):
    pi = mesh.open("pi")
    mesh.json("task", "run", write_plan(mesh, step("a", pi.id)), env=AS_EDITOR)
    request = re.search(r"\[mesh (\w+)", pi.wait_for_prompt())[1]

    pi.run("mesh-reply", "--ask", request, "Which branch?")
    question = next_letter(mesh, env=AS_EDITOR)
    mesh.json("reply", question["id"], "main", env=AS_EDITOR)
    pi.run("mesh-reply", request, "DONE: ok")

    assert (question["summary"], question["to"]) == ("Which branch?", "editor")
    assert "complete" in next_letter(mesh, env=AS_EDITOR)["summary"] and mail(mesh) == []


def test_waiting_for_its_plan_takes_the_place_of_the_notice(mesh):
    mesh.stage.on("Do a", reply="DONE: ok")

    mesh.json("task", "run", write_plan(mesh, step("a", "pi")), "--wait", env=AS_EDITOR)

    assert mail(mesh, env=AS_EDITOR) == []


def test_a_team_that_it_started_tells_it_of_the_end(mesh):
    mesh.stage.on("", reply="DONE: ok")

    mesh.json("team", "start", "fix", "--workers=pi", "--plan", write_plan(mesh, step("a", None)), env=AS_EDITOR)

    assert "complete" in next_letter(mesh, env=AS_EDITOR)["summary"]


def test_it_claims_a_step(mesh):
    plan = mesh.json("task", "run", write_plan(mesh, step("a", "anyone")))
    claimed = mesh.json("task", "claim", env=AS_EDITOR)

    mesh.json("reply", claimed["token"], "DONE: ok", env=AS_EDITOR)

    assert mesh.json("task", "status", plan["id"], "--wait")["phase"] == "complete"


@pytest.mark.parametrize("has_fleet", [False, True])
def test_leaving_loses_no_mail_and_leaves_nobody_waiting(mesh, has_fleet):
    if has_fleet:
        mesh.open("pi")
    own = mesh.send("operator", "Mine", sender="editor")
    request = mesh.send("editor", "Unanswered", sender="cron")
    notices = [mesh.send("editor", f"News {number}", "--no-reply", "--body", "in full")["id"] for number in range(2)]
    mail(mesh)
    mesh.json("join", "other")
    assert "only editor or a person" in mesh.run("join", "--leave", "editor", env={"AGENT_MESH_NAME": "other"}).err

    left = mesh.json("join", "--leave", "EDITOR")

    assert left == {"name": "editor", "joined": False, "forwarded": notices, "failed": [request["id"]]}
    assert mesh.show(request)["reason"] == "editor has left without replying"
    wait_until(lambda: len(mail(mesh, "--keep")) == 3)
    letters = {letter["about"]: letter["text"] for letter in mesh.json("inbox")["messages"]}
    assert request["id"] in letters and all("in full" in letters[notice] for notice in notices)
    mesh.json("reply", own["id"], "DONE: late")
    assert mail(mesh) == ["DONE: late"] and "no agent 'editor'" in mesh.send("editor", "Hi", code=1)["error"]
    mesh.json("join", "editor")
    assert mail(mesh, env=AS_EDITOR) == []


def test_the_skill_has_valid_front_matter_and_its_commands_work(mesh):
    skill = mesh.run("guide", "--skill").out
    front = re.match(r"---\nname: ([a-z0-9-]{1,64})\ndescription: ([^\n]{1,1024})\n---\n", skill)
    assert front and front[1] == "agent-mesh" and not re.search(r": | #|[<>]", front[2])  # plain text to YAML
    assert mesh.json("guide", "--skill")["guide"] == skill.rstrip()

    mesh.stage.on("task", reply="DONE: ok")
    script = "\n".join(re.findall(r"```sh\n(.*?)```", skill, re.DOTALL)[:2])
    script = script.replace("NAME", "helper").replace(" ID ", f" {mesh.open('pi').id} ")
    ran = mesh.execute("sh", "-ec", script)
    assert (ran.code, ran.out.count("DONE: ok")) == (0, 2), ran
