"""What a headless run used, read from what the real programs printed, and recorded for its request."""

import json

import pytest

from agent_mesh import AGENTS
from mesh_core.base.errors import MeshError
from mesh_core.base.schema import build
from mesh_core.delivery.headless import run_usage
from mesh_core.fleet.output_signs import UsageSign
from mesh_core.mail.usage import Usage
from tests.delivery.headless.test_run_reply import named, recorded
from tests.support.waiting import wait_until
from tests.work.plans.test_crashes import python_whose_dispatchers_die

SIGNS = {row.tool: row.headless_usage for row in AGENTS}
ONE_RESPONSE = Usage(input_tokens=120, cached_tokens=3000, output_tokens=54)
TWO_RESPONSES = ONE_RESPONSE + ONE_RESPONSE


def usage_in(name, output=None):
    return run_usage.read(SIGNS[name.partition("-")[0]], recorded(name).output if output is None else output)


@pytest.mark.parametrize("name", named("*-counted"))
def test_every_runtime_s_figures_mean_the_same(name):
    assert usage_in(name) == TWO_RESPONSES + Usage(cost_usd=0.00436 if name.startswith("claude") else None)


@pytest.mark.parametrize("name", named("*-counted-then-refused"))
def test_a_run_that_fails_reports_what_it_had_used(name):
    expected = {"claude": ONE_RESPONSE + Usage(cost_usd=0.00218), "codex": None}
    assert usage_in(name) == expected.get(name.partition("-")[0], ONE_RESPONSE)


@pytest.mark.parametrize("name", [*named("*-error"), *named("*-limit"), *named("hermes-*")])
def test_zeros_and_plain_text_are_no_report(name):
    assert usage_in(name) is None


def test_a_list_of_records_is_counted_once():
    assert usage_in("claude-verbose") == Usage(1, 0, 1, 0.000024)


def test_a_run_that_stops_before_its_total_is_counted_by_its_responses():
    before_its_end = recorded("grok-counted").output.partition('{"type":"end"')[0]
    assert usage_in("grok-counted", before_its_end) == TWO_RESPONSES


def test_a_later_total_replaces_an_earlier_one_and_every_model_counts():
    models = {"large": {"inputTokens": 5, "outputTokens": 1}, "small": {"inputTokens": 2, "outputTokens": 1}}
    later = json.dumps({"type": "result", "total_cost_usd": 1.5, "modelUsage": models})
    assert usage_in("claude-counted", f"{recorded('claude-answer').output}\n{later}\n") == Usage(7, 0, 2, 1.5)


@pytest.mark.parametrize("figure", ["-5", "1.5", "1e999", "NaN", "9" * 400, str(1 << 53)])
def test_a_figure_that_cannot_be_right_is_no_report(figure):
    output = f'{{"type":"turn.completed","usage":{{"input_tokens":{figure},"output_tokens":1}}}}'
    assert usage_in("codex-counted", output) is None


@pytest.mark.parametrize("record", [[], ["type"], ["type=("]])
def test_a_user_s_sign_is_checked(record):
    with pytest.raises(MeshError, match=r"record|regular expression"):
        build(UsageSign, {"record": record, "input_tokens": ["in"]})


def counting_agent(mesh, script):
    """A runtime of the user's own, whose every record is one response."""
    sign = {"record": ["type=used"], "input_tokens": ["in"], "output_tokens": ["out"], "cost_usd": ["usd"]}
    runtime = {"launch_command": "sh", "headless_flags": ["-c", script], "headless_usage": [sign]}
    mesh.configure(runtimes={"script": runtime}, headless={"worker": {"runtime": "script"}})


USED = """echo '{"type":"used","in":700,"out":30,"usd":0.25}'"""
TWICE = {"input_tokens": 1400, "cached_tokens": 0, "output_tokens": 60, "cost_usd": 0.5}


@pytest.mark.parametrize(
    "ending", ["true", "exit 3", "mesh-reply $AGENT_MESH_RUN 'DONE: early'", "head -c 100000 /dev/zero", "sleep 600"]
)
def test_usage_is_recorded_however_a_run_ends(mesh, ending):
    counting_agent(mesh, f"{USED}; {USED}; touch printed; {ending}")

    sent = mesh.send("worker", "task", code=None)
    if ending.startswith("sleep"):
        wait_until((mesh.workspace / "printed").exists)
        mesh.json("cancel", sent["id"])

    assert wait_until(lambda: mesh.show(sent)["usage"]) == TWICE
    assert "\nused 1,400 tokens in, 60 out, $0.5000\n" in mesh.run("show", sent["id"]).out
    wait_until(lambda: not mesh.dispatcher_pid())
    assert [event["event"] for event in mesh.bus_events()].count("spent") == 1


def test_usage_is_neither_lost_nor_doubled_by_a_dispatcher_that_is_killed_at_every_change(mesh):
    counting_agent(mesh, f"{USED}; {USED}")
    deaths = mesh.home / "deaths"
    python = python_whose_dispatchers_die(mesh.home / "venv", deaths)

    words = ("send", "--from=operator", "--wait", "--timeout=140", "--json", "worker", "task")
    sent = mesh.execute(python, "-m", "agent_mesh", *words).json

    assert (sent["status"], sent["usage"]) == ("completed", TWICE)
    assert len(deaths.read_text()) >= 4
