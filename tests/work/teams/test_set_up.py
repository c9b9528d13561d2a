"""Worktrees that can run the project."""

import sys

from tests.work.plans.support import step
from tests.work.teams.support import WAIT, branches, commit, run_team, start, tracked, trees

CACHES = "mkdir -p src/__pycache__ .pytest_cache; echo x | tee src/__pycache__/a.cpython-311.pyc .pytest_cache/v"


def test_setup_runs_once_in_each_worktree_and_what_it_placed_is_neither_committed_nor_kept(mesh):
    commit(mesh, {".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
    (mesh.workspace / ".env").write_text("KEY=1\n")
    mesh.stage.on("Do a", run=f"{CACHES}; cp tools/env a.txt", reply="DONE: ok")
    mesh.stage.on("Do b", reply="DONE: ok")
    team = run_team(
        mesh, step("a", "claude"), step("b", "claude"), setup="pwd >> ~/ran; mkdir tools; cp .env tools/env"
    )
    mesh.json("team", "resume")
    (trees(team)[1] / ".env").write_text("KEY=changed\n")

    assert mesh.json("team", "merge")["uncommitted"] == {"fix-worker-2": [".env"]}

    assert (mesh.home / "ran").read_text().split() == list(map(str, trees(team)))
    assert tracked(mesh) == [".gitignore", ".worktreeinclude", "a.txt"]
    why = {worker["what"]: worker["why"] for worker in mesh.json("team", "stop")["kept"]}
    assert why[str(trees(team)[1])].endswith("not committed: .env") and not trees(team)[0].exists()


def test_a_setup_that_fails_is_the_teams_failure_and_no_agent_is_asked(mesh):
    setup = "mkdir env; touch env/half; echo no such package; exit 3"

    error = start(mesh, "claude,pi", "--worktree", steps=[step("a", None)], setup=setup, code=1)["error"]

    assert "setup failed" in error and "no such package" in error and "Kept" not in error
    assert not mesh.stage.all() and not branches(mesh) and not (mesh.workspace / ".mesh-worktrees").exists()


def with_editable_install(mesh):
    """Returns the variables of its activated venv."""
    commit(mesh, {".gitignore": ".venv\n", "src/calc.py": "TWO = 2\n"})
    venv = mesh.workspace / ".venv"
    mesh.execute(sys.executable, "-m", "venv", "--without-pip", venv)
    [packages] = venv.glob("lib/python*/site-packages")
    (packages / "__editable__.calc.pth").write_text(f"{mesh.workspace}/src\n")
    return {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{mesh.env['PATH']}"}


def test_a_check_tests_the_worktree_though_the_users_venv_has_an_editable_install(mesh):
    activated = with_editable_install(mesh)
    mesh.stage.on("Do a", run="echo 'TWO = 3' > src/calc.py", reply="DONE: ok")

    team = run_team(
        mesh, step("a", None, check="python -c 'import calc; assert calc.TWO == 2'"), retries=0, code=1, env=activated
    )

    assert "AssertionError" in team["plan"]["outcome"]
    assert "editable install" in mesh.run("team", "start", "b", "--workers", "pi", "--worktree", env=activated).err


def test_a_setup_never_finds_the_users_venv_and_a_check_finds_the_worktrees(mesh):
    activated = with_editable_install(mesh)
    mesh.stage.on("Do a", reply="DONE: ok")
    setup = f'echo "$VIRTUAL_ENV $PATH" > ~/seen; {sys.executable} -m venv --without-pip .venv'

    run_team(
        mesh, step("a", None, check='test "$(command -v python)" = "$PWD/.venv/bin/python"'), setup=setup, env=activated
    )

    assert activated["VIRTUAL_ENV"] not in (mesh.home / "seen").read_text()


def test_submodules_are_there_and_work_left_in_one_is_named(mesh):
    library = mesh.another_project("library")
    commit(library, {"lib.txt": "v1\n"})
    mesh.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.workspace, "vendor/lib")
    mesh.git("commit", "-qm", "Add the library")
    mesh.stage.on("Do a", run="cp vendor/lib/lib.txt a.txt; echo v2 > vendor/lib/lib.txt", reply="DONE: ok")
    used, unused = trees(run_team(mesh, step("a", "claude")))

    assert mesh.json("team", "merge")["uncommitted"] == {"fix-worker-1": ["vendor/lib/lib.txt"]}

    assert (mesh.workspace / "a.txt").read_text() == "v1\n" and "vendor/lib/lib.txt" in mesh.run("inbox").out
    assert "vendor/lib/lib.txt" in mesh.json("team", "stop")["kept"][0]["why"]
    assert used.exists() and not unused.exists()


def test_a_node_projects_worktrees_are_outside_it_and_still_find_its_packages(mesh):
    commit(mesh, {"package.json": "{}", ".gitignore": "node_modules\n"})
    (mesh.workspace / "node_modules/left-pad").mkdir(parents=True)
    mesh.stage.on("Do a", run="ls ../node_modules > a.txt", reply="DONE: ok")

    [tree] = trees(start(mesh, "pi", "--worktree", *WAIT, steps=[step("a", None)]))

    assert not tree.is_relative_to(mesh.workspace) and mesh.json("team", "merge", cwd=tree)["steps"] == ["a"]
    assert mesh.json("team", "stop")["kept"] == [] and not tree.parent.exists()
    assert (mesh.workspace / "a.txt").read_text() == "left-pad\n" and (
        mesh.workspace / "node_modules/left-pad"
    ).exists()


def test_allow_edits_is_for_a_person_and_without_it_the_start_says_that_workers_cannot_edit(mesh):
    begin = ("team", "start", "fix", "--workers", "claude", "--headless", "--worktree")
    by_a_model = {"AGENT_MESH_RUN": "m7k2q9x4td"}
    assert "only a person" in mesh.json(*begin, "--allow-edits", env=by_a_model, code=1)["error"]
    assert "--worktree" in mesh.json(*begin[:-1], "--allow-edits", code=2)["error"]
    mesh.stage.on("Work", reply="DONE: ok")

    for flags in ((), ("--allow-edits",)):
        assert ("cannot edit" in mesh.run(*begin, *flags).err) == (not flags)
        mesh.send("worker-1", "Work", "--wait")
        assert ("--permission-mode=acceptEdits" in mesh.stage.all()[-1].start["argv"]) == bool(flags)
        mesh.json("team", "stop")
