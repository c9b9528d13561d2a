"""Which way mail reaches an agent now, and why."""

import os
from dataclasses import dataclass

from mesh_core.base.workspace import Workspace
from mesh_core.fleet import channel_files
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.channel import Channel
from mesh_core.fleet.runtime import Delivery
from mesh_core.fleet.states import State
from mesh_core.mail.endpoint import Via


@dataclass(frozen=True)
class Route:
    via: Via
    reason: str
    fix: str = ""  # only if it was meant to be native


def route_to(agent: Agent, workspace: Workspace) -> Route:
    runtime = agent.runtime
    if agent.channel:
        return Route(Via.NATIVE, "its channel is ready")
    if not agent.option("launched"):
        return Route(Via.TYPED, "started by hand")
    if runtime.delivery is Delivery.TYPED:
        return Route(Via.TYPED, channel_files.why_none(runtime, workspace, os.environ))
    reopen = f"agent-mesh close {agent.id}, then mesh-open {agent.kind or agent.tool}"
    if not agent.option("channel"):
        why = channel_files.why_none(runtime, workspace, os.environ)
        return Route(Via.TYPED, why or "launched with no channel", f"see to that; {reopen}" if why else reopen)
    if why := Channel.of(workspace, agent.instance).why_unused():
        return Route(Via.TYPED, why, f"see to that; {reopen}")
    if agent.state in (State.STARTING, State.BLOCKED, State.EXITED):
        return Route(Via.TYPED, "its channel is not ready")
    fix = f'let {agent.tool} load plugins and hooks, or update it; or set runtimes.{agent.tool}.delivery to "typed"'
    return Route(Via.TYPED, "its channel has not said that it is ready", fix)
