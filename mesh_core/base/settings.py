"""The user's config file. It is never read from a workspace, so it may name commands."""

import os
import re
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any

from mesh_core.base import schema
from mesh_core.base.errors import MeshError
from mesh_core.base.workspace import user_folder

NAME = re.compile(r"\w[\w.-]{0,63}")  # of an agent, a runtime, a schedule or an outside sender
SHORTEST_HEARTBEAT = 5.0
SHORTEST_TIMEOUT = 3.0  # of a link
_LONGEST_INSTRUCTIONS = 20_000  # bytes; they go on a command line, quoted
VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# By these, the mesh's commands in an agent find who it is, its fleet, the config and the state folder.
_MESH_VARIABLE = re.compile(r"AGENT_MESH_.*|TMUX(_PANE|_TMPDIR)?|HOME|XDG_(CONFIG|STATE)_HOME")


def _require_positive(settings: Any, *names: str) -> None:
    for name in names:
        if getattr(settings, name) <= 0:
            raise ValueError(f"{name} must be more than 0.")


def _check_heartbeat(seconds: float | None) -> None:
    if seconds is not None and seconds < SHORTEST_HEARTBEAT:
        raise ValueError(f"heartbeat_seconds must be {SHORTEST_HEARTBEAT:.0f} or more.")


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 8 << 20
    agents: int = 32
    queue: int = 1000  # messages waiting for one agent
    hops: int = 5
    messages_per_minute: int = 30  # from one agent to another
    plan_steps: int = 1000
    notice_chain: int = 40  # turns in a row that a notice began, and that sent another

    def check(self) -> None:
        _require_positive(self, *(limit.name for limit in fields(self)))


class Isolation(StrEnum):
    NONE = "none"
    BUBBLEWRAP = "bubblewrap"
    DOCKER = "docker"
    PODMAN = "podman"


@dataclass(frozen=True)
class Headless:
    """An agent with no pane: each message is one run of its runtime."""

    runtime: str
    max_concurrent_runs: int = 1
    timeout_seconds: float = 1800.0
    flags: tuple[str, ...] = ()
    isolation: Isolation = Isolation.NONE
    image: str = ""
    variables: tuple[str, ...] = ()  # the only ones that an isolated run is given

    def check(self) -> None:
        _require_positive(self, "max_concurrent_runs", "timeout_seconds")
        if (self.isolation in (Isolation.DOCKER, Isolation.PODMAN)) != bool(self.image):
            raise ValueError('image and isolation = "docker" or "podman" go together. Give both, or neither.')
        for variable in self.variables:
            if not variable.isidentifier():
                raise ValueError(f'variables takes names only, such as "API_KEY", not {variable.split("=")[0]}=...')


@dataclass(frozen=True)
class Profile:
    """A runtime with what makes one kind of agent of it."""

    runtime: str
    flags: tuple[str, ...] = ()  # after the runtime's own from the config
    instructions: str = ""
    variables: dict[str, str] = field(default_factory=dict, repr=False)  # they may be secrets
    folder: str = ""  # from the workspace's root

    def check(self) -> None:
        if any("\0" in text for text in (*self.flags, *self.variables.values(), self.folder)):
            raise ValueError("it holds a NUL character, which no command can. Remove it.")
        if re.search(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f]", self.instructions):
            raise ValueError("instructions holds a control character. Remove it.")
        if len(self.instructions.encode()) > _LONGEST_INSTRUCTIONS:
            raise ValueError(
                f"instructions takes more than {_LONGEST_INSTRUCTIONS:,} bytes. Put the rest in a file, and name that."
            )
        for name in self.variables:
            if not VARIABLE.fullmatch(name):
                raise ValueError(
                    f"variables: {name.partition('=')[0]!r} needs a name of letters, digits and '_' alone."
                )
            if _MESH_VARIABLE.fullmatch(name):
                raise ValueError(
                    f"variables: the mesh's commands in the agent rely on {name}. Remove it. For another account, "
                    "set the runtime's own variable, such as CLAUDE_CONFIG_DIR or CODEX_HOME."
                )


@dataclass(frozen=True)
class AgentSettings:
    heartbeat_seconds: float | None = None
    silence_seconds: float = 0.0  # 0 leaves the silence breaker off
    silence_prompt: str = ""

    def check(self) -> None:
        _check_heartbeat(self.heartbeat_seconds)
        if (self.silence_seconds > 0) != bool(self.silence_prompt.strip()):
            raise ValueError("silence_seconds, above 0, and silence_prompt go together. Give both, or neither.")


@dataclass(frozen=True)
class Schedule:
    cron: str
    to: str
    message: str
    timezone: str = ""  # empty: the machine's own
    workspace: str = ""  # empty: each one whose dispatcher runs

    def check(self) -> None:
        from datetime import datetime
        from zoneinfo import ZoneInfo

        from cronsim import CronSim, CronSimError

        try:
            next(CronSim(self.cron, datetime.now(ZoneInfo(self.timezone or "UTC"))))
        except (CronSimError, StopIteration) as error:
            raise ValueError(f'cron: {str(error) or "never due"}. Use five fields, as in "0 9 * * 1-5".') from None
        except (KeyError, ValueError, OSError):
            raise ValueError(f'timezone {self.timezone!r} is unknown. Use a name like "Asia/Taipei".') from None
        if self.workspace and not os.path.isabs(os.path.expanduser(self.workspace)):
            raise ValueError('workspace must be a full path, such as "~/project".')
        if not self.message.strip():
            raise ValueError("message is empty. Say what the agent should do.")


@dataclass(frozen=True)
class Remote:
    """Another workspace, whose agents can be asked."""

    workspace: str  # there
    ssh: str = ""  # empty: it is on this machine
    for_workspace: str = ""  # here; empty: each one
    accept: tuple[str, ...] = ()  # whom it may ask here
    program: str = ""  # agent-mesh, there
    known_as: str = ""  # what it calls this side
    timeout_seconds: float = 45.0  # of silence, after which the link counts as down

    def check(self) -> None:
        if any("\0" in text for text in (self.workspace, self.ssh, self.for_workspace, self.program)):
            raise ValueError("it holds a NUL character, which no command can. Remove it.")
        if not self.workspace.startswith(("/", "~")):
            raise ValueError('workspace must be a full path, such as "~/src/app".')
        if self.for_workspace and not self.for_workspace.startswith(("/", "~")):
            raise ValueError('for_workspace must be a full path, such as "~/app".')
        if self.ssh.startswith("-") or any(map(str.isspace, self.ssh)):
            raise ValueError('ssh takes one host, such as "devbox" or "me@devbox". Put any options in ~/.ssh/config.')
        if self.program and not self.ssh:
            raise ValueError("program is for a remote with ssh. A project on this machine uses this agent-mesh.")
        for name in (*self.accept, *filter(None, [self.known_as])):
            if not NAME.fullmatch(name):
                raise ValueError(f"{name!r:.80} cannot be a name. Give each its own quotes, and no @.")
        if not SHORTEST_TIMEOUT <= self.timeout_seconds <= 3600:
            raise ValueError(f"timeout_seconds must be from {SHORTEST_TIMEOUT:.0f} to 3600.")


class Occasion(StrEnum):
    """What a person can be notified of."""

    BLOCKED = "blocked"
    LIMITED = "limited"
    QUESTION = "question"
    UNANSWERED = "unanswered"
    PLAN = "plan"
    FAULT = "fault"


@dataclass(frozen=True)
class Notify:
    on: tuple[Occasion, ...] = tuple(Occasion)
    delay_seconds: float = 10.0  # a cause that passes sooner is not told
    bell: bool = True
    desktop: bool = True
    command: tuple[str, ...] = ()
    urls: tuple[str, ...] = ()  # for Apprise
    include_text: bool = False  # whether `command` and `urls` get what agents and people wrote

    def check(self) -> None:
        if self.delay_seconds < 0:
            raise ValueError("delay_seconds must be 0 or more.")
        if self.command and not self.command[0].strip():
            raise ValueError('command must start with a program, as in ["my-script", "--flag"].')


@dataclass(frozen=True)
class Settings:
    default_fleet: tuple[str, ...] | None = None  # None: the catalog's
    socket: str = ""
    heartbeat_seconds: float = SHORTEST_HEARTBEAT
    remind_seconds: float = 10.0  # how long a receiver may sit idle without replying
    background_seconds: float = 3600.0  # how long its background work puts that off, outside a plan
    limit_retry_seconds: float = 900.0  # how long a usage limit is left before it is tried again
    limits: Limits = field(default_factory=Limits)
    runtimes: dict[str, dict[str, Any]] = field(default_factory=dict)  # checked with the catalog
    profiles: dict[str, Profile] = field(default_factory=dict)
    headless: dict[str, Headless] = field(default_factory=dict)
    agents: dict[str, AgentSettings] = field(default_factory=dict)
    schedules: dict[str, Schedule] = field(default_factory=dict)
    remotes: dict[str, Remote] = field(default_factory=dict)
    notify: Notify = field(default_factory=Notify)

    def check(self) -> None:
        _check_heartbeat(self.heartbeat_seconds)
        _require_positive(self, "remind_seconds", "background_seconds", "limit_retry_seconds")
        for table in ("runtimes", "profiles", "headless", "agents", "schedules", "remotes"):
            for name in getattr(self, table):
                if not NAME.fullmatch(name):
                    raise ValueError(f"[{table}.{name!r}]: a name may hold only letters, digits, '.', '_' and '-'.")


def config_path() -> str:
    return os.path.join(user_folder("XDG_CONFIG_HOME", "~/.config"), "agent-mesh", "config.toml")


def read_config() -> bytes:
    try:
        with open(config_path(), "rb") as file:
            return file.read()
    except FileNotFoundError:
        return b""


def _check_profile_variables(profiles: object) -> None:
    """Before the schema does, since its errors quote the value, and a broken config's error goes on the bus."""
    if profiles is not None and not isinstance(profiles, dict):
        raise MeshError("profiles must be tables with names. Open each with [profiles.NAME].")
    for name, profile in (profiles or {}).items():
        if not isinstance(profile, dict):
            raise MeshError(f"profiles.{name} must be a table of keys. Open each profile with [profiles.NAME].")
        variables = profile.get("variables", {})
        if not isinstance(variables, dict) or not all(isinstance(value, str) for value in variables.values()):
            raise MeshError(f'profiles.{name}.variables must be a table of texts, as in {{ NAME = "value" }}.')


def parse(config: bytes) -> Settings:
    if not config:
        return Settings()
    import tomllib

    try:
        table = tomllib.loads(config.decode("utf-8-sig"))
        _check_profile_variables(table.get("profiles"))
        return schema.build(Settings, table)
    except UnicodeDecodeError:
        raise MeshError("it is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise MeshError(f"it is not valid TOML: {error}. Correct that line.") from None
