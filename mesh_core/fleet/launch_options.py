"""What a launch adds to an agent's command, without displacing anything of the user's own."""

import glob
import json
import os
import re
from collections.abc import Mapping, Sequence

from mesh_core.fleet.runtime import Addition

_LONGEST_SETTINGS = 1 << 20


def fill(templates: Sequence[str], values: Mapping[str, object]) -> tuple[str, ...]:
    """Replace each known `{placeholder}`. Other braces stay, and a value is never searched again.

    `{name:json}` is the value as it would stand between the quotes or brackets of JSON or TOML.
    """

    def value(found: re.Match[str]) -> str:
        if found[1] not in values:
            return found[0]
        return json.dumps(values[found[1]], ensure_ascii=False)[1:-1] if found[2] else str(values[found[1]])

    return tuple(re.sub(r"\{(\w+)(:json)?\}", value, template) for template in templates)


def resolve(
    addition: Addition, flags: Sequence[str], folder: str, environment: Mapping[str, str]
) -> dict[str, object] | None:
    """An addition's own placeholders, or None if it is to be left out. `flags` are the user's."""
    files = [
        path for pattern in addition.files for path in glob.glob(expand_path(pattern, environment), root_dir=folder)
    ]
    theirs = "\n".join([*flags, *(_read(os.path.join(folder, path)) for path in files)])
    if not re.search(addition.when, theirs, re.MULTILINE):
        return None
    if addition.unless and re.search(addition.unless, theirs, re.MULTILINE):
        return None
    if not addition.keeps:
        return {}
    import tomllib

    try:
        kept = tomllib.loads(_read(expand_path(addition.keeps_from, environment))).get(addition.keeps, "")
    except tomllib.TOMLDecodeError:
        return None  # we cannot tell what would be lost
    return {"theirs": kept} if isinstance(kept, str | list) else None


def expand_path(path: str, environment: Mapping[str, str]) -> str:
    """`~` and `${NAME:-default}`, as a shell would."""
    return os.path.expanduser(re.sub(r"\$\{(\w+):-(.*?)\}", lambda found: environment.get(found[1]) or found[2], path))


def _read(path: str) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(_LONGEST_SETTINGS)
