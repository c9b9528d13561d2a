from dataclasses import replace

import pytest

from mesh_core.base.settings import Remote
from mesh_core.fleet.link import Link
from mesh_core.link import greeting, reports
from mesh_core.link.frames import Report
from mesh_core.link.state import Owner, config_of
from mesh_core.mail.endpoint import Endpoint, Via
from mesh_core.mail.fold import fold
from mesh_core.mail.message import Kind, Message


def test_mail_that_is_accepted_just_as_a_link_comes_up_does_not_overtake_what_waited(mail_with):
    mail = mail_with(remotes={"box": Remote(ssh="box", workspace="/project")})
    waited = mail.post(to="codex@box")
    mail.admit()

    link = Owner(mail.fleet.workspace, Link("box"), config=config_of(mail.fleet, Link("box")))
    link.has_connected(replace(greeting.ours(), bus="its bus"))
    fresh = mail.post(to="codex@box")
    mail.admit()

    def have_left():
        return [mail.store.get(message).is_handed_over for message in (waited, fresh)]

    assert have_left() == [False, False]
    mail.router.deliver(mail.snapshot)
    assert have_left() == [True, True]


@pytest.mark.parametrize("status", ["delivered", "cancelled", "failed", reports.UNKNOWN, reports.ERASED])
def test_a_write_that_is_torn_leaves_no_message_that_is_open_here_and_settled_there(status):
    receiver = Endpoint.remote(Link("box"), "codex")
    message = Message("maaaaa", kind=Kind.NOTICE, to=receiver.name, to_instance=receiver.instance, via=Via.LINK)
    message = replace(message, is_open_there=True, cancelling="it was withdrawn")

    for event in reports.news(message, Report("maaaaa.00000000", status, is_final=True), Link("box")):
        message = fold(message, event, 1)
        assert message.is_open_there or not message.is_open

    assert not message.is_open_there
