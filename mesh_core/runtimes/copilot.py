"""GitHub Copilot CLI: how to read its screen and its headless output, and what a launch gives it."""

from mesh_core.fleet import unasked
from mesh_core.fleet.control_keys import ControlKeys
from mesh_core.fleet.output_signs import HeadlessOutput, Means, Sign
from mesh_core.fleet.runtime import Addition, SignalKeys
from mesh_core.fleet.screen.rules import ScreenRule, ScreenRules, Where
from mesh_core.fleet.states import State
from mesh_core.runtimes.advice import AND_OWN_RULES, add_flag
from mesh_core.runtimes.details import Details
from mesh_core.runtimes.patterns import QUOTA
from mesh_core.runtimes.wiring import NAME_THE_CONVERSATION, SIGNAL_VARIABLE

_SIDEBAR = r"(?:[^│\n]{10,}│)?"  # its list of sessions, which stands to the left of every row while it is open
_ROW = rf"^{_SIDEBAR} "

_FOOTER = rf"\A{_SIDEBAR} "
_NEXT_PROMPT = rf"{_ROW} ?❯ "

# Its box is between two rules, or shaded where the terminal tells its colours.
_SCREEN = ScreenRules(
    top=rf"{_SIDEBAR}(?:─{{3,}}|╻▄{{3,}})",
    prompt=rf"{_SIDEBAR}(?:[❯┃] |(!) |Start of Prompt Indicator)",
    bottom=rf"{_SIDEBAR}(?:─{{3,}}|╹▀{{3,}})$",
    collapsed=r"\[Paste #\d+ - [^\]]+\]",
    usage_hint=r" [\[<].*",
    paste_limit=10_000,
    box_share=0.5,
    spare_rows=2,
    stopped=rf"{_ROW}(● Operation cancelled|✗ )(?s:(?!{_NEXT_PROMPT}).)*\Z",
    rules=(
        ScreenRule("loading", State.STARTING, Where.BELOW, rf"{_FOOTER}[○◎◉●]? Loading"),
        # The words after it change with the work, and a narrow pane cuts them down to a letter.
        ScreenRule("spinner in the footer", State.BUSY, Where.BELOW, rf"{_FOOTER}[○◎◉●](?: |$)"),
        ScreenRule("interrupt hint", State.BUSY, Where.BELOW, r"\besc (interrupt|edit prompt|stop agents)"),
        ScreenRule("list of shortcuts", State.BLOCKED, Where.BELOW, r"any key close"),
        ScreenRule(
            "usage limit", State.LIMITED, Where.ABOVE, rf"{_ROW}✗ (.*\n{_SIDEBAR}   )*?.*{QUOTA}", until=_NEXT_PROMPT
        ),
        ScreenRule("usage limit, read aloud", State.LIMITED, Where.ABOVE, r"^  429 (.+\n)+\n.+\Z"),
        ScreenRule("not logged in", State.BLOCKED, Where.ABOVE, rf"^{_SIDEBAR}Please use /login(.*\n){{1,3}}.*\Z"),
        ScreenRule("question", State.BLOCKED, Where.DIALOG, r"Copilot needs information|enter accept · "),
        ScreenRule("history search", State.BLOCKED, Where.DIALOG, r"reverse-i-search\)"),
        ScreenRule("trust dialog", State.BLOCKED, Where.DIALOG, r"│ (Confirm folder trust|Do you trust)"),
        ScreenRule("list of shortcuts, cut off", State.BLOCKED, Where.DIALOG, r"^ ctrl\+x → o "),
        ScreenRule("dialog", State.BLOCKED, Where.DIALOG, r"╰─+╯\Z"),
    ),
)

_ALLOW = ("--allow-tool=shell({command}:*)",)

_KEYS = ControlKeys(
    interrupt=("C-c",),
    commands_survive=False,
    fresh="/clear",
    fresh_sign="Started a (new|fresh) session",
    echo=_NEXT_PROMPT,
)

_DENIED = ("type=tool.execution_complete", "data.error.code=denied")
_OF_A_COMMAND = '"shell_error_category": '
_OF_AN_EDIT = '"command": "(create|edit|apply_patch)"'
_AND_ADD_DIR = ', and "--add-dir=FOLDER" for a file outside the workspace'
_ALLOW_COMMANDS = add_flag("--allow-tool=shell", _AND_ADD_DIR + AND_OWN_RULES)
_ALLOW_EDITS = add_flag("--allow-tool=write", _AND_ADD_DIR + AND_OWN_RULES)
_ALLOW_ALL = add_flag("--allow-all", ", which allows every tool, path and URL")

_OUTPUT = HeadlessOutput(
    flags=("--output-format=json",),
    unless=r"^--(output-format|$)",
    signs=(
        Sign(Means.STEP, ("type=assistant.turn_start",)),
        Sign(Means.ANSWER, ("type=assistant.message",), "data.content"),
        # Its record of a denial does not name the tool, so that is told by what else the record has.
        Sign(Means.DENIAL, (*_DENIED, f"data=.*{_OF_A_COMMAND}.*"), tool="bash", fix=_ALLOW_COMMANDS),
        Sign(Means.DENIAL, (*_DENIED, f"data=.*{_OF_AN_EDIT}.*"), tool="write", fix=_ALLOW_EDITS),
        Sign(Means.DENIAL, (*_DENIED, f"data=(?!.*({_OF_A_COMMAND}|{_OF_AN_EDIT})).*"), fix=_ALLOW_ALL),
        Sign(Means.ERROR, ("type=session.error",), "data.message"),
        Sign(Means.LIMIT, ("type=session.error", "data.errorType=rate_limit|quota"), "data.message"),
        Sign(Means.END, ("type=result",)),
    ),
)

DETAILS = Details(
    screen=_SCREEN,
    control_keys=_KEYS,
    allow_flags=_ALLOW,
    mesh_variables=(SIGNAL_VARIABLE,),
    additions=(
        Addition(("--plugin-dir={hooks}/copilot",), variables=("AGENT_MESH_PRIMER_JSON={primer:json}",)),
        # --allow-tool cannot name a subcommand. A hook can, but it would outrank the user's own denials.
        Addition(("--plugin-dir={hooks}/copilot-allow",), unless="^--deny-tool", in_runs=True),
        NAME_THE_CONVERSATION,
    ),
    signal_keys=SignalKeys(
        answer="content", conversation="sessionId", unfinished="running", resumed="<system_notification>"
    ),
    resume_flags=("--session-id={conversation}",),  # --resume refuses one that never took a prompt
    headless_flags=(*unasked.flags(_ALLOW, unasked.UNASKED_IN_A_RUN), "--silent"),
    headless_output=_OUTPUT,
    edit_flags=("--allow-tool=write",),
    worktree_flags=("--add-dir={state}",),
)
