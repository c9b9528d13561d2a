"""A workspace's remotes: those that the config has it dial, and those that have dialled it."""

import os

from mesh_core.base.errors import MeshError, suggest
from mesh_core.base.files import Folder
from mesh_core.base.settings import NAME, Remote, config_path
from mesh_core.base.system import real_path
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import addresses
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.link import Link, split_address


def all_folders(workspace: Workspace) -> Folder:
    return workspace.private / "links"


def folder(workspace: Workspace, link: Link) -> Folder:
    return all_folders(workspace) / link.key


def configured(fleet: Fleet) -> dict[str, Remote]:
    return _of_workspace(fleet, fleet.workspace.root)


def _of_workspace(fleet: Fleet, root: str) -> dict[str, Remote]:
    """The config is for every project, and none is a remote of its own."""
    return {
        name: remote
        for name, remote in fleet.settings.remotes.items()
        if (not remote.for_workspace or _real(remote.for_workspace) == root) and local_project(remote) != root
    }


def _real(path: str) -> str:
    return real_path(os.path.expanduser(path))


def local_project(remote: Remote) -> str:
    """Its folder, if it is on this machine."""
    return "" if remote.ssh else _real(remote.workspace)


def name_for(fleet: Fleet, project: Remote) -> str:
    """What the config has another project on this machine call this one, if it gives that one this as a remote."""
    its_remotes = _of_workspace(fleet, local_project(project))
    return next((name for name, remote in its_remotes.items() if local_project(remote) == fleet.workspace.root), "")


def links(fleet: Fleet) -> list[Link]:
    """Those that it dials come first."""
    known = map(Link.parse, all_folders(fleet.workspace).names())
    return [*map(Link, configured(fleet)), *(link for link in known if link.is_caller)]


def find(fleet: Fleet, name: str) -> Link:
    known = links(fleet)
    names = list(dict.fromkeys(link.name for link in known))
    if meant := addresses.pick(name, names):
        return next(link for link in known if link.name == meant)
    if elsewhere := addresses.pick(name, fleet.settings.remotes):
        remote = fleet.settings.remotes[elsewhere]
        if remote.for_workspace:
            raise MeshError(
                f"the remote {elsewhere} is only for {remote.for_workspace} (remotes.{elsewhere}.for_workspace). "
                "Run this there, or remove that key."
            )
        raise MeshError(f"{elsewhere} is this very workspace. Leave @{name} out.")
    listed = f" The remotes are: {', '.join(names)}." if names else ""
    raise MeshError(
        f"there is no remote {name!r:.80}.{suggest(name, names)}{listed} "
        f"To add one, give [remotes.NAME] an ssh host and a workspace in {config_path()}"
    )


def resolve(fleet: Fleet, address: str) -> tuple[str, Link] | None:
    """The agent's name there, and the link to it. None for an address on this side."""
    if not (parts := split_address(address)):
        return None
    agent, name = parts
    if "@" in agent:
        raise MeshError(
            f"{address!r:.80} leads through one remote to another, and no remote passes mail on. Add that one."
        )
    link = find(fleet, name)
    if not NAME.fullmatch(agent):
        raise MeshError(f"{address!r:.80} names no agent. Write one before the @, as in {link.address('codex')}.")
    return agent, link
