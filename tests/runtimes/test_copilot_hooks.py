"""The scripts that Copilot's hooks run, on payloads and transcripts of the shape that it writes."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from mesh_core.fleet import hook_files
from mesh_core.fleet.unasked import UNASKED

HOOKS = Path(hook_files.__file__).with_name("hooks")
TIME = 1700000000000


def compact(document):
    return json.dumps(document, separators=(",", ":"), ensure_ascii=False)


def run(script, payload, *arguments):
    environment = {"PATH": os.defpath, "AGENT_MESH_SIGNAL": "cat"}
    command = ["sh", HOOKS / script, *arguments]
    return subprocess.check_output(command, input=compact(payload), env=environment, encoding="utf-8")


def is_allowed(command, tool="bash", **more):
    payload = {"hookName": "permissionRequest", "toolName": tool, "toolInput": {"command": command, **more}}
    return bool(run("copilot-allow/allow.sh", payload))


@pytest.mark.parametrize("command", [command for command in UNASKED if " " in command])
def test_each_reading_command_with_a_subcommand_is_allowed(command):
    assert is_allowed(command) and is_allowed(f"{command} m7k2q9 --lines=5")


@pytest.mark.parametrize(
    "command",
    [
        *("mesh-task run plan.toml", "agent-mesh logx", "agent-mesh close pi", "make; agent-mesh log"),
        *(f"agent-mesh log{rest}" for rest in (" > a", "; make", " && make", "\nmake", " $(make)", " `make`", " /a")),
        'echo ,"toolName":"bash","toolInput":{"command":"agent-mesh log"}',
    ],
)
def test_any_other_command_is_left_to_copilot(command):
    assert not is_allowed(command)


def test_another_tool_or_a_request_for_more_is_left_to_copilot():
    assert not is_allowed("agent-mesh log", tool="other") and not is_allowed("agent-mesh log", more=True)


def record(kind, agent=None, /, **data):
    of_a_subagent = {"agentId": agent} if agent else {}
    return compact({"type": kind, "data": data, **of_a_subagent, "id": "i", "timestamp": "t", "parentId": "p"})


PROMPT = record("user.message", content="Count")
THIS_HOOK = record("hook.start", hookType="agentStop", input={"timestamp": TIME})
SUBAGENT = record("subagent.started", "a", toolCallId="call_1")
SHELL = record("tool.execution_complete", result={"content": "<command started in background with shellId: 0>"})


@pytest.fixture
def turn_end(tmp_path):
    def signal_for(*records):
        transcript = tmp_path / "a 'b' 字.jsonl"
        transcript.write_text("".join(f"{line}\n" for line in records), encoding="utf-8")
        payload = {"sessionId": "s", "timestamp": TIME, "transcriptPath": str(transcript), "stopReason": "end_turn"}
        return json.loads(run("copilot/hook.sh", payload, "stop"))

    return signal_for


def test_the_answer_is_the_last_message_of_the_main_conversation_exactly(turn_end):
    answer = 'DONE: 共 42 行\n\\ %s & "},"id":"x"'
    said = [record("assistant.message", agent, content=text) for agent, text in ((None, answer), ("a", "Aside"))]

    assert turn_end(PROMPT, *said, THIS_HOOK) == {"sessionId": "s", "running": [], "content": answer}


def test_an_earlier_message_is_never_taken_for_the_answer(turn_end):
    earlier = record("assistant.message", content="Earlier")

    assert turn_end(earlier, PROMPT, THIS_HOOK)["content"] == ""
    assert turn_end(PROMPT, earlier)["content"] == "", "the transcript has not caught up"


def test_background_work_is_listed_until_it_ends(turn_end):
    ends = (
        record("subagent.completed", "a", toolCallId="call_1"),
        record("system.notification", kind={"type": "shell_completed", "shellId": "0"}),
    )

    assert sorted(turn_end(PROMPT, SUBAGENT, SHELL, THIS_HOOK)["running"]) == ["0", "call_1"]
    assert turn_end(PROMPT, SUBAGENT, SHELL, *ends, THIS_HOOK)["running"] == []


def test_a_subagents_prompt_is_no_signal():
    assert json.loads(run("copilot/hook.sh", {"prompt": "Hi"}, "prompt")) == {"prompt": "Hi"}
    assert run("copilot/hook.sh", {"prompt": "Hi", "parentAgentId": "s"}, "prompt") == ""
