"""The variables that agent CLIs set for the commands that they run, and that must reach no other agent.

They are listed here, and not in the catalog, since the caller may be any CLI, and a variable does not say who set it.
"""

import os
import re
from collections.abc import Mapping

# With any of these, the caller is an agent's command.
_MARKS = re.compile(
    r"AGENT_MESH_(INSTANCE|RUN|RELAYED|TOOL_CALL)|AI_AGENT|CLAUDECODE|CODEX_(CI|SANDBOX|THREAD_ID)|PI_CODING_AGENT"
    r"|GEMINI_CLI|GROK_AGENT|OPENCODE|COPILOT_CLI|QWEN_CODE|KILO|HERMES_SESSION_ID|CLINE_WRAPPER_PATH|CURSOR_AGENT"
)
# Its own process and conversation. A user's settings share these prefixes, so each is named.
_ABOUT_ITSELF = (
    r"CLAUDE_(PID|EFFORT|JOB_DIR|PROJECT_DIR)",
    r"CLAUDE_CODE_((CHILD|SESSION|MESSAGING|PERSONS|STARTER)_\w+|ENTRYPOINT|EXECPATH|SSE_PORT)",
    r"CODEX_((MANAGED|SANDBOX|APPLY_PATCH)_\w+|VERSION|SESSION_ID|TOOL_CALL_ID|PERMISSION_PROFILE)",
    r"PI_(SESSION_(ID|FILE)|PROVIDER|MODEL|REASONING_LEVEL|SKIP_VERSION_CHECK)",
    r"GEMINI_CLI_(IN_SHELL|NO_RELAUNCH)",
    r"GROK_SESSION_ID|AGENT|OPENCODE_PID|npm_config_user_agent",
    r"COPILOT_(CLI_(RESOLVED_DIST_DIR|BINARY_VERSION)|LOADER_PID|AGENT_SESSION_ID)",
    r"QWEN_CODE_((MANAGED|MESSAGING|PRIVATE|LAUNCHER|STARTUP)_\w+|NO_RELAUNCH|CLI|MODEL(_IDENTITY)?|PROJECT_DIR)",
    r"QWEN_CODE_(PROMPT|SESSION)_ID",
    r"KILO_(PROCESS_ROLE|PID|RUN_ID|TREE_SITTER_WASM_DIR|BACKGROUND_PROCESS_PORTS)|KILOCODE_(VERSION|FEATURE)",
    r"HERMES_(REAL_HOME|KANBAN_BOARD|QUIET|INTERACTIVE)|BROWSER_INACTIVITY_TIMEOUT",
    r"TERMINAL_(ENV|CWD|HOME_MODE|LIFETIME_SECONDS|DOCKER_\w+|\w+_IMAGE)",
    r"CLINE_CONNECTOR_CLI_LAUNCH|OPENTUI_GRAPHICS",
    r"GIT_CONFIG_(COUNT|(KEY|VALUE)_\d+)",
)
# Mostly, what keeps a command from paging, colouring, editing or asking. With any other value, it is the user's.
_WITH_ITS_VALUE = (
    r"\w*PAGER=cat",
    r"(\w+_)?NO_COLOR=.*",
    r"\w*COLOR(_FORCE)?=(0|false|never)",
    r"(\w*EDITOR|VISUAL)=(true|:|cat)",
    r"GIT_TERMINAL_PROMPT=0|GH_PROMPT_DISABLED=1|GCM_INTERACTIVE=[Nn]ever|GIT_OPTIONAL_LOCKS=0",
    r"GIT_CONFIG_(SYSTEM=/dev/null|NOSYSTEM=1)",
    r"PIP_PROGRESS_BAR=off|GRADLE_OPTS=-Dorg\.gradle\.console=plain|MAVEN_OPTS=-Dstyle\.color=never",
    r"COREPACK_ENABLE_AUTO_PIN=0|NoDefaultCurrentDirectoryInExePath=1|CI=.*|TERM=dumb|LC_(ALL|CTYPE)=C\.UTF-8",
    r"NODE_EXTRA_CA_CERTS=.*/cli-node-extra-ca-certs\.pem",
    r"\w+=",
)
_OWN_FOLDER = re.compile(r"/vendor/[^/]+/(codex-)?path$|/tmp/arg0/")  # on PATH
_SET_BY_AN_AGENT = re.compile(
    "|".join((*(f"({name})=.*" for name in (_MARKS.pattern, *_ABOUT_ITSELF)), *_WITH_ITS_VALUE)), re.DOTALL
)


def is_an_agents(environment: Mapping[str, str]) -> bool:
    return any(map(_MARKS.fullmatch, environment))


def without_them(environment: Mapping[str, str]) -> dict[str, str]:
    """A person's variables are left as they are, even those that an agent would set too."""
    if not is_an_agents(environment):
        return dict(environment)
    kept = {name: value for name, value in environment.items() if not _SET_BY_AN_AGENT.fullmatch(f"{name}={value}")}
    if "PATH" in kept:
        kept["PATH"] = os.pathsep.join(
            folder for folder in kept["PATH"].split(os.pathsep) if not _OWN_FOLDER.search(folder)
        )
    return kept
