"""What a real agent adds to its commands' variables does not reach a fleet that it starts."""

import json
import sys
from pathlib import Path

import pytest

from agent_mesh import AGENTS
from mesh_core.fleet import agent_only, handed_variables
from tests.agents.fleet import open_agent
from tests.agents.install import PINS
from tests.agents.lab import wait_for
from tests.agents.model.script import Run, Say

RESETTING_PATH = {row.tool for row in AGENTS if row.resets_path}
SAVE = "import json, os; json.dump(dict(os.environ), open('draft', 'w')); os.rename('draft', 'variables.json')"


@pytest.mark.delivery("typed")
@pytest.mark.parametrize("tool", PINS)
def test_every_variable_that_it_sets_is_known_as_an_agents(lab, tool):
    agent = open_agent(lab, tool)
    # It takes the place of a command that runs unasked. Where PATH is reset, a delivery would write that anew.
    [folder] = [lab.bin] if tool in RESETTING_PATH else lab.home.glob(".local/state/agent-mesh/*/bin")
    (folder / "mesh-status").write_text(f"#!{sys.executable}\n{SAVE}\n")
    (folder / "mesh-status").chmod(0o755)
    lab.model.on("Look", [Run("mesh-status"), Say("Seen.")])

    agent.send("Look", "--no-reply")

    saved = lab.workspace / "variables.json"
    wait_for(saved.exists, "its command to run")
    pid = agent.pane.tmux("display-message", "-p", "-t", agent.pane.id, "#{pane_pid}").strip()
    given = dict(entry.partition("=")[::2] for entry in Path(f"/proc/{pid}/environ").read_text().split("\0"))
    as_outside = {name: value for name, value in json.loads(saved.read_text()).items() if "AGENT_MESH" not in name}
    passed_on = agent_only.without_them(as_outside)
    leaked = {name: passed_on[name] for name in handed_variables.names(passed_on) if passed_on[name] != given.get(name)}
    leaked.pop("PATH", None)
    assert not leaked, json.dumps(leaked)
