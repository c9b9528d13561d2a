"""The remotes that `--all` lists: each once, however many projects have it, and asked side by side."""

import contextlib
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from mesh_core.api import names, no_project, projects, remote_links, remote_status
from mesh_core.api.handle import Mesh
from mesh_core.api.projects import Project
from mesh_core.api.remote_links import LinkInfo, Reach
from mesh_core.api.remote_status import Answer, RemoteStatus
from mesh_core.base import printable, side_by_side
from mesh_core.base.errors import MeshError, NoFleet
from mesh_core.base.system import real_path
from mesh_core.base.workspace import BUS, Workspace
from mesh_core.fleet import remotes
from mesh_core.fleet.fleet import Fleet

BRIEF_SECONDS = 8.0
Ask = Callable[[float], RemoteStatus]  # given how long it may take


def begin(asks: Sequence[Ask], seconds: float) -> Callable[[], list[RemoteStatus]]:
    """Returns a function that waits for their answers, which takes `seconds` at most."""
    return side_by_side.start(partial(ask, seconds) for ask in asks)


def of_project(mesh: Mesh) -> list[Ask]:
    return [partial(remote_status.glance, Project.of(mesh), link) for link in _links(mesh)]


def of_every_project(mesh: Mesh) -> list[Ask]:
    """A question for each remote, but for those that are projects here, whose fleets `--all` lists anyway."""
    running = projects.running(mesh.catalog)
    listed = [project.root for project in running]
    usable = _usable_links(_own_projects(mesh), running, listed)
    chosen: dict[str, Ask] = {}
    up_first = sorted(usable, key=lambda pair: pair[1].reach is not Reach.UP)
    for project, link in up_first:
        if link.dials_us:
            chosen[f"{link.name} {project.root}"] = partial(remote_status.glance, project, link)
        else:
            queued = sum(other.queued for _, other in usable if other.as_link == link.as_link)
            chosen.setdefault(link.name, partial(remote_status.glance, project, replace(link, queued=queued)))
    try:
        fleet = no_project.fleet_with_every_remote(mesh)
    except MeshError:
        if not running:  # with a broken config, each that runs has had its last good one
            raise
    else:
        own = [mesh.workspace.root] if no_project.is_a_project(mesh) else []
        for name, remote in fleet.settings.remotes.items():
            if remotes.local_project(remote) not in (*listed, *own):
                chosen.setdefault(name, partial(_directly, fleet, name))
    return [chosen[key] for key in sorted(chosen)]


def _usable_links(
    own: Sequence[Project], running: Sequence[Project], listed: Sequence[str]
) -> list[tuple[Project, LinkInfo]]:
    """A first link makes a project known on its remote. So other projects' links are used only if they have been up."""
    own_roots, usable = {project.root for project in own}, []
    for project in {project.root: project for project in (*own, *running)}.values():
        with contextlib.suppress(MeshError, OSError), project.opened() as mesh:
            for link in _links(mesh):
                is_known_there = os.path.isdir(remotes.folder(mesh.workspace, link.as_link).path())
                may_ask = is_known_there or project.root in own_roots
                if may_ask and not remote_links.leads_to(mesh.workspace, link, listed):
                    usable.append((project, link))
    return usable


def one(mesh: Mesh, name: str) -> RemoteStatus:
    """One remote's agents, from any folder. Raises if it gives no answer."""
    if no_project.is_a_project(mesh):
        return remote_status.status(mesh, name)
    fleet = no_project.fleet_with_every_remote(mesh)
    return _ask_directly(fleet, remotes.find(fleet, name).name, remote_status.PATIENT_SECONDS)


def _own_projects(mesh: Mesh) -> list[Project]:
    """The caller's, and those that the config gives a remote to, if the mesh has been used in them."""
    here = [mesh.workspace.root] if no_project.is_a_project(mesh) else []
    named = (remote.for_workspace for remote in names.settings(mesh).remotes.values() if remote.for_workspace)
    roots = [*here, *(real_path(os.path.expanduser(folder)) for folder in named)]
    return [Project(root, None, mesh.catalog) for root in roots if os.path.lexists(Workspace(root).mesh.path(BUS))]


def _links(mesh: Mesh) -> list[LinkInfo]:
    if not remotes.links(mesh.fleet):
        return []
    mesh.store.refresh()
    return remote_links.listed(mesh.fleet, mesh.store.active())


def _directly(fleet: Fleet, name: str, seconds: float) -> RemoteStatus:
    try:
        return _ask_directly(fleet, name, seconds)
    except (MeshError, OSError) as error:
        return RemoteStatus(_unused(fleet, name), error=printable.line(str(error)))


def _ask_directly(fleet: Fleet, name: str, seconds: float) -> RemoteStatus:
    document = no_project.run_there(fleet, name, ["discover"], seconds)
    if "error" not in document:
        return RemoteStatus(_unused(fleet, name), remote_status.read_answer(document, name))
    if str(document["error"]).startswith(str(NoFleet())):
        return RemoteStatus(_unused(fleet, name), Answer())
    raise MeshError(f"on {name}: {printable.line(str(document['error']))}")


def _unused(fleet: Fleet, name: str) -> LinkInfo:
    return LinkInfo(name, False, Reach.UNUSED, project=remotes.local_project(fleet.settings.remotes[name]))
