"""Reaching a remote from a folder that is no project. Nothing is stored for that folder, and no dispatcher runs."""

import contextlib
import json
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from typing import IO, Any

from mesh_core.api.handle import Mesh
from mesh_core.base import asking, printable
from mesh_core.base.errors import MeshError, Unreachable
from mesh_core.base.workspace import Workspace, is_checkout
from mesh_core.fleet import fleet as fleets
from mesh_core.fleet.fleet import Fleet
from mesh_core.link import dialling

_LONGEST_OUTPUT = 1 << 20


def is_a_project(mesh: Mesh) -> bool:
    try:
        return mesh.has_bus or is_checkout(mesh.workspace.root)
    except MeshError:
        return False


def fleet_with_every_remote(mesh: Mesh) -> Fleet:
    """A fleet that belongs to no workspace, and so is only good for dialling."""
    config = fleets.read_config(mesh.workspace.root) if is_a_project(mesh) else None
    fleet = fleets.load(Workspace(os.devnull), mesh.catalog, None, config)
    remotes = {name: replace(remote, for_workspace="") for name, remote in fleet.settings.remotes.items()}
    return replace(fleet, settings=replace(fleet.settings, remotes=remotes))


def run_there(fleet: Fleet, name: str, words: Sequence[str], seconds: float) -> dict[str, Any]:
    """The JSON that `agent-mesh WORDS` prints on a remote, which may be an error. The key must allow a shell."""
    argv, environment = dialling.command(fleet, fleet.settings.remotes[name], [*words, "--json"])
    with tempfile.TemporaryFile() as printed, tempfile.TemporaryFile() as errors:
        status = asking.exit_status(argv, environment, printed, errors, seconds)
        if status is None:
            raise Unreachable(f"{name} did not answer in {seconds:g} s.")
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(document := json.loads(_last_line(printed)), dict):
                _refuse_if_set_up_wrongly(fleet, name, str(document.get("error", "")), status)
                return document
        said = printable.line(_last_line(errors)).removesuffix(".") or "it said nothing"
    _refuse_if_set_up_wrongly(fleet, name, said, status)
    raise Unreachable(
        f"{name} gave no answer ({said}). If its key is forced to agent-mesh link, run this in the project that "
        "uses it; if not, run agent-mesh doctor there."
    )


def _refuse_if_set_up_wrongly(fleet: Fleet, name: str, said: str, status: int) -> None:
    if said and (error := dialling.explained(fleet, name, [printable.line(said)], status)).fix:
        raise Unreachable(f"{name} is unreachable: {error.with_its_fix}")


def _last_line(file: IO[bytes]) -> str:
    """Only the last line counts, since a shell's start-up files may have printed before it."""
    file.seek(max(file.seek(0, os.SEEK_END) - _LONGEST_OUTPUT, 0))
    return file.read().decode(errors="replace").strip().rpartition("\n")[2]
