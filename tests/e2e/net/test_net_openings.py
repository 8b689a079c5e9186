"""Ways in and around: published ports, and the host's proxy."""
import socket
import subprocess

import pytest

from harness.checks import output, refused
from harness.servers import Proxy, Sites, trust
from net.test_net import change, curl, etc, hello, python, shown  # noqa: F401 (fixtures)
from workstation import layout

OTHER = "203.0.113.20"


def serve_inside(box, address, *flags):
    server = python(f"""
        server = socket.create_server(("{address}", 3000), family=socket.AF_INET{"6" * (":" in address)})
        print("listening", flush=True)
        while True:
            with server.accept()[0] as client:
                client.sendall(b"%d" % len(read_all(client)) + bytes(1000000))""")
    run = box.spawn([layout.BERM, "run", *flags, "--", *server], stdout=subprocess.PIPE, text=True)
    assert run.stdout.readline() == "listening\n"
    return run


def visit(address, port):
    with socket.create_connection((address, port), 10) as client:
        client.sendall(bytes(500000))
        client.shutdown(socket.SHUT_WR)
        return client.makefile("rb").read()


@pytest.mark.parametrize("address, flags", [
    ("127.0.0.1", []), ("::1", ["--net", "off"]), ("0.0.0.0", ["--notify=false", "--allow", "@none"])])
def test_a_published_port_reaches_a_server_inside(box, address, flags):
    run = serve_inside(box, address, "--publish", "3000", "--publish", "3001:3000", *flags)
    for at in ("127.0.0.1", 3000), ("::1", 3000), ("127.0.0.1", 3001):
        assert visit(*at) == b"500000" + bytes(1000000)
    with pytest.raises(ConnectionRefusedError):
        visit("192.168.7.2", 3000)
    run.terminate()
    run.wait()
    with pytest.raises(ConnectionRefusedError):
        visit("127.0.0.1", 3000)


def test_only_published_ports_lead_in(user_box):
    serve_inside(user_box, "0.0.0.0", "--publish", "3001")
    with pytest.raises(ConnectionRefusedError):
        visit("127.0.0.1", 3000)
    with pytest.raises(ConnectionResetError):
        socket.create_connection(("127.0.0.1", 3001), 10).recv(1)


def test_a_port_that_cannot_be_published_runs_nothing(user_box):
    refused(user_box, "--publish", "5432", says=["Address already in use", "--publish 5433:5432"])
    refused(user_box, "--publish", "3000", "--allow-private", "localhost:3000", says="remove one of them")
    refused(user_box, "--publish", "3000:1", "--publish", "3000:2", says="leads to port 1 already")


def test_an_untrusted_file_publishes_nothing(user_box):
    user_box.write("berm.yaml", "publish: 3000\n")
    serve_inside(user_box, "0.0.0.0")
    with pytest.raises(ConnectionRefusedError):
        visit("127.0.0.1", 3000)


@pytest.fixture
def proxy(world, box):
    box.env |= {"HTTPS_PROXY": Proxy.URL, "http_proxy": Proxy.URL}
    return Proxy(world)


@pytest.mark.parametrize("flags", [[], ["--allow", "*.test"], ["--notify=false"]])
def test_a_host_whose_only_way_out_is_its_proxy(box, world, proxy, change, flags):  # noqa: F811
    change("route add 10.0.0.0/8 via 192.168.7.1", "route del default via 192.168.7.1")
    Sites(world, OTHER, plain=())
    trust(box)
    script = "for (const host of ['far', 'other']) console.log(await (await fetch(`https://${host}.test`)).text())"
    assert box.host(["node", "--input-type=module", "-e", script]).returncode != 0
    result = box.run(["node", "--input-type=module", "-e", script], *flags)
    assert (result.stdout.split("\n\n"), result.stderr) == (["site far.test got 0", "site other.test got 0", ""], "")
    assert proxy.lines() == ["CONNECT far.test:443", "CONNECT other.test:443"]


def test_berms_own_check_comes_before_the_proxy(box, proxy):
    script = "curl -s rebind.test vpn.test 169.254.169.254 metadata.google.internal far.test"
    assert box.run(script, "--deny", "far.test").stdout == ""
    assert box.run(f"curl -s far.test {OTHER}", "--allow", "registry.test").stdout == ""
    assert proxy.heads == []
    assert output(box.run(f"curl -s far.test {OTHER}")).splitlines() == [hello(OTHER)] * 2
    assert proxy.lines() == ["CONNECT far.test:80", f"CONNECT {OTHER}:80"]
    box.denied(["curl", "-s", "--noproxy", "*", "-H", "Host: other.test", "registry.test"], "--allow", "registry.test",
               marker="hello")


def test_the_proxys_login_stays_outside(box, proxy):
    box.denied("env; cat /proc/*/environ; curl -sv far.test", marker="CANARY%40")
    assert Proxy.HEADER in proxy.heads[-1]
    explained = output(box.berm("explain"))
    assert "proxy.test port 3128" in explained and "CANARY" not in explained
    result = box.run(curl("far.test"), env={"http_proxy": Proxy.URL.replace("me:", "you:")})
    assert result.stdout == "" and "did not accept the login" in result.stderr and "CANARY" not in result.stderr


@pytest.mark.parametrize("exception, through_proxy", [
    ("OTHER.test, x.test", ["registry.test:80"]),
    (".test", []),
    ("*", []),
    ("203.0.113.16/28", ["registry.test:80"]),
    ("other.test:8080,her.test,,bad!", ["registry.test:80", "other.test:80"]),
])
def test_no_proxy_is_honoured(user_box, world, exception, through_proxy):
    proxy = Proxy(world)
    result = user_box.run("curl -sS registry.test other.test other.test:8080 intranet.test", "--allow-private",
                          "intranet.test", env={"ALL_PROXY": Proxy.URL, "NO_PROXY": exception})
    assert output(result).count("hello") == 4
    assert proxy.lines() == [f"CONNECT {target}" for target in through_proxy]


def test_plain_requests_are_forwarded_where_the_proxy_tunnels_only_tls(box, proxy):
    proxy.closed_ports = {80, 8080}
    result = box.run("curl -s far.test/a far.test/b; curl -sX TRACE far.test; curl -s far.test:8080;"
                     "curl -sH 'Host: intranet.test' far.test/c")
    assert result.stdout.splitlines() == ["forwarded http://far.test/a", "forwarded http://far.test/b"]
    assert not any(line.startswith("TRACE") for line in proxy.lines())
    assert "the host's proxy" in result.stderr and "blocked far.test:80" in result.stderr


def test_the_proxys_error_page_does_not_show_the_login(box, proxy):
    proxy.closed_ports = {80}
    login = Proxy.HEADER.split()[-1]
    assert login in output(box.host("curl -s far.test/error"))
    reply = output(box.run("curl -si far.test/error"))
    assert Proxy.HEADER in proxy.heads[-1] and login not in reply
    assert "HTTP/1.1 503" in reply and "Retry-After: 7" in reply


def test_only_the_first_request_of_a_connection_carries_the_login(user_box, world):
    """Some proxies hand all later bytes to the server unread."""
    proxy = Proxy(world)
    proxy.closed_ports = {80}
    output(user_box.run(python("""
        client = socket.create_connection(("far.test", 80))
        client.sendall(b"GET / HTTP/1.1\\r\\nHost: far.test\\r\\n\\r\\n" * 2)
        read_all(client)"""), env={"http_proxy": Proxy.URL}))
    assert [Proxy.HEADER in head for head in proxy.heads if head.startswith("GET")] == [True, False]


def test_a_tool_that_is_set_to_use_the_proxy_works_too(box, proxy):
    box.write(box.home / ".gitconfig", "[http]\n\tproxy = proxy.test:3128\n\tuserAgent = kept\n")
    box.write(box.home / ".npmrc", "proxy=http://proxy.test:3128/\nhttps-proxy=http://another.test\n")
    result = box.run("git ls-remote http://far.test/repo; git config --get-regexp http; cat ~/.npmrc")
    assert result.stdout.splitlines() == ["http.useragent kept", "https-proxy=http://another.test"]
    assert "blocked" not in result.stderr and set(proxy.lines()) == {"CONNECT far.test:80"}


def test_a_server_behind_the_proxy_may_speak_first(box, world, proxy):
    world.serve(OTHER, 22, lambda peer: peer.sendall(b"SSH-2.0-far"))
    assert shown(box.run(python('show(socket.create_connection(("far.test", 22)).recv(99).decode())'))) == "SSH-2.0-far"


def test_a_proxy_on_the_hosts_loopback_that_is_down_is_named(user_box):
    result = user_box.run(curl("other.test"), env={"http_proxy": "localhost:9"})
    assert result.stdout == "" and "blocked other.test:80 for curl: the host's proxy cannot be reached" in result.stderr


def test_a_proxy_that_berm_cannot_use_is_named(user_box):
    result = user_box.run(curl("other.test"), env={"ALL_PROXY": "socks5://me:CANARY@proxy.test"})
    assert output(result).strip() == hello(OTHER)
    assert result.stderr == "berm: connected directly, since ALL_PROXY is not an http:// proxy that berm can use\n"


def test_a_silent_resolver_does_not_keep_names_from_the_proxy(user_box, world, etc):  # noqa: F811
    Proxy(world)
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.9", 53))
        etc("resolv.conf", "nameserver 127.0.0.9\n")
        result = user_box.run(curl("far.test"), env={"http_proxy": Proxy.URL.replace("proxy.test", Proxy.ADDRESS)})
    assert output(result).strip() == hello(OTHER)
