"""The workers that this side hosts for remotes' teams, and whose each is."""

from dataclasses import dataclass

from mesh_core.base import json_store
from mesh_core.base.files import Folder
from mesh_core.base.repository import Repository
from mesh_core.base.settings import NAME
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.teams import Worker


@dataclass(frozen=True)
class Hosted:
    link: str  # the key of the only link that may use it
    worker: Worker
    checkout: Repository  # that its worktree belongs to


def folder(workspace: Workspace) -> Folder:
    return workspace.private / "hosted"


def document(workspace: Workspace, worker_id: str) -> json_store.Document[Hosted]:
    return json_store.Document(Hosted, folder(workspace) / worker_id, "worker.json")


def find(workspace: Workspace, agent: str) -> Hosted | None:
    return document(workspace, agent).read() if NAME.fullmatch(agent) else None
