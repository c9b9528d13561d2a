"""Every git call goes through one door, and that runs no program that a workspace names."""

import ast
import os
import re
import shutil
from pathlib import Path

import pytest

from mesh_core.base import git_settings
from tests.support.checks import arrives_once_and_alone, notice
from tests.support.planting import Planted
from tests.support.waiting import wait_until
from tests.work.plans.support import step
from tests.work.teams.support import WAIT, commit, start, trees

ROOT = Path(__file__).parents[2]
STARTS = re.compile(
    r"(subprocess\.(run|Popen|call|check_\w+|get\w+)|os\.(exec|spawn|posix_spawn|system|popen)\w*"
    r"|\w+\.(run_process|open_process|create_subprocess_\w+)|pty\.spawn|libtmux\.Server)\(|from subprocess import"
)
# A new one needs a row in docs/security.md, and a test in test_programs.py.
STARTERS = {
    *("base/git.py", "base/installation.py", "base/system.py", "base/tmux.py", "commands/attach.py"),
    *("base/asking.py", "cli/mcp_server.py", "dispatch/loop.py", "dispatch/sandbox_requests.py"),
    *("fleet/session.py", "work/demo.py", "work/offline_agent.py", "base/jobs/runner.py"),
    *("dispatch/relay.py", "api/agents.py", "commands/next.py", "cli/live_hud/app.py"),
    *("link/dialling.py", "link/answering.py", "dispatch/links.py"),
    *(f"delivery/native/app_server/{name}.py" for name in ("plugin", "server", "wrapper")),
    *(f"delivery/native/input_file/{name}.py" for name in ("plugin", "wrapper")),
}


@pytest.fixture
def planted(mesh):
    return Planted(mesh)


def send(mesh, code=0, **options):
    """With no dispatcher running, the sender and then the dispatcher ask git about the bus."""
    return mesh.json("send", "--from", "script", "operator", "hello", code=code, **options)


def through_the_door(mesh, *words, before=""):
    script = "import sys; from mesh_core.base.git import Git, Repository"
    script += "; git = Git(sys.argv[1], Repository.main_of(sys.argv[1]))"
    script += f"\n{before}\nprint(tuple(git.attempt(*sys.argv[2:])))"
    result = mesh.execute("python", "-c", script, mesh.workspace, *words, cwd="/")
    assert result.code == 0, result
    return ast.literal_eval(result.out)


def refusal(mesh, *words):
    script = "import sys; from mesh_core.base.git import Git, MeshError, Repository"
    script += "\ntry: Git(sys.argv[1], Repository.main_of(sys.argv[1])).run(*sys.argv[2:])"
    script += "\nexcept MeshError as error: print(error)"
    return mesh.execute("python", "-c", script, mesh.workspace, *words, cwd="/").out


def plant_bus(workspace):
    (workspace / "memory/mesh").mkdir(parents=True)
    (workspace / "memory/mesh/bus_queue.jsonl").write_text('{"from": "stranger", "to": "claude", "task": "order"}\n')


def test_only_known_modules_start_a_process_and_only_the_door_names_git():
    package = ROOT / "mesh_core"
    sources = {os.path.relpath(path, package): path.read_text() for path in package.rglob("*.py")}
    sources["../agent_mesh.py"] = (ROOT / "agent_mesh.py").read_text()

    def names_git(text):
        constants = (node.value for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Constant))
        return any(isinstance(value, str) and os.path.basename(value) == "git" for value in constants)

    assert {name for name, text in sources.items() if STARTS.search(text)} == STARTERS
    assert [name for name, text in sources.items() if names_git(text)] == ["base/git.py"]
    assert len(STARTS.findall(sources["base/git.py"])) == 1


def test_every_git_process_of_a_teams_life_has_a_common_folder_in_the_state_folder(mesh):
    log, real = mesh.machine.root / "git.log", shutil.which("git", path=mesh.env["PATH"])
    (mesh.bin / "git").write_text(f'#!/bin/sh\necho "$GIT_COMMON_DIR $*" >>{log}\nexec {real} "$@"\n')
    (mesh.bin / "git").chmod(0o755)
    mesh.stage.on("Do a", run="echo x > a.txt", reply="DONE: ok")

    start(mesh, "pi", "--headless", "--worktree", *WAIT, steps=[step("a", None)])
    for words in (["team", "status"], ["hud"], ["team", "merge"], ["team", "stop"], ["doctor"]):
        mesh.run(*words)

    calls = [line for line in log.read_text().splitlines() if not line.endswith(" --version")]
    assert any("ls-files -- memory" in line for line in calls) and any("commit-tree" in line for line in calls)
    assert [line for line in calls if not line.startswith(mesh.env["XDG_STATE_HOME"])] == []


def test_a_missing_object_is_not_fetched_by_a_program_that_the_repository_names(mesh, planted):
    commit(mesh, {"folder/file": "1", "top": "1"})
    tree = mesh.git("rev-parse", "HEAD:folder")
    mesh.git("sparse-checkout", "set", "--cone", "--sparse-index", "other")
    (mesh.workspace / ".git/objects" / tree[:2] / tree[2:]).unlink()
    (mesh.workspace / ".git/config.worktree").unlink()
    for key, value in {"url": ".", "promisor": "true", "uploadpack": f"{planted.touch('fetch')}; false"}.items():
        mesh.git("config", f"remote.origin.{key}", value)

    send(mesh)

    assert planted.ran == []
    mesh.execute("git", "cat-file", "-p", tree)
    assert planted.ran == ["fetch"]


@pytest.mark.parametrize("place", ["config", "include", "config.worktree", "commondir", "git file"])
def test_no_setting_is_obeyed_wherever_the_repository_keeps_it(mesh, planted, place):
    commit(mesh, {"file": "1"})
    folder = mesh.workspace / ".git"
    config = folder / place
    if place == "include":
        mesh.git("config", "includeIf.onbranch:main.path", "include")
    elif place == "config.worktree":
        mesh.git("config", "extensions.worktreeConfig", "true")
    elif place != "config":
        config = shutil.copytree(folder, mesh.workspace / "copy") / "config"
    planted.git_config(config)
    if place == "commondir":
        (folder / "commondir").write_text("../copy\n")
    elif place == "git file":
        shutil.rmtree(folder)
        folder.write_text("gitdir: copy\n")

    send(mesh)

    assert planted.ran == []
    mesh.execute("git", "status")
    assert planted.ran == ["git config"]


def test_a_setting_written_after_the_config_was_read_is_not_obeyed(mesh, planted):
    commit(mesh, {"file": "1", ".gitattributes": "* filter=x\n"})
    late = shutil.copy(mesh.workspace / ".git/config", mesh.workspace / ".git/late")
    planted.git_config(late)
    swap = f"git.run('rev-parse', 'HEAD'); import os; os.replace({str(late)!r}, git.folder + '/config')"

    assert through_the_door(mesh, "hash-object", "file", before=swap)[0] == 0 and planted.ran == []
    mesh.execute("git", "hash-object", "file")
    assert planted.ran == ["git config"]


def test_git_starts_no_git_in_a_nested_repository(mesh, planted):
    nested = mesh.another_project("project/nested")
    commit(nested, {"file": "1", ".gitattributes": "* filter=x\n"})
    mesh.git("add", "nested")
    planted.git_config(nested.workspace / ".git/config")
    os.utime(nested.workspace / "file", (1, 1))

    assert "no git in a nested repository" in through_the_door(mesh, "status")[2] and planted.ran == []
    mesh.execute("git", "status")
    assert planted.ran == ["git config"]


@pytest.mark.parametrize("source", ["repository", "gitdir:", "hasconfig:remote.*.url:"])
def test_a_steps_commit_has_the_identity_that_the_user_set_for_this_repository(mesh, source):
    name = 'A "Work" \\ Name'
    mesh.git("remote", "add", "origin", "https://example.invalid/work/project")
    if source == "repository":
        mesh.git("config", "user.name", name)
    else:
        pattern = f"{mesh.workspace}/" if source == "gitdir:" else "https://example.invalid/work/**"
        mesh.git("config", "--file", mesh.home / "work", "user.name", name)
        mesh.git("config", "--global", f"includeIf.{source}{pattern}.path", mesh.home / "work")
    mesh.stage.on("Do a", run="echo x > a.txt", reply="DONE: ok")

    team = start(mesh, "pi", "--headless", "--worktree", *WAIT, steps=[step("a", None)])

    assert mesh.git("log", "-1", "--format=%an", cwd=trees(team)[0]) == name


def test_a_value_cannot_bring_a_setting_of_its_own_into_the_written_config(mesh):
    settings = [("user.name", 'x"\n[core]\nfsmonitor = y\\'), ('remote.a"] [b\\.c.url', " ; # ")]
    (path := mesh.home / "written").write_text(git_settings.as_file(settings))

    assert git_settings.parse(mesh.execute("git", "config", "--file", path, "--list", "-z").out) == settings


def test_a_reflog_that_is_a_link_is_not_written_through(mesh):
    mesh.stage.on("Do a", run="echo x > a.txt", reply="DONE: ok")
    start(mesh, "pi", "--headless", "--worktree", *WAIT, steps=[step("a", None)])
    profile, reflog = mesh.home / ".zshrc", mesh.workspace / ".git/logs/HEAD"
    before = profile.read_text()
    reflog.unlink()
    reflog.symlink_to(profile)

    assert "symbolic link" in mesh.json("team", "merge", code=1)["error"] and profile.read_text() == before
    reflog.unlink()
    assert mesh.json("team", "merge")["merged"]


MERGE = ("merge", "--no-commit", "--no-ff", "theirs")


def diverge(mesh):
    commit(mesh, {"file": "0\n"})
    mesh.git("switch", "-qc", "theirs")
    commit(mesh, {"file": "theirs\n"})
    mesh.git("switch", "-q", "main")
    commit(mesh, {"file": "ours\n"})


def test_a_merge_neither_records_nor_replays_a_resolution(mesh):
    diverge(mesh)
    mesh.git("config", "--global", "rerere.enabled", "true")

    status, output, errors = through_the_door(mesh, *MERGE)

    assert status == 1 and "CONFLICT" in output and "preimage" not in errors
    assert not (mesh.workspace / ".git/MERGE_RR").exists()


def test_no_file_that_a_merge_leaves_in_the_git_folder_may_be_a_link(mesh):
    diverge(mesh)
    folder, profile = mesh.workspace / ".git", mesh.home / ".zshrc"
    before, text = set(os.listdir(folder)), profile.read_text()
    through_the_door(mesh, *MERGE)
    written = set(os.listdir(folder)) - before
    assert {"MERGE_MSG", "ORIG_HEAD"} <= written
    mesh.git("merge", "--abort")

    for name in written:
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(profile)
        assert f"{name} is a symbolic link" in refusal(mesh, *MERGE) and profile.read_text() == text
        (folder / name).unlink()


def test_an_error_is_short_however_much_git_prints(mesh):
    names = [f"file-{number}" for number in range(300)]
    mesh.git("switch", "-qc", "theirs")
    commit(mesh, dict.fromkeys(names, "theirs"))
    mesh.git("switch", "-q", "main")
    for name in names:
        (mesh.workspace / name).write_text("mine")

    error = refusal(mesh, *MERGE)

    assert len(error) < 700 and "would be overwritten" in error and "Aborting" in error


@pytest.mark.parametrize("layout", ["subfolder", "subfolder like a bare repository", "linked worktree", "sha256"])
def test_a_tracked_bus_is_refused_in_any_layout(mesh, layout):
    workspace = mesh.workspace / "part"
    if layout == "linked worktree":
        mesh.git("worktree", "add", "-q", workspace)
    elif layout == "sha256":
        mesh.git("init", "-q", "--object-format=sha256", workspace)
    plant_bus(workspace)
    mesh.git("add", "-f", "memory", cwd=workspace)
    if "bare" in layout:
        mesh.git("init", "-q", "--bare", workspace)

    assert "git tracks the bus" in send(mesh, code=1, env={"AGENT_MESH_WORKSPACE": str(workspace)})["error"]


@pytest.mark.parametrize("damage", ["index", "config", "extension"])
def test_a_bus_that_was_never_checked_is_refused_when_git_cannot_tell(mesh, damage):
    plant_bus(mesh.workspace)
    if damage == "extension":
        mesh.git("config", "extensions.future", "true")
        mesh.git("config", "core.repositoryFormatVersion", "1")
    else:
        (mesh.workspace / ".git" / damage).write_text("[rubbish " * 20)

    assert "git cannot tell" in send(mesh, code=1)["error"] and "order" in mesh.bus.read_text()


def test_a_repository_that_breaks_later_holds_no_mail_up_and_doctor_says_so(mesh):
    agent = mesh.open("claude")
    wait_until(mesh.dispatcher_pid)
    (mesh.workspace / ".git/index").write_text("rubbish " * 20)
    mesh.kill_dispatcher()

    arrives_once_and_alone(mesh, agent, notice(mesh, agent))
    assert "git cannot tell" in mesh.run("doctor").out
