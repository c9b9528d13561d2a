"""The end that is dialled: `agent-mesh link`, on ssh's standard input and output."""

import contextlib
import itertools
import os
from dataclasses import replace

from mesh_core.base.errors import MeshError
from mesh_core.base.files import file_version
from mesh_core.base.settings import SHORTEST_TIMEOUT, Remote
from mesh_core.fleet import remotes
from mesh_core.fleet.grant import Grant
from mesh_core.fleet.link import Link
from mesh_core.link import greeting, identity, state
from mesh_core.link.frames import Hello
from mesh_core.link.session import Outdated, Session, Side
from mesh_core.link.state import Owner
from mesh_core.link.wire import Closed, LinkDown, Wire
from mesh_core.mail.store import MessageStore

_LONGEST_TIMEOUT = 3600.0
_GREETING_SECONDS = 5.0


def serve(side: Side, name: str, grant: Grant, reading: int, writing: int) -> None:
    """Returns when the remote hangs up."""
    workspace, wire = side.store.workspace, Wire(reading, writing, Remote.timeout_seconds)
    keys = file_version(keys_file := os.path.expanduser("~/.ssh/authorized_keys"))
    far = wire.greeting()
    ours = replace(greeting.ours(), features=side.features, accept=grant.accept, allows_commands=grant.allows_commands)
    ours = replace(ours, has_shell=grant.has_shell)
    try:
        greeting.refuse_unless_compatible(far)
    except LinkDown:
        _say_only(ours, wire)  # the other end names both versions
        return
    with remotes.all_folders(workspace).lock(".naming.lock"):
        link = _link_for(name, far, grant, side.store)
        if far.is_trial:
            _say_only(replace(ours, known_as=link.name), wire)
            return
        owner = Owner(workspace, link, far.workspace)
    workspace_id, bus_id = identity.of_workspace(workspace), identity.of_bus(side.store, link)
    wire.send(replace(ours, known_as=link.name, workspace=workspace_id, bus=bus_id))
    wire.timeout_seconds = min(max(far.timeout_seconds, SHORTEST_TIMEOUT), _LONGEST_TIMEOUT)

    def is_grant_current() -> bool:
        """A forced command that has been edited or revoked must not go on with its old rights."""
        return grant.has_shell or file_version(keys_file) == keys

    with contextlib.suppress(Closed, Outdated):
        Session(side, link, grant, owner, wire, far).run(is_grant_current)


def _say_only(hello: Hello, wire: Wire) -> None:
    wire.send(hello)
    wire.flush(_GREETING_SECONDS)


def _link_for(name: str, far: Hello, grant: Grant, store: MessageStore) -> Link:
    """Two projects must not share a name, or each would be given the other's mail."""

    def is_anothers(link: Link) -> bool:
        return state.read(store.workspace, link).workspace not in ("", far.workspace)

    link = Link(name, is_caller=True)
    if grant.has_shell:
        numbered = (Link(f"{name[:60]}-{number}", is_caller=True) for number in itertools.count(2))
        return next(itertools.filterfalse(is_anothers, itertools.chain([link], numbered)))
    if is_anothers(link) and (state.is_running(store.workspace, link) or store.open_on(link)):
        raise MeshError(
            f"another project is linked here as {name}, or has mail open. Give each its own key and --remote; "
            f"or to hand the name on, delete {remotes.folder(store.workspace, link).path()} there."
        )
    return link
