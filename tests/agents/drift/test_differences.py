"""Where releases of one runtime are known to differ."""

import pytest

from tests.agents.drift.test_releases import SLOW_ANSWER, reply_to
from tests.agents.fleet import open_agent, start_by_hand
from tests.agents.lab import wait_for
from tests.agents.model.script import Fail, Reply, Say

PI_GOES_ON = """export default function (pi) {
  let hasAsked = false;
  pi.on("agent_end", () => {
    const check = { customType: "check", content: "Check it" };
    if (!hasAsked) pi.sendMessage(check, { triggerTurn: true, deliverAs: "followUp" });
    hasAsked = true;
  });
}
"""


@pytest.mark.runtimes("codex")
@pytest.mark.delivery("typed")
@pytest.mark.parametrize("is_by_hand", [False, True], ids=["launched", "by hand"])
def test_a_codex_with_no_title_is_not_typed_into_while_it_streams(lab, release, is_by_hand):
    settings = lab.home / ".codex/config.toml"
    settings.write_text(settings.read_text() + "\n[tui]\nterminal_title = []\n")
    lab.model.on("^Write it out", [Say(SLOW_ANSWER + "The end.", 8)])
    lab.model.on("After the turn", [Say("Taken.")])
    codex = start_by_hand(open_agent(lab, "pi"), "Codex", "codex") if is_by_hand else open_agent(lab, "codex")
    codex.submit("Write it out")
    codex.pane.wait_for("Line 1 of")

    message = codex.send("After the turn", "--no-reply")

    wait_for(lambda: lab.mesh("show", message["id"])["status"] != "pending", "the mail to go")
    assert "The end." in codex.pane.text()
    codex.pane.wait_for("Taken.")


@pytest.mark.runtimes("pi")
def test_pi_replies_once_its_retries_are_over_and_takes_no_mail_between_them(lab, release):
    lab.model.on("First", [Fail(500, times=2), Say("DONE: one")])
    lab.model.on("Second", [Say("DONE: two")])
    pi = open_agent(lab, "pi")

    first, second = pi.send("First"), pi.send("Second")

    assert (reply_to(lab, first), reply_to(lab, second)) == ("DONE: one", "DONE: two")
    assert len(pi.all_prompts()) == 2


@pytest.mark.runtimes("pi")
def test_pi_does_not_reply_with_words_that_an_extension_makes_it_go_on_from(lab, release):
    lab.write(".pi/agent/extensions/check.ts", PI_GOES_ON)
    lab.model.on("Build it", [Say("DONE: too early")])
    lab.model.on("^Check it", [Say("FAIL: it is broken", 2)])
    pi = open_agent(lab, "pi")

    message = pi.send("Build it")

    assert reply_to(lab, message) == "FAIL: it is broken"


@pytest.mark.runtimes("pi")
@pytest.mark.delivery("native")
def test_pi_starts_a_new_conversation(lab, release):
    lab.model.on("Task", [Reply("DONE: ok")])
    pi = open_agent(lab, "pi")
    pi.ask("Task one")

    message = pi.send("Task two", "--fresh", "--wait")

    assert message["status"] == "completed"
    assert len(pi.all_prompts()) == 2
    assert "Task one" not in pi.pane.text()
