"""Whether a summary says DONE or FAIL, in any of the ways that agents write those."""

import re

DONE, FAIL = "done", "fail"
_OPENING = re.compile(r"[\W_]*(?:(done)|fail(?:ed|ure)?)[\s*_`\])】]*(?:[:：]|[.!。]?\s*$)", re.IGNORECASE)


def verdict(summary: str) -> str:
    """DONE, FAIL, or an empty string."""
    found = _OPENING.match(summary[:200])
    return "" if not found else DONE if found[1] else FAIL
