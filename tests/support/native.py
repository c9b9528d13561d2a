"""Stand-ins that take their mail through a real channel and a real bridge."""

import shutil
import tempfile


def give_channels(machine):
    """Call this before the machine's `Mesh` is made. No agent gets a channel while the state folder is under /tmp."""
    state = tempfile.mkdtemp(prefix="mesh", dir="/var/tmp")
    machine.cleanups.callback(shutil.rmtree, state, ignore_errors=True)
    machine.env["XDG_STATE_HOME"] = state
    machine.stage.at_startup("claude", loads_plugins=True)
