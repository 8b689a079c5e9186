"""rename(2) of a folder that existed before works on an overlay as it does on the host."""
import errno
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.checks import FIXTURES, output
from harness.trees import small_disk, timeless, tree
from workstation import accounts, layout

START = ("mkdir -p a/sub/deep a/empty a/shut/in b/x bare; echo 1 > a/f; echo 2 > a/sub/deep/g; echo 3 > b/x/h; "
         "echo 4 > a/shut/in/i; ln -s nowhere a/link; ln -s a alias; chmod 751 a/sub; chmod 500 a/sub/deep; "
         "find . -exec touch -h -d @1000000000 {} +")


@pytest.fixture(scope="module")
def rename():
    with tempfile.TemporaryDirectory(dir="/usr/local/bin") as folder:
        Path(folder).chmod(0o755)
        subprocess.run(["gcc", "-o", f"{folder}/rename", FIXTURES / "rename.c"], check=True)
        yield f"{folder}/rename"


def start_over(box):
    box.host(f"chmod -R u+rwx .; rm -rf ./* ./.berm*; {START}", check=True)


def files(box):
    return timeless(tree(box))


CASES = [
    "plain a c", "plain a/ b/c/", "plain a bare", "plain a b", "plain a a/sub/c", "plain alias/sub c", "plain alias c",
    "plain a b/x/h", "plain $PWD/b/../a $PWD/c", "plain /proc/self/cwd/a c", "noreplace a c", "noreplace a bare",
    "exchange a b", "exchange b/x/h a", "exchange a c", "descriptor a c", "undumpable a c", "32-bit a c",
]


def test_every_form_of_rename_equals_the_native_one(box, rename):
    for case in CASES:
        start_over(box)
        native = output(box.host(f"{rename} {case}")), files(box)
        start_over(box)
        result = box.run(f"{rename} {case}")
        assert (result.stdout, files(box)) == native and result.stderr == "", case


def test_a_renamed_folder_keeps_modes_times_and_attributes(box, rename):
    start_over(box)
    for path in "a", "a/sub", "a/f":
        os.setxattr(box.ws / path, "user.note", path.encode())
    box.host("mkfifo a/fifo; chmod 0 a/f a/shut/in a/shut", check=True)
    look = ("cd {} && stat -c '%n %a %F %Y' . * sub/* && chmod u+rwx f shut shut/in && cat f shut/in/i && python3 -c "
            "'import os; print([os.getxattr(path, \"user.note\") for path in (\".\", \"sub\", \"f\")])'")
    inside = output(box.run(f"{rename} plain a c; {look.format('c')}", "--phase", "validate"))
    assert inside == "0\n" + output(box.host(look.format("a")))


def test_folders_of_a_session_are_renamed(user_box, rename):
    box = user_box
    start_over(box)
    output(box.run("mkdir -p new/sub; echo 5 > new/sub/j; echo 6 >> a/f", "--session", "s"))
    assert output(box.run(f"{rename} plain new n2; cat n2/sub/j", "--session", "s", "--phase", "validate")) == "0\n5\n"
    assert output(box.run(f"{rename} plain a new/a", "--session", "s")) == "0\n"
    output(box.berm("apply", "s"))
    assert (box.ws / "new/a/f").read_text() == "1\n6\n" and not (box.ws / "a").exists()


def test_parallel_renames_take_turns(user_box, rename):
    user_box.host("for n in $(seq 12); do mkdir -p d$n/sub; echo $n > d$n/sub/f; done", check=True)
    script = f"for n in $(seq 12); do {rename} plain d$n e$n & {rename} plain d$n e$n & done; wait"
    assert sorted(map(int, output(user_box.run(script)).split())) == [0] * 12 + [errno.ENOENT] * 12
    assert sorted(path.name for path in user_box.ws.iterdir()) == sorted(f"e{n}" for n in range(1, 13))
    assert (user_box.ws / "e7/sub/f").read_text() == "7\n"


def test_open_files_and_new_folders_follow_and_a_lost_cwd_is_named(user_box, rename):
    box = user_box
    start_over(box)
    script = f"mkdir a/new; cd a/new; exec 3>>../f; {rename} plain $OLDPWD/a $OLDPWD/c; echo 2 >&3; touch here"
    assert box.run(script).stderr == ""
    assert (box.ws / "c/f").read_text() == "1\n2\n" and (box.ws / "c/new/here").exists()
    result = box.run(f"cd b; {rename} plain ../b ../d; {rename} plain ../c ../e")
    assert result.stdout == "0\n0\n" and f"was in {box.ws}/b while" in result.stderr


def test_what_is_covered_does_not_move(box, rename):
    box.write("a/sub/secret", "CANARY")
    box.write("a/other/f", "")
    before = files(box)
    script = f"{rename} plain a c; {rename} exchange a/other a/sub; cat a/sub/secret c/sub/secret a/other/secret"
    result = box.run(script, "--hide", "a/sub/secret")
    assert result.stdout == f"{errno.EBUSY}\n" * 2 and files(box) == before


def test_a_secret_in_a_renamed_folder_is_neither_shown_nor_lost(box, rename):
    box.write("a/.env", "KEY=CANARY")
    box.write("a/f", "1")
    result = box.run(f"{rename} plain a c; cat c/.env c/f")
    assert result.stdout == "0\n1"
    assert [path.read_text() for path in box.ws.rglob(".env") if path.stat().st_size] == ["KEY=CANARY"]


def test_a_folder_that_the_command_cannot_reach_is_left_alone(user_box, rename):
    box = user_box
    start_over(box)
    outside = box.write(box.home / "outside/d/f", "").parent
    box.link("out", outside.parent)
    box.host("chmod 500 b; chmod 0 a", check=True)
    result = box.run(f"{rename} plain b/x b/y; {rename} plain a/sub a/c; {rename} plain out/d out/e", "--hold")
    assert result.stdout.split() == [str(code) for code in (errno.EACCES, errno.EACCES, errno.ENOENT)]
    assert result.stderr == "" and outside.exists()


def test_a_refused_rename_changes_nothing(user_box, rename):
    box = user_box
    start_over(box)
    box.host("chmod 500 bare b/x; ln a/f a/twin", check=True)
    before = box.host("ls -iR").stdout
    result = box.run(f"{rename} plain a bare/a; {rename} plain b/x x")
    assert (result.stdout.split(), result.stderr) == ([str(errno.EACCES)] * 2, "")
    assert box.host("ls -iR").stdout == before
    assert output(box.run(f"{rename} plain a b/a; {rename} plain b/x b/y")).split() == ["0", "0"]


def test_without_a_listener_the_kernel_answers(user_box, rename):
    start_over(user_box)
    assert output(user_box.run(f"{rename} plain a c; mv b d", "--notify=false")) == f"{errno.EXDEV}\n"
    assert (user_box.ws / "d/x/h").exists()


def test_a_full_disk_loses_nothing(user_box, rename):
    box = user_box
    start_over(box)
    box.write("a/sub/large", bytes(range(256)) * 8192)
    before = files(box)
    with small_disk(box, box.home / "state", "1m") as state:
        result = box.run(f"{rename} plain a c; find | sort", env={"XDG_STATE_HOME": state})
    assert result.stdout == f"{errno.ENOSPC}\n" + output(box.host("find | sort"))
    assert "there is no room" in result.stderr
    assert files(box) == before


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


PAUSE = "renameat2:signal=STOP:when=7"  # with six entries moved
# After one call for `a` and one for each entry, instead of moving them back. Recovery then takes only two.
PAUSE_AT_END = "renameat2:signal=STOP:error=EIO:when=22"


def traced(box, fault, *command):
    """strace counts the calls of each process apart."""
    return ["strace", "-f", "-o", box.home / "trace", "-e", f"trace={fault.split(':')[0]}", "-e", f"inject={fault}",
            layout.BERM, "run", "--hold", "--", *command]


@pytest.mark.parametrize("fault", ["signal=KILL:when={}", "error=ENOSPC:when={}", "error=ENOSPC:when={}+"])
def test_a_fault_in_the_middle_leaves_the_folder_whole(user_box, rename, fault):
    box = user_box
    start_over(box)
    before = files(box)
    for nth in itertools.count(3, 1 if os.environ.get("BERM_THOROUGH") else 3):  # berm itself makes two
        shutil.rmtree(box.home / ".local/state/berm/changes", ignore_errors=True)
        if box.host(traced(box, "renameat2:" + fault.format(nth), rename, "plain", "a", "c")).stdout == "0\n":
            break
        box.berm("apply")
        assert files(box) == before, nth
    assert nth > 6


@pytest.mark.parametrize("killed", [False, True])
def test_berm_goes_on_serving_and_can_end_during_a_rebuild(user_box, rename, killed):
    box = user_box
    box.host("mkdir a; cd a; touch $(seq 20)", check=True)
    before = files(box)
    paused = "[ $(ls .berm-* | wc -l) = 6 ]" if killed else "[ ! -e a ]"
    script = f"{rename} plain a c & until {paused}; do sleep 0.01; done 2>/dev/null; ls -d .berm-*; read go"
    tracer = box.spawn(traced(box, PAUSE if killed else PAUSE_AT_END, "sh", "-c", script),
                       stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert tracer.stdout.readline().startswith(".berm-")
    if killed:
        os.kill(children(tracer.pid)[0], signal.SIGKILL)
    tracer.communicate("" if killed else "go\n", timeout=60)
    output(box.run("true"))
    box.berm("apply")
    assert files(box) == before
    assert not list((box.home / ".local/state/berm").rglob("rebuilding"))


UNDER_SIGNALS = """
import os, signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.siginterrupt(signal.SIGALRM, {interrupts})
signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
for n in range(20):
    while True:
        try:
            os.rename(f"d{{n}}", f"e{{n}}")
            break
        except InterruptedError:
            assert {interrupts} and os.path.isdir(f"d{{n}}")
signal.setitimer(signal.ITIMER_REAL, 0)
"""


@pytest.mark.parametrize("interrupts", [False, True])
def test_signals_neither_starve_a_rename_nor_repeat_it(user_box, interrupts):
    """Each rebuild outlasts several signals. EINTR can come only before the call has begun."""
    user_box.host("for n in $(seq 0 19); do mkdir d$n; (cd d$n; touch $(seq 30)); done", check=True)
    output(user_box.run(["python3", "-c", UNDER_SIGNALS.format(interrupts=interrupts)]))
    assert len(list(user_box.ws.glob("e*/*"))) == 600 and len(list(user_box.ws.iterdir())) == 20


def test_the_helper_has_the_commands_user_and_view_and_nothing_of_berms(box, rename):
    start_over(box)
    script = f"{rename} plain a c & until ls -d .berm-*; do sleep 0.01; done 2>/dev/null; id -u; read go"
    tracer = box.spawn(traced(box, PAUSE, "sh", "-c", script),
                       stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert tracer.stdout.readline().startswith(".berm-")
    uid = tracer.stdout.readline().strip()
    [berm] = children(tracer.pid)
    try:
        statuses = {Path(f"/proc/{pid}"): Path(f"/proc/{pid}/status").read_text() for pid in children(berm)}
        [helper] = [path for path, text in statuses.items() if "CapPrm:\t0000000000000002" in text]
        assert f"Uid:\t{uid}\t{uid}\t{uid}" in statuses[helper] or not accounts.has_real_root()
        assert "NoNewPrivs:\t1" in statuses[helper]
        if accounts.has_real_root():  # it is not dumpable
            assert (helper / f"root{box.ws}").exists() and not (helper / f"root{box.home}/.ssh").exists()
            assert not any(fd.is_dir() and not fd.readlink().is_relative_to(box.ws) for fd in (helper / "fd").iterdir())
    finally:
        os.kill(berm, signal.SIGKILL)


def test_a_thread_of_an_undumpable_process_renames_a_folder(user_box):
    user_box.write("a/f", "1\n")
    script = ("import ctypes, os, threading; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); here = os.open('.', os.O_PATH); "
              "threading.Thread(target=lambda: os.rename('a', 'b', src_dir_fd=here, dst_dir_fd=here)).start()")
    assert user_box.run(["python3", "-c", script]).stderr == ""
    assert (user_box.ws / "b/f").read_text() == "1\n"
