"""Whether a profile's instructions would reach the model. They go in the primer, which gives way to a user's own."""

import re
from collections.abc import Mapping, Sequence

from mesh_core.base.errors import MeshError
from mesh_core.fleet.kinds import Kind
from mesh_core.fleet.runtime import Addition

_BRINGS_THE_PRIMER = re.compile(r"\{(primer|hooks)\b")  # itself, or the plugin that reads it


def refuse_if_lost(kind: Kind, given: Sequence[Addition], environment: Mapping[str, str]) -> None:
    """`given` are the additions that its launch would make."""
    runtime = kind.runtime

    def has_the_primer(additions: Sequence[Addition]) -> bool:
        added = (word for addition in additions for word in (*addition.flags, *addition.variables))
        return any("{primer" in word for word in (*runtime.mesh_flags, *runtime.mesh_variables, *added))

    defaults = (variable.partition("=") for addition in given for variable in addition.variables)
    displaced = [name for name, _, value in defaults if environment.get(name) and _BRINGS_THE_PRIMER.search(value)]
    if not has_the_primer(runtime.additions):
        why = "it has no flag for them. Use another runtime"
    elif displaced:
        why = f"they need {displaced[0]}, which you have set. Unset it"
    elif not has_the_primer(given):
        why = "your own flags or settings for it add to its system prompt in their place. Move that text into them"
    else:
        return
    raise MeshError(
        f"{runtime.tool} cannot be given the instructions of profile {kind.name}: {why}, "
        f"or remove profiles.{kind.name}.instructions."
    )
