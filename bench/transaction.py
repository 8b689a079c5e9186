"""What the overlay and the landing cost real tools, and what caches cost a start."""
import base64
import contextlib
import ctypes
import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from . import sandboxes, settings, startup, timing
from .table import Table

NODE_TOOLS = Path(__file__).parents[1] / "build/node-tools/node_modules"
PACKAGES, FILES_EACH = 110, 100
CHANGED_FILES = 500_000
PR_SET_CHILD_SUBREAPER = 36
TEN_CACHES = (".npm/_cacache", ".local/share/pnpm/store", ".cache/yarn", ".cache/pip", ".cache/uv", ".cargo/registry",
              "go/pkg/mod", ".m2/repository", ".gradle/caches", ".cache/ccache")
HEADER = ["work", "berm, ms", "native, ms", "ratio"]


def shell(script: str) -> None:
    subprocess.run(script, shell=True, check=True, stdout=subprocess.DEVNULL)


def sandboxed(*command: str) -> list[str]:
    return ["berm", "run", "--quiet", "--", *command]


def compare(label: str, command: list[str], rounds: int, before: str = "true") -> list[str]:
    """`before` runs ahead of every run, untimed. The first round only warms up."""
    sides: list[tuple[list[str], list[float]]] = [(sandboxed(*command), []), (command, [])]
    with open(os.devnull, "r+b") as null:
        for number in range(1 + rounds):
            for argv, times in sides[::-1 if number % 2 else 1]:
                shell(before)
                times.append(timing.time_once(shutil.which(argv[0]) or "", argv, dict(os.environb), null.fileno()))
    berm, native = (times[1:] for _, times in sides)
    return [label, startup.spread(berm), startup.spread(native), f"{median(berm) / median(native):.2f}x"]


@contextlib.contextmanager
def removing(*names: str) -> Iterator[None]:
    """Leaves home and berm's state as the next benchmark expects them."""
    try:
        yield
    finally:
        for name in names:
            shutil.rmtree(Path.home() / name, ignore_errors=True)
        shell("berm gc --all")


def tarball(name: str) -> bytes:
    files = {f"lib/part{n // 10}/file{n}.js": f"exports.{name}_{n} = {n};\n" * 60 for n in range(FILES_EACH - 1)}
    files["package.json"] = json.dumps({"name": name, "version": "1.0.0"})
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def write_npm_project() -> None:
    """Its packages are in the host's npm cache."""
    names = [f"p{n}" for n in range(PACKAGES)]
    manifest = {"name": "app", "dependencies": dict.fromkeys(names, "1.0.0")}
    locked: dict[str, object] = {"": manifest}
    for name in names:
        data = tarball(name)
        Path(f"{name}.tgz").write_bytes(data)
        digest = base64.b64encode(hashlib.sha512(data).digest()).decode()
        locked[f"node_modules/{name}"] = {"version": "1.0.0", "resolved": f"http://registry.test/{name}.tgz",
                                          "integrity": f"sha512-{digest}"}
    Path("package.json").write_text(json.dumps(manifest))
    Path("package-lock.json").write_text(json.dumps({"name": "app", "lockfileVersion": 3, "packages": locked}))
    shell("npm cache add --offline ./*.tgz && rm ./*.tgz && echo node_modules > .gitignore")


def installs(rounds: int) -> Table:
    rounds = max(2, rounds // 60)
    command = ["npm", "ci", "--offline", "--no-audit", "--no-fund", "--no-update-notifier"]
    with removing(".npm"), settings.git_project(["README.md"]):
        write_npm_project()
        rows = [compare("fresh", command, rounds, "rm -rf node_modules"),
                compare("over an existing node_modules", command, rounds)]
    return Table(f"Offline npm ci of {PACKAGES * FILES_EACH:,} files, landing included: "
                 f"{startup.CAPTION.format(rounds)}", HEADER, rows)


def write_sources(count: int) -> None:
    for n in range(count):
        Path(f"s{n}.js").write_text("".join(f"export function f{i}(a) {{ return a + {i}; }}\n" for i in range(150)))
        Path(f"s{n}.c").write_text("#include <stdio.h>\n" + "".join(
            f'void f{n}_{i}(int a) {{ while (a--) printf("%d", a * {i}); }}\n' for i in range(20)))
    Path("eslint.config.mjs").write_text('import js from "@eslint/js";\nexport default [js.configs.recommended];\n')
    Path("Makefile").write_text("CFLAGS = -O2\nall: $(patsubst %.c,%.o,$(wildcard *.c))\n")
    Path(".gitignore").write_text("node_modules\n*.o\n")
    shutil.copytree(NODE_TOOLS, "node_modules", symlinks=True)


def tools(rounds: int) -> Table:
    few = max(2, rounds // 30)
    with removing(), settings.git_project(["README.md"]):
        write_sources(60)
        rows = [compare("ESLint on 60 files", ["node", "node_modules/eslint/bin/eslint.js"], few),
                compare("make -j2 of 60 files", ["make", "-sj2"], few, "rm -f ./*.o")]
    with removing(), settings.checked_out(10_000):
        rows.append(compare("git status among 10,000 files", ["git", "status"], few * 5))
    return Table("Tools on the overlay, start-up and landing included: medians, with quartiles", HEADER, rows)


def with_caches(rounds: int) -> Table:
    rows = [startup.measure("no cache", settings.SMALL_PROJECT, rounds)]
    with removing(*TEN_CACHES):
        for cache in TEN_CACHES:
            settings.create(Path.home() / cache / "entry")
        rows.append(startup.measure("ten caches", settings.SMALL_PROJECT, rounds))
        with settings.git_project(settings.SMALL_PROJECT) as workspace:
            subprocess.run(sandboxed("touch", *(str(Path.home() / cache / "kept") for cache in TEN_CACHES)), check=True)
            berm, bwrap = timing.alternate([sandboxes.berm("true"), sandboxes.bwrap(workspace, "true")], rounds)
            [bare] = timing.alternate([["true"]], rounds)
        rows.append(["and earlier writes to each", startup.spread(berm), startup.spread(bwrap),
                     f"{median(berm) / median(bwrap):.2f}x", f"{median(bare):.2f}"])
    return Table(f"Start-up with caches: {startup.CAPTION.format(rounds)}", startup.HEADER, rows)


def one_change(rounds: int) -> Table:
    rows = []
    for label, files in (("42", settings.SMALL_PROJECT), (f"{settings.LARGE:,}", list(settings.wide_tree()))):
        with removing(), settings.git_project(files):
            times = timing.alternate([sandboxed("sh", "-c", f"echo 1 >> {files[-1]}"), sandboxed("sh", "-c", ":")],
                                     max(2, rounds // 4))
        rows.append([label, *map(startup.spread, times), f"{median(times[0]) - median(times[1]):.2f}"])
    return Table("Landing one changed file: medians, with quartiles",
                 ["files in the tree", "one change, ms", "no change, ms", "difference, ms"], rows)


def measure_peak(label: str, argv: list[str]) -> list[str]:
    """wait4 gives the largest of berm and all that it waited for, the command included.

    A child would start with Python's own peak, so a shell starts berm and leaves it to be adopted.
    """
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1)
    start = time.perf_counter()
    berm = int(subprocess.check_output(["sh", "-c", '(sleep 0.1; exec "$@") >/dev/null & echo $!', "sh", *argv]))
    libc.prctl(PR_SET_CHILD_SUBREAPER, 0)
    _, status, usage = os.wait4(berm, 0)
    if status != 0:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), argv)
    return [label, f"{usage.ru_maxrss / 1024:.1f}", f"{time.perf_counter() - start:.0f}"]


def many_changes(_rounds: int) -> Table:
    each = "for d in $(seq 500); do mkdir -p d$d; (cd d$d; for f in $(seq {}); do echo {} > $f; done); done"
    with removing(), settings.git_project(["README.md"]):
        rows = [measure_peak("none", sandboxed("true")),
                measure_peak("added", sandboxed("sh", "-c", each.format(CHANGED_FILES // 500, "-n"))),
                measure_peak("modified", sandboxed("sh", "-c", each.format(CHANGED_FILES // 500, "1"))),
                measure_peak("deleted", sandboxed("sh", "-c", "rm -r d*"))]
    return Table(f"Peak memory with {CHANGED_FILES:,} changed files",
                 ["changes", "largest process, MiB", "seconds"], rows)
