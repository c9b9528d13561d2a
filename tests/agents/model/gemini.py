"""Gemini's generateContent, spoken by gemini."""

import json
from collections.abc import Iterator

from tests.agents.model.script import Call, Fail
from tests.agents.model.wire import Answer, Conversation, Json, Part, Tokens, data, texts


def read(body: Json) -> Conversation:
    parts = [Part("system", text) for text in texts(body.get("systemInstruction", {}).get("parts"))]
    for content in body["contents"]:
        if content.get("role") == "model":
            parts.append(Part("assistant"))
            continue
        for part in content["parts"]:
            if "functionResponse" in part:
                response = part["functionResponse"]["response"]
                parts.append(Part("result", response.get("output") or json.dumps(response)))
        parts += [Part("user", text) for text in texts(content["parts"])]
    tools = {
        function["name"]: function.get("parametersJsonSchema", {})
        for tool in body.get("tools", ())
        for function in tool.get("functionDeclarations", ())
    }
    wanted = body.get("generationConfig", {}).get("responseMimeType")
    return Conversation(parts, tools, structured=wanted == "application/json")


def _candidate(part: Json, tokens: Tokens, **finish: str) -> Json:
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, **finish}],
        "usageMetadata": {
            "promptTokenCount": tokens.input,
            "cachedContentTokenCount": tokens.cache_read,
            "candidatesTokenCount": tokens.said,
            "thoughtsTokenCount": tokens.reasoning,
            "totalTokenCount": tokens.input + tokens.output,
        },
    }


def stream(answer: Answer, tokens: Tokens) -> Iterator[str]:
    if isinstance(answer, Call):
        yield data(whole(answer, tokens))
        return
    for piece in answer:
        yield data(_candidate({"text": piece}, tokens))
    yield data(whole([], tokens))


def whole(answer: Answer, tokens: Tokens) -> Json:
    if isinstance(answer, Call):
        function = {"name": answer.tool, "args": answer.arguments}
        return _candidate({"functionCall": function}, tokens, finishReason="STOP")
    return _candidate({"text": "".join(answer)}, tokens, finishReason="STOP")


def error(failure: Fail) -> Json:
    status = "RESOURCE_EXHAUSTED" if failure.status == 429 else "INTERNAL"
    error = {"code": failure.status, "status": status, "message": "A scripted failure."}
    if failure.usage_limit:
        violation = {"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}
        error["message"] = "You exceeded your current quota."
        error["details"] = [{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]}]
    return {"error": error}
