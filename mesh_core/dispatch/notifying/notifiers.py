"""The ways to reach a person: the terminal's bell, the desktop, the user's command, and Apprise's URLs."""

import contextlib
import html
import importlib.util
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from mesh_core.base import fleet_file, programs, system
from mesh_core.base.errors import MeshError, Unreachable
from mesh_core.base.files import encode
from mesh_core.base.installation import GET_NOTIFY, own_module
from mesh_core.base.jobs.job import Job
from mesh_core.base.jobs.runner import JobSpec
from mesh_core.base.tmux import TARGET, command
from mesh_core.base.workspace import digest
from mesh_core.dispatch.notifying import by_apprise
from mesh_core.fleet.fleet import Fleet

TIMEOUT_SECONDS = 30.0
_LONGEST_TEXT = 500
_DISPLAYS = ("DISPLAY", "WAYLAND_DISPLAY")
_APPLESCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")

Call = tuple[list[str], object]  # a command, and the JSON for its stdin


@dataclass(frozen=True)
class Notification:
    event: str
    workspace: str
    agent: str
    headline: str  # names, and otherwise only the mesh's own words
    detail: str  # may quote messages
    fix: str

    @property
    def title(self) -> str:
        return _one_line(f"agent-mesh: {os.path.basename(self.workspace)}")

    def text(self, with_quotes: bool) -> str:
        return _one_line(self.detail if with_quotes else self.headline)

    def body(self, with_quotes: bool) -> str:
        return f"{self.text(with_quotes).rstrip('.')}.\n{_one_line(self.fix)}"


def _one_line(text: str) -> str:
    line = " ".join("".join(character if character.isprintable() else " " for character in text).split())
    return line if len(line) <= _LONGEST_TEXT else f"{line[: _LONGEST_TEXT - 1]}…"


@dataclass(frozen=True)
class Notifier:
    """One that runs as a job."""

    name: str  # as the config has it; never a URL, which may be a secret
    id: str  # changes with its settings
    call: Callable[[Notification], Call]  # raises MeshError if it cannot be used
    environment: dict[str, str]

    def start(self, job: Job, notification: Notification) -> None:
        argv, document = self.call(notification)
        spec = JobSpec(argv, [], "/", notification.workspace, TIMEOUT_SECONDS)
        job.start(spec, self.environment, encode(json.dumps(document, ensure_ascii=False) + "\n"))


def has_any(fleet: Fleet) -> bool:
    """Whether a person can be told while no fleet runs."""
    chosen = fleet.settings.notify
    return bool(chosen.command or chosen.urls or (chosen.desktop and has_a_desktop(dict(os.environ))))


def configured(fleet: Fleet) -> list[Notifier]:
    chosen, root, environment = fleet.settings.notify, fleet.workspace.root, user_environment(fleet)

    def notifier(name: str, setting: object, call: Callable[[Notification], Call]) -> Notifier:
        return Notifier(name, digest(repr((name, setting)))[:10], call, environment)

    found = []
    if chosen.desktop and has_a_desktop(environment) and (program := desktop_program(environment, root)):
        found.append(notifier("notify.desktop", program, partial(_on_the_desktop, program)))
    if chosen.command:
        found.append(notifier("notify.command", chosen.command, partial(_by_command, fleet, environment["PATH"])))
    for number, url in enumerate(chosen.urls, 1):
        found.append(notifier(f"notify.urls[{number}]", url, partial(_by_url, url, chosen.include_text)))
    return found


def user_environment(fleet: Fleet) -> dict[str, str]:
    """With the display of whoever attached last, since cron may have started the fleet."""
    environment = dict(os.environ)
    with contextlib.suppress(Unreachable):
        listed = fleet.tmux.run(command("show-environment", "-t", TARGET)).split("\n")
        pairs = (line.partition("=") for line in listed)
        environment |= {name: value for name, _, value in pairs if name in (*_DISPLAYS, "XAUTHORITY") and value}
    path = os.pathsep.join((environment.get("PATH", os.defpath), fleet_file.recall(fleet.workspace.private).path))
    return environment | {"PATH": programs.trusted_path(path, fleet.workspace.root)}


def has_a_desktop(environment: dict[str, str]) -> bool:
    return not system.DESKTOP_NEEDS_A_DISPLAY or any(map(environment.get, _DISPLAYS))


def desktop_program(environment: dict[str, str], root: str) -> str | None:
    return programs.find_trusted(system.DESKTOP_NOTIFIER, environment["PATH"], root)


def _on_the_desktop(program: str, notification: Notification) -> Call:
    title, body = notification.title, notification.body(with_quotes=True)
    if os.path.basename(program) == "osascript":
        return [program, *(word for line in _APPLESCRIPT for word in ("-e", line)), title, body], None
    as_text = html.escape(body, quote=False).replace("\\", "\\\\")  # the body may hold markup and escapes
    return [program, "--app-name=agent-mesh", "--", title, as_text], None


def _by_command(fleet: Fleet, path: str, notification: Notification) -> Call:
    """A program in a workspace is taken only if the config gives its full path."""
    chosen = fleet.settings.notify
    name, *arguments = map(os.path.expanduser, chosen.command)
    program = programs.find_program(name, path) if os.path.isabs(name) or "/" not in name else None
    if not program:
        raise MeshError(f"{name} is no program on PATH outside the workspace. Give the full path of one that can run")
    document = {
        "event": notification.event,
        "workspace": notification.workspace,
        "agent": _one_line(notification.agent) or None,
        "text": notification.text(chosen.include_text),
        "fix": _one_line(notification.fix),
    }
    return [program, *arguments], document


def _by_url(url: str, with_quotes: bool, notification: Notification) -> Call:
    if not importlib.util.find_spec("apprise"):
        raise MeshError(f"Apprise is not installed. To get it: {GET_NOTIFY}")
    order = {"url": url, "title": notification.title, "body": notification.body(with_quotes)}
    return own_module(by_apprise.__name__), order


def ring(fleet: Fleet) -> int:
    """Ring the bell of each terminal that is attached, and return how many those are."""
    rung = 0
    with contextlib.suppress(Unreachable):
        for terminal in fleet.tmux.run(command("list-clients", "-F", "#{client_tty}")).split():
            flags = os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK
            with contextlib.suppress(OSError), open(os.open(terminal, flags), "wb", buffering=0) as device:
                rung += bool(device.write(b"\a"))
    return rung
