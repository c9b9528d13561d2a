"""The scripted model itself, over HTTP in each wire format. The other tests trust its log."""

import json
import urllib.error
import urllib.request

import pytest

from tests.agents.model.model import Model
from tests.agents.model.script import Call, Fail, Reply, Run, Say, Think, written_in
from tests.agents.model.server import serve

SCHEMA = {"properties": {"command": {}}}
TOOLS = ("bash", "read")


def anthropic(prompt, results):
    messages = [{"role": "user", "content": prompt}]
    for result in results:
        block = {"type": "tool_result", "content": result}
        messages += [{"role": "assistant", "content": []}, {"role": "user", "content": [block]}]
    tools = [{"name": name, "input_schema": SCHEMA} for name in TOOLS]
    return "v1/messages", {"system": "Be brief.", "messages": messages, "tools": tools, "stream": True}


def responses(prompt, results):
    items = [{"role": "user", "content": prompt}]
    for result in results:
        items += [{"type": "function_call"}, {"type": "function_call_output", "output": result}]
    tools = [{"name": name, "parameters": SCHEMA} for name in TOOLS]
    return "v1/responses", {"instructions": "Be brief.", "input": items, "tools": tools, "stream": True}


def chat(prompt, results):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": prompt}]
    for result in results:
        messages += [{"role": "assistant"}, {"role": "tool", "content": result}]
    tools = [{"function": {"name": name, "parameters": SCHEMA}} for name in TOOLS]
    return "v1/chat/completions", {"messages": messages, "tools": tools, "stream": True}


def gemini(prompt, results):
    contents = [{"role": "user", "parts": [{"text": prompt}]}]
    for result in results:
        part = {"functionResponse": {"response": {"output": result}}}
        contents += [{"role": "model", "parts": []}, {"role": "user", "parts": [part]}]
    tools = [{"functionDeclarations": [{"name": name, "parametersJsonSchema": SCHEMA} for name in TOOLS]}]
    body = {"systemInstruction": {"parts": [{"text": "Be brief."}]}, "contents": contents, "tools": tools}
    return "models/scripted:streamGenerateContent?alt=sse", body


@pytest.fixture
def model(tmp_path):
    return Model(tmp_path / "log.jsonl")


@pytest.fixture(params=[anthropic, responses, chat, gemini])
def ask(request, model):
    def ask(prompt, *results, **changes):
        path, body = request.param(prompt, results)
        with urllib.request.urlopen(f"{url}/agent/{path}", json.dumps(body | changes).encode()) as response:
            return response.read().decode()

    with serve(model) as url:
        yield ask


def test_a_turn_goes_through_its_script_and_is_logged_once(model, ask):
    model.on(r"task (\d)", lambda match: [Run(f"make {match[1]}"), Call("read"), Say("Finished")])

    assert "make 7" in ask("task 7")
    assert '"read"' in ask("task 7", "made")
    assert "Finished" in ask("task 7", "made", "text")
    assert (model.prompts("agent"), model.results("agent")) == (["task 7"], ["made", "text"])
    assert [json.loads(line)["system"] for line in model.log_file.open()] == ["Be brief."] * 3


def test_a_prompt_submitted_twice_is_logged_twice_and_takes_the_next_script(model, ask):
    model.on("again", [Say("first")], [Say("later")])
    model.on("again", [Say("for another")], runtime="other")

    assert "first" in ask("again")
    assert "later" in ask("again")
    assert "later" in ask("again")
    assert model.prompts("agent") == ["again"] * 3


def test_a_retry_after_an_error_is_not_a_second_prompt(model, ask):
    model.on("flaky", [Fail(429, times=1), Say("recovered")])

    with pytest.raises(urllib.error.HTTPError, match="429"):
        ask("flaky")
    assert "recovered" in ask("flaky")
    assert model.prompts("agent") == ["flaky"]


def test_a_request_on_the_side_is_neither_scripted_nor_logged(model, ask):
    assert "scripted words" not in ask("Give this a title: <<say scripted words>>", tools=[])
    assert model.requests == []


def test_a_prompt_can_spell_out_its_script():
    prompt = 'do <<think 2>> <<run ls > a>> <<call read {"path": "a"}>> and <<reply DONE: x>>'

    assert written_in(prompt) == [Think(2), Run("ls > a"), Call("read", {"path": "a"}), Reply("DONE: x")]


@pytest.mark.parametrize("command", ["mesh-reply m1", "'/a b/mesh-reply' m1"])
@pytest.mark.parametrize("lead", ["when finished run", "then"])
def test_a_reply_runs_the_command_as_the_prompt_gives_it(lead, command):
    prompt = f"[mesh m1 from a] run: this | note: n.md | {lead}: {command} 'DONE: ...' [end]"

    assert Reply("FAIL: no").as_run(prompt) == Run(f"{command} 'FAIL: no'")
