"""Giving each agent that discovery finds its id, and the profile that it stands for."""

from dataclasses import replace

from mesh_core.fleet import kinds
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.fleet import Fleet


def with_ids(fleet: Fleet, agents: list[Agent]) -> tuple[Agent, ...]:
    """Of those that were opened with no name, each runtime's first has the base id."""
    named, tools = [], set()
    in_use = {agent.option("name") for agent in agents if agent.alive}
    for agent in agents:
        name, profile, numbered = agent.option("name"), _profile(fleet, agent), f"{agent.tool}-{agent.ordinal}"
        has_a_successor = not agent.alive and name in in_use
        if not name:
            name = numbered if agent.tool in tools else agent.runtime.agent_id
            tools.add(agent.tool)
        elif not agent.option("team") and (has_a_successor or _has_lost_its_name(fleet, agent)):
            name, profile = numbered, ""
        named.append(replace(agent, id=name, profile=profile))
    return tuple(named)


def _profile(fleet: Fleet, agent: Agent) -> str:
    stamp = agent.option("profile")
    kind = fleet.kinds.get(stamp.partition(" ")[0]) if stamp else None
    return kind.name if kind and kind.stamp == stamp else ""


def _has_lost_its_name(fleet: Fleet, agent: Agent) -> bool:
    """A profile's names are for agents that were started with it as the config has it now."""
    owner = kinds.profile_at(agent.option("name"), fleet.settings.profiles)
    return agent.option("profile") != (fleet.kinds[owner].stamp if owner else "")
