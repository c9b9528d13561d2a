"""Kilo, a fork of OpenCode: where it differs from that."""

from dataclasses import replace

from mesh_core.fleet.runtime import Addition, ChannelWiring
from mesh_core.fleet.unasked import UNASKED, UNASKED_IN_A_RUN
from mesh_core.runtimes import opencode
from mesh_core.runtimes.details import Details
from mesh_core.runtimes.wiring import HOOK_VARIABLES

_PLUGINS = 'KILO_CONFIG_CONTENT={"plugin":["{hooks:json}/opencode.js","{hooks:json}/kilo-unasked.js"]}'
# Else it joins a daemon that is running, which has neither the plugins nor this agent's variables.
_NO_DAEMON = "KILO_NO_DAEMON=1"

_OUTPUT = replace(
    opencode.headless_output("kilo.json"),
    variables=(
        'KILO_CONFIG_CONTENT=${KILO_CONFIG_CONTENT:-{"plugin":["{hooks:json}/kilo-unasked.js"]}}',
        "npm_config_fetch_retries=${npm_config_fetch_retries:-0}",
        f"AGENT_MESH_UNASKED={','.join(UNASKED_IN_A_RUN)}",
        _NO_DAEMON,
    ),
)

DETAILS = opencode.DETAILS | Details(
    screen=replace(opencode.DETAILS["screen"], paste_limit=800),
    additions=(Addition(variables=(_PLUGINS, opencode.NO_RETRIES)),),
    channel=ChannelWiring(variables=("KILO_TUI_CONFIG={hooks}/opencode-tui.json",), reports_dialogs=True),
    mesh_variables=(*HOOK_VARIABLES, f"AGENT_MESH_UNASKED={','.join(UNASKED)}", _NO_DAEMON),
    headless_output=_OUTPUT,
)
