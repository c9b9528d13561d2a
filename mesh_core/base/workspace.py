"""A project: its folders, its part of the state folder, and the git checkouts that belong to it."""

from __future__ import annotations

import os

from mesh_core.base import state_keys
from mesh_core.base.files import Folder
from mesh_core.base.system import real_path

BUS = "bus_queue.jsonl"
REGISTRY = "agents.json"
PROJECT_POINTER = "agent-mesh-project"  # in the git folder of a team's worktree


class Workspace:
    def __init__(self, root: str) -> None:
        self.root = real_path(root)
        self.memory = Folder(self.root, "memory")
        self.notes = self.memory / "handoff"
        self.mesh = self.memory / "mesh"
        self.archive = self.mesh / "archive"  # of old notes
        self.run = self.mesh / "run"
        self._key = ""

    @property
    def key(self) -> str:
        self._key = self._key or state_keys.in_use(state_home(), self.root, self._own_key())
        return self._key

    def _own_key(self) -> str:
        return digest(self.root)[:10]

    def unused_state_folders(self) -> list[str]:
        """Those that an earlier release made for other spellings of its name."""
        return [state_home().path(key) for key in state_keys.unused(state_home(), self.root, self._own_key())]

    @property
    def private(self) -> Folder:
        """This workspace's part of the user's state folder. No sandbox writes here, so it may hold commands."""
        return state_home() / self.key

    def contains(self, folder: str) -> bool:
        """True for the workspace, its subfolders and its worktrees, but not for a repository nested in it."""
        if not folder:
            return False
        folder = real_path(folder)
        checkout, own = nearest_checkout(folder), nearest_checkout(self.root)
        if checkout == own:
            return os.path.commonpath([folder, self.root]) == self.root
        return bool(checkout and own) and project_of(checkout) == own


def digest(text: str) -> str:
    import hashlib

    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def user_folder(variable: str, default: str) -> str:
    """An XDG folder. A relative value is void by the standard, and could point into a workspace."""
    given = os.environ.get(variable, "")
    return given if os.path.isabs(given) else os.path.expanduser(default)


def state_home() -> Folder:
    return Folder(user_folder("XDG_STATE_HOME", "~/.local/state"), "agent-mesh")


def upwards(folder: str) -> list[str]:
    parent = os.path.dirname(folder)
    return [folder] if parent == folder else [folder, *upwards(parent)]


def is_checkout(folder: str) -> bool:
    """Codex's sandbox leaves an empty `.git` folder wherever it may write, /tmp included."""
    return any(os.path.isfile(os.path.join(folder, path)) for path in (".git", ".git/HEAD"))


def nearest_checkout(folder: str) -> str:
    """The root of the nearest git checkout at or above a folder, or an empty string."""
    return next((above for above in upwards(folder) if is_checkout(above)), "")


def main_checkout(checkout: str) -> str:
    """A linked worktree's `.git` is a file that says `gitdir: MAIN/.git/worktrees/NAME`.

    An agent can write such a file to name any project, so it counts only if that project names the worktree too.
    """
    link = os.path.join(checkout, ".git")
    target = read_pointer(link)
    main, found, _ = target.rpartition("/.git/worktrees/")
    is_mutual = found and read_pointer(os.path.join(target, "gitdir")) == link
    return main if is_mutual else checkout


def project_of(checkout: str) -> str:
    """The checkout whose fleet serves this one. A bare repository has no main one, so a team's worktree names it."""
    link = os.path.join(checkout, ".git")
    target = read_pointer(link)
    project = target and read_pointer(os.path.join(target, PROJECT_POINTER))
    if not project or read_pointer(os.path.join(target, "gitdir")) != link:
        return main_checkout(checkout)
    own = read_pointer(os.path.join(project, ".git")) or os.path.join(project, ".git")
    is_same_repository = os.path.dirname(target) in (os.path.dirname(own), os.path.join(own, "worktrees"))
    return project if is_same_repository and os.path.basename(os.path.dirname(target)) == "worktrees" else checkout


def read_pointer(path: str) -> str:
    """The real path that one of git's one-line files names, or an empty string if it is no such file."""
    if not os.path.isfile(path):
        return ""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:  # it may be a FIFO by now
            target = os.fsdecode(file.read(8192) or b"").removeprefix("gitdir: ").rstrip("\r\n")
        return real_path(os.path.join(os.path.dirname(path), target))
    except (OSError, ValueError):
        return ""
