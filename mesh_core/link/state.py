"""How a link stands, as its process tells the dispatcher and commands through the state folder."""

import contextlib
import fcntl
import os
import signal
import time
from dataclasses import dataclass, replace

from mesh_core.base import bus, json_store, polling, wake_up
from mesh_core.base.errors import MeshError
from mesh_core.base.files import Descriptor
from mesh_core.base.workspace import Workspace, digest
from mesh_core.fleet import remotes
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.link import Link
from mesh_core.link.frames import Hello

WAKE = "wake"
_OWNER_LOCK = "turn.lock"  # keeps a second process out, and holds the first one's pid
_RUNNING = "running.lock"  # taken once the state is this process's; others only probe it
_TAKE_OVER_SECONDS = 10.0


@dataclass(frozen=True)
class LinkState:
    is_up: bool = False
    since: float = 0.0  # when it came up or went down, by the epoch; 0 if that is unknown
    error: str = ""  # of the last dial, if that failed
    tried: float = 0.0  # when that was
    bus: str = ""  # the id of the remote's bus
    workspace: str = ""  # the id of the remote's workspace
    config: str = ""  # a digest of the config's table that it was dialled by
    allows_commands: bool = False  # as the remote says, while the link is up


def _file(workspace: Workspace, link: Link) -> json_store.Document[LinkState]:
    return json_store.Document(LinkState, remotes.folder(workspace, link), "state.json", is_cache=True)


def is_running(workspace: Workspace, link: Link) -> bool:
    try:
        with remotes.folder(workspace, link).open(_RUNNING) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def read(workspace: Workspace, link: Link) -> LinkState:
    has_a_process = is_running(workspace, link)
    state = _file(workspace, link).read() or LinkState()
    if has_a_process:
        return state
    return LinkState(since=0.0 if state.is_up else state.since, workspace=state.workspace)


def config_of(fleet: Fleet, link: Link) -> str:
    return "" if link.is_caller else digest(repr(fleet.settings.remotes.get(link.name)))[:16]


def as_configured(fleet: Fleet, link: Link) -> LinkState:
    """As `read`, but a link that an earlier config has dialled may lead elsewhere, so it counts as not dialled."""
    state = read(fleet.workspace, link)
    return state if state.config == config_of(fleet, link) else LinkState()


def why_down(link: Link, state: LinkState) -> str:
    since = time.strftime(" since %H:%M", time.localtime(state.since)) if state.since else ""
    if link.is_caller:
        return f"{link.name} is unreachable{since}: it dials this side, and is not connected now"
    return f"{link.name} is unreachable{since}: {state.error or 'it has not answered yet'}"


def wake(workspace: Workspace, link: Link) -> None:
    wake_up.nudge(remotes.folder(workspace, link), WAKE)


class Owner:
    """The one process of a link. It ends any earlier one, which may be frozen, or talking to nobody."""

    def __init__(self, workspace: Workspace, link: Link, far_workspace: str = "", config: str = "") -> None:
        self._workspace, self._folder, self._file = workspace, remotes.folder(workspace, link), _file(workspace, link)
        self._lock = self._take_over(link)
        self.state = LinkState(since=time.time(), workspace=far_workspace, config=config)
        self.up_at = 0.0  # when it last connected, on the monotonic clock
        self._file.write(self.state)
        self.listener = wake_up.Listener(self._folder, WAKE)
        self._running = self._folder.lock(_RUNNING)

    def _take_over(self, link: Link) -> Descriptor:
        for _ in polling.watch(_TAKE_OVER_SECONDS):
            try:
                lock = self._folder.lock(_OWNER_LOCK, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._end_earlier(link)
                continue
            os.ftruncate(lock.number, 0)
            os.write(lock.number, str(os.getpid()).encode())
            return lock
        raise MeshError(f"an earlier link to {link.name} does not end. Its pid is in {self._folder.path(_OWNER_LOCK)}")

    def _end_earlier(self, link: Link) -> None:
        """The lock's pid is trusted only while a link is running. Before that, it may be another process's by now."""
        if is_running(self._workspace, link) and (pid := self._folder.read(_OWNER_LOCK)).isdigit():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)

    @property
    def is_in_place(self) -> bool:
        """False once the workspace or its state folder has been deleted."""
        return os.path.isdir(self._workspace.root) and self._lock.is_at(self._folder.path(_OWNER_LOCK))

    def has_connected(self, far: Hello) -> None:
        self.up_at = time.monotonic()
        up = LinkState(True, time.time(), bus=far.bus, workspace=far.workspace, allows_commands=far.allows_commands)
        self._tell(replace(up, config=self.state.config))

    def has_dropped(self) -> None:
        self._tell(LinkState(since=time.time(), workspace=self.state.workspace, config=self.state.config))

    def has_failed_to_dial(self, error: str) -> None:
        self._tell(replace(self.state, error=error, tried=time.time()))

    def _tell(self, state: LinkState) -> None:
        self.state = state
        if self.is_in_place:
            self._file.write(state)
            bus.wake(self._workspace)
