"""berm inside berm: one sandbox, one log, and no policy ignored."""
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from harness.checks import FIXTURES, output, run_without
from harness.containers import Podman
from harness.processes import describe
from harness.terminal import terminals
from workstation import layout

PRETEND = ["/usr/bin/python3", FIXTURES / "pretend.py"]
RAN = ["--", "echo", "the-command-ran"]
WHERE = ["sh", "-c", "echo $BERM_RUN; cat ~/.ssh/id_ed25519; true"]


def inside(box, script, *inner, outer=(), **options):
    return box.run(["berm", "run", *inner, "--", "sh", "-c", script], *outer, **options)


def nested_events(box):
    events = [json.loads(line) for line in output(box.berm("log", "--json")).splitlines()]
    return events, [(each["action"], each["keys"], each.get("code")) for each in events if each["type"] == "nested"]


@pytest.mark.parametrize("outer", [[], ["--notify=false"], ["--allow-nested", "--quiet"], ["--live"]], ids=str)
def test_an_inner_run_shares_the_sandbox(box, outer):
    where = "echo $BERM_RUN $(readlink /proc/self/ns/user /proc/self/ns/mnt /proc/self/ns/net)"
    move = "mkdir a b; touch a/f; ln a/f b/f"
    result = box.run(f"{where}; berm run -- berm run -- sh -c '{where}; {move}'", *outer)
    first, second = output(result).splitlines()
    assert first == second and len(first.split()) == 4 and result.stderr == ""
    assert (box.ws / "b/f").exists()


def test_an_inner_run_joins_the_outer_log(box):
    assert inside(box, "curl -s registry.test; exit 3", "--timeout", "1m").returncode == 3
    events, notes = nested_events(box)
    assert notes == [("started", ["timeout"], None), ("ended", ["timeout"], 3)]
    pids = {event["argv"][0]: (event["pid"], event["ppid"]) for event in events if event["type"] == "exec"}
    assert pids["sh"][1] == pids["berm"][0] == next(event["pid"] for event in events if event["type"] == "nested")
    assert any(event["type"] == "connect" and event["pid"] == pids["curl"][0] for event in events)
    assert len(output(box.berm("runs", "--json")).splitlines()) == 1


def test_an_inner_run_keeps_exit_codes_and_signals(user_box):
    user_box.write("plain", "")
    for command, code in [(["sh", "-c", "exit 42"], 42), (["sh", "-c", "exit 125"], 125), (["./plain"], 126),
                          (["absent"], 127), (["sh", "-c", "kill -USR1 $$"], -signal.SIGUSR1)]:
        assert user_box.run(["berm", "run", "--", *command]).returncode == code, command
    script = "trap 'exit 7' TERM; echo ready; while :; do sleep 0.05; done"
    process = user_box.spawn(["berm", "run", "--", "berm", "run", "--", "sh", "-c", script], stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    process.terminate()
    assert process.wait(30) == 7


def test_an_inner_run_leaves_no_process_and_ends_no_other(user_box):
    inner = "berm run -- sh -c 'setsid sleep 601 & sleep 602 &' | cat"
    older = "sh -c 'sleep 603 & until pgrep -f ^sleep.603; do :; done; exec berm run true' > /dev/null"
    assert output(user_box.run(f"{inner}; {older}; pgrep -a sleep | cut -d' ' -f3")) == "603\n"


def test_an_inner_timeout_is_enforced(user_box):
    result = user_box.run("berm run --timeout 0.3s -- sh -c 'kill -STOP $PPID; setsid sleep 600 & sleep 600';"
                          "echo $?; pgrep sleep; true")
    assert output(result) == "124\n" and "time limit" in result.stderr


def test_an_inner_net_off_is_enforced(box):
    fetch = "curl -sm5 203.0.113.10"
    result = box.run(f"berm run --net off -- {fetch}; echo $?; berm run -- {fetch}")
    assert output(result).startswith("7\nhello from") and "localhost" in result.stderr


def test_an_inner_run_gets_only_the_variables_that_it_names(box):
    box.write(box.home / ".config/berm/berm.yaml", "env: [ALWAYS=always]\n")
    outer = ["--secret", "TOKEN", "--env", "PLAIN=plain"]
    script = "echo $ALWAYS/$PLAIN/$SET/${#TOKEN}; cat /proc/*/environ 2>/dev/null | grep -c TOKEN=; true"
    options = dict(outer=outer, env={"TOKEN": "CANARY-token"})
    assert output(inside(box, script, **options)) == "always///0\n0\n"
    named = inside(box, script + "; echo $TOKEN", "--secret", "TOKEN", "--env", "PLAIN", "--env", "SET=set", **options)
    assert re.fullmatch(r"always/plain/set/12\n[1-9]\n\*\*\*\n", output(named))
    other = box.run("TOKEN=other-value berm run --secret TOKEN -- printenv TOKEN", *outer, env=options["env"])
    assert (other.returncode, other.stdout) == (125, "") and "only with the value" in other.stderr


TIGHTER = [
    "--hide file", "--read file", "--workspace sub", "--allow registry.test", "--deny other.test", "--memory 1G",
    "--memory auto", "--disk 1G", "--pids 500", "--cpus 1", "--hold", "--gate strict", "--session s", "--phase plan",
    "--fail-on held", "--outputs dist", "--secret TOKEN",
]


@pytest.mark.parametrize("flags", TIGHTER)
def test_a_tighter_inner_policy_is_refused_until_the_outer_run_has_it(user_box, flags):
    user_box.write("file", "")
    user_box.mkdir("sub")
    key, *value = flags.split()
    given = [key, *(user_box.ws / word if (user_box.ws / word).exists() else word for word in value)]
    command, options = ["berm", "run", *given, *RAN], dict(env={"TOKEN": "CANARY-token"})
    result = user_box.run(command, "--env", "TOKEN", **options)
    assert (result.returncode, result.stdout) == (125, ""), describe(result)
    assert f"start the outer run with: {' '.join(map(str, given))}" in result.stderr
    assert nested_events(user_box)[1] == [("refused", [key[2:]], 125)]
    assert output(user_box.run(command, *given, **options)) == "the-command-ran\n"


@pytest.mark.parametrize("outer, inner, code", [
    ("--memory 1G", "--memory 512M", 125), ("--memory 1G", "--memory 1024M", 0),
    ("--allow a.test --allow b.test", "--allow a.test", 125), ("--allow a.test", "--allow a.test --allow b.test", 0),
    ("--net off", "--allow a.test --deny b.test", 0), ("--allow a.test", "--allow @none", 125),
    ("--live", "--live=false", 125), ("--allow-nested", "--allow-nested=false", 125),
    ("--audit basic", "--audit full", 125), ("--notify=false", "--notify", 125), ("--notify=false", "--hold", 125),
    ("", "--syslog", 125), ("", "--log-file /tmp/log", 125), ("", "--hide /home/absent", 0),
    ("", "--policy absent", 125), ("", "--profile codex", 125), ("--profile codex", "--profile codex", 0),
    ("--session s", "--hold", 0), ("--fail-on held", "--fail-on held,anomaly", 125),
])
def test_inner_and_outer_values_are_compared(user_box, outer, inner, code):
    result = user_box.run(["berm", "run", *inner.split(), *RAN], *outer.split())
    assert (result.returncode, bool(result.stdout)) == (code, code == 0), describe(result)


def test_without_landlock_an_inner_timeout_and_net_off_are_refused(user_box):
    for flags, code in [(["--timeout", "1m"], 125), (["--net", "off"], 125), ([], 0)]:
        assert run_without(user_box, "landlock_create_ruleset", ["berm", "run", *flags, *RAN]).returncode == code


def test_a_wider_inner_policy_gets_a_notice_and_nothing_more(user_box):
    user_box.write(".env", "CANARY-env")
    wider = ["--read", user_box.home / ".ssh", "--read", ".env", "--allow-private", "intranet.test:80", "--live",
             "--secret", "ABSENT"]
    result = inside(user_box, "cat ~/.ssh/* .env; curl -sm5 intranet.test; true", *wider)
    assert output(result) == "" and "the outer sandbox does not grant" in result.stderr
    assert all(word in result.stderr for word in ["/.ssh", "/.env", "intranet.test:80", "--live", "ABSENT"])
    assert "also has: --read" in inside(user_box, "true", outer=["--read", ".env"]).stderr
    assert "also has: --workspace" in user_box.run("mkdir sub; cd sub; berm run true").stderr
    user_box.write(user_box.home / ".config/berm/berm.yaml", f"read: {user_box.ws}/.env\n")
    assert inside(user_box, "true").stderr == ""


def test_the_workspaces_policy_asks_too(user_box):
    user_box.write("private", "CANARY")
    shown = user_box.mkdir(user_box.home / "shown")
    user_box.write("berm.yaml", f"hide: private\nmemory: 1G\nallow: registry.test\nread: {shown}\nenv: [A=granted]\n")
    assert output(inside(user_box, "echo $A")) == "\n"
    output(user_box.berm("trust"))
    result = inside(user_box, "echo $A")
    assert (output(result), result.stderr) == ("granted\n", "")
    widened = inside(user_box, "true", outer=["--memory", "2G"])
    assert widened.returncode == 125 and "berm.yaml:2" in widened.stderr
    edited = user_box.run("echo 'disk: 1G' >> berm.yaml; berm run -- true")
    assert edited.returncode == 125 and "--disk 1G" in edited.stderr


def test_scripts_hooks_and_shells_that_call_berm_work_inside(box):
    box.write("package.json", json.dumps({"scripts": {"lint": "berm run --net off -- node -p 6*7"}}))
    box.git_init()
    box.write(".git/hooks/pre-commit", "#!/bin/sh\nberm run -- echo hook-ran\n", 0o755)
    assert output(box.run("npm run -s lint")) == "42\n"
    assert output(box.run("berm hooks run pre-commit")) == "hook-ran\n"
    shell = box.run("echo 'echo $((6 * 7))' | berm shell")
    assert (output(shell), shell.stderr) == ("42\n", "")
    output(box.berm("hooks", "install"))
    assert "hook-ran" in box.host("git commit --allow-empty -m wrapped").stderr
    box.write("berm.yaml", "fail-on: held\n")
    output(box.berm("loop", "--edit", "berm run -- touch made", "--validate", "berm run --net off -- test -e made"))
    assert (box.ws / "made").exists()


def test_the_projects_allowlist_goes_with_a_profile_and_with_the_users_own_rules(user_box):
    user_box.write("berm.yaml", "allow: registry.test\n")
    fetch = "curl -sm5 registry.test"
    result = inside(user_box, fetch, outer=["--profile", "claude", "--live"])
    assert "hello from" in output(result) and "also has: --profile claude" in result.stderr
    assert inside(user_box, "true", outer=["--profile", "claude", "--allow", "other.test"]).returncode == 125
    by_flag = inside(user_box, "true", "--allow", "registry.test", outer=["--profile", "claude"])
    assert by_flag.returncode == 125 and "its profile adds hosts" in by_flag.stderr
    user_box.write(user_box.home / ".config/berm/berm.yaml", "allow: other.test\n")
    output(user_box.berm("trust"))
    assert "hello from" in output(inside(user_box, fetch))


def test_the_users_own_profile_is_known_inside(user_box):
    profile = "version: 1\nhosts: ['*.bot.test:443']\nenv: [MODE=CANARY-mode]\nstate: [~/.bot/]\n"
    user_box.write(user_box.home / ".config/berm/profiles/bot.yaml", profile)
    user_box.write("berm.yaml", "profile: bot\nallow: registry.test\n")
    output(user_box.berm("trust"))
    result = inside(user_box, "echo $MODE")
    assert (output(result), result.stderr) == ("CANARY-mode\n", "")


def test_a_path_that_only_seems_hidden_or_absent_is_refused(user_box):
    user_box.write("locked/file", "CANARY")
    for flag in ("--hide", "--read"):
        script = f"chmod 0 locked; berm run {flag} locked/file -- echo ran; echo $?; chmod 755 locked"
        assert output(user_box.run(script)) == "125\n"
    key = user_box.home / ".ssh/id_ed25519"
    assert output(inside(user_box, f"cat {key}; true", "--hide", key, outer=["--read", user_box.home])) == ""
    for path in (key, key.parent):
        result = inside(user_box, f"cat {key}", "--hide", path, outer=["--read", user_box.home, "--read", key])
        assert (result.returncode, result.stdout) == (125, ""), describe(result)


def test_an_inner_hold_is_refused_in_a_loop_that_would_land_it(user_box):
    loop = ["loop", "--retries", "0", "--edit", "berm run --hold -- touch made", "--validate", "true"]
    assert "cannot enforce --hold" in user_box.berm(*loop).stderr and not (user_box.ws / "made").exists()
    assert "cannot enforce" not in user_box.berm(*loop, "--hold").stderr and not (user_box.ws / "made").exists()


def test_the_answer_to_a_question_holds_nothing_of_the_host(box):
    """Neither a socket of its network, nor a mark of a secret that was not granted."""
    ask = """if True:
        import ctypes, mmap, socket
        given = socket.socket(fileno=ctypes.CDLL(None).prctl(0x6265726d, 0, 0, 0, 0))
        network = lambda each: each.getsockopt(socket.SOL_SOCKET, 71, 8)  # SO_NETNS_COOKIE
        print(network(given) == network(socket.socket()))
        words = mmap.mmap(socket.recv_fds(given, 1, 1)[1][0], 0, mmap.MAP_PRIVATE).read().decode().split('\\0')
        print(*(value[:-5] for name, value in zip(words[::2], words[1::2]) if name == 'secret'),
              'CANARY' in str(words))"""
    box.write(box.home / ".npmrc", "//registry.test/:_authToken=CANARY-npm-token\n")
    box.write(box.home / ".config/berm/profiles/bot.yaml", "version: 1\nenv: [MODE=CANARY-mode]\n")
    env = {"TOKEN": "CANARY-token", "OTHER_TOKEN": "CANARY-other"}
    flags = ["--secret", "TOKEN", "--env", "SET=CANARY-set", "--profile", "bot"]
    assert output(box.run(["python3", "-c", ask], *flags, env=env)) == "True\nTOKEN False\n"


def test_an_inner_shell_has_job_control(user_box):
    with terminals(user_box) as open_terminal:
        terminal = open_terminal()
        terminal.enter("berm run -- berm run -- bash --norc -i")
        terminal.type("sh -c 'echo sleep$((1 + 1)); exec sleep 600'\n")
        terminal.expect("sleep2")
        terminal.type("\x03")
        terminal.type("echo code-$?\n")
        terminal.expect("code-130")


def test_berm_is_there_inside_wherever_it_is_installed(box):
    copy = box.mkdir(box.home / "tools") / "berm"
    box.write(copy.parent / "neighbour", "")
    shutil.copy(layout.BERM, copy)
    assert output(box.host([copy, "run", "--", copy, "run", "--", "ls", copy.parent])) == "berm\n"


def test_an_inner_run_works_below_another_sandbox(user_box):
    bwrap = ["bwrap", "--unshare-all", "--dev-bind", "/", "/", "--proc", "/proc"]
    command = ["berm", "run", "--timeout", "1m", "--", *bwrap, "berm", "run", *RAN]
    assert output(user_box.run(command, "--allow-nested")) == "the-command-ran\n"
    assert [action for action, *_ in nested_events(user_box)[1]] == ["started", "started", "ended", "ended"]


def test_other_commands_say_where_they_work(user_box):
    names = "diff apply discard undo loop gc exec runs log report review baseline hooks init trust".split()
    result = user_box.run(f"for name in {' '.join(names)}; do berm $name; echo $?; done")
    assert output(result).split() == ["125"] * len(names) and result.stderr.count("run it on the host") == len(names)
    explained = output(user_box.run("berm explain --timeout 1m --hold --memory 1G --publish 80", "--memory", "1G"))
    for line in ["enforced here +--timeout", "refused +--hold", "holds +--memory", "not granted +--publish"]:
        assert re.search(line, explained), explained


def test_questions_and_notes_from_inside_are_bounded(user_box):
    flood = """if True:
        import ctypes, os
        prctl = lambda *arguments: ctypes.CDLL(None).prctl(0x6265726d, *arguments, 0, 0)
        for _ in range(3000):
            os.close(prctl(0, 0))
            assert prctl(1, bytes(8) + b'\\x1b[2J'.ljust(256, bytes(1)) + b'net nonsense'.ljust(512, bytes(1))) == 0
        assert [prctl(1, b'x' * 776), prctl(1, 8), prctl(9, 0)] == [-1] * 3"""
    output(user_box.run(["python3", "-c", flood]))
    events, notes = nested_events(user_box)
    assert 1000 <= len(notes) < 1100 and notes[0] == ("started", ["net"], None)
    assert sum(event["type"] == "malformed" for event in events) == 2


def believes(box, *around, **options):
    """True if a berm that is started like this runs its command as if it were inside."""
    result = box.host([*around, layout.BERM, "run", "--", *WHERE], **options)
    assert result.returncode in (0, 125), describe(result)
    return "CANARY" in result.stdout


BWRAP = ["bwrap", "--dev-bind", "/", "/", "--proc", "/proc", "--unshare-user"]


@pytest.mark.parametrize("around", [
    [*PRETEND, "zero"], [*PRETEND, "socket"], [*PRETEND, "listener"],
    [*BWRAP, "--unshare-all"], [*BWRAP, "--unshare-all", "--as-pid-1"],
    [*BWRAP, "--unshare-all", *PRETEND, "zero"], [*BWRAP, "--unshare-all", *PRETEND, "socket"],
    [*BWRAP, "--unshare-all", *PRETEND, "listener"],
    [*PRETEND, "socket", *BWRAP, "--unshare-pid"], [*PRETEND, "listener", *BWRAP, "--unshare-pid"],
    [*PRETEND, "listener", *BWRAP, "--unshare-net"],
], ids=lambda words: " ".join(os.path.basename(word) for word in map(str, words) if word not in BWRAP[1:]))
def test_nothing_but_a_berm_passes_for_the_outer_run(user_box, around):
    assert not believes(user_box, *around, env={"BERM_RUN": "7f3a90c1"})


def test_a_container_does_not_pass_for_the_outer_run(root_box):
    flags = ["--network", "none", "--security-opt", "no-new-privileges", "-e", "BERM_RUN=7f3a90c1", "-w", "/bin"]
    with contextlib.closing(Podman(root_box)) as podman:
        result = podman.run(flags, ["/berm", "run", "--workspace", "/bin", "--", "/bin/sh", "-c", "echo ran"])
    assert (result.returncode, result.stdout) == (125, "") and result.stderr.startswith("berm: "), describe(result)


def test_the_pretender_does_speak_berms_protocol(user_box):
    """The control. It takes a supervisor of berm's system calls, and new user, PID and network namespaces."""
    assert believes(user_box, *PRETEND, "listener", *BWRAP, "--unshare-all")


def test_a_running_sandbox_and_its_variables_do_not_make_the_host_an_inside(box):
    argv = [layout.BERM, "run", "--notify=false", "--", "sh", "-c", "echo $BERM_RUN; read end"]
    running = box.spawn(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert not believes(box, env={"BERM_RUN": running.stdout.readline().strip()})
