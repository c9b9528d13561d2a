import argparse
import os
import sys
import time

from tests.simulation.report import Report
from tests.simulation.runs import run_seed, run_seeds


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description="Exits 1 if a promise was broken.")
    parser.add_argument("--messages", type=int, default=1_000_000, help="in all; default: %(default)s")
    parser.add_argument("--each", type=int, default=1000, help="messages for each seed; default: %(default)s")
    parser.add_argument("--seed", type=int, default=1, help="the first one; default: %(default)s")
    parser.add_argument("--replay", action="store_true", help="run only that seed, and print all that happens")
    parser.add_argument("--keep-going", action="store_true", help="do not stop at a seed that breaks a promise")
    parser.add_argument("--workers", type=int, default=os.cpu_count(), help="default: %(default)s")
    options = parser.parse_args()
    if os.environ.get("PYTHONHASHSEED") != "0":  # or sets would be in another order in each run
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONHASHSEED": "0"})

    report, began = Report(options.each), time.perf_counter()
    if options.replay:
        report.add(run_seed(options.seed, options.each, print))
    else:
        seeds = range(options.seed, options.seed + -(-options.messages // options.each))
        for result in run_seeds(seeds, options.each, options.workers):
            report.add(result)
            if report.seeds % 50 == 0:
                print(f"{report.seeds} of {len(seeds)} seeds", file=sys.stderr)
            if result.broken and not options.keep_going:
                break
    print(f"{report}\n\nIt took {time.perf_counter() - began:.0f} s.")
    return 1 if report.broken else 0


sys.exit(main())
