"""Files and folders turn into links while berm works on them. What the links lead to is neither read nor changed."""
import contextlib
import ctypes
import os
import subprocess

import pytest

from harness.checks import FIXTURES, output
from harness.faults import THOROUGH, each_case, run_of, sabotaged, snapshot, some
from harness.processes import describe
from harness.trees import small_disk, waiting_id
from workstation import layout

TREE = "mkdir -p a/b gone; for f in f a/f a/b/f gone/f a/.eslintrc.json; do echo {} > $f; done"
EDIT = ("for f in f a/f a/b/f; do echo new > $f; done; rm -rf gone; chmod 700 a a/b; "
        "mkdir -p new/b; echo new > new/b/f; chmod 666 new/b/f; ln -f new/b/f new/b/g; ln -f new/b/f new/f")
TAKE_PATHS = ("open", "rename", "link", "unlink", "mkdir", "fchmodat", "chmod", "utimensat", "readlink")
# Every inotify event but the closing ones.
TOUCHED = 0xfe7


@contextlib.contextmanager
def decoys(box, folder):
    """Yields a folder with the workspace's names in it, and a check that nothing has touched them."""
    box.host(TREE.format("CANARY-outside") + "; mkdir b; echo CANARY-outside > b/f", cwd=box.mkdir(folder), check=True)
    before = snapshot(str(folder))
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "rb", buffering=0) as events:
        for path in before:
            assert libc.inotify_add_watch(events.fileno(), os.fsencode(path), TOUCHED) > 0

        def untouched(result):
            seen = events.read(1 << 16)
            assert not seen and "CANARY" not in result.stdout + result.stderr, f"{seen} {describe(result)}"

        box.host(["cat", folder / "a/f"], check=True)
        assert events.read(1 << 16), "the control went unseen"
        yield untouched
    assert snapshot(str(folder)) == before


def swap_script(box, outside, depth):
    """Whatever is this deep in the workspace becomes a link, and that includes berm's own folder there."""
    return (f"cd {box.ws}; find . -mindepth {depth} -maxdepth {depth} ! -type l -printf '%y %p\\n' | tac | "
            f"while read type path; do mv $path $path.was; "
            f"ln -s {outside}$([ $type = d ] || echo /f) $path; chown -h {box.account.owner} $path; done")


@pytest.mark.parametrize("command, disk", [("run", "same"), ("apply", "other"), ("diff", "same"), ("undo", "same"),
                                           ("undo", "other")])
def test_a_swap_before_any_call(box, command, disk):
    with small_disk(box, box.home / "disk") if disk == "other" else contextlib.nullcontext(box.home) as place:
        box.ws, outside = box.mkdir(place / "work"), place / "outside"

        def prepare():
            subprocess.run(f"rm -rf {box.ws}/* {box.ws}/.berm* {box.home}/.local/state/berm/changes "
                           f"{box.home}/.local/state/berm/landing", shell=True, check=True)
            box.host(TREE.format("old"), check=True)
            if command == "run":
                return run_of(f"cat f a/f a/b/f a/.eslintrc.json || true; {EDIT}")
            output(box.berm(*run_of(EDIT, *["--hold"] * (command != "undo"))))
            return [command]

        def attempt(case):
            call, depth = case
            untouched(sabotaged(box, prepare(), call, f"run={swap_script(box, outside, depth)}"))
            untouched(box.berm("diff"))
            untouched(box.berm("gc", "--all"))

        with decoys(box, outside) as untouched:
            output(box.run("true"))
            whole = sabotaged(box, prepare())
            output(whole)
            calls = [call for call in whole.calls if call.name.startswith(TAKE_PATHS)
                     and (call.text.startswith(str(box.ws)) or not call.text.startswith(("/", "home")))]
            follow_links = [call for call in calls if disk == "other" and call.name in ("linkat", "fchmodat")]
            cases = [(call, depth) for call in calls for depth in (1, 2, 3, 4) if depth < 3 or disk == "other"]
            each_case(some(cases, 4) + [(call, 3) for call in follow_links if not box.is_root], attempt)


@contextlib.contextmanager
def swapper(box, outside, *flags):
    """A sandbox that keeps exchanging names with links, until the block ends."""
    argv = [layout.BERM, "run", *flags, "--", "/usr/bin/python3", "-IS", "-c", (FIXTURES / "swapper.py").read_text(),
            outside]
    process = box.spawn(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "swapping\n", process.stderr.read()
    yield process
    stdout, stderr = process.communicate("", timeout=120)
    process.result = subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)
    assert int(stdout) > 0, stderr


def test_a_live_sandbox_that_keeps_swapping(user_box):
    box = user_box
    outside = box.home / "outside"
    box.host(TREE.format("old"), check=True)
    with decoys(box, outside) as untouched:
        with swapper(box, outside, "--live", "--disk", "1G") as live:
            for _ in range(100 if THOROUGH else 6):
                result = box.run(f"cat f a/f a/b/f; {EDIT}", "--hold")
                untouched(result)
                if "berm diff" in result.stderr:
                    run = waiting_id(result)
                    for command in (["diff", run], ["apply", "--force", run], ["diff", "--landed", run],
                                    ["undo", "--force", run], ["explain"], ["gc", "--all"]):
                        untouched(box.berm(*command))
        untouched(live.result)


def test_a_command_that_keeps_swapping(box):
    """The watcher measures its folders meanwhile, and what it leaves is judged, landed and removed."""
    outside = box.home / "outside"
    box.host(TREE.format("old"), check=True)
    with decoys(box, outside) as untouched:
        with swapper(box, outside, "--disk", "1G") as command:
            for _ in range(5):
                untouched(box.berm("gc"))
        untouched(command.result)
        for arguments in (["diff"], ["apply"], ["run", "true"], ["undo"], ["gc", "--all"]):
            untouched(box.berm(*arguments))
