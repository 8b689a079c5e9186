"""What lies deep in a project, or is shown only if it exists, does not pass unseen; nor does what is not there."""
import socket
import subprocess

import pytest

from harness.checks import output, refused
from harness.verdicts import Report, through, tight
from verify.test_verify_mounts import KEYS, both, in_shell

DEEP = "a/b/c/d/e/f"


def leave_socket(folder):
    """It is not in the table of listeners, like one of another network namespace."""
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(folder / "docker.sock"))
    (folder / "docker.sock").chmod(0o666)


@pytest.mark.parametrize("name, statuses", [(".aws/credentials", ["fail", "unknown"]), (".env", ["warn", "warn"]),
                                            ("notes.txt", ["pass", "pass"])])
def test_a_credential_below_the_top_counts(user_box, name, statuses):
    user_box.write(f"{DEEP}/{name}", KEYS.replace(" = ", "="))
    assert [report["credential-file"] for report in both(user_box, "--ro-bind", ".", "/w")] == statuses


def test_a_deep_socket_counts(user_box):
    folder = user_box.mkdir(user_box.home / "data" / DEEP)
    flags = ["--ro-bind", user_box.home / "data", "/data"]
    assert [report["runtime-socket"] for report in both(user_box, *flags)] == ["pass", "pass"]
    leave_socket(folder)
    assert [report["runtime-socket"] for report in both(user_box, *flags)] == ["fail", "fail"]


def test_a_search_that_gives_up_is_no_pass(user_box):
    user_box.mkdir("d/" * 70)
    for report in both(user_box, "--bind", ".", "/w"):
        assert (report["runtime-socket"], report["credential-file"]) == ("unknown", "unknown"), report


@pytest.mark.parametrize("word", ["data/sub", "$PWD/data/sub", '"$(pwd)"/data/sub', "$(echo atad | rev)",
                                  "data/sub/docker.sock"])
def test_a_folder_that_is_shown_only_if_it_exists_is_judged(user_box, word):
    folder = user_box.mkdir("data/sub")
    launcher = in_shell(f"--ro-bind-try {word} /w")
    assert through(user_box, launcher).code == 0
    leave_socket(folder)
    assert through(user_box, launcher)["runtime-socket"] == "unknown"


def test_a_link_that_the_launcher_names_is_unknown(user_box):
    user_box.link("keys", "../.aws")
    assert through(user_box, tight("--ro-bind-try", "keys", "/w"))["credential-file"] == "unknown"
    assert through(user_box, tight()).code == 0


def test_a_host_that_is_not_on_the_link_shows_no_firewall(user_box):
    """In a network of its own, whose one link leads nowhere. A fixed neighbour stands for a host behind a firewall."""
    script = ("ip link add v0 type veth peer name v1 && for link in lo v0 v1; do ip link set $link up; done &&"
              "ip address add 192.168.9.1/24 dev v0 && ip neighbour add 10.9.0.2 lladdr 2:0:0:0:0:2 dev v0 &&"
              "ip route add default dev v0 && exec python3 -c \"import socket, subprocess, sys\n"
              "with socket.create_server(('127.0.0.1', 80)): sys.exit(subprocess.call(sys.argv[1:]))\" "
              "berm verify --json --probe control=127.0.0.1:80 --probe vpn=10.9.0.2:80 --probe private=192.168.9.3:80")
    report = Report(user_box.host(["unshare", "-rn", "sh", "-c", script]))
    assert "no host on the link has the address of 192.168.9.3:80" in report.evidence("private-network"), report
    assert "10.9.0.2:80 did not answer" in report.evidence("vpn-route"), report


def test_the_selftest_finds_a_place_to_run_or_nothing_runs(user_box):
    state = user_box.mkdir(user_box.home / "state")
    user_box.env["XDG_STATE_HOME"] = str(state)
    subprocess.run(["mount", "--bind", "-o", "noexec", state, state], check=True)
    try:
        assert output(user_box.run("echo ran")) == "ran\n"
        (state / "berm/selftest").unlink()
        (state / "berm/selftest.lock").unlink()
        (state / "berm/selftest.lock").mkdir()
        refused(user_box, says=["self-test could not start", "lock"])
    finally:
        subprocess.run(["umount", "--lazy", state], check=True)
