"""What programs may rely on. A word that leaves `fixtures/interface.toml` breaks them; a new one must be added."""

import asyncio
import dataclasses
import json
import re
import runpy
import tomllib
import types
import typing
from pathlib import Path

import agent_mesh
from mesh_core.api.findings import Level
from mesh_core.api.remote_links import Reach
from mesh_core.base import errors, system
from mesh_core.base.settings import Isolation, Occasion, Settings
from mesh_core.base.workspace import Workspace
from mesh_core.cli import main as cli
from mesh_core.fleet import channel
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.output_signs import Means
from mesh_core.fleet.runtime import Delivery
from mesh_core.fleet.screen.rules import Where
from mesh_core.fleet.states import State
from mesh_core.fleet.teams import Standing
from mesh_core.mail import fold, message
from mesh_core.mail.endpoint import Via
from mesh_core.mail.events import EventName
from mesh_core.work.events import PlanEvent, ScheduleEvent, TeamEvent
from mesh_core.work.plans import plan, planfile
from mesh_core.work.plans.step import StepStatus
from tests.support import notified
from tests.work.plans.support import step, wait_for_step, write_plan
from tests.work.teams import support as teams

ROOT = Path(__file__).parents[1]
ROWS = [row for group in agent_mesh.COMMANDS.values() for row in group]
with_subcommands = runpy.run_path(str(ROOT / "scripts/commands-page.py"))["with_subcommands"]
COMMON = {"-h", "--help", "--json", "--workspace", "--socket"}
# Each of these is pinned where it stands alone.
EMBEDDED = ("overview", "plan", "reply", "interrupts", "diffstat", "usage", "total_usage", "children", "last")
TORN = b"torn"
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


def test_a_flag_keeps_its_choices_and_a_switch_takes_no_value():
    arguments = [(name, action) for name, parser in PARSERS.items() for action in parser.arguments]
    choices = {f"{name} {action.dest}": set(action.choices) for name, action in arguments if action.choices}
    switches = {flag for _, action in arguments if action.nargs == 0 for flag in action.option_strings}

    assert choices | {"switches": switches} == pinned("values")


def test_every_mcp_tool_keeps_its_parameters(tmp_path):
    from mesh_core.cli import mcp_server  # late, since it is slow to import

    def parameters(schema):
        return {name + "!" * (name in schema.get("required", ())) for name in schema["properties"]}

    tools = asyncio.run(mcp_server.server(Workspace(str(tmp_path)), None).list_tools())

    assert {tool.name: parameters(tool.input_schema) for tool in tools} == pinned("mcp")


def test_every_event_of_a_message_keeps_its_fields():
    read = {name: transition.takes for name, transition in fold.TRANSITIONS.items()} | {"message": fold.POSTED_FIELDS}

    assert read.keys() == set(EventName)
    assert {name: set(fields.split()) for name, fields in read.items()} == pinned("bus")


def keys_of(kind):
    """Of a table in a file, with the tables inside it."""
    if not dataclasses.is_dataclass(kind):
        return {key for inner in typing.get_args(kind) for key in keys_of(inner)}
    hints = typing.get_type_hints(kind)
    return {key for name, hint in hints.items() for key in (name, *(f"{name}.{inner}" for inner in keys_of(hint)))}


def variables():
    """Every variable of the mesh's own that its source names."""
    files = [path for folder in ("mesh_core", "shell") for path in (ROOT / folder).rglob("*.*")]
    texts = (path.read_text(encoding="utf-8") for path in files if path.is_file() and path.suffix != ".pyc")
    return {name for text in texts for name in re.findall(r"\bAGENT_MESH_[A-Z_]+", text)}


def public_names():
    """Those that are built on first use are only declared."""
    declared = {name: getattr(agent_mesh, name) for name in (*vars(agent_mesh), "AGENTS", "AgentSpec")}
    own = {name for name, value in declared.items() if not isinstance(value, types.ModuleType)}
    return {name for name in own - {"annotations", "TYPE_CHECKING"} if not name.startswith("_")}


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
        "message kinds": set(message.Kind),
        "via": set(Via),
        "holds": {hold.replace(" ", "_") for hold in Hold if hold},
        "link states": set(Reach),
        "team standings": set(Standing),
        "levels of findings": set(Level),
        "notify.on": set(Occasion),
        "headless.isolation": set(Isolation),
        "delivery": set(Delivery),
        "screen.rules.where": set(Where),
        "headless_output.signs.means": set(Means),
        "orders to a channel": set(channel.Op),
        "outcomes of an order": set(channel.Outcome),
        "other bus events": {*PlanEvent, *TeamEvent, *ScheduleEvent},
        "variables": variables(),
        "agent_mesh.py": public_names(),
        "AGENTS": {",".join(dataclasses.astuple(row)[:4]) for row in agent_mesh.AGENTS},
        "DEFAULT_FLEET": set(agent_mesh.DEFAULT_FLEET),
    }


def test_names_keys_and_statuses_stay(mesh):
    assert names(mesh) == pinned("names")
    assert agent_mesh.main(["--version"]) == 0


def fields_of(document):
    """The path of each value."""
    if isinstance(document, list):
        return {path for item in document for path in fields_of(item)}
    pairs = document.items() if isinstance(document, dict) else ()
    inner = ((key, () if key in EMBEDDED else fields_of(value)) for key, value in pairs)
    return {path for key, fields in inner for path in {f"{key}.{field}" for field in fields} or {key}}


def pairs_in(document):
    """Each key and its value, at any depth."""
    if isinstance(document, dict):
        yield from document.items()
    for inner in document.values() if isinstance(document, dict) else document if isinstance(document, list) else ():
        yield from pairs_in(inner)


def never_filled(document):
    """The keys that are null or empty wherever they stand. What they may hold has not been seen, so is not pinned."""
    pairs = list(pairs_in(document))
    return {key for key, _ in pairs} - {key for key, value in pairs if value not in (None, [], {})}


class Printed(dict):
    """What each command printed, under its words. What follows a comma only tells two runs apart."""

    def __init__(self, mesh):
        self.mesh = mesh

    def run(self, name, *words, code=0):
        self[name] = self.mesh.json(*name.partition(",")[0].split(), *words, code=code)
        return self[name]


def use_each_command(mesh, printed):
    run = printed.run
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
    with mesh.bus.open("ab") as bus:
        bus.write(TORN + b"\n")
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


def use_a_remote(mesh, printed):
    run, back = printed.run, mesh.another_project("back")
    mesh.configure(remotes={"back": {"workspace": str(back.workspace), "for_workspace": str(mesh.workspace)}})
    mesh.stage.on("Pass on", forward=("operator", "A child"), reply="DONE: passed")
    run("open pi@back")
    for name in ("discover back", "peek pi@back", "discover, with a remote"):
        run(name)
    far = mesh.send("pi@back", "Pass on", "--wait")["id"]
    [printed["a remote's child in a trace"]] = mesh.json("trace", far)["children"]

    run("attach back")
    [printed["a team's worker on a remote"]] = teams.start(mesh, "pi@back", "--worktree", name="far")["workers"]
    mesh.json("team", "stop", "far", "--discard")
    printed["events of an empty bus that is linked"] = other_events(back)

    mesh.configure(remotes={"back": {"workspace": str(mesh.machine.root / "moved")}})
    run("discover back, which is down", code=None)
    [printed["a remote in the HUD, which is down"]] = mesh.json("hud")["remotes"]
    run("trace, with a remote that is down", far)


def use_headless_agents(mesh, printed):
    """They report what they cost, and their work conflicts with the project's."""
    run = printed.run
    tokens = {"modelUsage": {"model": {"inputTokens": 1, "cacheReadInputTokens": 1, "outputTokens": 1}}}
    result = {"type": "result", "is_error": False, "result": "DONE: ok", "total_cost_usd": 0.25, **tokens}
    mesh.stage.on("Do clash", run="echo theirs > clash", say=json.dumps(result))
    teams.start(mesh, "claude", "--headless", "--worktree", *teams.WAIT, steps=[step("clash", None)], name="two")
    [done] = mesh.json("team", "status", "two")["plan"]["steps"]
    printed["usage"] = mesh.show(done["token"])["usage"]
    printed["total_usage"] = mesh.json("trace", done["token"])["total_usage"]
    assert done["usage"].keys() == printed["total_usage"].keys()
    run("hud two")
    teams.commit(mesh, {"clash": "ours"})
    run("team merge two, with a conflict", code=1)


def other_events(mesh):
    """By their kind. No fold reads them, so only the bus shows their fields."""
    events = (json.loads(line) for line in mesh.bus.read_bytes().split(b"\n")[:-1] if line != TORN)
    others = (event for event in events if event["event"] not in set(EventName))
    return [{"plans" if event["event"] in set(PlanEvent) else event["event"]: event} for event in others]


def use_the_rest(mesh, printed):
    run, command = printed.run, notified.Command(mesh.home)
    mesh.configure(notify={"command": command.argv})
    run("doctor --notify", code=None)
    trials = [told for told in command.got if told["event"] == "trial"]  # the dispatcher may have its own to tell of
    [printed["what notify.command reads"]] = trials
    envelope = ("--context=a", "--constraint=b", "--expected-output=c")
    waiting = mesh.send("editor", "With an envelope", *envelope)
    run("wait, until its time is up", waiting["id"], "--timeout=0.1", code=3)
    front_matter = (mesh.workspace / waiting["note"]).read_text().split("---")[1]
    printed["a note's front matter"] = dict(line.split(": ", 1) for line in front_matter.strip().splitlines())
    run("join --leave", "editor")
    printed["events of plans and teams"] = other_events(mesh)
    run("prune --history=0")
    run("--version")
    run("--help")
    mesh.open("pi", "--name=scout")
    mesh.kill_server()
    [printed["one that attach may restore"]] = mesh.json("attach")["restorable"]


def test_every_command_keeps_its_json_fields(mesh):
    printed = Printed(mesh)
    for use in (use_each_command, use_a_remote, use_headless_agents, use_the_rest):
        use(mesh, printed)

    expected = pinned("json")
    for name in ("doctor", "doctor --notify"):
        expected[name] |= {"launchd.path", "launchd.plist", "launchd.load"} if system.HAS_LAUNCHD else set()
    assert printed.keys() == expected.keys()
    differences = {name: fields_of(document) ^ expected[name] for name, document in printed.items()}
    assert {name: fields for name, fields in differences.items() if fields} == {}
    assert never_filled(printed) <= set().union(*pinned("unfilled").values())
    untested = {name for name in PARSERS if not any(f"{words} ".startswith(f"{name} ") for words in printed)}
    assert untested == {"mcp", "link"}  # each speaks a protocol; see test_mcp.py and test_far_end.py
