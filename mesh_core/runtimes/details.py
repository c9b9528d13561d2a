"""The part of a catalog row that a runtime's own file gives."""

from typing import TypedDict

from mesh_core.fleet.control_keys import ControlKeys
from mesh_core.fleet.output_signs import HeadlessOutput, UsageSign
from mesh_core.fleet.runtime import Addition, ChannelWiring, Delivery, Fallback, Moves, SignalKeys
from mesh_core.fleet.screen.rules import ScreenRules


class Details(TypedDict, total=False):
    """Fields of `AgentSpec`, which explains them and has their defaults."""

    screen: ScreenRules
    settle_seconds: float
    linger_seconds: float
    mesh_flags: tuple[str, ...]
    allow_flags: tuple[str, ...]
    optional_flags: tuple[str, ...]
    mesh_variables: tuple[str, ...]
    additions: tuple[Addition, ...]
    signal_keys: SignalKeys
    resume_flags: tuple[str, ...]
    headless_flags: tuple[str, ...]
    headless_output: HeadlessOutput
    headless_usage: tuple[UsageSign, ...]
    edit_flags: tuple[str, ...]
    edit_unless: str
    worktree_flags: tuple[str, ...]
    worktree_fallbacks: tuple[Fallback, ...]
    resets_path: bool
    shares_environment: bool
    command_seconds: float
    transcript: str
    delivery: Delivery
    channel: ChannelWiring
    control_keys: ControlKeys
    moves: Moves
    escapes_addresses: bool
