"""Writing plans, and reading how they went."""

import fcntl
import json

from tests.support.machine import toml_value
from tests.support.waiting import PATIENCE, after_each_change, wait_until

QUICK = {"backoff_seconds": 0.05}


def step(name, to="codex", after=(), **more):
    return {"id": name, "action": f"Do {name}.", "to": to, "dependencies": list(after), **more}


def write_plan(mesh, *steps, **settings):
    """Outside the workspace, which stays clean. A key that is None is left out."""
    path = mesh.machine.root / "plan.toml"
    rows = [{key: value for key, value in step.items() if value is not None} for step in steps]
    table = QUICK | settings | {"steps": rows}
    path.write_text("".join(f"{key} = {toml_value(value)}\n" for key, value in table.items()), encoding="utf-8")
    return path


def start(mesh, *steps, **settings):
    return mesh.json("task", "run", write_plan(mesh, *steps, **settings))["id"]


def finish(mesh, plan, code=0):
    return mesh.json("task", "status", plan, "--wait", "--timeout", PATIENCE, code=code)


def run(mesh, *steps, code=0, **settings):
    return mesh.json("task", "run", write_plan(mesh, *steps, **settings), "--wait", "--timeout", PATIENCE, code=code)


def steps_of(plan):
    return {step["id"]: step for step in plan["steps"]}


def outcomes(plan):
    return {step["id"]: (step["status"], step["attempts"]) for step in plan["steps"]}


def wait_for_step(mesh, plan, name, reason="", **wanted):
    def reached():
        found = steps_of(mesh.json("task", "status", plan))[name]
        return found if wanted.items() <= found.items() and reason in found["reason"] else None

    return wait_until(after_each_change(reached, mesh.state), f"step {name} to have {wanted} {reason}")


def wait_for_delivery(mesh, plan, name):
    """The id of a step's message, once it can be answered. The journal names it before it is posted."""
    token = wait_for_step(mesh, plan, name, status="in_progress")["token"]
    mesh.wait_for_status(token, "delivered")
    return token


def note(mesh, message):
    return (mesh.workspace / f"memory/handoff/{message}.md").read_text(encoding="utf-8")


def prompts(mesh, text=""):
    """What all the stand-ins were given."""
    return [prompt for standin in mesh.stage.all() for prompt in standin.prompts if text in prompt]


def with_headless_agent(mesh, runs=4):
    """An agent named `bot`, which needs no fleet."""
    mesh.configure(headless={"bot": {"runtime": "claude", "max_concurrent_runs": runs}})


def replan(*steps):
    return f"DONE: {json.dumps(steps)}"


def journal_of(mesh, plan):
    return mesh.state / f"tasks/{plan}.jsonl"


def forge(mesh, plan, steps=None, **head):
    """Append to a plan's journal, as anything that can write the workspace may.

    It waits for the dispatcher's round, which may have shown a plan's end and not yet removed its mark in `active/`.
    """
    with journal_of(mesh, plan).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(json.dumps({"v": 1, "event": "forged", "plan": head, "steps": steps or {}}) + "\n")
