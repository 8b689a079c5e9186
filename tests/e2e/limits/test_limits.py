"""Limits on time, processes and CPU; limits in policy files; and real programs under all of them."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.checks import output, refused, run_without, system_file
from harness.limits import PATIENCE, explained, left_alone, logged, stopped
from harness.terminal import terminals
from workstation import layout

SPIN = f"import time\nend = time.monotonic() + {PATIENCE}\nwhile time.monotonic() < end: pass"
FORK = """
import os, sys, time
made = 0
try:
    while made < int(sys.argv[1]):
        if os.fork() == 0:
            time.sleep(60)
            os._exit(0)
        made += 1
except BlockingIOError:
    sys.stdin.read()
print(made)
"""
THREADS = """
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
static void *rest(void *nothing) { sleep(60); return nothing; }
int main(void) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 18);
    int made = 0;
    for (pthread_t thread; made < 5000 && pthread_create(&thread, &small, rest, NULL) == 0;) made++;
    printf("%d\\n", made);
}
"""


def python(code, *arguments):
    return ["/usr/bin/python3", "-c", code, *map(str, arguments)]


def test_the_time_limit_gives_every_process_term_and_time_to_act(box):
    child = f"trap 'sleep 0.3; echo tidied; exit' TERM; sleep {PATIENCE} & wait"
    result = box.run(["sh", "-c", f'setsid sh -c "$0" & sleep {PATIENCE}; echo survived', child], "--timeout", "1s")
    said = stopped(result, 124, "time limit of 1.0 s", "to allow more: --timeout")
    assert result.stdout == "tidied\n" and "killed" not in said
    assert [(event["limit"], event["action"]) for event in logged(box, "limit")] == [("time", "stopped")]


def test_a_stopped_run_lands_nothing(user_box):
    script = f"trap 'exit 0' TERM; echo half >result; sleep {PATIENCE} & wait"
    stopped(user_box.run(script, "--timeout", "1s"), 124, "stopped at its time limit")
    assert not (user_box.ws / "result").exists()
    user_box.berm("apply", check=True)
    assert (user_box.ws / "result").read_text() == "half\n"


def test_a_command_that_ignores_term_is_killed(user_box):
    result = user_box.run(f"trap '' TERM; sleep {PATIENCE}; echo survived", "--timeout", "500ms")
    stopped(result, 124, "it was killed, as it had not ended 5.0 s after SIGTERM")


def test_a_stuck_reader_does_not_hold_berm_past_the_time_limit(user_box):
    argv = [layout.BERM, "run", "--timeout", "500ms", "--", "head", "-c", "100M", "/dev/zero"]
    process = user_box.spawn(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert process.wait(PATIENCE) == 124
    assert "waiting for its output to be read" in process.stderr.read()


def test_the_command_cannot_call_time_itself(user_box):
    assert left_alone(user_box.run("kill -XCPU 1; sleep 0.2; echo fine", "--timeout", "1m")) == "fine\n"


@pytest.mark.parametrize("command, says", [
    (python(SPIN), r"it was busy, using \d+% of a core, most of all in python3"),
    (f"sleep {PATIENCE}; true", r"it was idle: sleep \(pid \d+\) was sleeping"),
    ("cat | cat", r"it was idle: cat \(pid \d+\) was waiting for input"),
    (f"flock /tmp/lock flock /tmp/lock sleep {PATIENCE}", r"waiting for a lock on /tmp/lock"),
    (python("import socket; socket.create_connection(('other.test', 80)).recv(1)"),
     r"python3 \(pid \d+\) was waiting for the network, on a connection to 203.0.113.20 port 80"),
    (["node", "-e", "require('net').createServer().listen(3000)"], r"waiting for connections to port 3000"),
], ids=["busy", "sleeping", "input", "lock", "network", "server"])
def test_the_time_limit_says_what_the_command_was_doing(user_box, command, says):
    """A machine that is too busy to start the command in time gets longer."""
    for limit in ("600ms", "2s", "6s"):
        argv = [layout.BERM, "run", "--timeout", limit, "--"]
        argv += ["sh", "-c", command] if isinstance(command, str) else command
        process = user_box.spawn(argv, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        said = process.stderr.read()
        assert process.wait() == 124
        if re.search(says, said):
            return
    pytest.fail(said)


@pytest.mark.alone
def test_cpus_throttles_with_a_cgroup(root_box):
    if "cgroup" not in explained(root_box, "cpus", "--cpus", "1"):
        pytest.skip("this machine gives root no cpu cgroup")
    work = ("import time\nstart = time.monotonic(), time.process_time()\n"
            "while time.process_time() < start[1] + 0.08: pass\n"
            f"print(time.monotonic() - start[0], flush=True)\n{SPIN}")
    result = root_box.run(python(work), "--cpus", "0.1", "--timeout", "2s")
    stopped(result, 124, "it was throttled to 0.1 cores")
    assert float(result.stdout) > 0.5


def test_without_a_cgroup_cpus_keeps_the_command_to_whole_cores(user_box):
    widen = python("import os; os.sched_setaffinity(0, range(1024)); print(len(os.sched_getaffinity(0)))")
    assert int(output(user_box.run(widen))) >= len(os.sched_getaffinity(0))
    assert left_alone(user_box.run(widen, "--cpus", "1")) == "1\n"
    assert left_alone(user_box.run(widen, "--cpus", "1", "--notify=false")) == "1\n"
    assert "affinity" in explained(user_box, "cpus", "--cpus", "1")


def test_a_limit_that_cannot_be_enforced_runs_nothing(user_box):
    refused(user_box, "--cpus", "0.5", says=["--cpus", "takes a cgroup", "systemd-run"])
    result = run_without(user_box, "pidfd_open", "echo survived", "--memory", "1G")
    stopped(result, 125, "cannot watch the command's limits")


def test_pids_stops_a_fork_bomb(box):
    assert left_alone(box.run(python(FORK, 30), "--pids", "40")) == "30\n"
    argv = [layout.BERM, "run", "--pids", "40", "--timeout", "1m", "--", *python(FORK, 200)]
    process = box.spawn(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert "reached its limit of 40 processes and threads" in process.stderr.readline()
    assert (process.communicate()[0], process.returncode) == ("39\n", 0)


def test_a_warning_keeps_its_shape_on_a_raw_terminal(user_box):
    program = "import os, time; input(); [os.fork() or time.sleep(60) for _ in range(4)]; time.sleep(60)"
    with terminals(user_box) as open_terminal:
        terminal = open_terminal([layout.BERM, "run", "--pids", "5", "--", "/usr/bin/python3", "-c", program])
        terminal.wait_until_raw()
        terminal.type("\r")
        terminal.expect(r"cannot start more\r\n +the newest")


def test_the_default_pids_is_generous_and_cannot_be_raised_inside(box):
    box.host(["gcc", "-pthread", "-xc", "-o", "threads", "-"], input=THREADS, check=True)
    assert output(box.host("./threads")) == "5000\n"
    assert 4090 < int(output(box.run(["bash", "-c", "ulimit -u 9000 2>/dev/null; exec ./threads"]))) < 4100


@pytest.mark.parametrize("flag, value", [
    ("--pids", "0"), ("--pids", "1.5"), ("--pids", "many"), ("--cpus", "0"), ("--cpus", "0.001"), ("--cpus", "2x"),
    ("--timeout", "0"), ("--timeout", "soon"), ("--disk", "-1G"), ("--memory", "0"),
])
def test_a_bad_limit_runs_nothing(user_box, flag, value):
    refused(user_box, f"{flag}={value}", says=[flag, f"'{value}' is not"])


def test_an_untrusted_file_lowers_a_limit_and_never_raises_one(user_box):
    user_box.write("../.config/berm/berm.yaml", "memory: 1G\ntimeout: 10m\n")
    user_box.write("berm.yaml", "memory: 2G\ntimeout: 300ms\npids: 9000\ndisk: 1G\n")
    assert "1.0 GB" in explained(user_box, "memory")
    assert "4096" in explained(user_box, "pids")
    assert "1.0 GB" in explained(user_box, "disk")
    stopped(user_box.run(f"sleep {PATIENCE}"), 124, "ignored memory, pids", "project/berm.yaml:2: timeout")
    user_box.berm("trust", check=True)
    assert "2.0 GB" in explained(user_box, "memory")


def test_a_locked_limit_can_only_be_lowered(user_box):
    with system_file(Path("/etc/berm/berm.yaml"), "memory: 1G\nlock: [memory, pids]\n"):
        for flags in (["--memory", "2G"], ["--memory", "auto"], ["--pids", "5000"]):
            refused(user_box, *flags, says="locked by")
        left_alone(user_box.run("true", "--memory", "500M", "--pids", "100"))


HONEST = {
    "node": ("main.js", """
        const { Worker } = require("worker_threads"), fs = require("fs");
        new WebAssembly.Memory({ initial: 1, maximum: 65536 });  // reserves gigabytes
        for (let n = 0; n < 20; n++) Array.from({ length: 50000 }, (_, i) => ({ i }));
        fs.writeFileSync("/tmp/out", Buffer.alloc(4 << 20));
        require("child_process").execSync("true");
        new Worker("1", { eval: true }).on("exit", () => console.log("done"));
    """),
    "/usr/bin/python3": ("main.py", """if True:
        import multiprocessing, tempfile
        from multiprocessing import shared_memory
        table = b"x" * (100 << 20)
        block = shared_memory.SharedMemory(create=True, size=8 << 20)
        with multiprocessing.Pool(4) as pool, tempfile.TemporaryFile() as scratch:
            scratch.write(table[:4 << 20])
            pool.map(sum, [range(1000000)] * 8)
        block.unlink()
        print("done")
    """),
    "java": ("Main.java", """
        public class Main {
            public static void main(String[] args) throws Exception {
                java.util.stream.IntStream.range(0, 40).parallel().map(n -> new byte[1 << 20].length).sum();
                java.nio.file.Files.write(java.nio.file.Path.of("/tmp/out"), new byte[4 << 20]);
                new ProcessBuilder("true").start().waitFor();
                System.out.println("done");
            }
        }
    """),
}


@pytest.mark.parametrize("program", HONEST)
def test_real_programs_are_left_alone_by_every_limit(box, program):
    source = box.write(*HONEST[program])
    limits = ["--memory", "384M", "--timeout", "50s", "--disk", "20M", "--pids", "300", "--cpus", "1"]
    assert left_alone(box.run([program, source], *limits)) == "done\n"
