"""The flags that the mesh adds to an agent's command, where its release may lack some. The user's own are not these."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from mesh_core.fleet import accepted_flags
from mesh_core.fleet.runtime import AgentSpec, Delivery

OPTION = "added_flags"  # of a pane: their names. It is read only if the agent exits at its start


def for_a_pane(runtime: AgentSpec) -> list[str]:
    """The names of all that a launch may add."""
    added = (flag for addition in runtime.additions for flag in addition.flags)
    channel = runtime.channel.flags if runtime.channel and runtime.delivery is Delivery.NATIVE else ()
    words = (*runtime.mesh_flags, *runtime.allow_flags, *added, *channel)
    return accepted_flags.names((*words, *runtime.worktree_flags, *runtime.resume_flags))


def only_at_times(runtime: AgentSpec) -> set[str]:
    """Those of them that only a restore, a worktree or a subfolder calls for."""
    return set(for_a_pane(runtime)) - set(for_a_pane(replace(runtime, worktree_flags=(), resume_flags=())))


def optional(runtime: AgentSpec, words: Sequence[str]) -> list[str]:
    return [name for name in accepted_flags.names(words) if name in runtime.optional_flags]


def fix(runtime: AgentSpec, lacked: Collection[str]) -> str:
    """For flags that it cannot start with."""
    update = f"update {runtime.tool}" + (f" ({runtime.install})" if runtime.install else "")
    if all(flag in runtime.optional_flags for flag in lacked):
        return f"open it again, and the mesh will ask anew what it accepts; if it exits again, {update}"
    listed = ", ".join(f'"{flag}"' for flag in dict.fromkeys((*runtime.optional_flags, *lacked)))
    return f"{update}, or to do without, set optional_flags = [{listed}] under [runtimes.{runtime.tool}] in the config"
