"""What programs may rely on. A word that leaves `fixtures/interface.toml` breaks them; a new one must be added."""

import dataclasses
import re
import runpy
import tomllib
import typing
from pathlib import Path

import agent_mesh
from mesh_core.base import errors, system
from mesh_core.base.settings import Settings
from mesh_core.cli import main as cli
from mesh_core.fleet.states import State
from mesh_core.mail import message
from mesh_core.work.plans import plan, planfile
from mesh_core.work.plans.step import StepStatus
from tests.work.plans.support import step, wait_for_step, write_plan

ROOT = Path(__file__).parents[1]
ROWS = [row for group in agent_mesh.COMMANDS.values() for row in group]
with_subcommands = runpy.run_path(str(ROOT / "scripts/commands-page.py"))["with_subcommands"]
COMMON = {"-h", "--help", "--json", "--workspace", "--socket"}
EMBEDDED = ("overview", "plan", "reply", "interrupts", "diffstat")  # each is pinned where it stands alone
PARSERS = {name: parser for row in ROWS for name, parser in with_subcommands(cli.parser_of(*row), row[0])}


def pinned(table):
    rows = tomllib.loads((ROOT / "tests/fixtures/interface.toml").read_text(encoding="utf-8"))[table]
    return {name: set(words.split()) for name, words in rows.items()}


def flags_of(parser):
    flags = {flag for action in parser.arguments for flag in action.option_strings or [action.metavar or action.dest]}
    return flags | ({"ACTION"} if parser.actions else set())


def test_every_command_keeps_its_flags():
    assert all(flags_of(parser) >= COMMON for parser in PARSERS.values())
    assert {name: flags_of(parser) - COMMON for name, parser in PARSERS.items()} == pinned("flags")


def keys_of(kind):
    """Of a table in a file, with the tables inside it."""
    if not dataclasses.is_dataclass(kind):
        return {key for inner in typing.get_args(kind) for key in keys_of(inner)}
    hints = typing.get_type_hints(kind)
    return {key for name, hint in hints.items() for key in (name, *(f"{name}.{each}" for each in keys_of(hint)))}


def names(mesh):
    statuses = ("OK", "REFUSED", "USAGE", "NO_ANSWER", "UNREACHABLE")
    return {
        "programs": set(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]),
        "shell functions": set(re.findall(r"^function ([a-z]\S*)", mesh.run("shell-init", "zsh").out, re.MULTILINE)),
        "config": keys_of(Settings),
        "config of a runtime": keys_of(agent_mesh.AgentSpec) | {"extends"},
        "plan": keys_of(planfile.WrittenPlan),
        "step": keys_of(planfile.WrittenStep),
        "exit statuses": {f"{name}={getattr(errors, name)}" for name in statuses},
        "agent states": set(State),
        "message statuses": set(message.MessageStatus),
        "step statuses": set(StepStatus),
        "phases": set(plan.Phase),
        "AGENTS": {",".join(dataclasses.astuple(row)[:4]) for row in agent_mesh.AGENTS},
        "DEFAULT_FLEET": set(agent_mesh.DEFAULT_FLEET),
    }


def test_names_keys_and_statuses_stay(mesh):
    assert names(mesh) == pinned("names")
    assert agent_mesh.main(["--version"]) == 0


def fields_of(document):
    """The path of each value."""
    if isinstance(document, list):
        return {path for each in document for path in fields_of(each)}
    pairs = document.items() if isinstance(document, dict) else ()
    inner = ((key, () if key in EMBEDDED else fields_of(value)) for key, value in pairs)
    return {path for key, fields in inner for path in {f"{key}.{each}" for each in fields} or {key}}


def documents(mesh):
    """What each command prints, with something in every list."""
    printed = {}

    def run(name, *words, code=0):
        return printed.setdefault(name, mesh.json(*name.split(), *words, code=code))

    mesh.configure(schedules={"daily": {"cron": "0 9 1 1 *", "to": "operator", "message": "Hello"}})
    mesh.stage.on("Answer", reply="DONE: yes")
    mesh.stage.on("Look|Reminder", reply="I have looked")
    run("open", "codex")
    run("join", "editor")
    for name in ("attach", "discover", "smoke", "dispatch --once", "schedule", "guide", "demo", "shell-init zsh"):
        run(name)
    for name in ("next", "discover --all", "hud --all", "guide --skill"):
        run(name)
    for name in ("peek", "capture", "explain"):
        run(name, "codex")
    run("doctor", code=None)
    run("send --to=all", "--from=operator", "--no-reply", "A notice")
    asked = run("send --wait", "--from=operator", "codex", "Answer")["id"]
    for name in ("wait", "show", "trace"):
        run(name, asked)
    run("reply", mesh.send("operator", "A question", sender="cron")["id"], "DONE: an answer")
    run("inbox")
    run("interrupt", "codex")
    run("cancel --interrupt", mesh.send("codex", "Never answered")["id"])
    run("resend", run("cancel", mesh.send("operator", "Never mind", sender="cron")["id"])["id"])
    with mesh.bus.open("a") as bus:
        bus.write("torn\n")
    run("log")
    run("show mmissing", code=1)

    file = write_plan(mesh, step("a", "anyone", review="codex"))
    run("task run --dry-run", file)
    run("task run", file)
    run("task reassign", run("task add", "More")["id"], "--to=anyone")
    run("task claim", "a")
    unsure = mesh.json("task", "add", "--to=codex", "Look")["id"]
    wait_for_step(mesh, printed["task run"]["id"], unsure, reason="neither DONE nor FAIL")
    run("task accept", unsure)
    for name in ("task status", "task list", "hud", "task cancel", "task cancel --interrupt", "task resume"):
        run(name)

    run("team start", "fix", "--workers=pi", "--worktree", "--plan", write_plan(mesh, step("a", None)))
    (mesh.workspace / ".mesh-worktrees/fix-worker-1/kept").write_text("1")
    for name in ("team status", "team resume", "team stop"):
        run(name)
    run("team stop --discard")
    printed["diffstat"] = run("team diff")["diffs"][0]["diffstat"]
    run("team merge")
    run("close", "codex", "--force")
    run("prune")
    return printed


def test_every_command_keeps_its_json_fields(mesh):
    printed = documents(mesh)

    expected = pinned("json")
    expected["doctor"] |= {"launchd.path", "launchd.plist", "launchd.load"} if system.HAS_LAUNCHD else set()
    assert {name: fields_of(document) for name, document in printed.items()} == expected
    untested = {name for name in PARSERS if not any(f"{each} ".startswith(f"{name} ") for each in printed)}
    assert untested == {"mcp", "link"}  # each speaks a protocol; see test_mcp.py and test_far_end.py
