"""The end that dials. It dials again after a drop, for as long as its dispatcher wants it."""

import contextlib
import random
import select
import time
from dataclasses import replace

from mesh_core.base.errors import MeshError
from mesh_core.fleet import remotes
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.grant import Grant
from mesh_core.fleet.link import Link
from mesh_core.link import dialling, greeting, identity, state
from mesh_core.link.questions import REDIAL_SECONDS
from mesh_core.link.session import Outdated, Session, Side
from mesh_core.link.state import Owner
from mesh_core.link.wire import LinkDown, Silent

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
_STEADY_SECONDS = 5.0  # a connection that ends sooner does not end the back-off


def run(fleet: Fleet, name: str, side: Side, dispatcher_pipe: int) -> None:
    """Returns once the dispatcher has closed its pipe, or when the link is outdated and must be started anew."""
    link = Link(name)
    owner, pause = Owner(fleet.workspace, link, config=state.config_of(fleet, link)), _FIRST_PAUSE
    skips_master = False
    while owner.is_in_place:
        began = time.monotonic()
        try:
            with contextlib.suppress(Outdated):
                _connect(fleet, link, side, owner, dispatcher_pipe, skips_master)
            return
        except (MeshError, OSError) as error:
            # A ControlMaster of the user's may be frozen, or may be the only way in, so the two ways take turns.
            skips_master = isinstance(error, Silent) and not skips_master
            was_up = owner.up_at > began
            was_steady = was_up and time.monotonic() - owner.up_at > _STEADY_SECONDS
            pause = _FIRST_PAUSE if was_steady else min(pause * 2, _LONGEST_PAUSE)
            keeps_dropping = pause >= REDIAL_SECONDS  # a single drop is no error
            if not was_up or keeps_dropping:
                owner.has_failed_to_dial(error.with_its_fix if isinstance(error, LinkDown) else str(error))
        if not _wait(pause * random.uniform(0.75, 1.25), owner, dispatcher_pipe):
            return


def _connect(fleet: Fleet, link: Link, side: Side, owner: Owner, dispatcher_pipe: int, skips_master: bool) -> None:
    workspace, grant = fleet.workspace, Grant(remotes.configured(fleet)[link.name].accept)
    workspace_id, bus_id = identity.of_workspace(workspace), identity.of_bus(side.store, link)
    ours = replace(greeting.ours(), features=side.features, workspace=workspace_id, bus=bus_id)
    with dialling.connected(fleet, link.name, ours, skips_master) as (wire, far):
        session = Session(side, link, grant, owner, wire, far)
        session.run(lambda: state.config_of(side.fleet(), link) == owner.state.config, dispatcher_pipe)


def _wait(seconds: float, owner: Owner, dispatcher_pipe: int) -> bool:
    """Pause before the next dial. New mail or a question shortens that. False if the dispatcher has ended."""
    began = time.monotonic()
    watched = [number for number in (owner.listener.descriptor, dispatcher_pipe) if number is not None]
    while (left := began + seconds - time.monotonic()) > 0:
        if dispatcher_pipe in select.select(watched, [], [], min(left, owner.listener.longest_sleep))[0]:
            return False
        if owner.listener.was_woken():
            seconds = min(seconds, REDIAL_SECONDS)
    return True
