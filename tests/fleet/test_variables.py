"""Whose variables a new agent has."""

import json
import os
import shutil

import pytest

from tests.macos.imitation import DENIAL
from tests.support.waiting import wait_until

CLAUDES = {"CLAUDECODE": "1", "CLAUDE_CODE_ENTRYPOINT": "cli", "GIT_EDITOR": "true"}
CODEXS = {"CODEX_THREAD_ID": "1", "NO_COLOR": "1", "PAGER": "cat", "GH_PAGER": "cat"}
BY_MCP = {"AGENT_MESH_TOOL_CALL": "1"}


def variables_of(agent):
    return json.loads(agent.run("python", "-c", "import json, os; print(json.dumps(dict(os.environ)))").out)


def variables_of_new(mesh, **options):
    return variables_of(mesh.standin(mesh.json("open", "pi", "--new", **options)))


def test_a_person_gives_their_current_variables_to_that_agent_alone(mesh):
    (mesh.home / ".tmux.conf").write_text("set-environment -g FROM_TMUX_CONF yes\n")
    mesh.json("smoke", env={"KEY": "old", "DROPPED": "x"})
    text = "it's $(new)\n兩行 \\"

    got = variables_of_new(mesh, env={"KEY": text, "NO_COLOR": "1", "COLUMNS": "7", "TERM": "dumb", "a.b": "c"})

    assert (got["KEY"], got["NO_COLOR"], got["FROM_TMUX_CONF"]) == (text, "1", "yes")
    assert not {"DROPPED", "COLUMNS"} & got.keys()
    assert got["TERM"] == mesh.tmux("show-options", "-gv", "default-terminal")
    assert mesh.tmux("show-environment", "-g", "KEY") == "KEY=old"
    assert text not in mesh.tmux("list-panes", "-a", "-F", "#{pane_start_command}")
    assert not list(mesh.home.glob(".local/state/agent-mesh/*/variables/[!.]*"))


def test_variables_that_no_agent_came_for_are_not_left_on_the_disk(mesh):
    mesh.open("pi")
    [folder] = mesh.home.glob(".local/state/agent-mesh/*/variables")
    (folder / "0123456789ab").write_text("export KEY=secret\n")
    os.utime(folder / "0123456789ab", (0, 0))

    wait_until(lambda: not (folder / "0123456789ab").exists())


def test_a_job_with_no_terminal_adds_its_variables_and_cron_changes_none(mesh):
    mesh.json("smoke", env={"KEY": "the fleet's"})

    got = variables_of_new(mesh, env={"TERM": None, "MORE": "1"})
    assert (got["KEY"], got["MORE"]) == ("the fleet's", "1")

    cron = {"TERM": None, "PATH": "/usr/bin:/bin", "KEY": "cron's"}
    done = mesh.execute(shutil.which("mesh-open", path=mesh.env["PATH"]), "pi", "--new", env=cron)
    assert variables_of(mesh.standin(done.out.strip()))["KEY"] == "the fleet's"


@pytest.mark.parametrize("its_own", [CLAUDES, CODEXS, BY_MCP], ids=["claude", "codex", "mcp"])
def test_a_fleet_that_an_outside_agent_starts_has_only_its_persons_variables(mesh, its_own):
    got = variables_of_new(mesh, env=its_own | {"KEY": "k", "EDITOR": "vi", "CLAUDE_CODE_USE_BEDROCK": "1"})

    assert not its_own.keys() & got.keys()
    assert not any(f"{name}=" in mesh.tmux("show-environment", "-g") for name in its_own)
    assert (got["KEY"], got["EDITOR"], got["CLAUDE_CODE_USE_BEDROCK"]) == ("k", "vi", "1")


def test_nor_has_it_that_agents_own_folders_on_its_path(mesh):
    own = "/home/me/.codex/tmp/arg0/codex-arg0x:/lib/codex/vendor/x86_64-unknown-linux-musl/codex-path"

    path = variables_of_new(mesh, env=CODEXS | {"PATH": f"{own}:{mesh.env['PATH']}"})["PATH"]

    assert "codex" not in path
    assert mesh.env["PATH"] in path


def test_an_agent_chooses_none_in_a_running_fleet(mesh):
    mesh.json("smoke", env={"KEY": "the fleet's"})
    opener = mesh.standin(mesh.json("open", "claude", env={"KEY": "a person's"}))

    inside = opener.run("env", "KEY=mine", "NODE_OPTIONS=--require=x", "mesh-open", "pi").out.strip()
    outside = variables_of_new(mesh, env=CODEXS | {"KEY": "mine", "NODE_OPTIONS": "--require=x"})

    for got in (variables_of(mesh.standin(inside)), outside):
        assert got["KEY"] == "the fleet's"
        assert not {"NODE_OPTIONS", *CODEXS} & got.keys()


def test_what_a_launch_gave_one_agent_does_not_reach_a_fleet_that_it_starts(mesh):
    row = {"mesh_variables": ["ALWAYS=1"], "additions": [{"variables": ["PRIMER={address}", "THEIRS=ours"]}]}
    mesh.configure(runtimes={"claude": row})
    other = mesh.another_project("other")
    opener = mesh.standin(mesh.json("open", "claude", env={"THEIRS": "theirs"}))

    with_no_sandbox = ("env", f"{DENIAL}=none")  # from one, no fleet can be started
    assert opener.run(*with_no_sandbox, "mesh-open", "pi", "--workspace", other.workspace).code == 0

    got = variables_of(other.standin("pi-main"))
    assert got["THEIRS"] == "theirs"
    assert not {"ALWAYS", "PRIMER"} & got.keys()


def test_an_agent_that_a_plan_opens_has_the_fleets(mesh):
    mesh.json("smoke", env={"KEY": "the fleet's"})
    mesh.stage.on("Build", reply="DONE: built")
    (mesh.workspace / "plan.toml").write_text('[[steps]]\nid = "a"\nto = "pi"\naction = "Build"\n')
    wait_until(mesh.dispatcher_pid)
    mesh.tmux("set-environment", "-t", "=agents:", "KEY", "as updated")

    mesh.json("task", "run", "plan.toml", "--wait", env={"KEY": "a person's"})

    assert variables_of(mesh.standin("pi-main"))["KEY"] == "as updated"


@pytest.mark.parametrize(
    "start_up",
    ["[[ -n $TMUX ]] || { tmux attach; exit }", "(while [[ -d $HOME ]]; do sleep 1; done &)"],
    ids=["starts tmux", "leaves a process behind"],
)
def test_what_else_a_start_up_file_does_keeps_no_variable_from_cron(mesh, start_up):
    (mesh.home / ".zshrc").write_text(f'{start_up}\nexport KEY="from zshrc"\n')
    mesh.open("pi")
    mesh.kill_server()

    cron = {"TERM": None, "PATH": "/usr/bin:/bin"}
    done = mesh.execute(shutil.which("mesh-open", path=mesh.env["PATH"]), "pi", env=cron)

    assert variables_of(mesh.standin(done.out.strip()))["KEY"] == "from zshrc"


def test_a_person_in_a_subfolder_is_told_where_the_agent_works(mesh):
    (web := mesh.workspace / "packages/web").mkdir(parents=True)

    assert (
        f"works in {mesh.workspace}. For one that works here: mesh-open pi --folder ."
        in mesh.run("open", "pi", cwd=web).err
    )
    assert "--folder" not in mesh.run("open", "pi", "--folder", ".", cwd=web).err
    assert "--folder" not in mesh.run("open", "pi").err
