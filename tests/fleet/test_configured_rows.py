"""Rows that the config adds: `extends`, names that were the user's first, and rows that would misread an agent."""

import tomllib

import pytest

import agent_mesh
from mesh_core.base.errors import MeshError
from mesh_core.fleet import row_warnings
from mesh_core.fleet.fleet import Catalog, configure
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.fleet.screen.reading import read_screen
from mesh_core.fleet.screen.rules import ScreenRules
from tests.recordings import recordings
from tests.support.checks import arrives_once_and_alone, send_and_see_it_held
from tests.support.machine import PLAIN_RUNTIME
from tests.support.manual import toml_example

BUILT_IN = {row.tool: row for row in agent_mesh.AGENTS}
NEWER = ("copilot", "qwen", "kilo", "cline")


def rows(config):
    return configure(Catalog(agent_mesh.AGENTS, (), {}), config.encode())[1]


def test_a_row_that_extends_another_has_its_behaviour_and_names_of_its_own():
    found = rows("""
        [runtimes.later]
        extends = "fork"
        screen.paste_limit = 5
        [runtimes.fork]
        extends = "Codex"
        [runtimes.codex]
        settle_seconds = 2
    """)

    row, codex = found["later"], BUILT_IN["codex"]
    assert (row.agent_id, row.window_name, row.launch_command) == ("later-main", "later", "later")
    assert (row.install, row.tested_version, row.default_worker) == ("", "", False)
    assert (row.additions, row.screen.rules) == (codex.additions, codex.screen.rules)
    assert (row.settle_seconds, row.screen.paste_limit) == (2, 5)
    assert found["codex"].screen == codex.screen


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ('a.extends = "opencod"', "runtimes.a.extends: there is no runtime 'opencod'.*opencode"),
        ('a.extends = ["pi"]', "there is no runtime"),
        ('a.extend = "pi"', "Did you mean extends"),
        ("Claude.flags = []", r"To amend claude, write \[runtimes.claude\]"),
        ('a.extends = "a"', "circle: a extends a"),
        ('a.extends = "b"\nb.extends = "a"', "circle: a extends b extends a"),
        ('a.allow_flags = ["--allow"]', "must hold {command}"),
    ],
)
def test_a_wrong_row_is_named(config, said):
    with pytest.raises(MeshError, match=said):
        rows(f"[runtimes]\n{config}")


def test_an_agent_of_such_a_row_takes_mail_when_idle(mesh):
    mesh.configure(runtimes={"fork": {"extends": "codex", "launch_command": "codex"}})
    agent = mesh.open("fork")
    assert (agent.id, agent.start["argv"].count("allow_login_shell=false")) == ("fork-main", 1)
    agent.set(busy=True)
    message = send_and_see_it_held(mesh, agent, "busy")
    agent.set(busy=False)
    arrives_once_and_alone(mesh, agent, message)


@pytest.mark.parametrize("tool", NEWER)
def test_a_users_own_runtime_of_a_newer_name_stays_as_they_defined_it(tool):
    def own(**keys):
        return AgentSpec(
            **{"agent_id": f"{tool}-main", "tool": tool, "window_name": tool, "launch_command": tool} | keys
        )

    assert rows(f'[runtimes.{tool}]\nscreen.prompt = "> "')[tool] == own(screen=ScreenRules(prompt="> "))
    assert rows(f'[runtimes.{tool}]\nheadless_flags = ["-p"]')[tool] == own(headless_flags=("-p",))
    assert rows(f'[runtimes.{tool}]\nlaunch_command = "ollama run x"')[tool] == own(launch_command="ollama run x")


@pytest.mark.parametrize(
    "table",
    [
        'flags = ["-x"]',
        'launch_command = "/opt/qwen-work -x"',
        'launch_command = "npx qwen"',
        "screen.box_rows = 3",
        'extends = "qwen"\nscreen.top = "-"',
    ],
)
def test_any_other_table_amends_the_built_in_row(table):
    row = rows(f"[runtimes.qwen]\n{table}")["qwen"]
    assert (row.window_name, row.additions) == ("Qwen", BUILT_IN["qwen"].additions)


@pytest.mark.parametrize(
    "config",
    [
        '[headless.qwen]\nruntime = "pi"',
        '[headless.qwen-2]\nruntime = "pi"',
        '[headless.qwen-main]\nruntime = "pi"',
        '[profiles.qwen]\nruntime = "pi"',
        "[runtimes.Qwen]",
        '[runtimes.local]\nwindow_name = "qwen"',
        '[runtimes.local]\nagent_id = "qwen-main"',
    ],
)
def test_a_newer_row_gives_way_to_a_name_of_the_users_and_can_be_had_under_another(config):
    found = rows(f'{config}\n[runtimes.qw]\nextends = "qwen"\nlaunch_command = "qwen"')

    assert "qwen" not in found
    assert "kilo" in found
    if "runtimes.Qwen" not in config:
        assert found["qw"].screen == BUILT_IN["qwen"].screen


@pytest.mark.parametrize("config", ['[headless.pi]\nruntime = "claude"', '[headless.qwen]\nruntime = "qwen"'])
def test_a_row_that_is_older_or_in_use_keeps_its_name(config):
    with pytest.raises(MeshError, match="already an address"):
        rows(config)


def test_a_headless_agent_and_a_sender_of_those_names_work_as_before(mesh):
    script = {"launch_command": "echo", "headless_flags": ["DONE: by echo"]}
    mesh.configure(runtimes={"script": script}, headless={"qwen": {"runtime": "script"}})

    message = mesh.send("qwen", "work", "--wait", sender="copilot")

    assert (message["from"], message["reply"]["summary"]) == ("copilot", "DONE: by echo")
    assert not [found for found in mesh.json("doctor")["findings"] if "input box" in found["detail"]]


def test_doctor_says_which_built_in_rows_are_left_out_and_its_advice_brings_them_back(mesh):
    def left_out():
        findings = mesh.json("doctor")["findings"]
        return {found["check"]: found["fix"] for found in findings if "is left out" in found["detail"]}

    mesh.configure(runtimes={"kilo": {"screen": {"prompt": "> "}}}, headless={"qwen": {"runtime": "pi"}})
    fixes = left_out()
    assert fixes.keys() == {"kilo", "qwen"}
    assert 'extends = "kilo" under [runtimes.kilo]' in fixes["kilo"]
    assert 'extends = "qwen" and launch_command = "qwen"' in fixes["qwen"]

    mesh.configure(runtimes={"kilo": {"extends": "kilo"}})
    assert left_out().keys() == {"qwen"}


def test_the_manuals_example_launches(mesh):
    mesh.stage.install(mesh.bin / "copilot")
    table = tomllib.loads(toml_example("runtimes.md", "[runtimes.mine]"))["runtimes"]["mine"]
    mesh.configure(runtimes={"mine": table | {"screen": PLAIN_RUNTIME["screen"]}})

    argv = mesh.open("mine").start["argv"]

    assert argv[0] == "--allow-tool=shell(mesh-reply:*)"
    assert argv[-1].startswith("--session-id=")


def test_allow_flags_are_given_for_each_command_that_runs_unasked(mesh):
    mesh.configure(runtimes={"plain": PLAIN_RUNTIME | {"allow_flags": ["--allow", "sh({command}:*)"]}})

    argv = " ".join(mesh.open("plain").start["argv"])

    assert "--allow sh(mesh-reply:*) --allow sh(mesh-send:*)" in argv
    assert "sh(mesh-task status:*)" in argv
    assert "sh(mesh-task:*)" not in argv


def test_doctor_and_the_first_open_warn_of_a_row_that_cannot_show_busy(mesh):
    mesh.configure(runtimes={"plain": PLAIN_RUNTIME | {"screen": {"prompt": "ask> "}}})

    def warned():
        return [found for found in mesh.json("doctor")["findings"] if "mid-turn" in found["detail"]]

    assert [(found["check"], found["level"]) for found in warned()] == [("plain", "warn")]
    first = mesh.run("open", "plain")
    assert (first.code, first.out) == (0, "plain-main\n")
    assert 'state = "busy" to [runtimes.plain.screen]' in first.err
    assert mesh.json("open", "plain", "--new")["warning"] is None

    mesh.configure(runtimes={"plain": PLAIN_RUNTIME})
    assert not warned()


def test_ta_warns_of_it_too(mesh):
    mesh.configure(default_fleet=["plain"], runtimes={"plain": PLAIN_RUNTIME | {"screen": {"prompt": "ask> "}}})
    assert "mid-turn" in mesh.run("attach").err


@pytest.mark.parametrize("tool", BUILT_IN)
def test_no_built_in_row_needs_a_warning(tool):
    assert row_warnings.of(BUILT_IN[tool]) is None


def test_the_manuals_example_needs_no_warning_and_takes_no_recorded_work_or_dialog_for_idle():
    row = rows(toml_example("runtimes.md", "[runtimes.mine]"))["mine"]

    def read_idle(state):
        return [
            one.name for one in recordings(f"copilot/{state}--*") if read_screen(one.screen, row.screen).state == "idle"
        ]

    assert row_warnings.of(row) is None
    assert read_idle("idle")
    assert [name for state in ("busy", "blocked", "draft", "starting") for name in read_idle(state)] == []
