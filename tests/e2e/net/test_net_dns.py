"""The name server inside."""
import socket
import textwrap
import threading

import pytest

from net.test_net import curl, etc, hello, python, shown  # noqa: F401 (a fixture)
from workstation import layout, mock_dns

CLIENT = """\
SERVER = (open("/etc/resolv.conf").read().split()[1], 53)

def question(name, kind=1):
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    return struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, kind, 1)

def summary(reply):
    return {"code": reply[3] & 15, "cut": bool(reply[2] & 2), "answers": reply[7]}

def over_udp(message):
    '''As musl does: without connect(), and without EDNS.'''
    client = socket.socket(type=socket.SOCK_DGRAM)
    client.settimeout(5)
    client.sendto(message, SERVER)
    return summary(client.recv(65535))

def over_tcp(*messages):
    client = socket.create_connection(SERVER, 5)
    client.sendall(b"".join(struct.pack("!H", len(message)) + message for message in messages))
    stream = client.makefile("rb")
    return [summary(stream.read(int.from_bytes(stream.read(2), "big"))) for _ in messages]
"""
FOUND = {"code": 0, "cut": False, "answers": 1}
NO_SUCH_NAME = {"code": 3, "cut": False, "answers": 0}


def client(script):
    return python(CLIENT + textwrap.dedent(script))


def test_questions_are_answered_over_udp_and_tcp(box):
    result = box.run(client("""
        asked = question("Registry.TEST"), question("v6.test", 28), question("missing.test")
        show([list(map(over_udp, asked)), over_tcp(*asked)])"""))
    assert (shown(result), result.stderr) == ([[FOUND, FOUND, NO_SUCH_NAME]] * 2, "")


def test_a_large_answer_arrives_whole(box, world):
    world.add_name("many.test", *(f"203.0.113.{host}" for host in range(100)))
    result = box.run(client("""
        asked = question("many.test")
        show([over_udp(asked)["cut"], over_tcp(asked)[0]["answers"], len(socket.gethostbyname_ex("many.test")[2])])"""))
    assert shown(result) == [True, 100, 100]


def test_resolver_on_the_hosts_loopback_and_search_domains(box, etc):  # noqa: F811
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.53", 53))
        server.settimeout(10)

        def answer_a_and_aaaa():
            for _ in range(2):
                query, sender = server.recvfrom(4096)
                server.sendto(mock_dns.reply_to(query, 512), sender)

        thread = threading.Thread(target=answer_a_and_aaaa)
        thread.start()
        etc("resolv.conf", "nameserver 127.0.0.53\nsearch test\n")
        assert box.run(curl("http://registry/")).stdout.strip() == hello("203.0.113.10")
        thread.join()


def test_a_dead_resolver_is_passed_over(box, etc):  # noqa: F811
    probe = client('show(over_udp(question("registry.test"))["code"])')
    etc("resolv.conf", f"nameserver 127.0.0.9\nnameserver {layout.DNS_ADDRESS}\n")
    assert shown(box.run(probe)) == 0
    etc("resolv.conf", "nameserver 127.0.0.9\n")
    assert shown(box.run(probe)) == 2


def test_private_networks_cannot_be_listed_through_the_resolver(box, world):
    probe = client("""
        asked = question("3.2.1.10.in-addr.arpa", 12), question("test", 252), question("1.2.0.192.in-addr.arpa", 12)
        show([over_udp(message)["code"] for message in asked])""")
    assert shown(box.run(probe)) == [3, 4, 3]
    assert world.seen() == ["dns 1.2.0.192.in-addr.arpa"]
    box.host(probe, check=True)
    assert {"dns 3.2.1.10.in-addr.arpa", "dns test"} < set(world.seen())


def test_malformed_bytes_are_not_forwarded_and_stop_nothing(box, world):
    result = box.run(client("""
        whole = question("registry.test")
        codes = {over_udp(whole[:size])["code"] for size in range(12, len(whole))}
        socket.socket(type=socket.SOCK_DGRAM).sendto(b"", SERVER)
        stalled = socket.create_connection(SERVER)
        stalled.sendall(b"\\0")
        empty = socket.create_connection(SERVER, 5)
        empty.sendall(b"\\0\\0")
        cut = socket.create_connection(SERVER, 5)
        cut.sendall(b"\\0\\16" + whole[:14])
        show([list(codes), len(empty.recv(1) + cut.recv(1)), over_tcp(whole)])"""))
    assert shown(result) == [[1], 0, [FOUND]]
    assert world.seen() == ["dns registry.test"]


@pytest.mark.alone
def test_off_fails_lookups_within_10_ms_and_forwards_none(box, world, etc):  # noqa: F811
    etc("resolv.conf", f"nameserver {layout.DNS_ADDRESS}\nsearch a.test b.test\n")
    probe = client("""
        def with_libc():
            try:
                return bool(socket.getaddrinfo("registry.test", 80))
            except socket.gaierror as error:
                return error.errno

        def timed(ask):
            start = time.perf_counter()
            return ask(), time.perf_counter() - start

        asked = question("registry.test")
        ways = with_libc, lambda: over_udp(asked), lambda: over_tcp(asked)[0]
        socket.getfqdn()
        show([min((timed(ask) for _ in range(5)), key=lambda each: each[1]) for ask in ways])""")
    result = box.run(probe, "--net", "off")
    answers, seconds = zip(*shown(result))
    assert answers == (socket.EAI_NONAME, NO_SUCH_NAME, NO_SUCH_NAME) and max(seconds) < 0.010
    assert result.stderr == "berm: blocked registry.test: the network is off\n      to allow it: --net public\n"
    assert world.seen() == []
    assert [answer for answer, _ in shown(box.host(probe))] == [True, FOUND, FOUND]


def test_off_fails_both_of_nodes_resolvers(box):
    script = """
        const dns = require("dns").promises;
        Promise.allSettled([dns.lookup("registry.test"), dns.resolve4("registry.test")])
            .then(all => console.log(all.map(each => each.reason?.code ?? "found").join()))"""
    assert box.denied(["node", "-e", script], "--net", "off", marker="found").stdout == "ENOTFOUND,ENOTFOUND\n"


@pytest.mark.parametrize("mode", ["public", "off"])
def test_localhost_resolves_without_a_hosts_file(box, world, etc, mode):  # noqa: F811
    etc("hosts", "")
    result = box.run(python('show(socket.gethostbyname("app.localhost"))'), "--net", mode)
    assert (shown(result), result.stderr, world.seen()) == ("127.0.0.1", "", [])
