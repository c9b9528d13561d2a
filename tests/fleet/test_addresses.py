"""A name means the same to every command, in any letter case."""

import pytest

from mesh_core.base.errors import MeshError
from mesh_core.base.settings import Headless
from mesh_core.fleet import addresses
from mesh_core.fleet.registry import Record
from tests.support.tables import RUNTIMES, agent
from tests.work.plans.support import outcomes, run, step

RECORDS = [
    Record(name, tool, ordinal, f"%{ordinal}", "", name, "server", True)
    for name, tool, ordinal in (("claude-main", "claude", 0), ("codex-cloud", "codex", 1), ("codex-2", "codex", 2))
]


@pytest.mark.parametrize(
    ("address", "meant"),
    [
        *((address, "claude-main") for address in ("claude", "CLAUDE", "Claude-Main", "claude-0", "0-claude")),
        *((address, "codex-cloud") for address in ("codex-cloud", "Codex-1", "1-Codex", "1-CODEX")),
        *((address, "codex-2") for address in ("codex-2", "Codex-2", "2-Codex", "2-codex")),
    ],
)
def test_an_agent_answers_to_each_of_its_names(address, meant):
    assert addresses.resolve(address, RECORDS, RUNTIMES).id == meant
    assert addresses.could_be_agent(address, RUNTIMES)


@pytest.mark.parametrize(
    ("address", "error"),
    [("Codex", "Name one: codex-cloud, codex-2"), ("3-Codex", "no agent"), ("0-Codex", "no agent"), ("", "no agent")],
)
def test_a_name_of_several_agents_or_of_none_is_refused(address, error):
    with pytest.raises(MeshError, match=error):
        addresses.resolve(address, RECORDS, RUNTIMES)


@pytest.mark.parametrize(
    ("sender", "to", "expected"),
    [
        ("Operator", "BOT", ("operator", "bot")),
        ("1-Codex", "OPERATOR", ("codex-1", "operator")),
        ("Gemini", "codex", ("Gemini", "codex-1")),  # no such agent runs, so it is an outside sender's name
        ("cron", "Codex", ("cron", "Codex")),  # the config's own spelling wins
        ("cron", "CODEX", ("cron", "codex-1")),
    ],
)
def test_admission_settles_both_names_in_their_own_spelling(mail_with, sender, to, expected):
    mail = mail_with(
        agent("codex"), headless={"bot": Headless("pi"), "Codex": Headless("pi"), "Operator": Headless("pi")}
    )
    sent = mail.post(to=to, **{"from": sender})

    mail.admit()

    message = mail.store.get(sent)
    assert (message.sender, message.to) == expected and message.accepted


def test_a_windows_name_works_in_a_send_a_peek_and_a_plan(mesh):
    mesh.stage.on("Do ", reply="DONE: ok")
    mesh.open("codex")
    second = mesh.open("codex")

    assert mesh.send("1-Codex", "hello", "--no-reply")["to"] == second.id == mesh.json("peek", "1-CODEX")["id"]
    assert outcomes(run(mesh, step("a", "1-Codex"))) == {"a": ("completed", 1)}
    second.wait_for_prompt("Do a.")


def test_a_teams_members_are_found_in_any_letter_case(mesh):
    mesh.json("team", "start", "Fix", "--workers=pi")

    for address in ("Worker-1", "fix-WORKER-1"):
        assert mesh.send(address, "hello", "--no-reply")["to"] == "Fix-worker-1"
    assert mesh.send("FIX-Leader", "hello", "--no-reply", sender="cron")["to"] == "operator"
    assert mesh.json("task", "add", "--plan=FIX", "--to=Anyone", "More")["to"] is None


def test_a_name_that_could_mean_either_of_two_spellings_means_neither():
    assert [addresses.pick(given, ["Fix", "fix"]) for given in ("Fix", "fix", "FIX")] == ["Fix", "fix", None]


def test_each_agent_gets_one_message_and_all_means_those_in_panes(mesh):
    mesh.configure(headless={"bot": {"runtime": "claude"}})
    codex = mesh.open("codex")

    sent = mesh.send(f"0-Codex,all,{codex.id},operator", "hello", "--no-reply", sender="cron")["messages"]

    assert [message["to"] for message in sent] == [codex.id, "operator"]


@pytest.mark.parametrize("command", ["peek", "close", "capture", "explain"])
def test_a_command_that_needs_a_pane_says_that_a_headless_agent_has_none(mesh, command):
    mesh.configure(headless={"bot": {"runtime": "claude"}})

    refused = mesh.run(command, "BOT")

    assert refused.code == 1 and "bot is headless, so it has no pane" in refused.err
