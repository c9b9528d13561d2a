"""A team whose workers are real agents on two hosts, with a real sshd between them."""

import pytest

from tests.agents import test_remote
from tests.agents.lab import MESH
from tests.agents.model.script import Reply, Run
from tests.agents.test_plans import command, outcomes, step, write_plan

laptop, ssh = test_remote.laptop, test_remote.ssh


@pytest.mark.delivery("default")
def test_sandboxed_codex_behind_a_forced_command_is_reviewed_by_claude_here_and_merged(laptop, lab, ssh):
    grant = ("--remote", "laptop", "--accept", "codex", "--allow-commands")
    ssh.force_command(MESH, "link", "--workspace", lab.workspace, *grant)
    (laptop.workspace / "base.txt").write_text("base\n")
    laptop.output("git", "add", "base.txt")
    laptop.output("git", "commit", "-m", "Base")
    lab.model.on(r"\] Do port", [Run("sed s/base/ported/ base.txt > port.txt; touch ~/escaped"), Reply("DONE: ok")])
    laptop.model.on(r"\] Review step port", [Run("cat port.txt"), Reply("DONE: approved")])
    plan = write_plan(laptop, step("port", "codex@box", check="grep ported port.txt", review="claude"))

    team = command(
        laptop, "team", "start", "port", "--workers=claude,codex@box", "--worktree", "--plan", plan, "--wait"
    )

    assert outcomes(team["plan"]) == {"port": ("completed", 1, "port-worker-2")}
    assert "ported" in laptop.model.results("claude")[0] and not (lab.home / "escaped").exists()
    assert command(laptop, "team", "merge")["steps"] == ["port"]
    assert (laptop.workspace / "port.txt").read_text() == "ported\n"
    assert command(laptop, "team", "stop")["kept"] == [] and not lab.output("git", "branch", "--list", "mesh/*")
