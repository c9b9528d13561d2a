"""The dispatcher's end of `status_question`: a thread that does what `mesh-status` would do.

It shares no state with the rounds. For each question it reads the config, the panes and the bus, as a command does.
It never answers with an error: the command then looks for itself, meets the same error, and reports it.
"""

import contextlib
import os
import threading
from collections.abc import Callable

from mesh_core.api import fleet_status
from mesh_core.api.handle import Mesh
from mesh_core.base import bus
from mesh_core.base.errors import MeshError
from mesh_core.base.tmux import socket_path
from mesh_core.cli import output, status_text
from mesh_core.cli.context import json_document
from mesh_core.cli.status_question import END, FOLDER, JSON, PLAIN, QUESTIONS, circumstances
from mesh_core.fleet.discovery import discover_afresh
from mesh_core.fleet.fleet import Fleet, usual_socket


class StatusServer:
    def __init__(self, fleet: Fleet, was_upgraded: Callable[[], bool], log: Callable[[str], None]) -> None:
        self._workspace, self._catalog, self._tmux_socket = fleet.workspace, fleet.catalog, fleet.tmux.socket
        self._folder = fleet.workspace.private / FOLDER
        self._was_upgraded, self._log = was_upgraded, log
        self._agents_panes: list[str] = []  # at the last look. Capturing them at once saves a call of tmux

    def start(self) -> None:
        """For the holder of the dispatcher's lock. Where no FIFO can be made, nothing is served."""
        with contextlib.suppress(OSError, MeshError):
            self._folder.make()
            for name in self._folder.names():
                self._folder.remove(name)
            os.mkfifo(self._folder.path(QUESTIONS), 0o600)
            questions = self._folder.open(QUESTIONS, os.O_RDWR)  # as a writer too, we never see its end
            threading.Thread(target=self._serve, args=(questions.number,), daemon=True).start()

    def _serve(self, fifo: int) -> None:
        os.set_blocking(fifo, True)
        with open(fifo, "rb") as questions:
            for line in questions:
                name, _, question = os.fsdecode(line).removesuffix("\n").partition(" ")
                with contextlib.suppress(OSError, MeshError):  # its command has gone
                    self._attend_to(name, question)
                bus.wake(self._workspace)  # as any look does

    def _attend_to(self, name: str, question: str) -> None:
        fifo = self._folder.open(name, os.O_WRONLY).number
        os.set_blocking(fifo, True)
        with open(fifo, "wb") as answers:
            answers.write(self._answer_or_decline(question) + END)

    def _answer_or_decline(self, question: str) -> bytes:
        try:
            return self._answer(question)
        except (OSError, MeshError):
            return b""
        except Exception as error:
            self._log(f"mesh-status was not answered: {error!r}")
            return b""

    def _answer(self, question: str) -> bytes:
        form, their_circumstances, named_socket = question.split(" ", 2)
        if their_circumstances != circumstances() or self._was_upgraded():
            return b""
        with contextlib.closing(Mesh(lambda: self._catalog, self._workspace.root, self._tmux_socket)) as mesh:
            meant_socket = socket_path(named_socket or usual_socket(mesh.workspace, mesh.fleet.settings))
            return _printed(self._look(mesh), form) if meant_socket == self._tmux_socket else b""

    def _look(self, mesh: Mesh) -> fleet_status.FleetStatus:
        view = discover_afresh(mesh.fleet, self._agents_panes)
        self._agents_panes = view.captured_panes
        return fleet_status.of_view(mesh, view)


def _printed(status: fleet_status.FleetStatus, form: str) -> bytes:
    if form == JSON:
        return json_document(status.describe())
    rows, lines = status_text.rows(status), status_text.lines_below(status, with_advice=True)
    if not rows:
        table = ""
    elif form == PLAIN:
        table = output.plain_table(status_text.HEADINGS, rows)
    else:
        table = output.table_for_a_terminal(status_text.HEADINGS, rows, width=int(form))
    return (table + "".join(f"{output.harmless(line)}\n" for line in lines)).encode()
