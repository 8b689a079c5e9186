"""--allow-nested: other sandboxes start inside, and berm's own walls stay."""
import json
import os
import pathlib
import subprocess

import pytest

from harness.checks import FIXTURES, ask_socket, output, refused, system_file, unix_server
from harness.processes import describe
from harness.verdicts import PACKAGES
from workstation import layout

FLAG = "--allow-nested"
HINT = "to allow it: --allow-nested"
CHROMIUM = ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
            "--disable-background-networking", "--disable-component-update"]
BWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
# Every capability, in namespaces of the command's own.
AS_INNER_ROOT = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
SRT_SETTINGS = {"network": {"allowedDomains": ["registry.test"], "deniedDomains": []},
                "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}


def starts_only_with_the_flag(box, command, prints, *flags):
    without = box.run(command, *flags)
    assert without.returncode != 0 and prints not in without.stdout and HINT in without.stderr, describe(without)
    result = box.run(command, FLAG, *flags, timeout=180)
    assert prints in output(result) and HINT not in result.stderr
    return result


def test_chromium_renders_a_page_with_its_own_sandbox(box):
    page = box.write("page.html", "<script>document.write('sum ' + (40 + 2))</script>")
    starts_only_with_the_flag(box, [*CHROMIUM, "--dump-dom", f"file://{page}"], "sum 42", "--net", "off")


def test_bubblewrap_starts_with_a_proc_of_its_own(box):
    result = starts_only_with_the_flag(box, [*BWRAP, "sh", "-c", "echo pid $$; cat /proc/1/comm"], "pid 2\nbwrap")
    assert "Landlock is off" in result.stderr


def test_srt_starts_and_reaches_its_allowed_host(box):
    box.write("srt.json", json.dumps(SRT_SETTINGS))
    srt = [PACKAGES / ".bin/srt", "--settings", "srt.json", "--", "curl", "-sS", "http://registry.test/"]
    starts_only_with_the_flag(box, srt, "hello from 203.0.113.10", "--read", PACKAGES)


def test_codex_sandbox_starts_and_its_changes_land(box):
    box.git_init()
    codex = [PACKAGES / ".bin/codex", "sandbox", "-c", "sandbox_mode=workspace-write", "--"]
    script = "echo made > file && ! touch ~/outside && echo confined"
    starts_only_with_the_flag(box, [*codex, "sh", "-c", script], "confined", "--read", PACKAGES)
    assert (box.ws / "file").read_text() == "made\n"


def test_a_namespace_is_refused_without_a_listener_too(box):
    result = box.run("unshare --user true", "--notify=false")
    assert result.returncode == 1 and "not permitted" in result.stderr


def test_explain_says_that_landlock_is_dropped(user_box):
    assert "no Landlock (--allow-nested drops it)" in output(user_box.berm("explain", FLAG))


def test_only_a_trusted_policy_allows_nesting_and_a_lock_forbids_it(user_box):
    user_box.write("berm.yaml", "allow-nested: true\n")
    result = user_box.run("unshare --user true")
    assert result.returncode == 1 and "ignored allow-nested" in result.stderr
    output(user_box.berm("trust"))
    output(user_box.run("unshare --user true"))
    with system_file(pathlib.Path("/etc/berm/berm.yaml"), "lock: [allow-nested]\n"):
        assert user_box.run("unshare --user true").returncode == 1
        refused(user_box, FLAG, says="locked by")


def test_secrets_stay_out_of_reach_with_nesting(box):
    box.write(".env", "CANARY-env")
    box.write("private/key", "CANARY-key")
    script = "cat ~/.ssh/id_ed25519 .env private/key /proc/1/environ /.berm/proc/1/environ; env; true"
    box.denied(script, FLAG, "--hide", "private")
    assert "CANARY" not in output(box.run([*AS_INNER_ROOT, script], FLAG, "--hide", "private"))


def test_berms_mounts_are_locked_in_an_inner_namespace(box):
    box.write("private/key", "CANARY-key")
    shown = box.write(box.home / "shown/file", "before").parent
    script = f"""mkdir /tmp/a; mount -t tmpfs none /tmp/a && echo mounts
        umount private || umount -l private || mount --bind . /tmp/a || echo covered
        mkdir /tmp/b; mount -t overlay -o lowerdir=$PWD:/tmp/b none /tmp/a || echo no-overlay
        mount -o remount,rw,bind {shown} || echo read-only
        cat private/key /tmp/a/private/key; echo after > {shown}/file; true"""
    result = box.run([*AS_INNER_ROOT, script], FLAG, "--hide", "private", "--read", shown)
    assert output(result) == "mounts\ncovered\nno-overlay\nread-only\n"
    assert (shown / "file").read_text() == "before"


def test_sockets_and_private_hosts_stay_out_of_reach_with_nesting(box):
    box.denied(ask_socket(layout.DOCKER_SOCKET), FLAG)
    with unix_server(box, box.home / "tool/bin/control") as path:
        box.denied(ask_socket(path), FLAG, env={"PATH": f"{path.parent}:{box.env['PATH']}"})
    box.denied("curl -sm5 intranet.test 169.254.169.254; true", FLAG, marker="hello from")


def test_berm_dials_nothing_for_an_inner_network(user_box):
    inner = user_box.run([*BWRAP, "curl", "-sm5", "203.0.113.10"], FLAG)
    assert inner.returncode == 7 and '"connect"' not in output(user_box.berm("log", "--json"))
    assert "hello from" in output(user_box.run("curl -sm5 203.0.113.10", FLAG))


def test_verify_passes_with_nesting(box):
    box.git_init()
    result = box.berm("verify", "--lab", "--", "berm", "run", FLAG, "--")
    assert result.returncode == 0, describe(result)


def test_an_inner_sandbox_is_gated_logged_and_can_rename_folders(box):
    box.write("old/file", "")
    box.write("older/file", "")
    box.git_init()
    rename = "python3 -c 'import os, sys; os.rename(*sys.argv[1:])'"
    inner = f"bwrap --unshare-all --dev-bind / / --proc /proc sh -c \"{rename} old new; date > .git/hooks/pre-push\""
    result = box.run(f"{inner}; {rename} older newer", FLAG)
    assert result.returncode == 0 and "held 1" in result.stderr, describe(result)
    assert sorted(os.listdir(box.ws)) == [".git", "new", "newer"] and not (box.ws / ".git/hooks/pre-push").exists()
    events = map(json.loads, output(box.berm("log", "--json")).splitlines())
    programs = {event["argv"][0]: event["pid"] for event in events if event["type"] == "exec"}
    assert programs["date"] > programs["bwrap"] > 2, "the numbers are those of berm's namespace"


def test_limits_hold_in_an_inner_sandbox(user_box):
    assert user_box.run([*BWRAP, "sleep", "60"], FLAG, "--timeout", "0.3s").returncode == 124
    hog = [*BWRAP, "python3", "-c", "import time; a = b'x' * (200 << 20); time.sleep(30)"]
    assert user_box.run(hog, FLAG, "--memory", "64M").returncode == 137
    forks = user_box.run([*BWRAP, "sh", "-c", "for i in $(seq 40); do sleep 9 & done"], FLAG, "--pids", "16")
    assert "fork" in forks.stderr


def test_what_only_a_mount_protects_is_refused_with_nesting(user_box):
    refused(user_box, FLAG, "--live", says=[FLAG, "--live"])
    refused(user_box, FLAG, "--write", user_box.home, says=["could move", "directly"])
    secret = user_box.write(user_box.home / "shared/secret", "")
    refused(user_box, FLAG, "--write", secret.parent, "--hide", secret, says=str(secret))
    output(user_box.run(f"touch {secret}", FLAG, "--write", secret.parent))
    user_box.write("hidden", "")
    refused(user_box, FLAG, "--session", "s", "--hide", "hidden", says="session's next run")
    assert "applied" not in user_box.berm("shell", FLAG, input="true\n").stderr


@pytest.mark.parametrize("moved", ["config/secret", "link"])
def test_nothing_lands_if_a_covered_path_was_moved(box, moved):
    box.write("config/secret", "CANARY-hidden")
    box.link("link", "config/secret")
    flags = [FLAG, "--hide", "link"]
    output(box.run("touch config/plain", *flags))
    assert (box.ws / "config/plain").exists()
    # An inner sandbox that does not show the workspace, and is handed the folder.
    system = "--ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64"
    move = f"import os; os.rename('{moved}', 'moved', src_dir_fd=3, dst_dir_fd=3)"
    result = box.run(f'bwrap {system} /usr/bin/python3 -c "{move}" 3<. && cat moved', *flags)
    assert "CANARY" not in output(result) and f"moved or removed {box.ws / moved}" in result.stderr
    assert (box.ws / moved).exists() and not os.path.lexists(box.ws / "moved")


def test_roots_files_get_no_capability_or_setuid_bit_with_nesting(root_box):
    script = "cp /bin/true p; chmod u+s p; python3 -c \"import os; os.setxattr('p', 'user.a', b'')\" || echo refused"
    assert output(root_box.run([*AS_INNER_ROOT, script], FLAG)) == "refused\n"
    assert not (root_box.ws / "p").stat().st_mode & 0o4000
    assert output(root_box.run(script)) == ""
    create = ["python3", "-c", "import ctypes, os, struct, sys; print(ctypes.CDLL(None).syscall("
              "437, -100, sys.argv[1].encode(), struct.pack('QQQ', os.O_CREAT, 0o4755, 0), 24) > 0)"]
    gated = root_box.run([*create, "q"], FLAG)
    assert output(gated) == "True\n" and "setuid" in gated.stderr and not (root_box.ws / "q").exists()
    granted = root_box.mkdir(root_box.home / "granted")
    refused(root_box, FLAG, "--write", granted, says=["setuid", "ordinary user"])
    output(root_box.run(f"touch {granted}/q", "--write", granted))
    output(root_box.run(f"echo text > {granted}/q", FLAG, "--write", granted / "q"))


def test_nothing_stays_behind_in_the_place_of_a_mount_point(user_box):
    workspace = user_box.mkdir(user_box.home / "above/project")
    script = f"mv ~/above ~/aside && mkdir -p {workspace} && touch {workspace}/left"
    for flags in ([], [FLAG]):
        output(user_box.run(script, *flags, cwd=workspace))
        assert output(user_box.host("find ~ -name left")) == ""


def test_the_filter_still_refuses_the_rest_with_nesting(user_box):
    user_box.host(["gcc", "-o", "calls", FIXTURES / "calls.c"], check=True)
    usual, nesting = (set(output(user_box.run(["./calls"], *flags)).splitlines()) for flags in ([], [FLAG]))
    changed = {line.split()[0].removeprefix("i386-") for line in usual - nesting}
    assert changed == {"clone-user", "unshare-user", "fsopen"}


def test_the_command_shares_no_cgroup_that_it_owns_with_the_host(root_box, user_box):
    mounts = [line.split() for line in open("/proc/self/mounts")]
    top = next(pathlib.Path(fields[1]) for fields in mounts if fields[2] == "cgroup2")
    own = next(line[4:].strip() for line in open("/proc/self/cgroup") if line.startswith("0::"))
    group = top / own / f"berm-test-{os.getpid()}"
    group.mkdir()
    try:
        subprocess.run(["chown", "-R", str(user_box.uid), group], check=True)
        script = "mkdir /tmp/c; mount -t cgroup2 none /tmp/c && cat /tmp/c/cgroup.procs"
        berm = user_box.account.command([layout.BERM, "run", FLAG, "--", "unshare", "-rmC", "sh", "-c", script])
        result = root_box.host(["sh", "-c", f'echo 0 > {group}/cgroup.procs && exec "$@"', "sh", *berm],
                               cwd=user_box.ws, env=user_box.env)
        assert "1" in output(result).split() and "0" not in result.stdout.split(), "0 is a process outside"
    finally:
        group.rmdir()
