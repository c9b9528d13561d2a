"""OpenAI Responses, spoken by codex."""

import json
import time
from collections.abc import Iterator

from tests.agents.model.script import Call, Fail
from tests.agents.model.wire import Answer, Conversation, Json, Part, Tokens, event, new_id, texts


def read(body: Json) -> Conversation:
    parts = [Part("system", text) for text in texts(body.get("instructions"))]
    for item in body["input"]:
        if "output" in item:
            parts.append(Part("result", "\n".join(texts(item["output"]))))
        elif item.get("role") in ("system", "developer"):
            parts += [Part("system", text) for text in texts(item.get("content"))]
        elif item.get("role") == "user":
            parts += [Part("user", text) for text in texts(item["content"])]
        else:
            parts.append(Part("assistant"))
    tools = {tool["name"]: tool.get("parameters", {}) for tool in body.get("tools", ()) if "name" in tool}
    return Conversation(parts, tools, structured="format" in (body.get("text") or {}))


def _item(answer: Answer) -> Json:
    if not isinstance(answer, Call):
        content = [{"type": "output_text", "text": "".join(answer)}]
        return {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}
    namespace, _, name = answer.tool.rpartition(".")
    return {
        "type": "function_call",
        "id": new_id("fc"),
        "call_id": new_id("call"),
        "name": name,
        "arguments": json.dumps(answer.arguments),
        **({"namespace": namespace} if namespace else {}),
    }


def _response(tokens: Tokens, *output: Json) -> Json:
    usage = {
        "input_tokens": tokens.input,
        "input_tokens_details": {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_written},
        "output_tokens": tokens.output,
        "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
        "total_tokens": tokens.input + tokens.output,
    }
    return {"id": new_id("resp"), "output": list(output), "usage": usage}


def stream(answer: Answer, tokens: Tokens) -> Iterator[str]:
    response = _response(tokens)
    yield event("response.created", response=response)
    if isinstance(answer, Call):
        item = _item(answer)
    else:
        item = _item([])
        yield event("response.output_item.added", output_index=0, item=item)
        for piece in answer:
            item["content"][0]["text"] += piece
            yield event("response.output_text.delta", item_id=item["id"], content_index=0, delta=piece)
    yield event("response.output_item.done", output_index=0, item=item)
    yield event("response.completed", response={**response, "output": [item]})


def whole(answer: Answer, tokens: Tokens) -> Json:
    return _response(tokens, _item(answer))


def error(failure: Fail) -> Json:
    if failure.usage_limit:
        resets_at = int(time.time()) + 3600
        return {"error": {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": resets_at}}
    return {"error": {"type": "server_error", "message": "A scripted failure."}}
