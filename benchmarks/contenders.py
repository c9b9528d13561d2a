"""How each tool starts the stand-in for Claude Code, and sends it a message."""

import contextlib
import os
import socket
from collections.abc import Iterator

from benchmarks import rig
from benchmarks.install import PEERS
from tests.support.harness import Mesh
from tests.support.stage import Result, StandIn
from tests.support.waiting import wait_until

# The real program's banner, spinner and end of a turn, which cli-agent-orchestrator looks for.
BANNER, SPINNER, ANSWER = "Claude Code v2.1.358", "✻ Working… (3s)", "● Done.\n\n✻ Worked for 1s"


class Contender:
    name: str
    is_native = False  # its agents take mail through the mesh's channel

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        if pin := PEERS.get(self.name):
            for program in (pin.folder / "bin").glob(f"{self.name}*"):
                (mesh.bin / program.name).symlink_to(program)
        mesh.stage.at_startup(say=BANNER)
        mesh.stage.on("", say=ANSWER)

    def start_agent(self) -> StandIn:
        """A new agent, with the `id` that this tool knows it by."""
        raise NotImplementedError

    def command(self, agent: StandIn, text: str) -> list[str]:
        raise NotImplementedError

    def send(self, agent: StandIn, text: str) -> Result:
        return self.mesh.execute(*self.command(agent, text))

    def tmux(self, *words: str) -> str:
        done = self.mesh.execute("tmux", *words)
        assert done.code == 0, done
        return done.out.strip()

    def _start_in_a_shell(self, command: str) -> StandIn:
        pane = self.tmux("new-session", "-d", "-x", "120", "-y", "40", "-PF", "#{pane_id}")
        wait_until(lambda: "zsh%" in self.tmux("capture-pane", "-p", "-t", pane))
        self.tmux("send-keys", "-t", pane, command, "Enter")
        return self.mesh.stage.in_pane(self.tmux("display-message", "-p", "#{socket_path}"), pane)


class AgentMesh(Contender):
    name = "agent-mesh"

    def __init__(self, mesh: Mesh) -> None:
        super().__init__(mesh)
        mesh.configure(default_fleet=[])

    def start_agent(self) -> StandIn:
        """By hand, as the peers' agents are, so that a shell is left when it exits."""
        return self.mesh.start_by_hand("claude", f"{len(self.mesh.stage.all())}-claude")

    def command(self, agent: StandIn, text: str) -> list[str]:
        return [*rig.SEND, agent.id, text]

    def tmux(self, *words: str) -> str:
        return self.mesh.tmux(*words)


class MeshByHand(AgentMesh):
    name = "agent-mesh, typed, no hooks"


class MeshTyped(AgentMesh):
    """The mesh launches its agent, which gets its hooks, but no channel."""

    name = "agent-mesh, typed"

    def __init__(self, mesh: Mesh) -> None:
        super().__init__(mesh)
        mesh.stage.at_startup(loads_plugins=True)
        mesh.configure(runtimes={"claude": {"delivery": "typed"}})

    def start_agent(self) -> StandIn:
        return rig.open_agents(self.mesh, 1)[-1]


class MeshNative(AgentMesh):
    """The mesh launches its agent, with its hooks and its channel."""

    name = "agent-mesh, native"
    is_native = True

    def start_agent(self) -> StandIn:
        agent = rig.open_agents(self.mesh, 1)[-1]
        rig.wait_for_channels(self.mesh)
        return agent


class Hcom(Contender):
    """It types only a marker. The text follows in the output of its hooks, which also tell it the agent's state."""

    name = "hcom"
    _HOOKS = (
        ("SessionStart", "sessionstart"),
        ("UserPromptSubmit", "userpromptsubmit"),
        ("PermissionRequest", "permission-request"),
        ("PostToolUse", "post"),
        ("Stop", "poll"),
    )

    def __init__(self, mesh: Mesh) -> None:
        super().__init__(mesh)
        checked = mesh.home / ".hcom/.tmp/flags/update_check"  # or else each command looks for an update
        checked.parent.mkdir(parents=True)
        checked.touch()
        mesh.stage.at_startup(hooks={event: f"hcom {command}" for event, command in self._HOOKS})

    def start_agent(self) -> StandIn:
        agent = self._start_in_a_shell("HCOM_CLAUDE_DELIVERY=inject hcom claude")
        agent.set(event={"event": "SessionStart", "source": "startup"})

        def name() -> list[str]:
            listed = self.mesh.execute("hcom", "list", "--json").json
            ready = (row for row in listed if row["status"] == "listening" and row["hooks_bound"])
            return [row["name"] for row in ready if row["launch_context"]["pane_id"] == agent.pane]

        agent.id = wait_until(name)[0]
        return agent

    def command(self, agent: StandIn, text: str) -> list[str]:
        return ["hcom", "send", "-b", f"@{agent.id}", "--", text]


class Orchestrator(Contender):
    name = "cao"
    _PORT = 9889

    def __init__(self, mesh: Mesh) -> None:
        super().__init__(mesh)
        mesh.spawn("sh", "-c", "exec cao-server --host 127.0.0.1 >/dev/null 2>&1")
        wait_until(self._is_listening, timeout=120)

    def _is_listening(self) -> bool:
        with socket.socket() as connection:
            return connection.connect_ex(("127.0.0.1", self._PORT)) == 0

    def start_agent(self) -> StandIn:
        session = f"cao-{os.urandom(3).hex()}"
        options = ("--agents", "developer", "--provider", "claude_code", "--headless", "--auto-approve")
        done = self.mesh.execute("cao", "launch", *options, "--session-name", session)
        assert done.code == 0, done
        agent = self.mesh.stage.all()[-1]
        agent.id = session
        return agent

    def command(self, agent: StandIn, text: str) -> list[str]:
        return ["cao", "session", "send", agent.id, text, "--async"]


class TmuxCli(Contender):
    name = "tmux-cli"

    def start_agent(self) -> StandIn:
        agent = self._start_in_a_shell("claude")
        agent.id = agent.pane
        self.mesh.env["TMUX"] = agent.start["env"]["TMUX"]  # it is meant to be run inside tmux
        return agent

    def command(self, agent: StandIn, text: str) -> list[str]:
        return ["tmux-cli", "send", text, f"--pane={agent.id}"]


@contextlib.contextmanager
def lined_up(*kinds: type[Contender]) -> Iterator[list[Contender]]:
    """Each on a machine of its own."""
    with contextlib.ExitStack() as machines:
        yield [kind(machines.enter_context(rig.scratch(kind.is_native))) for kind in kinds]


def received(agent: StandIn, text: str) -> list[float]:
    """Each time that a text reached the agent: in a prompt, or in what a hook printed."""
    return [event["time"] for event in agent.events("prompt", "hook") if text in event.get("text", event.get("out"))]
