"""Holds and the operator's mail, in the fleet's tmux status line."""

from mesh_core.base.tmux import TARGET, command
from mesh_core.mail.desk import Desk

_FORMAT = "#{@mesh_status}"
_ORDINARY = ("", "busy", "queued", "starting")
_NAMED = 2


def text(desk: Desk) -> str:
    parts = []
    for agent in desk.view.agents if desk.view else ():
        mail, waiting = desk.queues.to(agent.instance), len(desk.queues.queue(agent.instance))
        hold = next((each.hold for each in mail if each.hold not in _ORDINARY), "")
        if hold or any(each.hold for each in mail):
            count = f", {waiting} held" if waiting else ""
            parts.append((not hold, f"{agent.id} {hold or agent.state}{count}"))
    shown = [part for _, part in sorted(parts)[:_NAMED]]
    if len(parts) > _NAMED:
        shown.append(f"+{len(parts) - _NAMED} more")
    if unread := desk.store.count_unread():
        shown.append(f"{unread} in mesh-inbox")
    return f"[mesh: {'; '.join(shown)}] ".replace("#", "##") if shown else ""


def show(desk: Desk, status: str) -> None:
    """Only this session's options are set, and the user's own right-hand side stays, after ours."""
    tmux = desk.fleet.tmux
    script = [command("set-option", "-t", TARGET, "@mesh_status", status)]
    right = tmux.run(command("display-message", "-p", "-t", TARGET, "#{status-right-length} #{status-right}"))
    length, _, own = right.removesuffix("\n").partition(" ")
    if _FORMAT not in own and length.isdecimal():
        script.append(command("set-option", "-t", TARGET, "status-right", _FORMAT + own))
        script.append(command("set-option", "-t", TARGET, "status-right-length", str(int(length) + 100)))
    tmux.run(*script)
