"""Finding the steps in a planner's reply. The dispatcher does this, so the work is bounded whatever the reply is."""

import re
import sys
from collections.abc import Iterator
from itertools import islice

from mesh_core.base.errors import MeshError
from mesh_core.work.plans import planfile
from mesh_core.work.plans.planfile import ParsedPlan

_LONGEST_ANSWER = 300_000  # characters of steps from a planner, which the dispatcher parses
_MOST_FENCES = 200_000
_MOST_KEY_PARTS = 32  # tomllib's time grows with the square of a dotted key's length
_FENCE = re.compile(r"^[ \t]*+(`{3,}+)[ \t]*+(\w*+)[ \t]*+$", re.MULTILINE)
_KEY_PART = r"""[A-Za-z0-9_-]++|"(?:[^"\\\n]|\\.)*"|'[^'\n]*+'"""
_LONG_DOTTED_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{_MOST_KEY_PARTS}}}")
_STEPS = re.compile(r"\[\[\s*steps\s*\]\]|\bsteps\s*=|\{\s*\"|\[\s*\{")


def parse(text: str, most_steps: int = sys.maxsize) -> ParsedPlan:
    """The steps in a planner's reply, which may have words or a fence around them."""
    blocks_with_steps = [block for block in _fenced_blocks(text) if _STEPS.search(block)]
    text = blocks_with_steps[-1] if blocks_with_steps else text
    if not (start := _STEPS.search(text)):
        raise MeshError("it holds no steps, in TOML or in JSON.")
    text = text[start.start() :]
    is_json = planfile.is_json(text)
    if is_json:
        last_bracket = max(text.rfind("]"), text.rfind("}"))
        text = text[: last_bracket + 1]
    if len(text) > _LONGEST_ANSWER:
        raise MeshError(f"its steps take more than {_LONGEST_ANSWER:,} characters. Put long instructions in files.")
    if not is_json and _LONG_DOTTED_KEY.search(text):
        raise MeshError(f"it joins more than {_MOST_KEY_PARTS} words with dots, as no key of a plan does. Use JSON.")
    return planfile.parse(text, most_steps)


def _fenced_blocks(text: str) -> Iterator[str]:
    """What lies between a fence and the next bare one of its length. A fence that is never closed opens nothing."""
    fences = list(islice(_FENCE.finditer(text), _MOST_FENCES + 1))
    if len(fences) > _MOST_FENCES:
        raise MeshError(f"it has more than {_MOST_FENCES:,} code fences. Answer with the steps alone.")
    last_closing = {fence[1]: fence.start() for fence in fences if not fence[2]}
    opening = None
    for fence in fences:
        ticks, language = fence.groups()
        if not opening:
            opening = fence if last_closing.get(ticks, -1) > fence.start() else None
        elif ticks == opening[1] and not language:
            yield text[opening.end() + 1 : fence.start()]
            opening = None
