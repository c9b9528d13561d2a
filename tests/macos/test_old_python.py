"""The `python3` of macOS is 3.9."""

import ast
import sys
from pathlib import Path

ENTRY_POINT = Path(__file__).parents[2] / "agent_mesh.py"


def test_an_old_python_is_told_what_is_needed_before_it_meets_newer_syntax(mesh):
    ast.parse(ENTRY_POINT.read_text(encoding="utf-8"), feature_version=(3, 9))
    script = "import runpy, sys; sys.version_info = (3, 9, 6); sys.modules['mesh_core'] = None"

    result = mesh.execute(sys.executable, "-c", f"{script}; runpy.run_path(sys.argv[1])", ENTRY_POINT)

    assert result.code == 1 and "3.11 or later" in result.err and "Traceback" not in result.err


def test_no_python_on_path_is_run(mesh):
    for name in ("python", "python3"):
        (mesh.bin / name).write_text(f"#!/bin/sh\ntouch {mesh.home}/ran\nexit 1\n")
        (mesh.bin / name).chmod(0o755)
    mesh.stage.on("Count", reply="DONE: 42")

    mesh.wait_for_status(mesh.send(mesh.open("claude"), "Count"), "completed")

    assert not (mesh.home / "ran").exists()
