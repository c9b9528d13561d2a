"""Saying how a send or a reply went."""

from mesh_core.api import plain_delivery
from mesh_core.api.posting import Sent
from mesh_core.cli.context import Context


def report(context: Context, sent: Sent, wait: bool = False) -> int:
    """As `letters.report_sent`, which is not loaded if one line says it all."""
    may_be_one_line = not (wait or context.json or sent.to_several or sent.notices)
    if may_be_one_line and (to := plain_delivery.receiver(context.mesh.workspace, sent.ids[0], sent.bus_offset)):
        return context.emit(None, f"{sent.ids[0]} to {to}: delivered")
    from mesh_core.cli import letters

    return letters.report_sent(context, sent, wait)
