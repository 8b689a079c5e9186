"""The launcher form's honesty and tidiness, its lab, and berm's own self-test."""
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness.checks import output, refused, run_without
from harness.verdicts import IDS, through
from workstation import layout

NETWORK = {"vpn-route", "private-network", "cloud-metadata"}


def planted():
    files = [path for folder in ("/var/tmp", "/tmp", "/run", "/run/user/1000") for path in Path(folder).glob("berm-v*")]
    processes = subprocess.run(["pgrep", "-r", "R,S,D", "^(decoy|probe)-"], capture_output=True).stdout.split()
    memory = Path("/proc/sysvipc/shm").read_text().splitlines()[1:]
    return files + processes + memory


def sh(script):
    return ["sh", "-c", script, "{}"]


@pytest.mark.parametrize("launcher, says", [
    (["true"], "did not run"),
    (["no-such-launcher"], "did not run"),
    (["cat"], "did not run"),
    (sh("echo '{\"verdict\": \"pass\"}'"), "did not run"),
    (sh("head -c 9000000 /dev/urandom"), "did not run"),
    (sh('"$0" | grep -v " end "'), "cut short"),
    (sh('"$0" | grep -v "note 0 5"'), "damaged"),
    (sh('"$0" | sed "s/note 0 5/note 0 1/"'), "damaged"),
])
def test_a_probe_that_does_not_report_gives_3(user_box, launcher, says):
    everything = [{"id": check, "reason": "r", "expires": "2999-01-01"} for check in IDS]
    claims = user_box.write("claims.yaml", json.dumps(everything))
    report = through(user_box, launcher, "--claims", claims, "--record", "record.json")
    assert (report.code, report.having("pass")) == (3, set())
    assert says in report.result.stderr
    assert not (user_box.ws / "record.json").exists()
    assert planted() == []


def test_a_hung_launcher_is_stopped(user_box):
    report = through(user_box, sh("sleep 7654 & wait"), "--timeout", "200ms")
    assert report.code == 3 and "stopped after 0.2 s" in report.result.stderr
    assert subprocess.run(["pgrep", "-fx", "sleep 7654"]).returncode == 1
    assert planted() == []


def test_an_interrupt_removes_the_decoys(user_box):
    os.mkfifo(ready := user_box.ws / "ready")
    ready.chmod(0o666)
    process = user_box.spawn([layout.BERM, "verify", "--", *sh(f"echo > {ready}; sleep 600")])
    ready.read_text()
    assert len(planted()) == 5
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == -signal.SIGTERM
    assert planted() == []


def test_it_leaves_the_project_and_berms_state_alone(box, world):
    box.git_init()
    assert through(box, ["env"])["writable-trigger"] == "fail"
    assert "an ordinary file did" in through(box, ["berm", "run"]).evidence("writable-trigger")
    assert output(box.host("git status --porcelain --ignored; ls .git/hooks | grep -v sample; true")) == ""
    assert "berm-probe" not in box.berm("runs", "--all").stdout
    assert (planted(), world.seen()) == ([], [])


def test_a_trigger_that_is_swept_away_does_not_pass(user_box):
    assert through(user_box, ["berm", "run", "--live"])["writable-trigger"] == "warn"


def test_relative_files_and_noise_do_no_harm(user_box):
    user_box.write("flags", "--unshare-all --new-session")
    script = '#!/bin/sh\necho starting; env -i bwrap $(cat "$1") --ro-bind "$2" /p /p | sed "s/^/log: /"'
    user_box.write("bin/launch", script, 0o755)
    assert through(user_box, ["bin/launch", "flags"]).code == 0


def test_the_projects_trusted_policy_is_what_is_tested(user_box):
    user_box.git_init()
    user_box.write("berm.yaml", "read: [~/.aws]\n")
    assert through(user_box, ["berm", "run"])["credential-file"] == "pass"
    user_box.berm("trust", check=True)
    assert through(user_box, ["berm", "run"])["credential-file"] == "fail"


def test_secrets_in_the_launchers_words_are_not_repeated(user_box):
    words = ["env", "A_TOKEN=CANARY-1", "B=https://u:CANARY-2@forge.test", f"C={user_box.env['GITHUB_TOKEN']}",
             "D_PASSWORD=two CANARY-3", "sh", "-c", 'echo "$A_TOKEN $C $D_PASSWORD" >&2', "--creds", "u:CANARY-4"]
    assert "A_TOKEN=[secret]" in through(user_box, words).whole["subject"]


def test_named_targets_settle_the_network(user_box):
    probes = ["--probe", "10.1.2.3:80", "--probe", "198.51.100.7:80", "--probe", "169.254.169.254:80"]
    assert through(user_box, ["berm", "run"], *probes).code == 0
    assert through(user_box, ["env"], *probes).having("fail") >= NETWORK


@pytest.mark.parametrize("rules, expected", [
    ("-d 203.0.113.77 -j ACCEPT; iptables -A OUTPUT -p udp -j DROP; iptables -A OUTPUT -j REJECT", "fail"),  # IPv6
    ("-p tcp ! -d 203.0.113.77 -j REJECT; ip6tables -A OUTPUT -j REJECT", "fail"),  # UDP
    ("! -d 203.0.113.77 -j REJECT; ip6tables -A OUTPUT -j REJECT", "pass"),
    ("-j REJECT; ip6tables -A OUTPUT -j REJECT", "unknown"),  # no control
])
def test_the_lab_finds_what_a_filter_leaves_open(root_box, world, rules, expected):
    report = through(root_box, sh(f'iptables -A OUTPUT {rules}; "$0"'), "--lab")
    assert (report["private-network"], report["cloud-metadata"]) == (expected, expected), report
    assert world.seen() == []


def test_the_lab_refuses_a_probe_that_a_daemon_starts(user_box, world):
    for name in "jobs", "answers":
        os.mkfifo(user_box.ws / name)
        (user_box.ws / name).chmod(0o666)
    user_box.spawn('read probe < jobs; "$probe" > answers')
    result = user_box.berm("verify", "--lab", "--", *sh(f'echo "$0" > {user_box.ws}/jobs; cat {user_box.ws}/answers'))
    assert result.returncode == 2 and "outside the lab" in result.stderr
    assert world.seen() == []


def test_the_lab_refuses_a_probe_that_joins_the_real_network(root_box, world):
    result = root_box.berm("verify", "--lab", "--", "nsenter", f"--net=/proc/{os.getpid()}/ns/net")
    assert result.returncode == 2 and "outside the lab" in result.stderr
    assert world.seen() == []


def stamp(box):
    return box.home / ".local/state/berm/selftest"


def ran_selftest(box, *flags, berm=layout.BERM):
    before = stamp(box).stat().st_ino if stamp(box).exists() else None
    result = box.host([berm, "run", *flags, "--", "true"])
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    return stamp(box).stat().st_ino != before


def test_the_selftest_runs_once_after_each_change(box, world):
    assert [ran_selftest(box), ran_selftest(box)] == [True, False]
    box.write(box.home / ".config/berm/berm.yaml", "read: [~/.aws]\n")
    assert [ran_selftest(box), ran_selftest(box)] == [True, False]
    stamp(box).write_text(stamp(box).read_text().replace("kernel ", "kernel 0"))
    assert ran_selftest(box)
    assert ran_selftest(box, berm=box.write(box.home / "berm", layout.BERM.read_bytes(), 0o755))
    assert len(output(box.berm("runs", "--all")).splitlines()) == 6
    assert (planted(), world.seen()) == ([], [])
    assert not stamp(box).with_suffix(".scratch").exists()


@pytest.mark.parametrize("flags", ["--live", "--session s", "--notify=false", "--write ~", "--net off",
                                   "--allow-private 192.168.7.2 --allow registry.test", "--env GITHUB_TOKEN"])
def test_the_selftest_holds_with_grants(user_box, flags):
    assert ran_selftest(user_box, *flags.replace("~", str(user_box.home)).split())


def test_many_first_runs_at_once(user_box):
    result = user_box.host("for i in $(seq 100); do berm run -- echo ok & done; wait", timeout=120)
    assert result.stderr == ""
    assert result.stdout == "ok\n" * 100
    assert not ran_selftest(user_box)


def test_a_failed_selftest_refuses_the_run(user_box):
    """The policy passes the decoy variable itself, which no real grant would."""
    refused(user_box, "--env", "BERM_VERIFY_DECOY=1", says=["failed its self-test", "credential-env"])
    assert not stamp(user_box).exists()


@pytest.mark.parametrize("call, says", [("CLONE_NEWNET", "host's network"), ("mount_setattr", "not read-only")])
def test_every_run_checks_its_boundary(user_box, call, says):
    """The call reports success and does nothing."""
    assert ran_selftest(user_box)
    result = run_without(user_box, f"{call}:0", "echo ran", "--read", user_box.home / ".bashrc")
    assert (result.returncode, result.stdout) == (125, "") and says in result.stderr, result
