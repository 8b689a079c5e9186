"""berm runs and berm exec."""
import re
import signal
from subprocess import PIPE

import pytest

from harness.terminal import descendant_named, descendants, read_until, stat_of, state_of, terminals, wait_until


def start(box, *flags, **options):
    """A sandbox that lasts until its stdin is closed, with its ID as `id`."""
    script = "echo private > /tmp/note; echo $BERM_RUN; exec cat"
    process = box.spawn(["berm", "run", *flags, "sh", "-c", script], stdin=PIPE, stdout=PIPE, **options)
    process.id = read_until(process.stdout, b"\n").decode().strip()
    return process


@pytest.fixture
def run(box):
    return start(box)


def enter(box, run, script, **options):
    return box.berm("exec", run.id, "--", "sh", "-c", script, **options)


def test_runs_lists_what_is_running(box):
    assert box.berm("runs", check=True).stdout == ""
    ended, killed, living = start(box), start(box), start(box)
    assert len(box.berm("runs").stdout.splitlines()) == 3
    ended.communicate(timeout=20)
    inside = descendants(killed.pid)
    killed.kill()
    killed.wait()
    wait_until(lambda: all(state_of(pid) == "Z" for pid in inside), "the sandbox to end")
    listed = box.berm("runs", "--running").stdout
    assert re.fullmatch(rf"{living.id}  [-\d]+ [:\d]+  running  {box.ws}  sh -c .echo private.*\n", listed)
    assert box.berm("exec", killed.id, "true").returncode == 125


def test_a_prefix_names_a_run(box, run):
    assert box.berm("exec", run.id[:2], "printenv", "BERM_RUN").stdout == run.id + "\n"


def test_a_bad_id_lists_the_choices(box, run):
    for words, message in ((["zz", "true"], "no running sandbox has the ID 'zz'"), ([], "needs the ID"),
                           (["--", "true"], "needs the ID"), (["../" + run.id], "no running sandbox")):
        result = box.berm("exec", *words)
        assert result.returncode == 125
        assert message in result.stderr and f"{run.id}  " in result.stderr


def test_an_ambiguous_prefix_is_refused(user_box):
    initials = []
    while len(set(initials)) == len(initials):  # 17 at most
        initials.append(start(user_box).id[0])
    result = user_box.berm("exec", initials[-1], "true")
    assert result.returncode == 125 and "fits several runs" in result.stderr


def test_streams_and_exit_codes(box, run):
    result = enter(box, run, "cat /dev/stdin; echo err > /dev/stderr; exit 9", input="in\n")
    assert (result.returncode, result.stdout, result.stderr) == (9, "in\n", "err\n")
    assert enter(box, run, "kill -TERM $$").returncode == -signal.SIGTERM
    assert box.berm("exec", run.id, "/usr").returncode == 126
    missing = box.berm("exec", run.id, "no-such-tool")
    assert (missing.returncode, missing.stderr) == (127, "berm: no-such-tool: command not found\n")
    assert (run.communicate(b"still here", 20)[0], run.returncode) == (b"still here", 0)


def test_a_visitor_shares_files_and_namespaces(box, run):
    assert enter(box, run, "cat /tmp/note; pwd").stdout == f"private\n{box.ws}\n"
    ours, theirs = enter(box, run, "readlink /proc/self/ns/*; echo; readlink /proc/2/ns/*").stdout.split("\n\n")
    assert "net:" in ours and ours.split() == theirs.split()


def test_a_visitor_is_confined(box, run):
    for script, marker in (("cat ~/.ssh/id_ed25519", "CANARY"), ("env", "CANARY"),
                           ("curl -sm 10 http://intranet.test/", "hello")):
        assert marker in box.host(script).stdout
        output = enter(box, run, f"echo ran; {script}").stdout
        assert output.startswith("ran\n") and marker not in output
    assert "hello" in enter(box, run, "curl -sm 10 http://other.test/").stdout
    status = enter(box, run, "cat /proc/self/status").stdout
    assert "NoNewPrivs:\t1" in status and "Seccomp:\t2" in status
    assert int(re.search(r"CapPrm:\t(\w+)", status)[1], 16) in (0, 1 << 19)  # CAP_SYS_PTRACE, under Yama
    assert enter(box, run, "ls /dev/fd/").stdout.split() == ["0", "1", "2", "3"]


def test_one_sandbox_cannot_enter_another(box, run):
    box.copy("/usr/local/bin", "bin")
    box.denied(f"bin/berm exec {run.id} cat /tmp/note; true", marker="private\n")


def test_another_user_cannot_enter(user_box, root_box):
    run = start(user_box)
    control = next(user_box.home.glob(".local/state/berm/live/*/control"))
    knock = ["python3", "-c", """import os, socket, sys
s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
s.connect(sys.argv[1])
try:
    socket.send_fds(s, [b"x"], [os.memfd_create("arguments")])
    print(len(s.recv(999)) > 0)
except ConnectionError:
    print(False)""", control]
    assert user_box.host(knock).stdout == "True\n"
    assert root_box.host(knock).stdout == "False\n"
    assert run.poll() is None


def test_gdb_attaches_to_the_command_but_not_to_init(box, run):
    descendant_named(run.pid, "cat")
    gdb = "gdb -nx -batch -iex 'set auto-solib-add off' -ex 'info proc' -ex 'print $pc' -p"
    attached = enter(box, run, f"{gdb} 2")
    assert "cmdline = 'cat'" in attached.stdout and "$1 = " in attached.stdout, attached.stderr
    assert "Operation not permitted" in enter(box, run, f"{gdb} 1").stderr
    assert run.communicate(b"still here", 20)[0] == b"still here"


def test_a_visitor_has_a_terminal_of_its_own(box):
    with terminals(box) as open_terminal:
        first = open_terminal(["berm", "run", "sh", "-c", "echo $BERM_RUN $(tty); exec cat"])
        run_id, name = first.expect(r"(\w+) (/dev/\S+)\r").groups()
        second = open_terminal(["dash", "-i"])
        second.enter(f"berm exec {run_id}")
        second.wait_until_raw()
        second.type("tty; sleep 600\n")
        assert second.expect(r"(/dev/\S+)\r")[1] != name
        descendant_named(first.process.pid, "sleep")
        second.type("\x03")
        second.expect(r"\^C")
        second.type("exit 6\n")
        assert second.status() == 6
        assert second.modes() == second.first_modes
        assert first.process.poll() is None


def test_a_visitors_output_is_masked(box):
    run = start(box, "--secret", "GITHUB_TOKEN")
    result = enter(box, run, "echo $GITHUB_TOKEN; echo $GITHUB_TOKEN >&2", env={"GITHUB_TOKEN": None})
    assert result.stdout == result.stderr == "***\n"


def test_the_sandbox_ending_ends_the_visit(box, run):
    visitor = box.spawn(["berm", "exec", run.id, "sh", "-c", "echo said; exec sleep 600"], stdout=PIPE, stderr=PIPE)
    descendant_named(run.pid, "sleep")
    run.communicate(timeout=20)
    assert visitor.communicate(timeout=20) == (b"said\n", b"berm: the sandbox ended before the command did\n")
    assert (visitor.returncode, run.returncode) == (125, 0)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_killing_the_visitor_ends_its_command_only(box, run, name):
    command = descendant_named(run.pid, "cat")
    init = int(stat_of(command)[1])
    visitor = box.spawn(["berm", "exec", run.id, "sleep", "600"])
    descendant_named(run.pid, "sleep")
    visitor.send_signal(signal.Signals[name])
    assert visitor.wait(20) == -signal.Signals[name]
    wait_until(lambda: descendants(init) == [command], "the visit to end")
    assert run.communicate(b"still here", 20)[0] == b"still here"


def test_a_background_process_does_not_prolong_the_visit(box, run):
    assert enter(box, run, "yes >&2 & echo done", timeout=20).stdout == "done\n"
