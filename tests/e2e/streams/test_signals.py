"""How a run starts and ends: exit codes, signals, inherited settings, and what is left afterwards."""
import os
import signal
from subprocess import PIPE

import pytest

from harness.terminal import descendant_named, descendants, read_until, run_folders, state_of, wait_until

# One stays in the command's group, one leaves its session, and one is orphaned and deaf to signals.
STRAGGLERS = """
sleep 600 & setsid sleep 600 &
(trap '' HUP TERM; setsid sh -c 'sleep 600 & echo ready' &)
read line
"""


def start(box, script, *flags):
    process = box.spawn(["berm", "run", *flags, "--", "bash", "-c", script], stdin=PIPE, stdout=PIPE, stderr=PIPE)
    read_until(process.stdout, b"ready\n")
    return process


def test_exit_code_is_the_commands_and_berm_says_nothing(box):
    for code in (0, 1, 42, 125, 127, 255):
        result = box.run(f"exit {code}")
        assert (result.returncode, result.stdout, result.stderr) == (code, "", "")


def test_death_by_signal_is_berms_death(box):
    for name in ("TERM", "KILL", "INT", "SEGV", "PIPE", "USR1"):
        result = box.run(f"kill -{name} $$")
        assert (result.returncode, result.stderr) == (-signal.Signals["SIG" + name], "")


def test_a_command_that_cannot_start_is_explained(box):
    box.write("plain", "echo no\n")
    box.write("orphan", "#!/no/such/interpreter\n", 0o755)
    private = box.write(box.home / "Documents/tool", "#!/bin/sh\n", 0o755)
    for command, code, words in (
        ("no-such-tool", 127, "no-such-tool: command not found"),
        ("./missing", 127, "./missing: command not found"),
        ("", 127, "command not found"),
        ("./orphan", 127, "its interpreter"),
        (private, 127, f"--read {private.parent}"),
        ("./plain", 126, "./plain: cannot be run: Permission denied"),
        ("/usr", 126, "/usr: cannot be run"),
    ):
        result = box.run([command])
        assert (result.returncode, result.stdout) == (code, ""), command
        assert result.stderr.startswith("berm: ") and words in result.stderr


def test_a_script_without_an_interpreter_line_runs(box):
    box.write("bare", "echo $1\n", 0o755)
    assert box.run(["./bare", "yes"]).stdout == "yes\n"


def test_signals_are_passed_on(box):
    names = ("TERM", "INT", "HUP", "QUIT", "USR1", "USR2", "ALRM", "WINCH", "ABRT", "RTMAX")
    box.write("listen.py", f"""
import signal
wanted = [signal.Signals["SIG" + name] for name in {names}]
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
for _ in wanted:
    print(signal.Signals(signal.sigwait(wanted)).name, flush=True)
raise SystemExit(7)
""")
    process = start(box, "exec python3 listen.py")
    for name in names:
        process.send_signal(signal.Signals["SIG" + name])
        assert read_until(process.stdout, b"\n") == f"SIG{name}\n".encode()
    assert process.wait(20) == 7


def test_stop_and_continue_reach_the_command(box):
    process = box.spawn(["berm", "run", "cat"], stdin=PIPE, stdout=PIPE, preexec_fn=os.setpgrp)
    command = descendant_named(process.pid, "cat")
    process.send_signal(signal.SIGTSTP)
    wait_until(lambda: state_of(process.pid) == state_of(command) == "T", "both to stop")
    process.send_signal(signal.SIGCONT)
    assert process.communicate(b"awake", 20)[0] == b"awake"


def test_ignored_and_blocked_signals_are_inherited(box):
    show = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
    seen = set()
    for wrapper in (["env"], ["nohup"], ["env", "--ignore-signal=CHLD,PIPE,INT", "--block-signal=USR1,TERM"]):
        native = box.host([*wrapper, *show], check=True).stdout
        assert box.host([*wrapper, "berm", "run", *show], check=True).stdout == native
        seen.add(native)
    assert len(seen) == 3


def test_nohup_outlives_a_hangup(box):
    process = box.spawn(["nohup", "berm", "run", "cat"], stdin=PIPE, stdout=PIPE)
    descendant_named(process.pid, "cat")
    process.send_signal(signal.SIGHUP)
    assert (process.communicate(b"alive", 20)[0], process.returncode) == (b"alive", 0)


def test_arguments_arrive_unchanged(box):
    words = ["", "a b", "--help", "--", "\n", "'\"\\$x*", os.fsdecode(b"\xff\xfe"), *["x" * 100_000] * 10,
             *map(str, range(20_000)), ""]
    result = box.run(["printf", r"%s\0", *words], text=False)
    assert result.stdout.split(b"\0")[:-1] == [os.fsencode(word) for word in words]


def test_umask_limits_and_niceness_are_kept(box):
    setup = 'umask 027; ulimit -Sn 200; ulimit -Ss 4096; ulimit -t 500; exec nice -n 3 "$@"'
    show = ["sh", "-c", "umask; nice; grep -v processes /proc/self/limits"]  # that one is --pids
    native = box.host(["sh", "-c", setup, "-", *show], check=True).stdout
    assert native.startswith("0027\n")
    assert box.host(["sh", "-c", setup, "-", "berm", "run", *show]).stdout == native


def test_a_signal_during_start_up_ends_the_run_cleanly(box):
    box.run("true", check=True)
    for _ in range(10):
        process = box.spawn(["berm", "run", "sleep", "600"], stderr=PIPE)
        while not run_folders(box):  # too brief a moment to sleep through
            assert process.poll() is None
        process.terminate()
        assert (process.communicate(timeout=20)[1], process.returncode) == (b"", -signal.SIGTERM)
        assert not run_folders(box)


def test_sigkill_during_start_up_leaves_no_process(box):
    for _ in range(10):
        earlier = set(run_folders(box))
        process = box.spawn(["berm", "run", "sleep", "600"], stdout=PIPE)
        while not descendants(process.pid) and set(run_folders(box)) <= earlier:
            assert process.poll() is None
        started = descendants(process.pid)
        process.kill()
        assert process.communicate(timeout=5)[0] == b""  # the pipe ends when its last holder does
        wait_until(lambda: all(state_of(pid) == "Z" for pid in started), "the sandbox to end")


@pytest.mark.parametrize("ending", ["exit", "SIGTERM", "SIGKILL"])
def test_nothing_survives_the_run(box, ending):
    process = start(box, STRAGGLERS)
    inside = [pid for pid in descendants(process.pid) if state_of(pid) != "Z"]
    assert len(inside) >= 5
    if ending == "exit":
        process.stdin.close()
    else:
        process.send_signal(signal.Signals[ending])
    process.wait(20)
    if ending == "SIGKILL":
        wait_until(lambda: all(state_of(pid) == "Z" for pid in inside), "the sandbox to end")
    assert {state_of(pid) for pid in inside} == {"Z"}


def test_stragglers_survive_without_berm(user_box):
    process = user_box.spawn("setsid sleep 600 >&- & echo $!", stdout=PIPE)
    straggler = int(process.communicate(timeout=20)[0])
    assert state_of(straggler) != "Z"
    os.kill(straggler, signal.SIGKILL)


def test_the_next_run_removes_a_killed_runs_files(box):
    def left_files():
        return list((box.home / ".local/state").rglob("left"))

    script = "mkdir -p /tmp/a/b; echo x > /tmp/a/b/left; chmod 0 /tmp/a/b /tmp/a; echo ready; read line"
    living, killed = start(box, script), start(box, script)
    inside = descendants(killed.pid)
    killed.kill()
    killed.wait()
    wait_until(lambda: all(state_of(pid) == "Z" for pid in inside), "the sandbox to end")
    assert len(left_files()) == 2
    assert box.run("true").stderr == ""
    assert len(left_files()) == 1
    living.communicate(b"\n", 20)
    assert (living.returncode, left_files()) == (0, [])
