"""agent-mesh doctor"""

import argparse
import sys
from dataclasses import asdict

from mesh_core.api import checkup, periodic_check
from mesh_core.api.findings import Finding, Level
from mesh_core.api.periodic_check import LaunchdJob
from mesh_core.base.errors import OK, REFUSED
from mesh_core.cli import output
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "agent-mesh doctor"
_STYLES = {Level.OK: "green", Level.NOTE: "dim", Level.WARN: "yellow", Level.FAIL: "red"}


def configure(parser: Parser) -> None:
    parser.add_argument("--notify", action="store_true", help="also send a trial notification by each notifier")


def run(args: argparse.Namespace, context: Context) -> int:
    result = checkup.examine(context.mesh, args.notify)
    findings = [asdict(finding) for finding in result.findings]
    job = periodic_check.launchd_job(context.mesh) if result.crontab else None
    document = {"healthy": result.is_healthy, "findings": findings, "crontab": result.crontab}
    document |= {"launchd": asdict(job)} if job else {}
    status = OK if result.is_healthy else REFUSED
    return context.emit(document, lambda: _draw(result.findings, result.crontab, job), status)


def _draw(findings: tuple[Finding, ...], crontab: str | None, job: LaunchdJob | None) -> None:
    width = max(len(finding.check) for finding in findings)
    for finding in findings:
        if sys.stdout.isatty():
            output.console().print(f"{finding.level:<6}", style=_STYLES[finding.level], end="")
        else:
            sys.stdout.write(f"{finding.level:<6}")
        output.say(f"{finding.check:<{width}}  {finding.detail}")
        if finding.fix:
            output.say(f"{'':<{width + 8}}fix: {finding.fix}")
    purpose = "To have the fleet topped up and checked every ten minutes"
    if job:
        output.say(f"\n{purpose}, save this as {job.path}:\n{job.plist}Then run: {job.load}")
    elif crontab:
        output.say(f"\n{purpose}, add this with crontab -e:\n{crontab}")
