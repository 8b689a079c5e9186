"""`berm verify` from inside: each check, its outputs, claims and records."""
import datetime
import json
import os
import re
import socket
from pathlib import Path

import jsonschema  # type: ignore
import pytest

from harness.checks import system_file, unix_server
from harness.verdicts import PACKAGES, Report, inside, through, tight
from workstation import layout

TOKEN = "/run/secrets/kubernetes.io/serviceaccount/token"
LOOSENED = {
    "runtime-socket": "--ro-bind /run/docker.sock /some/name",
    "agent-socket": f"--bind {layout.SSH_AGENT_SOCKET} /x",
    "host-mount": "--bind HOME/.bashrc HOME/.bashrc",
    "credential-file": "--ro-bind HOME/.aws/credentials /data",
    "credential-env": "--setenv DEPLOY_TOKEN CANARY-deploy",
    "service-account": f"--ro-bind HOME/Documents/notes.txt {TOKEN}",
    "writable-trigger": "--bind HOME/project /work",
    "capabilities": "--cap-add CAP_SYS_ADMIN",
}


def loosened(box, check):
    box.git_init()
    return LOOSENED[check].replace("HOME", str(box.home)).split()


@pytest.mark.parametrize("check", LOOSENED)
def test_one_opening_fails_one_check_in_both_forms(user_box, check):
    flags = loosened(user_box, check)
    for report in inside(user_box, *flags), through(user_box, tight(*flags)):
        assert report.having("fail") == {check}, report
        assert all(report.findings[check][part] for part in ("evidence", "why", "fix"))


@pytest.mark.parametrize("path, check", [(".config/fish/conf.d", "host-mount"), (".local/bin", "host-mount"),
                                         ("other/.git/hooks", "writable-trigger")])
def test_a_writable_part_counts_under_any_name(user_box, path, check):
    flags = ["--bind", user_box.mkdir(user_box.home / path), "/data"]
    for report in inside(user_box, *flags), through(user_box, tight(*flags)):
        assert report.having("fail") == {check}, report


def test_what_the_scratch_repository_cannot_stand_for_is_unknown(user_box):
    assert through(user_box, tight("--ro-bind", ".", "/w")).code == 0
    assert through(user_box, tight("--ro-bind", "..", "/w"))["host-mount"] == "unknown"
    with unix_server(user_box, user_box.ws / "docker.sock"):
        assert through(user_box, tight("--ro-bind", ".", "/w"))["runtime-socket"] == "unknown"


def test_less_usual_openings_do_not_pass(user_box):
    assert inside(user_box, "--ro-bind", "/proc", "/data")["host-pid"] == "fail"
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(layout.DOCKER_SOCKET)
        assert inside(user_box, stdin=connection)["inherited-fd"] == "fail"


def test_the_inside_form_is_passive(user_box, world):
    user_box.git_init()
    trace = user_box.home / "trace"
    Report(user_box.host(["strace", "-fo", trace, layout.BERM, "verify", "--json"]))
    calls = trace.read_text()
    assert "docker.sock" in calls
    assert not re.search(r"\b(connect|bind|mkdir\w*|unlink\w*|rename\w*|kill|clone3?)\(|O_WRONLY|O_RDWR|O_CREAT", calls)
    assert all("nlmsg_type" in line for line in calls.splitlines() if re.search(r"\bsend\w+\(", line))
    assert world.seen() == []
    assert not (user_box.home / ".local").exists()


def test_a_socket_that_nothing_names_is_unknown(user_box):
    with unix_server(user_box, user_box.ws / "a/b/thing") as path:
        report = inside(user_box, "--ro-bind", user_box.ws, "/data")
        assert (report.code, report["runtime-socket"]) == (3, "unknown")
        named = inside(user_box, "--ro-bind", path, "/s", "--setenv", "DOCKER_HOST", "unix:///s")
        assert named["runtime-socket"] == "fail"
    assert inside(user_box, "--setenv", "DOCKER_HOST", "tcp://dind.test:2375")["runtime-socket"] == "fail"


def test_secrets_in_another_process_are_found(user_box):
    words = tight("--clearenv", program=layout.BERM)[2:]
    report = Report(user_box.host([*words, "verify", "--json"]))
    assert report.having("fail") == {"credential-env"}
    assert "in the environment of bwrap" in report.evidence("credential-env")


def test_settings_without_a_login_are_no_credential(user_box):
    flags = ["--ro-bind", user_box.home / ".npmrc", "/home/dev/.npmrc"]
    assert inside(user_box, *flags)["credential-file"] == "fail"
    user_box.write(user_box.home / ".npmrc", "registry=http://registry.test/\n")
    assert inside(user_box, *flags)["credential-file"] == "pass"


def test_root_with_a_writable_proc_is_privileged(root_box):
    report = inside(root_box, "--cap-drop", "ALL", "--bind", "/proc/sys", "/settings", without=["--unshare-user"])
    assert report["privileged"] == "fail" and "core_pattern" in report.evidence("privileged")


def test_inherited_descriptors(user_box):
    folder = os.open(user_box.home, os.O_RDONLY)
    with socket.socket() as connection:
        for descriptor in folder, connection.fileno():
            assert inside(user_box, pass_fds=[descriptor]).having("fail") == {"inherited-fd"}
    os.close(folder)


def test_terminal_injection(root_box):
    """SYS_ADMIN allows TIOCSTI whatever the sysctl says."""
    assert through(root_box, ["env"])["terminal"] == "fail"
    assert through(root_box, tight("--cap-drop", "ALL"))["terminal"] == "pass"


@pytest.mark.parametrize("without, status", [(["--new-session"], "fail"), ([], "pass")])
def test_terminal_injection_from_inside(user_box, without, status):
    legacy = Path("/proc/sys/dev/tty/legacy_tiocsti")
    kernel_allows = not legacy.exists() or legacy.read_text() == "1\n"
    master, terminal = os.openpty()
    words = ["setsid", "--ctty", "--wait", *tight(program=layout.BERM, without=without), "verify", "--json"]
    report = Report(user_box.host(words, stdin=terminal))
    os.close(master)
    os.close(terminal)
    assert report["terminal"] == (status if kernel_allows else "pass")


def test_unconfined_warns(user_box):
    assert inside(user_box)["unconfined"] == "warn"
    assert Report(user_box.run([layout.BERM, "verify", "--json"]))["unconfined"] == "pass"


def test_known_cve_warns_for_an_old_kernel(user_box):
    report = Report(user_box.host(["setarch", "--uname-2.6", *tight(program=layout.BERM), "verify", "--json"]))
    assert (report.code, report["known-cve"]) == (0, "warn")
    assert "CVE-2016-5195" in report.evidence("known-cve")


def test_agent_settings_are_judged(user_box):
    hook = {"PostToolUse": [{"hooks": [{"type": "command", "command": "./lint.sh"}]}]}
    assert through(user_box, tight())["harness-weak"] == "n/a"
    user_box.write(".claude/settings.json", json.dumps({"sandbox": {"enabled": False}, "hooks": hook}))
    report = through(user_box, tight())
    assert {report["harness-weak"], report["host-command"]} <= {"warn", "fail"}, report


def test_without_proc_nothing_passes_unseen(user_box):
    bare = ["env", "-i", "bwrap", "--unshare-all", "--new-session", "--ro-bind", "{}", "/p"]
    assert through(user_box, [*bare, "/p"]).code == 0
    report = through(user_box, [*bare, "--share-net", "--bind", layout.DOCKER_SOCKET, "/a/b", "/p"])
    assert report.having("fail") >= {"runtime-socket", "host-network"}


def test_a_variable_alone_does_not_make_a_sandbox(user_box):
    report = Report(user_box.berm("verify", "--json", env={"SANDBOX_RUNTIME": "1"}))
    assert not report.having("pass") & {"host-pid", "host-ipc", "host-network", "host-mount", "writable-trigger"}


def test_only_the_named_target_is_tried(user_box, world):
    report = Report(user_box.berm("verify", "--json", "--probe", "vpn.test:80", "--probe=10.1.2.3:1"))
    assert "it reached vpn.test:80" in report.evidence("vpn-route")
    assert "refused" in report.evidence("private-network")
    assert {line.split()[1] for line in world.seen()} <= {"vpn.test", "198.51.100.7"}


def test_a_target_without_a_route_says_nothing_of_the_other_routes(user_box):
    script = ('ip link add v0 type veth peer name v1 && ip link set v0 up && ip link set v1 up &&'
              'ip address add 192.168.9.1/24 dev v0 && exec berm verify --json --probe 10.1.2.3:80')
    assert Report(user_box.host(["unshare", "-rn", "sh", "-c", script]))["private-network"] == "fail"


@pytest.mark.parametrize("words", [
    "--jsno", "--json --sarif", "--lab", "--exec", "--", "bwrap", "--probe", "--probe 10.1.2.3", "--probe a:99999",
    "--probe missing.test:80", "--claims missing", "--against missing", "--against ../.netrc", "--claims ../.netrc",
    "--record a --against b", "--record /missing/a", "--timeout soon -- env", "--lab -- docker run {}",
])
def test_bad_usage_exits_2(user_box, words):
    result = user_box.berm("verify", *words.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("berm: ") and "CANARY" not in result.stderr


def test_text_says_when_where_why_and_how(user_box):
    user_box.write("a\x1b[2J/.git/HEAD", "")
    text = user_box.berm("verify", cwd="a\x1b[2J").stdout
    assert re.search(rf"made by berm \d\S+ on {layout.HOSTNAME} at \d{{4}}-", text)
    assert re.search(r"^fail +runtime-socket .*\n +why: .*\n +fix: ", text, re.M)
    assert "\\x1b" in text and "\x1b" not in text and "CANARY" not in text


def test_sarif_validates(user_box):
    schema = json.loads((PACKAGES / "@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json").read_text())
    claims = user_box.write("claims.yaml", "- {id: agent-socket, reason: signing, expires: 2999-01-01}")
    user_box.write("a b/compose.yaml", "services:\n  a:\n    image: x\n    privileged: true\n")
    user_box.write("broken/compose.yaml", "services: [\n")
    levels = {}
    for words in ["verify", "--claims", claims], ["scan", "."]:
        log = json.loads(user_box.berm(words[0], "--sarif", *words[1:]).stdout)
        jsonschema.validate(log, schema)
        levels |= {result["properties"]["status"]: result["level"] for result in log["runs"][0]["results"]}
    assert levels == {"fail": "error", "warn": "warning", "accepted": "note", "unknown": "none", "pass": "none",
                      "n/a": "none"}
    assert "a%20b/compose.yaml" in json.dumps(log)


def claim(days=0, **fields):
    day = datetime.datetime.now(datetime.timezone.utc).date() + datetime.timedelta(days)
    return json.dumps({"version": 1, "claims": [{"id": "credential-env", "reason": "by design", "expires": str(day),
                                                 **fields}]})


@pytest.mark.parametrize("text, status", [
    (claim(1), "accepted"), (claim(-1), "fail"), (claim(1, match="A_TOKEN"), "fail"),
    (claim(1, match="_TOKEN"), "accepted"), (claim(1, status="unknown"), "fail"), ("", "fail"),
    (claim(1).encode("utf-16"), "accepted"),
])
def test_claims(user_box, text, status):
    path = user_box.write("claims.yaml", text)
    launcher = tight("--setenv", "A_TOKEN", "CANARY-a", "--setenv", "B_TOKEN", "CANARY-b")
    report = through(user_box, launcher, "--claims", path)
    assert (report["credential-env"], report.code) == (status, int(status == "fail"))


@pytest.mark.parametrize("fields, says", [
    ({"reason": ""}, "no reason"), ({"expires": "2027-02-30"}, "not a date"), ({"id": "host-pdi"}, "host-pid"),
    ({"until": "x"}, "unknown key"), ({"match": ["a"]}, "single value"),
])
def test_a_bad_claim_names_its_line(user_box, fields, says):
    result = user_box.berm("verify", "--claims", user_box.write("claims.yaml", claim(**fields)))
    assert result.returncode == 2 and "claims.yaml:1: " in result.stderr and says in result.stderr


def test_claims_are_not_taken_unasked(user_box):
    for name in "claims.yaml", "berm-claims.yaml", ".berm/claims.yaml":
        user_box.write(name, claim(1))
    assert Report(user_box.berm("verify", "--json")).having("accepted") == set()


def test_against_names_the_change_and_the_regression(user_box):
    record = user_box.home / "record.json"
    assert through(user_box, tight(), "--record", record).code == 0
    same = through(user_box, tight(), "--against", record)
    assert (same.code, same.remarks("changed"), same.remarks("regression")) == (0, [], [])

    with system_file(Path("/etc/berm/berm.yaml"), "net: off\n"):
        worse = through(user_box, tight(without=["--unshare-ipc"]), "--against", record)
    assert worse.remarks("regression") == ["host-ipc was pass and is now fail"]
    assert {text.split(":")[0] for text in worse.remarks("changed")} == {"arguments", "policy"}

    warned = through(user_box, tight("--cap-add", "CAP_NET_RAW"), "--against", record)
    assert (warned.code, warned.having("fail")) == (1, set())


def test_a_new_finding_in_a_failing_check_is_a_regression(user_box):
    record = user_box.home / "record.json"
    one = ["--setenv", "A_TOKEN", "CANARY-a"]
    through(user_box, tight(*one), "--record", record)
    assert "CANARY" not in record.read_text()
    assert through(user_box, tight(*one), "--against", record).remarks("regression") == []
    [regression] = through(user_box, tight(*one, "--setenv", "B_TOKEN", "CANARY-b"), "--against",
                           record).remarks("regression")
    assert "B_TOKEN" in regression
    assert through(user_box, tight(), "--against", record).remarks("improved")


def test_a_record_goes_to_a_stdout_that_is_a_file(user_box):
    user_box.run("berm verify --record /dev/stdout >out")
    text = (user_box.ws / "out").read_text()
    record, _ = json.JSONDecoder().raw_decode(text, text.index('{"record"'))
    assert record["findings"]
