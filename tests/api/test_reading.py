"""Looking at a workspace."""

import shutil

from tests.support.waiting import wait_until
from tests.work.plans.support import start, step


def test_asking_for_a_message_leaves_a_new_folder_as_it_is_and_a_listing_makes_the_bus(mesh):
    for words in ("show m123456", "trace m123456", "wait m123456"):
        assert "there is no message" in mesh.json(*words.split(), code=1)["error"]
    assert not (mesh.workspace / "memory").exists()

    mesh.json("inbox")

    assert mesh.bus.exists()


def test_the_hud_lists_a_plan_that_is_held(mesh):
    plan = start(mesh, step("a", "anyone", check="true"))
    [sealed] = mesh.home.glob(f".local/state/agent-mesh/*/plans/{plan}")
    shutil.rmtree(sealed)
    mesh.kill_dispatcher()
    wait_until(lambda: mesh.json("task", "status") and not (mesh.state / "tasks/active" / plan).exists())

    hud = mesh.json("hud")

    assert [heading["id"] for heading in hud["plans"] if heading["paused"]] == [plan]
    assert any(need.startswith(f"plan {plan}: ") for need in hud["needs"])
