import pytest

from tests.support.harness import Mesh
from tests.support.machine import Machine, link_tools


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    return link_tools(tmp_path_factory.mktemp("tools"))


@pytest.fixture
def machine(tools):
    machine = Machine(tools)
    yield machine
    machine.close()


@pytest.fixture
def mesh(machine):
    """An empty git project with no fleet running, and stand-ins as claude, codex, pi and plain."""
    return Mesh(machine)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when == "call" and "mesh" in item.fixturenames:
        report.sections.append(("the bus and the logs", item.funcargs["mesh"].describe()))
    return report
