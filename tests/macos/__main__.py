"""Runs pytest, with these arguments, on an imitation of macOS: python -m tests.macos -n 3"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.macos import environment

with tempfile.TemporaryDirectory(prefix="macos") as folder:
    python = environment.build(Path(folder), "imitation")
    sys.exit(subprocess.run([python, "-m", "pytest", *sys.argv[1:]]).returncode)
