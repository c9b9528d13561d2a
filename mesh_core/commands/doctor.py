"""agent-mesh doctor"""

import argparse
import os
import shlex
import sys
from dataclasses import asdict

from mesh_core.api import checkup
from mesh_core.api.checkup import Finding, Level
from mesh_core.base.errors import OK, REFUSED
from mesh_core.cli import output
from mesh_core.cli.context import Context
from mesh_core.fleet.environment import commands_folder
from mesh_core.fleet.fleet import Fleet

EXAMPLE = "agent-mesh doctor"
_UNKNOWN_TO_CRON = ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "TMUX_TMPDIR")
_STYLES = {Level.OK: "green", Level.NOTE: "dim", Level.WARN: "yellow", Level.FAIL: "red"}


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace, context: Context) -> int:
    findings, fleet = checkup.examine(context)
    crontab = _crontab_line(fleet, context) if fleet else None
    healthy = all(each.level is not Level.FAIL for each in findings)
    document = {"healthy": healthy, "findings": [asdict(each) for each in findings], "crontab": crontab}
    context.emit(document, lambda: _draw(findings, crontab))
    return OK if healthy else REFUSED


def _crontab_line(fleet: Fleet, context: Context) -> str | None:
    """None for a path with a newline, which no crontab can hold."""
    variables = [f"{name}={os.environ[name]}" for name in _UNKNOWN_TO_CRON if os.environ.get(name)]
    words = ["/usr/bin/env", *variables] if variables else []
    words += [os.path.join(commands_folder(fleet), "mesh-smoke"), "--quiet", "--grace", "600"]
    words += ["--workspace", fleet.workspace.root]
    if context.socket_option or os.environ.get("AGENT_MESH_SOCKET"):
        words += ["--socket", fleet.tmux.socket]
    command = shlex.join(words).replace("%", r"\%")  # cron ends the command at a bare one
    return None if "\n" in command else f"*/10 * * * * {command}"


def _draw(findings: list[Finding], crontab: str | None) -> None:
    width = max(len(each.check) for each in findings)
    for finding in findings:
        if sys.stdout.isatty():
            output.console().print(f"{finding.level:<6}", style=_STYLES[finding.level], end="")
        else:
            sys.stdout.write(f"{finding.level:<6}")
        output.say(f"{finding.check:<{width}}  {finding.detail}")
        if finding.fix:
            output.say(f"{'':<{width + 8}}fix: {finding.fix}")
    if crontab:
        output.say(f"\nTo have the fleet topped up and checked every ten minutes, add this with crontab -e:\n{crontab}")
