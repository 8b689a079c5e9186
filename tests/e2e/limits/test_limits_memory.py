"""The memory limit. The user's runs are watched by berm; root's get a cgroup where the machine has one."""
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness.checks import output
from harness.limits import PATIENCE, children, explained, hog, left_alone, logged, stopped
from harness.terminal import state_of, wait_until
from workstation import layout


def start(box, script, *flags):
    """Returns berm's process and the run's ID."""
    argv = [layout.BERM, "run", *flags, "--", "sh", "-c", f"echo $BERM_RUN; {script}"]
    process = box.spawn(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    return process, process.stdout.readline().strip()


def cgroup_home(box):
    found = re.search(r"by a cgroup \(v[12]\) below (.*)", explained(box, "memory", "--memory", "1G"))
    if not found:
        pytest.skip("this machine gives root no memory cgroup")
    return Path(found[1])


@pytest.mark.parametrize("way", ["heap", "workers", "many_workers", "shared_mapping", "memfd", "dev_shm", "system_v",
                                 "undumpable_memfd", "without_first_thread"])
def test_a_memory_runaway_is_stopped(box, way):
    stopped(box.run(hog(box, way, 200), "--memory", "80M"), 137, "memory limit of 80 MB")


@pytest.mark.parametrize("way", ["forked_heap", "spawning_heap", "mapped_everywhere", "reserved"])
def test_memory_is_counted_once_and_only_when_used(box, way):
    assert left_alone(box.run(hog(box, way, 90, 0.4), "--memory", "150M")) == "survived\n"


@pytest.mark.alone
def test_a_leak_is_warned_of_and_the_kill_names_process_peak_and_limit(box):
    command = ["sh", "-c", f'"$@"; sleep {PATIENCE}; echo survived', "sh", *hog(box, "leak", 300)]
    said = stopped(box.run(command, "--memory", "100M"), 137, "to allow more: --memory")
    assert re.search(r"growing steadily, by \d+ MB a second.*\n.*will be stopped in [\d.]+ m?s", said)
    assert re.search(r"limit of 100 MB, with a peak of 1\d\d MB\n.*was python3 \(pid \d+\)", said)
    assert [event["action"] for event in logged(box, "limit")] == ["warned", "stopped"]


def test_files_on_disk_are_not_memory(box):
    left_alone(box.run("head -c 200M /dev/zero >/tmp/big && cat /tmp/big >/dev/null", "--memory", "64M"))


def test_exec_counts_towards_the_memory_limit(box):
    command = hog(box, "heap", 200)
    process, run = start(box, "read never", "--memory", "80M")
    assert "survived" not in box.berm("exec", run, "--", *command).stdout
    assert process.wait(PATIENCE) == 137


def test_memory_auto_is_three_times_the_usual_peak(user_box):
    hog(user_box, "heap", 0)

    def run(megabytes, seconds):
        script = "/usr/bin/python3 hog.py heap $(cat)"
        return user_box.run(script, "--memory", "auto", input=f"{megabytes} {seconds}")

    assert "no usual peak yet" in run(40, 0).stderr
    for _ in range(8):
        usual = run(40, 0)
    left_alone(usual)
    assert output(run(80, 0.2)) == "survived\n"
    said = stopped(run(300, PATIENCE), 137, "3 times this command's usual peak")
    assert 120 <= int(re.search(r"limit of (\d+) MB", said)[1]) <= 180


def test_explain_says_what_enforces_memory(user_box):
    assert "1.0 GB, by berm watching" in explained(user_box, "memory", "--memory", "1G")


def test_a_suspended_berm_still_enforces_its_limits(user_box):
    program = "import time; print(flush=True); time.sleep(0.5); held = b'x' * (200 << 20); time.sleep(60)"
    process, _ = start(user_box, f'exec /usr/bin/python3 -c "{program}"', "--memory", "80M")
    init = children(process.pid)["berm"]
    process.stdout.readline()
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: state_of(init) == "Z", "the sandbox is killed")
    process.send_signal(signal.SIGCONT)
    assert process.wait(PATIENCE) == 137


def test_a_run_does_not_go_on_without_its_watcher(user_box):
    process, _ = start(user_box, "read never", "--memory", "1G")
    os.kill(children(process.pid)["berm-watcher"], signal.SIGKILL)
    assert process.wait(PATIENCE) == 125
    assert "enforced its limits was killed" in process.stderr.read()


@pytest.mark.parametrize("killed", [[], ["berm"], ["watcher", "berm"]], ids=["ended", "killed", "both-killed"])
def test_no_cgroup_is_left_behind(root_box, killed):
    home = cgroup_home(root_box)
    process, run = start(root_box, "read go", "--memory", "1G")
    group = home / f"berm-run-{run}"
    assert len((group / "cgroup.procs").read_text().split()) == 2
    if "watcher" in killed:
        process.send_signal(signal.SIGSTOP)
        os.kill(children(process.pid)["berm-watcher"], signal.SIGKILL)
    if "berm" in killed:
        process.kill()
    process.communicate("go\n")
    if "watcher" in killed:
        wait_until(lambda: root_box.run("true", "--memory", "1G") and not group.exists(), "a later run sweeps")
    wait_until(lambda: not group.exists(), "the cgroup is gone")


def test_a_limit_below_one_page_is_named(root_box):
    stopped(root_box.run(f"sleep {PATIENCE}", "--memory", "1K"), 137, "memory limit")


def test_a_run_without_limits_makes_no_cgroup(root_box):
    assert all(line.endswith(":/") for line in output(root_box.run("cat /proc/self/cgroup")).splitlines())
    cgroup_home(root_box)
    assert "berm-run-" in output(root_box.run("cat /proc/self/cgroup", "--memory", "1G"))
