"""Reading a plan as a person or a planner wrote it, and checking it whole. Every fault is reported at once."""

import graphlib
import json
import re
import sys
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from mesh_core.base import schema
from mesh_core.base.errors import MeshError, suggest
from mesh_core.fleet.addresses import ANYONE as ANYONE
from mesh_core.fleet.addresses import pick
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.work.plans.plan import PlanHeader
from mesh_core.work.plans.step import Step, is_internal
from mesh_core.work.plans.terms import REVIEW_ROUNDS, Review

_LONGEST_ID = 64
_MOST_NAMES = 10  # in a step's `to`, and in its `review`
_MOST_REVIEW_ROUNDS = 20
_SHOWN_FAULTS = 20
_JSON = re.compile(r"\s*(\{|\[\s*[{\]])")

# Says what is wrong with an address, or nothing.
AddressCheck = Callable[[str], str]


@dataclass(frozen=True)
class WrittenStep:
    id: str
    action: str
    body: str = ""
    to: tuple[str, ...] = ()
    dependencies: tuple[str, ...] = ()
    check: str = ""
    review: tuple[str, ...] = ()
    review_rounds: int = REVIEW_ROUNDS
    timeout_seconds: float = 0.0
    fresh: bool = False


@dataclass(frozen=True)
class WrittenPlan:
    steps: tuple[Any, ...] = ()
    name: str = PlanHeader.name
    planner: str = PlanHeader.planner
    retries: int = PlanHeader.retries
    backoff_seconds: float = PlanHeader.backoff_seconds
    timeout_seconds: float = PlanHeader.timeout_seconds
    agents_per_runtime: int = PlanHeader.agents_per_runtime
    setup: str = ""
    check: str = ""

    def __post_init__(self) -> None:
        for name in ("setup", "check"):
            if "\0" in getattr(self, name):
                raise ValueError(f"{name} holds a NUL character, which no command can. Remove it.")
        if not 0 <= self.retries <= 10:
            raise ValueError("retries must be from 0 to 10.")
        for name in ("backoff_seconds", "timeout_seconds", "agents_per_runtime"):
            if getattr(self, name) <= 0:
                raise ValueError(f"{name} must be more than 0.")


@dataclass(frozen=True)
class ParsedPlan:
    settings: dict[str, Any] = field(default_factory=dict)  # fields of a `PlanHeader`
    steps: tuple[Step, ...] = ()
    checks: dict[str, str] = field(default_factory=dict)
    faults: tuple[str, ...] = ()  # of single steps; `validate` reports them with the rest
    reviews: dict[str, Review] = field(default_factory=dict)
    setup: str = ""
    check: str = ""  # of the whole result

    @property
    def first_command(self) -> str:
        """Words for a refusal, such as `step 2 has a check`. Empty if the plan has no command."""
        if self.checks:
            return f"step {next(iter(self.checks))} has a check"
        if self.check:
            return "the plan has a check"
        return "the plan has a setup" if self.setup else ""


def is_json(text: str) -> bool:
    """By how it opens. Any other text is taken for TOML."""
    return bool(_JSON.match(text))


def parse(text: str, most_steps: int = sys.maxsize) -> ParsedPlan:
    """TOML or JSON. Numbers with a point are kept as written, so that steps 1.1 and 1.10 stay apart."""
    try:
        if is_json(text):
            table = json.loads(text, parse_float=_Decimal, object_pairs_hook=_without_repeats)
        else:
            table = tomllib.loads(text, parse_float=_Decimal)
    except json.JSONDecodeError as error:
        raise MeshError(f"it is not valid JSON: {error}. Correct that line.") from None
    except (ValueError, RecursionError) as error:
        raise MeshError(f"it is not valid TOML: {error}. Correct that line.") from None
    try:
        return from_table({"steps": table} if isinstance(table, list) else table, most_steps)
    except (ValueError, OverflowError, RecursionError):
        raise MeshError("it holds a number that is too large, or a value nested too deeply. Correct that.") from None


class _Decimal(str):
    """A number with a point, as it was written."""


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise MeshError(f"the key {key!r} is given twice in one object. Keep one.")
    return dict(pairs)


def _tidied(table: dict[str, Any]) -> dict[str, Any]:
    """Without the keys that are null, as JSON leaves one out, and with decimals as numbers, unless they are ids."""
    given = {key: value for key, value in table.items() if value is not None}
    return {key: float(value) if isinstance(value, _Decimal) and key != "id" else value for key, value in given.items()}


def as_id(value: object) -> object:
    """Numbers are ids too, and an accent is the same however the keyboard composed it."""
    if type(value) not in (int, str, _Decimal):
        return value
    text = str(value).strip()
    could_be_an_id = len(text) <= 4 * _LONGEST_ID  # the time to normalize a run of accents grows with its square
    return unicodedata.normalize("NFC", text) if could_be_an_id else text


def from_table(table: dict[str, Any], most_steps: int = sys.maxsize) -> ParsedPlan:
    if isinstance(table.get("steps"), dict):
        raise MeshError("steps must be a list. Open each step with [[steps]], in double brackets, and give it an id.")
    if isinstance(table.get("steps"), list):
        _refuse_too_many(len(table["steps"]), most_steps)
    written = schema.build(WrittenPlan, _tidied(table))
    steps, checks, reviews, faults = [], dict[str, str](), dict[str, Review](), []
    for number, row in enumerate(written.steps, 1):
        name = as_id(row.get("id")) if isinstance(row, dict) else None
        named = name if isinstance(name, str) else ""
        try:
            step, check, review = _step(row)
        except MeshError as error:
            faults.append(f"step {named or f'number {number}'}: {error}")
            step, check, review = Step(named, ""), "", None  # so that its dependents are not blamed too
        if step.id:
            steps.append(step)
        if check:
            checks[step.id] = check
        if review:
            reviews[step.id] = review
    settings = {key: value for key, value in vars(written).items() if key not in ("steps", "setup", "check")}
    return ParsedPlan(
        settings, tuple(steps), checks, tuple(faults), reviews, written.setup.strip(), written.check.strip()
    )


def _refuse_too_many(steps: int, most: int) -> None:
    if steps > most:
        raise MeshError(f"it has {steps} steps, and limits.plan_steps is {most}. Split it, or raise that.")


def _step(row: object) -> tuple[Step, str, Review | None]:
    if not isinstance(row, dict):
        raise MeshError(f"it must be a table with an id and an action, not {row!r:.60}.")
    if misplaced := next((key for key in row if hasattr(WrittenPlan, key) and not hasattr(WrittenStep, key)), None):
        raise MeshError(f"{misplaced} is a key of the whole plan. Move it above the first step.")
    ids = {"id": as_id(row["id"])} if "id" in row else {}
    ids |= {key: [as_id(name) for name in _as_list(row.get(key))] for key in ("to", "dependencies", "review")}
    written = schema.build(WrittenStep, _tidied(row | ids))
    is_one_short_line = 0 < len(written.id) <= _LONGEST_ID and written.id.isprintable()
    if not is_one_short_line or is_internal(written.id):
        raise MeshError(f"id must be one line of 1 to {_LONGEST_ID} characters.")
    if not written.action.strip():
        raise MeshError("action is empty. Say what the agent should do.")
    if written.timeout_seconds < 0:
        raise MeshError("timeout_seconds must be more than 0.")
    if "\0" in written.check:
        raise MeshError("check holds a NUL character, which no command can. Remove it.")
    needed = tuple(dict.fromkeys(written.dependencies))
    to, *fallbacks = _addresses("to", written.to) or [""]
    step = Step(written.id, written.action.strip(), written.body, to, tuple(fallbacks), needed)
    step = replace(step, timeout_seconds=written.timeout_seconds, fresh=written.fresh)
    return step, written.check.strip(), _review(written, has_rounds=row.get("review_rounds") is not None)


def _review(written: WrittenStep, has_rounds: bool) -> Review | None:
    reviewers = _addresses("review", written.review)
    if has_rounds and not reviewers:
        raise MeshError("it has review_rounds, but no review. Name a reviewer, or leave review_rounds out.")
    if not 1 <= written.review_rounds <= _MOST_REVIEW_ROUNDS:
        raise MeshError(f"review_rounds must be from 1 to {_MOST_REVIEW_ROUNDS}.")
    if ANYONE in reviewers:
        raise MeshError("a review cannot wait to be claimed. Name a runtime or an agent as its `review`.")
    return Review(tuple(reviewers), written.review_rounds) if reviewers else None


def _addresses(key: str, given: tuple[str, ...]) -> list[str]:
    if len(given) > _MOST_NAMES:
        raise MeshError(f"{key} has {len(given)} names. Give at most {_MOST_NAMES}.")
    names = list(dict.fromkeys(pick(name, [ANYONE]) or name for name in given if name))
    if len(names) > 1 and ANYONE in names:
        raise MeshError(f'"{ANYONE}" cannot be one of several in `{key}`. Name runtimes or agents.')
    return names


def _as_list(value: object) -> list[object]:
    """A single name may be written without brackets."""
    if isinstance(value, list):
        return value
    return [] if value in (None, "") else [value]


def validate(
    parsed: ParsedPlan, others: Iterable[Step], wrong_with: AddressCheck, most: int, runtimes: Iterable[str] = ()
) -> ParsedPlan:
    """Check steps together with the `others` that their plan has already. Returns them ready to be stored.

    One of the `runtimes`, which include profiles, may be missing, if the step has another choice.
    """
    known = {step.id: step for step in others}
    faults = list(parsed.faults)
    for step in parsed.steps:
        if step.id in known:
            faults.append(f"step {step.id}: that id is used twice. Give each step its own.")
        known[step.id] = step
    _refuse_too_many(len(known), most)
    named = {to for step in parsed.steps for to in step.choices} - {ANYONE}
    address_faults = {to: wrong_with(to) for to in named}
    for step in (step for step in parsed.steps if step.action):  # one with no action is faulty already
        wrong = [to for to in step.choices if address_faults.get(to)]
        has_a_usable_choice = len(wrong) < len(step.choices)
        if has_a_usable_choice:
            wrong = [to for to in wrong if not pick(to, runtimes)]
        faults += [f"step {step.id}: {address_faults[to]}" for to in wrong]
        if step.fresh and (why := _why_not_fresh(step, wrong_with)):
            faults.append(f"step {step.id}: {why} Give it a runtime or an agent as its `to`, or leave `fresh` out.")
        unknown = [name for name in step.dependencies if name not in known]
        for name in unknown:
            hint = suggest(name, known.keys() - {step.id}) if len(faults) < _SHOWN_FAULTS else ""
            faults.append(f"step {step.id}: it depends on {name!r}, which is no step.{hint or ' Add it, or drop it.'}")
    try:
        graphlib.TopologicalSorter({step.id: step.dependencies for step in known.values()}).prepare()
    except graphlib.CycleError as error:
        cycle = " → ".join(reversed(error.args[1]))
        faults.append(f"a cycle, where each step waits for the next: {cycle}. Drop one of these dependencies.")
    if faults:
        more = [f"and {len(faults) - _SHOWN_FAULTS} more."] if len(faults) > _SHOWN_FAULTS else []
        raise MeshError("\n".join([*faults[:_SHOWN_FAULTS], *more]))
    return replace(parsed, steps=tuple(replace(step, to="") if step.to == ANYONE else step for step in parsed.steps))


def _why_not_fresh(step: Step, wrong_with: AddressCheck) -> str:
    if any(pick(to, [OPERATOR]) for to in step.choices):
        return "it is fresh, and the operator has no conversation."
    waits_to_be_claimed = step.to == ANYONE and bool(wrong_with(""))  # a team hands out a step that names nobody
    return "it is fresh, so it cannot wait to be claimed." if waits_to_be_claimed else ""


def stored_fields(step: Step) -> dict[str, Any]:
    """The journal's fields for what a file says of a step, apart from its id, its check and its review.

    `fresh` and `fallbacks` are there only if they are set, since release 0.1.0 passes over a line that has them.
    """
    kept = {key: getattr(step, key) for key in ("action", "body", "to", "timeout_seconds")}
    newer = {"fresh": step.fresh, "fallbacks": list(step.fallbacks)}
    return kept | {"dependencies": list(step.dependencies)} | {key: value for key, value in newer.items() if value}
