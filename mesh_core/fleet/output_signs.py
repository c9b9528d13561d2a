"""How to read one runtime's headless output, as data: the catalog's rows and `[runtimes.NAME.headless_output]`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class Means(StrEnum):
    RECORD = "record"  # only that the output is records, and so must come to an end
    STEP = "step"  # the run goes on, so what it has said so far is neither its answer nor its last error
    ANSWER = "answer"  # the whole answer
    PIECE = "piece"  # more of the answer
    END = "end"  # the output is complete
    DENIAL = "denial"  # a tool was refused
    ERROR = "error"  # the runtime's own, as opposed to a tool's
    LIMIT = "limit"  # an error that is a usage limit


@dataclass(frozen=True)
class Sign:
    """A kind of JSON record, or without `record` a kind of plain line, and what it means."""

    means: Means
    record: tuple[str, ...] = ()  # each is PATH=PATTERN, and the pattern must match the whole of a value there
    text: str = ""  # the path of the record's text, such as "item.text"; a list on the way stands for its items
    pattern: str = ""  # sought in that text, or in the lines; a group named `text` narrows what is taken
    tool: str = ""  # of a denial whose text is not the tool's name
    fix: str = ""  # what a person should do; it may hold {tool}, and {table} for the agent's table in the config

    def check(self) -> None:
        _check_record(self.record)
        if not self.record and not (self.pattern and self.means in (Means.DENIAL, Means.ERROR, Means.LIMIT)):
            raise ValueError("a sign needs a record. Only a denial, an error or a limit may have a pattern instead.")
        if self.record and not self.text and (self.pattern or self.means in (Means.ANSWER, Means.PIECE)):
            raise ValueError("text is missing. Give the path of the record's text.")
        check_patterns(self.pattern)


@dataclass(frozen=True)
class UsageSign:
    """A kind of JSON record that says what a run used. The figures mean what they do in `Usage`.

    Each is the sum of the numbers at its paths. A path that starts with - is subtracted, and * stands for every key.
    """

    record: tuple[str, ...]  # as in `Sign`
    input_tokens: tuple[str, ...] = ()
    cached_tokens: tuple[str, ...] = ()
    output_tokens: tuple[str, ...] = ()
    cost_usd: tuple[str, ...] = ()
    is_total: bool = False  # of the run so far, so the last such record counts; if not, they are added up

    def check(self) -> None:
        if not self.record:
            raise ValueError('record is empty. Say which records have the figures, such as ["type=result"].')
        _check_record(self.record)


@dataclass(frozen=True)
class HeadlessOutput:
    """With no signs, the output is plain text and only the exit status tells of an error."""

    flags: tuple[str, ...] = ()  # what asks for records; they go last
    when: str = ""  # `flags` are given only if this is found in the run's other arguments, one a line
    unless: str = ""  # and this is not
    variables: tuple[str, ...] = ()  # NAME=value, for signs that it would not print otherwise
    hint: str = ""  # added to the model's own FAIL, where tools are withheld without a sign; it may hold {table}
    signs: tuple[Sign, ...] = ()
    extra_signs: tuple[Sign, ...] = ()  # the user's own, which keep the built-in ones

    def all_signs(self) -> tuple[Sign, ...]:
        return (*self.extra_signs, *self.signs)

    def flags_after(self, arguments: Sequence[str]) -> tuple[str, ...]:
        """None of them, if the user has chosen a format or a command that they would not suit."""
        lines = "\n".join(arguments)
        is_wanted = re.search(self.when, lines, re.MULTILINE)
        is_displaced = self.unless and re.search(self.unless, lines, re.MULTILINE)
        return self.flags if is_wanted and not is_displaced else ()

    def check(self) -> None:
        check_patterns(self.when, self.unless)
        check_variables(self.variables)


def _check_record(conditions: Sequence[str]) -> None:
    if not all("=" in condition for condition in conditions):
        raise ValueError('write each of record as "PATH=PATTERN", such as "type=result".')
    check_patterns(*(condition.partition("=")[2] for condition in conditions))


def check_patterns(*patterns: str) -> None:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"{pattern!r} is not a regular expression: {error}.") from None


def check_variables(variables: Sequence[str]) -> None:
    if not all(re.match(r"[A-Za-z_][A-Za-z0-9_]*=", variable) for variable in variables):
        raise ValueError('write each of variables as "NAME=value".')
