"""Anthropic Messages, spoken by claude and pi."""

import json
from collections.abc import Iterator

from tests.agents.model.script import Call, Fail
from tests.agents.model.wire import Answer, Conversation, Json, Part, Tokens, event, new_id, texts


def read(body: Json) -> Conversation:
    parts = [Part("system", text) for text in texts(body.get("system"))]
    for message in body["messages"]:
        content = message["content"]
        blocks = () if isinstance(content, str) else content
        if message["role"] == "assistant":
            calls = [json.dumps(block["input"], ensure_ascii=False) for block in blocks if block["type"] == "tool_use"]
            parts.append(Part("assistant", "".join(texts(content) + calls)))
            continue
        for block in blocks:
            if block["type"] == "tool_result":
                parts.append(Part("result", "\n".join(texts(block.get("content")))))
        parts += [Part(message["role"], text) for text in texts(content)]
    return Conversation(parts, {tool["name"]: tool.get("input_schema", {}) for tool in body.get("tools", ())})


def _message(content: list[Json], stop_reason: str | None, tokens: Tokens) -> Json:
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": content,
        "stop_reason": stop_reason,
        "usage": {
            "input_tokens": tokens.uncached,
            "cache_creation_input_tokens": tokens.cache_written,
            "cache_read_input_tokens": tokens.cache_read,
            "output_tokens": tokens.output,
        },
    }


def _tool_use(call: Call) -> Json:
    return {"type": "tool_use", "id": new_id("toolu"), "name": call.tool, "input": call.arguments}


def stream(answer: Answer, tokens: Tokens) -> Iterator[str]:
    yield event("message_start", message=_message([], None, tokens))
    if isinstance(answer, Call):
        yield event("content_block_start", index=0, content_block={**_tool_use(answer), "input": {}})
        delta = {"type": "input_json_delta", "partial_json": json.dumps(answer.arguments)}
        yield event("content_block_delta", index=0, delta=delta)
    else:
        yield event("content_block_start", index=0, content_block={"type": "text", "text": ""})
        for piece in answer:
            yield event("content_block_delta", index=0, delta={"type": "text_delta", "text": piece})
    yield event("content_block_stop", index=0)
    stop_reason = "tool_use" if isinstance(answer, Call) else "end_turn"
    yield event("message_delta", delta={"stop_reason": stop_reason}, usage={"output_tokens": tokens.output})
    yield event("message_stop")


def whole(answer: Answer, tokens: Tokens) -> Json:
    if isinstance(answer, Call):
        return _message([_tool_use(answer)], "tool_use", tokens)
    return _message([{"type": "text", "text": "".join(answer)}], "end_turn", tokens)


def error(failure: Fail) -> Json:
    kind = "rate_limit_error" if failure.status == 429 else "api_error"
    message = "You have reached your usage limit." if failure.usage_limit else "A scripted failure."
    return {"type": "error", "error": {"type": kind, "message": message}}
