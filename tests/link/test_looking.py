"""What a person or an agent sees of a remote: its agents, their screens, and how its link stands."""

import json
import signal

import pytest

from mesh_core.api import remote_status
from mesh_core.base.errors import MeshError
from tests.cli.test_mcp import serving
from tests.support.harness import Mesh
from tests.support.hosts import Host
from tests.support.machine import Machine, kill
from tests.support.waiting import wait_until
from tests.work.teams import support as teams


def ids(remote):
    return [agent["id"] for agent in remote["agents"]]


def state_folders(mesh):
    return sorted(mesh.home.glob(".local/state/agent-mesh/*"))


def test_status_names_a_remote_without_dialling_it_or_making_a_project(mesh, box):
    elsewhere = mesh.machine.root / "elsewhere"
    elsewhere.mkdir()

    for folder in (mesh.workspace, elsewhere):
        shown = mesh.run("discover", cwd=folder)
        assert shown.code == 0 and "Remote box: not dialled now." in shown.out and "mesh-status box" in shown.out
        assert not (folder / "memory").exists()
    mesh.open("pi")

    assert [(agent["name"], agent["link"]) for agent in mesh.json("discover")["remotes"]] == [("box", "unused")]
    assert not box.ssh.dials()


def test_a_sandboxed_agent_lists_a_remotes_agents_and_peeks_at_one(mesh, back):
    claude, codex = mesh.open("claude"), back.open("codex")
    codex.set(say="測試 have passed")
    read_only = claude.start["env"] | {
        "XDG_STATE_HOME": "/proc/state",
        "XDG_CONFIG_HOME": mesh.env["XDG_CONFIG_HOME"],
    }

    listed = mesh.json("discover", "back", env=read_only)
    peeked = mesh.json("peek", "codex@back", env=read_only)

    assert [(agent["id"], agent["state"]) for agent in listed["agents"]] == [("codex-cloud@back", "idle")]
    assert (peeked["id"], peeked["pane"]) == ("codex-cloud@back", None) and "測試 have passed" in peeked["screen"]
    assert "Remote back: up." in mesh.run("discover").out and "Remote front: up." in back.run("discover").out
    assert mesh.run("shell-init", "zsh", "--list", "remotes").out == "back\n"
    for command in ("close", "capture", "explain"):
        assert "ta back" in mesh.json(command, "codex@back", code=1)["error"]
    assert codex.alive


def test_a_remote_is_shown_only_the_agents_that_it_may_ask_and_only_its_own_tasks(mesh, back):
    mesh.configure(remotes={"back": {"accept": ["codex"]}})
    mesh.stage.on("task", then={"busy": True})
    first, second, claude = mesh.open("codex"), mesh.open("codex"), mesh.open("claude")
    mesh.json("join", "editor")
    wait_until(lambda: "Remote front: up." in back.run("discover").out)
    back.wait_for_status(back.send(f"{first.id}@front", "Its own task"), "delivered")
    mesh.wait_for_status(mesh.send(second, "A private task"), "delivered")

    listed = back.json("discover", "front")

    assert [(agent["id"], agent["task"]) for agent in listed["agents"]] == [
        (f"{first.id}@front", "Its own task"),
        (f"{second.id}@front", ""),
    ]
    assert back.json("peek", f"{first.id}@front")["id"] == f"{first.id}@front"
    hidden, missing = (back.json("peek", f"{name}@front", code=1)["error"] for name in (claude.id, "claude-mai"))
    assert hidden.replace(claude.id, "claude-mai") == missing and claude.id not in missing
    assert "dials this side" in back.json("attach", "front", code=1)["error"]


def test_all_lists_a_project_on_this_machine_once(mesh, back):
    mesh.open("pi"), back.open("codex")
    mesh.json("discover", "back")

    for command in ("discover", "hud"):
        everything = mesh.json(command, "--all", cwd=mesh.home)
        assert list(map(ids, everything["fleets"])) == [["codex-cloud"], ["pi-main"]] and not everything["remotes"]


def test_a_remote_is_listed_from_a_folder_that_is_no_project_and_nothing_is_stored(mesh, box):
    assert mesh.json("discover", "box", cwd=mesh.home)["fleet"] is False
    box.open("codex")

    [remote] = mesh.json("discover", "--all", cwd=mesh.home)["remotes"]

    assert ids(remote) == ["codex-cloud@box"]
    assert not state_folders(mesh) and not (mesh.home / "memory").exists()
    box.force_link("--remote", "laptop", "--accept", "codex")
    assert "If its key is forced" in mesh.json("discover", "box", cwd=mesh.home, code=4)["error"]
    assert ids(mesh.json("discover", "box")) == ["codex-cloud@box"]


def test_a_frozen_remote_and_an_unreachable_one_hide_nothing_else(mesh, box):
    frozen, refusing = Host(mesh, "frozen"), Host(mesh, "refusing")
    mesh.open("pi"), box.open("codex")
    mesh.json("discover", "box"), mesh.json("discover", "frozen")
    frozen.ssh.freeze(), refusing.ssh.refuse_key()

    everything = mesh.json("discover", "--all", code=4)

    remotes = {remote["name"]: remote for remote in everything["remotes"]}
    assert list(map(ids, everything["fleets"])) == [["pi-main"]] and ids(remotes["box"]) == ["codex-cloud@box"]
    assert "did not answer in 8 s" in remotes["frozen"]["error"]
    assert "Permission denied" in remotes["refusing"]["error"] and remotes["refusing"]["link"] == "down"


def test_what_a_remote_says_is_kept_only_as_plain_text():
    hostile = {"task": "a\x1b]0;title\x07\x9b\nb\u202e", "state": "\x1b[2J", "tool": "#(id)", "address": "x@y"}
    agents = [{"id": "codex", "screen": "one\x1b[2J\r\ntwo", "pane": "%1"} | hostile, {"id": "[b]x\x1b"}]

    [agent] = remote_status.read_answer({"agents": agents}, "box").agents

    assert agent == remote_status.RemoteAgent("codex@box", task="a]0;title b", screen="one[2J\ntwo")
    with pytest.raises(MeshError, match="box gave a list of agents that cannot be read"):
        remote_status.read_answer({"agents": [{"id": 3}]}, "box")


def test_several_receivers_the_log_and_the_mcp_tools_take_a_remotes_address(mesh, back):
    pi = mesh.open("pi")
    mesh.stage.on("Count", reply="DONE: 3")

    with serving(mesh, pi) as session:
        opened = session.call("open", tool="codex@back")["id"]
        assert ids(session.call("status", remote="back")) == [opened]
        assert session.call("send", to=opened, summary="Count", wait=True)["reply"]["summary"] == "DONE: 3"
    sent = mesh.send("pi,codex@back,Codex@Back", "Count again", "--wait")["messages"]

    assert [(message["to"], message["verdict"]) for message in sent] == [(pi.id, "done"), ("codex@back", "done")]
    for name in ("codex@back", opened, "CODEX@back"):
        logged = mesh.json("log", "--agent", name)["messages"]
        assert sorted(message["summary"] for message in logged) == ["Count", "Count again", "DONE: 3", "DONE: 3"], name


def test_a_look_outlasts_the_dispatcher_whose_link_had_taken_it(mesh, back):
    mesh.open("pi")
    codex = back.open("codex")
    server = int(back.tmux("display-message", "-p", "#{pid}"))
    kill(server, signal.SIGSTOP)  # so that the answer waits
    try:
        peeking = mesh.spawn("agent-mesh", "peek", "--json", f"{codex.id}@back")
        [taken] = wait_until(lambda: list(mesh.home.glob(".local/state/agent-mesh/*/links/questions/*.taken")))
        mesh.kill_dispatcher()
        wait_until(lambda: not taken.exists())
    finally:
        kill(server, signal.SIGCONT)

    printed, complaint = peeking.communicate()

    assert (peeking.returncode, complaint) == (0, "")
    assert json.loads(printed)["id"] == f"{codex.id}@back"


def test_a_teams_worker_is_seen_by_its_own_remote_and_by_no_other(mesh, box):
    stranger = Mesh(Machine(mesh.machine.tools))
    mesh.machine.cleanups.callback(stranger.machine.close)
    forced = (box.machine.tools / "agent-mesh", "link", "--workspace", box.workspace, "--accept", "codex")
    box.dialled_by(stranger).force_command(*forced, "--remote", "desk")
    box.force_link("--remote", "laptop", "--accept", "codex")
    [worker] = teams.start(mesh, "codex@box", "--worktree")["workers"]

    address = mesh.json("peek", worker["id"])["id"]

    assert ids(mesh.json("discover", "box")) == [address]
    assert not ids(stranger.json("discover", "box"))
    assert "None that you may look at" in stranger.json("peek", address, code=1)["error"]
