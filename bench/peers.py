"""The same work under berm, bubblewrap, srt, `codex sandbox` and Podman."""
import shutil
from pathlib import Path
from statistics import median

from . import audit, sandboxes, settings, timing
from .sandboxes import Unavailable
from .table import Table

WORKLOADS = {  # the script, and how many times fewer rounds it gets
    "start and exit": (None, 10),
    f"{audit.PROGRAMS:,} short programs": (audit.SHORT_PROGRAMS, 40),
    f"make and gcc, {audit.SOURCES} files": (audit.BUILD, 40),
    "git status among 10,000 files": ("git status", 20),
}


def usable(launchers: dict[str, list[str]], problems: dict[str, str]) -> dict[str, list[str]]:
    for name, launcher in launchers.items():
        try:
            sandboxes.output([*launcher, "true"])
        except Unavailable as problem:
            if name == "berm":
                raise
            problems[name] = str(problem)
    return {name: launcher for name, launcher in launchers.items() if name not in problems}


def measure(launchers: dict[str, list[str]], script: str | None, rounds: int) -> dict[str, str]:
    """Start-up is compared with bubblewrap's, and work with native work, within each round."""
    if script:
        Path("work.sh").write_text(script)  # srt passes arguments through a shell of its own
    command = ["sh", "work.sh"] if script else [shutil.which("true") or "true"]
    samples = timing.alternate([[*launcher, *command] for launcher in launchers.values()], rounds, warm_up=1)
    times = dict(zip(launchers, samples))
    base = times["native" if script else "bubblewrap"]
    return {name: f"{median(own):.1f} ms ({median(a / b for a, b in zip(own, base)):.2f}x)"
            for name, own in times.items()}


def side_by_side(rounds: int) -> Table:
    problems: dict[str, str] = {}
    # Codex does not start where /tmp is a bind mount of a hidden folder, as it is on the test host.
    with settings.checked_out(10_000) as workspace, sandboxes.podman(workspace) as podman, sandboxes.in_memory("/tmp"):
        audit.write_c_project(workspace)
        everything: dict[str, list[str]] = {
            "native": [], "berm": ["berm", "run", "--quiet", "--"], "bubblewrap": sandboxes.bwrap(workspace),
            "codex sandbox": sandboxes.codex(), "srt": sandboxes.srt(), "Podman": podman}
        launchers = usable(everything, problems)
        columns = [measure(launchers, script, max(2, rounds // fewer)) for script, fewer in WORKLOADS.values()]
    rows = [[name, *(column.get(name, problems.get(name, "")) for column in columns)] for name in everything]
    caption = "Beside other sandboxes: medians of alternating runs, start-up included"
    return Table(caption, ["sandbox", *WORKLOADS], rows)
