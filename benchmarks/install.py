"""Install what is measured, each in an environment of its own: `python -m benchmarks.install`."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.agents.install import LAB, REPOSITORY, Pin, install

PEERS = {
    "hcom": Pin("hcom", "0.7.31", "bin/hcom", from_pypi=True),
    "cao": Pin("cli-agent-orchestrator", "2.5.4", "bin/cao", from_pypi=True),
    "tmux-cli": Pin("claude-code-tools", "1.30.2", "bin/tmux-cli", from_pypi=True),
}
OWN = LAB / "agent-mesh"


def install_own(folder: Path = OWN) -> None:
    """As a user gets it: from a wheel of this checkout, with its bytecode compiled."""
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--compile", REPOSITORY], check=True)


def main() -> None:
    try:
        for pin in PEERS.values():
            install(pin)
        install_own()
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.cmd[0]} failed, as shown above. Running this again carries on from there.")


if __name__ == "__main__":
    main()
