"""A reader who does what a page says, block by block, and compares what happens with what the page shows.

Only ids, times and the home folder may differ. An id on the page must stand for one real id throughout. The page
has `...` for the lines that give the states of a team's workers.
"""

import re

from tests.docs.pages import blocks

HOME = "/home/you"
WIDTH = 120
ID = r"\b(?:m[0-9a-z]{9,10}|p[0-9a-f]{6})\b"
TIME = r"\b(?:\d\d-\d\d \d\d:\d\d:\d\d|\d+m ?\d+s|\d+[sm])\b"
LIVE_TABLE = re.compile(r"\x1b\[\?25l.*?\x1b\[\?25h(?:\r|\x1b\[[12][AK])*", re.DOTALL)  # it erases itself at its end
# Workers start in no fixed order, and one may still be ending its turn when the plan ends.
WORKERS_STATES = re.compile(r"(?:^(?:mesh-team: \S+ \(\w+\) is|worker-\d  ) ?.*\n)+", re.MULTILINE)
COLOUR = re.compile(r"\x1b\[[\d;]*m")


def without_what_varies(text):
    """A time that is longer also widens its column."""
    return re.sub(r"  +", "  ", re.sub(TIME, "TIME", re.sub(ID, "ID", text)))


class Reader:
    def __init__(self, mesh, page):
        self.mesh, self.unread = mesh, blocks(page)
        self.real_ids = {}

    def take(self, language):
        block = self.unread.pop(0)
        assert block.language == language, block
        return block

    def save_file(self):
        """The next block is a file, whose first line names it in a comment. A config that exists is added to."""
        text = self.take("toml").text
        name = text.partition("\n")[0].removeprefix("# ").replace("~", str(self.mesh.home))
        with (self.mesh.workspace / name).open("a", encoding="utf-8") as file:
            file.write(text)

    def run_commands(self):
        for command, shown in self.take("console").commands:
            terminal = self.start(command)
            status = terminal.finish()
            printed = COLOUR.sub("", LIVE_TABLE.sub("", terminal.output))
            self.compare(shown, WORKERS_STATES.sub("...\n", printed))
            assert status == 0, command

    def start(self, command):
        return self.mesh.terminal("sh", "-c", command, width=WIDTH)

    def see(self, text):
        """The next block is something other than a command's output, such as a prompt."""
        self.compare(self.take("text").text, text)

    def compare(self, shown, real):
        real = "".join(f"{line.rstrip()}\n" for line in real.replace(str(self.mesh.home), HOME).splitlines())
        assert without_what_varies(real) == without_what_varies(shown), f"it really was:\n{real}"
        for on_page, real_id in zip(re.findall(ID, shown), re.findall(ID, real), strict=True):
            assert self.real_ids.setdefault(on_page, real_id) == real_id, f"{on_page} stands for two ids"
