"""The pytest plugin that `tests.agents.run` loads."""

import fcntl
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pytest

from tests.agents.install import FIRST_THREE, PINS
from tests.agents.lab import WITH_A_CHANNEL, Lab, open_lab


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--all", action="store_true", help="test every runtime, not only the first three")
    parser.addoption("--drift", action="store_true", help="test an old and the latest release, in tests/agents/drift")
    parser.addoption("--release", action="append", default=[], help="test this RUNTIME@VERSION there")


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    asks_for_releases = config.getoption("--drift") or config.getoption("--release")
    return True if collection_path == Path(__file__).with_name("drift") and not asks_for_releases else None


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "delivery(*ways): run only with these of native, typed and default")
    config.addinivalue_line("markers", "alone: it starts so many agents that it would starve a test beside it")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "lab" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("delivery")
        metafunc.parametrize("delivery", only.args if only else ("native", "typed"))


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """A runtime with no channel has only one way to be reached."""

    def is_a_repeat(item: pytest.Item) -> bool:
        given = item.callspec.params if hasattr(item, "callspec") else {}
        return given.get("delivery") == "native" and given.get("tool", WITH_A_CHANNEL[0]) not in WITH_A_CHANNEL

    items[:] = [item for item in items if not is_a_repeat(item)]


@pytest.fixture
def turn(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Waits until the test may run: beside others, or by itself if it is marked `alone`.

    Linux shares the processor out by session, and each pane is one, so a low priority would not help the others.
    """
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if hasattr(request.config, "workerinput") else own  # among the workers of xdist
    with (shared / "running.lock").open("w") as running:
        with (shared / "next.lock").open("w") as next_in_line:
            fcntl.flock(next_in_line, fcntl.LOCK_EX)  # so that none overtakes a test that waits to be alone
            fcntl.flock(running, fcntl.LOCK_EX if request.node.get_closest_marker("alone") else fcntl.LOCK_SH)
        yield


@pytest.fixture
def lab(request: pytest.FixtureRequest, delivery: str, turn: None) -> Iterator[Lab]:
    """A fresh lab. A test with a `tool` parameter beyond the first three runs only with --all."""
    tool = request.node.callspec.params.get("tool") if hasattr(request.node, "callspec") else None
    everything = request.config.getoption("--all")
    if tool not in (None, *FIRST_THREE) and not everything:
        pytest.skip(f"{tool} is tested only with --all")
    if missing := [tool for tool in (PINS if everything else FIRST_THREE) if not PINS[tool].link.exists()]:
        pytest.fail(f"Not installed: {missing}. Run: python -m tests.agents.install{' --all' * everything}")
    with open_lab() as lab:
        if delivery != "default":
            lab = replace(lab, delivery=delivery)
            lab.configure()
        yield lab
        print_evidence(lab)


def print_evidence(lab: Lab) -> None:
    """pytest shows this only under a test that failed."""
    for socket in Path(lab.environment["TMUX_TMPDIR"]).rglob("*"):
        if socket.is_socket():
            for pane in lab.run("tmux", "-S", socket, "list-panes", "-a", "-F", "#{pane_id}").stdout.split():
                screen = lab.run("tmux", "-u", "-S", socket, "capture-pane", "-p", "-t", pane).stdout
                print(f"--- pane {pane}", *filter(None, screen.split("\n")), sep="\n")
    for request in lab.model.requests:
        print(f"--- {request.runtime} to its model:", request.new or request.results[-1:])
    for log in (*lab.workspace.glob("memory/mesh/*.jsonl"), *lab.workspace.glob("memory/mesh/run/*.log")):
        print(f"--- {log.name}", log.read_text(errors="replace"), sep="\n")
