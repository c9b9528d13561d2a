"""A fleet of real agents that the last release started goes on through an upgrade in place."""

import json
from dataclasses import replace
from threading import Event

import pytest

from tests.agents.fleet import is_alone, open_agent
from tests.agents.install import FIRST_THREE
from tests.agents.lab import wait_for
from tests.agents.model.script import Reply, Run, Say, Think
from tests.agents.test_plans import command, merged_files, outcomes, start_team, step
from tests.support.release import Installation, Wheels

pytestmark = pytest.mark.delivery("default")  # the release knows no such key


def last_start_of_a_dispatcher(lab):
    """Each start writes the lock anew. The pid stays the same when a dispatcher replaces itself."""
    return (lab.workspace / "memory/mesh/run/dispatcher.lock").stat().st_mtime_ns


def last_paste(lab):
    events = map(json.loads, (lab.workspace / "memory/mesh/bus_queue.jsonl").read_bytes().split(b"\n")[:-1])
    return [event for event in events if event["event"] == "typing"][-1]


def start_a_team_that_stops_halfway(lab, go_on):
    """Then one step is done, one is in the middle of its turn, and one with a check has not begun."""
    lab.model.on("Do base", [Run("echo base > base.txt"), Reply("DONE: ok")])
    lab.model.on("Do middle", [Think(until=go_on), Run("rev base.txt > middle.txt"), Reply("DONE: ok")])
    lab.model.on("Do last", [Run("cat base.txt middle.txt > last.txt"), Reply("DONE: ok")])
    last = step("last", "pi", ["middle"], check="grep -q esab last.txt")
    start_team(lab, step("base", "claude"), step("middle", "codex", ["base"]), last)
    wait_for(lambda: any("Do middle" in prompt for prompt in lab.model.prompts("codex")), "the middle step", 120)


def test_an_upgrade_in_place_loses_no_message_no_step_and_no_hook(lab):
    scratch, go_on = lab.home.parent, Event()
    installation = Installation(scratch / "venv", Wheels.build(scratch))
    lab = replace(lab, agent_mesh=installation.bin / "agent-mesh")
    lab.model.on("After the draft", [Reply("DONE: taken")])
    lab.model.on("How many", [Say("There are 42.")])
    agents = {tool: open_agent(lab, tool) for tool in FIRST_THREE}
    claude = agents["claude"]
    start_a_team_that_stops_halfway(lab, go_on)
    claude.type("my half-written thought")
    held = claude.send("After the draft")
    assert held["status"] == "pending" and "draft" in held["reason"]
    released_start = last_start_of_a_dispatcher(lab)

    installation.upgrade()
    go_on.set()
    claude.pane.press("Enter")

    wait_for(lambda: last_start_of_a_dispatcher(lab) != released_start, "the dispatcher to restart by itself")
    assert lab.mesh("wait", held["id"])["reply"]["summary"] == "DONE: taken"
    team = command(lab, "team", "status", "fix", "--wait")
    assert outcomes(team["plan"]) == {
        "base": ("completed", 1, "fix-worker-2"),
        "middle": ("completed", 1, "fix-worker-1"),
        "last": ("completed", 1, "fix-worker-3"),
    }
    assert merged_files(lab) == {"base.txt": "base\n", "middle.txt": "esab\n", "last.txt": "base\nesab\n"}
    assert command(lab, "team", "stop", "fix")["kept"] == []
    for agent in agents.values():
        reply = agent.ask("How many lines?")["reply"]
        assert (reply["summary"], reply["automatic"], reply["from"]) == ("There are 42.", True, agent.id)
    assert "via" in last_paste(lab), "only today's dispatcher writes this field"
    [copy] = [prompt for prompt in claude.all_prompts() if held["id"] in prompt]
    assert is_alone(copy, held)
    assert "fault" not in lab.output(lab.agent_mesh, "inbox")
    log = lab.workspace / "memory/mesh/run/dispatcher.log"
    assert not log.exists() or "Traceback" not in log.read_text()
