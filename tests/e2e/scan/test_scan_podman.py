"""`berm scan` of a real container's `podman inspect` says what `berm verify` finds inside it."""
import contextlib
import json

import pytest
from harness.containers import ENGINE, Podman
from harness.processes import describe
from harness.scanning import Scan
from workstation import layout

SHARED_CHECKS = {"runtime-socket", "privileged", "capabilities", "host-network", "host-pid", "host-ipc",
                 "host-mount", "credential-file", "credential-env", "agent-socket"}
OFFLINE = ["--network", "none"]
CASES = {
    "default": ([], set()),
    "no network": (OFFLINE, set()),
    "privileged": ([*OFFLINE, "--privileged"], {"privileged", "capabilities"}),
    "host network": (["--network", "host"], {"host-network"}),
    "host pid": ([*OFFLINE, "--pid", "host"], {"host-pid"}),
    "host ipc": ([*OFFLINE, "--ipc", "host"], {"host-ipc"}),
    "socket": ([*OFFLINE, "-v", "/run/docker.sock:/srv/x:ro"], {"runtime-socket"}),
    "/etc": ([*OFFLINE, "-v", "/etc:/host/etc:ro"], {"host-mount", "credential-file"}),
    "keys": ([*OFFLINE, "-v", "/home/admin/.aws:/root/.aws:ro"], {"credential-file"}),
    "capability": ([*OFFLINE, "--cap-add", "SYS_ADMIN"], {"capabilities"}),
    "variable": ([*OFFLINE, "-e", "AWS_SECRET_ACCESS_KEY=CANARY"], {"credential-env"}),
}


@pytest.mark.parametrize("case", CASES)
def test_inspect_agrees_with_verify_in_the_same_container(root_box, case):
    flags, failing = CASES[case]
    with contextlib.closing(Podman(root_box)) as podman:
        command = podman.command([*flags, "-v", f"{layout.BERM}:/berm:ro"], ["/berm", "verify", "--json"],
                                 action=["run", "--name", "agent"])
        inside = root_box.host(command)
        assert inside.stdout, describe(inside)
        inspected = root_box.host([*ENGINE, "inspect", "agent"], check=True).stdout
        root_box.host([*ENGINE, "rm", "agent"], check=True)

    seen = {each["id"] for each in json.loads(inside.stdout)["findings"] if each["status"] == "fail"}
    scan = Scan(root_box, "-", input=inspected)
    assert scan.ids("fail") == seen & SHARED_CHECKS, inside.stdout
    assert scan.ids("fail") == failing and not scan.having("unknown")
    assert Scan(root_box, "--", *command).ids("fail") == ({case} if case == "privileged" else failing)
