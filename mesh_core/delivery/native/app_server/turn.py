"""What the app server has said of one turn. Pure."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

_LIMITS = (
    *("usageLimitExceeded", "rateLimitExceeded"),
    *("apiKeySpendLimitExceeded", "projectSpendLimitExceeded", "organizationSpendLimitExceeded"),
)
_LONGEST_REASON = 200


@dataclass
class Turn:
    id: str
    ending: str = ""  # completed, interrupted or failed; empty while it runs
    prompt: str | None = None
    receipts: set[str] = field(default_factory=set)  # the ids that clients gave the prompts that it has taken
    commands: set[str] = field(default_factory=set)  # those that have begun and not ended
    usage: Counter[str] = field(default_factory=Counter)
    refusal: str = ""  # what a hook of the user's said against a prompt
    error: str = ""
    is_limited: bool = False

    def hear_item(self, item: Json, has_ended: bool) -> None:
        if item["type"] == "commandExecution" and has_ended:
            self.commands.discard(item["id"])
        elif item["type"] == "commandExecution":
            self.commands.add(item["id"])
        elif item["type"] == "userMessage" and has_ended:
            self.receipts.add(item.get("clientId") or "")
            self.prompt = text_of(item) if self.prompt is None else self.prompt

    def hear_hook(self, run: Json) -> None:
        if run["eventName"] == "userPromptSubmit" and run["status"] in ("blocked", "stopped"):
            self.refusal = _one_line(" ".join(entry["text"] for entry in run["entries"])) or "a hook blocked it"

    def spend(self, tokens: Json) -> None:
        """For one request to the model."""
        cached = tokens["cachedInputTokens"]
        self.usage.update(
            input_tokens=tokens["inputTokens"] - cached, cached_tokens=cached, output_tokens=tokens["outputTokens"]
        )

    def end(self, turn: Json) -> None:
        self.ending = turn["status"]
        if self.ending == "failed" and (error := turn.get("error")):
            self.error = _one_line(error["message"])
            self.is_limited = error.get("codexErrorInfo") in _LIMITS


def text_of(prompt: Json) -> str:
    return "".join(part["text"] for part in prompt["content"] if part["type"] == "text")


def _one_line(text: str) -> str:
    return " ".join(text.split())[:_LONGEST_REASON]
