"""One row of the catalog: all that the mesh knows about a runtime."""

from dataclasses import dataclass, field
from enum import StrEnum

from mesh_core.fleet.control_keys import ControlKeys
from mesh_core.fleet.output_signs import HeadlessOutput, UsageSign, check_patterns, check_variables
from mesh_core.fleet.screen.rules import ScreenRules


@dataclass(frozen=True)
class Addition:
    """Flags and variables for a launch that could displace the user's own, and how they avoid that."""

    flags: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()  # NAME=value; one that the user has set stays as it is
    when: str = ""  # given only if this pattern is found in the user's flags (one a line) or in `files`
    unless: str = ""  # left out if this one is
    files: tuple[str, ...] = ()  # globs, from the agent's folder
    keeps: str = ""  # a key, which may be dotted, whose value, the user's, is `{theirs}`
    keeps_from: str = ""  # the TOML file of that key
    only_joins: bool = False  # left out if that key has no value
    in_runs: bool = False  # its flags are for headless runs too

    def check(self) -> None:
        check_patterns(self.when, self.unless)
        check_variables(self.variables)
        if bool(self.keeps) != self.keeps_from.startswith(("/", "~", "$")):
            raise ValueError("keeps and keeps_from, a full path, go together. Give both, or neither.")


@dataclass(frozen=True)
class Fallback:
    """Where a runtime may refuse to start with one of its `worktree_flags`, and what it is given there instead."""

    flag: str  # as `worktree_flags` spells it
    instead: tuple[Addition, ...] = ()
    # As in `Addition`. In the patterns, `{repository}` is the path of the worktree's main checkout.
    when: str = ""
    unless: str = ""
    files: tuple[str, ...] = ()

    def check(self) -> None:
        check_patterns(self.when, self.unless)


@dataclass(frozen=True)
class SignalKeys:
    """Where its hook's JSON has each fact. A payload with an answer ends a turn."""

    prompt: str = "prompt"  # text, or a list whose last item counts
    answer: str = "answer"
    conversation: str = "conversation"
    unfinished: str = ""  # the work that a turn leaves running in the background
    aside: str = ""  # a pattern for the start of answers from side conversations, such as one that makes a title
    resumed: str = ""  # a pattern for the start of the prompt that it gives itself when such work ends

    def check(self) -> None:
        check_patterns(self.aside, self.resumed)


class Delivery(StrEnum):
    NATIVE = "native"
    TYPED = "typed"


@dataclass(frozen=True)
class ChannelWiring:
    """What a launch adds so that the runtime takes prompts with no typing. `{channel}` is the agent's own folder."""

    flags: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()  # NAME=value; one that the user has set stays as it is
    copies: tuple[str, ...] = ()  # files or folders of `{hooks}` that it needs its own copy of, in `{channel}`
    wrapper: str = ""  # a module of the mesh that is run in the agent's place, with `{channel}` and its command
    reports_dialogs: bool = False  # all of them; if not, the screen is asked too
    reports_state: bool = True  # if not, it is only a way in, and the screen and the signals give the state
    other_mode: str = ""  # a pattern for the start of the box's text while a prompt would be taken for something else

    def check(self) -> None:
        check_patterns(self.other_mode)
        check_variables(self.variables)


@dataclass(frozen=True)
class Moves:
    """How to find and end a session that the runtime has moved out of its pane."""

    file: str  # JSON about the process `{pid}`
    key: str  # where that has the moved session's id
    stop_flags: tuple[str, ...]  # what ends `{session}`, and keeps its conversation
    list_command: str  # shown to a person


@dataclass(frozen=True)
class AgentSpec:
    """Flags and variables may hold `{placeholders}`, which docs/runtimes.md lists."""

    agent_id: str
    tool: str
    window_name: str
    launch_command: str
    install: str = ""  # the command that installs it
    tested_version: str = ""
    screen: ScreenRules = field(default_factory=ScreenRules)
    settle_seconds: float = 0.0  # between seeing a paste in the box and pressing Enter
    linger_seconds: float = 0.6  # how long it may go on looking idle after taking a prompt
    mesh_flags: tuple[str, ...] = ()  # what it needs to take part without an approval prompt
    mesh_variables: tuple[str, ...] = ()  # the same, as NAME=value
    additions: tuple[Addition, ...] = ()  # its primer and its hooks
    signal_keys: SignalKeys = field(default_factory=SignalKeys)
    resume_flags: tuple[str, ...] = ()  # what reopens `{conversation}`
    flags: tuple[str, ...] = ()  # the user's own, from the config
    headless_flags: tuple[str, ...] = ()  # its one-shot form; the prompt is stdin, or `{prompt}`
    edit_flags: tuple[str, ...] = ()  # what lets such a run edit files in its folder, and no more
    edit_unless: str = ""  # they are left out if this pattern is found in the user's flags, one a line
    worktree_flags: tuple[str, ...] = ()  # what lets an agent in a worktree or a subfolder reach the bus and the notes
    worktree_fallbacks: tuple[Fallback, ...] = ()  # for each flag, the first that applies counts
    default_worker: bool = False  # a team that is given only a count is made of this runtime
    resets_path: bool = False  # its commands do not see the PATH that it was launched with
    shares_environment: bool = False  # started by hand, its commands may see another pane's variables
    headless_output: HeadlessOutput = field(default_factory=HeadlessOutput)  # how to read a one-shot run
    headless_usage: tuple[UsageSign, ...] = ()  # and its tokens and cost; the first sign that gives any counts
    command_seconds: float = 10.0  # how long its shell tool is sure to go on watching a command
    transcript: str = ""  # better than that: a glob for a file that grows once its model has moved on from a command
    delivery: Delivery = Delivery.TYPED
    channel: ChannelWiring | None = None
    control_keys: ControlKeys = field(default_factory=ControlKeys)
    moves: Moves | None = None
    allow_flags: tuple[str, ...] = ()  # given once for each `{command}` of the mesh's that runs unasked
    gives_way: bool = False  # the first release lacked it, so users may have given its names a meaning of their own
    oldest_tested_version: str = ""  # `tested_version` is the newest
    optional_flags: tuple[str, ...] = ()  # the names of those of the mesh's that are dropped if the program lacks them
    escapes_addresses: bool = False  # it would take the end of `codex@box` for a file to attach, but not `\@box`

    @property
    def channel_reports_state(self) -> bool:
        return bool(self.channel and self.channel.reports_state)

    def check(self) -> None:
        check_patterns(self.edit_unless)
        if any(not flag.startswith("-") or "=" in flag for flag in self.optional_flags):
            raise ValueError('optional_flags must be names of flags, with no values, as in ["--no-daemon"].')
        if self.allow_flags and not any("{command}" in flag for flag in self.allow_flags):
            raise ValueError('allow_flags must hold {command}, as in ["--allow-tool=shell({command}:*)"].')
        if self.delivery is Delivery.NATIVE and not self.channel:
            raise ValueError(f'{self.tool} has no way in but its input box, so delivery must be "typed". Remove it.')
