"""Claude Code: how to read its screen and its headless output, and what a launch gives it."""

from mesh_core.fleet.control_keys import ControlKeys
from mesh_core.fleet.output_signs import HeadlessOutput, Means, Sign, UsageSign
from mesh_core.fleet.runtime import Addition, ChannelWiring, Delivery, Moves, SignalKeys
from mesh_core.fleet.screen.rules import ScreenRule, ScreenRules, Where
from mesh_core.fleet.states import State
from mesh_core.fleet.unasked import UNASKED, UNASKED_IN_A_RUN
from mesh_core.runtimes.advice import AND_OWN_RULES, add_flag
from mesh_core.runtimes.details import Details
from mesh_core.runtimes.patterns import QUOTA
from mesh_core.runtimes.wiring import PRIMER_VARIABLE, SIGNAL_VARIABLE

_OWN_LIMIT = (
    r"(You.(ve\s+(hit|reached)\s+your\s[^.·]*limit|re\s+out\s+of\s)|(?!Context)[\w -]+ limit reached"
    rf"|Credit balance|API Error:(.+\n)*?.*{QUOTA})"
)
_LIMIT = rf"^(  ⎿|∷)\s++{_OWN_LIMIT}"

# Its screen-reader mode has no borders, colours or indents, and puts the footer above the box.
_TURN_HAS_ENDED = r"^(Claude Code v\d|\S+ for \d+[hms]|Interrupted ·|error: |you: [/!])"
_SCREEN_READER_RULES = (
    ScreenRule(
        "subagent's view, read aloud", State.BLOCKED, Where.PLAIN, r"^◯ +main$", until="^● +main$", keys_only=True
    ),
    ScreenRule(
        "history search, read aloud",
        State.BLOCKED,
        Where.PLAIN,
        r"^(search prompts|no matching prompt):.*(\n.*){0,3}\Z",
        keys_only=True,
    ),
    ScreenRule(
        "interrupt hint, read aloud", State.BUSY, Where.PLAIN, r"·\s+esc\s+to\s+interrupt", until=_TURN_HAS_ENDED
    ),
    ScreenRule("spinner row, read aloud", State.BUSY, Where.PLAIN, r"^[A-Z]\S+…( +\(.*)?$", until=_TURN_HAS_ENDED),
    ScreenRule(
        "background agent, read aloud",
        State.BUSY,
        Where.PLAIN,
        r"^Waiting for \d+\s+background\s+agent",
        until=rf"{_TURN_HAS_ENDED}|^you: ",
    ),
    ScreenRule(
        "usage limit, read aloud", State.LIMITED, Where.PLAIN, rf"^error: {_OWN_LIMIT}", until=r"^(claude: |you: [^/])"
    ),
    ScreenRule("not logged in, read aloud", State.BLOCKED, Where.PLAIN, r"^Not logged in · .*\Z"),
    # A user's own status line hides the interrupt hint, and then nothing shows that an answer is still being written.
    ScreenRule(
        "no line says that its turn has ended",
        State.UNKNOWN,
        Where.PLAIN,
        r"\A|^(you: (?![/!])|claude: |tool: )",
        until=_TURN_HAS_ENDED,
    ),
    ScreenRule("question, read aloud", State.BLOCKED, Where.DIALOG, r"^(Select with numbers|Enter y/n)"),
)

_SCREEN = ScreenRules(
    top=r"─{3}.*─",
    prompt=r"(?:❯|(!))\xa0",
    bottom=r"─{3}.*",
    hides_cursor=True,
    collapsed=r"\[Pasted text #\d+( \+\d+ lines)?\]",
    plain_prompt=r"\$(\xa0 |$)",
    helper_command=r" --agent-id[ =]\S+ --agent-name[ =]",  # a teammate in a pane of its own
    scrolled=r"[↑↓] \d+ more",
    paste_limit=800,
    box_share=0.5,
    spare_rows=5,
    least_rows=3,
    background=r"(?:^  |· +)(\d+) shells?(?: +·|,|$)",
    stopped=r"^.{1,5}Interrupted · .*(\n( .*)?)*\Z",
    rules=(
        ScreenRule("agents view", State.BLOCKED, Where.TITLE, r"(^|· )claude agents$"),
        # The box then addresses the subagent. Text hides the first sign, and a short pane the second.
        ScreenRule("subagent's view", State.BLOCKED, Where.SCREEN, r"^❯\xa0Message @.*…$", keys_only=True),
        ScreenRule("subagent's view, by the list", State.BLOCKED, Where.BELOW, r"^[ ❯] ◯ main\b", keys_only=True),
        ScreenRule("list of subagents", State.BLOCKED, Where.DIALOG, r"^❯ [●⏺◯] .*(\n  [●⏺◯↓].*)*\Z", keys_only=True),
        ScreenRule("grey prompt", State.BUSY, Where.PROMPT, "❯", tinted=True),
        ScreenRule("interrupt hint", State.BUSY, Where.BELOW, r"(^ +|· )(esc to i|e[sc to]*…)"),
        ScreenRule(
            "spinner row",
            State.BUSY,
            Where.ABOVE,
            r"^[·✢✳✶✻✽*] (?!\S+ for \d).*(…|[Rr]etrying in)",
            until=r"^\S",
        ),
        ScreenRule("usage limit", State.LIMITED, Where.ABOVE, _LIMIT, until=r"^([●⏺]|❯ [^/])"),
        ScreenRule("usage limit notice", State.LIMITED, Where.BELOW, r"^  ⚠ Usage limit reached"),
        ScreenRule("usage limit menu", State.LIMITED, Where.DIALOG, r"^[ ❯]+\d\. Stop and wait for limit"),
        # The footer is no sign: it goes on listing an agent that has been stopped.
        ScreenRule(
            "background agent",
            State.BUSY,
            Where.ABOVE,
            r"^[·✢✳✶✻✽*] Waiting for \d+\s+background\s+agent",
            until=r'^([·✢✳✶✻✽*❯]\s|[●⏺] (Agent|Task) ")',
        ),
        ScreenRule("not logged in", State.BLOCKED, Where.ABOVE, r"^ {3,}Not logged in · .*\Z"),
        ScreenRule("transcript view", State.BLOCKED, Where.DIALOG, r"^ *Showing detailed transcript"),
        ScreenRule("approval", State.BLOCKED, Where.DIALOG, r"^ Do you want to .*(\n .*)?\n [ ❯] 1\. Yes"),
        ScreenRule("menu", State.BLOCKED, Where.DIALOG, r"^▔{9}|^ +[❯⌕] "),
        ScreenRule("dialog", State.BLOCKED, Where.DIALOG, r"^─+\n+ +\S.*(\n( .*)?)*\Z"),
        *_SCREEN_READER_RULES,
    ),
)

_AND_ADD_DIR = ', and "--add-dir=FOLDER" for a file outside the workspace'
_RESULT = ("type=result",)
_EDIT_TOOLS = "(Write|Edit|MultiEdit|NotebookEdit)$"
_DENIED = "permission_denials.tool_name"

_OUTPUT = HeadlessOutput(
    flags=("--output-format=json",),
    when=r"^(-p|--print)$",
    unless=r"^--(output-format|$)",
    signs=(
        Sign(Means.ANSWER, (*_RESULT, "is_error=false"), "result"),
        Sign(
            Means.DENIAL,
            _RESULT,
            _DENIED,
            f"^{_EDIT_TOOLS}",
            fix=add_flag("--permission-mode=acceptEdits", _AND_ADD_DIR),
        ),
        Sign(
            Means.DENIAL,
            (*_RESULT, f"{_DENIED}=Bash"),
            "permission_denials.tool_input.command",
            tool="Bash",
            fix=add_flag("--allowedTools=Bash", ', or for one command "--allowedTools=Bash(COMMAND *)"'),
        ),
        Sign(
            Means.DENIAL,
            _RESULT,
            _DENIED,
            f"^(?!{_EDIT_TOOLS}|Bash$)",
            fix=add_flag("--allowedTools={tool}", AND_OWN_RULES),
        ),
        Sign(Means.ERROR, (*_RESULT, "subtype=error.*"), "subtype"),
        Sign(Means.ERROR, (*_RESULT, "is_error=true"), "result"),
        Sign(Means.LIMIT, (*_RESULT, "is_error=true", "api_error_status=429"), "result"),
        Sign(Means.LIMIT, (*_RESULT, "is_error=true"), "result", rf"\A{_OWN_LIMIT}"),
        Sign(Means.LIMIT, pattern=rf"^{_OWN_LIMIT}.*\s*\Z"),
        Sign(Means.END, _RESULT),
    ),
)


def _allows(names: tuple[str, ...]) -> str:
    return "--allowedTools=" + ",".join(f"Bash({name} *)" for name in names)


_KEYS = ControlKeys(
    interrupt=("C-c",),  # Esc can be rebound, and in vim mode it only leaves INSERT
    tries=2,
    commands_survive=False,
    not_a_turn=("background agent", "background agent, read aloud"),
    background_sign="^  ◯ ",
    fresh="/clear",
    fresh_sign=r"Claude Code v\d",
    echo="^(?:❯|you:) ",  # the second in screen-reader mode
)

_USAGE = (
    UsageSign(  # by model, since `usage` leaves out subagents
        ("type=result",),
        input_tokens=("modelUsage.*.inputTokens", "modelUsage.*.cacheCreationInputTokens"),
        cached_tokens=("modelUsage.*.cacheReadInputTokens",),
        output_tokens=("modelUsage.*.outputTokens",),
        cost_usd=("total_cost_usd",),
        is_total=True,
    ),
)

DETAILS = Details(
    screen=_SCREEN,
    control_keys=_KEYS,
    linger_seconds=0.0,
    mesh_flags=(_allows(UNASKED),),
    additions=(
        Addition(("--append-system-prompt", "{primer}"), unless="^--append-system-prompt"),
        Addition(variables=(PRIMER_VARIABLE,), when="^--append-system-prompt"),  # then a hook prints it
        # Hooks by a plugin, since of two --settings only one counts.
        Addition(("--plugin-dir={hooks}/agent-mesh",)),
        # Left arrow and /background would move the session to a daemon, which outlives the pane and has the
        # variables of whichever agent started it.
        Addition(variables=("CLAUDE_CODE_DISABLE_AGENT_VIEW=1",)),
    ),
    delivery=Delivery.NATIVE,
    # It writes into a mod's folder, and reloads the mod when that changes.
    channel=ChannelWiring(("--plugin-dir={channel}/claude-mod",), copies=("claude-mod",), reports_dialogs=True),
    mesh_variables=(SIGNAL_VARIABLE,),
    signal_keys=SignalKeys(
        answer="last_assistant_message",
        conversation="session_id",
        unfinished="background_tasks",
        resumed="<task-notification>",
    ),
    moves=Moves(
        file="${CLAUDE_CONFIG_DIR:-~/.claude}/sessions/{pid}.json",
        key="parkedJobId",
        stop_flags=("stop", "{session}"),
        list_command="claude agents",
    ),
    command_seconds=115.0,
    resume_flags=("--resume={conversation}",),
    headless_flags=(_allows(UNASKED_IN_A_RUN), "-p"),
    headless_output=_OUTPUT,
    headless_usage=_USAGE,
    edit_flags=("--permission-mode=acceptEdits",),
    edit_unless="^--(permission-mode|dangerously-skip-permissions)",
    worktree_flags=("--add-dir={state}",),
)
