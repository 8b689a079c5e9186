"""Public addresses that the host's routes show to be private: its own networks, and VPNs."""
import subprocess

import pytest

from net.test_net import REFUSED, change, fetch, hello, python, shown  # noqa: F401 (a fixture)
from workstation import layout

PUBLIC, PUBLIC_6 = "203.0.113.10", "2001:db8:1::10"
COMPANY, COMPANY_6 = "192.0.2.77", "2001:db8:c::77"
ROUTER, ROUTER_6 = "192.168.7.1", "fd00:7::1"

OPENVPN = ["route add 0.0.0.0/1 via 100.64.0.1", "route add 128.0.0.0/1 via 100.64.0.1", "route add 2000::/3 dev tun0"]
WG_QUICK = [
    "route add 0.0.0.0/0 dev tun0 table 51820",
    "route add ::/0 dev tun0 table 51820",
    "rule add pref 101 not from 0.0.0.0/0 fwmark 51820 table 51820",
    "rule add pref 100 from 0.0.0.0/0 table main suppress_prefixlength 0",
    "rule add pref 101 not from ::/0 fwmark 51820 table 51820",
    "rule add pref 100 from ::/0 table main suppress_prefixlength 0",
]
TUNNEL_BEFORE_MAIN = [*WG_QUICK[:3], WG_QUICK[4]]
# A full tunnel that leaves ranges out, as a list of ever narrower pieces.
IN_PIECES = [f"route add {piece} dev tun0" for piece in ("0.0.0.0/1", "128.0.0.0/2", "208.0.0.0/4", "203.0.0.0/12")]
POINT_TO_POINT_UPLINK = [
    f"route del default via {ROUTER}",
    f"route del ::/0 via {ROUTER_6}",
    "address add 100.64.0.3 peer 192.0.2.1 dev tun0",
    "route add default dev tun0",
    "route add ::/0 dev tun0",
]
NARROW_ON_TUNNEL = ["route add 192.0.2.0/24 dev tun0", "route add 2001:db8:c::/48 dev tun0"]
ON_LINK = ["address add 192.0.2.2/24 dev eth0", "address add 2001:db8:c::2/64 dev eth0 preferred_lft 0"]
OTHER_ROUTER = ["route add 192.0.2.0/24 via 192.168.7.9", "route add 2001:db8:c::/48 via fd00:7::9"]

COMPANY_IS_PRIVATE = {
    "narrow route on a tunnel": NARROW_ON_TUNNEL,
    "default route in a table picked by destination": [
        "route add 0.0.0.0/0 dev tun0 table 7",
        "route add ::/0 dev tun0 table 7",
        "rule add pref 100 to 192.0.2.0/24 table 7",
        "rule add pref 100 to 2001:db8:c::/48 table 7",
    ],
    "table picked by destination under a full tunnel": [
        *WG_QUICK,
        "route add 0.0.0.0/0 dev tun0 table 7",
        "route add ::/0 dev tun0 table 7",
        "rule add pref 99 to 192.0.2.0/24 table 7",
        "rule add pref 99 to 2001:db8:c::/48 table 7",
    ],
    "narrow route on the full tunnel": [
        *OPENVPN, "route add 192.0.2.0/24 via 100.64.0.1", "route add 192.0.3.0/24 via 100.64.0.1", NARROW_ON_TUNNEL[1]
    ],
    "narrow route beside wg-quick": WG_QUICK + NARROW_ON_TUNNEL,
    "narrow route on a point-to-point uplink": POINT_TO_POINT_UPLINK + NARROW_ON_TUNNEL,
    "another router": OTHER_ROUTER,
    "another router under a full tunnel": OPENVPN + OTHER_ROUTER,
    "own subnet": ON_LINK,
    "own subnet without a route": [f"{command} noprefixroute" for command in ON_LINK],
    "own subnet under a full tunnel": OPENVPN + ON_LINK,
    "own subnet under a tunnel that takes even that": ON_LINK + TUNNEL_BEFORE_MAIN,
}
ALL_IS_PUBLIC = {
    "plain": [],
    "OpenVPN": OPENVPN,
    "wg-quick": WG_QUICK,
    "full tunnel in pieces": IN_PIECES,
    "point-to-point uplink": POINT_TO_POINT_UPLINK,
    "server pinned to the usual router": [f"route add {COMPANY} via {ROUTER}", f"route add {COMPANY_6} via {ROUTER_6}"],
}
PROBE = fetch(PUBLIC, PUBLIC_6, COMPANY, COMPANY_6)
GREETINGS = [hello(address) for address in (PUBLIC, PUBLIC_6, COMPANY, COMPANY_6)]


@pytest.fixture
def routes(change):  # noqa: F811
    """Puts the company's servers and a second router on the link, and IPv6 on the tunnel."""
    on_link = (f"{COMPANY}/24", f"{COMPANY_6}/64", "192.168.7.9/24", "fd00:7::9/64")
    change(*(f"address add {address} dev eth0" for address in on_link), in_world=True)
    change("address add fd00:64::1/64 dev tun1", in_world=True)
    change("address add fd00:64::2/64 dev tun0")
    return change


@pytest.mark.parametrize("case", COMPANY_IS_PRIVATE)
def test_vpn_and_local_networks_are_refused(box, routes, case):
    routes(*COMPANY_IS_PRIVATE[case])
    assert shown(box.host(PROBE)) == GREETINGS
    assert shown(box.run(PROBE)) == [*GREETINGS[:2], REFUSED, REFUSED]


@pytest.mark.parametrize("case", ALL_IS_PUBLIC)
def test_the_internet_is_reached_by_any_uplink(box, routes, case):
    routes(*ALL_IS_PUBLIC[case])
    result = box.run(PROBE)
    assert (shown(result), result.stderr) == (GREETINGS, "")


def test_the_hosts_own_public_address_is_refused(box, change):  # noqa: F811
    change("address add 192.0.2.2/32 dev eth0", "address add 2001:db8:c::2/128 dev eth0")
    probe = python("""
        server = socket.create_server(("::", 9100), family=socket.AF_INET6, dualstack_ipv6=True)
        show([connect(own, 9100) if sys.argv[1:] else bool(connect(own, 9100).getpeername())
              for own in ("192.0.2.2", "2001:db8:c::2")])""")
    assert shown(box.host(probe)) == [True, True]
    result = box.run([*probe, "expect an error"])
    assert shown(result) == [REFUSED, REFUSED]
    assert "192.0.2.2 is this machine's own address" in result.stderr


def test_a_vpn_that_comes_up_during_the_run_counts(box, routes):
    script = python(f'while sys.stdin.readline(): print(get(connect("{COMPANY}", 80)), flush=True)')
    run = box.spawn([layout.BERM, "run", "--", *script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    print(file=run.stdin, flush=True)
    assert run.stdout.readline().strip() == hello(COMPANY)
    routes(*NARROW_ON_TUNNEL)
    assert run.communicate("\n", timeout=10)[0].strip() == REFUSED


def test_a_host_without_ipv6_says_so_at_once(box, world, change):  # noqa: F811
    world.add_name("both.test", PUBLIC_6, PUBLIC)
    change(f"route del ::/0 via {ROUTER_6}")
    result = box.run(python(f"""
        show([connect("{PUBLIC_6}", 80, blocking=False), get(socket.create_connection(("both.test", 80), 5))])"""))
    assert (shown(result), result.stderr) == (["ENETUNREACH", hello(PUBLIC)], "")
