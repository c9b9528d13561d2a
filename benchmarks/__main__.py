"""Run the benchmarks, isolated, and print them as Markdown: `python -m benchmarks [SECTION...]`."""

import argparse
import os
import platform
import subprocess
import sys
import time
from pathlib import Path

from benchmarks import (
    backlog,
    delivery,
    dispatcher,
    fleet,
    hazards,
    history,
    plan,
    real_exchange,
    real_latency,
    remotes,
)
from benchmarks.install import PEERS
from tests.agents.isolation import isolate

# Each returns one table or several, and its docstring is their heading.
SECTIONS = {
    "latency": delivery.latency,
    "burst": delivery.burst,
    "queued": delivery.queued,
    "claude": real_latency.claude,
    "pi": real_latency.pi,
    "exchange": real_exchange.exchange,
    "hazards": hazards.hazards,
    "scale": fleet.scale,
    "body": fleet.body,
    "plan": plan.chain,
    "idle": dispatcher.idle,
    "hud": dispatcher.hud,
    "remotes": remotes.remotes,
    "backlog": backlog.backlog,
    "year": history.year,
}


def setting() -> str:
    processor = Path("/proc/cpuinfo").read_text().partition("model name\t: ")[2].partition("\n")[0]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    tmux = subprocess.run(["tmux", "-V"], capture_output=True, text=True, check=True).stdout.strip()
    peers = ", ".join(f"{pin.package} {pin.version}" for pin in PEERS.values())
    return (
        f"Measured on {os.cpu_count()} CPUs ({processor or platform.machine()}) with {memory:.0f} GiB, Linux, "
        f"Python {platform.python_version()} and {tmux}.\nPeers: {peers}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Measure agent-mesh beside its peers.")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all)")
    chosen = parser.parse_args().sections or SECTIONS
    if unknown := [name for name in chosen if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}. The sections are: {', '.join(SECTIONS)}.")
    isolate()
    print(setting())
    for name in chosen:
        started, load = time.monotonic(), os.getloadavg()[0]
        tables = SECTIONS[name]()
        parts = (f"\n## {SECTIONS[name].__doc__}", *(tables if isinstance(tables, list) else [tables]))
        print(*parts, sep="\n\n", flush=True)
        print(f"[{name}: {time.monotonic() - started:.0f} s; load at its start {load:.1f}]", file=sys.stderr)


if __name__ == "__main__":
    main()
