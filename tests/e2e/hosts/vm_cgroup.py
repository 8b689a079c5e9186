"""Limits in a cgroup v2 that is delegated to the user. Only `make test-vm` collects this file."""
import contextlib
import itertools
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness.box import Box
from harness.checks import output, refused
from harness.doctor import doctor
from harness.limits import PATIENCE, children, explained, hog, left_alone, stopped
from harness.terminal import wait_until
from workstation import accounts, layout

ROOT = Path("/sys/fs/cgroup")
numbers = itertools.count()


class DelegatedBox(Box):
    """Starts each command alone in a new cgroup of the user's, as systemd-run --scope -p Delegate=yes does."""

    def _popen(self, argv, **popen):
        self.scope = ROOT / f"run-{os.getpid()}-{next(numbers)}.scope"
        self.scope.mkdir()
        for name in (".", "cgroup.procs", "cgroup.subtree_control", "cgroup.threads"):
            self.account.own(self.scope / name)
        process = super()._popen(["sh", "-c", 'kill -STOP $$; exec "$@"', "sh", *argv], **popen)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        (self.scope / "cgroup.procs").write_text(str(process.pid))
        process.send_signal(signal.SIGCONT)
        return process

    def cgroups(self):
        """Those below the last command's."""
        return sorted(path.name for path in self.scope.iterdir() if path.is_dir())


@pytest.fixture(params=[accounts.DEV, accounts.ADMIN], ids=["user", "root"])
def scoped(request):
    with contextlib.closing(DelegatedBox(request.param)) as box:
        yield box


def start(box, *flags):
    argv = [layout.BERM, "run", *flags, "--", "sh", "-c", "echo $BERM_RUN; read go"]
    process = box.spawn(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    return process, box.scope / f"berm-run-{process.stdout.readline().strip()}"


def test_explain_and_doctor_find_the_cgroup(scoped):
    assert f"by a cgroup (v2) below {ROOT}/run-" in explained(scoped, "memory", "--memory", "1G")
    rows = doctor(scoped)
    for row in ("cgroup-memory", "cgroup-cpu"):
        assert (rows[row]["status"], rows[row]["detail"]) == ("ok", f"v2, below {scoped.scope}")
    assert scoped.cgroups() == []


def test_root_uses_the_machines_root_cgroup(root_box):
    assert explained(root_box, "memory", "--memory", "1G").endswith(f"by a cgroup (v2) below {ROOT}")


def test_the_kernel_is_given_the_limits_and_the_scope_is_left_as_it_was(scoped):
    process, group = start(scoped, "--memory", "100M", "--cpus", "0.5")
    settings = [(group / name).read_text().strip() for name in ("memory.max", "memory.swap.max", "cpu.max")]
    assert settings == [str(100 << 20), "0", "50000 100000"]
    assert len((group / "cgroup.procs").read_text().split()) == 2
    process.communicate("go\n", timeout=PATIENCE)
    assert process.returncode == 0 and scoped.cgroups() == []
    assert (scoped.scope / "cgroup.subtree_control").read_text().strip() == ""


@pytest.mark.parametrize("way", ["heap", "workers", "memfd", "dev_shm"])
def test_the_kernel_stops_a_runaway(scoped, way):
    stopped(scoped.run(hog(scoped, way, 200), "--memory", "80M"), 137, "memory limit of 80 MB")
    events = dict(line.split() for line in (scoped.scope / "memory.events").read_text().splitlines())
    assert int(events["oom_kill"]) > 0 and scoped.cgroups() == []


def test_an_honest_command_is_left_alone(scoped):
    assert left_alone(scoped.run(hog(scoped, "heap", 40, 0.2), "--memory", "80M")) == "survived\n"
    left_alone(scoped.run("head -c 100M /dev/zero >/tmp/big && cat /tmp/big >/dev/null", "--memory", "64M"))


def test_a_fraction_of_a_core_throttles(scoped):
    result = scoped.run("while :; do :; done", "--cpus", "0.1", "--timeout", "2s")
    stopped(result, 124, "it was throttled to 0.1 cores")
    used = int((scoped.scope / "cpu.stat").read_text().split()[1]) / 1e6
    assert used < 1


def test_the_command_cannot_raise_its_limit(scoped):
    script = "for f in $(find /sys/fs/cgroup -name memory.max); do echo max > $f && echo raised; done; echo tried"
    assert output(scoped.run(script, "--memory", "100M")) == "tried\n"


def test_a_killed_berm_leaves_no_cgroup(scoped):
    process, group = start(scoped, "--memory", "100M")
    assert group.exists() and "berm-watcher" in children(process.pid)
    process.kill()
    wait_until(lambda: scoped.cgroups() == [], "the cgroups are gone")


def test_without_delegation_the_user_is_told_how_to_get_it(user_box):
    refused(user_box, "--cpus", "0.5", says="Delegate=yes")
    assert doctor(user_box)["cgroup-cpu"]["status"] == "limited"
