"""Ubuntu 24.04's restriction on user namespaces, rebuilt with real profiles. Only `make test-vm` collects this file.

Ubuntu moves whoever makes a user namespace to a profile that denies capabilities and mounts, unless the program has a
profile of its own. Debian's kernel has no such hook, so here the user is in that profile from the start, and leaves it
on the same condition.
"""
import re
import subprocess
from pathlib import Path

import pytest

from harness.checks import output
from harness.doctor import doctor, having, words
from harness.processes import describe
from workstation import layout

PROFILES = Path("/etc/apparmor.d")
RESTRICTED = ["aa-exec", "-p", "unprivileged_userns", "--", "env"]  # aa-exec's own exec ignores attachments


def profile(name, *rules):
    allowed = "file mrwlk /{,**}, /** pix, network, unix, signal, ptrace,"
    return f"profile {name} flags=(attach_disconnected) {{ {allowed} {' '.join(rules)} }}"


@pytest.fixture
def load():
    def parser(action, text):
        subprocess.run(["apparmor_parser", "--quiet", "--skip-cache", action], input=text, text=True, check=True)

    before = set(PROFILES.iterdir())
    loaded = []
    yield lambda text: (parser("--replace", text), loaded.append(text))
    for path in set(PROFILES.iterdir()) - before:
        loaded.append(path.read_text())
        path.unlink()
    for text in loaded:
        parser("--remove", text)


def is_refused(box, berm):
    result = box.host([*RESTRICTED, berm, "run", "--", "touch", "ran"])
    assert result.returncode == 125 and not (box.ws / "ran").exists(), describe(result)
    assert "AppArmor restricts user namespaces" in result.stderr, describe(result)
    assert re.search(r": (Operation not permitted|Permission denied)\n", result.stderr), describe(result)
    return result.stderr


def is_contained(box, berm):
    script = "echo started; cat ~/.ssh/id_ed25519; curl -s http://registry.test/; curl -s http://intranet.test/; :"
    assert output(box.host([*RESTRICTED, berm, "run", "--", "sh", "-c", script])) == \
        "started\nhello from 203.0.113.10\n"


# With capabilities, the namespaces can be made and the first mount fails, which is where Ubuntu stops berm.
@pytest.mark.parametrize("rule", ["deny capability,", "capability,"], ids=["at-clone", "at-mount"])
def test_the_error_and_doctor_print_the_same_fix(user_box, load, rule):
    load(profile("unprivileged_userns", rule))
    said = is_refused(user_box, layout.BERM)
    rows = doctor(user_box, wrapper=RESTRICTED)
    assert having(rows, "missing") == {"namespaces", "run"}
    fix = [line.strip() for line in said.splitlines() if "sudo" in line]
    assert f" {layout.BERM} " in fix[0] and fix == words(rows["namespaces"]).splitlines()[-2:]


@pytest.mark.parametrize("path", ["../.local/bin/berm", "../it's {my} *tools*/bérm"])
def test_the_printed_fix_works_as_typed_and_for_that_file_only(user_box, load, path):
    load(profile("unprivileged_userns", "deny capability,"))
    berm = user_box.write(path, layout.BERM.read_bytes(), mode=0o755)
    for line in is_refused(user_box, berm).splitlines():
        if "sudo" in line:
            subprocess.run(line.replace("sudo ", ""), shell=True, check=True)
    is_contained(user_box, berm)
    is_refused(user_box, layout.BERM)


def test_the_shipped_profile_covers_both_paths(user_box, load):
    """Less the two lines that need AppArmor 4, which this parser rejects."""
    shipped = (layout.CHECKOUT / "packaging/apparmor/berm").read_text()
    assert subprocess.run(["apparmor_parser", "--skip-kernel-load"], input=shipped, text=True).returncode != 0
    older, lines = re.subn(r"(?m)^ *(abi <abi/4.0>|userns),$", "", shipped)
    assert lines == 2
    load(profile("unprivileged_userns", "deny capability,"))
    Path("/etc/apparmor.d/tunables/home.d").mkdir(exist_ok=True)
    Path("/etc/apparmor.d/tunables/xdg-user-dirs.d").mkdir(exist_ok=True)
    packaged = Path("/usr/bin/berm")
    writable = ["unshare", "--mount", "sh", "-c", 'mount -o remount,bind,rw / && exec "$@"', "sh"]
    subprocess.run([*writable, "cp", layout.BERM, packaged], check=True)
    try:
        is_refused(user_box, packaged)
        load(older)
        is_contained(user_box, layout.BERM)
        is_contained(user_box, packaged)
    finally:
        subprocess.run([*writable, "rm", packaged], check=True)


def test_a_containers_profile_is_named(user_box, load):
    load(profile("docker-default", "capability,", "deny mount,"))
    result = user_box.host(["aa-exec", "-p", "docker-default", "--", layout.BERM, "run", "--", "true"])
    assert result.returncode == 125 and "docker-default" in result.stderr, describe(result)
    assert "--security-opt apparmor=unconfined" in result.stderr
