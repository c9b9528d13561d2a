"""The folder that an agent may be started in. Its sandbox lets it write there, and any agent can plant a link."""

import os
from pathlib import Path

from mesh_core.base.errors import MeshError
from mesh_core.base.system import real_path
from mesh_core.base.workspace import Workspace, nearest_checkout


def checked(workspace: Workspace, folder: str, worktree: str = "") -> str:
    """The real path of a folder that is named from the workspace's root, or of its counterpart in a worktree."""
    named = Path(os.path.normpath(os.path.join(workspace.root, os.path.expanduser(folder))))
    real = _real_path_inside(workspace, named, Path(workspace.root))
    if worktree:
        tree = Path(real_path(worktree))
        real = _real_path_inside(workspace, tree / real.relative_to(workspace.root), tree)
    return str(real)


def _real_path_inside(workspace: Workspace, named: Path, root: Path) -> Path:
    real = Path(real_path(str(named)))
    subject = f"the folder {named}" if real == named else f"the folder {named}, which leads to {real},"
    if not real.is_relative_to(root):
        raise MeshError(f"{subject} is outside the workspace, {root}. Name one inside it.")
    if not real.is_dir():
        fix = "Make it" if str(root) == workspace.root else "Commit a file in it, so that a worktree has it"
        raise MeshError(f"{subject} does not exist. {fix}, or name another.")
    if not workspace.contains(str(real)):
        raise MeshError(
            f"{subject} is in another repository, {nearest_checkout(str(real))}. "
            "Name a folder of this one, or start a fleet there."
        )
    hidden = {part for part in real.relative_to(root).parts if part.startswith(".")}
    is_the_meshs = any(real.is_relative_to(own.path()) for own in (workspace.mesh, workspace.notes))
    # Sandboxes keep agents out of .git and of their runtimes' settings, which hold commands.
    if is_the_meshs or ".git" in map(str.casefold, hidden) or not hidden.issubset(named.parts):
        raise MeshError(f"{subject} belongs to git, the mesh or another tool. Name one of the project's own.")
    return real
