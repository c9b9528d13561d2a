"""The live HUD under Textual's pilot, on a real fleet of stand-ins."""

import asyncio
import os
import time
from functools import partial

import pytest
from rich.cells import cell_len
from textual import events

import agent_mesh
from mesh_core.api.board_watch import BoardWatch
from mesh_core.api.projects import Project
from mesh_core.cli.live_hud.app import Hud
from mesh_core.cli.live_hud.item_list import ItemList
from mesh_core.fleet.fleet import Catalog
from tests.support.waiting import PATIENCE, wait_until
from tests.work.plans import support as plans
from tests.work.plans.support import step
from tests.work.teams import support as teams

SHORT_FORMS = {short: name for group in agent_mesh.COMMANDS.values() for name, short, _ in group if short}
CATALOG = Catalog(agent_mesh.AGENTS, (), SHORT_FORMS)


class Person:
    def __init__(self, pilot):
        self.pilot, self.app, self.press = pilot, pilot.app, pilot.press

    @property
    def rows(self):
        return [strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()]

    async def sees(self, *texts, not_=()):
        deadline = time.monotonic() + PATIENCE
        while True:
            shown = "\n".join(" ".join(row.split()) for row in self.rows)
            if all(text in shown for text in texts) and not any(text in shown for text in not_):
                return self.rows
            assert time.monotonic() < deadline, f"{texts}, and none of {not_}, in:\n{shown}"
            await self.pilot.pause(0.05)

    async def selects(self, name):
        await self.sees(name)
        await self.press("home")
        listed = self.app.query_one(ItemList)
        for _ in range(listed.option_count):
            if listed.selected.name == name and listed.selected.section != "Needs you":
                return
            await self.press("j")
        pytest.fail(f"{name} cannot be selected")

    async def writes(self, text):
        await self.sees("Enter send")
        self.app.post_message(events.Paste(text))
        await self.sees(text.split("\n")[-1])
        await self.press("enter")


@pytest.fixture
def at_the_hud(mesh, monkeypatch):
    """Runs a coroutine function, with the person. This process gets the scratch machine's environment."""
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in mesh.env.items():
        monkeypatch.setenv(name, value)

    def run(use, size=(80, 24), team=None, everywhere=False):
        project = None if everywhere else Project(str(mesh.workspace), None, CATALOG)

        async def piloted():
            async with Hud(partial(BoardWatch, CATALOG, project, team), everywhere).run_test(size=size) as pilot:
                await use(Person(pilot))

        asyncio.run(piloted())

    return run


def test_needs_come_first_then_agents_plans_and_the_inbox_above_the_selected_pane(mesh, at_the_hud):
    mesh.stage.on("遷移", then={"busy": True})
    claude, _ = mesh.open("claude"), mesh.open("codex")
    action = "遷移[bold]資料庫\x1b[31m" * 20
    plan = plans.start(mesh, step("move", action=action), step("last", after=["move"]), name="夜間")
    plans.wait_for_delivery(mesh, plan, "move")
    mesh.send("operator", "The backup is done", "--no-reply", sender="cron")
    claude.set(dialog="approval")

    async def use(person):
        rows = await person.sees("is blocked", "busy", "Do you want to proceed?", "g go")
        words = [" ".join(row.split()) for row in rows]
        assert [words[number] for number in (0, 2, 5, 9)] == ["Needs you", "Agents", "Plans", "Inbox"]
        assert words[1].startswith("> ! ") and words[1].endswith("claude-main is blocked: approval, in window 1")
        assert words[3].startswith("1:claude-main blocked") and words[4].startswith("2:codex-cloud busy")
        assert "move: 遷移[bold]資料庫[31m" in words[4] and words[4].endswith("…")
        assert words[6].startswith("夜間 running") and words[6].endswith("1 running, 1 waiting")
        assert cell_len(rows[6].partition("running")[0]) == cell_len(rows[8].partition("waiting")[0])
        assert words[10].endswith("The backup is done") and "window 1" in words[11]
        assert len(rows) == 24 and max(map(cell_len, rows)) <= 80

    at_the_hud(use)


def test_a_question_is_answered_with_all_its_lines(mesh, at_the_hud):
    pi = mesh.open("pi")
    request = mesh.send(pi, "Clean up")["id"]
    question = pi.run("mesh-reply", "--json", "--ask", request, "可以刪除 [red]build[/] 嗎？").json["id"]

    async def use(person):
        await person.sees("pi-main asks: 可以刪除 [red]build[/] 嗎？", "a answer")
        await person.press("a")
        await person.writes("可以。\nKeep `dist`")
        await person.sees("Nothing needs you.", "to pi-main: delivered")

    at_the_hud(use)

    assert mesh.show(question)["reply"]["summary"] == "可以。\nKeep `dist`"
    pi.wait_for_prompt("可以。")


def test_it_sends_interrupts_and_cancels_and_each_asks_first(mesh, at_the_hud):
    mesh.stage.on("go", then={"busy": True})
    _, codex = mesh.open("pi"), mesh.open("codex")

    async def use(person):
        await person.selects("codex-cloud")
        await person.press("s", "n", "o", "escape", "s")
        await person.sees("Send to codex-cloud")
        await person.press("g", "o", " ", "q", "enter")  # in the box, these are letters
        await person.sees("codex-cloud busy", "go q", "c cancel")
        await person.press("i", "n", "c", "escape")
        assert not codex.events("interrupted")
        await person.press("i", "y")
        await person.sees("codex-cloud idle")
        await person.press("c", "y")
        await person.sees("is cancelled")

    at_the_hud(use)

    [request] = [sent for sent in mesh.json("log")["messages"] if sent["kind"] == "request"]
    assert (request["from"], request["summary"], request["status"]) == ("operator", "go q", "cancelled")
    assert len(codex.events("interrupted")) == 1


def test_no_key_answers_a_dialog(mesh, at_the_hud):
    claude = mesh.open("claude")
    claude.set(dialog="approval")

    async def use(person):
        await person.sees("is blocked", "Do you want to proceed?")
        await person.press("y", "1", "enter", "enter", "s")
        await person.writes("1")
        await person.sees(": held")
        await person.press("i", "y")
        await person.sees("to claude-main:", not_=["One moment"])

    at_the_hud(use)

    assert not claude.dialog_keys and not claude.typed


def test_the_selection_stays_with_its_agent_when_a_need_comes_above_it(mesh, at_the_hud):
    claude, _ = mesh.open("claude"), mesh.open("pi")

    async def use(person):
        await person.selects("pi-main")
        claude.set(dialog="approval")
        await person.sees("is blocked", "> 2:pi-main")
        await person.press("s")
        await person.sees("Send to pi-main")

    at_the_hud(use)


def test_text_that_could_not_be_stored_comes_back_in_the_box(mesh, at_the_hud):
    mesh.open("pi")
    notes = mesh.workspace / "memory/handoff"

    async def use(person):
        await person.selects("pi-main")
        await person.press("s")
        notes.write_text("in the way")
        await person.writes("a long thought")
        await person.sees("handoff", "a long thought", "Enter send")
        notes.unlink()
        await person.press("enter")
        await person.sees("to pi-main: delivered")

    at_the_hud(use)


def test_mail_is_read_in_full_and_leaves_the_inbox(mesh, at_the_hud):
    mesh.send("operator", "A report", "--no-reply", "--body", "## 細節\nline two", sender="cron")

    async def use(person):
        await person.selects("cron")
        await person.press("enter")
        await person.sees("## 細節", "line two")
        await person.press("q")
        await person.sees("No agents", not_=["A report"])

    at_the_hud(use)

    assert mesh.json("inbox")["messages"] == []


@pytest.mark.parametrize("in_a_team", [False, True])
def test_a_steps_diff_opens_even_in_ten_rows(mesh, at_the_hud, in_a_team):
    mesh.stage.on("Do write", run="echo 你好 >hello.txt", reply="DONE: ok")
    if in_a_team:
        teams.run_team(mesh, step("write", None), workers="pi")
    else:
        plans.run(mesh, step("write", "pi"))

    async def use(person):
        await person.selects("write")
        await person.press("d")
        await person.sees("Step write: 1 file changed, +1 -0", "+你好")

    at_the_hud(use, size=(80, 10), team="fix" if in_a_team else None)


def test_a_plan_is_cancelled_and_a_long_one_shows_what_runs(mesh, at_the_hud):
    plan = plans.start(mesh, *(step(f"s{number}", "anyone") for number in range(300)), name="long")
    mesh.json("task", "claim", "s299")

    async def use(person):
        await person.selects("long")
        await person.press("end")
        await person.sees("s299 running", "260 more steps")
        await person.press("c")
        await person.sees("Cancel the whole of plan long?")
        await person.press("y")
        await person.sees(f"plan {plan} is cancelled")

    at_the_hud(use)

    assert mesh.json("task", "status", plan, code=None)["cancelled"]


def test_all_shows_every_project_and_acts_in_the_right_one(mesh, at_the_hud):
    other = mesh.another_project("zoo")
    mesh.open("pi"), other.open("pi")
    question = other.send("operator", "Which?", sender="cron")["id"]
    mesh.send("operator", "A later one", sender="cron")

    async def use(person):
        await person.sees("project 1:pi-main idle", "zoo 1:pi-main idle", "> ! zoo", "A later one")
        await person.press("a")
        await person.writes("This")
        await person.sees("> ! project", not_=["Which?"])
        mesh.kill_server()
        await person.sees("the fleet has ended; ta --restore brings back 1 agent(s)", "A later one")

    at_the_hud(use, everywhere=True)

    assert other.show(question)["status"] == "completed"


def test_names_follow_the_config_and_a_broken_one_stops_nothing(mesh, at_the_hud):
    mesh.configure(profiles={"reviewer": {"runtime": "pi"}})
    first = mesh.open("reviewer")

    async def use(person):
        await person.selects("reviewer")
        await person.press("s")
        mesh.configure(profiles={"reviewer": {"instructions": "Be brief."}})
        mesh.open("reviewer")
        await person.sees("1:pi-", "2:reviewer")
        wait_until(lambda: b"Be brief" in next(mesh.home.rglob("last-good-config.toml")).read_bytes())
        mesh.machine.config_file.write_text("oops = [")
        await person.writes("For the one that I chose")
        await person.sees(": delivered", "The config is broken", not_=["out of date"])

    at_the_hud(use)

    first.wait_for_prompt("For the one that I chose")
    assert mesh.run("next").out == "Nothing needs you.\n"


def test_a_questions_body_is_shown_and_an_answer_that_comes_too_late_is_not_lost(mesh, at_the_hud):
    question = mesh.send("operator", "Pick one", "--body", "1. 紅色\n2. blue", sender="cron")["id"]

    async def use(person):
        await person.sees("cron asks: Pick one", "1. 紅色")
        await person.press("a")
        mesh.json("cancel", question)
        await person.writes("The first")
        await person.sees("It was not sent", "The first", "Enter send")

    at_the_hud(use)


def test_a_question_says_that_its_asker_has_gone_and_so_does_the_answer(mesh, at_the_hud):
    pi = mesh.open("pi")
    pi.run("mesh-send", "operator", "Which colour?")
    pi.set(exit=0)

    async def use(person):
        await person.sees("pi-main has gone, but had asked: Which colour?", "a answer")
        await person.press("a")
        await person.writes("Red")
        await person.sees("pi-main has gone, so it is in the operator's")

    at_the_hud(use)
