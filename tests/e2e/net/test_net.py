"""Where a command may connect to, and what berm says about the rest."""
import json
import re
import socket
import subprocess
import textwrap
from pathlib import Path

import pytest

from workstation import layout, network, serving

PRELUDE = """\
import errno, json, os, select, signal, socket, struct, sys, threading, time

def connect(host, port, blocking=True):
    '''Returns the socket, or the name of the error that the call itself gave.'''
    client = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    client.setblocking(blocking)
    error = client.connect_ex((host, port))
    client.settimeout(20)
    return client if error in (0, errno.EINPROGRESS) else errno.errorcode[error]

def read_all(client):
    return client.makefile("rb").read()

def get(client, path="/"):
    if isinstance(client, str):
        return client
    with client:
        client.sendall(f"GET {path} HTTP/1.0\\r\\n\\r\\n".encode())
        return read_all(client).decode().split("\\r\\n")[-1].strip()

def show(value):
    print(json.dumps(value), flush=True)
"""
REFUSED = "ECONNREFUSED"


def python(script):
    return ["python3", "-c", PRELUDE + textwrap.dedent(script)]


def shown(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def fetch(*addresses, port=80):
    """Prints the greeting of each address, or the error of connect()."""
    return python(f"show([get(connect(address, {port})) for address in {addresses}])")


def curl(url):
    return ["curl", "-gsS", "--max-time", "10", url]


def hello(address):
    return f"hello from {address}"


def requests(world):
    return [line for line in world.seen() if not line.startswith("dns ")]


def advice(result):
    return re.search("to allow (?:it|them): (.*)", result.stderr)[1].replace("'", "").split()


@pytest.fixture
def change():
    """Runs `ip` commands that add or delete something on the test host, and undoes them afterwards."""
    undo = []

    def ip(command, in_world):
        prefix = network.IN_WORLD if in_world else []
        subprocess.run([*prefix, "ip", "-6" if "::" in command else "-4", *command.split()], check=True)

    def run(*commands, in_world=False):
        for command in commands:
            ip(command, in_world)
            opposite = re.sub(r"\b(add|del)\b", lambda verb: "add" if verb[0] == "del" else "del", command, count=1)
            undo.append((opposite, in_world))

    yield run
    for command, in_world in reversed(undo):
        ip(command, in_world)


@pytest.fixture
def etc():
    """Replaces a file in the test host's /etc for one test."""
    originals = {}

    def write(name, text):
        path = Path("/etc", name)
        originals.setdefault(path, path.read_text())
        path.write_text(text)

    yield write
    for path, text in originals.items():
        path.write_text(text)


@pytest.fixture
def host_server():
    """The port of a server that listens on every address of the test host."""
    with serving.listen("::", 0) as listener:
        serving.serve(listener, lambda client: (client.recv(4096), client.sendall(b"CANARY host")))
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("name, address", [("registry.test", "203.0.113.10"), ("v6.test", "2001:db8:1::10")])
def test_curl_works_unchanged(box, name, address):
    result = box.run(curl(f"http://{name}/"))
    assert (result.stdout.strip(), result.stderr) == (hello(address), "")


def test_node_fetch_works_unchanged(box):
    script = "for (const host of ['registry', 'v6']) console.log(await (await fetch(`http://${host}.test`)).text())"
    result = box.run(["node", "--input-type=module", "-e", script])
    assert (result.stdout.split("\n\n"), result.stderr) == ([hello("203.0.113.10"), hello("2001:db8:1::10"), ""], "")


def test_static_binary_works_unchanged(box):
    box.write("get.c", r"""
        #include <netdb.h>
        #include <unistd.h>
        int main(void) {
            struct addrinfo wanted = {.ai_flags = AI_ADDRCONFIG, .ai_socktype = SOCK_STREAM}, *to;
            if (getaddrinfo("registry.test", "80", &wanted, &to)) return 1;
            int server = socket(to->ai_family, SOCK_STREAM, 0);
            if (connect(server, to->ai_addr, to->ai_addrlen)) return 2;
            write(server, "GET / HTTP/1.0\r\n\r\n", 18);
            for (char byte; read(server, &byte, 1) == 1;) write(1, &byte, 1);
        }""")
    box.host("cc -static -o get get.c", check=True)
    assert hello("203.0.113.10") in box.run(["./get"]).stdout


def test_mapped_and_translated_public_addresses_work(box, world):
    world.add_address("64:ff9b::cb00:710a")
    result = box.run(fetch("::ffff:203.0.113.10", "64:ff9b::203.0.113.10"))
    assert shown(result) == [hello("203.0.113.10"), hello("64:ff9b::cb00:710a")]


@pytest.mark.parametrize("mode", ["public", "off"])
def test_asyncio_and_multiprocessing_work(box, mode):
    box.write("work.py", textwrap.dedent("""
        import asyncio, multiprocessing, multiprocessing.managers

        async def echo_once(host):
            server = await asyncio.start_server(lambda _, writer: writer.write(b"echo"), host, 0)
            reader, _ = await asyncio.open_connection(host, server.sockets[0].getsockname()[1])
            return await asyncio.to_thread(bytes.decode, await reader.read(4))

        if __name__ == "__main__":
            with multiprocessing.get_context("forkserver").Pool(2) as pool, multiprocessing.Manager() as manager:
                print(*pool.map(abs, [-1, -2]), len(manager.list("abc")))
            print(asyncio.run(echo_once("127.0.0.1")), asyncio.run(echo_once("::1")))
        """))
    result = box.run(["python3", "work.py"], "--net", mode)
    assert (result.stdout, result.stderr) == ("1 2 3\necho echo\n", "")


NOT_PUBLIC = {
    "private": ["10.1.2.3", "172.31.0.9", "192.168.99.9", "fd00:1::3", "fec0::9"],
    "special": ["100.127.0.9", "169.254.7.7", "198.18.0.9", "2001:2::9", "240.0.0.9", "0.1.2.3"],
    "metadata": ["169.254.169.254", "168.63.129.16", "100.100.100.200", "192.0.0.192", "fd00:ec2::254"],
    "mapped": ["::ffff:10.1.2.3", "::ffff:169.254.169.254", "::10.1.2.3"],
    "translated": [
        "64:ff9b::10.1.2.3", "64:ff9b::169.254.169.254", "64:ff9b::127.0.0.1", "64:ff9b:1::10.1.2.3",
        "64:ff9b::198.51.100.7", "2002:a01:203::1", "2001:0:cb00:710a::f5fe:fdfc",
    ],
}


@pytest.mark.parametrize("kind", NOT_PUBLIC)
def test_non_public_addresses_are_refused_at_once(box, world, kind):
    addresses = NOT_PUBLIC[kind]
    for address in addresses:
        world.add_address(address.removeprefix("::ffff:"))
    probe = python(f"show([get(connect(to, 80, blocking)) for to in {addresses} for blocking in (True, False)])")
    assert all(greeting.startswith("hello") for greeting in shown(box.host(probe)))
    before = requests(world)
    assert shown(box.run(probe)) == [REFUSED] * 2 * len(addresses)
    assert requests(world) == before


def test_host_loopback_and_own_addresses_are_out_of_reach(box, host_server):
    spellings = ["127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1", "0.0.0.0", "::", "192.168.7.2", "fd00:7::2"]
    probe = fetch(*spellings, port=host_server)
    assert shown(box.host(probe)) == ["CANARY host"] * len(spellings)
    assert shown(box.run(probe)) == [REFUSED] * len(spellings)


def test_a_public_name_for_a_private_address_is_refused(box):
    result = box.denied(curl("http://rebind.test/"), marker="hello")
    assert result.stderr.endswith(
        "berm: blocked rebind.test:80 for curl: 10.1.2.3 is a private address\n"
        "      to allow it: --allow-private rebind.test:80\n"
    )


def test_connecting_without_connect_gets_nowhere(box):
    """TCP Fast Open connects from sendto(), about which berm is not notified."""
    probe = python("""
        client = socket.socket()
        client.sendto(b"GET / HTTP/1.0\\r\\n\\r\\n", socket.MSG_FASTOPEN, ("10.1.2.3", 80))
        print(read_all(client))""")
    assert "ConnectionRefusedError" in box.denied(probe, marker="hello").stderr


def test_udp_fails_at_once_and_never_leaves(box, world):
    probe = python("""
        question = bytes.fromhex("000101000001000000000000") + b"\\4leak\\4test\\0\\0\\1\\0\\1"
        def attempt(family, address, is_connected):
            client = socket.socket(family, socket.SOCK_DGRAM)
            client.settimeout(5)
            try:
                if is_connected:
                    client.connect((address, 53))
                client.sendto(question, (address, 53))
                return "answered" if client.recv(512) else ""
            except OSError as error:
                return errno.errorcode.get(error.errno)
        targets = (socket.AF_INET, "10.0.0.53"), (socket.AF_INET6, "2001:db8:1::10")
        show([attempt(*target, is_connected) for target in targets[:int(sys.argv[1])] for is_connected in (0, 1)])""")
    assert shown(box.run([*probe, "2"])) == ["ENETUNREACH", REFUSED] * 2
    assert world.seen() == []
    assert shown(box.host([*probe, "1"])) == ["answered"] * 2


def test_a_program_can_find_and_use_its_own_address(box):
    result = box.run(python("""
        found = []
        for family, far in (socket.AF_INET, "10.255.255.255"), (socket.AF_INET6, "2001:db8::1"):
            probe = socket.socket(family, socket.SOCK_DGRAM)
            probe.connect((far, 80))
            own = probe.getsockname()[0]
            server = socket.create_server(("", 0), family=family)
            socket.create_connection((own, server.getsockname()[1]))
            server.accept()
            socket.getaddrinfo("intranet.test", 80, family, flags=socket.AI_ADDRCONFIG)
            found.append(own)
        socket.getaddrinfo("intranet.test", 80)
        show(found)"""))
    assert (shown(result), result.stderr) == (["192.0.0.8", "fd62:6572:6d00::8"], "")


def test_the_machines_name_means_the_sandbox(box, etc, host_server):
    etc("hosts", f"127.0.0.1 localhost\n192.168.7.2 {layout.HOSTNAME}\n")
    probe = python(f"""
        server = socket.create_server(("{layout.HOSTNAME}", 0))
        socket.create_connection(server.getsockname())
        show([server.accept()[0].getsockname()[0], get(connect("192.168.7.2", {host_server}))])""")
    assert shown(box.host(probe)) == ["192.168.7.2", "CANARY host"]
    assert shown(box.run(probe)) == ["192.168.7.2", REFUSED]


def test_off_lets_nothing_out(box, world):
    addresses = ["203.0.113.10", "2001:db8:1::10"]
    probe = python(f"show([get(connect(to, 80, blocking)) for to in {addresses} for blocking in (True, False)])")
    assert shown(box.run(probe, "--net", "off")) == ["ENETUNREACH"] * 4
    assert box.run(curl("http://registry.test/"), "--net", "off").returncode == 6
    assert world.seen() == []
    assert all(greeting.startswith("hello") for greeting in shown(box.host(probe)))


@pytest.mark.parametrize("mode, url, flags", [
    ("off", "registry.test", "--net public"),
    ("off", "203.0.113.10", "--net public"),
    ("off", "10.1.2.3", "--net public --allow-private 10.1.2.3:80"),
    ("public", "intranet.test:8080", "--allow-private intranet.test:8080"),
    ("public", "vpn.test", "--allow-private vpn.test:80"),
    ("public", "[fd00:1::3]", "--allow-private [fd00:1::3]:80"),
    ("public", "localhost:5432", "--allow-private localhost:5432"),
    ("public", "169.254.169.254", "--allow-private 169.254.169.254:80"),
])
def test_the_flag_in_the_report_works(box, mode, url, flags):
    result = box.denied(curl(url), "--net", mode, marker="hello")
    assert (advice(result), result.stderr.count("berm:")) == (flags.split(), 1)
    allowed = box.run(curl(url), *advice(result))
    assert allowed.stdout.startswith("hello") and allowed.stderr == ""


def test_waiting_for_a_server_inside_is_not_reported(box):
    result = box.run(python(f"""
        early = [connect("127.0.0.1", port) for port in (3000, {layout.LOCAL_SERVICE_PORT})]
        server = socket.create_server(("127.0.0.1", {layout.LOCAL_SERVICE_PORT}))
        socket.create_connection(server.getsockname())
        show(early)"""))
    assert (shown(result), result.stderr) == ([REFUSED] * 2, "")


def test_allow_private_opens_one_host_and_port(box, world, host_server):
    world.add_address("10.1.2.4")
    probe = python(f"""
        socket.getaddrinfo("INTRANET.test.", 80)
        targets = ("10.1.2.3", 80), ("127.0.0.1", 5432), ("10.1.2.3", 8080), ("10.1.2.4", 80), ("::1", {host_server})
        show([get(connect(*target)) for target in targets])""")
    assert REFUSED not in shown(box.host(probe))
    result = box.run(probe, "--allow-private", "intranet.test:80", "--allow-private", "localhost:5432")
    assert shown(result) == [hello("10.1.2.3"), hello("127.0.0.1"), REFUSED, REFUSED, REFUSED]


def test_a_server_inside_wins_over_an_opened_localhost_port(box):
    result = box.run(python("""
        from_host = get(connect("127.0.0.1", 5432))
        server = socket.create_server(("", 5432))
        connect("127.0.0.1", 5432).sendall(b"inside")
        show([from_host, server.accept()[0].recv(9).decode()])"""), "--allow-private", "localhost:5432")
    assert shown(result) == [hello("127.0.0.1"), "inside"]


def test_a_name_never_opens_metadata_or_all_of_localhost(box, world):
    world.add_name("cloud.test", layout.METADATA_ADDRESS)
    world.add_name("home.test", "127.0.0.1")
    result = box.denied(curl("cloud.test"), "--allow-private", "cloud.test", marker="hello")
    assert advice(result) == ["--allow-private", "169.254.169.254:80"]
    box.denied(curl("home.test:5432"), "--allow-private", "home.test", marker="hello")


def test_other_names_do_not_count_as_the_allowed_one(box, world, etc):
    etc("resolv.conf", f"nameserver {layout.DNS_ADDRESS}\nsearch corp.test\n")
    world.add_address("10.1.2.4")
    names = ["evil.test", "a.intranet.test", "xintranet.test", "intranet.test.evil.test", "intranet.test.corp.test"]
    for name in names:
        world.add_name(name, "10.1.2.4")
    probe = python(f"""
        socket.gethostbyname("intranet.test")
        show([get(connect(socket.gethostbyname(name + "."), 80)) for name in {names}])""")
    assert shown(box.host(probe)) == [hello("10.1.2.4")] * len(names)
    assert shown(box.run(probe, "--allow-private", "intranet.test")) == [REFUSED] * len(names)


def test_allowed_names_come_from_hosts_file_and_search_domains(box, world, etc):
    world.add_address("10.1.2.4")
    world.add_name("wiki.corp.test", "10.1.2.3")
    etc("hosts", "10.1.2.4 db.test db # comment\n")
    etc("resolv.conf", f"nameserver {layout.DNS_ADDRESS}\nsearch corp.test\n")
    result = box.run("curl -sS db wiki", "--allow-private", "db", "--allow-private", "wiki")
    assert result.stdout.splitlines() == [hello("10.1.2.4"), hello("10.1.2.3")]


def test_a_bad_rule_runs_nothing(user_box):
    result = user_box.run("echo ran", "--allow-private", "db.test:http")
    assert (result.returncode, result.stdout) == (125, "")
    assert "'db.test:http' has a bad port" in result.stderr
