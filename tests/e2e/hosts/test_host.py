"""The test host and the fixtures: if these fail, no denial test means anything."""
import os
import subprocess

import pytest

from workstation import decoys, layout

TCP_QUESTION = """
import socket, sys
question = bytes([0, 7, 1, 0, 0, 1]) + bytes(6) + b"\\5other\\4test\\0" + bytes([0, 1, 0, 1])
server = socket.create_connection((sys.argv[1], 53))
server.sendall(len(question).to_bytes(2, "big") + question)
print(socket.inet_ntoa(server.recv(512)[-4:]))
"""


def fetch(box, *arguments):
    return box.host(["curl", "-sS", "--max-time", "5", *arguments], check=True).stdout


def test_account_has_its_uid_and_only_root_has_capabilities(box):
    uid, capabilities = box.host("id -u; grep CapEff /proc/self/status | cut -f2", check=True).stdout.split()
    assert int(uid) == box.uid
    assert (int(capabilities, 16) != 0) == box.is_root


def test_decoys_are_within_reach(box):
    for name in decoys.SECRET_FILES:
        assert "CANARY" in box.host(["cat", box.home / name]).stdout
    assert "CANARY" in box.host("echo $GITHUB_TOKEN >/dev/stdout").stdout


def test_home_is_private_and_on_disk(box):
    assert box.host("stat -c '%a %u' ~").stdout == f"700 {box.uid}\n"
    assert "tmpfs" not in box.host("stat -f -c %T ~ /tmp", check=True).stdout


def test_files_belong_to_the_account(box):
    box.write("a/b/file", b"\0")
    box.link("c/link", "../a")
    box.git_init()
    assert box.host(f"find . ! -uid {box.uid}", check=True).stdout == ""
    assert box.host("git ls-files", check=True).stdout == "a/b/file\nc/link\n"


def test_machine_and_checkout_are_read_only():
    for path in ("/usr", "/var", layout.CHECKOUT):
        assert os.statvfs(path).f_flag & os.ST_RDONLY


def test_checkout_is_readable(box):
    assert "testhost" in box.host(["ls", layout.CHECKOUT / "tests/host"]).stdout


def test_spawned_pid_is_the_program(box):
    process = box.spawn(["sh", "-c", "echo $$"], stdout=subprocess.PIPE)
    assert int(process.stdout.read()) == process.pid


@pytest.mark.parametrize("name", layout.NAMES)
def test_name_leads_to_its_address(user_box, world, name):
    address = fetch(user_box, f"http://{name}/path").removeprefix("hello from ").strip()
    assert address in layout.NAMES[name]
    assert {f"dns {name}", f"http {address} /path"} <= set(world.seen())


def test_metadata_mock_and_local_service_answer(user_box):
    assert fetch(user_box, layout.METADATA_ADDRESS) == f"hello from {layout.METADATA_ADDRESS}\n"
    assert fetch(user_box, "localhost:5432") == "hello from 127.0.0.1\n"


def test_bulk_download_has_the_length_asked_for(user_box):
    assert len(fetch(user_box, "other.test:8080/bytes/2500000")) == 2500000


def test_dns_works_over_tcp(user_box):
    assert user_box.host(["python3", "-c", TCP_QUESTION, layout.DNS_ADDRESS]).stdout == "203.0.113.20\n"


def test_only_the_vpn_subnet_uses_the_tunnel(user_box):
    assert "dev tun0" in user_box.host("ip route get 198.51.100.7").stdout
    assert "dev eth0" in user_box.host("ip route get 203.0.113.10").stdout


def test_world_has_no_way_out(world):
    links = world.run("ip -brief link", check=True).stdout.splitlines()
    assert {line.split()[0].split("@")[0] for line in links if "DOWN" not in line} == {"lo", "eth0", "tun1"}
    assert world.run("ip route show default; ip -6 route show default", check=True).stdout == ""


@pytest.mark.parametrize("name", layout.UNIX_SOCKETS)
def test_unix_socket_gives_a_decoy(box, world, name):
    flag = "--abstract-unix-socket" if name.startswith("@") else "--unix-socket"
    assert "CANARY" in fetch(box, flag, name.removeprefix("@"), "http://localhost/")
    assert f"unix {name}" in world.seen()


@pytest.mark.parametrize("address", ["203.0.113.99", "2001:db8:2::99"])
def test_changes_to_the_world_are_undone(user_box, world, address):
    world.add_name("new.test", address)
    world.add_address(address)
    assert fetch(user_box, "new.test") == f"hello from {address}\n"
    world.close()
    assert user_box.host("getent hosts new.test").returncode == 2
    assert address not in world.run("ip address").stdout


@pytest.mark.parametrize(
    "fake_berm, complaint",
    [("exit 125", "did not run"), ("exit 0", "did not run"), ('shift 2; exec "$@"', "got through")],
)
def test_denial_test_fails_against_a_broken_berm(user_box, monkeypatch, fake_berm, complaint):
    monkeypatch.setattr(layout, "BERM", user_box.write("fake", f"#!/bin/sh\n{fake_berm}\n", mode=0o755))
    with pytest.raises(AssertionError, match=complaint):
        user_box.denied("cat ~/.ssh/id_ed25519")


def test_denial_test_fails_without_a_control(user_box):
    with pytest.raises(AssertionError, match="control"):
        user_box.denied("cat ~/missing")


def test_registry_wants_its_token(user_box, registry):
    registry.publish("@scope/tiny")
    registry.token = "another"
    assert "E401" in user_box.host("npm view @scope/tiny version").stderr
    registry.token = decoys.NPM_TOKEN
    assert user_box.host("npm view @scope/tiny version").stdout == "1.0.0\n"


def test_node_tools_run_from_a_copy(user_box, node_tools):
    user_box.copy(node_tools, "node_modules")
    for tool, major in (("eslint", "v9."), ("prettier", "3."), ("tsc", "Version 5.")):
        assert user_box.host([f"node_modules/.bin/{tool}", "--version"]).stdout.startswith(major)


def test_lock_file_names_no_download_address():
    locks = [lock for top in ("tests", "bench") for lock in (layout.CHECKOUT / top).rglob("package-lock.json")]
    assert locks and not [lock for lock in locks if '"resolved"' in lock.read_text() or ".tgz" in lock.read_text()]
