"""The pytest plugin that `tests.agents.run` loads."""

from collections.abc import Iterator

import pytest

from tests.agents.install import FIRST_THREE, PINS
from tests.agents.lab import Lab, open_lab


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--all", action="store_true", help="test all seven runtimes, not only the first three")


@pytest.fixture
def lab(request: pytest.FixtureRequest) -> Iterator[Lab]:
    """A fresh lab. A test with a `tool` parameter beyond the first three runs only with --all."""
    tool = request.node.callspec.params.get("tool") if hasattr(request.node, "callspec") else None
    everything = request.config.getoption("--all")
    if tool not in (None, *FIRST_THREE) and not everything:
        pytest.skip(f"{tool} is tested only with --all")
    if missing := [tool for tool in (PINS if everything else FIRST_THREE) if not PINS[tool].link.exists()]:
        pytest.fail(f"Not installed: {missing}. Run: python -m tests.agents.install{' --all' * everything}")
    with open_lab() as lab:
        yield lab
