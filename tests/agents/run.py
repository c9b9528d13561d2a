"""Run the real-agent tests, isolated: `python -m tests.agents.run [--all] [pytest arguments]`."""

import sys
from pathlib import Path

import pytest

from tests.agents.isolation import isolate

if __name__ == "__main__":
    isolate()
    # `testpaths` applies only when the arguments name no test.
    here = Path(__file__).parent
    sys.exit(pytest.main(["-p", "tests.agents.plugin", "-o", f"testpaths='{here}'", *sys.argv[1:]]))
