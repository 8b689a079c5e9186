"""What the audit costs: programs that are logged, and a long log that is read."""
import hashlib
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from . import sandboxes, settings, timing
from .table import Table

PROGRAMS = 2000
SOURCES = 40
EVENTS = 1_000_000
SHORT_PROGRAMS = f"i=0; while [ $i -lt {PROGRAMS} ]; do /bin/true; i=$((i + 1)); done"
BUILD = "make -s -B"
MAKEFILE = "app: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) -shared -o $@ $^\nCFLAGS = -O2 -fPIC\n"
SOURCE = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int part{0}(char **words, int count) {{
    int total = 0;
    for (int i = 0; i < count; i++)
        total += printf("%s %ld\\n", words[i], strtol(words[i], NULL, 10) + (long)strlen(words[i]));
    return total;
}}
"""


def time_command(argv: list[str]) -> float:
    with open(os.devnull, "r+b") as null:
        return timing.time_once(shutil.which(argv[0]) or argv[0], argv, dict(os.environb), null.fileno())


def compare(label: str, script: str, rounds: int) -> list[str]:
    native = ["sh", "-c", script]
    basic = ["berm", "run", "--quiet", "--audit", "basic", "--", *native]
    commands = [native, sandboxes.berm(*native), basic, ["strace", "-f", "-o", os.devnull, *native]]
    times = [[time_command(argv) for argv in commands[::step]][::step] for step in (1, -1) * rounds]
    ratios = [median(row[column] / row[0] for row in times) for column in (1, 2, 3)]
    return [label, f"{median(row[0] for row in times):.0f}", *(f"{ratio:.2f}x" for ratio in ratios)]


def write_c_project(workspace: Path) -> None:
    (workspace / "Makefile").write_text(MAKEFILE)
    (workspace / ".gitignore").write_text("*.o\napp\n")
    for number in range(SOURCES):
        (workspace / f"part{number}.c").write_text(SOURCE.format(number))


def programs(rounds: int) -> Table:
    pairs = max(1, rounds // 60)
    with settings.git_project(["README.md"]) as workspace:
        write_c_project(workspace)
        rows = [
            compare(f"{PROGRAMS:,} short programs", SHORT_PROGRAMS, pairs),
            compare(f"make and gcc, {SOURCES} files", BUILD, pairs),
        ]
    caption = f"Logging programs: medians of {2 * pairs} alternating runs, start-up included"
    return Table(caption, ["work", "native, ms", "berm", "berm --audit basic", "strace -f"], rows)


def chained(events: int) -> Iterator[str]:
    """A log in which a shell starts programs that all differ."""
    last = ""
    for number in range(events):
        kind = "start" if number == 0 else "exit" if number == events - 1 else "exec"
        line = (f'{{"time":"2026-01-01T00:00:00.000Z","type":"{kind}","run":"long","pid":{number + 1},'
                f'"ppid":{2 if number > 1 else 1},"path":"/usr/bin/cc","argv":["cc","-c","file{number}.c"]')
        last = hashlib.sha256((last + line).encode()).hexdigest()
        yield f'{line},"hash":"{last}"}}\n'


def read_log(*flags: str) -> str:
    """GNU time forks the command, so the peak is not this process's."""
    start = time.perf_counter()
    argv = ["/usr/bin/time", "-f", "%M", "berm", "log", "long", *flags]
    result = subprocess.run(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
    return f"{time.perf_counter() - start:.2f} s, {int(result.stderr) / 1024:.1f} MB"


def long_log(_rounds: int) -> Table:
    path = Path.home() / ".local/state/berm/logs/long"
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = []
    try:
        for events in (EVENTS // 10, EVENTS):
            with path.open("w") as log:
                log.writelines(chained(events))
            rows.append([f"{events:,}", read_log(), read_log("--json")])
    finally:
        path.unlink()
    return Table("Reading a log: time and peak memory", ["events", "berm log", "berm log --json"], rows)
