"""What the live HUD's keys do. Each returns the text to show, and opens a handle for its own thread."""

from mesh_core.api import following, messages, navigation, plan_lookup, plans, posting, remote_entry, teams
from mesh_core.api.board import Item, Section
from mesh_core.api.handle import Mesh
from mesh_core.api.posting import Sent
from mesh_core.base.errors import MeshError
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.mail.message import MessageStatus
from mesh_core.work.plans import step_actions
from mesh_core.work.teams.diff import in_a_shared_tree


def go(item: Item) -> list[str]:
    """Select the item's pane. Returns the command that enters its fleet, unless the caller is in that already."""
    with item.project.opened() as mesh:
        if not item.pane:
            return remote_entry.checked_command(mesh, item.remote)
        return navigation.show_pane(mesh, item.pane)


def send(item: Item, text: str) -> str:
    with item.project.opened() as mesh:
        return _how_it_went(mesh, posting.send(mesh, [item.address or item.agent], text, sender=OPERATOR))


def answer(item: Item, text: str) -> str:
    with item.project.opened() as mesh:
        return _how_it_went(mesh, posting.reply(mesh, item.question, text))


def interrupt(item: Item) -> str:
    with item.project.opened() as mesh:
        return _how_it_went(mesh, posting.interrupt(mesh, item.address or item.agent, OPERATOR))


def _how_it_went(mesh: Mesh, sent: Sent) -> str:
    """Only a failure is an error. The person is offered their text again then, and must not send it twice."""
    with following.delivery(mesh, sent.ids) as followed:
        [message] = followed.messages
        status = "held" if message.status is MessageStatus.PENDING else message.status
        why = followed.trouble or message.reason
        outcome = f"{message.id} to {message.to}: {status}" + (f": {why}" if why else "")
    if message.status is MessageStatus.FAILED:
        raise MeshError(f"It was not sent: {message.reason}")
    return outcome + (f". Note: {message.warning}." if message.warning else "")


def withdraw(item: Item) -> str:
    with item.project.opened() as mesh:
        return f"{messages.cancel(mesh, item.request).message.id} is cancelled"


def cancel_plan(item: Item) -> str:
    with item.project.opened() as mesh:
        plans.cancel(mesh, item.plan)
        return f"plan {item.plan} is cancelled"


def read(item: Item) -> str:
    """A message's whole text. One in the inbox then counts as read."""
    with item.project.opened() as mesh:
        letter = messages.letter(mesh, messages.get(mesh, item.letter))
        if item.section is Section.INBOX and mesh.caller.is_operator:
            following.reader(mesh).mark_seen([letter.message])
        return "\n".join([letter.text or letter.message.summary, *letter.message.envelope_lines])


def diff(item: Item) -> str:
    """Of a step, or of all that a team has done."""
    with item.project.opened() as mesh:
        journal = plan_lookup.find(mesh, item.plan)
        if team := journal.plan.trusted.team:
            found = teams.diff(mesh, teams.find(mesh, team), item.step or None)
        elif item.step:
            found = [in_a_shared_tree(journal.private, step_actions.named(journal.plan, item.step))]
        else:
            raise MeshError("select one of its steps to see what that has changed.")
    parts = (f"{diff.title}: {diff.work.summary}\n{diff.patch}" for diff in found)
    return "\n\n".join(parts) or "No step is completed yet."
