"""A send that goes the usual way says so without the fold, and must say what the fold would."""

import sys

from hypothesis import example, given
from hypothesis import strategies as st

from mesh_core.api import plain_delivery
from mesh_core.base import bus
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.holds import Hold
from mesh_core.mail import events
from mesh_core.mail.endpoint import Via
from mesh_core.mail.fold import fold
from mesh_core.mail.message import MessageStatus
from tests.support.waiting import wait_until

ID = "maaaaaaaaa"
POSTED = bus.event("message", ID, to="codex", summary="hello")
ACCEPTED, DELIVERED = events.accepted(ID, to="codex-cloud"), events.delivered(ID)
USUAL = [
    ACCEPTED,
    events.starting(ID, Via.NATIVE),
    events.typing(ID, "a line", "%1", 1, ()),
    events.notified(ID, "", Hold.NONE),
]
UNUSUAL = [
    events.accepted(ID, to="codex-2", warning="it is in another folder"),
    events.accepted(ID, to="pi-main"),
    events.held(ID, "codex-cloud is busy", Hold.BUSY),
    events.warned(ID, "it could not be steered"),
    events.interrupted(ID, has_stopped_a_turn=True),
    events.delivered(ID, "with mbbbbbbbbb"),
    events.unconfirmed(ID, ""),
    events.failed(ID, ""),
    events.cancelled(ID, ""),
]
PATIENTLY = """
import sys
from agent_mesh import main
from mesh_core.api import plain_delivery
plain_delivery._PATIENCE_SECONDS = 60
status = main(sys.argv[1:])
print(status, "mesh_core.mail.store" in sys.modules)
"""


@given(st.lists(st.sampled_from(USUAL) | st.sampled_from(UNUSUAL), max_size=4))
@example(USUAL)
@example(USUAL[::-1])
def test_a_receiver_is_named_only_if_the_fold_has_nothing_more_to_tell(between):
    story, message = [POSTED, *between, DELIVERED], None
    for number, event in enumerate(story, 1):
        message = fold(message, event, number)

    if receiver := plain_delivery.receiver_by(iter(story)):
        assert (message.status, message.to) == (MessageStatus.DELIVERED, receiver)
        assert not (message.reason or message.warning or message.has_stopped_a_turn)
    else:
        assert between != USUAL


def test_only_a_send_with_more_to_tell_loads_the_index(mesh):
    codex = mesh.open("codex")
    wait_until(lambda: bus.has_listener(Workspace(str(mesh.workspace))))  # or the send would have to start one

    def send():
        words = ("send", "--from", "operator", "--no-reply", "codex", "hello")
        outcome, ending = mesh.execute(sys.executable, "-c", PATIENTLY, *words).out.splitlines()
        return outcome.partition(" ")[2], ending

    assert send() == ("to codex-cloud: delivered", "0 False")
    codex.set(busy=True)
    mesh.wait_for_state(codex, "busy")
    outcome, ending = send()
    assert outcome.startswith("to codex-cloud: held: ") and ending == "0 True"
