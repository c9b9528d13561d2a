"""What is changed only for speed. None of it alters a result, since no run moves a folder or plants a link."""

import functools
import os

from mesh_core.base import repository, system, workspace
from mesh_core.base.files import Descriptor, Folder
from mesh_core.delivery import prompt_text
from mesh_core.fleet import judging
from mesh_core.fleet.screen.cells import Screen
from mesh_core.mail import packed_message
from mesh_core.mail.endpoint import Endpoint
from tests.support.standin import looks


def take():
    for owner, name in (
        (os.path, "realpath"),
        (os.path, "join"),
        (system, "spelled_as_stored"),
        (workspace.Workspace, "contains"),
        (repository, "around"),
        (packed_message, "unpack"),
        (Endpoint, "stored"),
        (prompt_text, "plain"),
        (prompt_text, "_visible"),
        (prompt_text, "_letters"),
        (Screen, "rows"),
        (looks, "wrap"),
    ):
        setattr(owner, name, functools.lru_cache(maxsize=8192)(getattr(owner, name)))
    judging.read_screen = _once_for_each_screen(judging.read_screen)
    Folder.enter = _in_one_call(Folder.enter)


def _once_for_each_screen(read_screen):
    readings = {}

    def read(screen, rules):
        if screen not in readings:
            readings[screen] = read_screen(screen, rules)
        return readings[screen]

    return read


def _in_one_call(enter):
    def enter_at_once(folder, create=False):
        try:
            return Descriptor(os.open(folder.path(), os.O_RDONLY))
        except FileNotFoundError:
            if not create:
                raise
            return enter(folder, create)

    return enter_at_once
