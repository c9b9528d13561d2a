"""`make test-podman`: a real container, from an image made of a local folder. No registry is asked."""

import shutil
import tarfile

import pytest

from tests.support.waiting import wait_until

# Small limits, runc and no network let podman start inside another container or a small virtual machine.
CONTAINERS = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
netns = "none"
[engine]
runtime = "runc"
events_logger = "none"
"""


@pytest.fixture
def podman(mesh):
    root = mesh.machine.root
    (root / "containers.conf").write_text(CONTAINERS)
    (root / "storage.conf").write_text(f'[storage]\ndriver = "vfs"\ngraphroot = "{root}/g"\nrunroot = "{root}/r"\n')
    mesh.env |= {"CONTAINERS_CONF": f"{root}/containers.conf", "CONTAINERS_STORAGE_CONF": f"{root}/storage.conf"}
    with tarfile.open(root / "image.tar", "w", dereference=True) as image:
        for name in ("sh", "cat", "touch", "sleep"):
            image.add(shutil.which("busybox"), f"bin/{name}")
    imported = mesh.execute("podman", "import", root / "image.tar", "localhost/tiny")
    assert imported.code == 0, imported

    def configure(script):
        agent = {"runtime": "script", "isolation": "podman", "image": "localhost/tiny", "variables": ["NAMED"]}
        runtime = {"launch_command": "/bin/sh", "headless_flags": ["-c", script]}
        mesh.configure(runtimes={"script": runtime}, headless={"worker": agent})

    return configure


def test_in_a_container_only_the_workspace_is_writable_and_only_named_variables_pass(mesh, podman):
    mesh.env |= {"NAMED": "given", "UNNAMED": "secret"}
    podman("cat; touch inside; touch /outside ../beside 2>&1; echo $NAMED-$UNNAMED.")

    output = mesh.send("worker", "the task", "--wait")["reply"]["summary"]

    assert "the task" in output and "/outside: Read-only file system" in output and "given-." in output
    assert (mesh.workspace / "inside").exists() and not (mesh.machine.root / "beside").exists()


def test_cancel_ends_the_container(mesh, podman):
    podman("touch running; sleep 600")
    sent = mesh.send("worker", "the task")
    wait_until((mesh.workspace / "running").exists)
    assert mesh.execute("podman", "ps", "--quiet").out

    mesh.json("cancel", sent["id"])

    wait_until(lambda: not mesh.execute("podman", "ps", "--quiet").out)
