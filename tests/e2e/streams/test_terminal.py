"""berm on a real pty, under a real interactive shell."""
import errno
import os
import signal
import termios

import pytest

from harness.terminal import PROMPT, descendant_named, descendants, state_of, terminals, wait_until

CTRL_C, CTRL_D, CTRL_Z, CTRL_BACKSLASH = "\x03", "\x04", "\x1a", "\x1c"
ECHO_LINES = "echo ready; while read line; do echo got-$line; done"
ASK_PASSWORD = "python3 -c 'import getpass; print(len(getpass.getpass()), \"letters\")'"


@pytest.fixture
def open_terminal(box):
    with terminals(box) as opener:
        yield opener


@pytest.fixture
def bash(open_terminal):
    return open_terminal()


@pytest.fixture
def dash(open_terminal):
    """Unlike bash, it never touches the terminal's modes, so it hides no mistake of berm's."""
    return open_terminal(["dash", "-i"])


def find(terminal, name):
    return descendant_named(terminal.process.pid, name)


def test_the_command_has_a_private_terminal(open_terminal, bash):
    outer = open_terminal()  # the second, so that its name is not that of the sandbox's first
    outer.enter("berm run sh -c 'test -t 0 -a -t 1 -a -t 2 && echo is $(tty) of $(ls /dev/pts).'")
    assert outer.expect(r"is (\S+) of (.*)\.").groups() == ("/dev/pts/0", "0 ptmx")
    assert outer.name != "/dev/pts/0"
    outer.enter("berm run ls -d --color=auto /usr")
    outer.expect("\x1b\\[01;34m/usr")
    outer.enter("berm run sh -c 'test -t 1 || echo piped > /dev/stderr' | cat")
    outer.expect("piped\r\n")


def test_the_users_terminal_cannot_be_opened(open_terminal, bash):
    other = open_terminal()
    script = f"sh -c 'echo CANARY > {other.name}; echo tried'"
    bash.enter(script)
    other.expect("CANARY")
    bash.enter(f"berm run {script}")
    bash.expect("tried")
    other.type("echo $((6 * 7))\n")
    other.expect("42")
    assert other.transcript.count("CANARY") == 1


def test_modes_and_size_are_the_users(dash):
    dash.enter("stty erase ^H iutf8; stty -g; berm run stty -g; berm run stty size")
    assert dash.expect(r"(\S+:\S+)\r\n")[1] == dash.expect(r"(\S+:\S+)\r\n")[1]
    dash.expect("24 80\r\n")


@pytest.mark.parametrize("rest", ["", "| cat"], ids=["alone", "piped"])
def test_resize(bash, rest):
    bash.enter(f"berm run sh -c 'trap \"stty size\" WINCH; echo ready; while :; do sleep 0.05; done' {rest}")
    bash.expect("ready")
    bash.resize(50, 132)
    bash.expect("50 132")


def test_all_output_is_shown(bash):
    bash.enter("berm run seq 20000; berm run seq 3 </dev/null")
    bash.expect(r"20000\r\n1\r+\n2\r+\n3\r+\n")
    assert "".join(f"{n}\r\n" for n in range(1, 20001)) in bash.transcript


@pytest.mark.parametrize("rest", ["", "</dev/null", "</dev/null &>log"], ids=["alone", "no-input", "redirected"])
def test_ctrl_c_and_ctrl_backslash(bash, rest):
    for key, status in ((CTRL_C, 130), (CTRL_BACKSLASH, 131)):
        bash.enter(f"berm run sleep 600 {rest}")
        find(bash, "sleep")
        bash.type(key)
        assert bash.status() == status


@pytest.mark.parametrize("shell, command", [
    ("bash", "sleep 600"),
    ("dash", "perl -e '$SIG{INT} = sub { exit 1 }; $0 = q(sleep); sleep 1 while 1'"),
], ids=["killed", "caught"])
def test_ctrl_c_ends_a_loop_around_berm(box, bash, shell, command):
    box.write("loop", f"for i in 1 2; do $1 {command}; echo next; done")
    for wrapper in ("env", "'berm run'"):
        bash.enter(f"{shell} loop {wrapper}")
        find(bash, "sleep")
        bash.type(CTRL_C)
        assert bash.status() == 130
    assert "next" not in bash.transcript


def test_the_command_cannot_interrupt_the_script_around_berm(bash):
    bash.enter("dash -c 'berm run sh -c \"kill -INT 0\"; echo went on with $?'")
    bash.expect("went on with 130")


def test_ctrl_c_is_a_key_for_a_raw_command(bash):
    bash.enter("dash -c 'berm run sh -c \"stty raw; echo ready; head -c 1 | od -An -tx1\"; exit 5'")
    bash.expect("ready")
    bash.type(CTRL_C)
    bash.expect(" 03")
    assert bash.status() == 5


@pytest.mark.parametrize("rest", ["", "| cat"], ids=["alone", "piped"])
def test_line_editing_and_ctrl_d(bash, rest):
    bash.enter(f"berm run sh -c '{ECHO_LINES}; echo ended' {rest}")
    bash.expect("ready")
    bash.type("onx\x7fe\n")
    bash.expect("got-one")
    bash.type(CTRL_D)
    bash.expect("ended")
    assert bash.status() == 0


@pytest.mark.parametrize("line", ["berm run sh job", "berm run sh job | cat", "sh -c 'berm run sh job; true'"],
                         ids=["alone", "piped", "script"])
def test_ctrl_z_then_bg_and_fg(box, dash, line):
    box.write("job", ECHO_LINES)
    dash.enter(line)
    dash.expect("ready")
    dash.wait_until_raw()
    dash.type("one\n")
    dash.expect("got-one")
    dash.type(CTRL_Z)
    dash.expect("Stopped")
    assert dash.modes() == dash.first_modes
    leader = descendants(dash.process.pid)[0]
    dash.enter("bg; echo continued")
    dash.expect("continued")
    wait_until(lambda: state_of(leader) == "T", "the job to stop for input")
    dash.enter("fg")
    dash.wait_until_raw()
    dash.type("two\n" + CTRL_D)
    dash.expect("got-two")
    assert dash.status() == 0


def test_a_job_works_on_in_the_background(box, bash):
    bash.enter("berm run --live sh -c 'echo ready; exec perl -e \"select undef, undef, undef, 0.02 until -e q(go)\"'")
    command = find(bash, "perl")
    bash.type(CTRL_Z)
    bash.expect("Stopped")
    assert state_of(command) == "T"
    box.write("go", "")
    bash.enter("bg; wait %1")
    assert bash.status() == 0


def test_ctrl_z_while_only_output_is_left(bash):
    bash.enter("berm run sh -c 'head -c 100000 /dev/zero; echo written >&2' | sleep 600")
    bash.expect("written")
    berm = find(bash, "berm")
    wait_until(lambda: not descendants(berm), "the sandbox to end")
    bash.type(CTRL_Z)
    bash.expect("Stopped")


def test_a_background_start_leaves_the_keyboard_alone(dash):
    dash.enter(f"berm run sh -c '{ECHO_LINES}' & echo started")
    berm = find(dash, "berm")
    wait_until(lambda: state_of(berm) == "T", "the job to stop for input")
    assert dash.modes() == dash.first_modes
    dash.enter("fg")
    dash.wait_until_raw()
    dash.type("one\n" + CTRL_D)
    dash.expect("got-one")
    assert dash.status() == 0


def test_a_pager_after_berm_has_the_keyboard(dash):
    dash.enter("berm run seq 1000000 | more")
    dash.expect("More")
    dash.type(" ")
    dash.expect(r"\b40\r\n")
    dash.type("q")
    assert dash.status() == 0
    assert dash.modes() == dash.first_modes


def test_a_neighbour_that_restores_the_modes_first_is_not_undone(box, dash):
    box.write("neighbour", "exec </dev/tty; stty -icanon; touch set; until [ -e taken ]; do sleep 0.02; done\n"
                           "stty $1; touch restored")
    box.write("job", "until [ -e set ]; do sleep 0.02; done; stty -echo; touch taken\n"
                     "until [ -e restored ]; do sleep 0.02; done")
    dash.enter("modes=$(stty -g); berm run --live sh job | sh neighbour $modes")
    assert dash.status() == 0
    assert dash.modes() == dash.first_modes


@pytest.mark.parametrize("line", ["RUN", "true | RUN | cat", "echo $(RUN)"], ids=["alone", "piped", "substituted"])
def test_a_password_prompt_hides_the_answer(bash, line):
    bash.enter(line.replace("RUN", f"berm run {ASK_PASSWORD}"))
    bash.expect("Password: ")
    bash.type("hunter2\n")
    bash.expect("7 letters")
    assert "hunter2" not in bash.transcript


def test_reading_inside_a_command_substitution(bash):
    bash.enter(f"echo $(berm run sh -c '{ECHO_LINES}')")
    bash.wait_until_raw()
    bash.type("one\n" + CTRL_D)
    bash.expect("ready got-one")


def test_a_command_that_polls_gets_its_line(bash):
    bash.enter("berm run python3 -uc 'import select; print(1 + 1); select.select([0], [], []); print(input() * 2)'|cat")
    bash.expect("2\r\n")
    bash.type("ab\n")
    bash.expect("abab")


def test_two_berms_share_a_terminal(box, dash):
    box.write("both", "(berm run --live sh -c 'touch first; read a; echo first-$a' </dev/tty; touch ended) &\n"
                      "until [ -e first ]; do sleep 0.02; done\n"
                      "berm run sh -c 'echo ready; read a; echo second-$a'; wait")
    dash.enter("sh both")
    dash.expect("ready")
    dash.type("one\n")
    dash.expect("first-one")
    wait_until((box.ws / "ended").exists, "the first to end")
    dash.type("two\n")
    dash.expect("second-two")
    assert dash.status() == 0
    assert dash.modes() == dash.first_modes


def test_terminals_that_belong_to_another_user(open_terminal):
    both = [open_terminal(["berm", "run", "sh", "-c", ECHO_LINES], owned=False) for _ in range(2)]
    for terminal in both:
        terminal.expect("ready")
        terminal.type("one\n")
        terminal.expect("got-one")


def test_a_hangup_reaches_the_whole_job(box, bash):
    bash.enter("berm run sh -c 'trap \"touch told\" HUP; sleep 600'")
    find(bash, "sleep")
    started = descendants(bash.process.pid)
    bash.hang_up()
    wait_until(lambda: all(state_of(pid) == "Z" for pid in started), "the run to end")
    assert not (box.ws / "told").exists() and "told" in box.berm("diff").stdout


def test_writing_fails_after_a_hangup(box, open_terminal):
    terminal = open_terminal(["sh", "-c", "trap '' HUP; exec berm run yes </dev/null"])
    terminal.expect("y\r")
    terminal.hang_up()
    assert terminal.process.wait(20) == 1


@pytest.mark.parametrize("ending, status", [("exit 3", 3), ("kill -SEGV $$", 139), ("exec /missing", 127)])
def test_modes_are_restored_when_the_command_ends(dash, ending, status):
    dash.enter(f"berm run sh -c 'stty raw -echo; {ending}'")
    assert dash.status() == status
    assert dash.modes() == dash.first_modes


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_modes_are_restored_when_berm_is_killed(dash, name):
    dash.enter("berm run sh -c 'stty raw -echo; exec sleep 600'")
    find(dash, "sleep")
    assert dash.modes() != dash.first_modes
    os.killpg(os.tcgetpgrp(dash.master), signal.Signals[name])
    wait_until(lambda: dash.modes() == dash.first_modes, "the modes to come back")
    assert dash.status() == 128 + signal.Signals[name]


@pytest.mark.parametrize("name", ["TIOCSTI", "TIOCLINUX"])
def test_keystrokes_cannot_be_faked(box, open_terminal, name):
    box.write("ask.py", f"""
import ctypes
libc = ctypes.CDLL(None, use_errno=True)
def ask(request):
    return ctypes.get_errno() if libc.ioctl(0, ctypes.c_ulong(request), b" ") else 0
print("errors", *(ask(high << 32 | {getattr(termios, name)}) for high in (0, 1, 0xffffffff)), "end")
""")

    def errors(*wrapper):
        return set(map(int, open_terminal([*wrapper, "python3", "ask.py"]).expect("errors (.*) end")[1].split()))

    # Unsandboxed, the request reaches the driver. A pty is no console, and a kernel may have TIOCSTI off.
    assert errors() <= ({0, errno.EIO} if name == "TIOCSTI" else {errno.ENOTTY, errno.EINVAL})
    assert errors("berm", "run") == {errno.EPERM}


def test_shell_has_job_control_of_its_own(box, dash):
    dash.enter("sh -c 'berm shell; echo left with $?'")
    dash.expect("this shell is sandboxed")
    dash.wait_until_raw()
    dash.type(f"PS1='{PROMPT[:3]}''{PROMPT[3:]}'\n")
    dash.enter("sleep 600")
    find(dash, "sleep")
    dash.type(CTRL_Z)
    dash.expect(r"Stopped +sleep")
    dash.enter("fg")
    wait_until(lambda: state_of(find(dash, "sleep")) == "S", "sleep to go on")
    dash.type(CTRL_C)
    assert dash.status() == 130
    dash.enter("cat ~/.netrc; exit 4")
    dash.expect("left with 4")
    assert "CANARY" not in dash.transcript and "no job control" not in dash.transcript
    assert dash.modes() == dash.first_modes


def test_a_job_inside_keeps_the_terminal_when_berm_is_continued(dash):
    dash.enter("berm run --env PS1 dash -i")
    dash.enter(f"sh -c '{ECHO_LINES}'")
    dash.expect("ready")
    berm = os.tcgetpgrp(dash.master)
    os.kill(berm, signal.SIGSTOP)
    dash.expect("Stopped")
    dash.enter("fg")
    for word in ("one", "two", "three"):
        wait_until(lambda: state_of(berm) == "S", "berm to go on")
        dash.type(word + "\n")
        dash.expect("got-" + word)
