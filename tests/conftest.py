import contextlib

import pytest

from tests.support import parts
from tests.support.harness import Mesh
from tests.support.hosts import Host
from tests.support.machine import Machine, link_tools
from tests.support.tables import Mail, fleet_in


def pytest_addoption(parser):
    parser.addoption("--part", choices=parts.PARTS, help="run only what `make test` or `make test-rest` does")


def pytest_collection_modifyitems(config, items):
    if wanted := config.getoption("--part"):
        by_part = parts.split(items)
        items[:] = by_part.pop(wanted)
        config.hook.pytest_deselected(items=[item for others in by_part.values() for item in others])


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


@pytest.fixture
def box(mesh):
    """A project on a second machine, which `mesh` dials as the remote `box`, and where it is known as `laptop`."""
    return Host(mesh, "box")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when == "call" and "mesh" in item.fixturenames:
        report.sections.append(("the bus and the logs", item.funcargs["mesh"].describe()))
        if "box" in item.funcargs:
            report.sections.append(("the same on box", item.funcargs["box"].describe()))
    return report


@pytest.fixture
def mail_with(tmp_path, monkeypatch):
    """Makes a `Mail`, from the agents in sight, any transports of the test's own, and settings."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "project").mkdir()
    with contextlib.ExitStack() as stack:

        def make(*agents, transports=None, **settings):
            mail = Mail(fleet_in(tmp_path / "project", **settings), agents, **transports or {})
            stack.callback(mail.store.index.close)
            return mail

        yield make
