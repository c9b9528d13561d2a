"""A tmux pane in the lab, as a person would see it and type in it."""

from dataclasses import dataclass

from tests.agents.lab import Lab, wait_for


@dataclass(frozen=True)
class Pane:
    lab: Lab
    socket: str
    id: str

    def tmux(self, *arguments: str, stdin: str = "") -> str:
        return self.lab.output("tmux", "-u", "-S", self.socket, *arguments, stdin=stdin)

    def text(self) -> str:
        return self.tmux("capture-pane", "-p", "-t", self.id)

    def wait_for(self, text: str) -> None:
        wait_for(lambda: text in self.text(), f"{text!r} on the screen")

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", "-t", self.id, *keys)

    def paste(self, text: str) -> None:
        self.tmux("load-buffer", "-b", self.id, "-", stdin=text)
        self.tmux("paste-buffer", "-p", "-d", "-b", self.id, "-t", self.id)


def start(lab: Lab, *command: str, columns: int = 120, rows: int = 40) -> Pane:
    """Run a program in a tmux server that the mesh knows nothing of."""
    socket = f"{lab.environment['TMUX_TMPDIR']}/own"
    session = ["new-session", "-d", "-x", str(columns), "-y", str(rows), "-P", "-F", "#{pane_id}"]
    return Pane(lab, socket, lab.output("tmux", "-u", "-S", socket, *session, "env", *command).strip())
