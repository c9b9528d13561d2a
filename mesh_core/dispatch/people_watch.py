"""Noticing that a person has used an agent whose runtime sends no signals.

It reads only what a look at the fleet has captured anyway. Any of these, with no message of ours to explain it, counts:

- a draft
- a turn that begins after the agent has come to rest
- the last prompt on its screen, if its row says how prompts are shown
- new words in its conversation since it came to rest

Attaching, scrolling and resizing do not count.
"""

import re
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from mesh_core.base.tmux import only_if
from mesh_core.delivery import prompt_text
from mesh_core.delivery.pane import key_steps, refreshing
from mesh_core.delivery.pane.key_steps import Mark, Stage
from mesh_core.fleet import participation, relaunch
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.panes import Option, set_options
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import BETWEEN_TURNS, State
from mesh_core.mail.queues import Queues

_DRAFTED = participation.with_no_prompt("")
_RESTED_SECONDS = 2.0  # by then it has drawn all of its last turn
_WORD = re.compile(r"[^\W\d_]+")  # no digits, since a status row may have a clock
_WORDS_OF_A_NOTICE = 20  # as many may come from a runtime itself, or from a redraw at another size
_WORDS_IN_COMMON = 3  # in a row, to tell where the earlier screen is in the later one


@dataclass(frozen=True)
class _Rest:
    """An agent's screen once it had come to rest."""

    text: str
    size: tuple[int, int]
    was_resized: bool = False  # and so may be redrawn yet


@dataclass(frozen=True)
class _Seen:
    marks: tuple[str, ...]  # the pane's, which change with each of our keys
    since: float
    rest: _Rest | None = None
    had_a_draft: bool = False


class PeopleWatch:
    def __init__(self, queues: Queues) -> None:
        self._queues = queues
        self._seen: dict[str, _Seen] = {}  # by instance
        self._chats: dict[str, bool] = {}  # the same, as they were last remembered

    def observe(self, snapshot: FleetSnapshot) -> None:
        """Call this after a look at the whole fleet, and before anything is delivered."""
        if not snapshot.view:
            return
        self._remember_chats(snapshot)
        watched = [agent for agent in snapshot.agents if _is_watched(agent)]
        self._seen = {agent.instance: self._seen[agent.instance] for agent in watched if agent.instance in self._seen}
        script = []
        for agent in watched:
            sign = self._look(agent, snapshot)
            if sign and self._is_news(sign, agent):
                unchanged = {"@mesh_instance": agent.instance, "@mesh_pasted": agent.option("pasted")}
                noting = set_options(agent.pane.id, sign)
                script.append(only_if(agent.pane.id, unchanged, noting))
        if script:
            snapshot.fleet.tmux.run(*script)

    def _remember_chats(self, snapshot: FleetSnapshot) -> None:
        chats = {agent.instance: participation.has_chatted(agent) for agent in snapshot.agents}
        if chats != self._chats:
            workspace = snapshot.fleet.workspace
            participation.remember_chats(workspace, snapshot.agents, relaunch.load(workspace))
            self._chats = chats

    def _look(self, agent: Agent, snapshot: FleetSnapshot) -> dict[Option, str] | None:
        """What to note on its pane, if a person shows. That names its last message only if their turn came after."""
        now, marks = snapshot.now.awake, (agent.option("pasted"), agent.option("entered"), agent.option("keyed"))
        before = self._seen.get(agent.instance)
        if not before or before.marks != marks or self._is_being_typed_into(agent):
            before = _Seen(marks, now)
        has_a_draft = bool(agent.box) and not self._is_ours(agent)
        is_at_rest = agent.state in BETWEEN_TURNS and agent.box == "" and not self._is_being_typed_into(agent)
        has_rested = is_at_rest and _has_rested(agent, min(now - before.since, snapshot.steady(agent)), snapshot)
        rest = _rest(agent, before.rest) if has_rested or (is_at_rest and before.rest) else before.rest
        self._seen[agent.instance] = replace(before, rest=rest, had_a_draft=has_a_draft)

        if before.rest and (agent.state is State.BUSY or (rest and _has_moved_on(before.rest, rest, agent.runtime))):
            return participation.in_its_pane(agent.pasted)
        if is_at_rest and _last_prompt_is_anothers(agent):
            return participation.in_its_pane(agent.pasted if has_rested else "")
        # One look may catch a box half drawn.
        was_just_keyed = snapshot.now.epoch - agent.pane.keyed_at < _RESTED_SECONDS + 1
        return _DRAFTED if has_a_draft and (before.had_a_draft or was_just_keyed) else None

    def _is_being_typed_into(self, agent: Agent) -> bool:
        queue, mark = self._queues.queue(agent.instance), Mark.of(agent)
        has_keys_to_come = mark.stage not in (Stage.STOPPED, Stage.OVER)
        return any(one.is_handed_over or (has_keys_to_come and one.id == mark.message) for one in queue)

    def _is_ours(self, agent: Agent) -> bool:
        """Whether the box holds our last line or command, or a part of that."""
        box, collapsed = (agent.box or "").strip(), agent.runtime.screen.collapsed
        message = self._queues.store.find(agent.pasted)
        if message and message.line and prompt_text.box_starts(box, message.line):
            return True
        if collapsed and re.fullmatch(collapsed, box, re.DOTALL):
            return self._is_being_typed_into(agent)
        was_keyed = Mark.of(agent).stage in (Stage.PASTE, Stage.ENTER, Stage.ERASE_COMMAND)
        return was_keyed and prompt_text.box_starts(box, agent.runtime.control_keys.fresh)

    def _is_news(self, sign: dict[Option, str], agent: Agent) -> bool:
        if sign == _DRAFTED and participation.has_a_person(agent):
            return False
        if sign == participation.in_its_pane("") and participation.has_chatted(agent):
            return False
        if agent.option("turn").startswith("ended"):  # its hooks tell nothing of a turn that is cut short
            return agent.state is State.BUSY
        return not self._has_signalled(agent)

    def _has_signalled(self, agent: Agent) -> bool:
        """Unless its launch names the conversation, only a signal does."""
        if agent.option("turn"):
            return True
        member = relaunch.load(self._queues.store.workspace).get(agent.instance)
        return bool(member and member.conversation) and not _is_launched_with("{conversation", agent.runtime)


def _is_watched(agent: Agent) -> bool:
    is_noted = all(agent.option(name) == value for name, value in participation.in_its_pane(agent.pasted).items())
    return agent.alive and agent.stamped and bool(agent.pane.screen) and not agent.channel and not is_noted


def _is_launched_with(placeholder: str, runtime: AgentSpec) -> bool:
    added = (word for addition in runtime.additions for word in (*addition.flags, *addition.variables))
    return any(placeholder in word for word in (*runtime.mesh_flags, *runtime.mesh_variables, *added))


def _has_rested(agent: Agent, seen_for: float, snapshot: FleetSnapshot) -> bool:
    still_for = snapshot.now.epoch - int(agent.pane.formats["window_activity"]) - 1  # tmux counts whole seconds
    return max(seen_for, still_for) >= _RESTED_SECONDS + agent.runtime.linger_seconds


def _rest(agent: Agent, before: _Rest | None) -> _Rest:
    screen = agent.pane.screen
    assert screen  # it is watched
    size = screen.width, screen.height
    return _Rest("\n".join(key_steps.rows_above_the_cursor(agent)), size, bool(before and before.size != size))


def _has_moved_on(before: _Rest, now: _Rest, runtime: AgentSpec) -> bool:
    if before.text == now.text:
        return False
    has_surer_signs = runtime.control_keys.echo or _is_launched_with("{signal", runtime)
    allowed = _WORDS_OF_A_NOTICE if has_surer_signs or before.was_resized or now.was_resized else 0
    return len(_new_words(before.text, now.text)) > allowed


def _new_words(before: str, now: str) -> list[str]:
    """Not those above the earlier text, which a larger pane brings back, nor pieces of words that were wrapped anew."""
    earlier, later = _WORD.findall(before), _WORD.findall(now)
    common = SequenceMatcher(None, earlier, later, autojunk=False).get_matching_blocks()
    start = next((block.b for block in common if block.size >= _WORDS_IN_COMMON), 0)
    known = "".join(earlier)
    return [word for word in later[start:] if word not in known]


def _last_prompt_is_anothers(agent: Agent) -> bool:
    row = agent.runtime.control_keys
    if not row.echo:
        return False
    prompts = re.split(row.echo, "\n".join(key_steps.rows_above_the_cursor(agent)), flags=re.MULTILINE)[1:]
    ours = ("[mesh", row.fresh) if row.fresh else ("[mesh",)
    is_anothers = bool(prompts) and not prompts[-1].lstrip().startswith(ours)
    return is_anothers and not refreshing.shows_a_new_conversation(agent)
