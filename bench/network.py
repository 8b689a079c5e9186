"""What the way out costs: berm beside no sandbox at all, slirp4netns and srt."""
import contextlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from . import sandboxes, settings
from .sandboxes import HOST, Unavailable, output
from .table import Table

WORKLOADS = "workloads.py"
MOST_ROUNDS = 5
DOWNLOAD_BYTES = 1_000_000_000
CONNECTIONS, AT_ONCE = 300, 2000

Runner = Callable[[list[str]], str]


def under_berm(*flags: str) -> Runner:
    return lambda argv: output(["berm", "run", *flags, "--", *argv])


def under_slirp(argv: list[str]) -> str:
    if not shutil.which("slirp4netns"):
        raise Unavailable("not installed")
    waiting = ["unshare", "--map-root-user", "--net", "sh", "-c", 'echo; read go && exec "$@"', "sh", *argv]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as command:
        assert command.stdout
        command.stdout.readline()
        ready, told = os.pipe()
        stack = ["slirp4netns", "--configure", "--mtu=65520", f"--ready-fd={told}", str(command.pid), "tap0"]
        with subprocess.Popen(stack, pass_fds=[told], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as slirp:
            os.close(told)
            is_up = os.read(ready, 1)
            os.close(ready)
            printed = command.communicate("go\n" if is_up else "")[0]
            slirp.terminate()
            complaint = slirp.communicate()[1].decode().strip().splitlines()
    if command.returncode != 0:
        raise Unavailable(f"failed: {(complaint or ['no message'])[0][:60]}")
    return printed


RUNNERS: dict[str, Runner] = {
    "native": output,
    "berm": under_berm(),
    "berm --allow": under_berm("--allow", HOST),
    "berm --notify=false": under_berm("--notify=false"),
    "slirp4netns": under_slirp,
    "srt": lambda argv: output(sandboxes.srt(*argv)),
}


def sample(run: Runner) -> list[float]:
    """Gigabytes a second from outside, milliseconds for a connection, and the same two on loopback."""
    curl = ["curl", "-fsS", "-o", "/dev/null", "-w"]
    speed = run([*curl, "%{speed_download}", f"http://{HOST}/bytes/{DOWNLOAD_BYTES}"])
    times = run([*curl, r"%{time_total}\n", f"http://{HOST}/[1-{CONNECTIONS}]"])
    on_loopback = run([sys.executable, WORKLOADS, "loopback"])
    return [float(speed) / 1e9, median(map(float, times.split())) * 1e3, *map(float, on_loopback.split())]


def cells(samples: list[list[float]], native: list[list[float]]) -> list[str]:
    """Each comparison is within one round, and then the median is taken."""
    def column(index: int) -> str:
        own = median(row[index] for row in samples)
        pairs = [(row[index], base[index]) for row, base in zip(samples, native)]
        if index % 2 == 0:
            return f"{own:.2f} ({median(a / b for a, b in pairs):.2f}x)"
        return f"{own:.3f} ({median(a - b for a, b in pairs):+.3f})"

    return [column(index) for index in range(4)]


def speed(rounds: int) -> Table:
    rounds = min(rounds, MOST_ROUNDS)
    samples: dict[str, list[list[float]]] = {name: [] for name in RUNNERS}
    problems: dict[str, str] = {}
    with settings.git_project(settings.SMALL_PROJECT):
        shutil.copy(Path(__file__).with_name("network_workloads.py"), WORKLOADS)
        for turn in range(rounds):
            for name in [name for name in RUNNERS if name not in problems][::-1 if turn % 2 else 1]:
                try:
                    samples[name].append(sample(RUNNERS[name]))
                except Unavailable as problem:
                    if name not in ("slirp4netns", "srt"):
                        sys.exit(f"bench: {name} {problem}")
                    problems[name] = str(problem)
    rows = [[name, *([problems[name], "", "", ""] if name in problems else cells(samples[name], samples["native"]))]
            for name in RUNNERS]
    header = ["sandbox", "1 GB download, GB/s", "new connection and reply, ms", "loopback, GB/s",
              "loopback connect, ms"]
    return Table(f"Network: medians of {rounds} alternating rounds, against native in the same round", header, rows)


def descriptors(pid: int) -> int:
    """berm's processes are closed to their own user, but from Linux 6.2 the folder's size is the count."""
    with contextlib.suppress(PermissionError):
        return len(os.listdir(f"/proc/{pid}/fd"))
    return os.stat(f"/proc/{pid}/fd").st_size


def crowd_under(*flags: str) -> list[str]:
    argv = ["berm", "run", *flags, "--", sys.executable, WORKLOADS, "crowd", HOST, "1", str(AT_ONCE)]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as berm:
        assert berm.stdout
        counts = []
        for _ in range(2):
            errors, seconds = berm.stdout.readline().split()
            time.sleep(0.5)  # for the last connections to close
            counts.append(descriptors(berm.pid))
            peak = Path(f"/proc/{berm.pid}/status").read_text().split("VmHWM:")[1].split()[0]
            print(file=berm.stdin, flush=True)
    left = str(counts[1] - counts[0]) if counts[0] else "cannot be seen"
    return [" ".join(["berm", *flags[:1]]), errors, seconds, f"{int(peak) * 1024 / 1e6:.1f}", left]


def crowd(_: int) -> Table:
    with settings.git_project(settings.SMALL_PROJECT):
        shutil.copy(Path(__file__).with_name("network_workloads.py"), WORKLOADS)
        rows = [crowd_under(), crowd_under("--allow", HOST), crowd_under("--notify=false")]
    header = ["sandbox", "errors", "seconds", "supervisor's peak, MB", "descriptors left"]
    return Table(f"{AT_ONCE:,} connections open at once, each fetching 100 kB", header, rows)
