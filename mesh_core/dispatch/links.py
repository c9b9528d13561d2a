"""Starting the process of each remote that is to be dialled, and waking any link whose mail has changed.

Such a process ends with the pipe that it is given, so none outlives this dispatcher, or runs an earlier release.
"""

import os
import subprocess
from dataclasses import dataclass

from mesh_core.base.installation import own_command
from mesh_core.base.settings import Remote
from mesh_core.dispatch.lock import LOG
from mesh_core.fleet import remotes
from mesh_core.fleet.link import Link
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.link import questions, state
from mesh_core.mail.queues import Queues

_LINGER_SECONDS = 30.0  # after a link's last use, for the next message or question
_RESTART_SECONDS = 1.0


@dataclass
class _Dialler:
    remote: Remote
    process: subprocess.Popen[bytes]
    started: float
    used: float
    seen_up: float = 0.0


class Links:
    def __init__(self, queues: Queues) -> None:
        self._queues, self._store, self._workspace = queues, queues.store, queues.store.workspace
        self._diallers: dict[str, _Dialler] = {}
        self._ending: list[subprocess.Popen[bytes]] = []
        self._line = 0  # of the bus, up to which links have been woken
        self.is_in_use = False  # a link that it dials has had mail or a question lately

    def wake_concerned(self) -> None:
        line, self._line = self._line, self._store.index.line
        if line == self._line or not (keys := remotes.all_folders(self._workspace).names()):
            return
        concerned, is_same_bus = {link for key in keys if (link := Link.parse(key)).key == key}, 0 < line < self._line
        if is_same_bus:
            concerned &= self._store.links_changed_since(line)
        for link in concerned:
            state.wake(self._workspace, link)

    def keep_dialled(self, snapshot: FleetSnapshot) -> None:
        self._ending = [process for process in self._ending if process.poll() is None]
        if not snapshot.fleet.settings.remotes and not self._diallers:
            self.is_in_use = False
            return
        configured, now, in_use = remotes.configured(snapshot.fleet), snapshot.now.awake, self._in_use()
        wanted = {name for name, remote in configured.items() if name in in_use or (remote.accept and snapshot.view)}
        for name, dialler in list(self._diallers.items()):
            dialler.used = now if name in in_use else dialler.used
            if configured.get(name) != dialler.remote or self._is_spent(name, dialler, name in wanted, now):
                self._end(name)
        for name in wanted - self._diallers.keys():
            self._diallers[name] = _Dialler(configured[name], self._start(name, snapshot), now, now)
        self.is_in_use = any(now - dialler.used < _LINGER_SECONDS for dialler in self._diallers.values())

    def _in_use(self) -> set[str]:
        with_mail = {link for one in self._queues.all() for link in (one.receiver.link, one.origin.link) if link}
        asked = {question.link for question in questions.waiting(self._workspace)}
        return {link.name for link in with_mail | asked if not link.is_caller}

    def _is_spent(self, name: str, dialler: _Dialler, is_wanted: bool, now: float) -> bool:
        """A link that is up stays up. One that is down is not dialled for nothing."""
        if dialler.process.poll() is not None:
            return now - dialler.started > _RESTART_SECONDS
        if is_wanted or now - max(dialler.used, dialler.seen_up) < _LINGER_SECONDS:
            return False
        dialler.seen_up = now
        return not state.read(self._workspace, Link(name)).is_up

    def _start(self, name: str, snapshot: FleetSnapshot) -> subprocess.Popen[bytes]:
        where = ("--workspace", self._workspace.root, "--socket", snapshot.fleet.tmux.socket)
        with self._workspace.run.open(LOG, os.O_WRONLY | os.O_APPEND | os.O_CREAT) as log:
            argv = own_command("link", f"--dial={name}", *where)
            return subprocess.Popen(argv, cwd="/", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=log)

    def _end(self, name: str) -> None:
        process = self._diallers.pop(name).process
        assert process.stdin
        process.stdin.close()
        self._ending.append(process)
