"""A disk that runs out of blocks or inodes, at any point, costs no file, and berm says so."""
import contextlib
import errno
import os
import subprocess

import pytest

from harness.checks import output
from harness.faults import SECRET, WORK, Call, Project, each_case, run_of, sabotaged, some
from harness.processes import describe
from harness.trees import waiting_run

NEED_ROOM = ("mkdir", "rename", "link", "symlink", "mknod", "write", "sendfile", "fsetxattr", "bind")


@contextlib.contextmanager
def disk(box, path):
    point = box.mkdir(path)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m,nr_inodes=1500,mode=755", "tmpfs", point], check=True)
    try:
        box.account.own(point)
        yield point
    finally:
        subprocess.run(["umount", "--lazy", point], check=True)


def fill(point, resource, spare=0):
    """A script that leaves `spare` blocks or inodes. It ends well however often the disk takes some back."""
    if resource == "blocks":
        return (f"head -c 8M /dev/zero >> {point}/filler/0 2>/dev/null; "
                f"truncate -s -{spare * 4096} {point}/filler/0; true")
    return f"cd {point}/filler; seq $(($(stat -f -c %d .) - {spare})) | xargs -r touch 2>/dev/null; true"


def make_room(point):
    subprocess.run(["rm", "-rf", point / "filler"], check=True)
    (point / "filler").mkdir()
    (point / "filler/0").touch()


@contextlib.contextmanager
def small_disk_for(box, what):
    """The state folder is on tmpfs here, whose extended attributes came with Linux 6.6."""
    with disk(box, box.home / "disk") as point:
        if what != "workspace":
            box.env["XDG_STATE_HOME"] = str(point)
        if what != "state":
            box.ws = box.mkdir(point / "project")
        make_room(point)
        yield point


def check_after(project, point, result):
    """Once there is room again, whatever the command had written is there to be had."""
    finished = "finished" in result.stdout
    assert result.returncode != 125 or "No space left" in result.stderr, describe(result)
    if finished and not list(project.state.glob("landing/*")):
        project.expect("old", "new", after=result)
    project.box.berm("diff", "--stat")  # recovery and clean-up must do no harm while it is still full
    make_room(point)
    project.recover()
    if not finished:
        assert result.returncode != 0, describe(result)
        return "not started" if result.returncode == 125 else "the command failed"
    age = project.expect("new", *["old"] * (result.returncode == 125), after=result)
    project.finish()
    return age


@pytest.mark.parametrize("resource", ["blocks", "inodes"])
@pytest.mark.parametrize("what", ["state", "workspace", "both"])
def test_a_disk_that_fills_at_any_point(user_box, what, resource):
    box = user_box
    with small_disk_for(box, what) as point:
        project = Project(box)
        project.start_over()
        calls = sabotaged(box, run_of(WORK)).calls
        points = [call for call in calls if call.process == "0" and call.name.startswith(NEED_ROOM)]
        landing = next(i for i, call in enumerate(points) if call.name.startswith("symlink"))
        ended = next(i for i, call in enumerate(points) if call.text.endswith("work/work"))

        def attempt(call):
            project.start_over()
            return check_after(project, point, sabotaged(box, run_of(WORK), call, f"run={fill(point, resource)}"))

        last_swap = [call for call in points if call.name.startswith("rename") and call.text.startswith("+")][-3]
        ages = each_case([points[0], points[ended], points[landing + 1], last_swap, *some(points, 2, what + resource)],
                         attempt)
        print(f"\n{what}, {resource}: {dict(ages)}")
        assert ages["old"]


@pytest.mark.parametrize("resource", ["blocks", "inodes"])
def test_a_first_run_with_ever_more_room(user_box, resource):
    box = user_box
    with small_disk_for(box, "state") as point:
        def attempt(spare):
            subprocess.run(["rm", "-rf", point / "berm", box.ws / "file"], check=True)
            make_room(point)
            subprocess.run(fill(point, resource, spare), shell=True, check=True)
            result = box.run("echo work > file && echo finished")
            assert result.returncode == 0 or "No space left" in result.stderr or "limit" in result.stderr, \
                describe(result)
            make_room(point)
            output(box.berm("apply"))
            assert "finished" not in result.stdout or (box.ws / "file").read_text() == "work\n", describe(result)
            return result.returncode

        spares = [*range(8), 1900] if resource == "blocks" else [2, 23, *some(range(90), 10), 400]
        assert each_case(spares, attempt).keys() >= {0, 125}


@pytest.mark.parametrize("resource", ["blocks", "inodes"])
def test_a_killed_runs_changes_outlast_a_full_disk(user_box, resource):
    box = user_box
    with small_disk_for(box, "state") as point:
        with waiting_run(box, "echo work > file") as finish:
            finish.process.kill()
            finish()
        subprocess.run(fill(point, resource), shell=True, check=True)
        for command in (["diff"], ["run", "true"], ["gc"]):
            box.berm(*command)
            subprocess.run(fill(point, resource).replace("touch", "-I{} touch more{}"), shell=True, check=True)
        make_room(point)
        output(box.berm("apply"))
        assert (box.ws / "file").read_text() == "work\n"


@pytest.mark.parametrize("error", [errno.EINVAL, errno.EINTR])
def test_a_copy_goes_on_where_sendfile_fails(user_box, error):
    with small_disk_for(user_box, "workspace"):
        user_box.run("seq 100000 > file", "--hold")
        result = sabotaged(user_box, ["apply"], Call("0", "sendfile", "1", ""), f"fail={error}")
        assert result.struck and result.returncode == 0, describe(result)
        output(user_box.host("seq 100000 | cmp - file"))


def test_attributes_too_many_to_list_are_not_taken_for_none(user_box):
    script = ("import os; open('file', 'w'); os.setxattr('file', 'user.token', os.environb[b'TOKEN'])\n"
              "for n in range(300): os.setxattr('file', f'user.{n:0240}', b'')")
    with small_disk_for(user_box, "both"):
        result = user_box.run(["/usr/bin/python3", "-c", script], "--secret", "TOKEN", env={"TOKEN": SECRET})
        assert "could not be searched for secrets" in result.stderr and not os.listdir(user_box.ws), describe(result)


def test_gc_makes_room_on_a_full_disk(user_box):
    box = user_box
    with small_disk_for(box, "state") as point:
        output(box.run("head -c 2M /dev/urandom > large"))
        output(box.run("rm large"))
        subprocess.run(fill(point, "blocks"), shell=True, check=True)
        result = box.run("echo ran")
        assert (result.returncode, result.stdout) == (125, "") and "No space left" in result.stderr
        output(box.berm("gc", "--all"))
        assert output(box.run("echo ran")) == "ran\n" and not os.listdir(box.ws)
