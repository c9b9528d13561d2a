"""Moving the user's own tree forward to a commit: all the way, or not at all.

Git stops wherever it fails, as when a filter does, with some files changed. So those are copied first.
"""

import contextlib
import os
import shutil

from mesh_core.base.git import Git, scratch_folder
from mesh_core.base.workspace import upwards
from mesh_core.work import changes
from mesh_core.work.teams import commits

_CAREFUL = ("--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures")


def to(checkout: Git, start: str, result: str) -> None:
    files = [os.path.join(checkout.tree, path) for path in changes.paths_between(checkout, start, result)]
    files.append(os.path.join(checkout.folder, "index"))
    new_folders = {folder for file in files for folder in upwards(file) if not _is_folder(folder)}
    with scratch_folder(checkout.root) as scratch:
        before = {file: _state(file) for file in files}
        copies = {file: os.path.join(scratch, str(number)) for number, file in enumerate(files) if before[file]}
        for file, copy in copies.items():
            shutil.copy2(file, copy, follow_symlinks=False)
        try:
            checkout.run("merge", "--ff-only", "--quiet", "--no-stat", *_CAREFUL, result)
        except BaseException:
            if commits.head(checkout) == start:
                _restore([file for file in files if _state(file) != before[file]], copies, new_folders)
            raise


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _state(file: str) -> tuple[int, ...]:
    """What changes when a file is replaced. Empty for a folder, a missing file, or one behind a symbolic link."""
    if not os.path.lexists(file) or _is_folder(file) or not all(map(_is_folder, upwards(os.path.dirname(file)))):
        return ()
    found = os.lstat(file)
    return found.st_ino, found.st_ctime_ns, found.st_size


def _restore(changed: list[str], copies: dict[str, str], new_folders: set[str]) -> None:
    for file in filter(_state, changed):
        os.unlink(file)
    for folder in sorted(new_folders, reverse=True):
        with contextlib.suppress(OSError):  # git had not made it
            os.rmdir(folder)
    for file in (file for file in changed if file in copies):
        os.makedirs(os.path.dirname(file), exist_ok=True)
        shutil.copy2(copies[file], file, follow_symlinks=False)
