"""A stand-in for a coding agent: the terminal behaviour of one, with a script in place of a model.

It uses the standard library alone and sleeps until a key, a signal or an order arrives. All stand-ins
of a test share a folder, the stage:

    script.json   what to do about each prompt, and at start-up (see `script`)
    PID-N.jsonl   that process's log, locked for as long as it lives; N others have had its pid
    PID-N.sock    where it takes orders, one JSON line each (see `tui.Tui.obey`)

`tests.support.stage` is the other end.
"""

import os
import sys

from .log import Log
from .script import Script


def main(stage):
    name = os.path.basename(sys.argv[0])
    if sys.argv[1:] == ["--version"]:
        print(f"{name} 0.0.0 (stand-in)")
        return 0
    if sys.argv[1:] == ["--help"] or "--agent-mesh-probe" in sys.argv:
        return 0  # it takes any flag
    log = Log(stage)
    script = Script(stage, name, log)
    headless = not os.isatty(0)
    shown = ("PATH", "TMUX", "TMUX_PANE", "LANG", "LC_ALL")
    env = {key: value for key, value in os.environ.items() if key in shown or key.startswith("AGENT_MESH_")}
    log.write("start", name=name, argv=sys.argv[1:], cwd=os.getcwd(), env=env, headless=headless)
    if headless:
        return answer_once(script, log)
    from .tui import Tui

    return Tui(stage, name, script, log).run()


def answer_once(script, log):
    prompt = sys.stdin.read() or sys.argv[-1]
    log.write("prompt", text=prompt, state="headless")
    rule = script.rule_for(prompt)
    script.work(rule, prompt)
    status = rule.get("exit", 0)
    print(rule.get("say") or rule.get("reply") or "Nothing to add.", file=sys.stderr if status else None)
    log.write("exit", status=status)
    return status
