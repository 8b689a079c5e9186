"""Allowlists and deny rules."""
import json
import socket
import struct
import threading
from pathlib import Path

import pytest

from harness.checks import output, refused, system_file
from harness.servers import Sites, trust
from net.test_net import REFUSED, advice, curl, etc, fetch, hello, python, requests, shown  # noqa: F401 (a fixture)
from net.test_net_dns import FOUND, NO_SUCH_NAME, client
from workstation import layout, mock_dns

SHARED, OTHER = "203.0.113.10", "203.0.113.20"
ALLOW = "--allow", "registry.test"
HELPERS = """\
import ssl

def hello_for(name):
    context, sent = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.check_hostname = False
    try:
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    except ssl.SSLWantReadError:
        return sent.read()

def in_records(hello, size):
    parts = (hello[at:at + size] for at in range(5, len(hello), size))
    return [hello[:3] + struct.pack("!H", len(part)) + part for part in parts]

def outcome(port, *pieces):
    '''Sends each piece in a segment of its own.'''
    with socket.create_connection(("registry.test", port), 10) as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            for piece in pieces:
                client.sendall(piece)
                time.sleep(0.001)
            return "answered" if client.recv(1) else "closed"
        except ConnectionError:
            return "dropped"

if True:"""


def speak(script):
    return python(HELPERS + script)


def events(box, kind):
    """Of the latest run."""
    return [event for event in map(json.loads, output(box.berm("log", "--json")).splitlines()) if event["type"] == kind]


@pytest.fixture
def sites(world):
    """shared.test lives at registry.test's address."""
    world.add_name("shared.test", SHARED)
    return Sites(world, SHARED, plain=(80, 8000))


def test_only_listed_names_are_resolved(box, world):
    probe = client("""
        asked = question("REGISTRY.test"), question("other.test"), question("secret.registry.test", 16)
        show([list(map(over_udp, asked)), over_tcp(*asked)])""")
    assert shown(box.run(probe, "--allow", "Registry.Test.")) == [[FOUND, NO_SUCH_NAME, NO_SUCH_NAME]] * 2
    assert set(world.seen()) == {"dns registry.test"}
    assert shown(box.host(probe))[0][1] == FOUND


def test_only_listed_addresses_and_ports_are_reached(box, world):
    probe = python(f"""
        socket.gethostbyname("registry.test")
        show([get(connect(*to)) for to in [("{SHARED}", 80), ("{SHARED}", 8080), ("{OTHER}", 80)]])""")
    assert shown(box.run(probe, "--allow", "registry.test:80")) == [hello(SHARED), REFUSED, REFUSED]
    assert requests(world) == [f"http {SHARED} /"]
    assert REFUSED not in shown(box.host(probe))


def test_a_wildcard_covers_what_lies_below_its_domain(user_box, world):
    names = ["a.corp.test", "a.b.corp.test", "corp.test", "evilcorp.test", "corp.test.evil.test"]
    for name in names:
        world.add_name(name, OTHER)
    script = "; ".join(f"curl -s {name}. || echo no" for name in names)
    assert output(user_box.run(script, "--allow", "*.corp.test")).splitlines() == [hello(OTHER)] * 2 + ["no"] * 3
    assert "no" not in output(user_box.host(script))


@pytest.mark.parametrize("rule, reached", [
    (SHARED, [SHARED]),
    ("203.0.113.16/28:80", [OTHER]),
    ("203.0.113.0/24:81", []),
    ("[2001:db8::/32]:80", ["2001:db8:1::10"]),
    ("0.0.0.0/0", [SHARED, OTHER]),
    ("*", [SHARED, OTHER, "2001:db8:1::10"]),
])
def test_addresses_and_ranges_open_only_public_ones(user_box, rule, reached):
    addresses = [SHARED, OTHER, "2001:db8:1::10", "10.1.2.3", "198.51.100.7", layout.METADATA_ADDRESS]
    expected = [hello(address) if address in reached else REFUSED for address in addresses]
    assert shown(user_box.run(fetch(*addresses), "--allow", rule)) == expected


def test_an_allowed_name_with_a_private_address_stays_blocked(box):
    result = box.denied(curl("rebind.test"), "--allow", "rebind.test", marker="hello")
    assert advice(result) == ["--allow-private", "rebind.test:80"]
    assert output(box.run(curl("rebind.test"), "--allow", "@none", *advice(result))).strip() == hello("10.1.2.3")
    result = box.denied(curl("10.1.2.3"), "--allow", "10.0.0.0/8", marker="hello")
    assert "has no effect: it is a private address" in result.stderr


def test_a_private_range_opens_no_metadata_address(box, world):
    world.add_address("169.254.7.7")
    probe = fetch("169.254.7.7", layout.METADATA_ADDRESS)
    assert shown(box.run(probe, "--allow-private", "169.254.0.0/16")) == [hello("169.254.7.7"), REFUSED]
    assert REFUSED not in shown(box.host(probe))


@pytest.mark.parametrize("text", ["allow: []\n", "allow:\n", 'allow: "@none"\n'])
def test_an_empty_allowlist_allows_nothing(user_box, world, text):
    user_box.write("berm.yaml", text)
    assert user_box.run(f"curl -s registry.test {SHARED}").stdout == ""
    assert world.seen() == []
    assert output(user_box.host(f"curl -s registry.test {SHARED}")).count("hello") == 2


@pytest.mark.parametrize("url, flags", [("other.test", "other.test"), (f"{OTHER}:8080", f"{OTHER}:8080")])
def test_the_flag_in_the_report_allows_it(user_box, url, flags):
    result = user_box.denied(curl(url), *ALLOW, marker="hello")
    assert (advice(result), result.stderr.count("berm:")) == (["--allow", flags], 1)
    allowed = user_box.run(curl(url), *ALLOW, *advice(result))
    assert (allowed.stdout.strip(), allowed.stderr) == (hello(OTHER), "")


@pytest.mark.parametrize("allow", [[], ["--allow", "*.test"], ["--allow", "other.test", "--allow-private", OTHER]])
@pytest.mark.parametrize("rule", ["other.test", "other.test:80", "203.0.113.16/28"])
def test_deny_wins(user_box, allow, rule):
    result = user_box.denied(curl("other.test"), "--deny", rule, *allow, marker="hello")
    assert f"denied by {rule} (--deny)" in result.stderr and "to allow" not in result.stderr


def test_deny_leaves_the_rest_alone_and_asks_no_resolver(user_box, world):
    result = user_box.run("curl -s other.test registry.test v6.test:8080 v6.test", "--deny", "other.test",
                          "--deny", "v6.test:80")
    assert result.stdout.splitlines() == [hello(SHARED), hello("2001:db8:1::10")]
    assert "dns other.test" not in world.seen()


@pytest.mark.parametrize("flags", [ALLOW, ("--deny", "shared.test")])
@pytest.mark.parametrize("scheme, port", [("http", 80), ("http", 8000), ("https", 443)])
def test_a_shared_address_is_no_way_to_another_site(box, sites, flags, scheme, port):
    trust(box)
    assert output(box.run(curl(f"{scheme}://registry.test:{port}"), *flags)).startswith("site registry.test")
    detour = [*curl(f"{scheme}://shared.test:{port}"), "--connect-to", "::registry.test:"]
    result = box.denied(detour, *flags, marker="site shared.test")
    assert f"blocked shared.test:{port} for curl" in result.stderr
    assert sum("shared" in host for host in sites.hosts) == 1  # the control's


def test_every_request_of_a_connection_is_checked(user_box, sites):
    probe = python("""
        import http.client
        server = http.client.HTTPConnection("registry.test")
        decoy = b"GET / HTTP/1.1\\r\\nHost: shared.test\\r\\n\\r\\n"
        for host, body in [("REGISTRY.test.:80", decoy * 9000), ("registry.test", iter([decoy, bytes(300000)])),
                           ("registry.test", None), ("shared.test", None)]:
            server.request("POST", "/", body, {"Host": host})
            print(server.getresponse().read().decode(), end="")""")
    result = user_box.denied(probe, *ALLOW, marker="site shared.test")
    assert [line.split()[-1] for line in result.stdout.splitlines()] == ["333000", "300037", "0"]


def test_a_client_hello_may_come_in_any_pieces(user_box, sites):
    probe = speak("""
        show([[outcome(443, hello[:1], hello[1:7], hello[7:100], hello[100:]),
               outcome(443, b"".join(in_records(hello, 1))), outcome(443, *in_records(hello, 40))]
              for hello in map(hello_for, ["registry.test", "shared.test", None])])""")
    assert shown(user_box.host(probe)) == [["answered"] * 3] * 3
    assert shown(user_box.run(probe, *ALLOW)) == [["answered"] * 3, ["dropped"] * 3, ["dropped"] * 3]


def test_a_handshake_without_a_name_needs_its_address_allowed(user_box, sites):
    probe = speak('\n    show(outcome(443, hello_for(None)))')
    result = user_box.run(probe, *ALLOW)
    assert shown(result) == "dropped"
    assert f"named no server\n      to allow every site at its address: --allow {SHARED}:443" in result.stderr
    assert shown(user_box.run(probe, *ALLOW, "--allow", f"{SHARED}:443")) == "answered"


@pytest.mark.parametrize("port", [80, 8000])
def test_a_request_may_come_in_any_pieces(user_box, sites, port):
    probe = speak(f"""
        heads = [b"GET / HTTP/1.1\\r\\nhOsT:%s\\r\\n\\r\\n", b"GET http://%s/ HTTP/1.1\\nHost: registry.test\\n\\n"]
        show([[outcome({port}, *(bytes([byte]) for byte in head % name)) for head in heads]
              for name in (b"registry.test", b"shared.test")])""")
    assert shown(user_box.host(probe)) == [["answered"] * 2] * 2
    assert shown(user_box.run(probe, *ALLOW)) == [["answered"] * 2, ["dropped"] * 2]


def test_malformed_bytes_drop_one_connection_and_are_logged(user_box, sites):
    result = user_box.run(speak("""
        bystander = socket.create_connection(("registry.test", 80))
        socket.socket(type=socket.SOCK_DGRAM).sendto(b"nonsense", ("127.0.0.53", 53))
        show([outcome(443, b"\\x16\\3\\1\\0\\6\\1\\0\\0\\2\\3\\3"), outcome(80, bytes(range(200))),
              outcome(80, b"GET / HTTP/1.1\\r\\nHost: registry.test\\r\\nHost: shared.test\\r\\n\\r\\n"),
              outcome(80, b"GET /" + b"a" * 40000), get(bystander)])"""), *ALLOW)
    assert shown(result) == ["dropped"] * 4 + ["site none got 0"]
    assert sites.hosts == ["none"]
    assert {event["channel"] for event in events(user_box, "malformed")} == {"dns", "tls", "http"}


def test_other_protocols_pass_whoever_speaks_first(box, world):
    def greet_and_echo(peer):
        peer.sendall(b"220 ready")
        while data := peer.recv(99):
            peer.sendall(data)

    for port in 7000, 443:
        world.serve(SHARED, port, greet_and_echo)
    assert shown(box.run(python("""
        heard = []
        for port, *words in (7000, b"ping", b"pong\\n"), (7000, b"\\0\\1"), (443, b"SSH-2.0-test\\r\\n", b"\\0"):
            server = socket.create_connection(("registry.test", port), 10)
            heard.append(server.recv(99) == b"220 ready")
            heard += [server.send(word) and server.recv(99) == word for word in words]
        show(heard)"""), *ALLOW)) == [True] * 8


def test_hosts_file_and_search_domains(user_box, world, etc):  # noqa: F811
    world.add_name("wiki.corp.test", SHARED)
    etc("hosts", f"{OTHER} listed.test\n2001:db8:1::10 unlisted.test\n")
    etc("resolv.conf", f"nameserver {layout.DNS_ADDRESS}\nsearch lab.test corp.test\noptions ndots:5\n")
    flags = "--allow", "wiki.corp.test", "--allow", "listed.test", *ALLOW
    result = user_box.run("curl -sS wiki listed.test registry.test", *flags)
    assert (result.stdout.splitlines(), result.stderr) == ([hello(SHARED), hello(OTHER), hello(SHARED)], "")
    assert {line for line in world.seen() if line.startswith("dns")} == {"dns wiki.corp.test", "dns registry.test"}
    assert advice(user_box.denied(curl("unlisted.test"), *flags, marker="hello")) == ["--allow", "unlisted.test:80"]


@pytest.fixture
def aliasing_resolver(etc):  # noqa: F811
    """Every name is an alias of edge.cdn.test, by way of hop.test."""
    def record(owner, kind, data):
        return owner + struct.pack("!2HIH", kind, 1, 0, len(data)) + data

    def answer():
        while (received := server.recvfrom(4096))[0]:
            query, sender = received
            _, kind, end = mock_dns.parse_question(query)
            hop, edge = b"\3hop\4test\0", b"\4edge\3cdn" + struct.pack("!H", 0xc000 + end + 12 + 4)
            records = [record(b"\xc0\x0c", 5, hop), record(hop, 5, edge)]
            records += [record(edge, 1, socket.inet_aton(OTHER))] * (kind == 1)
            server.sendto(query[:2] + struct.pack("!5H", 0x8180, 1, len(records), 0, 0) + query[12:end]
                          + b"".join(records), sender)

    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.9", 53))
        etc("resolv.conf", "nameserver 127.0.0.9\n")
        thread = threading.Thread(target=answer)
        thread.start()
        yield
        server.sendto(b"", server.getsockname())
        thread.join()


def test_an_alias_chain_is_followed_but_allows_no_other_name(user_box, aliasing_resolver):
    result = user_box.run("curl -s www.test edge.cdn.test", "--allow", "www.test")
    assert (result.stdout.splitlines(), advice(result)) == ([hello(OTHER)], ["--allow", "edge.cdn.test"])
    result = user_box.denied(curl("www.test"), "--allow", "www.test", "--deny", "*.cdn.test", marker="hello")
    assert "blocked www.test: denied by *.cdn.test" in result.stderr


def test_every_address_of_a_large_answer_is_allowed(user_box, world):
    world.add_name("many.test", *(f"203.0.113.{host}" for host in range(119, 19, -1)))
    probe = python(f'show([len(socket.gethostbyname_ex("many.test")[2]), get(connect("{OTHER}", 80))])')
    assert shown(user_box.run(probe, "--allow", "many.test")) == [100, hello(OTHER)]


def test_keys_for_an_encrypted_hello_are_withheld(user_box, world):
    probe = client('show(over_udp(question("registry.test", 65)))')
    assert (shown(user_box.run(probe, *ALLOW)), world.seen()) == (FOUND | {"answers": 0}, [])
    user_box.run(probe, check=True)
    assert world.seen() == ["dns registry.test"]


def reached(box, *flags):
    result = box.run("for host in registry other v6; do curl -so /dev/null $host.test && echo $host; done; :", *flags)
    return output(result).split()


def test_an_untrusted_file_narrows_and_never_widens(user_box):
    box = user_box
    box.write("berm.yaml", "allow: [registry.test, other.test]\ndeny: other.test\n")
    assert reached(box) == ["registry"]
    assert "allow: registry.test" in box.berm("trust").stderr
    box.berm("trust", "--revoke", check=True)
    assert reached(box, "--allow", "v6.test", "--allow", "other.test") == ["v6"]
    assert reached(box, "--net", "off") == []
    box.write(box.home / ".config/berm/berm.yaml", "allow: v6.test\n")
    assert reached(box) == reached(box, "--net", "public") == ["v6"]
    assert "ignored allow in" in box.run("true").stderr
    box.berm("trust", check=True)
    assert reached(box) == ["registry", "v6"]


def test_an_inner_file_does_not_widen_an_outer_one(user_box):
    user_box.write("berm.yaml", "allow: registry.test\n")
    user_box.write("inner/berm.yaml", "allow: other.test\n")
    assert reached(user_box, "--workspace", "inner") == ["registry"]


def test_a_locked_allowlist_cannot_be_added_to(user_box):
    with system_file(Path("/etc/berm/berm.yaml"), "allow: registry.test\nlock: [allow]\n"):
        refused(user_box, "--allow", "*", says="locked by")
        assert reached(user_box, "--net", "public") == ["registry"]


@pytest.mark.parametrize("flag, value, says", [
    ("--allow", "a.*.test", "*.example.com"),
    ("--allow", "203.0.113.0/33", "bad prefix length"),
    ("--allow", "@nmp", "did you mean @npm?"),
    ("--deny", "a.test,b.test", "a rule of its own"),
    ("--publish", "http", "is not a port"),
])
def test_a_malformed_rule_is_named(user_box, flag, value, says):
    refused(user_box, flag, value, says=[flag, f"'{value}'", says])


def test_the_log_has_lookups_connections_and_blocked_attempts(user_box):
    user_box.run(python(f"""
        get(connect(socket.gethostbyname("registry.test"), 80), "/bytes/5000")
        connect("10.1.2.3", 80)
        socket.socket(type=socket.SOCK_DGRAM).connect(("{OTHER}", 443))
        socket.gethostbyname("other.test")"""), *ALLOW)
    assert {(event["name"], event["allowed"]) for event in events(user_box, "dns")} == {
        ("registry.test", True), ("other.test", False)}
    connects = events(user_box, "connect")
    assert [(event["host"], event["address"], event["port"], event["allowed"]) for event in connects] == [
        ("registry.test", SHARED, 80, True), ("10.1.2.3", "10.1.2.3", 80, False), (OTHER, OTHER, 443, False)]
    assert {event["pid"] for event in connects} == {events(user_box, "exec")[0]["pid"]}
    [closed] = events(user_box, "close")
    assert closed["sent"] == len("GET /bytes/5000 HTTP/1.0\r\n\r\n") and 5000 < closed["received"] < 5100
