"""Answers `discover`, `open`, `peek` and `trace` for callers that cannot reach tmux or a remote.

A question is a file in the workspace, so anyone may have written it. It can name one of those four
commands and plain words, never a flag of its own choosing.
"""

import json
import os
import re
import subprocess
import tempfile
from typing import IO, Any

from mesh_core.base import bus, polling
from mesh_core.base.errors import MeshError, Unreachable
from mesh_core.base.files import Folder
from mesh_core.base.installation import own_command
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import identification
from mesh_core.fleet.origin import Origin
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail import outbox

_NAME = r"\w[\w.-]*"
_ADDRESS = rf"{_NAME}(@{_NAME})?"
_ALLOWED = re.compile(
    rf"discover( {_NAME})?"
    rf"|open {_ADDRESS}( --new)?( --name {_NAME})?"
    rf"|peek {_ADDRESS} --lines [0-9]{{1,6}}"
    rf"|trace {_NAME}"
)
_INSTANCE = re.compile(r"\w{1,64}")  # it comes from agents.json, which is in the workspace too
_AT_ONCE = 8
_LONGEST_QUESTION = 4096  # bytes
_TAKEN_SECONDS = 10
_ANSWER_SECONDS = 150  # the allocation lock, and then a start-up


def ask(workspace: Workspace, *words: str) -> tuple[int, dict[str, Any]]:
    """The exit status and JSON of a command that the dispatcher runs for us."""
    folder, name = workspace.run / "relay", os.urandom(8).hex()
    folder.write_json(f"{name}.ask", {"command": " ".join(words), "origin": outbox.origin()})
    try:
        for waited in polling.watch(_ANSWER_SECONDS, longest_pause=0.03):
            if answer := folder.read_json(f"{name}.answer"):
                return answer["status"], answer["document"]
            if f"{name}.ask" in folder.names() and not bus.wake(workspace) and waited > _TAKEN_SECONDS:
                break
    finally:
        folder.remove(f"{name}.ask")
        folder.remove(f"{name}.answer")
    raise Unreachable("the dispatcher did not answer. Outside the sandbox, mesh-status starts it again.")


class SandboxRequests:
    def __init__(self) -> None:
        self.running: dict[str, tuple[subprocess.Popen[bytes], IO[bytes]]] = {}

    def serve(self, snapshot: FleetSnapshot) -> None:
        folder = snapshot.fleet.workspace.run / "relay"
        for name, (process, output) in list(self.running.items()):
            if process.poll() is not None:
                del self.running[name]
                with output:
                    output.seek(0)
                    document = json.loads(output.read() or '{"error": "the command was killed"}')
                folder.write_json(f"{name}.answer", {"status": process.returncode, "document": document})
        asked = [
            name.removesuffix(".ask")
            for name in folder.names()
            if name.endswith(".ask") and not os.path.isdir(folder.path(name))
        ]
        for name in asked[: _AT_ONCE - len(self.running)]:
            question = _take_question(folder, f"{name}.ask")
            if isinstance(question, dict) and _ALLOWED.fullmatch(words := str(question.get("command"))):
                self.running[name] = _start(snapshot, words.split(), str(question.get("origin")))
            else:
                refusal = {"error": "from a sandbox, give a plain agent, runtime or profile name, and no launch flags."}
                folder.write_json(f"{name}.answer", {"status": 2, "document": refusal})


def _take_question(folder: Folder, name: str) -> object:
    """None for a file that is no question."""
    try:
        with folder.reader(name) as file:
            return json.loads(file.read(_LONGEST_QUESTION) or b"")
    except (OSError, MeshError, ValueError, RecursionError):
        return None
    finally:
        folder.remove(name)


def _start(snapshot: FleetSnapshot, words: list[str], origin: str) -> tuple[subprocess.Popen[bytes], IO[bytes]]:
    caller = identification.claimed(Origin.parse(origin), snapshot.records)
    fleet, output = snapshot.fleet, tempfile.TemporaryFile()  # noqa: SIM115  # closed with the answer
    where = ("--workspace", fleet.workspace.root, "--socket", fleet.tmux.socket)
    environment = os.environ | {
        "AGENT_MESH_INSTANCE": caller.instance if caller and _INSTANCE.fullmatch(caller.instance) else "",
        outbox.NAME_VARIABLE: "",
        outbox.RELAYED_VARIABLE: "1",
    }
    argv = own_command(*words, "--json", *where)
    return subprocess.Popen(argv, env=environment, cwd="/", stdin=subprocess.DEVNULL, stdout=output), output
