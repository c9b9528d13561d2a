"""Submodules in a worker's worktree: it gets their files, and what it does in them is not overlooked."""

import shutil

import pytest

from tests.support.planting import Planted
from tests.work.teams.checkouts import add_worktree, call, log_git, shell
from tests.work.teams.support import commit

COMMIT = "echo mine > lib.txt; git commit -qam mine"


@pytest.fixture
def project(mesh):
    """It has the submodule vendor/lib, which has the submodule inner."""
    mesh.git("config", "--global", "protocol.file.allow", "always")
    inner, lib = mesh.another_project("inner"), mesh.another_project("lib")
    commit(inner, {"inner.txt": "1\n"})
    lib.git("submodule", "add", "-q", inner.workspace, "inner")
    commit(lib, {"lib.txt": "1\n", ".gitignore": "*.o\n"})
    lib.git("tag", "-am", "One", "v1")
    mesh.git("submodule", "add", "-q", lib.workspace, "vendor/lib")
    shell(mesh, "git submodule -q update --init --recursive; git commit -qm lib")
    return mesh


def populate(mesh, tree, source=None):
    return call(mesh, "submodule_set_up.populate", source or mesh.workspace, tree)


def own_work(mesh, tree):
    return call(mesh, "submodule_work.own_work", tree)


def populated(mesh, how="by the mesh"):
    tree = add_worktree(mesh)
    if how == "by the mesh":
        assert populate(mesh, tree) == []
    else:
        shell(mesh, "git submodule -q update --init --recursive", tree)
    return tree


def advance(mesh, tree):
    """The user commits in the submodule and records that, and the worktree's HEAD follows."""
    shell(mesh, "cd vendor/lib; echo 2 > lib.txt; git commit -qam two; cd ../..; git commit -qam two")
    mesh.git("merge", "-q", "--ff-only", "main", cwd=tree)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("place", [".mesh-worktrees/worker", "../outside"])
def test_a_worktree_gets_nested_submodules_with_no_remote_and_git_finds_them_normal(project, place):
    for name in ("lib", "inner"):
        shutil.rmtree(project.machine.root / name)
    tree = add_worktree(project, place)

    assert populate(project, tree) == []

    assert (tree / "vendor/lib/lib.txt").read_text() == (tree / "vendor/lib/inner/inner.txt").read_text() == "1\n"
    status = shell(project, "git submodule status --recursive", tree).split("\n")
    assert [line[0] for line in status] == [" ", " "] and status[0].endswith("vendor/lib (v1)")
    assert shell(project, "git status -s; git submodule update --init --recursive; git -C vendor/lib fsck", tree) == ""
    assert call(project, "submodules.paths", tree) == ["vendor/lib"] and own_work(project, tree) == []


def test_nothing_of_the_users_changes_and_nothing_stays_behind(project):
    before = contents(project.workspace)
    tree = populated(project)
    shell(project, f"git checkout -qB main; {COMMIT}; git tag -d v1; git gc -q", tree / "vendor/lib")

    shutil.rmtree(tree)
    shutil.rmtree(project.workspace / ".git/worktrees/worker")

    after = contents(project.workspace)
    assert {path.name for path in after if after[path] != before.get(path)} == {"worker"}  # the branch, and its log
    assert before.keys() <= after.keys()


@pytest.mark.parametrize("layout", ["linked", "bare", "embedded", "shallow"])
def test_the_users_checkout_may_have_any_layout(project, layout):
    source, home = project.machine.root / "mine", project.workspace
    if layout == "bare":
        project.git("clone", "-q", "--bare", ".", home := project.machine.root / "bare.git")
    add_worktree(project, source, cwd=home)
    if layout in ("embedded", "shallow"):
        depth = "--depth=1" if layout == "shallow" else "-q"
        project.git("clone", depth, "--recursive", f"file://{project.machine.root}/lib", "vendor/lib", cwd=source)
    shell(project, "git submodule -q update --init --recursive", source)
    shell(project, f"cd vendor/lib; {COMMIT}; cd ../..; git commit -qam unpushed", source)
    tree = add_worktree(project, "../theirs", cwd=source)
    project.workspace = source

    assert populate(project, tree) == [] and own_work(project, tree) == []

    assert (tree / "vendor/lib/inner/inner.txt").exists()
    assert shell(project, "git status -s; git -C vendor/lib log --format=%s", tree).startswith("mine\nMore")


def test_a_commit_of_the_users_other_worktree_is_not_the_workers(project):
    source = add_worktree(project, "../mine")
    shell(project, f"git submodule -q update --init; cd vendor/lib; {COMMIT}; cd ../..; git commit -qam x", source)
    tree = add_worktree(project, cwd=source)

    (notice,) = populate(project, tree, source)

    assert "vendor/lib/inner" in notice and (tree / "vendor/lib/lib.txt").read_text() == "mine\n"
    assert own_work(project, tree) == []


@pytest.mark.parametrize("how", ["by the mesh", "by the worker"])
def test_a_clean_submodule_follows_head(project, how):
    tree = populated(project, how)
    advance(project, tree)

    assert populate(project, tree) == []

    assert (tree / "vendor/lib/lib.txt").read_text() == "2\n"
    assert project.git("status", "-s", cwd=tree) == "" and own_work(project, tree) == []


@pytest.mark.parametrize(("work", "why"), [("echo mine > lib.txt", "edits"), (COMMIT, "commits of its own")])
def test_one_with_work_in_it_is_left_alone(project, work, why):
    tree = populated(project)
    shell(project, work, tree / "vendor/lib")
    assert "vendor/lib" in project.git("status", "-s", cwd=tree)
    advance(project, tree)

    (notice,) = populate(project, tree)

    assert "vendor/lib" in notice and why in notice and (tree / "vendor/lib/lib.txt").read_text() == "mine\n"


def test_one_that_is_not_initialised_stays_empty_until_the_advice_is_followed(project):
    project.git("submodule", "deinit", "-f", "vendor/lib")
    tree = add_worktree(project)

    (notice,) = populate(project, tree)

    advice = "git submodule update --init --recursive"
    assert "vendor/lib" in notice and advice in notice and not any((tree / "vendor/lib").iterdir())
    shell(project, advice)
    assert populate(project, tree) == [] and (tree / "vendor/lib/inner/inner.txt").exists()


def test_a_commit_that_is_not_here_is_not_fetched(project):
    newer = shell(project, f"{COMMIT}; git rev-parse HEAD", project.machine.root / "lib")
    shell(project, f"git update-index --cacheinfo 160000,{newer},vendor/lib; git commit -qm newer")
    tree = add_worktree(project)

    (notice,) = populate(project, tree)

    assert "git fetch" in notice and not any((tree / "vendor/lib").iterdir())
    shell(project, "git -C vendor/lib fetch -q")
    assert populate(project, tree) == [] and (tree / "vendor/lib/lib.txt").read_text() == "mine\n"


def test_a_checkout_that_fails_leaves_no_files(project):
    blob = shell(
        project, "echo 2 > z; git add z; git commit -qm z; git rev-parse HEAD:z", project.workspace / "vendor/lib"
    )
    project.git("commit", "-qam", "z")
    (project.workspace / ".git/modules/vendor/lib/objects" / blob[:2] / blob[2:]).unlink()
    tree = add_worktree(project)

    assert len(populate(project, tree)) == 1
    assert not any((tree / "vendor/lib").iterdir()) and own_work(project, tree) == []


@pytest.mark.parametrize("name", ["../../../../../escaped", "/escaped", "other/hooks"])
def test_a_name_cannot_lead_out_of_the_worktrees_git_folder(project, name):
    commit(project, {".gitmodules": f'[submodule "{name}"]\npath = vendor/lib\n[submodule "other"]\npath = other\n'})
    tree = add_worktree(project)

    assert "no usable name" in populate(project, tree)[0]
    assert not (project.workspace / ".git/worktrees/worker/modules").exists()
    assert not list(project.machine.root.rglob("escaped"))


def test_a_pointer_to_a_repository_outside_the_project_is_not_followed(project):
    (project.workspace / "vendor/lib/.git").write_text(f"gitdir: {project.machine.root}/lib/.git\n")
    tree = add_worktree(project)

    assert len(populate(project, tree)) == 1 and not any((tree / "vendor/lib").iterdir())


@pytest.mark.parametrize("redirect", ["pointer", "commondir", "folder", "modules"])
def test_a_worktree_cannot_have_the_users_submodule_moved(project, redirect):
    tree, own = populated(project), project.workspace / ".git/worktrees/worker/modules"
    advance(project, tree)
    shell(project, "git -C vendor/lib checkout -q v1")
    modules = project.workspace / ".git/modules"
    scripts = {
        "pointer": f"echo gitdir: {modules}/vendor/lib > vendor/lib/.git",
        "commondir": f"echo {modules}/vendor/lib > {own}/vendor/lib/commondir",
        "folder": f"rm -r vendor; ln -s {project.workspace}/vendor vendor",
        "modules": f"rm -rf {own}; ln -s {modules} {own}",
    }
    shell(project, scripts[redirect], tree)
    before = contents(modules), contents(project.workspace / "vendor")

    assert len(populate(project, tree)) == 1

    assert (contents(modules), contents(project.workspace / "vendor")) == before


def test_no_program_that_a_submodules_config_names_is_run(project):
    planted, tree = Planted(project), add_worktree(project)
    planted.git_config(project.workspace / ".git/modules/vendor/lib/config")
    assert populate(project, tree) == []
    shell(project, "git status", tree / "vendor/lib")
    planted.git_config(project.workspace / ".git/worktrees/worker/modules/vendor/lib/config")
    (tree / "vendor/lib/.gitattributes").write_text("* filter=x\n")

    assert own_work(project, tree) == ["vendor/lib/.gitattributes"] and planted.ran == []
    project.execute("git", "status", cwd=tree / "vendor/lib")
    assert planted.ran == ["git config"]


def test_with_no_submodules_git_is_not_run(mesh):
    tree, log = add_worktree(mesh), log_git(mesh)

    assert populate(mesh, tree) == [] and log.read_text() == ""
    assert own_work(mesh, tree) == call(mesh, "submodules.paths", tree) == []


@pytest.mark.parametrize("how", ["by the mesh", "by the worker"])
def test_edited_and_new_files_are_own_work_and_ignored_ones_are_not(project, how):
    tree = populated(project, how)
    assert own_work(project, tree) == []
    work = """git update-index --assume-unchanged lib.txt; echo 2 | tee lib.txt a.o inner/inner.txt staged
        git add staged; rm staged; mkdir new; touch new/größe"""

    shell(project, work, tree / "vendor/lib")

    names = ["inner/inner.txt", "lib.txt", "new/größe", "staged"]
    assert own_work(project, tree) == [f"vendor/lib/{name}" for name in names]


@pytest.mark.parametrize("how", ["by the mesh", "by the worker"])
@pytest.mark.parametrize(
    "work",
    [
        f"{COMMIT}; cd ../..; git commit -qam recorded",
        f"git switch -qc side; {COMMIT}; git checkout -q v1",
        "echo mine > lib.txt; git stash -q",
        f"{COMMIT}; cd ../..; git commit -qam recorded; git submodule -q deinit -f vendor/lib",
    ],
    ids=["recorded", "on a branch", "stashed", "deinitialised"],
)
def test_commits_that_are_only_in_the_worktrees_copy_are_own_work(project, how, work):
    tree = populated(project, how)

    shell(project, work, tree / "vendor/lib")

    assert own_work(project, tree) == ["vendor/lib (commits)"]


def test_commits_that_the_user_has_fetched_are_not(project):
    tree = populated(project)
    shell(project, COMMIT, tree / "vendor/lib")

    project.git("-C", "vendor/lib", "fetch", "-q", tree / "vendor/lib", "HEAD:refs/heads/theirs")

    assert own_work(project, tree) == []


def test_a_file_in_an_empty_submodules_folder_is_own_work_and_is_kept(project):
    tree = add_worktree(project)
    (tree / "vendor/lib/lib.txt").write_text("mine")

    assert "kept" in populate(project, tree)[0] and own_work(project, tree) == ["vendor/lib/lib.txt"]


def test_the_door_can_merge_a_new_commit_of_a_submodule_that_has_files(project):
    tree = populated(project)
    shell(project, "echo 1 > own; git add own; git commit -qm own", tree)
    shell(project, "cd vendor/lib; echo 2 > lib.txt; git commit -qam two; cd ../..; git commit -qam two")
    script = "import sys; from mesh_core.base.git import Git, repository"
    script += "; Git(sys.argv[1], repository.around(sys.argv[2])).run('merge', '--no-commit', '--no-ff', 'main')"

    result = project.execute("python", "-c", script, project.workspace, tree)

    assert result.code == 0, result
    project.git("commit", "-qm", "merged", cwd=tree)
    assert populate(project, tree) == [] and (tree / "vendor/lib/lib.txt").read_text() == "2\n"
