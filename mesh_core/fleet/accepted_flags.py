"""Which flags an installed program accepts. Each is asked once for each binary, and kept in the state folder.

- A flag that `--help` lists is accepted.
- Any other may be a hidden one, so it is tried, ahead of a flag that no program has. It is lacked only if the program
  names it as unknown.
- A program that gives no answer has told nothing: its flags stay, and it is asked again the next time.
"""

import contextlib
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field

from mesh_core.base import asking, program_stamp, schema
from mesh_core.base.errors import MeshError
from mesh_core.base.workspace import digest, state_home

_FOLDER = ".programs"  # hidden, since each other folder there is a workspace's
_NO_SUCH_FLAG = "--agent-mesh-probe"
_FLAG = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_REFUSAL = re.compile(
    r"(?i)\b(?:unknown|unexpected|unrecogni[sz]ed|unsupported|invalid|illegal|bad|no such) (?:option|argument|flag)s?\b"
    r"(?P<named>.*)|provided but not defined(?P<by_go>.*)|argument (?P<by_clap>\S+) which wasn't expected"
)


@dataclass(frozen=True)
class _Learnt:
    stamp: str
    version: str = ""  # only of a program whose stamp does not tell, and only once it is known to lack a flag
    accepts: dict[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class Verdict:
    lacked: tuple[str, ...] = ()
    doubt: str = ""  # why it is not known of every flag


def names(words: Iterable[str]) -> list[str]:
    """Of the flags among these words, each once."""
    found = (word.partition("=")[0] for word in words)
    return list(dict.fromkeys(name for name in found if _FLAG.fullmatch(name)))


def without(words: Sequence[str], lacked: Collection[str], subcommands: Collection[str] = ()) -> tuple[str, ...]:
    """Unless `=` joins it to its flag, a value is the next word, if that is no flag, subcommand or prompt."""
    kept, may_be_a_value = [], False
    for word in words:
        is_its_value = may_be_a_value and not word.startswith("-") and word not in (*subcommands, "{prompt}")
        if not is_its_value and word.partition("=")[0] not in lacked:
            kept.append(word)
        may_be_a_value = word in lacked
    return tuple(kept)


def refused_in(output: str, flags: Iterable[str]) -> list[str]:
    """Those of the flags that a program's output calls unknown. Some programs leave the dashes out."""
    refusals = _REFUSAL.finditer(_COLOUR.sub("", output))
    named = {word for refusal in refusals for word in re.findall(r"[\w-]+", "".join(refusal.groups("")))}
    return [flag for flag in flags if flag in named or flag.lstrip("-") in named]


def judge(
    program: Sequence[str],
    flags: Sequence[str],
    root: str,
    environment: Mapping[str, str],
    subcommand: Sequence[str] = (),
) -> Verdict:
    """This may run the program, which must be a trusted one, and so take seconds."""
    if not flags:
        return Verdict()
    command = (*program, *subcommand)
    stored = _recall(command)
    learnt, doubt = stored, ""
    try:
        if _must_check_version(program, learnt) and _version(program, root, environment) != learnt.version:
            learnt = _Learnt(learnt.stamp)
        accepts = dict(learnt.accepts) or _listed(command, root, environment)
        for flag in flags:
            if flag not in accepts:
                accepts[flag] = _takes(command, flag, root, environment)
        learnt = _Learnt(learnt.stamp, learnt.version, accepts)
        if _must_check_version(program, learnt) and not learnt.version:
            learnt = _Learnt(learnt.stamp, _version(program, root, environment), accepts)
    except asking.Unanswered as error:
        doubt = str(error)
    if learnt != stored:
        with contextlib.suppress(OSError):  # then it is asked again
            (state_home() / _FOLDER).write_json(_file(command), asdict(learnt))
    return Verdict(tuple(flag for flag in flags if learnt.accepts.get(flag) is False), doubt)


def forget_acceptance(flags: Collection[str]) -> None:
    """For flags that a program has just refused: what was learnt may be of a release that a shim no longer runs."""
    folder = state_home() / _FOLDER
    for name in folder.names():
        if any(_read(name).accepts.get(flag) for flag in flags):
            folder.remove(name)


def _must_check_version(command: Sequence[str], learnt: _Learnt) -> bool:
    """A flag that is kept in error shows at once, as the agent exits. One that is dropped in error would not."""
    return not all(learnt.accepts.values()) and program_stamp.chooses_as_it_runs(command)


def _version(command: Sequence[str], root: str, environment: Mapping[str, str]) -> str:
    return digest(repr(asking.run([*command, "--version"], root, environment)))


def _listed(command: Sequence[str], root: str, environment: Mapping[str, str]) -> dict[str, bool]:
    """Only the start of a row counts, since a description may speak of another command's flags."""
    status, printed = asking.run([*command, "--help"], root, environment)
    rows = (row.strip() for row in _COLOUR.sub("", "" if status else printed).splitlines())
    columns = (re.split(r"(?<!,)\s{2,}", row)[0] for row in rows if row.startswith("-"))
    return {flag: True for column in columns for flag in _FLAG.findall(column)}


def _takes(command: Sequence[str], flag: str, root: str, environment: Mapping[str, str]) -> bool:
    # Twice, since the first may be taken for the flag's value. No word is given that could pass for a prompt.
    status, printed = asking.run([*command, flag, _NO_SUCH_FLAG, _NO_SUCH_FLAG], root, environment)
    if status and refused_in(printed, [flag]):
        return False
    has_read_its_flags = flag.lstrip("-") in printed or _NO_SUCH_FLAG.lstrip("-") in printed
    if status and not has_read_its_flags:
        raise asking.Unanswered(f"with {flag}, it exited with status {status}")
    return True


def _file(command: Sequence[str]) -> str:
    return f"{digest(repr((os.path.realpath(command[0]), *command)))[:16]}.json"


def _read(name: str) -> _Learnt:
    try:
        return schema.build_known(_Learnt, (state_home() / _FOLDER).read_json(name))
    except (OSError, ValueError, MeshError):
        return _Learnt("")


def _recall(command: Sequence[str]) -> _Learnt:
    stored, stamp = _read(_file(command)), program_stamp.stamp(command)
    return stored if stored.stamp == stamp else _Learnt(stamp)
