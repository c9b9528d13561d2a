"""What format 1 stored opens whole, and its unfinished work goes on."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from mesh_core.base import bus
from tests.work.plans.support import outcomes

FIXTURE = Path(__file__).parent / "fixtures/format-1"
PRINTED = json.loads((FIXTURE / "printed.json").read_text(encoding="utf-8"))


@pytest.fixture
def stored(mesh):
    """As after a reboot."""
    key = hashlib.sha256(bytes(mesh.workspace)).hexdigest()[:10]
    shutil.copytree(FIXTURE / "memory", mesh.workspace / "memory")
    shutil.copytree(FIXTURE / "state", mesh.home / ".local/state/agent-mesh" / key)
    shutil.copy(FIXTURE / "config.toml", mesh.machine.config_file)
    return mesh


def without_additions(now, then):
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_additions(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_additions, now, then))
    return now


@pytest.mark.parametrize("command", PRINTED)
def test_a_command_prints_all_that_it_did(stored, command):
    assert without_additions(stored.json(*command.split()), PRINTED[command]) == PRINTED[command]


def test_every_note_is_found_and_every_chain_is_whole(stored):
    messages = {message["summary"]: message for message in stored.json("log")["messages"]}

    assert all((stored.workspace / message["note"]).is_file() for message in messages.values())
    assert "DONE: long ago" in stored.run("show", messages["Old work"]["id"]).out
    assert "Two\nlines 🎉" in stored.run("show", messages["請接手第二階段"]["id"]).out
    [child] = stored.json("trace", messages["請接手第二階段"]["id"])["children"]
    assert (child["task_chain"], child["reply"]["summary"]) == (["claude-main", "codex-cloud", "bot"], "DONE: 42")
    assert stored.json("schedule")["schedules"][0]["last"]["id"] == messages["Count the minutes"]["id"]


def test_the_fleet_is_restored_and_its_queued_mail_is_delivered(stored):
    restored = stored.json("attach", "--restore")["agents"]

    assert [agent["window"] for agent in restored if agent["pane"]] == ["0-claude", "1-Codex", "2-Pi"]
    stored.standin("pi-main").wait_for_prompt("Still queued")
    assert stored.json("prune")["stale"] == ["fix-worker-1", "fix-worker-2"]


def test_a_half_done_plan_is_resumed_with_its_check(stored):
    stored.stage.on("Do ", reply="DONE: ok")
    for seal in stored.home.glob(".local/state/agent-mesh/*/plans/*/seal.json"):  # its PATH was another machine's
        seal.write_text(json.dumps(json.loads(seal.read_text()) | {"path": stored.env["PATH"]}))

    plan = stored.json("task", "resume", "half-done", "--wait")

    assert outcomes(plan) == {"first": ("completed", 1), "failing": ("completed", 2), "last": ("completed", 1)}
    assert (stored.workspace / "checked").exists()
    assert stored.bus.read_bytes().startswith((FIXTURE / "memory/mesh/bus_queue.jsonl").read_bytes())


def test_a_bare_line_that_was_accepted_keeps_its_history_though_it_is_past_todays_limits(stored):
    heading = {"from": "cron", "to": "operator", "kind": "request", "sent": "2026-01-01T00:00:00.000Z"}
    lines = [
        {"from": "cron", "to": "operator", "task": "Count these", "payload": [0] * bus.MOST_VALUES},
        bus.event("accepted", "mlargeline", **heading, summary="Count these", to_instance="operator"),
        bus.event("delivered", "mlargeline"),
        bus.event("completed", "mlargeline"),
    ]
    with stored.bus.open("a") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)

    shown = stored.json("show", "mlargeline")

    assert (shown["from"], shown["summary"], shown["status"]) == ("cron", "Count these", "completed")
