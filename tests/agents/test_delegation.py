"""Headless runs of the real programs, and a chain of delegation through them."""

import json
import re

import pytest

from mesh_core.base.workspace import Workspace
from mesh_core.delivery.headless.run_reply import NOT_NEEDED
from mesh_core.mail.store import MessageStore
from tests.agents.fleet import open_agent
from tests.agents.install import PINS
from tests.agents.lab import MESH
from tests.agents.model.script import USAGE_LIMIT, Call, Fail, Run, Say

pytestmark = pytest.mark.delivery("default")  # which makes no difference to a headless run


def configure_worker(lab, tool, *flags):
    table = f'[headless.worker]\nruntime = "{tool}"\nflags = {json.dumps(flags)}\n'
    lab.configure(table)


def ask_worker(lab, task):
    """The request, once it has been answered either way."""
    wait = ("--wait", "--timeout=170")  # OpenCode alone retries a usage limit for over a minute
    message = json.loads(lab.run(MESH, "send", "--json", "--from=operator", *wait, "worker", task).stdout)
    assert message["reply"], f"The run has not ended: {message}"
    return message


def is_limited(lab, message):
    store = MessageStore(Workspace(str(lab.workspace)))
    limited = store.get(message["reply"]["id"]).limited
    store.index.close()
    return limited


def distrust_the_workspace_in_codex(lab):
    settings = lab.home / ".codex/config.toml"
    settings.write_text(settings.read_text().partition("[projects.")[0])


@pytest.mark.parametrize("tool", PINS)
def test_a_headless_run_gets_the_whole_task_and_its_output_is_the_reply(lab, tool):
    configure_worker(lab, tool)
    lab.model.on("Review", [Say("沒有問題")])
    body = "--help\n$(touch ran) 'quoted' \"too\"\n第二行"

    message = lab.mesh("send", "--from=operator", "--to=worker", "--summary=Review", f"--body={body}", "--wait")

    assert (message["status"], message["reply"]["summary"]) == ("completed", "DONE: 沒有問題")
    [prompt] = lab.model.prompts(tool)
    assert body in prompt
    assert not (lab.workspace / "ran").exists()


@pytest.mark.parametrize("tool", ["claude", "codex", "pi", "gemini", "copilot", "cline"])
def test_a_headless_run_whose_model_refuses_it_is_a_fail_with_the_error(lab, tool):
    configure_worker(lab, tool)
    lab.model.on("Review", [Fail(400)])

    done = lab.run(MESH, "send", "--from=operator", "--to=worker", "--summary=Review", "--wait")

    assert done.returncode == 1
    assert re.search(r"FAIL: .*A scripted\s+failure", done.stdout + done.stderr, re.DOTALL)


WRITE = Call("Write", {"file_path": "made", "content": "x"})
PYTHON = Run('python3 -c \'open("made", "w")\'')
PATCH = Run("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: made\n+x\n*** End Patch\nEOF")


@pytest.mark.parametrize(
    ("tool", "call", "denied"),
    [
        ("claude", WRITE, "Write"),
        ("claude", PYTHON, "Bash (python3"),
        ("codex", Run("touch made"), "exec_command"),
        ("codex", PATCH, "apply_patch"),
        ("copilot", Run("touch made"), "bash"),
        ("copilot", Call("create", {"path": "made", "file_text": "x"}), "write"),
        ("gemini", Call("write_file", WRITE.arguments), "write_file"),
        ("gemini", Call("run_shell_command", {"command": "touch made"}), "run_shell_command"),
        ("grok", Call("write", WRITE.arguments), "write"),
        ("grok", PYTHON, "run_terminal_command"),
        ("hermes", Run("rm -rf build && touch made"), "terminal"),
        ("opencode", Call("bash", {"command": "touch ../project/made", "workdir": "../tmp"}), "bash"),
    ],
)
def test_a_run_that_is_denied_a_tool_fails_whatever_it_claims_and_the_fix_that_it_names_works(lab, tool, call, denied):
    distrust_the_workspace_in_codex(lab)
    hermes = json.loads((lab.home / ".hermes/config.yaml").read_text())
    lab.write(".hermes/config.yaml", json.dumps(hermes | {"approvals": {"timeout": 1}}))  # else it waits a minute
    configure_worker(lab, tool)
    lab.model.on("Make", [call, Say("DONE: I made the file")])

    refused = ask_worker(lab, "Make a file")

    assert refused["status"] == "failed" and not (lab.workspace / "made").exists()
    assert refused["reply"]["summary"].startswith(f"FAIL: the run was denied {denied}")

    configure_worker(
        lab, tool, re.search(r'Add "(.+?)" to flags under \[headless.worker]', refused["reply"]["summary"])[1]
    )

    assert ask_worker(lab, "Make it now")["reply"]["summary"] == "DONE: I made the file"
    assert (lab.workspace / "made").exists()


def test_a_run_that_says_it_did_not_need_the_denied_tool_is_done(lab):
    configure_worker(lab, "claude")
    lab.model.on("Review", [PYTHON, Say(f"DONE: I read it instead.\n\n{NOT_NEEDED}")])

    assert ask_worker(lab, "Review")["status"] == "completed"
    assert NOT_NEEDED in lab.model.prompts("claude")[0]


@pytest.mark.parametrize("tool", ["gemini"])
def test_a_run_in_an_untrusted_folder_names_a_fix_that_works(lab, tool):
    (lab.home / ".gemini/trustedFolders.json").unlink()
    configure_worker(lab, tool)

    configure_worker(lab, tool, re.search(r'Add "(.+?)"', ask_worker(lab, "Review")["reply"]["summary"])[1])

    assert ask_worker(lab, "Review it now")["status"] == "completed"


def test_codex_outside_git_names_a_fix_that_works(lab):
    distrust_the_workspace_in_codex(lab)
    lab.output("rm", "-rf", ".git")
    configure_worker(lab, "codex")

    key, table = re.search(r"set (.+) under (\S+)\.", ask_worker(lab, "Review")["reply"]["summary"]).groups()
    lab.configure(f'[headless.worker]\nruntime = "codex"\n{table}\n{key}\n')

    assert ask_worker(lab, "Review it now")["status"] == "completed"


@pytest.mark.parametrize("tool", ["claude", "grok", "copilot", "kilo"])
def test_a_run_may_look_at_the_mesh_unasked_but_not_answer_for_itself(lab, tool):
    configure_worker(lab, tool)
    lab.model.on("Look", [Run("mesh-status"), Run("mesh-task list"), Say("DONE: looked")])
    lab.model.on(r"mesh (\w+) .*Answer", lambda match: [Run(f"mesh-reply {match[1]} DONE")])

    assert ask_worker(lab, "Look")["reply"]["summary"] == "DONE: looked"
    assert "No plans" in lab.model.results(tool)[1]
    assert ask_worker(lab, "Answer")["status"] == "failed"


@pytest.mark.parametrize("tool", PINS)
def test_a_usage_limit_is_known_by_the_runtimes_own_sign(lab, tool):
    configure_worker(lab, tool)
    lab.model.on("Review", [USAGE_LIMIT])
    lab.model.on("Explain", [Say("FAIL: test_quota.py says: You've hit your usage limit (429)")])

    limited, ordinary = ask_worker(lab, "Review"), ask_worker(lab, "Explain")

    assert [(sent["status"], is_limited(lab, sent)) for sent in (limited, ordinary)] == [
        ("failed", True),
        ("failed", False),
    ]


@pytest.mark.parametrize("tool", ["hermes"])
def test_a_fail_after_the_runtimes_warning_is_a_fail(lab, tool):
    settings = json.loads((lab.home / ".hermes/config.yaml").read_text())
    del settings["security"]  # so that it warns of the scanner that it lacks
    lab.write(".hermes/config.yaml", json.dumps(settings))
    configure_worker(lab, tool)
    lab.model.on("Test", [Say("FAIL: the tests are red")])

    assert re.match(r"FAIL: the tests are red\s+⚠", ask_worker(lab, "Test")["reply"]["summary"])


@pytest.mark.parametrize(
    ("tool", "flags", "reply"),
    [
        ("claude", ["--output-format", "text"], "DONE: fine"),
        ("claude", ["--output-format", "json"], 'DONE: {"'),
        ("claude", ["--verbose"], "DONE: fine"),
        ("gemini", ["-o", "text"], "DONE: fine"),
        ("grok", ["--output-format=plain"], "DONE: fine"),
    ],
)
def test_the_users_own_output_flags_are_kept(lab, tool, flags, reply):
    configure_worker(lab, tool, *flags)
    lab.model.on("Review", [Say("fine")])

    assert ask_worker(lab, "Review")["reply"]["summary"].startswith(reply)


@pytest.mark.delivery("native", "typed")
def test_claude_delegates_to_codex_which_delegates_to_a_headless_pi(lab):
    configure_worker(lab, "pi")
    claude, codex = open_agent(lab, "claude"), open_agent(lab, "codex")

    def pass_the_answer_back(match):
        request = re.match(r"\[mesh (\w+)", lab.model.prompts("codex")[0])[1]
        return [Run(f"mesh-reply {request} 'DONE: pi says {match[1]}'")]

    lab.model.on("^Find the answer", [Run("mesh-send codex 'Ask the worker'")], runtime="claude")
    lab.model.on("Ask the worker", [Run("mesh-send worker 'Multiply 6 by 7'")], runtime="codex")
    lab.model.on("Multiply 6 by 7", [Say("42")], runtime="pi")
    lab.model.on(r"from worker\] DONE: (\d+)", pass_the_answer_back, runtime="codex")

    claude.submit("Find the answer")
    claude.wait_for_prompt(lambda prompt: "DONE: pi says 42" in prompt)

    assert [len(claude.all_prompts()), len(codex.all_prompts()), len(lab.model.prompts("pi"))] == [2, 2, 1]
    first, second = (re.match(r"\[mesh (\w+)", lab.model.prompts(tool)[0])[1] for tool in ("codex", "pi"))
    tree = lab.mesh("trace", second)
    [child] = tree["children"]
    assert [(sent["id"], sent["from"], sent["to"], sent["depth"], sent["status"]) for sent in (tree, child)] == [
        (first, claude.id, codex.id, 1, "completed"),
        (second, codex.id, "worker", 2, "completed"),
    ]
