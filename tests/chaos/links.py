"""The run over links: `python -m tests.chaos.links`."""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos.link_judge import judge_links
from tests.chaos.link_plan import LinkSize
from tests.chaos.link_storm import LinkStorm
from tests.support.harness import Mesh
from tests.support.machine import Machine, link_tools


def _keep(hosts, folder):
    for name, host in hosts.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for path in (*host.stage.folder.glob("*.jsonl"), *host.state.glob("*.jsonl"), *host.state.glob("run/*.log")):
            shutil.copy(path, folder / name)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos.links", description="Exits 1 if a promise was broken.")
    for name in ("seed", "messages", "seconds", "timeout_seconds"):
        flag = f"--{name.replace('_', '-')}"
        parser.add_argument(flag, type=int, default=getattr(LinkSize, name), help="default: %(default)s")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="copy the buses and the agents' logs there")
    options = vars(parser.parse_args())
    keep, size, started, hosts = options.pop("keep"), LinkSize(**options), time.monotonic(), {}
    with tempfile.TemporaryDirectory() as tools:
        mesh = Mesh(Machine(link_tools(Path(tools))))
        try:
            print(size, mesh.execute("ssh", "-V").err.strip(), flush=True)
            storm = LinkStorm(mesh, size)
            hosts = storm.hosts
            verdict = judge_links(storm, storm.run())
        finally:
            if keep:
                _keep(hosts, keep)
            mesh.machine.close()
    print(f"{verdict} in {time.monotonic() - started:.0f} s")
    return 0 if verdict.passed else 1


if __name__ == "__main__":
    sys.exit(main())
