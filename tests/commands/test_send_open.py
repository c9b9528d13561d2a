"""`mesh-send --open`."""

import pytest

from tests.support.tables import agent


def test_it_opens_an_agent_then_reuses_it_unless_it_is_at_work(mesh):
    mesh.stage.on("First", reply="DONE: one")

    first = mesh.send("PI", "First", "--open", "--wait")
    mesh.wait_for_state(mesh.standin(first["to"]), "idle")
    second, third = mesh.send("pi", "Second", "--open"), mesh.send("pi", "Third", "--open")

    assert first["reply"]["summary"] == "DONE: one" and first["to"] == second["to"] != third["to"]
    assert "Third" in mesh.standin(third["to"]).wait_for_prompt()


def test_several_receivers_and_a_profile(mesh):
    mesh.configure(profiles={"reviewer": {"runtime": "pi"}})

    sent = mesh.send("codex,reviewer,Codex", "Look", "--open")["messages"]

    assert [message["to"] for message in sent] == ["codex-cloud", "reviewer"] == list(mesh.agents())
    assert all(mesh.standin(message["to"]).wait_for_prompt("Look") for message in sent)


def test_an_agent_that_cannot_reach_tmux_gets_another_of_its_own_runtime(mesh):
    codex = mesh.open("codex")
    denied = mesh.home / "denied"
    denied.mkdir()
    (denied / "tmux").write_text('#!/bin/sh\necho "error connecting to $3 (Operation not permitted)" >&2\nexit 1\n')
    (denied / "tmux").chmod(0o755)

    in_a_sandbox = ("env", f"PATH={denied}:{mesh.env['PATH']}")
    assert codex.run(*in_a_sandbox, "tmux", "list-sessions").code == 1
    sent = codex.run(*in_a_sandbox, "mesh-send", "--json", "--open", "codex", "Help me").json

    assert sent["from"] == codex.id != sent["to"]
    mesh.standin(sent["to"]).wait_for_prompt("Help me")


def test_one_that_starts_at_a_dialog_gets_the_message_after_it(mesh):
    mesh.stage.at_startup(dialog="trust")

    sent = mesh.send("codex", "Later", "--open")
    codex = mesh.standin(sent["to"])
    assert (sent["status"], codex.dialog_keys) == ("pending", [])
    codex.set(dialog=None)

    codex.wait_for_prompt("Later")


@pytest.mark.parametrize(
    "words, complaint",
    [
        (["--from=cron", "pi", " "], "empty"),
        (["--from=cron", "--body-file=missing", "pi", "Hi"], "cannot read"),
        (["--from=cron", "--steer", "pi", "Hi"], "no turn to steer"),
        (["--from=cron", "--manual", "--fresh", "pi", "Hi"], "does not go with"),
        (["--from=cron", "--expires=0", "pi", "Hi"], "above 0"),
        (["--from=cron", "--parent=m123456", "pi", "Hi"], "no message"),
        (["--from=cron", "pi,nope", "Hi"], "nope"),
        (["--from=a b", "pi", "Hi"], "cannot be a sender"),
        (["pi", "Hi"], "cannot tell who"),
    ],
)
def test_a_message_that_cannot_go_opens_nothing(mesh, words, complaint):
    refused = mesh.run("send", "--open", *words)

    assert refused.code in (1, 2) and complaint in refused.err
    assert not mesh.stage.all() and not mesh.json("log")["messages"]


def test_the_message_follows_the_instance_that_was_opened_and_not_its_name(mail_with):
    mail = mail_with(agent("codex"), agent("pi"))
    moved, closed = mail.post(to="codex-1", to_instance="pi"), mail.post(to="codex-1", to_instance="gone")

    mail.admit()

    assert (mail.store.get(moved).to, mail.store.get(moved).to_instance) == ("pi-1", "pi")
    assert mail.store.get(closed).status == "failed" and "was closed" in mail.store.get(closed).reason
