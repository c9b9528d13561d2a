"""Each runtime's settings in the scratch HOME: signed in, trusting the workspace, approvals as shipped.

A runtime's module has `variables(url)`, `files(url, workspace)`, or both. A file is text, or a document for JSON.
"""

import importlib
import json
from pathlib import Path

from tests.agents.install import PINS

KEY = "dummy-key-for-the-scripted-model"


def _joined(function: str, *arguments: object) -> dict:
    modules = (importlib.import_module(f"{__name__}.{tool}") for tool in PINS)
    parts = (getattr(module, function)(*arguments) for module in modules if hasattr(module, function))
    return {key: value for part in parts for key, value in part.items()}


def variables(url: str) -> dict[str, str]:
    return _joined("variables", url)


def files(url: str, workspace: Path) -> dict[str, str]:
    """The text of each file, by its path under HOME."""
    found = _joined("files", url, workspace)
    return {path: file if isinstance(file, str) else json.dumps(file, indent=2) for path, file in found.items()}
