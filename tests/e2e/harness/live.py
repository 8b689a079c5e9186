"""Driving a --live run step by step."""
import contextlib
import re
import subprocess
import time

from workstation import layout

from .checks import FIXTURES, output

LISTENER_TAKEN = ["/usr/bin/python3", FIXTURES / "listener_taken.py"]
NO_INOTIFY = ["/usr/bin/python3", FIXTURES / "without.py", "inotify_init1"]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def held_in(result):
    """The ID in the closing message."""
    found = re.search(r"look: berm diff (\w+)", result.stderr)
    assert found, result.stderr
    return found[1]


def waiting(box, *run):
    return output(box.berm("diff", "--stat", *run))


def status(box):
    return output(box.host("git status --porcelain"))


class Shell:
    """A shell in a live sandbox, which sleeps between the lines that it is given."""

    def __init__(self, box, *flags, wrapper=()):
        self.process = box.spawn([*wrapper, layout.BERM, "run", "--live", *flags, "--", "sh"], text=True,
                                 stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.run("true")

    def run(self, line):
        """Gives the exit status, and keeps the output in `printed`."""
        self.process.stdin.write(f"{{ {line}\n}} 2>&1; echo \"\nstatus:$?\"\n")
        self.process.stdin.flush()
        self.printed = ""
        while not (reply := self.process.stdout.readline()).startswith("status:"):
            assert reply, self.process.stderr.read()
            self.printed += reply
        return int(reply.removeprefix("status:"))

    def keep_busy(self):
        """From now on, berm cannot tell the host's writes by the sandbox being asleep."""
        self.run("nice -n 19 sh -c 'while :; do :; done' >/dev/null 2>&1 &")

    def sees_mount(self, path):
        with open(f"/proc/{self.process.pid}/task/{self.process.pid}/children") as children:
            for child in children.read().split():
                # The child that makes the mount ends at once, and then has no mount table.
                with contextlib.suppress(OSError), open(f"/proc/{child}/mountinfo") as mounts:
                    if f" {path} " in mounts.read():
                        return True
        return False

    def end(self):
        stdout, stderr = self.process.communicate("exit 0\n", timeout=60)
        return subprocess.CompletedProcess(self.process.args, self.process.returncode, stdout, stderr)
