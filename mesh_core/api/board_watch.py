"""Keeping the live HUD's items up to date, at little cost while nothing changes."""

import contextlib
import os
import re
import resource
import time
from collections.abc import Sequence
from dataclasses import replace

from mesh_core.api import board, board_remotes, dispatching, projects, remote_links, teams
from mesh_core.api.board import Item, Section
from mesh_core.api.overview import Glance, Overview
from mesh_core.api.projects import Project
from mesh_core.api.remote_links import LinkInfo
from mesh_core.api.remote_watch import RemoteWatch
from mesh_core.base import settings
from mesh_core.base.errors import MeshError
from mesh_core.base.files import file_version
from mesh_core.base.workspace import BUS
from mesh_core.fleet.fleet import Catalog
from mesh_core.mail import state_times

_LEAST_PAUSE, _CHANGING_PAUSE, _LONGEST_PAUSE = 0.3, 1.0, 30.0
_LISTING_PAUSE = 5.0  # between looks for new fleets
_NO_WORD = re.compile(r"\x1b\[[\d;:]*m|[^\w\x1b]+|\d+")
_SHARE_OF_A_CORE = 0.006  # for looks at projects that stay as they are


class _Watched:
    def __init__(self, project: Project, team: str | None) -> None:
        self.project, self._team = project, team
        self.mesh = project.handle()
        self._overview = Overview(self.mesh)
        self.remotes = RemoteWatch(project)
        self.dialled: set[str] = set()  # the remotes that it lists
        self.items: list[Item] = []
        self._looked_at, self._cost, self._had_changed = -_LONGEST_PAUSE, 0.0, True
        self._files: object = None
        self._config: object = None

    def is_due(self, share: float) -> bool:
        """`share` is how much of a core its looks may take while nothing changes."""
        waited = time.monotonic() - self._looked_at
        affordable = min(max(self._cost / share, _CHANGING_PAUSE), _LONGEST_PAUSE)
        pause = _CHANGING_PAUSE if self._had_changed else affordable
        if waited >= pause:
            return True
        return waited >= _LEAST_PAUSE and (self.remotes.has_news() or self._file_versions() != self._files)

    def _file_versions(self) -> object:
        """The bus changes with the mail, and the dispatcher's note of ages with any agent's state."""
        workspace = self.mesh.workspace
        paths = workspace.mesh.path(BUS), state_times.path(workspace), settings.config_path()
        return list(map(file_version, paths))

    def look(self, others: Sequence["_Watched"]) -> None:
        before, began, self._files = self.items, _processor_seconds(), self._file_versions()
        try:
            if (config := file_version(settings.config_path())) != self._config:  # a profile names agents
                self.mesh.use_last_good_config()
                self._config = config
            team = teams.find(self.mesh, self._team) if self._team else None
            glance = self._overview.look(team)
            statuses = self.remotes.latest(self._own_links(glance, others))
            self.items = board.items(self.project, self.mesh, glance)
            self.items += board_remotes.items(self.project, statuses, glance.mail)
        except (MeshError, OSError) as error:
            text = f"this is out of date: {error}"
            stale = Item(self.project, Section.NEEDS, "stale", text=text, detail=text)
            self.items = [stale, *(item for item in before if item.key != stale.key)]
        self._had_changed = _without_animation(self.items) != _without_animation(before)
        self._looked_at, self._cost = time.monotonic(), _processor_seconds() - began

    def _own_links(self, glance: Glance, others: Sequence["_Watched"]) -> list[LinkInfo]:
        """The links to list: not those that another project lists, or that lead to one. A team lists its workers'."""
        links = glance.status.remotes if glance.status else ()
        if glance.team:
            used = {row.worker.remote for row in glance.rows if row.worker}
            links = tuple(link for link in links if link.name in used)
        roots, taken = [other.project.root for other in others], {name for other in others for name in other.dialled}
        own = [link for link in links if link.dials_us or link.name not in taken]
        own = [link for link in own if not remote_links.leads_to(self.mesh.workspace, link, roots)]
        self.dialled = {link.name for link in own if not link.dials_us}
        return own


def _without_animation(items: list[Item]) -> list[Item]:
    """Without the clocks, spinners and blinking that go on while nothing happens."""
    return [replace(item, since=0.0, screen=_NO_WORD.sub("", item.screen)) for item in items]


def _processor_seconds() -> float:
    """The processor time of this thread, and of the tmux clients that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.thread_time() + children.ru_utime + children.ru_stime


class BoardWatch:
    """For one thread. With no project, it watches each that has a fleet, or has had one meanwhile."""

    def __init__(self, catalog: Catalog, project: Project | None, team: str | None = None) -> None:
        self._catalog, self._project, self._team = catalog, project, team
        self._watched: dict[Project, _Watched] = {}
        self._listed_at = -_LONGEST_PAUSE

    def news(self, at_once: bool = False) -> list[Item] | None:
        """All the items, if it has looked again."""
        has_other_projects = self._list_projects()
        share = _SHARE_OF_A_CORE / max(len(self._watched), 1)
        due = [watched for watched in self._watched.values() if at_once or watched.is_due(share)]
        for watched in due:
            if at_once:
                watched.remotes.hurry()
            watched.look([other for other in self._watched.values() if other is not watched])
        if not (due or has_other_projects or at_once):
            return None
        items = (item for watched in self._watched.values() for item in watched.items)
        return sorted(items, key=lambda item: item.order)

    def _list_projects(self) -> bool:
        if time.monotonic() - self._listed_at < _LISTING_PAUSE:
            return False
        self._listed_at, before = time.monotonic(), self._watched
        self._watched = {}
        listed = [self._project] if self._project else projects.running(self._catalog)
        roots = {project.root for project in listed}
        ended = [project for project in before if project.root not in roots and os.path.isdir(project.root)]
        for project in sorted([*listed, *ended], key=lambda project: project.root):  # its mail may still wait
            with contextlib.suppress(MeshError):  # its folder has just gone
                self._watched[project] = before.get(project) or self._begin(project)
        for project in before.keys() - self._watched.keys():
            before[project].mesh.close()
        return before.keys() != self._watched.keys()

    def _begin(self, project: Project) -> _Watched:
        watched = _Watched(project, self._team)
        dispatching.load_before_waiting(watched.mesh)
        return watched

    def close(self) -> None:
        for watched in self._watched.values():
            watched.mesh.close()
