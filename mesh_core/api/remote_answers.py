"""The questions that a remote may ask. Each function keeps to the question's grant, and raises MeshError to refuse."""

from collections.abc import Callable
from typing import Any

from mesh_core.api import remote_opening, remote_work, shown_to_remotes
from mesh_core.api.handle import Mesh
from mesh_core.base import schema
from mesh_core.base.errors import MeshError
from mesh_core.base.files import Folder
from mesh_core.link import answering
from mesh_core.link.questions import Question

ANSWERS: dict[str, Callable[[Mesh, Question], dict[str, Any]]] = {
    "open": remote_opening.answer,
    "peek": shown_to_remotes.peek,
    "status": shown_to_remotes.status,
    "trace": shown_to_remotes.trace,
    **remote_work.ANSWERS,
}


def answer(mesh: Mesh, path: str) -> None:
    """The question in a folder that the link's process has made."""
    folder = Folder(path)
    question = schema.build(Question, folder.read_json(answering.QUESTION))
    try:
        if question.name not in ANSWERS:
            raise MeshError(f"{question.name!r:.40} is unsupported.")
        mesh.use_last_good_config()
        result = {"status": 0, "document": ANSWERS[question.name](mesh, question)}
    except (MeshError, OSError) as error:
        result = {"status": getattr(error, "status", MeshError.status), "document": {"error": str(error)}}
    folder.write_json(answering.ANSWER, result)
