"""What `doctor` finds of the agent CLIs: their versions, the flags that they accept, and whether their hooks speak."""

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from mesh_core.api.findings import Finding, Level
from mesh_core.base.asking import ask
from mesh_core.fleet import accepted_flags, added_flags, runtime_program
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.fleet.states import State

_AT_ONCE = 3  # some take seconds of processor time just to start


def examine(rows: Sequence[AgentSpec], wanted: Sequence[str], root: str) -> list[Finding]:
    refused = {}

    def installed(row: AgentSpec) -> list[str]:
        path = os.environ.get("PATH", os.defpath)
        try:
            return runtime_program.command(row, path, root)
        except runtime_program.InWorkspace as error:
            refused[row.tool] = Finding(row.tool, Level.WARN, error.why, error.fix)
        except runtime_program.NotInstalled:
            pass
        return []

    def finding(row: AgentSpec, command: list[str]) -> Finding:
        return refused.get(row.tool) or _runtime(row, command, row.tool in wanted, root)

    commands = [installed(row) for row in rows]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        findings = list(pool.map(finding, rows, commands))
    if not any(commands):
        fix = "install one of those above; agent-mesh demo works without any"
        findings.append(Finding("runtimes", Level.FAIL, "no agent CLI is installed", fix))
    return findings


def _runtime(row: AgentSpec, command: list[str], wanted: bool, root: str) -> Finding:
    if not command:
        install = row.install or f"install it, or set runtimes.{row.tool}.launch_command"
        if wanted:
            return Finding(row.tool, Level.WARN, "not installed, but in default_fleet", install)
        return Finding(row.tool, Level.NOTE, "not installed", install)
    worked, text = ask([*command, "--version"], root)
    if not worked:
        return Finding(row.tool, Level.WARN, f"{command[0]} --version: {text}", f"run {row.tool} by hand to see why")
    is_in_range, detail = _version(row, re.findall(r"\d+(?:\.\d+)+", text))
    flags = added_flags.for_a_pane(row)
    verdict = accepted_flags.judge(command, flags, root, os.environ)
    if needed := [flag for flag in verdict.lacked if flag not in row.optional_flags]:
        can_start = added_flags.only_at_times(row).issuperset(needed)
        cannot = "a restore, a worktree or a subfolder may fail" if can_start else "it cannot start"
        detail += f"; {cannot}, since it lacks {', '.join(needed)}, which the mesh adds"
        level = Level.FAIL if wanted and not can_start else Level.WARN
        return Finding(row.tool, level, detail, added_flags.fix(row, needed))
    if verdict.doubt:
        detail += f"; its flags could not be checked: {verdict.doubt}"
        return Finding(row.tool, Level.WARN, detail, f"run {row.tool} --help to see why; until then it gets every flag")
    if verdict.lacked:
        detail += f"; it starts without {', '.join(verdict.lacked)}, which it lacks"
    elif flags:
        detail += "; it accepts the mesh's flags"
    if is_in_range:
        return Finding(row.tool, Level.OK, detail)
    fix = f"if mesh-status shows it as unknown, run agent-mesh explain ID, and amend [runtimes.{row.tool}.screen]"
    return Finding(row.tool, Level.WARN, detail, fix)


def _version(row: AgentSpec, versions: Sequence[str]) -> tuple[bool, str]:
    """Whether it is in the tested range, and words for that. `versions` are all that `--version` printed."""
    newest, oldest = row.tested_version, row.oldest_tested_version or row.tested_version
    has_a_range = _numbers(oldest) < _numbers(newest)
    version = next((printed for printed in versions if printed in (newest, oldest)), versions[0] if versions else "")
    if version and version in (newest, oldest):
        return True, f"{version}, as tested" + (f" ({oldest} to {newest})" if has_a_range else "")
    if version and _numbers(oldest) < _numbers(version) < _numbers(newest):
        return True, f"{version}, within the tested {oldest} to {newest}"
    tested = f"the tested version is {newest}" if newest else "no version has been tested"
    return False, f"{version or 'no version given'}; {tested}" + (f", back to {oldest}" if has_a_range else "")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def hooks(agents: Sequence[Agent]) -> list[Finding]:
    """Of each running agent that was launched with hooks. Only a turn can show that they work."""
    return [_hooks_of(agent) for agent in agents if agent.alive and agent.option("hooks")]


def _hooks_of(agent: Agent) -> Finding:
    if agent.option("turn_ended") or agent.option("tells_starts"):
        return Finding("hooks", Level.OK, f"{agent.id}: its hooks report its turns")
    has_had_a_turn = agent.option("entered") or (agent.channel and agent.channel.message)
    if not has_had_a_turn or agent.state is not State.IDLE:
        return Finding("hooks", Level.OK, f"{agent.id}: it has hooks, and has ended no turn yet")
    detail = f"{agent.id} has had a turn, but its hooks reported none, so it gives no automatic reply"
    return Finding(
        "hooks", Level.WARN, detail, f"let {agent.tool} load plugins and hooks, or update it; then reopen it"
    )
