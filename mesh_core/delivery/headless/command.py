"""The command, prompt and environment of one headless run."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from mesh_core.base.errors import MeshError
from mesh_core.base.files import encode
from mesh_core.base.jobs.runner import JobSpec
from mesh_core.base.settings import Headless
from mesh_core.delivery.headless import isolation, run_folder
from mesh_core.delivery.headless.run_reply import NOT_NEEDED
from mesh_core.delivery.prompt_text import with_addresses_escaped
from mesh_core.fleet import launch, run_flags, teams
from mesh_core.fleet.environment import user_environment
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.output_signs import HeadlessOutput, Means
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.mail import notes
from mesh_core.mail.message import Kind, Message

MOST_ERRORS = 4 << 20  # bytes that are kept of a run's stderr
_MOST_OUTPUT = 64 << 20
_LONGEST_ARGUMENT = 100_000  # bytes; Linux refuses one of 128 KiB


@dataclass(frozen=True)
class HeadlessAgent:
    settings: Headless
    folder: str  # where its runs work, unless another is chosen for one
    team: str = ""


@dataclass(frozen=True)
class RunCommand:
    job: JobSpec
    environment: dict[str, str]
    stdin: bytes
    runtime: str
    asks_for_records: bool
    lacks_edit_flags: bool  # which it would have had, if its team had been started with --allow-edits


def find_agent(fleet: Fleet, name: str) -> HeadlessAgent | None:
    """A team's worker, or one of the config's."""
    if worker := teams.headless_worker(fleet.workspace, name):
        team = worker.id.removesuffix(f"-{worker.name}")
        return HeadlessAgent(teams.as_headless(worker), worker.worktree or fleet.workspace.root, team)
    settings = fleet.settings.headless.get(name)
    return HeadlessAgent(settings, fleet.workspace.root) if settings else None


def most_output(fleet: Fleet) -> int:
    return max(_MOST_OUTPUT, fleet.settings.limits.body_bytes)


def prepare(fleet: Fleet, message: Message, agent: HeadlessAgent) -> RunCommand:
    """Raises MeshError if the run cannot be started."""
    settings, workspace = agent.settings, fleet.workspace
    chosen = run_folder.chosen(workspace, message.id)
    if chosen and not os.path.isdir(chosen):
        raise MeshError(f"{chosen}, where its run was to work, is gone, so the run was not started.")
    folder = chosen or agent.folder
    runtime, placeholders = fleet.runtime(settings.runtime), launch.placeholders(fleet)
    prompt = _prompt(message, runtime, notes.text(workspace, message.id))
    as_argument = any("{prompt}" in flag for flag in runtime.headless_flags)
    if as_argument and (len(encode(prompt)) > _LONGEST_ARGUMENT or "\0" in prompt):
        note = workspace.notes.path(f"{message.id}.md")
        prompt = _prompt(message, runtime, f"The task is in {note}. Read all of it first.")
    record_flags = runtime.headless_output.flags_after(_other_flags(runtime, settings.flags))
    # A worker that is sent to another's worktree is there to read.
    on_offer = edit_flags_on_offer(runtime) if agent.team and folder == agent.folder else ()
    edit_flags = on_offer if on_offer and teams.start_of(workspace, agent.team).allow_edits else ()
    environment = user_environment(workspace)
    templates, values = (*edit_flags, *runtime.headless_flags, *record_flags), placeholders | {"prompt": prompt}
    one_shot = run_flags.fitted(fleet, settings, templates, values, message.id, folder, environment)

    own = {"AGENT_MESH_WORKSPACE": workspace.root, "AGENT_MESH_RUN": message.id}
    own |= _variables(runtime.headless_output, environment, placeholders)
    environment |= own | {"PATH": f"{placeholders['bin']}{os.pathsep}{environment.get('PATH', os.defpath)}"}

    flags = (*runtime.flags, *settings.flags, *one_shot)
    wrapped = isolation.wrap(fleet, settings, flags, environment, list(own), f"mesh-{message.id}", folder)
    limits = settings.timeout_seconds, most_output(fleet), MOST_ERRORS
    job = JobSpec(wrapped.argv, wrapped.stop, folder, workspace.root, *limits)
    stdin = b"" if as_argument else encode(prompt)
    return RunCommand(job, wrapped.environment, stdin, settings.runtime, bool(record_flags), edit_flags != on_offer)


def _other_flags(runtime: AgentSpec, flags: Sequence[str] = ()) -> tuple[str, ...]:
    return *shlex.split(runtime.launch_command)[1:], *runtime.flags, *flags, *runtime.headless_flags


def edit_flags_on_offer(runtime: AgentSpec) -> tuple[str, ...]:
    others = _other_flags(runtime)
    has_own_mode = runtime.edit_unless and re.search(runtime.edit_unless, "\n".join(others), re.MULTILINE)
    return () if has_own_mode else runtime.edit_flags


def _variables(form: HeadlessOutput, environment: dict[str, str], placeholders: dict[str, str]) -> dict[str, str]:
    """`${NAME:-default}` in a value keeps what the user has set. A default that is JSON must end the value."""

    def expanded(value: str) -> str:
        return re.sub(r"\$\{(\w+):-(\{.*\}(?=\}$)|.*?)\}", lambda found: environment.get(found[1]) or found[2], value)

    variables = (variable.partition("=") for variable in launch.fill(form.variables, placeholders))
    return {name: expanded(value) for name, _, value in variables}


def _prompt(message: Message, runtime: AgentSpec, text: str) -> str:
    """It opens with our own words, so that none of the sender's can pass for a flag or a slash command."""
    sender = with_addresses_escaped(message).sender if runtime.escapes_addresses else message.sender
    parts = [f"[mesh {message.id} from {sender}] {text}", *message.envelope_lines]
    if message.kind is Kind.REQUEST:
        parts.append("Your final answer is the reply. If you could not do the task, start it with FAIL:")
        if any(sign.means is Means.DENIAL for sign in runtime.headless_output.all_signs()):
            parts.append(
                "Do not run mesh-reply. If a tool is refused and you finish the whole task without it, start with "
                f"DONE: and end with this sentence: {NOT_NEEDED}"
            )
    return "\n\n".join(parts) + "\n"
