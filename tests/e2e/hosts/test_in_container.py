"""berm inside a real Podman container, whose own files are an overlay: the least flags, and that each is needed."""
import contextlib
import shlex

import pytest

from harness.containers import Podman
from harness.doctor import having, rows_of, words
from harness.processes import describe
from workstation import accounts, layout

UNMASK = "--security-opt 'unmask=/proc/*'"
STATE = "-v FOLDER:/state -e XDG_STATE_HOME=/state"
AS_USER = "--user UID:GID"
AS_ROOT = "--cap-add SYS_ADMIN"


@pytest.fixture
def inside(root_box):
    """Runs berm in a container that has these flags, which are spelt as berm prints them."""
    with contextlib.closing(Podman(root_box)) as podman:
        for name in ("tmp", "var/tmp"):
            root_box.mkdir(podman.rootfs / name).chmod(0o1777)
        state = root_box.mkdir("../state")

        def run(flags, *arguments, online=False):
            for folder in (root_box.ws, state):
                (accounts.DEV if AS_USER in flags else accounts.ADMIN).own(folder)
            typed = " ".join(flags).replace("FOLDER", str(state)).replace("UID:GID", "1000:1000")
            usual = ["-v", f"{root_box.ws}:/work", "-w", "/work", "-e", "HOME=/home/nobody",
                     "-v", f"{layout.BERM}:/berm:ro", *([] if online else ["--network", "none"])]
            return root_box.host(podman.command([*usual, *shlex.split(typed)], ["/berm", *arguments], overlay=True))

        yield run


@pytest.mark.parametrize("who", [AS_USER, AS_ROOT])
def test_the_least_flags_work(root_box, inside, who):
    flags = [who, UNMASK, STATE]
    script = "echo $$ > pid; echo x > .envrc; wget -qO- http://registry.test/; ! wget -qO- http://intranet.test/"
    result = inside(flags, "run", "--", "/bin/sh", "-c", script, online=True)
    assert (result.returncode, result.stdout) == (0, "hello from 203.0.113.10\n"), describe(result)
    assert "blocked intranet.test" in result.stderr
    assert (root_box.ws / "pid").read_text() == "2\n" and not (root_box.ws / ".envrc").exists()
    rows = rows_of(inside(flags, "doctor", "--json"))
    assert having(rows, "missing", "limited") <= {"cgroup-memory", "cgroup-cpu", "landlock-sockets", "kcmp"}, rows


@pytest.mark.parametrize("left_out, row, cause", [
    (UNMASK, "proc", "/proc are covered"),
    (STATE, "overlay", "is on an overlay itself"),
    (AS_USER, "idmap", "root lacks CAP_SYS_ADMIN"),
])
def test_each_flag_is_needed_and_is_named(root_box, inside, left_out, row, cause):
    flags = [flag for flag in (AS_USER, UNMASK, STATE) if flag != left_out]
    result = inside(flags, "run", "--", "/bin/sh", "-c", "echo > ran")
    assert result.returncode == 125 and not (root_box.ws / "ran").exists(), describe(result)
    rows = rows_of(inside(flags, "doctor", "--json"))
    for said in (result.stderr, words(rows[row])):
        assert cause in said and left_out in said and "unconfined" not in said, said
    assert having(rows, "missing") - {row} == {"run"} and "No such file" not in result.stderr


def test_a_live_run_needs_no_volume_for_its_state(root_box, inside):
    result = inside([AS_USER, UNMASK], "run", "--live", "--", "/bin/sh", "-c", "echo > ran")
    assert result.returncode == 0 and (root_box.ws / "ran").exists(), describe(result)
