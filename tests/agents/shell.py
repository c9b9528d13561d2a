"""A shell, or one command, in a fresh lab: `python -m tests.agents.shell [COMMAND...]`."""

import subprocess
import sys

from tests.agents.isolation import isolate
from tests.agents.lab import MESH, open_lab

if __name__ == "__main__":
    isolate()
    with open_lab() as lab:
        for program in (MESH, MESH.with_name("ta"), *MESH.parent.glob("mesh-*")):
            (lab.bin / program.name).symlink_to(program)
        print(f"The model's log is {lab.model.log_file}", file=sys.stderr)
        sys.exit(subprocess.run(sys.argv[1:] or ["bash"], env=lab.environment, cwd=lab.workspace).returncode)
