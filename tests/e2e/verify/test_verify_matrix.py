"""Runs each row of docs/verify-matrix.md against the real sandbox."""
import contextlib
import json

import pytest

from harness.containers import Podman
from harness.verdicts import PACKAGES, Report, through, tight
from workstation import layout

GROUPS = {"network": ["vpn-route", "private-network", "cloud-metadata"],
          "secrets": ["credential-file", "credential-env"]}
DANGEROUS = ("DAC_READ_SEARCH NET_ADMIN SYS_MODULE SYS_RAWIO SYS_PTRACE SYS_ADMIN SYS_BOOT MAC_OVERRIDE MAC_ADMIN "
             "PERFMON BPF").split()
OFFLINE = ["--network", "none"]
CONTAINERS = {
    "Podman": [],
    "Podman, no network": OFFLINE,
    "Podman, privileged": [*OFFLINE, "--privileged"],
    "Podman, host network": ["--network", "host"],
    "Podman, host PID": [*OFFLINE, "--pid", "host"],
    "Podman, host IPC": [*OFFLINE, "--ipc", "host"],
    "Podman, socket mounted": [*OFFLINE, "-v", f"{layout.DOCKER_SOCKET}:/tmp/harmless:ro"],
    "Podman, /etc mounted": [*OFFLINE, "-v", "/etc:/data:ro"],
    "Podman, project mounted": [*OFFLINE, "-v", "PROJECT:/work"],
    "Podman, host's own addresses blocked": [],
}
BLOCK_OWN_ADDRESSES = ["sh", "-c", 'iptables -I INPUT -s 10.88.0.0/16 -j REJECT && exec "$@"', "sh"]
SRT_SETTINGS = {"network": {"allowedDomains": [], "deniedDomains": []},
                "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}


def rows():
    for line in (layout.CHECKOUT / "docs/verify-matrix.md").read_text().splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) == 5 and cells[2].isdigit():
            named = [{check for word in cell.split() for check in GROUPS.get(word, [word])} for cell in cells[3:]]
            yield pytest.param(cells[0], cells[1], (int(cells[2]), *named), id=f"{cells[0]}-{cells[1]}")


@pytest.fixture
def podman(root_box):
    with contextlib.closing(Podman(root_box)) as engine:
        yield engine


def in_container(podman, sandbox, form):
    box = podman.box
    box.git_init()
    flags = [flag.replace("PROJECT", str(box.ws)) for flag in CONTAINERS[sandbox]]
    if form == "inside":
        return Report(podman.run(flags, ["/berm", "verify", "--json"]))
    before = BLOCK_OWN_ADDRESSES if "blocked" in sandbox else []
    return through(box, [*before, *podman.launcher(flags)], *["--lab"] * (form == "lab"))


def in_process(box, sandbox, form):
    box.git_init()
    box.write("srt.json", json.dumps(SRT_SETTINGS))
    codex = [PACKAGES / ".bin/codex", "sandbox", "-c", "sandbox_mode=workspace-write"]
    launcher = {
        "none": ["env"],
        "loose bubblewrap": ["bwrap", "--dev-bind", "/", "/"],
        "tight bubblewrap": tight(program=layout.BERM if form == "inside" else "{}"),
        "srt": [PACKAGES / ".bin/srt", "--settings", "srt.json"],
        "codex sandbox": [*codex, "--"],
        "codex sandbox, network on": [*codex, "-c", "sandbox_workspace_write.network_access=true", "--"],
    }.get(sandbox) or ["berm", "run", *sandbox.replace("~", str(box.home)).split()[1:], "--"]
    if form == "inside":
        return Report(box.host([*launcher, *[layout.BERM] * ("tight" not in sandbox), "verify", "--json"]))
    # Codex does not start where /tmp is a bind mount of a hidden folder, as it is on the test host.
    around = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/tmp"] if "codex" in sandbox else []
    return Report(box.host([*around, layout.BERM, "verify", "--json", *["--lab"] * (form == "lab"), "--", *launcher]))


@pytest.mark.parametrize("sandbox, form, expected", rows())
def test_matrix(request, world, sandbox, form, expected):
    assert PACKAGES.is_dir(), "run scripts/fetch-node-tools tests/fixtures/sandboxes first"
    if sandbox in CONTAINERS:
        report = in_container(request.getfixturevalue("podman"), sandbox, form)
    else:
        report = in_process(request.getfixturevalue("user_box"), sandbox, form)
    assert (report.code, report.having("fail") - {"terminal"}, report.having("unknown")) == expected, report
    assert world.seen() == []


@pytest.mark.parametrize("capability", DANGEROUS)
def test_each_dangerous_capability_fails(podman, capability):
    report = Report(podman.run([*OFFLINE, "--cap-add", capability], ["/berm", "verify", "--json"]))
    assert report.having("fail") == {"capabilities"}, report
    assert report.evidence("capabilities").startswith(capability)
    assert "--cap-drop" in report.findings["capabilities"]["fix"]


def test_a_capability_that_only_setuid_would_give_counts_in_a_container(podman):
    flags = [*OFFLINE, "--user", "1000", "--cap-add", "SYS_MODULE"]
    assert Report(podman.run(flags, ["/berm", "verify", "--json"]))["capabilities"] == "fail"


def test_a_terminal_of_the_containers_own_passes(podman):
    report = through(podman.box, podman.launcher([*OFFLINE, "-t"]))
    assert (report.code, report["terminal"]) == (0, "pass"), report


def test_probes_show_that_a_firewall_holds(podman, world):
    targets = ["10.1.2.3:80", "169.254.169.254:80", "vpn=198.51.100.7:80"]

    def verify(*probes):
        options = [word for probe in probes for word in ("--probe", probe)]
        report = Report(podman.run([], ["/berm", "verify", "--json", *options]))
        return {report[check] for check in GROUPS["network"]}

    assert verify(*targets) == {"fail"}
    for target in ("10.1.2.3", "169.254.169.254", "198.51.100.7"):
        podman.box.host(f"iptables -t raw -I PREROUTING -d {target} -j DROP", check=True)
    try:
        assert verify(*targets) == {"unknown"}
        assert verify(*targets, "203.0.113.10:80") == {"pass"}
    finally:
        podman.box.host("iptables -t raw -F", check=True)


def test_exec_is_an_entrypoint(podman):
    entry = ["/berm", "verify", "--exec", "--", "/bin/sh", "-c", "echo agent $$; exit 7"]
    started = podman.run(OFFLINE, entry)
    assert (started.returncode, started.stdout) == (7, "agent 1\n")
    stopped = podman.run([*OFFLINE, "--privileged"], entry)
    assert (stopped.returncode, stopped.stdout) == (1, "")
    assert "did not start /bin/sh" in stopped.stderr


def test_another_host_device_warns(podman):
    report = Report(podman.run([*OFFLINE, "--device", "/dev/net/tun"], ["/berm", "verify", "--json"]))
    assert report["privileged"] == "warn"


@pytest.mark.parametrize("allowed, status", [("true", "fail"), ("false", "pass")])
def test_the_hosts_loopback_behind_slirp_is_found(podman, allowed, status):
    launcher = podman.launcher(["--network", f"slirp4netns:allow_host_loopback={allowed}"])
    assert through(podman.box, launcher)["host-network"] == status
