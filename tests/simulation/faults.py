"""What can go wrong in a run, and how often."""

from collections import Counter
from enum import StrEnum


class Fault(StrEnum):
    DISPATCHER_CRASH = "a dispatcher is killed between two effects"
    COMMAND_CRASH = "a command is killed between two effects"
    BRIDGE_CRASH = "a bridge is killed between two effects"
    LINK_CRASH = "a link's process is killed between two effects"
    TORN_WRITE = "a process is killed in the middle of a write"
    STALL = "a process stalls between two effects"
    SILENT_TMUX = "tmux does not answer"
    LATE_KEYS = "an agent reads its keys late"
    LATE_SCREEN = "a screen is drawn late"
    HALF_DRAWN = "a screen stays half drawn"
    SWALLOWED_ENTER = "an Enter is swallowed"
    DIALOG_IN_A_TURN = "a dialog opens in a turn"
    SUDDEN_DIALOG = "a dialog opens over an idle box"
    OWN_WORK = "an agent turns busy by itself"
    DRAFT = "a person leaves a draft"
    OWN_PROMPT = "a person gives an agent a prompt"
    MEDDLING = "a person adds to, submits, erases or replaces a pasted message"
    COPY_MODE = "a person enters copy mode"
    CANCEL = "a person cancels a message"
    EXIT = "an agent exits"
    NO_REPLY = "an agent forgets to reply"
    LOST_SIGNAL = "a hook's signal is lost"
    LOST_RECEIPT = "a runtime's receipt is lost"
    CUT_LINK = "a link is cut"
    FROZEN_LINK = "a link freezes"
    FAILED_CHECK = "a step's check fails or is cut off"


# The chance at each occasion: an effect, a frame, a turn, a paste and so on, as the place that asks for it has it.
_USUAL_CHANCE = {
    Fault.DISPATCHER_CRASH: 0.002,
    Fault.COMMAND_CRASH: 0.005,
    Fault.BRIDGE_CRASH: 0.005,
    Fault.LINK_CRASH: 0.012,
    Fault.TORN_WRITE: 0.003,
    Fault.STALL: 0.003,
    Fault.SILENT_TMUX: 0.007,
    Fault.LATE_KEYS: 0.03,
    Fault.LATE_SCREEN: 0.008,
    Fault.HALF_DRAWN: 0.04,
    Fault.SWALLOWED_ENTER: 0.09,
    Fault.DIALOG_IN_A_TURN: 0.04,
    Fault.SUDDEN_DIALOG: 0.025,
    Fault.OWN_WORK: 0.03,
    Fault.DRAFT: 0.036,
    Fault.OWN_PROMPT: 0.036,
    Fault.MEDDLING: 0.09,
    Fault.COPY_MODE: 0.038,
    Fault.CANCEL: 0.03,
    Fault.EXIT: 0.036,
    Fault.NO_REPLY: 0.06,
    Fault.LOST_SIGNAL: 0.025,
    Fault.LOST_RECEIPT: 0.085,
    Fault.CUT_LINK: 0.075,
    Fault.FROZEN_LINK: 0.1,
    Fault.FAILED_CHECK: 0.55,
}
# Each run has a mix of its own. With one mix for all, a frequent fault would hide those that need a quiet spell.
_FACTORS = (0, 0.5, 1, 1, 2.5)


class Faults:
    def __init__(self, random):
        self._random = random
        self._chance = {fault: chance * random.choice(_FACTORS) for fault, chance in _USUAL_CHANCE.items()}
        self.struck = Counter()

    def strikes(self, fault, factor=1):
        if self._random.random() >= self._chance[fault] * factor:
            return False
        self.struck[fault] += 1
        return True

    def cease(self):
        self._chance = dict.fromkeys(Fault, 0)
