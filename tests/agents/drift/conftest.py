"""A lab for each release under test, and for each way in which it can be reached."""

from dataclasses import dataclass

import pytest

from tests.agents import install
from tests.agents.lab import WITH_A_CHANNEL


@dataclass(frozen=True)
class Release:
    tool: str
    version: str


def pytest_configure(config):
    config.addinivalue_line("markers", "runtimes(*tools): run only on releases of these")


def pytest_generate_tests(metafunc):
    if "release" not in metafunc.fixturenames:
        return
    asked = [text.split("@") for text in metafunc.config.getoption("--release")]
    if metafunc.config.getoption("--drift"):
        asked += [(tool, age) for tool in install.OLD_VERSIONS for age in ("old", "latest")]
    only = metafunc.definition.get_closest_marker("runtimes")
    releases = [Release(tool, install.release(tool, age).version) for tool, age in asked]
    chosen = [release for release in releases if not only or release.tool in only.args]
    metafunc.parametrize("chosen", chosen, ids=[f"{release.tool}-{release.version}" for release in chosen])


def pytest_collection_modifyitems(items):
    def is_a_repeat(item):
        given = item.callspec.params if hasattr(item, "callspec") else {}
        release = given.get("chosen")  # pytest's own mark, for a test that is about no release that was asked for
        return given.get("delivery") == "native" and isinstance(release, Release) and release.tool not in WITH_A_CHANNEL

    items[:] = [item for item in items if not is_a_repeat(item)]


@pytest.fixture
def release(lab, chosen):
    lab.use(chosen.tool, install.release(chosen.tool, chosen.version))
    return chosen
