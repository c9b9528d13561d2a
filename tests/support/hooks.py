"""Turn signals from a stand-in, through the real hook."""

import json


def signal(agent, **payload):
    done = agent.run("sh", "-c", 'printf %s "$0" | "$AGENT_MESH_SIGNAL"', json.dumps(payload))
    assert (done.code, done.out, done.err) == (0, "", "")


def turn(agent, text, answer, **more):
    """The agent's hooks report a whole turn about the prompt that holds this text."""
    signal(agent, prompt=agent.wait_for_prompt(text))
    signal(agent, answer=answer, **more)
