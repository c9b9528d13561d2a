from dataclasses import replace

from mesh_core.base.settings import Remote
from mesh_core.fleet.link import Link
from mesh_core.link import greeting
from mesh_core.link.state import Owner, config_of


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
