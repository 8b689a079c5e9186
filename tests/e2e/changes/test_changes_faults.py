"""A landing that is killed, or finds the disk full, at any point leaves the old tree or the new one."""
import contextlib
import itertools
import os
import re
import shutil
import sys

import pytest

from harness.checks import FIXTURES, output
from harness.terminal import terminals
from harness.trees import small_disk, timeless, waiting_id
from workstation import layout

sys.path.append(str(FIXTURES))
from snapshot import snapshot  # noqa: E402

START = ("mkdir -p gone anew .git/refs/heads .git/objects; for f in edit gone/f anew/f swap .git/index .git/HEAD; do "
         "echo old > $f; done")
EDIT = ("echo new | tee edit .git/index .git/refs/heads/b >/dev/null; rm -r gone anew swap; mkdir anew swap; "
        "touch anew/g add; chmod 700 .")
# Every call by which a landing changes a disk.
CALLS = ["renameat2", "renameat", "rename", "linkat", "mkdirat", "mkdir", "mknodat", "unlinkat", "unlink", "symlink",
         "write", "pwrite64", "sendfile", "fdatasync", "fsetxattr", "fchmod"]
NEEDS_SPACE = ["renameat2", "renameat", "linkat", "mkdirat", "mknodat", "write", "sendfile", "fdatasync"]


def files(box):
    with contextlib.chdir(box.ws):
        return timeless(snapshot("."))


def start_over(box):
    for entry in box.ws.iterdir():
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    shutil.rmtree(box.home / ".local/state/berm/changes", ignore_errors=True)
    box.ws.chmod(0o755)
    return waiting_id(box.host(f"{START}; berm run --hold -- sh -c '{EDIT}'", check=True))


def injected(box, call, nth, fault, *arguments):
    """Returns None if the call is not made that often."""
    trace = box.home / "trace"
    result = box.host(["strace", "-o", trace, "-e", f"trace={call}", "-e", f"inject={call}:{fault}:when={nth}",
                       layout.BERM, *arguments])
    return result if re.search("INJECTED|killed by", trace.read_text()) else None


def calls_here(names):
    """arm64 has only the calls that take a folder."""
    return [name for name in names if os.uname().machine == "x86_64" or name + "at" not in CALLS + ["symlinkat"]]


@pytest.mark.parametrize("disk", ["same", "other"])
@pytest.mark.parametrize("fault, calls", [("signal=KILL", CALLS), ("error=ENOSPC", NEEDS_SPACE)])
def test_a_fault_at_any_point_leaves_no_mixture(user_box, disk, fault, calls):
    box = user_box
    stride = 1 if os.environ.get("BERM_THOROUGH") else 3
    outcomes = set()
    with small_disk(box, ".") if disk == "other" else contextlib.nullcontext():
        start_over(box)
        old = files(box)
        output(box.berm("apply"))
        new = files(box)
        for call in calls_here(calls):
            for nth in itertools.count(1, stride):
                run = start_over(box)
                if not injected(box, call, nth, fault, "apply", run):
                    break
                after = box.berm("diff", "--stat", run)
                assert files(box) in (old, new), f"{call} {nth}: {after.stderr}"
                outcomes.add(files(box) == new)
                if files(box) == old:
                    assert box.berm("apply", run).returncode == 0 and files(box) == new, f"{call} {nth}"
                assert box.berm("undo", run).returncode == 0 and files(box) == old, f"{call} {nth}"
    assert outcomes == {False, True}


def test_recovery_spares_what_the_user_did_after_the_kill(user_box):
    box = user_box
    for name in "abcd":
        box.write(name, "old\n")
    run = waiting_id(box.run("echo new | tee a b c d", "--hold"))
    assert injected(box, "linkat", 3, "signal=KILL", "apply", run)
    waiting = [name for name in "abcd" if (box.ws / name).read_text() == "old\n"]
    assert len(waiting) == 2
    box.write(waiting[0], "mine\n")
    result = box.run(f"cat {waiting[0]} {waiting[1]}")
    assert result.stdout == "mine\nnew\n" and "finished the interrupted apply" in result.stderr
    assert "-mine\n+new\n" in output(box.berm("diff", run))


def test_a_disk_that_is_really_full_changes_nothing(user_box):
    box = user_box
    with small_disk(box, ".", "1m"):
        box.write("filler", "x" * 700_000)
        box.write("edit", "old\n")
        old = files(box)
        result = box.run("echo new > edit; head -c 600000 /dev/urandom > big")
        assert result.returncode == 125 and "No space left" in result.stderr and files(box) == old
        (box.ws / "filler").unlink()
        output(box.berm("apply"))
        assert (box.ws / "edit").read_text() == "new\n" and (box.ws / "big").stat().st_size == 600_000


def test_a_slow_landing_shows_progress_on_a_terminal_only(user_box):
    slowly = ["strace", "-o", "/dev/null", "-e", "inject=renameat2:delay_enter=100000", layout.BERM]
    user_box.run("touch a b c d e", "--hold")
    with terminals(user_box) as open_terminal:
        terminal = open_terminal([*slowly, "apply"])
        terminal.expect(r"\rberm: applying: \d of 5")
        terminal.expect(r"\r\x1b\[Kberm: applied 5 changes")
    result = user_box.host([*slowly, "undo"], text=False)
    assert b"undid 5" in result.stderr and b"\r" not in result.stderr


def test_a_damaged_journal_stops_runs_and_names_the_way_out(user_box):
    box = user_box
    run = start_over(box)
    assert injected(box, "linkat", 2, "signal=KILL", "apply", run)
    journal, = (box.home / ".local/state/berm/changes").glob("*/journal")
    whole = journal.read_bytes()
    journal.write_bytes(whole[:-5])
    result = box.run("echo ran")
    assert (result.returncode, result.stdout) == (125, "") and "part old and part new" in result.stderr
    journal.write_bytes(whole)
    assert output(box.run("cat edit")) == "new\n"


def test_refs_wait_for_an_object_that_could_not_land(user_box):
    """Another git makes the object's folder after berm has planned to move its own there."""
    box = user_box
    box.git_init()
    old = output(box.host("git rev-parse HEAD"))
    result = box.run("for i in 1 2 3; do git commit -q --allow-empty -m $i; done", "--hold")
    assert injected(box, "renameat2", 1, "signal=KILL", "apply", waiting_id(result))
    box.host("for i in $(seq 0 255); do mkdir -p .git/objects/$(printf %02x $i); done", check=True)
    output(box.run("true"))
    assert output(box.host("git rev-parse HEAD")) == old
    output(box.berm("apply", waiting_id(result)))
    assert output(box.host("git fsck && git log -1 --format=%s")) == "3\n"
