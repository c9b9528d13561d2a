"""Use the mesh with stand-in agents, and keep what it stored: `python -m tests.record_state tests/fixtures/NAME`.

A recording is never made again. A release that stores something new adds to `use`, and records a folder of its own.
"""

import contextlib
import json
import sys
import tempfile
import time
from pathlib import Path

from mesh_core.base import system
from mesh_core.base.workspace import digest
from tests.support.harness import Mesh
from tests.support.machine import Machine, link_tools
from tests.support.native import give_channels
from tests.support.waiting import wait_until
from tests.work.plans.support import run, step
from tests.work.teams import support as teams

# In a recording, these stand for the scratch machine's folders.
ROOT, STATE_HOME, TOOLS = "/recorded/machine", "/recorded/state", "/recorded/tools"
OF_THIS_MACHINE = ("/tmp/", sys.prefix, str(Path(__file__).parents[1]))
PROJECTS = ("project", "back")
_FOR_AN_AGENT = ("bridge", "signal", "claude-mod")
WRITTEN_ANEW = ("run", "bin", "hooks", "status", ".gitignore", "*.lock", "*.pid", "tmux.conf", *_FOR_AN_AGENT)
PRICED = {"type": "result", "is_error": False, "result": "DONE: 42", "total_cost_usd": 0.25}
TOKENS = {"modelUsage": {"model": {"inputTokens": 100, "cacheReadInputTokens": 1000, "outputTokens": 7}}}


def private_folder(mesh):
    return Path(mesh.env["XDG_STATE_HOME"], "agent-mesh", digest(str(mesh.workspace))[:10])


def use(mesh, back):
    """Returns the commands whose output is to be kept."""
    mesh.configure(
        profiles={"reviewer": {"runtime": "pi", "instructions": "Look for faults."}},
        headless={"bot": {"runtime": "claude"}},
        remotes={"back": {"workspace": str(back.workspace), "for_workspace": str(mesh.workspace), "known_as": "front"}},
        remind_seconds=3600,
    )
    claude, codex, scout = mesh.open("claude"), mesh.open("codex"), mesh.open("codex", "--name", "scout")
    mesh.open("reviewer")
    wait_until(lambda: mesh.agents()[claude.id]["via"] == "native")

    priced = exchange_mail(mesh, claude)
    far = use_a_remote(mesh, back)
    run_a_team(mesh)
    run_plans(mesh)
    fire_a_schedule(mesh)
    leave_work_open(mesh, codex, scout)
    return [
        *("log -n 1000", "inbox --keep", "inbox --keep --from editor", f"trace {priced}", f"show {far}"),
        *("task list", "task status reviewed", "task status half-done", "team diff"),
    ]


def exchange_mail(mesh, claude):
    mesh.stage.on("請審查", reply="DONE: 沒問題")
    mesh.stage.on("Break it", reply="FAIL: it holds")
    mesh.stage.on("Have a look", reply="I have looked")
    mesh.stage.on("Count the", say=json.dumps(PRICED | TOKENS))
    mesh.send(claude, "請審查", "--body", "Two\nlines 🎉", "--wait")
    mesh.send("scout", "Break it", "--wait", code=1)
    mesh.send("reviewer", "Have a look", "--wait")
    mesh.json("join", "editor")
    priced = mesh.send("bot", "Count the files", "--wait", sender="editor")["id"]
    mesh.send("editor", "For the editor")
    return priced


def use_a_remote(mesh, back):
    back.open("pi")
    mesh.stage.on("Test there", reply="DONE: green")
    mesh.wait_for_status(mesh.send("operator@back", "Still open there"), "delivered")
    return mesh.send("pi@back", "Test there", "--wait")["id"]


def run_plans(mesh):
    mesh.stage.on("Do failing", reply="FAIL: not today")
    mesh.stage.on("(?i)review", who="pi", nth=1, reply="FAIL: one more test")
    mesh.stage.on("Do |(?i:review)", reply="DONE: ok")
    run(mesh, step("write", "claude", review="reviewer", check="true"), name="reviewed", check="true")
    failing = step("failing", "claude", ["first"], review="reviewer", check="touch checked")
    run(mesh, step("first", "claude"), failing, step("last", "bot", ["failing"]), name="half-done", retries=0, code=1)


def run_a_team(mesh):
    mesh.stage.on("Write the greeting", run="echo hello > greeting.txt", reply="DONE: written")
    greet = step("greet", None, action="Write the greeting", check="test -f greeting.txt")
    teams.run_team(mesh, greet, workers="claude")


def fire_a_schedule(mesh):
    soon = time.gmtime(time.time() + 70)
    once_a_year = {"cron": f"{soon.tm_min} {soon.tm_hour} {soon.tm_mday} {soon.tm_mon} *", "timezone": "UTC"}
    counting = {"to": "bot", "message": "Count the minutes", "workspace": str(mesh.workspace)}
    mesh.configure(schedules={"tick": once_a_year | counting})

    def has_been_answered():
        last = mesh.json("schedule")["schedules"][0]["last"]
        return last and last["reply"]

    wait_until(has_been_answered, timeout=120)


def leave_work_open(mesh, codex, scout):
    request = mesh.send(codex, "A long task")["id"]
    assert codex.run("mesh-reply", "--progress", request, "Half way").code == 0
    assert codex.run("mesh-reply", "--ask", request, "Which branch?").code == 0
    scout.set(busy=True)
    mesh.wait_for_state(scout, "busy")
    mesh.send(scout, "Still queued")


def stored_files(source, destination):
    for path in source.rglob("*"):
        parts = path.relative_to(source).parts
        if path.is_file() and not any(Path(part).match(name) for part in parts for name in WRITTEN_ANEW):
            yield destination.joinpath(*parts), path.read_bytes()


def record(machine, folder):
    give_channels(machine)
    mesh = Mesh(machine)
    back = mesh.another_project("back")
    commands = use(mesh, back)
    printed = {command: mesh.json(*command.split(), code=None) for command in commands}

    # The fleets still run, so the files are as a power cut would leave them.
    files = {
        folder / "printed.json": json.dumps(printed, ensure_ascii=False, indent=1).encode() + b"\n",
        folder / "config.toml": machine.config_file.read_bytes(),
        folder / "project/history.git-export": mesh.execute("git", "fast-export", "--all").out.encode(),
    }
    for name, project in zip(PROJECTS, (mesh, back), strict=True):
        files |= stored_files(project.workspace / "memory", folder / name / "memory")
        files |= stored_files(private_folder(project), folder / name / "state")
    stand_ins = {machine.root: ROOT, mesh.env["XDG_STATE_HOME"]: STATE_HOME, machine.tools: TOOLS}
    stand_ins[f"{system.boot_id()}:"] = "00000000:"  # or a later process with a recorded pid would pass for its server
    for path, data in files.items():
        for real, stand_in in stand_ins.items():
            data = data.replace(str(real).encode(), stand_in.encode())
        assert not any(own.encode() in data for own in OF_THIS_MACHINE), f"{path} names a folder of this machine"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
        sys.exit("Name one folder that does not exist yet.")
    with tempfile.TemporaryDirectory() as tools, contextlib.closing(Machine(link_tools(Path(tools)))) as machine:
        record(machine, Path(sys.argv[1]))
