"""The network without seccomp notifications: by choice, or because the only listener is taken."""
import pytest

from harness.checks import FIXTURES, output
from harness.processes import as_argv
from net.test_net import REFUSED, advice, change, curl, etc, hello, host_server, python, shown  # noqa: F401
from net.test_net_dns import FOUND, client
from net.test_net_relay import PORT, SERVER, SILENT, echo, silent, talk  # noqa: F401 (a fixture)
from workstation import layout

UNHEARD = "--notify=false"


def as_on_wsl(box, cmd, *flags):
    return box.host(["/usr/bin/python3", FIXTURES / "listener_taken.py", layout.BERM, "run", *flags, "--",
                     *as_argv(cmd)])


def test_with_the_listener_taken_it_is_online_and_says_what_is_lost(box):
    result = as_on_wsl(box, "curl -sS registry.test v6.test:8080 203.0.113.20")
    assert output(result).splitlines() == [hello(SERVER), hello("2001:db8:1::10"), hello("203.0.113.20")]
    assert result.stderr.startswith("berm: the audit is reduced") and UNHEARD in result.stderr
    assert as_on_wsl(box, curl("registry.test"), UNHEARD).stderr == ""


def test_with_the_listener_taken_it_is_still_contained(box, world, host_server):  # noqa: F811
    targets = [("10.1.2.3", 80), ("fd00:1::3", 80), (layout.METADATA_ADDRESS, 80), ("198.51.100.7", 80),
               ("127.0.0.1", host_server), ("192.168.7.2", host_server)]
    probe = python(f"show([get(connect(*to)) for to in {targets}])")
    assert shown(as_on_wsl(box, probe)) == [REFUSED] * len(targets)
    assert as_on_wsl(box, curl(SERVER), "--net", "off").stdout == ""
    assert world.seen() == []
    assert REFUSED not in shown(box.host(probe))


def test_an_allowlist_holds(user_box):
    script = "curl -s registry.test 203.0.113.20; curl -sH 'Host: other.test' registry.test"
    result = user_box.run(script, UNHEARD, "--allow", "registry.test")
    assert result.stdout.splitlines() == [hello(SERVER)]
    assert advice(result) == ["--allow", "203.0.113.20:80", "--allow", "other.test:80"]
    assert output(user_box.host(script)).count("hello") == 3


def test_private_openings_and_dns_over_tcp_work(user_box):
    flags = UNHEARD, "--allow-private", "localhost:5432", "--allow-private", "10.1.2.3"
    probe = client("""
        show([get(connect(*to)) for to in [("127.0.0.1", 5432), ("127.0.0.2", 5432), ("10.1.2.3", 8080)]]
             + over_tcp(question("other.test")))""")
    assert shown(user_box.run(probe, *flags)) == [hello("127.0.0.1"), REFUSED, hello("10.1.2.3"), FOUND]


def test_servers_inside_work_and_share_ports_with_the_outside(box, world, etc):  # noqa: F811
    etc("hosts", f"127.0.0.1 localhost\n192.168.7.2 {layout.HOSTNAME}\n")
    world.serve(SERVER, PORT, echo)
    assert shown(box.run(talk("""
        server = socket.create_server(("::", SERVER[1]), family=socket.AF_INET6, dualstack_ipv6=True)
        outside = connect(*SERVER)
        outside.sendall(b"out")
        heard = [outside.recv(9).decode(), connect("10.1.2.3", SERVER[1])]
        for own in "127.0.0.1", "::1", "192.0.0.8", "fd62:6572:6d00::8", "192.168.7.2":
            connect(own, SERVER[1]).sendall(b"in")
            heard += [server.accept()[0].recv(9).decode(), connect(own, 9)]
        show(heard)"""), UNHEARD)) == ["out", REFUSED, *["in", REFUSED] * 5]


@pytest.mark.usefixtures("silent")
def test_a_connect_ends_as_the_servers_does_and_stalls_no_other(user_box):
    assert shown(user_box.run(talk(f"""
        waiting = connect("{SILENT}", 80, blocking=False)
        clients = [connect(SERVER[0], 80, blocking=False) for _ in range(200)]
        served = {{get(client) for client in clients}}
        show([*served, connect(*SERVER), select.select([], [waiting], [], 0)[1]])"""), UNHEARD)) == [
        hello(SERVER), REFUSED, []]
