"""Repositories that require a filter: the advice for git-crypt and git-lfs works when it is followed."""

import shutil

import pytest

from tests.work.plans.support import step
from tests.work.teams.checkouts import add_worktree, call, shell
from tests.work.teams.support import WAIT, branches, commit, start, trees

ENCRYPTED = "\0GITCRYPT"


def install(mesh, program):
    found = shutil.which(program)
    assert found, f"the tests need {program}: make programs"
    (mesh.bin / program).symlink_to(found)


@pytest.fixture
def project(mesh):
    install(mesh, "git-crypt")
    shell(mesh, "git-crypt init; git-crypt init -k ops")
    attributes = "*.secret filter=git-crypt diff=git-crypt\n*.ops filter=git-crypt-ops\n"
    commit(mesh, {".gitattributes": attributes, "a.secret": "one\n", "b.ops": "two\n"})
    # Files as old as a real project's: git status cleans only those that are as new as the index.
    shell(mesh, "touch -t 202001010000 a.secret b.ops; git status")
    return mesh


def refused_start(mesh):
    return start(mesh, "pi", "--headless", "--worktree", code=1)["error"]


def follow_advice(mesh):
    _, _, commands = refused_start(mesh).partition("Run this, and try again:\n")
    assert commands
    shell(mesh, commands)


def test_after_the_advice_workers_see_plain_files_and_commits_hold_encrypted_ones(project):
    follow_advice(project)
    work = "cat a.secret b.ops > c.secret; git add c.secret; git commit -qm own; echo three >> a.secret"
    project.stage.on("Do a", run=work, reply="DONE: ok")

    team = start(project, "pi", "--headless", "--worktree", *WAIT, steps=[step("a", None)])

    assert shell(project, "git status -s; git log -1 --format=%s HEAD~", trees(team)[0]) == "own"
    for name in ("a.secret", "c.secret"):
        assert project.git("cat-file", "blob", f"mesh/fix/worker-1:{name}").startswith(ENCRYPTED)
    project.json("team", "merge")
    assert shell(project, "cat a.secret c.secret") == "one\nthree\none\ntwo"
    assert project.json("team", "stop")["kept"] == []
    assert list((project.workspace / ".git").rglob("default")) == [project.workspace / ".git/git-crypt/keys/default"]


def test_a_worker_that_locks_its_worktree_leaves_the_users_key(project):
    follow_advice(project)
    (tree,) = trees(start(project, "pi", "--headless", "--worktree"))
    assert (project.workspace / ".git/worktrees" / tree.name / "git-crypt/keys/ops").stat().st_mode & 0o077 == 0

    shell(project, "git-crypt lock --all", tree)

    assert (project.workspace / ".git/git-crypt/keys/default").exists()


def test_after_the_advice_a_locked_repository_can_still_be_cloned_and_unlocked(project):
    follow_advice(project)

    shell(project, "git-crypt export-key ~/key; git clone -q . ../clone; cd ../clone; git-crypt unlock ~/key")

    assert (project.machine.root / "clone/a.secret").read_text() == "one\n"


def test_a_refused_start_leaves_nothing_behind(project):
    refused_start(project)

    assert not branches(project) and not list(project.workspace.glob(".mesh-worktrees/fix-*"))


def test_the_advice_takes_no_command_from_the_repository(project):
    project.git("config", "filter.git-crypt.smudge", "planted")
    project.git("config", "filter.git-crypt-x;planted.required", "true")

    error = refused_start(project)

    assert "git config --global filter.git-crypt.smudge 'git-crypt smudge'" in error and "planted" not in error


def test_advice_that_was_followed_is_not_given_again_when_the_key_is_missing(project):
    follow_advice(project)
    shutil.rmtree(project.workspace / ".git/git-crypt")

    error = refused_start(project)

    assert "git-crypt unlock" in error and "--global" not in error


def test_an_encrypted_submodule_is_given_its_key(project):
    follow_advice(project)
    outer = project.another_project("outer")
    outer.git("-c", "protocol.file.allow=always", "submodule", "add", project.workspace, "lib")
    shell(outer, f"git commit -qm lib; cd lib; git-crypt unlock {project.workspace}/.git/git-crypt/keys/default")
    tree = add_worktree(outer)

    assert call(outer, "submodule_set_up.populate", outer.workspace, tree) == []

    assert (tree / "lib/a.secret").read_text() == "one\n"


@pytest.mark.parametrize("has_objects", [True, False])
def test_the_advice_for_git_lfs_works(mesh, has_objects):
    install(mesh, "git-lfs")
    mesh.git("lfs", "install", "--local")
    commit(mesh, {".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "large\n"})
    shell(mesh, "touch -t 202001010000 a.bin; git status")
    follow_advice(mesh)
    if not has_objects:
        shell(mesh, "git rm -q a.bin; git commit -qm gone; rm -r .git/lfs")
    mesh.stage.on("Do a", run="echo larger >> a.bin", reply="DONE: ok")

    start(mesh, "pi", "--headless", "--worktree", *WAIT, steps=[step("a", None)])

    assert mesh.git("cat-file", "blob", "mesh/fix/worker-1:a.bin").startswith("version https://git-lfs")
    mesh.json("team", "merge")
    assert (mesh.workspace / "a.bin").read_text() == "large\n" * has_objects + "larger\n"
    assert mesh.json("team", "stop")["kept"] == []
