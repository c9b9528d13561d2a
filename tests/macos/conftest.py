import sys

import pytest

from tests.macos import environment
from tests.support.machine import link_tools


@pytest.fixture(scope="session")
def tools_with(tmp_path_factory):
    """Makes the tools of a machine whose Pythons load these modules."""
    made = {}

    def make(*modules):
        if sys.platform != "linux":
            pytest.skip("the imitation is for Linux only")
        if modules not in made:
            python = environment.build(tmp_path_factory.mktemp("python"), *modules)
            made[modules] = link_tools(tmp_path_factory.mktemp("tools"), python)
        return made[modules]

    return make


@pytest.fixture
def tools(tools_with):
    return tools_with("imitation")


@pytest.fixture
def macos(mesh):
    """The folder through which a test steers the imitation."""
    (folder := mesh.home / ".macos").mkdir()
    return folder
