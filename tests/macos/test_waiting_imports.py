"""Only macOS needs psutil, and a command that waits has imported it by then."""

from tests.cli.test_waiting_imports import UPGRADED_MEANWHILE, upgrade


def test_a_watched_hud_sees_its_first_agent_after_an_upgrade(mesh):
    watching = mesh.terminal("python", "-c", UPGRADED_MEANWHILE, "hud", "--watch")
    watching.wait_for("No agents")
    upgrade(mesh)

    mesh.send(mesh.open("pi"), "新的")

    watching.wait_for("新的")
