"""For a sandboxed `mesh-team status --wait` of release 0.1.0 that outlives an upgrade, and then looks at the fleet.

It imports this among its own modules, with which ours do not work. So a new process asks the dispatcher.
"""

import json
import subprocess
from typing import Any

from mesh_core.base.errors import UNREACHABLE, Unreachable
from mesh_core.base.installation import own_command


def ask(workspace: Any, command: str, *words: str) -> tuple[int, dict[str, Any]]:
    argv = own_command(command, "--json", "--workspace", workspace.root, *words)
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
    document = json.loads(done.stdout)
    if done.returncode == UNREACHABLE:  # the caller then shows what it knows without the fleet
        raise Unreachable(document["error"])
    return done.returncode, document
