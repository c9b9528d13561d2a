import pytest


@pytest.fixture
def back(mesh):
    """A second project on the machine, which `mesh` has as the remote `back`, and which knows it as `front`."""
    other = mesh.another_project("back")
    remote = {"workspace": str(other.workspace), "for_workspace": str(mesh.workspace), "known_as": "front"}
    mesh.configure(remotes={"back": remote})
    return other
