"""What the log records, and that it can be relied on."""
import contextlib
import hashlib
import json
import os
import re
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

from harness.audit import events, last_run, learn, state, total
from harness.checks import FIXTURES, output, paused, refused, run_without
from workstation import layout

PLUGIN = """
const { execSync } = require('child_process');
const check = (context) => ({ Program() { execSync(`prettier --check ${context.filename}`); } });
module.exports = { rules: { formatted: { create: check } } };
"""
LINT_CONFIG = """
import plugin from 'eslint-plugin-formatted';
export default [{ plugins: { formatted: plugin }, rules: { 'formatted/formatted': 'error' } }];
"""


@pytest.fixture(scope="module")
def starter():
    path = Path("/usr/local/bin/starter")
    subprocess.run(["gcc", "-pthread", "-o", path, FIXTURES / "starter.c"], check=True)
    yield str(path)
    path.unlink()


def ancestry(execs, event):
    """The programs from the command down to this one, by pid and ppid alone."""
    earlier = execs[:execs.index(event)]
    parents = [other for other in earlier if other["pid"] == event["pid" if event.get("replaces") else "ppid"]]
    assert parents or event["ppid"] == 1
    return (ancestry(execs, parents[-1]) if parents else []) + [os.path.basename(event["path"])]


def test_npm_eslint_a_plugin_and_prettier_are_one_tree(box, node_tools):
    box.copy(node_tools, "node_modules")
    box.write("node_modules/eslint-plugin-formatted/index.js", PLUGIN)
    box.write("eslint.config.mjs", LINT_CONFIG)
    box.write("package.json", json.dumps({"scripts": {"lint": "eslint a.js"}}))
    box.write("a.js", "export const a = 1;\n")
    box.run(["npm", "run", "lint"], check=True)

    execs = events(box, "exec")
    [prettier] = [event for event in execs if event["path"].endswith("/.bin/prettier")]
    chain = ancestry(execs, prettier)
    assert [name for name in chain if name not in ("node", "sh")] == ["npm", "eslint", "prettier"]
    assert {ancestry(execs, event)[0] for event in execs} == {"npm"}
    assert prettier["argv"] == ["prettier", "--check", f"{box.ws}/a.js"]

    tree = output(box.berm("log")).split("\nPrograms")[1]
    columns = [re.search(rf"(?m)^ +\d+ +(?={name})", tree).end() - tree.rfind("\n", 0, tree.index(f"  {name}"))
               for name in ("npm run lint", "eslint a.js", "prettier --check")]
    assert columns == sorted(set(columns))


@pytest.mark.parametrize("old_kernel", [False, True])
def test_pids_are_the_sandboxes_and_subshells_do_not_break_the_tree(box, old_kernel):
    script = "echo $$; ( ( (sh -c 'echo $$; exec true'; :); :); :)"
    result = run_without(box, "pidfd_open:EINVAL", script) if old_kernel else box.run(script)
    outer, inner = map(int, output(result).split())
    found = [(event["pid"], event["ppid"], event.get("replaces")) for event in events(box, "exec")]
    assert found == [(outer, 1, None), (inner, outer, None), (inner, outer, True)]


def test_a_search_along_path_is_one_event(box):
    box.write("plain/true", "not executable")
    box.mkdir("folder/true")
    box.link("linked", "folder")
    box.run("env PATH=/none:$PWD/plain:folder:linked/none/deeper:/sbin:/usr/bin true", check=True)
    assert [event["path"] for event in events(box, "exec")][2:] == ["/usr/bin/true"]
    assert events(box, "exit")[0]["missed"] >= 5


@pytest.mark.parametrize("how, path", [
    ("thread", "/usr/bin/echo"), ("undumpable", "/usr/bin/echo"), ("descriptor", "/usr/bin/echo"),
    ("memory", "/memfd:copy (deleted)"),
])
def test_every_way_to_start_a_program_is_logged(box, starter, how, path):
    assert output(box.run([starter, how, "/usr/bin/echo", "a b", ""])) == "a b \n"
    first, second = events(box, "exec")
    assert (second["pid"], second["path"], second["argv"]) == (first["pid"], path, ["/usr/bin/echo", "a b", ""])


def test_a_path_through_proc_self_is_not_taken_for_a_miss(box):
    script = "exec 3</usr/bin/echo; ln -s /proc/self/fd /tmp/fds; ln -s fds/3 /tmp/e;" \
             "/dev/fd/3 1; /tmp/fds/3 2; /tmp/e 3"
    assert output(box.run(script)) == "1\n2\n3\n"
    assert [event["path"] for event in events(box, "exec")][-3:] == ["/dev/fd/3", "/tmp/fds/3", "/tmp/e"]


def test_berm_exec_is_logged(box):
    with paused(box, "true") as finish:
        output(box.berm("exec", last_run(box), "env", "true"))
        finish()
    entered = [(event["path"], event["argv"]) for event in events(box, "exec") if event.get("entered")]
    assert entered == [("/usr/bin/env", ["env", "true"]), ("/usr/bin/true", ["true"])]


@pytest.mark.parametrize("handler, flags", [("restarting", []), ("interrupting", ["--audit", "basic"])])
def test_exec_under_signal_load_does_not_fail(user_box, starter, handler, flags):
    assert output(user_box.run([starter, handler, "/none"], *flags)) == "0 of 20000\n"


def test_children_that_end_do_not_break_a_shells_commands(user_box):
    script = "i=0; while [ $i -lt 500 ]; do /bin/true & /bin/echo x; i=$((i + 1)); done; wait"
    result = user_box.run(script)
    assert (output(result), result.stderr) == ("x\n" * 500, "")
    assert total(events(user_box, "exec")) == 1001


def test_without_a_listener_the_log_says_that_it_is_reduced(user_box):
    wrapper = ["/usr/bin/python3", FIXTURES / "listener_taken.py", layout.BERM]
    assert output(user_box.host([*wrapper, "run", "echo", "ran"])) == "ran\n"
    assert events(user_box, "exec") == []
    assert "reduced" in output(user_box.berm("log"))


def test_where_memory_cannot_be_read_the_log_says_so(user_box):
    output(run_without(user_box, "process_vm_readv:EPERM", "/bin/true; :"))
    assert [event["path"] for event in events(user_box, "exec")] == ["/bin/sh", "(unreadable)"]
    assert "part of the run was not logged" in output(user_box.berm("log"))


def test_a_connection_names_its_program_in_the_tree_and_its_bytes(box):
    datagram = "import socket; s = socket.socket(type=socket.SOCK_DGRAM); s.connect(('10.1.2.3', 9)); s.send(b'x')"
    box.run(f'curl -s http://other.test/bytes/5000; /usr/bin/python3 -c "{datagram}"')
    pids = {os.path.basename(event["path"]): event["pid"] for event in events(box, "exec")}
    found = {(event["pid"], event["host"], event["protocol"], event["allowed"]) for event in events(box, "connect")}
    assert (pids["curl"], "other.test", "tcp", True) in found
    assert (pids["python3"], "10.1.2.3", "udp", False) in found
    [closed] = events(box, "close")
    assert closed["pid"] == pids["curl"] and 5000 < closed["received"] < 5500


@pytest.mark.parametrize("net", ["public", "off"])
def test_a_datagram_to_the_outside_is_logged_and_one_to_loopback_arrives(box, net):
    code = """import contextlib, socket
for family, address in (socket.AF_INET, "203.0.113.20"), (socket.AF_INET6, "2001:db8:1::10"):
    with contextlib.suppress(OSError):
        socket.socket(family, socket.SOCK_DGRAM).sendto(b"x", (address, 9))
inside = socket.socket(type=socket.SOCK_DGRAM)
inside.bind(("127.0.0.1", 9000))
inside.sendto(b"arrived", ("127.0.0.1", 9000))
print(inside.recv(99))"""
    assert output(box.run(["/usr/bin/python3", "-c", code], "--net", net)) == "b'arrived'\n"
    [program] = events(box, "exec")
    found = [(event["pid"], event["address"], event["protocol"], event["allowed"]) for event in events(box, "connect")]
    assert found == [(program["pid"], address, "udp", False) for address in ("203.0.113.20", "2001:db8:1::10")]


def test_writes_outside_the_workspace_are_logged(box):
    out = box.mkdir(box.home / "out")
    box.write(out / "untouched", "")
    box.write(out / "sub/gone", "")
    box.host("sleep 0.02")  # file times are coarse
    box.run(f"mkdir -p ~/.cache/a; echo 1 > ~/.cache/a/b; echo 22 > /tmp/c; touch ws;"
            f"echo > {out}/new; rm {out}/sub/gone", "--write", out, check=True)
    found = {(event["path"], event["place"], event["size"]) for event in events(box, "write")}
    assert found == {(f"{box.home}/.cache/a/b", "home", 2), ("/tmp/c", "tmp", 3), (f"{out}/new", "grant", 1),
                     (f"{out}/sub", "grant", 0)}
    box.run("true", "--write", out)
    assert [event for event in events(box, "write") if event["place"] != "grant"] == []


@pytest.mark.parametrize("mode", [[], ["--live"]], ids=["overlay", "live"])
def test_writes_outside_the_outputs_are_logged(user_box, mode):
    user_box.write("src/old.js", "")
    user_box.write("berm.yaml", "outputs: [src]\n")  # untrusted, so it cannot add to the user's
    user_box.host("sleep 0.02")
    script = "mkdir -p build/js; touch build/js/a build/b a.log; echo x > src/old.js"
    result = user_box.run(script, "--outputs", "./build/js/", "--outputs", "*.log", *mode, check=True)
    strays = sorted(event["path"] for event in events(user_box, "write"))
    assert strays == [f"{user_box.ws}/build/b", f"{user_box.ws}/src/old.js"]
    assert "2 writes outside the policy's outputs" in result.stderr


def test_naming_a_hidden_credential_is_logged_unless_it_was_granted(box):
    key = box.home / ".ssh/id_ed25519"
    box.run(["cat", key])
    assert [event["path"] for event in events(box, "credential")] == [str(key)]
    box.run(["cat", key], "--read", key, check=True)
    assert events(box, "credential") == []


def test_secrets_and_tokens_stay_out_of_the_state_folder(box):
    token = "ghp_" + "CANARY0123456789abcdefghij"
    script = f"""/bin/true "$S" "$(printf %s "$S" | base64)" x={token} --password CANARY1 --api-key=CANARY2 \\
        https://me:CANARY3@registry.test/ -H 'Authorization: Bearer CANARY4' -u me:CANARY5 harmless; touch "/tmp/$S" """
    box.run(script, "--secret", "S", "--env", "E=CANARY6", env={"S": "CANARY-granted"}, check=True)
    stored = b"".join(path.read_bytes() for path in state(box).rglob("*") if path.is_file())
    assert b"harmless" in stored and b"registry.test" in stored
    assert b"CANARY" not in stored and b"Q0FOQVJZ" not in stored


@pytest.mark.parametrize("mode", ["--hold", "--live"])
def test_the_record_of_waiting_changes_holds_no_token(user_box, mode):
    token = "ghp_" + "CANARY0123456789abcdefghij"
    user_box.run(["sh", "-c", "echo x > .envrc", "harmless", token, "--password", "CANARY1"], mode, check=True)
    stored = b"".join(path.read_bytes() for path in state(user_box).glob("changes/*/info"))
    assert b"harmless" in stored and b"CANARY" not in stored


def test_the_log_is_out_of_the_commands_reach(box):
    box.run("echo CANARY")
    box.denied(f"cat {state(box)}/logs/*", "--write", box.home / ".local")
    assert "logs" not in output(box.run("ls -l /proc/self/fd/"))


def test_the_chain_is_as_documented(user_box):
    user_box.run("ls")
    last = ""
    lines = (state(user_box) / "logs" / last_run(user_box)).read_text().splitlines()
    for line in lines:
        last = hashlib.sha256((last + line[:line.rindex(',"hash":')]).encode()).hexdigest()
        assert json.loads(line)["hash"] == last
    assert [json.loads(line)["type"] for line in (lines[0], lines[-1])] == ["start", "exit"]


@pytest.mark.parametrize("damage, says, survivors", [
    (lambda text: text.replace(b'"two"', b'"2"'), "breaks the hash chain", "one 2 three"),
    (lambda text: re.sub(rb'(?m)^.*"two".*\n', b"", text), "breaks the hash chain", "one three"),
    (lambda text: text.replace(b'"two"', b"\0\xff\x1b[2J"), "garbled", "one three"),
    (lambda text: text.replace(b'"two"', b"[" * 3_000_000), "garbled", "one three"),
    (lambda text: text[:text.index(b'"three"')], "torn", "one two"),
    (lambda text: text[40:], "line 1 is torn", "one two three"),
], ids=["edited", "removed", "garbled", "overlong", "torn", "beheaded"])
def test_damage_is_reported_and_the_rest_is_read(user_box, damage, says, survivors):
    user_box.run("/bin/echo one; /bin/echo two; /bin/echo three")
    run = last_run(user_box)
    path = state(user_box) / "logs" / run
    path.write_bytes(damage(path.read_bytes()))
    result = user_box.berm("log", run, "--json")
    assert result.returncode == 1 and says in result.stderr
    found = [event for event in map(json.loads, result.stdout.splitlines()) if event.get("path") == "/bin/echo"]
    assert " ".join(event["argv"][1] for event in found) == survivors
    summary = user_box.berm("log", run)
    assert "the log is damaged" in summary.stdout and "echo one" in summary.stdout
    assert run in output(user_box.berm("runs"))


def test_the_log_of_a_killed_berm_can_be_read(box):
    process = box.spawn(["berm", "run", "sh", "-c", "/bin/true before; echo ready; read go"],
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    follower = box.spawn(["berm", "log", "--follow"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert any(line.endswith("  true before\n") for line in iter(follower.stdout.readline, ""))
    process.kill()
    assert "incomplete" in follower.communicate(timeout=20)[1]
    assert events(box, "exec")[-1]["argv"] == ["/bin/true", "before"]
    assert "cut off" in output(box.berm("runs"))


def test_follow_prints_events_until_the_run_ends(user_box):
    with paused(user_box, "/bin/true later") as finish:
        follower = user_box.spawn(["berm", "log", "--follow", "--json"], stdout=subprocess.PIPE, text=True)
        assert json.loads(follower.stdout.readline())["type"] == "start"
        finish()
    rest = [json.loads(line) for line in follower.stdout]
    assert ["/bin/true", "later"] in [event.get("argv") for event in rest]
    assert (rest[-1]["type"], follower.wait(20)) == ("exit", 0)


def test_a_flood_is_folded_and_what_is_new_still_shows(user_box):
    user_box.run("mkdir /tmp/many; cd /tmp/many; seq 5000 | xargs touch; touch /tmp/one", check=True)
    writes = events(user_box, "write")
    assert total(writes) == 5001 and len(writes) < 200
    assert "/tmp/one" in [event["path"] for event in writes]


def test_huge_arguments_are_cut_and_the_cut_is_shown(user_box):
    user_box.run("/bin/true $(printf %0100000d 0); /bin/true $(seq 50000)", check=True)
    long, many = [event for event in events(user_box, "exec") if event["path"] == "/bin/true"]
    assert long["argv"][1].endswith("0[cut]")
    assert len(many["argv"]) + many["argv_cut"] == 50001


def test_events_are_copied_to_a_file(box):
    copy = box.home / "events.jsonl"
    logs = ""
    for _ in range(2):
        box.run("ls", "--log-file", copy, check=True)
        logs += output(box.berm("log", "--json"))
    assert copy.read_text() == logs
    refused(box, "--log-file", "events.jsonl", says="the command could change")
    box.link("away", box.home)
    refused(box, "--log-file", "away/events.jsonl", says="the command could change")


@contextlib.contextmanager
def mock_syslog(pause=0):
    """Yields a wrapper under which /dev/log is the mock, and the messages. The test host's /dev is the machine's."""
    messages, done = [], threading.Event()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind("/run/mock-syslog")
        server.settimeout(20)

        def collect():
            while not messages or '"type":"exit"' not in messages[-1]:
                messages.append(server.recv(1 << 16).decode())
                if pause and done.wait(pause):
                    break

        collector = threading.Thread(target=collect)
        collector.start()
        devices = "mkdir -p /run/dev; mount --rbind /dev /run/dev; mount -t tmpfs dev /dev; for name in " \
                  "null zero full random urandom tty; do touch /dev/$name; mount --bind /run/dev/$name /dev/$name; done"
        yield ["unshare", "-m", "sh", "-ec", f'{devices}; ln -s /run/mock-syslog /dev/log; exec "$@"', "sh"], messages
        done.set()
        collector.join()
    os.unlink("/run/mock-syslog")


def test_events_are_copied_to_syslog(root_box):
    with mock_syslog() as (wrapper, messages):
        root_box.host([*wrapper, layout.BERM, "run", "--syslog", "ls"], check=True)
    copied = [re.fullmatch(r"<14>berm\[\d+\]: (.*)\0", message)[1] for message in messages]
    assert copied == output(root_box.berm("log", "--json")).splitlines()


def test_a_slow_syslog_loses_events_and_does_not_stall_the_run(root_box):
    with mock_syslog(pause=0.1) as (wrapper, _):  # each event alone is within berm's patience
        script = "cd /tmp; seq 700 | xargs mkdir; seq -f %g/f 700 | xargs touch"
        result = root_box.host([*wrapper, layout.BERM, "run", "--syslog", "--", "sh", "-c", script], check=True)
    assert "events did not reach syslog" in result.stderr
    assert output(root_box.berm("log", "--json")).count('"type":"write"') == 700


def test_an_untrusted_policy_cannot_reduce_redirect_or_judge_the_audit(user_box):
    user_box.write("theirs", "berm baseline 1\ncommand true\n" + "run 0 0 0\n" * 3)
    user_box.write("berm.yaml", f"audit: basic\nlog-file: {user_box.home}/copy\nbaseline: theirs\n")
    assert "ignored audit, log-file, baseline" in user_box.run(["true"], check=True).stderr
    assert events(user_box, "exec") and events(user_box, "start")[0]["baseline"] == "learning"
    assert not (user_box.home / "copy").exists()

    output(user_box.berm("trust"))
    user_box.run(["true"], check=True)
    assert not events(user_box, "exec") and events(user_box, "start")[0]["baseline"] == "ready"
    assert (user_box.home / "copy").exists()


def test_retention_spares_what_waits(user_box):
    learn(user_box, "")
    [learnt] = (state(user_box) / "baselines").iterdir()
    os.utime(learnt, (time.time() - 3600,) * 2)
    logs = state(user_box) / "logs"
    for number in range(1100):
        os.utime(user_box.write(logs / f"old{number:04}", "{}\n"), (number, number) if number < 3 else None)
        user_box.write(learnt.with_name(f"once{number}"), "")
    user_box.write(state(user_box) / "review/old0000", "")
    user_box.write(state(user_box) / "changes/old0001/held", "")
    user_box.run("for i in $(seq 20); do /bin/true $(seq 5000); done", check=True)  # a large log has it prune
    left = {path.name for path in logs.iterdir()}
    assert {"old0000", "old0001", "old1099", last_run(user_box)} <= left
    assert len(left) == 1002 and "old0002" not in left
    assert learnt.exists() and len(list(learnt.parent.iterdir())) == 1001
