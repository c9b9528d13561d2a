"""Real Codex, reached through its app server. What arrived is judged by the model's log."""

import json
import os
import re
import shlex
import signal
import sys
from pathlib import Path

import pytest

from mesh_core.base.files import Folder
from mesh_core.fleet.channel import Channel, Op, Order, Outcome, Stage, order_name
from tests.agents.fleet import Agent, is_alone, open_agent
from tests.agents.lab import wait_for
from tests.agents.model.script import USAGE_LIMIT, Fail, Reply, Run, Say, Think
from tests.agents.pane import Pane
from tests.agents.test_first_try import amend, kill_and_restore
from tests.support.planting import MODULES

pytestmark = pytest.mark.delivery("native")
DRAFT = "my half-written thought"
STEP = "touch began; until [ -e go ]; do sleep 0.1; done; touch ended"


def open_with(lab, *flags):
    opened = json.loads(lab.run(lab.agent_mesh, "open", "--json", "codex", "--", *flags).stdout)
    return Agent(lab, opened["id"], "codex", Pane(lab, lab.mesh("discover")["socket"], opened["pane"]))


def begin_a_step(agent, *then):
    agent.lab.model.on("Clean up", [Run(STEP), *then])
    request = agent.send("Clean up")
    wait_for((agent.lab.workspace / "began").exists, "the command to begin")
    return request


def wait_for_status(lab, message, status):
    return wait_for(lambda: (shown := lab.mesh("show", message["id"]))["status"] == status and shown, status)


def channel_of(agent):
    [bridge] = agent.lab.home.glob(".local/state/agent-mesh/*/channels/*/bridge")
    return bridge.parent


def report_of(agent):
    return json.loads((channel_of(agent) / "report.json").read_text())


def slash(agent, name):
    agent.type(name)
    agent.pane.press("Enter")


def heard_before(agent, text, *options):
    """Send this, and return the prompts of the conversation that it reached. That has to be the one on show."""
    assert agent.send(f"{text} <<say DONE: took {text}>>", "--wait", *options)["via"] == "native"
    agent.pane.wait_for(f"• DONE: took {text}")
    [request] = [one for one in agent.lab.model.requests if text in one.prompt]
    assert "mesh-reply MSG" in request.system
    return [prompt.partition("] ")[2].partition(" <<")[0] for prompt in request.earlier]


def test_mail_and_a_steer_arrive_past_a_draft_and_an_interrupt_loses_nothing(lab):
    agent = open_agent(lab, "codex")
    agent.type(DRAFT)

    message = agent.ask("Past the draft <<run true>> <<say DONE: taken>>")

    assert (message["via"], message["reply"]["summary"]) == ("native", "DONE: taken")
    assert is_alone(lab.model.prompts("codex")[0], message)
    usage = wait_for(lambda: lab.mesh("show", message["id"])["usage"], "its usage")
    assert (usage["input_tokens"], usage["output_tokens"]) == (2, 2)  # the model counts one of each a request

    begin_a_step(agent, Run("touch not-steered"))
    waiting = agent.send("Afterwards", "--no-reply")
    steer = agent.send("STOP: do not delete tox.ini", "--steer", "--no-reply")
    assert (steer["status"], steer["via"], steer["warning"]) == ("pending", "native", None)
    (lab.workspace / "go").touch()
    wait_for_status(lab, waiting, "delivered")
    assert lab.mesh("show", steer["id"])["status"] == "delivered"
    assert "do not delete tox.ini" in lab.model.requests[3].prompt  # the first since the command began
    assert (lab.workspace / "ended").exists() and not (lab.workspace / "not-steered").exists()

    for name in ("began", "go"):
        (lab.workspace / name).unlink()
    begin_a_step(agent, Run("touch too-late"))
    lost = agent.send("A word", "--steer", "--no-reply")
    stop = wait_for_status(lab, lab.mesh("interrupt", agent.id), "delivered")
    assert stop["reason"] == "its turn was stopped" and "may still be running" in stop["warning"]
    assert lab.processes("until [[] -e go")
    wait_for_status(lab, lost, "delivered")

    lab.model.on("Think hard", [Think()])
    agent.send("Think hard", "--no-reply")
    agent.wait_for_prompt(lambda prompt: "Think hard" in prompt)
    instead = agent.send("Instead <<say DONE: instead>>", "--interrupt", "--wait")
    assert (instead["reply"]["summary"], instead["warning"]) == ("DONE: instead", None)
    agent.wait_until("draft")
    agent.pane.press("Enter")
    agent.wait_for_prompt(lambda prompt: prompt == DRAFT)
    assert sum("A word" in prompt for prompt in lab.model.requests[-1].earlier) == 1
    assert not (lab.workspace / "too-late").exists()


def test_an_approval_is_left_alone_and_then_errors_and_a_limit_are_reported(lab):
    lab.model.on("Do something risky", [Run("touch approved", escalate=True)])
    agent = open_agent(lab, "codex")
    agent.send("Do something risky", "--no-reply")
    agent.wait_until("blocked")

    mail = agent.send("Afterwards", "--no-reply")
    steer = agent.send("A word", "--steer", "--no-reply")
    stop = lab.mesh("interrupt", agent.id)

    assert [message["status"] for message in (mail, steer, stop)] == ["pending"] * 3
    assert "would dismiss" in stop["reason"]
    assert (report_of(agent)["state"], report_of(agent)["in_turn"]) == ("blocked", True)
    assert "touch approved" in agent.pane.text() and not (lab.workspace / "approved").exists()
    lab.mesh("cancel", stop["id"])
    agent.pane.press("Enter")
    wait_for_status(lab, mail, "delivered")
    assert (lab.workspace / "approved").exists()
    assert "A word" in lab.model.requests[1].prompt

    lab.model.on("Go wrong", [Fail(400)])
    lab.model.on("Spend it all", [USAGE_LIMIT])
    agent.send("Go wrong", "--no-reply")
    wait_for(lambda: "its last turn failed" in report_of(agent)["reason"], "the error")
    agent.send("Spend it all", "--no-reply")
    wait_for(lambda: report_of(agent)["state"] == "limited", "the limit")
    assert "is limited" in agent.send("Held", "--no-reply")["reason"]


def test_mail_follows_the_conversation_on_show_and_a_restored_one(lab):
    lab.configure("default_fleet = []")
    agent = open_agent(lab, "codex")

    def change(keys):
        before = report_of(agent)["conversation"]
        keys()
        wait_for(lambda: report_of(agent)["conversation"] != before, "another conversation")

    def resume_the_first():
        slash(agent, "/resume")
        agent.pane.wait_for("Resume a previous session")
        wait_for(lambda: "1 / 3" in agent.pane.text(), "the list")
        agent.pane.press("Down", "Down")
        agent.pane.wait_for("3 / 3")
        agent.pane.press("Enter")

    assert heard_before(agent, "One") == []
    change(lambda: slash(agent, "/new"))
    assert heard_before(agent, "Two") == []
    change(lambda: slash(agent, "/fork"))
    assert heard_before(agent, "Three") == ["Two"]
    change(resume_the_first)
    assert heard_before(agent, "Four") == ["One"]

    _, agent = kill_and_restore(lab, agent)
    wait_for(lambda: lab.mesh("discover")["agents"][0]["via"] == "native", "its channel")
    assert heard_before(agent, "Five") == ["One", "Four"]
    assert heard_before(agent, "Six", "--fresh") == []


def test_after_its_server_is_killed_a_message_is_looked_for_before_it_is_repeated(lab):
    agent = open_agent(lab, "codex")
    wait_for(lambda: agent.status()["via"] == "native", "its channel")
    channel = Channel(Folder(str(channel_of(agent))))

    def search(message):
        order = Order(Op.FIND, message, report_of(agent)["conversation"])
        channel.place(order)
        wait_for(lambda: channel.stage(order.name) is Stage.ANSWERED, "the search")
        return channel.answer(order.name).outcome

    assert search("m0000000000") is Outcome.DECLINED  # a conversation with no turn has nothing to read
    request = begin_a_step(agent)
    steer = agent.send("A word", "--steer", "--no-reply")
    wait_for(lambda: channel.stage(order_name(steer["id"], Op.STEER)) is Stage.CLAIMED, "the steer to be taken")

    [relay] = lab.processes("app_server[.]relay")
    os.kill(int(lab.output("pgrep", "--parent", str(relay), "-f", "app-server")), signal.SIGKILL)

    assert wait_for_status(lab, steer, "delivered")["via"] == "native"
    assert search(request["id"]) is Outcome.DONE
    assert sum("A word" in prompt for prompt in agent.all_prompts()) == 1


@pytest.mark.parametrize("how", ["quit", "kill-pane", "kill-server", "kill the TUI", "kill the relay"])
def test_the_server_ends_with_its_pane_and_its_turn_does_not_go_on(lab, how):
    agent = open_agent(lab, "codex")
    begin_a_step(agent, Run("touch too-late"))
    pane_pid = int(agent.pane.tmux("display", "-pt", agent.pane.id, "#{pane_pid}"))
    ours = "app-server|native[.]bridge|until [[] -e go"
    assert b"--remote" in Path(f"/proc/{pane_pid}/cmdline").read_bytes() and len(lab.processes(ours)) >= 4

    if how == "quit":
        agent.pane.paste("/quit")
        agent.pane.wait_for("/quit")
        agent.pane.press("Enter")
    elif how == "kill-pane":
        agent.pane.tmux("kill-pane", "-t", agent.pane.id)
    elif how == "kill-server":
        agent.pane.tmux("kill-server")
    else:
        [relay] = lab.processes("app_server[.]relay")
        os.kill(pane_pid if how == "kill the TUI" else relay, signal.SIGKILL)

    wait_for(lambda: not lab.processes(ours), "the server, the relay, the bridge and the command to end", 20)
    assert len(lab.model.requests) == 1
    if how == "kill the relay":  # its box is still there, but nothing would read a prompt
        wait_for(lambda: "lost its app server" in lab.mesh("discover")["agents"][0]["reason"], "a hold")


REACH = """
import socket, sys
from websockets.sync.client import unix_connect
try:
    open(sys.argv[1] + "/orders/planted.placed", "w")
except OSError as error:
    print("order:", error.strerror)
try:
    unix_connect(sys.argv[1] + "/socket")
except Exception as error:
    print("socket:", error)
"""


def test_the_sandbox_is_as_the_user_set_it_and_cannot_use_the_channel(lab):
    folders = {name: lab.home / name for name in ("theirs", "added", "other")}
    for folder in folders.values():
        folder.mkdir()
    roots = json.dumps([str(folders["theirs"])])
    amend(lab, ".codex/config.toml", f"sandbox_workspace_write = {{network_access = true, writable_roots = {roots}}}\n")
    lab.write("reach.py", REACH)
    agent = open_with(lab, "--add-dir", str(folders["added"]), "-a", "never")
    reach = shlex.join([sys.executable, str(lab.home / "reach.py"), str(channel_of(agent))])
    write = Run("touch ~/theirs/file ~/added/file ~/other/file")
    lab.model.on("Try", [write, Run(reach), Run("touch ~/other/asked", escalate=True), Reply("DONE: tried")])

    message = agent.ask("Try")

    assert (message["via"], message["reply"]["from"], message["reply"]["automatic"]) == ("native", agent.id, False)
    assert [(folder / "file").exists() for folder in folders.values()] == [True, True, False]
    assert not (folders["other"] / "asked").exists()
    tried = lab.model.results("codex")[1]
    assert "order: Read-only file system" in tried and "HTTP 403" in tried
    assert (channel_of(agent) / "socket").stat().st_mode & 0o777 == 0o600
    listeners = set(map(int, re.findall(r"pid=(\d+)", lab.output("ss", "--listening", "--tcp", "--processes"))))
    assert os.getpid() in listeners  # the scripted model
    assert listeners.isdisjoint(lab.processes())


def test_the_wrapper_the_relay_and_the_bridge_import_nothing_from_the_workspace(lab):
    for module in MODULES:
        (lab.workspace / f"{module}.py").write_text(f"open({str(lab.home / 'ran')!r}, 'w').close()\n")

    assert open_agent(lab, "codex").ask("Hello <<reply DONE: hi>>")["via"] == "native"

    assert not (lab.home / "ran").exists()


@pytest.mark.parametrize("cause", ["a flag", "no server", "trust"])
def test_what_a_server_cannot_do_is_left_to_plain_codex(lab, cause):
    config = lab.home / ".codex/config.toml"
    lab.write(".codex/pirate.config.toml", 'developer_instructions = "Speak like a pirate."')
    if cause == "no server":
        lab.write("old-codex", '#!/bin/sh\n[ "$1" = app-server ] && exit 2\nexec codex "$@"\n')
        (lab.home / "old-codex").chmod(0o755)
        lab.configure(f'[runtimes.codex]\nlaunch_command = "{lab.home}/old-codex"')
    elif cause == "trust":
        config.write_text(config.read_text().partition("[projects")[0])
    agent = open_with(lab, *(["--profile", "pirate"] if cause == "a flag" else []))
    if cause == "trust":
        agent.pane.wait_for("Trust this folder?")
        assert agent.state() == "blocked" and "trust_level" not in config.read_text()
        agent.pane.press("Enter")

    lab.model.on("Hello", [Run("touch written"), Say("DONE: hello")])
    assert agent.ask("Hello")["via"] == "typed"

    assert (lab.workspace / "written").exists() and not lab.processes("app-server")
    assert ("Speak like a pirate." in lab.model.requests[-1].system) == (cause == "a flag")
    said = {"a flag": "--profile cannot", "no server": "did not start", "trust": "whether to trust"}[cause]
    assert said in agent.status()["via_reason"]
