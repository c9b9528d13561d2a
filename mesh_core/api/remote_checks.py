"""What `doctor` checks of remotes: that each can be dialled, and what either side may do."""

from functools import partial

from mesh_core import VERSION
from mesh_core.api.findings import Finding, Level
from mesh_core.base import printable, side_by_side
from mesh_core.fleet import remotes
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.grant import Grant
from mesh_core.fleet.link import Link
from mesh_core.link import dialling, state
from mesh_core.link.frames import Hello
from mesh_core.link.wire import LinkDown

_CHECK = "remotes"


def examine(fleet: Fleet) -> list[Finding]:
    """Side by side, so that it takes as long as the slowest."""
    findings = side_by_side.start(partial(_examine, fleet, link) for link in remotes.links(fleet))
    return findings()


def _examine(fleet: Fleet, link: Link) -> Finding:
    name = link.name
    if link.is_caller:
        if state.read(fleet.workspace, link).is_up:
            return Finding(_CHECK, Level.OK, f"{name} dials this side, and is connected")
        return Finding(_CHECK, Level.NOTE, f"{name} dials this side, and is not connected now; mail for it waits")
    try:
        far = dialling.trial(fleet, name)
    except LinkDown as error:
        fix = error.fix or "see to that; mail for it waits until then"
        return Finding(_CHECK, Level.FAIL, f"{name}: {printable.line(str(error))}", fix)
    ours = _whom(Grant(fleet.settings.remotes[name].accept))
    detail = f"{name}: {_rights(far)}. It may ask {ours} here"
    if not far.accept:
        return Finding(_CHECK, Level.WARN, detail, f"add --accept ID,ID to the key's forced command on {name}")
    return Finding(_CHECK, Level.OK, detail)


def _rights(far: Hello) -> str:
    version = "" if far.version == VERSION else f"it has agent-mesh {far.version:.40}, and this side {VERSION}; "
    commands = "and run" if far.allows_commands else "but not run"
    rights = f"as {far.known_as:.64}, this project may ask {_whom(Grant(far.accept))} there, {commands} a plan's checks"
    return printable.line(version + rights)


def _whom(grant: Grant) -> str:
    return "any agent" if grant.accepts_everyone else ", ".join(grant.accept) or "no agent"
