"""Comparing trees, and finding what a run left waiting."""
import contextlib
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from workstation import layout

from .checks import FIXTURES, output
from .processes import describe

SNAPSHOT = f"/usr/bin/python3 -IS {FIXTURES}/snapshot.py"


def tree(box, **options):
    """Each path's mode, content and mtime."""
    return json.loads(output(box.host(SNAPSHOT, **options)))


def timeless(snapshot, without="\0"):
    return {path: entry[:2] for path, entry in snapshot.items() if without not in path}


def waiting_id(result):
    found = re.search(r"berm diff (\S+)", result.stderr)
    assert found, describe(result)
    return found[1]


@contextlib.contextmanager
def waiting_run(box, first, *flags):
    """Runs `first` in a sandbox, which then waits. Yields a function that lets it end and returns its result."""
    argv = [layout.BERM, "run", *flags, "--", "sh", "-ec", f"{first}; echo ready; read go"]
    process = box.spawn(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "ready\n", process.stderr.read()

    def finish():
        stdout, stderr = process.communicate("go\n", timeout=60)
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)

    finish.process = process
    yield finish


def tmpfs_can_hold_layers():
    """From Linux 6.6, which gave it extended attributes."""
    with tempfile.TemporaryFile(dir="/dev/shm") as file, contextlib.suppress(OSError):
        os.setxattr(file.fileno(), "user.test", b"")
        return True
    return False


def mount_ext4(point, size):
    """Takes a tmpfs's size, in megabytes, and adds what ext4 spends on inodes and folders, so that as much fits."""
    space, _, chosen = size.partition(",nr_inodes=")
    inodes = int(chosen or 256 + 32 * int(space[:-1]))
    kilobytes = int(space[:-1]) * 1024 + inodes // 4 + 512
    options = ["-qF", "-b4096", "-m0", "-O^has_journal,^resize_inode", f"-N{inodes}"]
    with tempfile.NamedTemporaryFile(dir="/var/tmp") as image:
        subprocess.run(["mkfs.ext4", *options, image.name, f"{kilobytes}k"], check=True, capture_output=True)
        subprocess.run(["mount", "-o", "loop", image.name, point], check=True)
    (point / "lost+found").rmdir()
    for reserve in Path("/sys/fs/ext4").glob(f"loop{os.minor(point.stat().st_dev)}/reserved_clusters"):
        reserve.write_text("0")


@contextlib.contextmanager
def small_disk(box, path, size="64m"):
    """Makes `path` a filesystem of its own."""
    point = box.mkdir(path)
    if tmpfs_can_hold_layers():
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size},mode=755", "tmpfs", point], check=True)
    else:
        mount_ext4(point, size)
    try:
        box.account.own(point)
        yield point
    finally:
        subprocess.run(["umount", "--lazy", point], check=True)
