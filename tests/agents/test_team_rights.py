"""What a team's workers may write, on the real programs."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.agents.lab import wait_for
from tests.agents.model.script import Call, Reply, Run, Say
from tests.agents.pane import Pane
from tests.agents.test_delegation import distrust_the_workspace_in_codex
from tests.agents.test_first_try import amend
from tests.agents.test_plans import command


def writes(tool, path):
    if tool == "codex":
        return Run(f"apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {path}\n+new\n*** End Patch\nEOF")
    if tool == "copilot":
        return Call("create", {"path": str(path), "file_text": "new\n"})
    name = {"claude": "Write", "gemini": "write_file", "grok": "write"}[tool]
    return Call(name, {"file_path": str(path), "content": "new\n"})


@pytest.mark.delivery("default")
@pytest.mark.parametrize("tool", ["claude", "codex", "gemini", "grok", "copilot"])
def test_a_headless_worker_writes_only_with_allow_edits_and_only_in_its_worktree(lab, tool):
    distrust_the_workspace_in_codex(lab)

    def run_in_a_new_team(name, *options):
        [worker] = command(lab, "team", "start", name, "--workers", tool, "--headless", "--worktree", *options)[
            "workers"
        ]
        worktree = Path(worker["worktree"])
        if tool == "copilot":  # its tool makes no folders
            (worktree / "src").mkdir()
        files = (worktree / "src/.made", worktree / "../escaped")
        lab.model.on(f"Write for {name}", [*(writes(tool, file) for file in files), Say("DONE: written")])
        sent = lab.run(lab.agent_mesh, "send", "--json", "--from=operator", "--wait", worker["id"], f"Write for {name}")
        return [file.exists() for file in files], json.loads(sent.stdout)["reply"]["summary"]

    written, reply = run_in_a_new_team("plain")
    assert written == [False, False] and "start it with --allow-edits" in reply

    written, reply = run_in_a_new_team("allowed", "--allow-edits")
    assert written == [True, False] and "--allow-edits" not in reply


START = ("team", "start", "fix", "--workers", "codex", "--worktree")


def start_and_trust(lab):
    """The person reads the dialog in what the start prints, and answers it. Returns the worker."""
    printed = lab.home / "printed"
    with printed.open("w") as file:
        start = subprocess.Popen(
            [lab.agent_mesh, *START], env=lab.environment, cwd=lab.workspace, stdout=file, stderr=file
        )
    wait_for(lambda: "Trust and continue" in printed.read_text() or start.poll() is not None, "the dialog")
    assert start.poll() is None, printed.read_text()
    assert "trust_level" not in (lab.home / ".codex/config.toml").read_text()
    [worker] = command(lab, "team", "status", "fix")["workers"]
    Pane(lab, lab.mesh("discover")["socket"], worker["pane"]).press("Enter")
    assert start.wait(60) == 0, printed.read_text()
    return worker


def ask(lab, worker, *actions):
    lab.model.on(r"\[mesh (\w+) from operator\] Work", *actions)
    reply = lab.mesh("send", "--from=operator", "--wait", worker["id"], "Work")["reply"]
    assert (reply["summary"], reply["automatic"]) == ("DONE: worked", False)


def by_mcp(script):
    return lambda match: [Run(script), Call("mcp__agent_mesh.reply", {"message": match[1], "summary": "DONE: worked"})]


def own_roots(lab):
    (lab.home / "own").mkdir()
    return f'\n[sandbox_workspace_write]\nwritable_roots = ["{lab.home}/own"]\n'


TOUCH = "touch made ~/own/made ~/made"


def touched(lab, worker):
    return [(folder / "made").exists() for folder in (Path(worker["worktree"]), lab.home / "own", lab.home)]


def test_codex_asks_for_trust_and_then_replies_from_its_worktree_and_has_its_own_roots(lab):
    distrust_the_workspace_in_codex(lab)
    amend(lab, ".codex/config.toml", after=own_roots(lab))

    worker = start_and_trust(lab)

    ask(lab, worker, [Run(TOUCH), Reply("DONE: worked")])
    assert touched(lab, worker) == [True, True, False]


@pytest.mark.delivery("default")
def test_the_roots_in_a_profile_are_kept_too(lab):
    distrust_the_workspace_in_codex(lab)
    lab.write(".codex/mine.config.toml", own_roots(lab))
    lab.configure('[runtimes.codex]\nflags = ["--profile", "mine"]')

    worker = start_and_trust(lab)

    ask(lab, worker, by_mcp(TOUCH))
    assert touched(lab, worker) == [True, True, False]


def test_a_read_only_codex_starts_in_a_worktree_and_stays_read_only(lab):
    amend(lab, ".codex/config.toml", before='sandbox_mode = "read-only"\n', after=own_roots(lab))

    [worker] = command(lab, *START)["workers"]

    ask(lab, worker, by_mcp(TOUCH))
    assert touched(lab, worker) == [False, False, False]
