"""What format 1 has come to hold since its first release opens whole, and its unfinished work goes on."""

import json
from pathlib import Path

import pytest

from tests.record_state import PROJECTS, ROOT, STATE_HOME, TOOLS, private_folder
from tests.support.waiting import PATIENCE
from tests.test_format_1 import without_additions
from tests.work.plans.support import outcomes, steps_of

FIXTURE = Path(__file__).parent / "fixtures/format-1-later"


def recorded(mesh, path):
    """A file's bytes, as if it had been written on this scratch machine."""
    data = path.read_bytes()
    for stand_in, real in {
        ROOT: mesh.machine.root,
        STATE_HOME: mesh.env["XDG_STATE_HOME"],
        TOOLS: mesh.machine.tools,
    }.items():
        data = data.replace(stand_in.encode(), str(real).encode())
    return data


def put_back(mesh, source, destination):
    for path in filter(Path.is_file, source.rglob("*")):
        copy = destination / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(recorded(mesh, path))


@pytest.fixture
def back(mesh):
    """The project that `stored` has as a remote."""
    return mesh.another_project("back")


@pytest.fixture
def stored(mesh, back):
    """As after a reboot."""
    for name, project in zip(PROJECTS, (mesh, back), strict=True):
        put_back(mesh, FIXTURE / name / "memory", project.workspace / "memory")
        put_back(mesh, FIXTURE / name / "state", private_folder(project))
    mesh.machine.config_file.write_bytes(recorded(mesh, FIXTURE / "config.toml"))
    history = (FIXTURE / "project/history.git-export").read_bytes()
    assert mesh.execute("git", "fast-import", "--force", stdin=history).code == 0
    mesh.git("worktree", "add", ".mesh-worktrees/fix-worker-1", "mesh/fix/worker-1")
    (mesh.workspace / ".git/info/exclude").write_text("/memory/\n/.mesh-worktrees/\n")
    return mesh


def by_summary(mesh):
    return {message["summary"]: message for message in mesh.json("log", "-n", "1000")["messages"]}


def test_each_command_prints_all_that_it_did(stored):
    printed = json.loads(recorded(stored, FIXTURE / "printed.json"))

    for command, then in printed.items():
        assert without_additions(stored.json(*command.split(), code=None), then) == then, command


def test_verdicts_routes_costs_progress_and_reviews_are_as_they_were(stored):
    messages = by_summary(stored)

    def outcome(summary):
        return tuple(messages[summary][key] for key in ("from", "to", "status", "verdict", "via"))

    assert outcome("請審查") == ("operator", "claude-main", "completed", "done", "native")
    assert outcome("Break it") == ("operator", "scout", "failed", "fail", "typed")
    assert outcome("Have a look") == ("operator", "reviewer", "completed", None, "typed")
    assert outcome("Count the files") == ("editor", "bot", "completed", "done", "headless")
    assert outcome("For the editor") == ("operator", "editor", "delivered", None, "inbox")
    assert outcome("Test there") == ("operator", "pi@back", "completed", "done", "link")
    assert list(messages["Count the files"]["usage"].values()) == [100, 1000, 7, 0.25]
    assert messages["A long task"]["progress"] == "Half way"
    assert messages["Which branch?"]["about"] == messages["A long task"]["id"]
    assert all((stored.workspace / message["note"]).is_file() for message in messages.values())
    assert "Two\nlines 🎉" in stored.run("show", messages["請審查"]["id"]).out
    assert stored.json("schedule")["schedules"][0]["last"]["reply"]["summary"] == "DONE: 42"
    review = steps_of(stored.json("task", "status", "reviewed"))["write"]["review"]
    assert (review["rejections"], [reviewer["verdict"] for reviewer in review["reviewers"]]) == (1, ["done"])


def test_the_fleet_is_restored_with_its_names_and_its_open_work_goes_on(stored):
    stored.stage.on("Do |Review step", reply="DONE: ok")

    status = stored.json("attach", "--restore")

    assert [agent["id"] for agent in status["agents"]] == [
        "claude-main",
        "codex-cloud",
        "scout",
        "reviewer",
        "bot",
        "fix-worker-1",
    ]
    assert status["joined"] == [{"id": "editor", "unread": 1}]
    assert "Look for faults." in stored.standin("reviewer").start["env"]["AGENT_MESH_PRIMER"]
    stored.standin("scout").wait_for_prompt("Still queued")

    plan = stored.json("task", "resume", "half-done", "--wait", "--timeout", PATIENCE * 2)
    assert outcomes(plan) == {"first": ("completed", 1), "failing": ("completed", 2), "last": ("completed", 1)}
    assert (stored.workspace / "checked").exists()
    stored.standin("reviewer").wait_for_prompt("Review step failing")


def test_the_team_merges_its_recorded_work(stored):
    assert stored.json("team", "merge", "fix")["steps"] == ["greet"]
    assert (stored.workspace / "greeting.txt").read_text() == "hello\n"


def test_a_request_that_was_open_on_the_remote_is_answered_there(stored, back):
    request = by_summary(stored)["Still open there"]

    back.json("reply", request["remote_id"], "DONE: at last")

    stored.json("discover", "back")  # which dials it
    assert stored.wait_for_status(request, "completed")["reply"]["summary"] == "DONE: at last"
