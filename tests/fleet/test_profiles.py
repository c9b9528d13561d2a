"""Profiles, and agents with a name or a folder of their own."""

import json
import os

import pytest

from tests.support.hooks import signal
from tests.support.waiting import wait_until

REVIEWER = {"runtime": "claude", "flags": ["--model", "opus"], "instructions": "You review. Change no file."}
SECRET = "s3cret 'of' $mine"


@pytest.fixture(autouse=True)
def with_a_reviewer(mesh):
    mesh.configure(profiles={"reviewer": REVIEWER})


def edit(mesh, **keys):
    mesh.configure(profiles={"reviewer": keys})


def refusal(mesh, *words, **options):
    result = mesh.run(*words, **options)
    assert result.code == 1, result
    return result.err


def subfolder(mesh, path="packages/web"):
    (mesh.workspace / path).mkdir(parents=True)
    return mesh.workspace / path


def variable(agent, name):
    return agent.run("printenv", name).out.removesuffix("\n")


def test_a_profile_is_opened_with_its_flags_and_instructions_and_then_reused(mesh):
    edit(mesh, instructions="Keep {address}, {primer}, #{pane_id}, \"this\" and 'that'.\n只審查。")

    opened = mesh.json("open", "Reviewer")

    argv = mesh.standin(opened).start["argv"]
    assert (opened["id"], opened["tool"], opened["window"]) == ("reviewer", "claude", "0-claude")
    assert argv[-2:] == ["--model", "opus"]
    primer = argv[argv.index("--append-system-prompt") + 1]
    assert "at the address reviewer;" in primer
    assert "Keep {address}, {primer}, #{pane_id}, \"this\" and 'that'.\n只審查。" in primer
    assert mesh.json("open", "reviewer")["instance"] == opened["instance"]


def test_released_ids_work_beside_a_name_and_the_runtimes_own_mean_the_plain_agent(mesh):
    reviewer = mesh.open("reviewer")
    assert "there is no agent 'claude'" in refusal(mesh, "send", "--from", "operator", "claude", "hello")
    plain = mesh.json("open", "claude")
    assert (plain["id"], plain["reused"]) == ("claude-main", False)
    reached = {"reviewer": reviewer, "REVIEWER": reviewer, "claude-0": reviewer, "0-claude": reviewer}
    reached |= dict.fromkeys(("claude", "claude-main", "claude-1"), mesh.standin(plain))

    for address, agent in reached.items():
        assert mesh.send(address, f"for {address}.", "--no-reply")["to"] == agent.id
        agent.wait_for_prompt(f"for {address}.")


def test_further_agents_of_a_profile_are_numbered_and_keep_their_names(mesh):
    first = mesh.open("reviewer")
    first.set(busy=True)
    assert mesh.json("open", "reviewer")["id"] == "reviewer-2"
    assert mesh.send("reviewer", "hello")["to"] == "reviewer"

    mesh.json("close", "reviewer", "--force")

    assert list(mesh.agents()) == ["reviewer-2"]
    assert mesh.send("reviewer", "hello")["to"] == "reviewer-2"


def test_mail_to_a_profile_with_no_agent_says_how_to_open_one(mesh):
    mesh.open("claude")
    error = refusal(mesh, "send", "--from", "operator", "reviewer", "hello")
    assert "mesh-open reviewer" in error and "mesh-send --open reviewer" in error


@pytest.mark.parametrize("change", [{"flags": ["--new"]}, {"instructions": "Be brief."}, {"variables": {"A": "b"}}])
def test_an_edited_profile_passes_its_name_to_a_new_agent(mesh, change):
    old = mesh.open("reviewer")
    edit(mesh, **change)
    assert "mesh-open reviewer" in refusal(mesh, "send", "--from", "operator", "reviewer", "too soon")

    new = mesh.standin(mesh.json("open", "reviewer"))
    mesh.send("reviewer", "for the new one")
    mesh.send("claude-0", "for the old one")

    assert list(mesh.agents()) == ["claude-0", "reviewer"]
    new.wait_for_prompt("for the new one")
    old.wait_for_prompt("for the old one")
    assert not mesh.json("open", "claude")["reused"]


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        *(({"profiles": {name: REVIEWER}}, "Rename it") for name in ("Codex", "codex-cloud", "2-Codex", "pi-3")),
        *(({"profiles": {name: REVIEWER}}, "Rename it") for name in ("ALL", "anyone", "worker", "a-leader")),
        *(({"profiles": {name: REVIEWER}}, "Rename it") for name in ("Reviewer", "reviewer-2")),
        ({"headless": {"reviewer-7": {"runtime": "claude"}}}, "Rename it"),
        ({"profiles": {"two words": REVIEWER}}, "a name may hold only"),
        ({"profiles": {"other": {"runtime": "reviewer"}}}, "profiles.other.runtime: there is no runtime"),
        ({"profiles": {"reviewer": {"variables": {"AGENT_MESH_INSTANCE": "x"}}}}, "rely on AGENT_MESH_INSTANCE"),
        ({"profiles": {"reviewer": {"variables": {"A B": SECRET}}}}, "letters, digits"),
        ({"profiles": {"reviewer": {"variables": [f"KEY={SECRET}"]}}}, "must be a table of texts"),
        ({"profiles": {"reviewer": {"instructions": "長" * 7000}}}, "Put the rest in a file"),
    ],
)
def test_a_bad_profile_is_an_error_of_the_config(mesh, config, complaint):
    mesh.configure(**config)
    error = refusal(mesh, "open", "claude")
    assert complaint in error and "config.toml" in error and "s3cret" not in error


def test_variables_reach_only_the_agent_and_are_left_nowhere(mesh):
    edit(mesh, variables={"KEY": SECRET, "CLAUDE_CONFIG_DIR": "~/work"})

    reviewer = mesh.open("reviewer")
    plain = mesh.standin(reviewer.run("mesh-open", "--json", "claude").json)

    assert (variable(reviewer, "KEY"), variable(reviewer, "CLAUDE_CONFIG_DIR")) == (SECRET, f"{mesh.home}/work")
    assert variable(plain, "KEY") == ""
    assert "s3cret" not in mesh.format(reviewer.pane, "#{pane_start_command}")
    assert "s3cret" not in mesh.tmux("show-options", "-p", "-t", reviewer.pane)
    files = [path for top in (mesh.workspace, mesh.home / ".local") for path in top.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"s3cret" in path.read_bytes()] in ([], ["last-good-config.toml"])


def test_a_launch_reads_the_settings_that_the_profiles_variables_lead_to(mesh):
    (mesh.home / "work").mkdir()
    (mesh.home / "work/config.toml").write_text('developer_instructions = "At work, be formal."')
    mesh.configure(profiles={"work": {"runtime": "codex", "variables": {"CODEX_HOME": "~/work"}}})

    at_work = mesh.open("work")
    opened_by_it = mesh.standin(at_work.run("mesh-open", "--json", "codex").json)

    assert "be formal" in " ".join(at_work.start["argv"])
    assert "be formal" not in " ".join(opened_by_it.start["argv"])


def test_a_usage_limit_stops_only_the_profiles_of_that_account(mesh):
    mesh.configure(profiles={"work": {"runtime": "claude", "variables": {"CLAUDE_CONFIG_DIR": "~/work"}}})
    limited = mesh.open("claude")
    limited.set(limited=True)
    mesh.wait_for_state(limited, "limited")

    error = refusal(mesh, "open", "reviewer")

    assert "claude-main is limited" in error and f"window {mesh.format(limited.pane, '#{window_index}')})" in error
    assert mesh.json("open", "work")["id"] == "work"


@pytest.mark.parametrize(
    ("profile", "variables", "why"),
    [
        ({"runtime": "gemini"}, {}, "it has no flag for them"),
        ({"runtime": "codex", "flags": ["-c", "developer_instructions='x'"]}, {}, "your own flags or settings"),
        ({"runtime": "opencode"}, {"OPENCODE_CONFIG_CONTENT": "{}"}, "they need OPENCODE_CONFIG_CONTENT"),
    ],
)
def test_instructions_that_would_not_reach_the_model_are_refused(mesh, profile, variables, why):
    mesh.stage.install(mesh.bin / profile["runtime"])
    edit(mesh, **profile)
    assert why in refusal(mesh, "open", "reviewer", env=variables)
    assert not mesh.machine.sockets()
    mesh.start_fleet()
    assert why in refusal(mesh, "open", "reviewer", env=variables)
    assert not mesh.stage.all()


def test_a_named_agent_is_given_to_nobody_else(mesh):
    mesh.open("claude", "--name", "docs")
    mesh.open("reviewer", "--name", "文件")

    assert [mesh.json("open", kind)["id"] for kind in ("claude", "reviewer")] == ["claude-main", "reviewer"]
    assert list(mesh.agents()) == ["docs", "文件", "claude-main", "reviewer"]
    assert mesh.standin("文件").start["argv"][-2:] == ["--model", "opus"]


def test_a_name_that_is_or_could_be_an_address_is_refused(mesh):
    mesh.configure(headless={"bot": {"runtime": "claude"}})
    mesh.open("pi", "--name", "docs")
    mesh.json("join", "editor")
    taken = ("Docs", "operator", "anyone", "CODEX", "claude-main", "pi-9", "9-codex", "BOT", "Editor")

    for name in (*taken, "reviewer", "reviewer-3", "worker-1", "fix-leader"):
        assert f"the name {name} is taken" in refusal(mesh, "open", "claude", "--name", name)
    assert "cannot be a name" in refusal(mesh, "open", "claude", "--name", "a #{b}")
    assert len(mesh.stage.all()) == 1


def test_of_two_callers_that_want_one_name_one_gets_it(mesh):
    mesh.start_fleet()
    racing = [mesh.spawn("agent-mesh", "open", "pi", "--name", "docs") for _ in range(2)]
    assert sorted(process.wait() for process in racing) == [0, 1]
    assert list(mesh.agents()) == ["docs"]


def test_an_agent_in_a_folder_may_still_write_the_bus_and_is_reused_only_for_that_folder(mesh):
    web = subfolder(mesh, "packages/~網頁 #1")

    opened = mesh.json("open", "claude", "--folder", "./~網頁 #1", cwd=web.parent)

    start = mesh.standin(opened).start
    assert (start["cwd"], start["argv"][-1]) == (str(web), f"--add-dir={mesh.workspace}/memory")
    assert mesh.json("open", "claude", "--folder", web)["reused"]
    assert not mesh.json("open", "claude")["reused"]


def test_a_folder_must_be_the_projects_own(mesh):
    mesh.git("init", "-q", str(subfolder(mesh, "nested")))
    subfolder(mesh, ".codex")
    subfolder(mesh, "memory/mesh/inner")
    for name, target in {"out": mesh.home, "hooks": ".git/hooks", "settings": ".codex"}.items():
        (mesh.workspace / name).symlink_to(target)
    complaints = dict.fromkeys(("..", "~", "out", "nested/../.."), "is outside the workspace")
    complaints |= dict.fromkeys((".git", "hooks", "settings", "memory/mesh/inner"), "belongs to git, the mesh or")
    complaints |= {"nested": "is in another repository", "absent": "does not exist"}

    for folder, complaint in complaints.items():
        assert complaint in refusal(mesh, "open", "claude", "--folder", folder), folder
        edit(mesh, folder=folder)
        error = refusal(mesh, "open", "reviewer")
        assert complaint in error and "profiles.reviewer.folder" in error, folder
    assert not mesh.machine.sockets()


def test_an_agent_may_open_a_profile_and_give_a_name_but_no_folder(mesh):
    web = subfolder(mesh)
    edit(mesh, folder="packages/web")
    agent = mesh.open("pi")

    assert agent.run("mesh-open", "--json", "reviewer").json["cwd"] == str(web)
    assert agent.run("mesh-open", "codex", "--name", "docs").out == "docs\n"
    refused = agent.run("mesh-open", "codex", "--folder", web)
    assert refused.code == 1 and "only a person may give --folder" in refused.err


def test_the_dispatcher_opens_a_profile_or_a_name_for_a_sandbox_but_no_folder(mesh):
    subfolder(mesh)
    mesh.open("pi")
    relay = mesh.state / "run/relay"
    relay.mkdir(exist_ok=True)

    def ask(name, command):
        (relay / ".draft").write_text(json.dumps({"command": command, "origin": ""}))
        (relay / ".draft").rename(relay / f"{name}.ask")
        wait_until((relay / f"{name}.answer").exists)
        return json.loads((relay / f"{name}.answer").read_text())

    assert ask("a", "open reviewer")["document"]["id"] == "reviewer"
    assert ask("b", "open codex --name docs")["document"]["id"] == "docs"
    assert ask("c", "open codex --folder packages")["status"] == 2
    assert list(mesh.agents()) == ["pi-main", "reviewer", "docs"]


def test_names_profiles_and_folders_survive_a_restore(mesh):
    web = subfolder(mesh)
    edit(mesh, variables={"KEY": SECRET})
    mesh.configure(default_fleet=["reviewer"])
    for words in (["reviewer"], ["reviewer"], ["claude", "--name", "docs", "--folder", web], ["claude"]):
        mesh.open(*words)
    mesh.json("close", "reviewer")
    before = {name: (agent["instance"], agent["window"], agent["cwd"]) for name, agent in mesh.agents().items()}
    mesh.kill_server()

    restored = mesh.json("attach", "--restore")["restored"]

    assert [member.get("name") for member in restored] == ["reviewer-2", "docs", None]
    assert {name: (agent["instance"], agent["window"], agent["cwd"]) for name, agent in mesh.agents().items()} == before
    assert variable(mesh.standin("reviewer-2"), "KEY") == SECRET
    assert sum(word.startswith("--add-dir") for word in mesh.standin("docs").start["argv"]) == 1
    assert mesh.json("open", "reviewer")["reused"]


def test_a_restore_says_which_names_were_taken_and_checks_folders_and_profiles_again(mesh):
    web = subfolder(mesh)
    mesh.configure(profiles={"gone": {"runtime": "pi"}})
    for words in (["reviewer"], ["pi", "--name", "docs"], ["pi", "--name", "web", "--folder", web], ["gone"]):
        mesh.open(*words)
    mesh.kill_server()
    web.rmdir()
    web.symlink_to(mesh.home)
    mesh.configure(profiles={"gone": {"runtime": "codex"}})
    mesh.open("reviewer")
    mesh.open("codex", "--name", "docs")

    told = mesh.run("attach", "--restore").err

    assert set(mesh.agents()) == {"reviewer", "reviewer-2", "docs", "docs-2"}
    assert "reviewer is now reviewer-2" in told and "docs is now docs-2" in told
    assert f"web was not restored: the folder {web}, which leads to {mesh.home}, is outside" in told
    assert "gone was not restored: the config no longer has a profile gone on pi" in told


def test_the_files_that_the_release_reads_gain_no_key_for_a_plain_agent(mesh):
    signal(mesh.open("claude"), prompt="a person's own")
    mesh.open("reviewer")

    [roster] = mesh.home.glob(".local/state/agent-mesh/*/roster.json")
    plain, named = json.loads(roster.read_text())
    assert set(plain) == {"instance", "tool", "ordinal", "flags", "conversation", "server", "launched"}
    assert set(named) - set(plain) == {"name", "profile"}
    assert len({tuple(row) for row in json.loads((mesh.state / "agents.json").read_text())["agents"]}) == 1


def test_opening_gives_the_number_that_tmux_takes(mesh):
    result = mesh.run("open", "reviewer")
    number = mesh.format(mesh.agents()["reviewer"]["pane"], "#{window_index}")
    assert number != "0" and f"opened window {number} (0-claude)" in result.err


def test_profiles_and_joined_names_are_completed(mesh):
    mesh.json("join", "editor")
    assert "reviewer" in mesh.run("shell-init", "zsh", "--list", "runtimes").out.split()
    assert mesh.run("shell-init", "zsh", "--list", "agents").out.split() == ["reviewer", "editor"]


def test_a_profiles_path_finds_its_program_and_the_meshs_commands_stay_first(mesh):
    (mesh.home / "other").mkdir()
    mesh.stage.install(mesh.home / "other/claude")
    (mesh.bin / "claude").unlink()
    edit(mesh, variables={"PATH": f"{mesh.env['PATH']}:~/other"})

    path = variable(mesh.open("reviewer"), "PATH").split(os.pathsep)

    assert path[0].endswith("/bin") and "agent-mesh" in path[0] and path[-1] == f"{mesh.home}/other"
