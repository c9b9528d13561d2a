"""Where a fleet may be started. Its agents all run in the session of its tmux server, whoever opens them later."""

from mesh_core.base import system
from mesh_core.base.errors import MeshError


class KeychainShut(MeshError):
    def __init__(self) -> None:
        super().__init__(
            "no fleet is running, and none was started: outside the desktop session the Keychain is shut, so its "
            "agents would be logged out. Run ta in a terminal on the desktop; over ssh, first run security "
            "unlock-keychain; or in place of cron, use the launchd job that agent-mesh doctor prints."
        )


def refuse_a_logged_out_fleet() -> None:
    if system.keychain_is_shut():
        raise KeychainShut
