"""How long a sandbox takes to start, run `true` and exit."""
from collections.abc import Iterable
from statistics import median, quantiles

from . import sandboxes, settings, timing
from .table import Table

HEADER = ["setting", "berm, ms", "bwrap, ms", "ratio", "bare true, ms"]
CAPTION = "medians of {} alternating runs, with quartiles"


def spread(times: list[float]) -> str:
    low, middle, high = quantiles(times)
    return f"{middle:.2f} ({low:.2f} to {high:.2f})"


def measure(label: str, files: Iterable[str], rounds: int, pause: float = 0) -> list[str]:
    with settings.git_project(files) as workspace:
        commands = [sandboxes.berm("true"), sandboxes.bwrap(workspace, "true")]
        berm, bwrap = timing.alternate(commands, rounds, pause=pause)
        [bare] = timing.alternate([["true"]], rounds, pause=pause)
    return [label, spread(berm), spread(bwrap), f"{median(berm) / median(bwrap):.2f}x", f"{median(bare):.2f}"]


def by_setting(rounds: int) -> Table:
    rows = [measure("small git project", settings.SMALL_PROJECT, rounds),
            measure("the same, 25 ms between runs", settings.SMALL_PROJECT, rounds, pause=0.025)]
    with settings.toolchains_under_home():
        rows.append(measure("and six toolchains under home", settings.SMALL_PROJECT, rounds))
    return Table(f"Start-up: {CAPTION.format(rounds)}", HEADER, rows)


def by_workspace_size(rounds: int) -> Table:
    rows = [
        measure("1,000 folders of 100", settings.wide_tree(), rounds),
        measure("one flat folder", settings.flat_folder(), rounds),
        measure("12 levels deep", settings.deep_tree(), rounds),
    ]
    return Table(f"Start-up among {settings.LARGE:,} tracked files: {CAPTION.format(rounds)}", HEADER, rows)
