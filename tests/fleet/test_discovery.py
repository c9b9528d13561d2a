import json

import pytest

import agent_mesh
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import identification, registry
from mesh_core.fleet.origin import Origin
from tests.support.waiting import wait_until


def test_the_catalog_has_the_documented_rows_and_is_frozen():
    assert [(a.tool, a.agent_id, a.window_name, a.launch_command) for a in agent_mesh.AGENTS] == [
        ("claude", "claude-main", "claude", "claude"),
        ("pi", "pi-main", "Pi", "pi"),
        ("codex", "codex-cloud", "Codex", "codex"),
        ("grok", "grok-main", "Grok", "grok"),
        ("agy", "agy-main", "Agy", "agy"),
        ("hermes", "hermes-main", "Hermes", "hermes"),
        ("gemini", "gemini-main", "Gemini", "gemini"),
        ("opencode", "opencode-main", "OpenCode", "opencode"),
        ("copilot", "copilot-main", "Copilot", "copilot"),
        ("qwen", "qwen-main", "Qwen", "qwen"),
        ("kilo", "kilo-main", "Kilo", "kilo"),
        ("cline", "cline-main", "Cline", "cline"),
    ]
    assert agent_mesh.DEFAULT_FLEET == ("claude", "pi")
    with pytest.raises(AttributeError):
        agent_mesh.AgentSpec("a-main", "a", "A", "a").tool = "b"


def test_hand_started_agents_are_adopted_under_all_three_window_names(mesh):
    standins = [mesh.start_by_hand("codex", window) for window in ("7-Codex", "Codex-4", "Codex")]
    mesh.new_shell("notes")

    found = [(a["id"], a["ordinal"], a["window"]) for a in mesh.agents().values()]

    assert found == [("codex-cloud", 7, "7-Codex"), ("codex-4", 4, "Codex-4"), ("codex-3", 3, "Codex")]
    assert [standin.pid for standin in mesh.stage.all()] == [standin.pid for standin in standins]
    assert mesh.send("codex-7", "by ordinal")["to"] == "codex-cloud"


def test_a_renamed_window_holds_an_agent_only_while_that_agent_runs(mesh):
    codex = mesh.start_by_hand("codex", "Codex")
    mesh.tmux("rename-window", "-t", codex.pane, "scratch")
    assert list(mesh.agents()) == ["codex-cloud"]
    codex.set(exit=0)
    wait_until(lambda: mesh.agents() == {})


def test_two_panes_with_one_id_are_refused_and_the_rest_go_on(mesh):
    first, *twins = [mesh.start_by_hand("codex", window) for window in ("0-Codex", "3-Codex", "Codex-3")]

    refused = mesh.send("codex-3", "which one", code=1)

    assert all(twin.pane in refused["reason"] and not twin.typed for twin in twins)
    assert mesh.send(first, "hello")["status"] == "delivered"


def test_a_bare_tool_is_an_address_only_while_it_has_one_agent(mesh):
    mesh.open("pi")
    assert mesh.send("pi", "one")["to"] == "pi-main"
    mesh.open("pi")
    assert "pi-main, pi-1" in mesh.send("pi", "two", code=1)["reason"]


def test_the_workspace_holds_its_subfolders_and_worktrees_but_no_other_repository(mesh):
    (mesh.workspace / "src").mkdir()
    mesh.git("worktree", "add", "-q", mesh.machine.root / "tree")
    folders = {
        mesh.workspace / "src": "idle",
        mesh.machine.root / "tree": "idle",
        mesh.another_project("project/vendored").workspace: "foreign",
        mesh.another_project("project-2").workspace: "foreign",
    }
    for number, (folder, state) in enumerate(folders.items()):
        standin = mesh.start_by_hand("codex", f"{number}-Codex", cwd=folder)
        assert mesh.in_pane(standin.pane)["state"] == state
        sent = mesh.send(standin, "hello", code=int(state == "foreign"))
        if state == "foreign":
            assert not standin.typed
        else:
            typed_path = standin.wait_for_prompt().split("note: ")[1].split(" ")[0]
            assert (folder / typed_path).samefile(mesh.workspace / sent["note"])


def test_commands_find_the_workspace_from_a_subfolder_a_worktree_and_home(mesh):
    (mesh.workspace / "a/b").mkdir(parents=True)
    mesh.git("worktree", "add", "-q", mesh.machine.root / "tree")
    assert "No fleet is running" in mesh.json("discover", cwd=mesh.home, code=1)["error"]
    mesh.start_fleet()

    for folder in (mesh.workspace / "a/b", mesh.machine.root / "tree", mesh.home):
        assert mesh.json("discover", cwd=folder)["workspace"] == str(mesh.workspace)
    other = mesh.another_project("other")
    other.start_fleet()
    choices = mesh.json("discover", cwd=mesh.home, code=1)["error"]
    assert str(mesh.workspace) in choices and str(other.workspace) in choices
    assert not (mesh.home / "memory").exists()


def test_an_existing_tmux_server_is_adopted_by_its_socket(mesh):
    mesh.execute("tmux", "-L", "mine", "new-session", "-d", "-s", "agents", "-n", "2-Codex", "codex")
    environment = {"AGENT_MESH_SOCKET": "mine"}
    wait_until(lambda: mesh.json("discover", env=environment)["agents"][0]["state"] == "idle")

    assert mesh.send("codex", "hello", env=environment)["status"] == "delivered"
    assert [path.name for path in mesh.machine.sockets()] == ["mine"]


def test_a_record_with_no_pane_stays_until_pruned_and_is_never_delivered_to(mesh):
    mesh.open("claude")
    mesh.tmux("kill-pane", "-t", mesh.open("codex").pane)
    registry = mesh.state / "agents.json"
    assert "claude-main" in mesh.send("codex-cloud", "anyone there", code=1)["reason"]

    assert mesh.json("prune").items() >= {"stale": ["codex-cloud"], "applied": False, "backup": None}.items()
    before, bus = registry.read_text(), mesh.bus.read_bytes()
    pruned = mesh.json("prune", "--apply")

    assert (mesh.workspace / pruned["backup"]).read_text() == before
    assert [record["id"] for record in json.loads(registry.read_text())["agents"]] == ["claude-main"]
    assert mesh.bus.read_bytes() == bus


def test_prune_changes_nothing_when_tmux_cannot_be_seen(mesh):
    mesh.tmux("kill-pane", "-t", mesh.open("codex").pane)
    mesh.agents()
    mesh.kill_server()
    before = (mesh.state / "agents.json").read_bytes()

    assert mesh.json("prune", "--apply", code=4)["applied"] is False
    assert (mesh.state / "agents.json").read_bytes() == before


def test_the_meshs_folders_are_private_and_invisible_to_git(mesh):
    (mesh.workspace / "memory").mkdir()
    (mesh.workspace / "memory/mine.md").write_text("mine")
    mesh.send(mesh.open("pi"), "hello")

    assert mesh.git("status", "--porcelain", "-uall") == "?? memory/mine.md"
    assert {(mesh.workspace / "memory" / name).stat().st_mode & 0o777 for name in ("mesh", "handoff")} == {0o700}


def test_an_empty_git_folder_that_a_sandbox_left_marks_no_project(mesh):
    project = mesh.another_project("plain/project", git=False)
    (project.workspace.parent / ".git").mkdir()

    assert project.json("discover", code=4)["error"].endswith(f"The workspace is {project.workspace}")


def test_a_headless_agent_does_not_hide_that_no_fleet_is_running(mesh):
    mesh.configure(headless={"bot": {"runtime": "claude"}})

    assert "No fleet is running" in mesh.run("discover").out
    mesh.open("pi")
    assert mesh.json("discover")["fleet"]


def test_prune_tells_a_dead_agent_from_the_one_that_has_its_name_now(mesh):
    mesh.json("close", mesh.open("pi").id)
    mesh.open("pi")

    assert "no pane: an earlier pi-main." in mesh.run("prune").out


def test_a_caller_that_cannot_look_knows_a_moved_session_and_a_helper_by_the_registry(tmp_path):
    workspace = Workspace(str(tmp_path))
    record = registry.Record(
        "claude-main", "claude", 0, "%1", "/", "abc", "boot:7:0", True, session="f00", helpers=("%2",)
    )
    session, helper = Origin.parse("session f00"), Origin.parse("pane 7 %2")

    registry.register(workspace, [record])

    records = registry.load(workspace)
    assert identification.verified(session, records, {}) == record
    assert (identification.claimed(helper, records), identification.verified(helper, records, {})) == (record, None)
    assert identification.claimed(Origin.parse("session other"), records) is None
