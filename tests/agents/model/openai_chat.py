"""OpenAI Chat Completions, spoken by hermes, grok and opencode."""

import json
from collections.abc import Iterator

from tests.agents.model.script import Call, Fail
from tests.agents.model.wire import Answer, Conversation, Json, Part, Tokens, data, new_id, texts


def read(body: Json) -> Conversation:
    parts = []
    for message in body["messages"]:
        role, said = message["role"], texts(message.get("content"))
        if role == "assistant":
            parts.append(Part("assistant"))
        elif role == "tool":
            parts.append(Part("result", "\n".join(said)))
        else:
            parts += [Part("user" if role == "user" else "system", text) for text in said]
    functions = [tool["function"] for tool in body.get("tools") or () if "function" in tool]
    return Conversation(parts, {function["name"]: function.get("parameters", {}) for function in functions})


def _completion(kind: str, choice: Json, tokens: Tokens) -> Json:
    return {
        "id": "chatcmpl-scripted",
        "object": kind,
        "created": 0,
        "model": "scripted",
        "choices": [{"index": 0, "finish_reason": None, **choice}],
        "usage": {
            "prompt_tokens": tokens.input,
            "prompt_tokens_details": {"cached_tokens": tokens.cache_read},
            "completion_tokens": tokens.output,
            "completion_tokens_details": {"reasoning_tokens": tokens.reasoning},
            "total_tokens": tokens.input + tokens.output,
        },
    }


def _message(answer: Answer) -> Json:
    if not isinstance(answer, Call):
        return {"role": "assistant", "content": "".join(answer)}
    function = {"name": answer.tool, "arguments": json.dumps(answer.arguments)}
    call = {"index": 0, "id": new_id("call"), "type": "function", "function": function}
    return {"role": "assistant", "tool_calls": [call]}


def _finish(answer: Answer) -> Json:
    return {"finish_reason": "tool_calls" if isinstance(answer, Call) else "stop"}


def stream(answer: Answer, tokens: Tokens) -> Iterator[str]:
    deltas = [_message(answer)] if isinstance(answer, Call) else (_message([piece]) for piece in answer)
    for delta in deltas:
        yield data(_completion("chat.completion.chunk", {"delta": delta}, tokens))
    yield data(_completion("chat.completion.chunk", {"delta": {}, **_finish(answer)}, tokens))
    yield "data: [DONE]\n\n"


def whole(answer: Answer, tokens: Tokens) -> Json:
    return _completion("chat.completion", {"message": _message(answer), **_finish(answer)}, tokens)


def error(failure: Fail) -> Json:
    if failure.usage_limit:
        code, message = "insufficient_quota", "You exceeded your current quota."
    else:
        code, message = "server_error", "A scripted failure."
    return {"error": {"type": code, "code": code, "message": message}}
