"""One row of the catalog: all that the mesh knows about a runtime."""

from dataclasses import dataclass, field

from mesh_core.fleet.rules import ScreenRules


@dataclass(frozen=True)
class AgentSpec:
    """Flags and variables may hold `{placeholders}`, which `launch.fill` replaces."""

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
    flags: tuple[str, ...] = ()  # the user's own, from the config
    headless_flags: tuple[str, ...] = ()  # its one-shot form; the prompt is stdin, or `{prompt}`
    resets_path: bool = False  # its commands do not see the PATH that it was launched with
    shares_environment: bool = False  # started by hand, its commands may see another pane's variables
