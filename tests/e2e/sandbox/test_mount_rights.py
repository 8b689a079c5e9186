"""What the command's user could write or open by its modes, so that only berm's mounts stand in the way."""
import os
from pathlib import Path

import pytest

from harness.checks import output, system_file


@pytest.mark.parametrize("folder", ["/etc", "/opt", "/usr/local/bin"])
def test_even_a_system_file_that_anyone_may_write_is_read_only(box, folder):
    with system_file(Path(folder) / "anyones", "before\n", 0o666) as path:
        result = box.run(f"cat {path}; echo after > {path}")
        assert (result.stdout, path.read_text()) == ("before\n", "before\n") and "Read-only" in result.stderr
        output(box.host(f"echo after > {path}"))


def test_only_harmless_devices_are_there(box):
    listing = "find /dev/ ! -type l ! -type d"
    harmless = {"null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts/ptmx"}
    assert {path.removeprefix("/dev/") for path in output(box.run(listing)).split()} <= harmless
    assert {path.removeprefix("/dev/") for path in box.host(listing).stdout.split()} > harmless


def test_the_log_cannot_be_changed_or_removed(box):
    box.run("true")
    [log] = (box.home / ".local/state/berm/logs").iterdir()
    before = log.read_bytes()
    attempt = f"echo x >> {log}; rm -f {log}; echo tried"
    assert box.run(attempt, "--write", box.home / ".local").stdout == "tried\n" and log.read_bytes() == before
    box.host(attempt)
    assert not os.path.exists(log)
