"""Reads what a headless run printed, by its runtime's signs. Pure."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

from mesh_core.base import json_limits
from mesh_core.fleet.output_signs import Means, Sign, UsageSign

_LAST_WORDS = 2000  # characters: a runtime prints its own error last, after whatever its tools printed
_MOST_RECORDS = 500_000  # lines that only look like one count too
_MOST_VALUES_IN_A_LINE = 2_000_000
_MOST_MATCHES = 1000  # of one sign in plain lines
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_Condition = tuple[tuple[str, ...], re.Pattern[str]]  # a path, and what a value there must match
_AnySign = TypeVar("_AnySign", Sign, UsageSign)


class TooManyRecords(Exception):
    pass


@dataclass(frozen=True)
class Seen:
    sign: Sign
    text: str


@dataclass
class Report:
    has_records: bool = False  # if not, the output is plain text, whatever was asked for
    is_complete: bool = True
    has_too_many_records: bool = False  # so none of them counts
    pieces: list[str] = field(default_factory=list)  # of the answer in the records
    denials: list[Seen] = field(default_factory=list)
    error: Seen | None = None

    def note(self, seen: Seen) -> None:
        match seen.sign.means:
            case Means.STEP:
                self.pieces, self.error, self.is_complete = [], None, False
            case Means.ANSWER:
                self.pieces = [seen.text]
            case Means.PIECE:
                self.pieces.append(seen.text)
            case Means.END:
                self.is_complete = True
            case Means.DENIAL:
                self.denials.append(seen)
            case Means.LIMIT:
                self.error = seen
            case Means.ERROR:
                self.error = self.error or seen


def read(signs: Sequence[Sign], output: str, errors: str, has_failed: bool) -> Report:
    """`has_failed` is by the exit status. Without it a plain line is no error, since the model may have written it."""
    try:
        report = _read_records([sign for sign in signs if sign.record], output)
    except TooManyRecords:
        report = Report(has_records=True, has_too_many_records=True)
    streams = [without_colour(stream) for stream in ([errors] if report.has_records else [errors, output])]
    for sign in (sign for sign in signs if not sign.record):
        if sign.means is Means.DENIAL:
            sought_in = streams
        else:
            sought_in = [stream[-_LAST_WORDS:] for stream in streams] if has_failed else []
        for text in islice(_narrowed(sign, sought_in), _MOST_MATCHES):
            report.note(Seen(sign, text))
    return report


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def _read_records(signs: Sequence[Sign], output: str) -> Report:
    report = Report()
    if not signs:
        return report
    expects_end = any(sign.means is Means.END for sign in signs)
    for sign, record in matching_records(signs, output):
        if not report.has_records:
            report.has_records, report.is_complete = True, False
        for text in _texts(sign, record):
            report.note(Seen(sign, text))
    report.is_complete = report.is_complete or not expects_end
    last_line = output[output.rfind("\n") + 1 :]
    if last_line.startswith(('{"', '[{"')) and not any(_records(last_line)):  # it stops in the middle of a record
        report.has_records, report.is_complete = True, False
    return report


def matching_records(signs: Sequence[_AnySign], output: str) -> Iterator[tuple[_AnySign, object]]:
    """A run may print a record for every word, so the signs that suit a kind of record are worked out once."""
    conditions = [(sign, [_condition(written) for written in sign.record]) for sign in signs]
    first_paths = {wanted[0][0] for _, wanted in conditions}
    by_kind: dict[object, list[tuple[_AnySign, list[_Condition]]]] = {}
    for record in _records(output) if signs else ():
        kind = tuple(tuple(_values(record, path)) for path in first_paths)
        if kind not in by_kind:
            by_kind[kind] = [(sign, wanted[1:]) for sign, wanted in conditions if _meets(record, wanted[:1])]
        for sign, others in by_kind[kind]:
            if not others or _meets(record, others):
                yield sign, record


def _meets(record: object, conditions: Sequence[_Condition]) -> bool:
    return all(any(map(pattern.fullmatch, _values(record, path))) for path, pattern in conditions)


def _condition(written: str) -> _Condition:
    path, _, pattern = written.partition("=")
    return tuple(path.split(".")), re.compile(pattern, re.DOTALL)


def _records(output: str) -> Iterator[object]:
    """A line holds a record or a list of them. Any other line is a warning."""
    count = 0
    for line in re.finditer(r'^\[?\{ ?".*', output, re.MULTILINE):
        records = _records_in(line[0])
        count += max(len(records), 1)
        if count > _MOST_RECORDS:
            raise TooManyRecords
        yield from records


def _records_in(line: str) -> list[object]:
    if not line.rstrip().endswith(("}", "]")):
        return []
    is_long = len(line) > _MOST_VALUES_IN_A_LINE
    if is_long and json_limits.has_more_values_than(line.encode(errors="replace"), _MOST_VALUES_IN_A_LINE):
        raise TooManyRecords
    try:
        parsed = json.loads(line)
    except (ValueError, RecursionError):
        return []
    return parsed if isinstance(parsed, list) else [parsed]


def _values(record: object, path: Sequence[str]) -> list[str]:
    """What is not text is spelled as in JSON: true, 429, null."""
    if not path:
        return [record if isinstance(record, str) else json.dumps(record)]
    if not isinstance(record, dict) or path[0] not in record:
        return []
    inside = record[path[0]]
    if isinstance(inside, list):
        return [value for item in inside for value in _values(item, path[1:])]
    return _values(inside, path[1:])


def _texts(sign: Sign, record: object) -> Iterable[str]:
    """A record may list several denials. Anything else that it means, it means once."""
    values = _values(record, sign.text.split("."))
    texts = values if sign.means is Means.DENIAL and sign.text else ["\n".join(values)]
    return _narrowed(sign, texts) if sign.pattern else texts


def _narrowed(sign: Sign, texts: Iterable[str]) -> Iterator[str]:
    """Of a record, each text that has the pattern. Of plain lines, each match."""
    for text in texts:
        for found in re.finditer(sign.pattern, text, re.MULTILINE):
            yield found.groupdict().get("text") or (text if sign.record else found[0])
            if sign.record:
                break
