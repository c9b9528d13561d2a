"""Mail that a remote holds up: in the HUD, `next`, tmux's status line and notifications."""

from tests.cli.test_live_hud import at_the_hud  # noqa: F401
from tests.support.notified import Command
from tests.support.waiting import wait_until


def notified(mesh):
    command = Command(mesh.machine.root)
    mesh.configure(notify={"command": command.argv, "delay_seconds": 0})
    return command


def status_line(mesh):
    return mesh.format("=agents:", "#{@mesh_status}")


def test_an_unreachable_remote_is_one_need_however_much_waits_for_it(mesh, box):
    command = notified(mesh)
    mesh.open("pi")
    box.ssh.refuse_key()

    mesh.send("codex@box", "One"), mesh.send("claude@box", "Two")

    wait_until(lambda: status_line(mesh) == "[mesh: box unreachable, 2 held] ")
    found = mesh.json("next")
    assert "Permission denied" in found["need"] and (found["waiting"], found["pane"]) == (1, None)
    assert "Remote box: down, 2 queued." in mesh.run("discover").out
    [told] = wait_until(lambda: command.got)
    assert (told["event"], told["text"]) == ("blocked", "box is unreachable, and mail waits for it")


def test_a_receiver_there_that_needs_a_person_is_a_need_here(mesh, box):
    command = notified(mesh)
    mesh.open("pi")
    codex = box.open("codex")
    codex.set(dialog="approval")

    mesh.send("codex@box", "Look")

    [told] = wait_until(lambda: command.got)
    assert (told["agent"], told["fix"]) == ("codex@box", "See to it, with ta box.")
    wait_until(lambda: status_line(mesh) == "[mesh: codex@box blocked, 1 held] ")
    looked = mesh.run("hud").out
    assert "! on box: " in looked and "ta box" in looked and "box  up" in looked
    codex.set(dialog=None)
    wait_until(lambda: not mesh.json("next")["need"])


def test_an_answer_that_waits_for_a_sleeping_laptop_needs_nobody_but_a_question_does(mesh, box):
    command = notified(box)
    codex = box.open("codex")
    for task in ("First", "Second"):
        mesh.wait_for_status(mesh.send("codex@box", task), "delivered")
    first, second = (message["id"] for message in sorted(box.json("log")["messages"], key=lambda each: each["sent"]))
    box.ssh.cut()
    wait_until(lambda: "Remote laptop: not connected" in box.run("discover").out)

    codex.run("mesh-reply", first, "DONE: green")
    wait_until(lambda: status_line(box) == "[mesh: laptop away, 1 held] ")
    assert not box.json("next")["need"] and not command.got
    codex.run("mesh-reply", "--ask", second, "Which branch?")

    [told] = wait_until(lambda: command.got)
    assert told["text"] == "laptop is unreachable, and mail waits for it"


def test_the_live_hud_shows_a_remotes_agents_and_its_keys_reach_them(mesh, box, at_the_hud):  # noqa: F811
    box.force_link("--remote", "laptop", "--accept", "codex")
    box.stage.on("Build", then={"busy": True})
    pi, codex, _ = mesh.open("pi"), box.open("codex"), box.open("claude")
    codex.set(say="[bold]on its screen")

    async def use(person):
        await person.selects("codex-cloud@box")
        await person.sees("Remotes", "box up", "[bold]on its screen", "g go", not_=["claude"])
        await person.press("g")
        await person.sees("is forced")
        await person.press("s")
        await person.writes("Build [red]it")
        await person.sees("delivered", "codex-cloud@box busy Build [red]it", "c cancel")
        await person.press("i")
        await person.sees("Stop the turn of codex-cloud@box?")
        await person.press("y")
        await person.sees("codex-cloud@box idle")

        box.ssh.freeze()
        pi.set(dialog="approval")
        await person.sees("pi-main is blocked")
        box.ssh.cut()
        await person.sees("box down", not_=["codex-cloud@box idle"])

    at_the_hud(use, size=(100, 30))
