"""What `berm verify` cannot see must not pass, and what it is told in secret is not repeated."""
import contextlib
import os
import socket

import pytest

from harness.checks import unix_server
from harness.containers import Podman
from harness.verdicts import Report, inside, through, tight
from workstation import layout


@pytest.mark.parametrize("words", [
    ["sh", "-xc", "env API_KEY=CANARYabcdef123 false"],
    ["sh", "-xc", "API_KEY=CANARYabcdef123;false"],
    ["sh", "-xc", "true\nenv DB_PASSWORD='two CANARYwords' false"],
    ["sh", "-xc", r'sh -xc "env DB_PASSWORD=two\\ CANARYwords false"'],
    ["sh", "-xc", "false -H 'Authorization: token CANARYabc' -H 'X-Api-Key: CANARYdef'"],
    ["env", "DB_PASSWORD=two CANARYwords", "false"],
    ["false", "--setenv", "DB_PASSWORD", "two CANARYwords"],
    ["false", "CANARYpw1", "--creds", "user:CANARYpw1", "--src-creds=user:CANARYpw2", "-u", "user:CANARYpw3"],
    ["false", "-H", "Authorization: Bearer CANARYabc", "--header=Cookie: id=CANARYdef"],
    ["false", "-uuser:CANARYpw1", "-sSu", "user:CANARYpw2", "-c", "curl -sUuser:CANARYpw3"],
    ["false", "https://user:CANARYpw@forge.test/a", "--password", "CANARYabc"],
])
def test_a_secret_in_the_command_line_is_hidden(user_box, words):
    subject = through(user_box, words).whole["subject"]  # a report refuses any CANARY
    assert "[secret]" in subject and "false" in subject


def test_a_secret_that_a_wrapper_traces_is_hidden(user_box):
    wrapper = user_box.write("wrapper", "env API_KEY=CANARYabc 'DB_PASSWORD=two CANARYwords' COLOUR=green false\n")
    said = through(user_box, ["bash", "-x", wrapper]).result.stderr
    assert "API_KEY=[secret]" in said and "COLOUR=green" in said


def test_ordinary_words_are_not_hidden(user_box):
    words = ["sh", "-c", 'A="b c" false -u 1000:1000 -v /run/secret:/s -v token:/t --secret id=a; exit 1']
    assert through(user_box, words).whole["subject"] == f"sh -c '{words[2]}'"


def test_hosts_that_do_not_exist_do_not_outvote_a_route(user_box):
    targets = ["169.254.170.2:80", "10.9.9.9:80", "vpn=198.51.100.99:80", "203.0.113.10:80"]
    options = [f"--probe={target}" for target in targets]
    network = {"vpn-route", "private-network", "cloud-metadata"}
    report = Report(user_box.berm("verify", "--json", *options))
    assert not network & report.having("pass") and report["vpn-route"] == "unknown", report
    assert network <= inside(user_box, options=options).having("pass")


def test_a_socket_as_a_standard_stream(user_box):
    def status(address):
        with socket.socket(socket.AF_UNIX) as stream:
            if address:
                stream.connect(str(address))
            return inside(user_box, stdin=stream)["inherited-fd"]

    assert status(layout.DOCKER_SOCKET) == "fail"
    assert status(None) == "unknown"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(user_box.ws / "thing"))
        server.listen()
        assert status(user_box.ws / "thing") == "unknown"
    ours, theirs = socket.socketpair()
    with ours, theirs:
        assert inside(user_box, stdin=theirs)["inherited-fd"] == "pass"


def test_the_hosts_proc_under_another_name(user_box):
    for source in "/proc", f"/proc/{os.getpid()}":
        flags = ["--ro-bind", source, "/data"]
        assert inside(user_box, *flags)["host-pid"] == through(user_box, tight(*flags))["host-pid"] == "fail"
    assert inside(user_box, "--proc", "/data")["host-pid"] == "pass"


def test_a_socket_beyond_the_search_is_unknown_unless_the_host_lists_it(user_box):
    flags = ["--ro-bind", user_box.mkdir(user_box.home / "d"), "/data"]
    sockets = {"runtime-socket", "agent-socket"}
    assert sockets <= inside(user_box, *flags).having("pass")
    with unix_server(user_box, user_box.home / "d/node_modules/docker.sock"):
        user_box.mkdir(user_box.home / ("d/" * 70))
        assert sockets <= inside(user_box, *flags).having("unknown")
        assert through(user_box, tight(*flags))["runtime-socket"] == "fail"


def test_mknod_does_not_pass_where_a_device_rule_may_allow_a_disk(root_box):
    def report(*flags):
        return inside(root_box, "--cap-drop", "ALL", *flags, "--remount-ro", "/proc", without=["--unshare-user"])

    assert "MKNOD" in report("--cap-add", "CAP_MKNOD").evidence("privileged")
    assert report()["privileged"] == "pass"


def test_a_device_rule_that_allows_disks(root_box):
    flags = ["--network", "none", "--cap-add", "MKNOD"]
    shows_rules = os.path.exists("/sys/fs/cgroup/devices/devices.list")
    with contextlib.closing(Podman(root_box)) as podman:
        found = [Report(podman.run([*flags, *rule], ["/berm", "verify", "--json"]))["privileged"]
                 for rule in ([], ["--device-cgroup-rule", "b *:* rwm"])]
    assert found == (["pass", "fail"] if shows_rules else ["warn", "warn"])
