"""Holds, agents that need a person, and the operator's mail, in the fleet's tmux status line."""

from collections import defaultdict

from mesh_core.base.tmux import TARGET, Tmux, command
from mesh_core.fleet import status_right
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail.message import QUEUED, Message
from mesh_core.mail.queues import Queues
from mesh_core.work import needs, remote_needs

_WHOLE = "#{@mesh_status}"
# Where there is too little room, tmux would cut the start, which is the most urgent.
_FORMAT = f"#{{?{status_right.IS_NARROW},#{{=/46/…] :@mesh_status}},{_WHOLE}}}"
_NAMED = 2


class StatusLine:
    def __init__(self, queues: Queues) -> None:
        self._queues = queues
        self._shown: tuple[str, str] | None = None  # the server, and its text

    def update(self, snapshot: FleetSnapshot) -> None:
        if not snapshot.view:
            return
        text = _text(self._queues, snapshot)
        if (snapshot.server, text) != self._shown:
            _show(snapshot.fleet.tmux, text)
            self._shown = snapshot.server, text


def _text(queues: Queues, snapshot: FleetSnapshot) -> str:
    """Those that need a person come first."""
    urgent, ordinary = _of_remotes(queues)
    for agent in snapshot.agents:
        holds = [message.hold for message in queues.to(agent.instance) if message.hold is not Hold.NONE]
        waiting = len(queues.queue(agent.instance))
        count = f", {waiting} held" if waiting else ""
        is_stalled = Hold.of(agent.state).is_stalled and not agent.pane.flag("pane_in_mode")
        if hold := next((hold for hold in holds if hold.needs_a_person), agent.state if is_stalled else None):
            urgent.append(f"{agent.window_number}:{agent.id} {hold}{count}")
        elif holds:
            ordinary.append(f"{agent.id} {Hold.BACKGROUND if Hold.BACKGROUND in holds else agent.state}{count}")
    parts = [*sorted(urgent), *sorted(ordinary)]
    shown = parts[:_NAMED]
    if len(parts) > _NAMED:
        shown.append(f"+{len(parts) - _NAMED} more")
    if unread := queues.store.count_unread():
        shown.append(f"{unread} in mesh-inbox")
    return f"[mesh: {'; '.join(shown)}] ".replace("#", "##") if shown else ""


def _of_remotes(queues: Queues) -> tuple[list[str], list[str]]:
    """The holds that need a person, and the others. Nothing that a remote has said is shown, but a known hold."""
    held = defaultdict[str, list[Message]](list)  # by the receiver; or if it cannot be reached, by its remote
    for receiver in queues.receivers():
        if not receiver.link:
            continue
        for message in (message for message in queues.to(receiver.instance) if message.hold is not Hold.NONE):
            name = receiver.link.name if message.hold is Hold.UNREACHABLE else receiver.name
            held[needs.plain_name(name) or "a remote"].append(message)
    urgent: list[str] = []
    ordinary: list[str] = []
    for name, mail in held.items():
        waiting = sum(message.status in QUEUED for message in mail)
        count = f", {waiting} held" if waiting else ""
        if pressing := next(filter(remote_needs.needs_a_person, mail), None):
            urgent.append(f"{name} {pressing.hold}{count}")
        else:
            ordinary.append(f"{name} {'away' if mail[0].hold is Hold.UNREACHABLE else mail[0].hold}{count}")
    return urgent, ordinary


def _show(tmux: Tmux, status: str) -> None:
    set_up = status_right.put_first(tmux, _FORMAT, room=100, unless=_WHOLE)
    tmux.run(command("set-option", "-t", TARGET, "@mesh_status", status), *set_up)
