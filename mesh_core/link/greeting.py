"""Whether two ends can talk."""

from mesh_core import VERSION
from mesh_core.link.frames import PROTOCOLS, Hello
from mesh_core.link.wire import LinkDown

UPGRADE = "upgrade agent-mesh on the side that has the older one"


def ours() -> Hello:
    return Hello(VERSION, PROTOCOLS[0], PROTOCOLS[-1])


def refuse_unless_compatible(theirs: Hello) -> None:
    if theirs.oldest_protocol > PROTOCOLS[-1] or theirs.newest_protocol < PROTOCOLS[0]:
        raise LinkDown(
            f"it has agent-mesh {theirs.version:.40}, which speaks protocols {theirs.oldest_protocol} to "
            f"{theirs.newest_protocol}, and this side has {VERSION}, which speaks {PROTOCOLS[0]} to {PROTOCOLS[-1]}",
            UPGRADE,
        )
