"""The projects and toolchains that benchmarks run among. Each is removed after use."""
import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from unittest import mock

LARGE = 100_000
SMALL_PROJECT = ["README.md", "Makefile", *(f"{part}/{n}.js" for part in ("src", "test") for n in range(20))]
TOOLCHAIN_PROGRAMS = (
    ".nvm/versions/node/v20.11.0/bin/node",
    ".pyenv/shims/python",
    ".pyenv/bin/pyenv",
    ".pyenv/versions/3.12.1/bin/python",
    ".cargo/bin/cargo",
    ".rustup/toolchains/stable/bin/rustc",
    "go/bin/gopls",
    ".local/share/mise/installs/ruby/3.3.0/bin/ruby",
    ".local/bin/mise",
)
OFF_PATH = (".pyenv/versions/", ".rustup/")  # reached through shims


def wide_tree() -> Iterator[str]:
    return (f"d{n // 100}/f{n}" for n in range(LARGE))


def flat_folder() -> Iterator[str]:
    return (f"f{n}" for n in range(LARGE))


def deep_tree() -> Iterator[str]:
    """A binary tree of folders, twelve levels deep, with 25 files in each leaf."""
    return ("/".join(f"{n // 25:012b}") + f"/f{n}" for n in range(LARGE))


def create(path: Path, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode)


@contextlib.contextmanager
def git_project(names: Iterable[str]) -> Iterator[Path]:
    """Commits empty files of these names, and makes their folder the current one."""
    with tempfile.TemporaryDirectory(dir=Path.home(), prefix="bench-") as folder:
        for name in names:
            create(Path(folder, name))
        os.chdir(folder)
        try:
            subprocess.run("git init -q && git add -A && git -c gc.auto=0 commit -qm first", shell=True, check=True)
            subprocess.run(["sync", "--file-system", folder], check=True)  # keeps write-back out of the timings
            yield Path(folder)
        finally:
            os.chdir(Path.home())


@contextlib.contextmanager
def checked_out(count: int) -> Iterator[Path]:
    """A project whose files have content, and whose index is up to date."""
    names = [f"d{n // 200}/e{n // 10}/f{n}" for n in range(count)]
    with git_project(names) as workspace:
        for name in names:  # the overlay looks twice at an empty file, which might be a whiteout
            Path(name).write_text("1\n")
        subprocess.run("git -c gc.auto=0 commit -qam filled".split(), check=True)
        time.sleep(1)  # until then git distrusts its index, and reads every file
        subprocess.run(["git", "status"], check=True, stdout=subprocess.DEVNULL)
        yield workspace


@contextlib.contextmanager
def toolchains_under_home() -> Iterator[None]:
    """The folder layouts of nvm, pyenv, rustup, Go, mise and ~/.local/bin, with empty programs."""
    for name in TOOLCHAIN_PROGRAMS:
        create(Path.home() / name, 0o755)
    folders = [str((Path.home() / name).parent) for name in TOOLCHAIN_PROGRAMS if not name.startswith(OFF_PATH)]
    try:
        with mock.patch.dict(os.environ, PATH=":".join([*folders, os.environ["PATH"]])):
            yield
    finally:
        for top in {Path(name).parts[0] for name in TOOLCHAIN_PROGRAMS}:
            shutil.rmtree(Path.home() / top)
