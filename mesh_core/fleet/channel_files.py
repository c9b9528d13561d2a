"""Setting up an agent's channel for a launch, and clearing it away once the agent has gone."""

import os
import shlex
import shutil
import time
from collections.abc import Collection, Mapping

from mesh_core.base.files import encode
from mesh_core.base.installation import own_module
from mesh_core.base.system import real_path
from mesh_core.base.wake_up import lacks_fifos
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import channel, hook_files
from mesh_core.fleet.channel import Channel
from mesh_core.fleet.runtime import AgentSpec, ChannelWiring, Delivery

BRIDGE = "bridge"  # the program that a runtime's plugin starts; fleet/hooks/ has this name too
_BRIDGE_MODULE = "mesh_core.delivery.native.bridge"
_LAUNCH_SECONDS = 600  # a folder is made before its agent's pane


def why_none(runtime: AgentSpec, workspace: Workspace, environment: Mapping[str, str]) -> str:
    """Why a new agent of this runtime would get no channel. Empty if it would get one."""
    if not runtime.channel:
        return "the runtime has no other way in"
    if runtime.delivery is Delivery.TYPED:
        return f'runtimes.{runtime.tool}.delivery is "typed"'
    private = real_path(workspace.private.path())
    for folder in map(real_path, filter(None, ("/tmp", environment.get("TMPDIR")))):
        if os.path.commonpath([private, folder]) == folder:
            return f"the state folder is under {folder}, which sandboxes can write; set XDG_STATE_HOME to another"
    if lacks_fifos(workspace.private):
        return "the state folder is on a file system with no FIFOs; set XDG_STATE_HOME to another"
    return ""


def set_up(workspace: Workspace, instance: str, wiring: ChannelWiring) -> str:
    """Returns `{channel}`. What a restored agent left there stays, since it says which orders may have landed."""
    folder = Channel.of(workspace, instance).folder
    bridge = shlex.join(own_module(_BRIDGE_MODULE, workspace.root, workspace.private.path(), instance))
    folder.write(BRIDGE, encode(f"#!/bin/sh\nexec {bridge}\n"), 0o700)
    for name in wiring.copies:
        hook_files.copy_into(folder, name)
    return folder.path()


def remove_all_but(workspace: Workspace, instances: Collection[str]) -> None:
    channels = workspace.private / channel.FOLDER
    for name in set(channels.names()).difference(instances):
        if time.time() - os.lstat(channels.path(name)).st_mtime > _LAUNCH_SECONDS:
            shutil.rmtree(channels.path(name), ignore_errors=True)
