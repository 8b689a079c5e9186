"""Runs the chosen benchmarks and prints a Markdown table for each."""
import argparse
import os
import platform
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from . import audit, idle, memory, network, peers, scan, startup, transaction, verify
from .table import Table

# A benchmark takes the number of rounds to run. To add one, write a module and list it here.
BENCHMARKS: dict[str, Callable[[int], Table]] = {
    "peers": peers.side_by_side,
    "startup": startup.by_setting,
    "scale": startup.by_workspace_size,
    "memory": memory.resident,
    "network": network.speed,
    "crowd": network.crowd,
    "programs": audit.programs,
    "log": audit.long_log,
    "idle": idle.cost,
    "scan": scan.growth,
    "verify": verify.cost,
    "caches": transaction.with_caches,
    "install": transaction.installs,
    "tools": transaction.tools,
    "landing": transaction.one_change,
    "many": transaction.many_changes,
}
ONLY_BY_NAME = {"many"}  # these take minutes
ONLY_AS_ROOT = {"peers"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARKS)} (default: all but many)")
    parser.add_argument("--rounds", type=int, default=200, help="runs of each command (default: %(default)s)")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    if arguments.rounds < 2:
        parser.error("--rounds must be 2 or more")
    if not Path("/run/testhost").is_dir():
        parser.error("the benchmarks fill the home folder, so they run only through scripts/bench")

    peer = subprocess.check_output(["bwrap", "--version"], text=True).strip()
    print(f"\n## As uid {os.getuid()}: Linux {platform.release()}, {os.cpu_count()} cores, {peer}")
    for name in arguments.names or [name for name in BENCHMARKS if name not in ONLY_BY_NAME]:
        possible = name not in ONLY_AS_ROOT or os.getuid() == 0
        print(f"\n{BENCHMARKS[name](arguments.rounds) if possible else f'{name}: needs root'}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"bench: {error}")
