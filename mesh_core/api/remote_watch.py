"""Keeping the live HUD's remotes up to date. Each is asked on a thread of its own, so a look never waits for one."""

import re
import threading
import time
from collections.abc import Sequence
from dataclasses import replace

from mesh_core.api import remote_status
from mesh_core.api.projects import Project
from mesh_core.api.remote_links import LinkInfo, Reach
from mesh_core.api.remote_status import RemoteStatus

_LEAST_PAUSE, _LONGEST_PAUSE = 2.0, 30.0  # each question starts a process on the other side
_ANSWER_SECONDS = 15.0
_NO_WORD = re.compile(r"[\W\d]+")  # clocks and spinners go on while nothing happens


class _Asked:
    def __init__(self, project: Project, link: LinkInfo) -> None:
        self._project, self.link = project, link
        self.status = RemoteStatus(link, error="asking…")
        self.pause, self._answered_at = _LEAST_PAUSE, -_LONGEST_PAUSE
        self._is_asking = False

    def ask_if_due(self) -> None:
        if not self._is_asking and time.monotonic() - self._answered_at >= self.pause:
            self._is_asking = True
            threading.Thread(target=self._ask, daemon=True).start()

    def _ask(self) -> None:
        try:
            found = remote_status.glance(self._project, self.link, _ANSWER_SECONDS, with_screens=True)
        except Exception as error:  # or its last answer would pass for the truth
            found = RemoteStatus(self.link, error=f"it cannot be asked: {error!r}")
        self.pause = (
            _LEAST_PAUSE
            if _without_animation(found) != _without_animation(self.status)
            else min(self.pause * 2, _LONGEST_PAUSE)
        )
        self.status, self._answered_at, self._is_asking = found, time.monotonic(), False


def _without_animation(status: RemoteStatus) -> object:
    return [replace(agent, screen=_NO_WORD.sub("", agent.screen)) for agent in status.agents]


class RemoteWatch:
    """Of one project."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._asked: dict[str, _Asked] = {}
        self._shown: list[RemoteStatus] = []

    def latest(self, links: Sequence[LinkInfo]) -> list[RemoteStatus]:
        """What is known of these by now. From now on, they are the ones that are asked."""
        self._asked = {link.name: self._asked.get(link.name) or _Asked(self._project, link) for link in links}
        for link in links:
            asked = self._asked[link.name]
            if link != asked.link:
                asked.link, asked.pause = link, _LEAST_PAUSE
        self._ask_those_due()
        self._shown = self._statuses()
        return [_with_link(status, link) for status, link in zip(self._shown, links, strict=True)]

    def has_news(self) -> bool:
        """Call this often: it also asks each one whose turn has come."""
        self._ask_those_due()
        return self._statuses() != self._shown

    def _ask_those_due(self) -> None:
        for asked in self._asked.values():
            asked.ask_if_due()

    def hurry(self) -> None:
        """Ask often again, since somebody has pressed a key."""
        for asked in self._asked.values():
            asked.pause = _LEAST_PAUSE

    def _statuses(self) -> list[RemoteStatus]:
        return [asked.status for asked in self._asked.values()]


def _with_link(status: RemoteStatus, link: LinkInfo) -> RemoteStatus:
    """What a remote said before its link went down is not shown as if it were so still."""
    return (
        RemoteStatus(link, error=link.reason) if link.reach in (Reach.DOWN, Reach.AWAY) else replace(status, link=link)
    )
