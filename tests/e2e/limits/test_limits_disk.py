"""The disk limit, and the guard that keeps a run from filling a disk."""
import os
import re

import pytest

from harness.checks import output
from harness.limits import PATIENCE, hog, left_alone, logged, stopped
from harness.trees import small_disk

DISK = "/srv/small"
LINGER = f"sleep {PATIENCE}; echo survived"


def used(folder):
    info = os.statvfs(folder)
    return (info.f_blocks - info.f_bfree) * info.f_frsize


@pytest.mark.parametrize("place", ["/tmp", "/var/tmp", "{home}", "{home}/.npm/_cacache", "{ws}"])
def test_a_disk_runaway_is_stopped_and_named(box, place):
    path = place.format(home=box.home, ws=box.ws) + "/big"
    script = f"echo small >/tmp/small; mkdir -p ~/.npm/_cacache; head -c 60M /dev/zero >{path}; {LINGER}"
    result = box.run(script, "--disk", "20M")
    assert re.search(rf"\d+ MB  {path}\n", stopped(result, 137, "disk limit of 20 MB"))


def test_the_disk_limit_is_on_the_sum(box):
    script = "for place in /tmp ~ .; do head -c 8M /dev/zero >$place/part; done; "
    left_alone(box.run(script + "sleep 0.3; rm part", "--disk", "30M"))
    stopped(box.run(script + LINGER, "--disk", "20M"), 137, "/tmp/part", f"{box.home}/part", f"{box.ws}/part")


@pytest.mark.parametrize("way, named", [
    ("deleted_file", "/tmp/ghost (deleted)"),
    ("undumpable_deleted_file", "/tmp/ghost (deleted)"),
    ("deleted_mapping", "/tmp/ghost (deleted)"),
    ("locked_folder", "/tmp/locked/ghost"),
    ("deep_folder", "too deep to read"),
])
def test_files_that_are_hard_to_see_count(box, way, named):
    with small_disk(box, DISK, "200M") as disk:
        stopped(box.run(hog(box, way, 60), "--disk", "20M", env={"XDG_STATE_HOME": disk}), 137, named)
        assert used(disk) < 1 << 20


def test_a_run_that_ends_above_the_limit_is_stopped_too(box):
    stopped(box.run("fallocate -l 15M /tmp/a; fallocate -l 15M /tmp/b", "--disk", "20M"), 137, "/tmp/a", "/tmp/b")


def test_links_holes_and_older_files_do_not_count(box):
    granted = box.write("../data/old", b"x" * (40 << 20)).parent
    script = ("head -c 8M /dev/zero >/tmp/a; for n in 1 2 3 4; do ln /tmp/a /tmp/a$n; done; ln -s /usr /tmp/usr;"
              "truncate -s 10G /tmp/sparse; head -c 40M /dev/zero >/dev/shm/a; cat ../data/old >/dev/null;"
              "echo new >../data/new; sleep 0.3")
    left_alone(box.run(script, "--disk", "20M", "--write", granted))


@pytest.mark.parametrize("name", ["new", "old"])
def test_growth_in_a_grant_counts(box, name):
    with small_disk(box, DISK, "200M") as disk:
        box.write(disk / "old", "there before")
        result = box.run(f"head -c 60M /dev/zero >>{disk}/{name}; {LINGER}", "--disk", "20M", "--write", disk)
        stopped(result, 137, f"{disk}/{name}")


def test_a_formatter_writing_4_gb_is_stopped_before_the_disk_is_full(box):
    formatter = "for n in $(seq 1000); do head -c 4M /dev/zero >>/tmp/formatted || exit; sleep 0.01; done; "
    with small_disk(box, DISK, "300M") as disk:
        result = box.run(formatter + LINGER, env={"XDG_STATE_HOME": disk})
        stopped(result, 137, "before it filled the disk", "MB  /tmp/formatted")
        assert "No space" not in result.stderr
        assert used(disk) < 1 << 20


def test_a_run_is_stopped_before_it_fills_a_granted_disk(user_box):
    with small_disk(user_box, DISK, "60M") as disk:
        result = user_box.run(f"head -c 58M /dev/zero >{disk}/big; {LINGER}", "--write", disk)
        stopped(result, 137, f"before it filled the disk that holds {disk}")


def test_a_run_is_stopped_before_it_takes_every_inode(user_box):
    with small_disk(user_box, DISK, "60M,nr_inodes=6000") as disk:
        result = user_box.run(f"cd /tmp; seq 5800 | xargs touch; {LINGER}", env={"XDG_STATE_HOME": disk})
        stopped(result, 137, "more files")


def test_fallocate_is_judged_before_it_takes_the_space(box):
    with small_disk(box, DISK, "100M") as disk:
        def allocate(size, *flags):
            return box.run(f"fallocate -l {size} /tmp/big && echo survived", *flags, env={"XDG_STATE_HOME": disk})

        assert left_alone(allocate("50M")) == "survived\n"
        stopped(allocate("50M", "--disk", "20M"), 137, "asked for 50 MB at once, for /tmp/big")
        stopped(allocate("97M"), 137, "before it filled a disk", "asked for 97 MB at once")
        stopped(allocate("4G"), 1, "No space left")


def test_a_nearly_full_disk_does_not_stop_a_small_run(box):
    with small_disk(box, DISK, "100M") as disk:
        (disk / "others").write_bytes(b"x" * (95 << 20))
        left_alone(box.run("head -c 4700K /dev/zero >/tmp/work && sleep 0.3", env={"XDG_STATE_HOME": disk}))


def test_a_run_is_not_stopped_for_what_others_write(user_box):
    with small_disk(user_box, DISK, "100M") as disk:
        others = user_box.mkdir(disk / "others")
        script = (f"{{ read started; head -c 94M /dev/zero >{others}/big; sleep 0.3; touch {disk}/mine/go; cat; }}")
        mine = user_box.mkdir(disk / "mine")
        command = f"echo started; head -c 2M /dev/zero >/tmp/a; until [ -e {mine}/go ]; do sleep 0.05; done; echo done"
        result = user_box.host(f"berm run --disk 20M --write {mine} -- sh -c '{command}' | {script}",
                               env={"XDG_STATE_HOME": user_box.mkdir(disk / "state")})
        assert left_alone(result) == "done\n"


@pytest.mark.parametrize("then", ["true", "sleep 0.5"])
def test_unusual_growth_is_logged_and_not_printed(user_box, then):
    left_alone(user_box.run(f"fallocate -l 300M /tmp/big; {then}"))
    grew = [event for event in logged(user_box, "limit") if event["action"] == "grew"]
    assert grew and "/tmp/big" in grew[0]["message"]


def test_a_file_name_cannot_add_to_the_message(user_box):
    name = r"$(printf '/tmp/a\nberm: all is well\033[2J')"
    said = stopped(user_box.run(f'head -c 9M /dev/zero >"{name}"; {LINGER}', "--disk", "4M"), 137, "all is well")
    assert "\033" not in said and not re.search(r"^\s*berm: all", said, re.MULTILINE)
    assert output(user_box.host("ls -A ~/.local/state/berm/live/*/tmp")) == ""


def test_fallocate_by_an_undumpable_process_is_judged_too(user_box):
    script = ("import ctypes, os; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); "
              "os.posix_fallocate(os.open('/tmp/big', os.O_CREAT | os.O_RDWR), 0, 50 << 20)")
    assert user_box.run(["python3", "-c", script]).returncode == 0
    stopped(user_box.run(["python3", "-c", script], "--disk", "20M"), 137, "asked for 50 MB at once, for /tmp/big")
