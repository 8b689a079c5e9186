"""stdin, stdout and stderr when they are files, pipes and sockets."""
import hashlib
import os
import random
import signal
import socket
from subprocess import PIPE, STDOUT

import pytest

from harness.terminal import descendant_named, descendants, read_until, stat_of, wait_until
from workstation import accounts

NOISE = random.Random(1).randbytes(24 << 20)
BERM = "berm run --"


def digest(data):
    return hashlib.sha1(data).hexdigest()


def bash(box, script, wrapper, **options):
    return box.host(["bash", "-c", script.replace("RUN", wrapper)], **options)


def same_as_native(box, script):
    """RUN in the script stands for berm, and then for nothing. Returns the output."""
    native, sandboxed = bash(box, script, "env"), bash(box, script, BERM)
    assert (sandboxed.stdout, sandboxed.stderr, sandboxed.returncode) == \
        (native.stdout, native.stderr, native.returncode)
    return native.stdout


def test_binary_data_passes_through_pipes(box):
    result = box.run(["tee", "/dev/stderr"], input=NOISE, text=False)
    assert digest(result.stdout) == digest(result.stderr) == digest(NOISE)


def test_binary_data_passes_between_files(box):
    box.write("../in", NOISE)
    bash(box, "RUN cat < ../in > ../out; echo more | RUN cat >> ../out", BERM, check=True)
    assert digest((box.home / "out").read_bytes()) == digest(NOISE + b"more\n")


def test_one_socket_serves_as_stdin_and_stdout(box):
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            process = box.spawn(["berm", "run", "sha1sum"], stdin=theirs, stdout=theirs)
        ours.settimeout(20)
        ours.sendall(NOISE)
        ours.shutdown(socket.SHUT_WR)
        assert read_until(ours, b"\n").split()[0].decode() == digest(NOISE)
    assert process.wait(20) == 0


def test_empty_stdin_ends_at_once(box):
    assert same_as_native(box, "RUN wc -c </dev/null; true | RUN wc -c; RUN stat -Lc %F /dev/stdin </dev/null") == \
        "0\n0\ncharacter special file\n"


def test_closed_streams_read_and_write_as_null(box):
    assert bash(box, "RUN wc -c <&-; RUN sh -c 'echo a; echo b >&2; exit 3' >&- 2>&-; echo $?", BERM).stdout == "0\n3\n"


@pytest.mark.parametrize("feed", ["seq 6 | LOOP", "seq 6 > lines; LOOP < lines"], ids=["pipe", "file"])
def test_a_loop_keeps_the_lines_that_the_command_did_not_read(box, feed):
    loop = "while read a; do RUN echo $a; RUN sh -c 'read b; echo inner $b'; done"
    assert same_as_native(box, feed.replace("LOOP", loop)) == "1\ninner 2\n3\ninner 4\n5\ninner 6\n"


def test_unread_input_stays_in_a_socket_or_a_large_file(box):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"one\ntwo\n")
        assert box.run("read a; echo $a", stdin=theirs).stdout == "one\n"
        assert theirs.recv(99, socket.MSG_DONTWAIT) == b"two\n"
    box.write("large", NOISE[:1 << 20])
    script = "{ RUN head -c 300001 | wc -c; cat | wc -c; } < large"
    assert same_as_native(box, script) == "300001\n748575\n"


def test_an_open_stdin_does_not_keep_berm_waiting(box):
    assert box.spawn(["berm", "run", "true"], stdin=PIPE).wait(20) == 0


def test_a_reader_that_leaves_causes_sigpipe(box):
    assert same_as_native(box, "RUN yes | head -1; echo ${PIPESTATUS[0]}") == "y\n141\n"
    assert same_as_native(box, "yes | RUN head -1; echo ${PIPESTATUS[0]}") == "y\n141\n"
    assert same_as_native(box, "trap '' PIPE; RUN yes | head -1; echo ${PIPESTATUS[0]}") == "y\n1\n"


def test_closing_stdout_ends_it_for_the_reader(box):
    process = box.spawn(["berm", "run", "sh", "-c", "echo last; exec >&-; read line"], stdin=PIPE, stdout=PIPE)
    assert box.host(["cat"], stdin=process.stdout, timeout=20).stdout == "last\n"
    assert process.poll() is None


def test_joined_streams_keep_their_order(box):
    script = "for i in $(seq 500); do echo out $i; echo err $i >&2; done"
    assert box.run(script, stderr=STDOUT).stdout == box.host(script, stderr=STDOUT).stdout
    assert same_as_native(box, f"RUN sh -c '{script}' > log 2>&1; cat log").startswith("out 1\nerr 1\nout 2\n")


def test_streams_can_be_opened_by_name(box):
    script = "RUN sh -ec 'cat /dev/stdin > /dev/stdout; echo err > /dev/stderr; cat <&0 >> /dev/fd/1'"
    assert same_as_native(box, f"echo in | {script}") == "in\n"
    assert same_as_native(box, f"echo in > ../in; {script} < ../in | head -1") == "in\n"
    assert same_as_native(box, f"{script} </dev/null >/dev/null 2>&1; echo $?") == "0\n"


def start_unread(box):
    """A run whose command has ended with more output than the reader's pipe holds."""
    box.write("data", NOISE[:100_000])
    process = box.spawn(["berm", "run", "sh", "-c", "cat data; echo written >&2; exit 3"], stdout=PIPE, stderr=PIPE)
    read_until(process.stderr, b"written\n")
    wait_until(lambda: not descendants(process.pid), "the sandbox to end")
    return process


def test_a_slow_reader_loses_nothing(box):
    process = start_unread(box)
    assert (process.communicate(timeout=20)[0], process.returncode) == (NOISE[:100_000], 3)


def test_waiting_for_a_slow_reader_can_be_interrupted(box):
    process = start_unread(box)
    process.terminate()
    assert process.wait(20) == -signal.SIGTERM


def test_a_stuck_reader_does_not_hold_up_signals(box):
    process = box.spawn(["berm", "run", "yes"], stdout=PIPE)
    read_until(process.stdout, b"y\n")
    process.terminate()
    assert process.wait(20) == -signal.SIGTERM


def test_many_small_writes_fit_an_unread_pipe(box):
    process = box.spawn(["berm", "run", "sh", "-c", "for i in $(seq 100); do /bin/echo $i; done"], stdout=PIPE)
    assert process.wait(20) == 0
    assert len(process.stdout.readlines()) == 100


@pytest.mark.parametrize("command", ["echo lost", "yes"])
def test_a_full_device_is_an_error(box, command):
    assert bash(box, f"RUN {command} > /dev/full", "env").returncode == 1
    result = bash(box, f"RUN {command} > /dev/full", BERM)
    assert result.returncode == 125
    assert "cannot write the command's output: No space left on device" in result.stderr


def test_a_file_given_as_stdin_cannot_be_changed(box):
    script = "RUN sh -c 'head -1; chmod 666 /proc/self/fd/0; echo changed > /proc/self/fd/0' < ../given"
    for wrapper, after in (("env", ("changed\n", 0o666)), (BERM, ("kept\n", 0o644))):
        given = box.write("../given", "kept\n")
        assert bash(box, script, wrapper).stdout == "kept\n"
        assert (given.read_text(), given.stat().st_mode & 0o777) == after


def test_a_file_given_as_stdout_cannot_be_read_or_emptied(box):
    script = "RUN sh -c 'dd if=/dev/fd/3 iflag=nonblock count=1 3>&1 >&2; echo new > /proc/self/fd/1' >> ../log"
    for wrapper, leaks, after in (("env", True, "new\n"), (BERM, False, "CANARY\nnew\n")):
        log = box.write("../log", "CANARY\n")
        assert ("CANARY" in bash(box, script, wrapper).stderr, log.read_text()) == (leaks, after)


def test_the_stdin_pipe_cannot_be_written_to(box):
    script = "echo first | { RUN sh -c 'read a; echo injected > /proc/self/fd/0 && echo ran'; cat; }"
    assert bash(box, script, "env").stdout == "ran\ninjected\n"
    assert bash(box, script, BERM).stdout in ("ran\n", "ran\nfirst\n")  # the line may be counted as unread


def test_a_file_given_as_stdin_cannot_be_rewound(box):
    box.write("../lines", "first\nsecond\n")
    box.write("rewind.py", """
import contextlib, os
with contextlib.suppress(OSError):
    os.lseek(0, 0, os.SEEK_SET)
    raise SystemExit
os.write(os.open("/proc/self/fd/0", os.O_WRONLY), b"first\\n")
""")
    script = "{ read a; RUN python3 rewind.py && cat; } < ../lines"
    assert bash(box, script, "env").stdout == "first\nsecond\n"
    assert bash(box, script, BERM).stdout == "second\n"


def test_other_descriptors_are_closed(box):
    script = "exec 3<~/.netrc 200<~/.netrc 7<~; RUN bash -c 'cat <&3; cat <&200; cat /dev/fd/7/.netrc; ls /dev/fd/'"
    assert bash(box, script, "env").stdout.count("CANARY") == 3
    assert bash(box, script, BERM).stdout.split() == ["0", "1", "2", "3"]  # the last is ls's own


@pytest.mark.skipif(not accounts.has_real_root(), reason="only root can look into berm's processes")
def test_nothing_inside_holds_an_inherited_descriptor(box):
    with open(box.home / ".netrc") as inherited:
        process = box.spawn(["berm", "run", "cat"], stdin=PIPE, stdout=PIPE, pass_fds=[inherited.fileno()])
    os.write(process.stdin.fileno(), b"settled")
    read_until(process.stdout, b"settled")

    def holds_it(pid):
        return any(os.path.realpath(entry.path) == inherited.name for entry in os.scandir(f"/proc/{pid}/fd"))

    assert holds_it(process.pid)
    command = descendant_named(process.pid, "cat")
    init = int(stat_of(command)[1])
    assert not holds_it(command) and not holds_it(init)
