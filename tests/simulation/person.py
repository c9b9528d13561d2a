"""The person at a host's keyboard, who gets in the way, and sooner or later sees to whatever waits for them."""

from mesh_core.api import messages
from mesh_core.fleet.holds import Hold
from mesh_core.mail.message import MessageStatus
from tests.simulation.agent import CTRL_U, ENTER, Agent, Keys
from tests.simulation.faults import Fault

_PATIENCE_SECONDS = 12  # with text that lies in a box
_MEDDLING = ((" and be quick",), (ENTER,), (CTRL_U,), (CTRL_U, "do this instead", ENTER))


class Person:
    def __init__(self, host):
        self._host, self._clock, self._strikes = host, host.clock, host.clock.faults.strikes

    def sees_a_turn(self, agent):
        if self._strikes(Fault.EXIT):
            agent.later(self._clock.between(0.001, 2), self._host.replace, agent)

    def sees_a_turn_end(self, agent):
        """What follows comes at about the time of the next delivery."""
        for fault, action in (
            (Fault.DRAFT, self._leave_a_draft),
            (Fault.OWN_PROMPT, self._give_a_prompt),
            (Fault.COPY_MODE, self._scroll),
            (Fault.OWN_WORK, Agent.work_unasked),
            (Fault.SUDDEN_DIALOG, lambda agent: agent.open_dialog("update")),
        ):
            if self._strikes(fault):
                agent.later(self._clock.between(0.01, 1.5), action, agent)

    def sees_a_paste(self, agent):
        if self._strikes(Fault.MEDDLING):
            keys = self._clock.random.choice(_MEDDLING)
            agent.later(self._clock.between(0.005, 1.5), self._press, agent, *keys)
        if self._strikes(Fault.OWN_WORK, factor=2):
            agent.work_unasked()
        elif self._strikes(Fault.SUDDEN_DIALOG):
            agent.later(self._clock.between(0.001, 0.3), agent.open_dialog, "update")

    def sees_a_dialog(self, agent):
        agent.later(self._clock.between(0.1, 5), self._answer, agent)

    def looks_around(self):
        for agent in self._host.agents:
            if agent.box and not agent.unread and self._clock.now - agent.changed_at > _PATIENCE_SECONDS:
                self._finish_the_text(agent)
        for host, request in self._host.world.promises.open_mail():
            is_given_up = request.hold in (Hold.UNANSWERED, Hold.STOPPED) and request.status is MessageStatus.DELIVERED
            if host is self._host and is_given_up and self._clock.random.random() < 0.2:
                self.cancel(request.id)

    def cancel(self, message):
        self._host.command("cancel", lambda mesh: messages.cancel(mesh, message))

    def _press(self, agent, *texts):
        agent.pane.keyed_at = int(self._clock.epoch)
        for text in texts:
            agent.receive(Keys(text))

    def _answer(self, agent):
        if agent.dialog:
            self._press(agent, ENTER)

    def _leave_a_draft(self, agent):
        self._press(agent, "a thought of my own")
        agent.later(self._clock.between(0.2, 8), self._finish_the_text, agent)

    def _finish_the_text(self, agent):
        self._press(agent, self._clock.random.choice((ENTER, CTRL_U)))

    def _give_a_prompt(self, agent):
        self._press(agent, f"what is new at {self._clock.now:.2f}?", ENTER)

    def _scroll(self, agent):
        agent.pane.formats["pane_in_mode"] = "1"
        self._clock.after(self._clock.between(0.1, 5), agent.pane.formats.update, {"pane_in_mode": "0"})
