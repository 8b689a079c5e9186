"""A relayed connection behaves like a direct one."""
import hashlib
import os
import queue
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest

from net.test_net import REFUSED, change, hello, python, shown  # noqa: F401 (a fixture)
from workstation import accounts, layout

SERVER, PORT = "203.0.113.10", 7000
SILENT, SILENT_6 = "203.0.113.99", "2001:db8:1::99"
MEGABYTE = 1 << 20


def talk(script):
    return python(f'SERVER = ("{SERVER}", {PORT})\nif True:{script}')


def read_all(client):
    return client.makefile("rb").read()


def echo(client):
    while data := client.recv(1 << 16):
        client.sendall(data)


def reset_on_close(client):
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def start(box, argv, *prefix):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return box.spawn([*prefix, layout.BERM, "run", "--", *argv], text=True, **pipes)


def step(run):
    print(file=run.stdin, flush=True)
    return run.stdout.readline().strip()


@pytest.fixture
def silent(change):  # noqa: F811
    """Addresses that never answer."""
    change(f"route add blackhole {SILENT}", f"route add blackhole {SILENT_6}", in_world=True)


def test_server_speaks_first_and_the_client_half_closes(box, world):
    def serve(client):
        client.sendall(b"banner")
        client.sendall(b"%d" % len(read_all(client)))

    world.serve(SERVER, PORT, serve)
    assert shown(box.run(talk("""
        client = connect(*SERVER)
        banner, peer = client.recv(6), client.getpeername()
        client.sendall(bytes(1000000))
        client.shutdown(socket.SHUT_WR)
        show([banner.decode(), peer, read_all(client).decode()])"""))) == ["banner", [SERVER, PORT], "1000000"]


def test_the_server_half_closes(box, world):
    received = queue.Queue()
    world.serve(SERVER, PORT, lambda client: (client.shutdown(socket.SHUT_WR), received.put(read_all(client))))
    box.run(talk("""
        client = connect(*SERVER)
        assert read_all(client) == b""
        client.sendall(b"still open")"""), check=True)
    assert received.get(timeout=5) == b"still open"


def test_a_reset_follows_the_servers_last_words(box, world):
    def serve(client):
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.recv(1)
        client.sendall(b"too large")
        reset_on_close(client)

    world.serve(SERVER, PORT, serve)
    probe = talk("""
        client = connect(*SERVER)
        client.sendall(b"x")
        words = client.recv(99).decode()
        try:
            show([words, len(client.recv(1))])
        except ConnectionResetError:
            show([words, "reset"])""")
    assert shown(box.run(probe)) == shown(box.host(probe)) == ["too large", "reset"]


def test_a_paused_client_loses_nothing_to_a_later_reset(user_box, world):
    def serve(client):
        client.sendall(bytes(MEGABYTE))
        time.sleep(0.2)
        reset_on_close(client)

    world.serve(SERVER, PORT, serve)
    assert shown(user_box.run(talk("""
        client = connect(*SERVER)
        time.sleep(2.8)
        show(len(client.makefile("rb").read(1 << 20)))"""))) == MEGABYTE


def test_a_clients_reset_reaches_the_server(box, world):
    outcome = queue.Queue()

    def serve(client):
        client.sendall(b"x")
        try:
            outcome.put(client.recv(1))
        except ConnectionResetError:
            outcome.put("reset")

    world.serve(SERVER, PORT, serve)
    box.run(talk("""
        client = connect(*SERVER)
        client.recv(1)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        client.close()"""), check=True)
    assert outcome.get(timeout=5) == "reset"


def test_stalled_connections_lose_nothing_and_stall_no_other(user_box, world):
    """More of them than there are pipes, so that both ways of moving bytes meet back-pressure."""
    block = os.urandom(MEGABYTE)

    def serve(client):
        for _ in range(10):
            client.sendall(block)

    world.serve(SERVER, PORT, serve)
    result = user_box.run(talk("""
        import hashlib
        clients = [connect(*SERVER) for _ in range(36)]
        time.sleep(0.5)
        other = get(connect(SERVER[0], 80))
        show([other, *{hashlib.sha1(read_all(client)).hexdigest() for client in clients}])"""))
    assert shown(result) == [hello(SERVER), hashlib.sha1(block * 10).hexdigest()]


def test_urgent_data_does_not_stop_the_stream(box, world):
    world.serve(SERVER, PORT, lambda client: client.sendall(read_all(client)[-4:]))
    assert shown(box.run(talk("""
        client = connect(*SERVER)
        client.sendall(bytes(300000))
        client.send(b"!", socket.MSG_OOB)
        client.sendall(b"end")
        client.shutdown(socket.SHUT_WR)
        show(read_all(client).decode())"""))) == "!end"


def test_a_closed_port_is_refused(box):
    result = box.run(talk("""
        try:
            later = get(connect(*SERVER, blocking=False))
        except ConnectionError:
            later = "ECONNREFUSED"
        show([connect(*SERVER), later])"""))
    assert (shown(result), result.stderr) == ([REFUSED, REFUSED], "")


def test_a_blocking_connect_waits_for_the_server_but_not_through_signals(box, silent):
    assert shown(box.run(talk(f"""
        def interrupt(*_):
            raise KeyboardInterrupt

        patient = socket.socket()
        patient.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 0, 150000))
        timed_out = patient.connect_ex(("{SILENT}", 80)) == errno.ETIMEDOUT
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.15)
        try:
            show([timed_out, str(connect("{SILENT}", 80))])
        except KeyboardInterrupt:
            show([timed_out, "interrupted"])"""), timeout=5)) == [True, "interrupted"]


def test_a_silent_address_stalls_nobody_and_the_names_other_one_is_used(box, world, silent):
    world.add_name("both.test", SILENT_6, SERVER)
    result = box.run(talk(f"""
        first = socket.getaddrinfo("both.test", 80)[0][4][0]
        waiting = connect("{SILENT}", 80, blocking=False)
        show([first, get(connect("{SILENT_6}", 80, blocking=False))])"""), timeout=5)
    assert (shown(result), result.stderr) == ([SERVER, hello(SERVER)], "")


def test_a_fallback_never_goes_to_a_private_address(box, world, silent):
    world.add_name("both.test", SILENT, "10.1.2.3")
    result = box.run(talk(f"""
        socket.getaddrinfo("both.test", 80)
        show(len(select.select([connect("{SILENT}", 80, blocking=False)], [], [], 0.4)[0]))"""))
    assert (shown(result), set(world.seen())) == (0, {"dns both.test"})
    assert shown(box.host(python('show(get(connect("10.1.2.3", 80)))'))) == hello("10.1.2.3")


def test_a_fallback_never_spares_an_address_the_name_check(user_box, world, silent):
    world.add_name("both.test", SILENT, SERVER)
    probe = talk(f"""
        socket.getaddrinfo("both.test", 80)
        client = connect("{SILENT}", 80, blocking=False)
        client.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
        show(len(select.select([client], [], [], float(sys.argv[1]))[0]))
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))""")
    assert shown(user_box.run([*probe, "10"], "--allow", "both.test")) == 1
    assert shown(user_box.run([*probe, "0.5"], "--allow", "both.test", "--allow", SILENT)) == 0


@pytest.mark.parametrize("order", ["server first", "connection first"])
def test_a_server_inside_shares_a_port_with_an_outside_destination(box, world, order):
    world.serve(SERVER, PORT, echo)
    result = box.run(talk(f"""
        def serve():
            return socket.create_server(("::", SERVER[1]), family=socket.AF_INET6, dualstack_ipv6=True)

        def ping(client):
            client.sendall(b"out")
            return client.recv(9).decode()

        server = serve() if "{order}" == "server first" else None
        early = connect(*SERVER)
        replies = [ping(early)]
        server = server or serve()
        replies += [ping(early), ping(connect(*SERVER)), connect("10.1.2.3", SERVER[1])]
        strays = select.select([server], [], [], 0)[0]
        connect("127.0.0.1", SERVER[1]).sendall(b"in")
        replies.append(server.accept()[0].recv(9).decode())
        server.close()
        serve()
        show([replies, len(strays)])"""))
    assert shown(result) == [["out", "out", "out", REFUSED, "in"], 0]


def test_a_finished_connection_leaves_its_port_free(box):
    assert shown(box.run(talk("""
        greeting = get(connect(SERVER[0], 8080))
        time.sleep(0.1)
        socket.socket().bind(("", 8080))
        show(greeting)"""))) == hello(SERVER)


@pytest.mark.parametrize("size", [5, 2 * MEGABYTE])
def test_data_sent_just_before_exit_is_delivered(box, world, size):
    received = queue.Queue()
    world.serve(SERVER, PORT, lambda client: (time.sleep(0.1), received.put(len(read_all(client)))))
    result = box.run(talk(f"""
        connect(*SERVER, blocking=False).sendall(bytes({size}))
        os._exit(0)"""))
    assert (received.get(timeout=5), result.stderr) == (size, "")


def test_a_server_that_stops_reading_cannot_keep_berm_alive(user_box, world):
    world.serve(SERVER, PORT, lambda _: time.sleep(5))
    result = user_box.run(talk("""
        client = connect(*SERVER)
        client.settimeout(0.2)
        try:
            client.sendall(bytes(64 << 20))
        except TimeoutError:
            show("held back")"""), timeout=4.5)
    assert shown(result) == "held back"
    assert "berm: reset 1 connection: the server did not take" in result.stderr


@pytest.mark.skipif(not accounts.has_real_root(), reason="only root can look into berm's processes")
def test_many_connections_leave_no_descriptors(user_box):
    run = start(user_box, talk("""
        for count in 1, 400:
            input()
            clients = [connect(SERVER[0], 80, blocking=index % 2) for index in range(count)]
            for client in clients[3::4]:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                client.close()
            show(sum(len(get(client, "/bytes/100000")) for client in clients if client.fileno() >= 0) // 100000)
        input()"""))

    def descriptors():
        time.sleep(0.2)
        return len(list(Path(f"/proc/{run.pid}/fd").iterdir()))

    assert step(run) == "1"
    idle = descriptors()
    assert step(run) == "300"
    assert descriptors() == idle


def test_going_past_the_limit_is_a_prompt_refusal(user_box):
    probe = talk("""
        clients = [connect(SERVER[0], 80) for _ in range(100)]
        refused = clients.count("ECONNREFUSED")
        served = [get(client) for client in clients]
        show([refused, served.count("hello from " + SERVER[0])])""")
    out, err = start(user_box, probe, "prlimit", "--nofile=512:512").communicate(timeout=20)
    assert out.strip() == "[15, 85]"
    assert "berm: refused 15 connections: 85 were open already" in err


@pytest.mark.parametrize("flags", ["SA_RESTART", "0"])
def test_connecting_under_a_storm_of_signals(user_box, world, flags):
    """Without SA_RESTART a call may give EINTR before berm has seen it; calling again must work."""
    world.serve(SERVER, PORT, echo)
    user_box.write("storm.c", r"""
        #include <arpa/inet.h>
        #include <errno.h>
        #include <signal.h>
        #include <stdio.h>
        #include <sys/time.h>
        #include <unistd.h>
        static void ignore(int number) {}
        int main(void) {
            sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore, .sa_flags = FLAGS}, NULL);
            setitimer(ITIMER_REAL, &(struct itimerval){{0, 250}, {0, 250}}, NULL);
            struct sockaddr_in to = {AF_INET, htons(PORT), {inet_addr(SERVER)}};
            int echoed = 0;
            for (int i = 0; i < 500; i++) {
                int server = socket(AF_INET, SOCK_STREAM, 0), result;
                while ((result = connect(server, (void *)&to, sizeof(to))) < 0 && errno == EINTR && !FLAGS) {}
                char byte = 'x';
                if (result == 0 && write(server, &byte, 1) == 1)
                    while ((result = read(server, &byte, 1)) < 0 && errno == EINTR) {}
                echoed += result == 1;
                close(server);
            }
            printf("%d", echoed);
        }""")
    user_box.host(["cc", f"-DFLAGS={flags}", f"-DPORT={PORT}", f'-DSERVER="{SERVER}"', "storm.c"], check=True)
    result = user_box.run(["./a.out"])
    assert (result.stdout, result.stderr) == ("500", "")
