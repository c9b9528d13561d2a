"""prune --history: old notes are put away, and everything still finds them."""

import re
import shutil

import pytest

LONG_AGO = "2020-01-01T00:00:00.000Z"


def age(mesh):
    """Make all that has happened so far look years old."""
    mesh.kill_server()
    mesh.kill_dispatcher()
    mesh.bus.write_text(re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z", LONG_AGO, mesh.bus.read_text()))
    shutil.rmtree(mesh.state / "run")


def notes_out(mesh):
    return {path.stem for path in (mesh.workspace / "memory/handoff").glob("*.md")}


@pytest.fixture
def answered(mesh):
    """A request and its reply, both finished."""
    mesh.stage.on("review", nth=1, reply="DONE: looks right")
    return mesh.send(mesh.open("claude"), "review it", "--body", "the whole story", "--wait")


def test_a_dry_run_is_the_default(mesh, answered):
    both = {answered["id"], answered["reply"]["id"]}
    result = mesh.json("prune", "--history", "0")
    assert (set(result["archived"]), result["applied"]) == (both, False)
    assert "2 notes would move" in mesh.run("prune", "--history", "0").out
    assert notes_out(mesh) == both
    assert not (mesh.state / "archive").exists()


def test_only_messages_that_finished_long_enough_ago_move_and_no_tmux_is_needed(mesh, answered):
    age(mesh)
    recent = mesh.send("operator", "news", "--no-reply", sender="cron")
    mesh.json("inbox")
    bus = mesh.bus.read_bytes()
    program = shutil.which("agent-mesh", path=mesh.env["PATH"])
    done = mesh.execute(program, "prune", "--history", "30", "--apply", "--json", env={"PATH": "/nowhere"})
    assert set(done.json["archived"]) == {answered["id"], answered["reply"]["id"]}
    assert notes_out(mesh) == {recent["id"]}
    assert mesh.bus.read_bytes() == bus
    assert mesh.json("prune", "--history", "30", "--apply")["archived"] == []
    assert mesh.git("status", "--porcelain") == ""


def test_show_trace_and_resend_find_an_archived_note(mesh, answered):
    before = (mesh.workspace / answered["note"]).read_bytes()
    mesh.json("prune", "--history", "0", "--apply")
    shown = mesh.show(answered)
    assert shown["note"] == mesh.json("trace", answered["id"])["note"] != answered["note"]
    assert (mesh.workspace / shown["note"]).read_bytes() == before
    assert "looks right" in (mesh.workspace / shown["reply"]["note"]).read_text()
    text = mesh.run("show", answered["id"]).out
    assert "the whole story" in text and shown["note"] in text
    again = mesh.json("resend", answered["id"])
    assert "the whole story" in (mesh.workspace / again["note"]).read_text()


def test_notes_that_someone_still_needs_stay_however_old(mesh):
    claude, codex = mesh.open("claude"), mesh.open("codex")
    codex.set(busy=True)
    owed, queued = mesh.send(claude, "think"), mesh.send(codex, "later")
    unread = mesh.send("operator", "news", "--no-reply", sender="cron")
    assert mesh.json("prune", "--history", "0", "--apply")["archived"] == []
    assert notes_out(mesh) == {owed["id"], queued["id"], unread["id"]}


def test_a_users_own_files_among_the_notes_stay(mesh, answered):
    for name in ("meeting.md", "plan.txt", answered["id"]):
        (mesh.workspace / "memory/handoff" / name).write_text("mine")
    mesh.json("prune", "--history", "0", "--apply")
    left = {path.name for path in (mesh.workspace / "memory/handoff").glob("[!.]*")}
    assert left == {"meeting.md", "plan.txt", answered["id"]}


@pytest.mark.parametrize("days", ["-1", "soon", "nan"])
def test_days_must_be_a_number(mesh, days):
    assert "number of days" in mesh.json("prune", f"--history={days}", code=2)["error"]
