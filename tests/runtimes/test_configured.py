"""A runtime is a row of data, which the config can add or amend."""

from tests.support.checks import arrives_once_and_alone, inbox, notice, send_and_see_it_held
from tests.support.machine import PLAIN_RUNTIME
from tests.support.waiting import wait_until


def test_a_runtime_added_in_the_config_takes_a_handoff(mesh):
    mesh.configure(runtimes={"plain": PLAIN_RUNTIME})
    mesh.stage.on("sum", reply="DONE: 42")
    agent = mesh.open("plain")
    assert agent.id == "plain-main"
    agent.set(busy=True)
    message = send_and_see_it_held(mesh, agent, "working")
    agent.set(busy=False)
    arrives_once_and_alone(mesh, agent, message)
    assert mesh.send(agent, "sum it", "--wait")["reply"]["summary"] == "DONE: 42"


def test_a_runtime_amended_in_the_config_keeps_the_rest_of_its_row(mesh):
    rule = {"name": "compacting", "state": "busy", "where": "above", "pattern": "^Compacting"}
    mesh.configure(runtimes={"codex": {"flags": ["--model", "small"], "screen": {"extra_rules": [rule]}}})
    agent = mesh.open("codex")
    assert "--model small" in " ".join(agent.start["argv"])
    arrives_once_and_alone(mesh, agent, notice(mesh, agent))
    agent.set(say="Compacting the conversation")
    send_and_see_it_held(mesh, agent, "compacting")


def test_an_unknown_screen_is_reported_once_with_the_way_to_mend_it(mesh):
    first, second = mesh.open("codex"), mesh.open("codex")
    for agent in (first, second):
        agent.set(unknown=True)
    message = send_and_see_it_held(mesh, first, "unknown.*explain")
    report = wait_until(lambda: "explain" in (mail := inbox(mesh)) and mail)
    assert "[runtimes.codex.screen]" in report

    # Another runtime's report shows that a new dispatcher has had the time to repeat this one.
    mesh.kill_dispatcher()
    notice(mesh, second)
    mesh.open("pi").set(unknown=True)
    assert "codex" not in wait_until(lambda: "explain" in (mail := inbox(mesh)) and mail)
    first.set(unknown=False)
    arrives_once_and_alone(mesh, first, message)


def test_amending_the_rule_releases_mail_held_by_an_update(mesh):
    mesh.configure(runtimes={"plain": PLAIN_RUNTIME})
    agent = mesh.open("plain")
    mesh.configure(runtimes={"plain": {"screen": {"prompt": "as it was> "}}})
    message = send_and_see_it_held(mesh, agent, "unknown")
    mesh.configure(runtimes={"plain": PLAIN_RUNTIME})
    arrives_once_and_alone(mesh, agent, message)
