import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos.judge import judge
from tests.chaos.plan import Size
from tests.chaos.storm import Storm
from tests.support.harness import Mesh
from tests.support.machine import Machine, link_tools


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description="Exits 1 if a promise was broken.")
    for name in ("seed", "senders", "messages", "agents"):
        parser.add_argument(f"--{name}", type=int, default=getattr(Size, name), help="default: %(default)s")
    parser.add_argument("--sudden-dialogs", action="store_true", help="also open dialogs over an idle box")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="copy the bus and the agents' logs there")
    options = vars(parser.parse_args())
    keep, size, started = options.pop("keep"), Size(**options), time.monotonic()
    with tempfile.TemporaryDirectory() as tools:
        mesh = Mesh(Machine(link_tools(Path(tools))))
        try:
            print(size, mesh.execute("tmux", "-V").out.strip(), flush=True)
            storm = Storm(mesh, size)
            verdict = judge(storm, storm.run())
        finally:
            if keep:
                keep.mkdir(parents=True, exist_ok=True)
                for path in (*mesh.stage.folder.glob("*.jsonl"), mesh.bus, *mesh.state.glob("run/*.log")):
                    shutil.copy(path, keep)
            mesh.machine.close()
    print(f"{verdict} in {time.monotonic() - started:.0f} s")
    return 0 if verdict.passed else 1


sys.exit(main())
