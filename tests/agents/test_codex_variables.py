"""A Codex whose commands get only some of its variables."""

import pytest

from tests.agents.fleet import open_agent
from tests.agents.lab import wait_for
from tests.agents.model.script import Reply, Run, Say

POLICIES = {
    "core": 'inherit = "core"',
    "none": 'inherit = "none"',
    "include_only": 'include_only = ["HOME", "MINE"]',
    "exclude": 'exclude = ["AGENT_*", "TMUX*", "PATH", "SCRIPTED_*"]',
    "filters": 'filters = { HOME = "include", MINE = "include" }',
}
SEND = 'mesh-send --no-reply operator "mine=$MINE key=$SCRIPTED_KEY last=${PATH##*:}"'


def restrict(lab, policy, own=""):
    settings = lab.home / ".codex/config.toml"
    tables = f'\n[shell_environment_policy]\n{policy}\n[shell_environment_policy.set]\nMINE = "kept"\n{own}\n'
    settings.write_text(settings.read_text() + tables)


def sent(lab):
    def found():
        return [one for one in lab.mesh("inbox", "--keep")["messages"] if one["summary"].startswith("mine=")]

    return wait_for(found, "the agent's own message")[0]


@pytest.mark.parametrize("policy", POLICIES)
def test_it_is_known_as_the_sender_and_the_users_policy_still_holds(lab, policy):
    restrict(lab, POLICIES[policy])
    lab.model.on("Tell me", [Run(SEND), Reply("DONE: told")])
    codex = open_agent(lab, "codex")

    message = codex.send("Tell me")

    reply = wait_for(lambda: lab.mesh("show", message["id"])["reply"], "a reply")
    assert (lab.mesh("show", message["id"])["via"], reply["from"]) == (lab.via("codex"), codex.id)
    told = sent(lab)
    assert told["from"] == codex.id
    assert told["summary"].startswith("mine=kept key= ")


@pytest.mark.delivery("typed")
def test_a_path_that_the_user_sets_follows_the_meshs_commands(lab):
    restrict(lab, POLICIES["none"], own=f'PATH = "{lab.bin}:/their/own"')
    lab.model.on("Tell me", [Run(SEND), Reply("DONE: told")])

    open_agent(lab, "codex").send("Tell me")

    assert sent(lab)["summary"] == "mine=kept key= last=/their/own"


@pytest.mark.delivery("default")
def test_a_headless_run_is_known_as_the_sender_too(lab):
    restrict(lab, POLICIES["none"])
    lab.configure('[headless.builder]\nruntime = "codex"\n')
    lab.model.on("Tell me", [Run(SEND), Say("DONE: told")])

    lab.mesh("send", "--from", "operator", "builder", "Tell me")

    assert sent(lab)["from"] == "builder"
