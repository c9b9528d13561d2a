"""`agent-mesh mcp`, through the SDK's own client. The server is slow to import, so each test covers a topic."""

import contextlib
import json
import os
import shutil

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from mesh_core.base.installation import own_module
from tests.support.waiting import wait_until
from tests.work.plans.support import start, step, wait_for_step


class Session:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def start(self, name, /, **arguments):
        return self.portal.start_task_soon(self.client.call_tool, name, arguments)

    def call(self, name, /, **arguments):
        result = self.start(name, **arguments).result()
        assert not result.is_error, result.content
        return result.structured_content

    def refusal(self, name, /, **arguments):
        result = self.start(name, **arguments).result()
        assert result.is_error, result.content
        return result.content[0].text


@contextlib.contextmanager
def serving(mesh, agent=None):
    """The server as an agent's runtime starts it, or else as a client outside the fleet does."""
    own = agent.identity if agent else {}
    program = shutil.which("agent-mesh", path=mesh.env["PATH"])
    server = StdioServerParameters(command=program, args=["mcp"], env=mesh.env | own, cwd=mesh.workspace)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield Session(portal, client)


def test_an_agent_opens_sends_waits_reads_and_replies(mesh):
    codex = mesh.open("codex")
    codex.set(busy=True)
    mesh.stage.on("name a colour", reply="DONE: teal")
    request = mesh.send(codex, "review it", "--body", "the details")

    with serving(mesh, codex) as session:
        [letter] = session.call("inbox")["messages"]
        pi = session.call("open", tool="pi")
        listed = session.call("status")["agents"]
        sent = session.call("send", to=pi["id"], summary="--name a colour", body="請 " * 100_000)
        answered = session.call("wait", message=sent["id"])
        session.call("reply", message=letter["id"], summary="--json DONE", body="all good")

    assert "the details" in letter["text"]
    assert [agent["id"] for agent in listed] == [codex.id, pi["id"]]
    assert (sent["from"], sent["parent"], sent["summary"]) == (codex.id, request["id"], "--name a colour")
    assert "請 " * 100_000 in (mesh.workspace / sent["note"]).read_text()
    assert answered["reply"]["summary"] == "DONE: teal"
    assert mesh.show(request)["reply"]["summary"] == "--json DONE"


def test_a_wait_blocks_nothing_and_loses_nothing_when_cancelled(mesh):
    codex, pi = mesh.open("codex"), mesh.open("pi")

    def waiters():
        return [row for row in mesh.execute("ps", "-A", "-ww", "-o", "args=").out.split("\n") if sent["id"] in row]

    with serving(mesh, codex) as session:
        sent = session.call("send", to=pi.id, summary="take your time")
        assert session.call("wait", message=sent["id"], timeout=0)["reply"] is None
        waiting = session.start("wait", message=sent["id"], timeout=600)
        wait_until(waiters)
        assert session.call("status")["agents"]
        waiting.cancel()
        wait_until(lambda: not waiters())
        pi.run("mesh-reply", sent["id"], "DONE: at last")

        codex.wait_for_prompt("at last")


def test_a_plan_is_run_and_followed(mesh):
    mesh.stage.on("Write it", reply="DONE: written")
    (mesh.workspace / "plan.toml").write_text('[[steps]]\nid = "a"\naction = "Write it"\nto = "pi"\n')
    mesh.open("pi")

    with serving(mesh) as session:
        first = session.call("task_run", file="plan.toml")
        assert session.call("task_status", plan=first["id"], wait=True)["phase"] == "complete"
        second = session.call("task_run", plan=json.dumps({"steps": [{"id": "a", "action": "Stall", "to": "pi"}]}))
        added = session.call("task_add", action="-By hand", plan=second["id"])
        assert "-By hand" in session.call("task_claim", step=added["id"], plan=second["id"])["text"]
        cancelled = session.call("task_cancel", plan=second["id"])["phase"]
        assert session.call("task_resume", plan=second["id"])["phase"] != cancelled
        assert len(session.call("task_list")["plans"]) == 2


def test_an_agent_steers_and_interrupts_only_the_work_that_it_asked_for(mesh):
    codex, pi = mesh.open("codex"), mesh.open("pi")
    mesh.wait_for_status(mesh.send(pi, "A person's request"), "delivered")
    pi.set(busy=True)

    with serving(mesh, codex) as session:
        assert "may steer it" in session.refusal("send", to=pi.id, summary="Turn left", steer=True)
        assert "may interrupt it" in session.refusal("send", to=pi.id, summary="Instead", interrupt=True)
        assert "may interrupt it" in session.refusal("interrupt", agent=pi.id)
        assert "only a person may drop it" in session.refusal("send", to=pi.id, summary="Anew", fresh=True)


def test_a_plan_s_steps_may_be_fresh_and_never_on_a_person_s_word(mesh):
    pi = mesh.open("pi")
    mesh.wait_for_status(mesh.send(pi, "Remember this", "--no-reply"), "delivered")
    steps = [{"id": "a", "action": "Anew", "to": pi.id, "fresh": True}, {"id": "gate", "action": "x", "to": "anyone"}]

    with serving(mesh) as session:
        plan = session.call("task_run", plan=json.dumps({"steps": steps}))["id"]
        assert session.call("task_add", action="Anew too", to=pi.id, fresh=True)["fresh"]
        for name in ("a", "3"):
            wait_for_step(mesh, plan, name, "only a step that a person wrote", status="failed")
        assert session.call("task_cancel", interrupt=True)["interrupts"] == []


def test_the_worker_takes_the_calls_of_the_first_release_s_server(mesh):
    def call(name, **keywords):
        argv = own_module("mesh_core.cli.mcp_worker", str(mesh.workspace), "", name, json.dumps(keywords))
        done = mesh.execute(*argv, stdin="\n")
        assert done.code == 0, done
        return done.json

    plan = start(mesh, step("a", "anyone"))
    envelope = {"has_body": False, "sender": "cron", "manual": False, "no_reply": True, "wait": False, "seconds": 50}

    assert call("send", to="operator", summary="Hello", **envelope)["status"] == "delivered"
    assert call("task_add", action="More", plan=plan, to="", after=[])["fresh"] is False
    assert "interrupts" not in call("task_cancel", plan=plan)


def test_it_lends_no_check_no_flag_and_no_outside_file(mesh):
    mesh.open("pi")
    secret = mesh.home / "secret"
    secret.write_text("hunter2")
    (mesh.workspace / "link").symlink_to(secret)
    (mesh.workspace / "home").symlink_to(mesh.home)
    (mesh.workspace / "inside.md").write_text("fine to read")
    os.mkfifo(mesh.workspace / "pipe")
    checked = json.dumps({"steps": [{"id": "a", "action": "x", "to": "pi", "check": "touch ran"}]})
    (mesh.workspace / "checked.json").write_text(checked)
    to_pi = {"to": "pi", "summary": "read this", "sender": "operator"}

    with serving(mesh) as session:
        for file in (str(secret), "../home/secret", "link", "home/secret"):
            assert "outside the workspace" in session.refusal("send", **to_pi, body_file=file)
            assert "outside the workspace" in session.refusal("task_run", file=file)
        assert "not a file" in session.refusal("send", **to_pi, body_file="pipe")
        assert "has a check" in session.refusal("task_run", plan=checked)
        assert "has a check" in session.refusal("task_run", file="checked.json")
        assert "flags are for a person" in session.refusal("open", tool="codex -- --yolo")
        assert "no message" in session.refusal("reply", message=f"--body-file={secret}", summary="DONE")
        assert "no agent 'pie'" in session.refusal("send", **to_pi | {"to": "pie"})
        assert "Nothing was done" in session.refusal("send", **to_pi | {"summary": "a\0b"})
        sent = session.call("send", **to_pi, body_file="inside.md")
        tools = session.portal.call(session.client.list_tools).tools

    assert "fine to read" in (mesh.workspace / sent["note"]).read_text()
    assert not any("hunter2" in note.read_text() for note in mesh.workspace.glob("memory/handoff/*.md"))
    assert not {"workspace", "socket", "flags"} & {name for tool in tools for name in tool.input_schema["properties"]}


def test_a_client_outside_the_fleet_joins_and_has_its_own_mail(mesh):
    mesh.stage.on("colour", reply="DONE: teal")
    mesh.send("operator", "For the person", sender="cron")

    with serving(mesh) as session:
        assert session.call("join", name="editor")["joined"]
        request = mesh.send("Editor", "Rename it")
        [letter] = session.call("inbox")["messages"]
        answered = session.call("send", to="pi", summary="A colour", open=True, expires=600, wait=True)
        last = session.call("show", message="last")
        assert "just set" in session.refusal("join", name="editor")
    with serving(mesh) as session:  # as after its editor's restart
        reply = session.call("reply", message=request["id"], summary="DONE: renamed", sender="editor")
        assert session.call("wait", message="last", sender="editor")["id"] == answered["id"]
        assert session.call("inbox", sender="editor")["messages"] == []
        assert not session.call("join", name="editor", leave=True)["joined"]
        assert "no such mailbox" in session.refusal("inbox", sender="editor")

    assert (letter["id"], reply["from"]) == (request["id"], "editor")
    assert (answered["from"], answered["reply"]["summary"], last["text"]) == ("editor", "DONE: teal", "A colour")
    assert answered["expires"] > answered["sent"]
    assert [letter["summary"] for letter in mesh.json("inbox")["messages"]] == ["For the person", "DONE: renamed"]


def test_an_agent_opens_a_profile_or_a_name_and_searches_the_log(mesh):
    mesh.configure(profiles={"reviewer": {"runtime": "pi"}})
    codex = mesh.open("codex")
    sent = mesh.send("operator", "Hay", "--body", "a needle", sender="cron")
    mesh.send("operator", "More hay", sender="cron")

    with serving(mesh, codex) as session:
        assert session.call("open", tool="reviewer")["id"] == "reviewer"
        assert session.call("open", tool="pi", name="docs")["id"] == "docs"
        assert [message["id"] for message in session.call("log", grep="NEEDLE")["messages"]] == [sent["id"]]
        assert session.call("log", status="held")["messages"] == []
        assert "held" in session.refusal("log", status="stuck") and "limit" in session.refusal("log", limit=-1)
        assert "above 0" in session.refusal("send", to="docs", summary="Hi", expires=-5)
        assert "has an address" in session.refusal("join", name="mine")


def test_a_missing_extra_is_explained(mesh):
    without = "import sys, agent_mesh; sys.modules['mcp'] = None; sys.exit(agent_mesh.main(['mcp']))"

    done = mesh.execute("python", "-c", without)

    assert (done.code, done.out) == (1, "")
    assert "pip install mcp" in done.err
