"""The keys that stop a turn and start a new conversation: the catalog's rows and `[runtimes.NAME.control_keys]`."""

import re
from dataclasses import dataclass

from mesh_core.fleet.output_signs import check_patterns

# tmux would type any other word as text. Enter is left out, since it would submit whatever is in the box.
_KEY = re.compile(r"([CMS]-)*(Escape|Space|BSpace|Tab|BTab|DC|Home|End|Up|Down|Left|Right|F([1-9]|1[0-2])|[!-~])")
_ENTER = ("C-m", "C-j", "C-M", "C-J")


@dataclass(frozen=True)
class ControlKeys:
    """Keys have tmux's names. A stroke is one key, or several with spaces between that are sent together."""

    interrupt: tuple[str, ...] = ()  # strokes, with a look at the screen before each
    tries: int = 1  # how often they may be sent, while the turn goes on
    commands_survive: bool = True  # a running command may outlive the interrupt
    not_a_turn: tuple[str, ...] = ()  # screen rules that say busy when only background work is going on
    background_sign: str = ""  # a pattern for the rows under the box that list such work, which outlives the interrupt
    erase: str = "C-u"  # a stroke that removes text from the end of the box, and does nothing to an empty one
    fresh: str = ""  # the command that starts a new conversation, with no question asked
    fresh_sign: str = ""  # a pattern for what it then shows; a screen that has been cleared needs none
    echo: str = ""  # a pattern for what stands before a prompt in the conversation

    def check(self) -> None:
        for stroke in (*self.interrupt, self.erase):
            keys = stroke.split()
            if not keys or not all(_KEY.fullmatch(key) and key not in _ENTER for key in keys):
                raise ValueError(f'{stroke!r} is not a key to send. Use tmux\'s names, such as "Escape" or "C-c".')
        if self.tries < 1:
            raise ValueError("tries must be 1 or more.")
        if not self.fresh.isprintable() or self.fresh != self.fresh.strip():
            raise ValueError('fresh must be one line with no space at either end, such as "/new".')
        check_patterns(self.background_sign, self.fresh_sign, self.echo)
