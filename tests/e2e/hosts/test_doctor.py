"""berm doctor. Each row is tested by taking its feature away."""
import contextlib
import ctypes
import json
import os
import subprocess
from pathlib import Path

import pytest

from harness.checks import FIXTURES, output
from harness.doctor import doctor, having, words
from harness.limits import explained
from harness.processes import describe
from workstation import accounts, layout

# Whether these are there is up to the machine.
MACHINES_OWN = {"landlock-sockets", "cgroup-memory", "cgroup-cpu"}


def without(call):
    return ["/usr/bin/python3", FIXTURES / "without.py", call]


def with_limit(name, value):
    return ["unshare", "-r", "sh", "-c", f'echo {value} > /proc/sys/user/{name} && exec "$@"', "sh"]


def as_dev_after(mounts):
    """For root to start."""
    return ["unshare", "-m", "sh", "-c", f'{mounts} && exec "$@"', "sh", *accounts.DEV.command([])]


@contextlib.contextmanager
def ramfs(box, path):
    """It has neither extended attributes nor idmapped mounts."""
    folder = box.mkdir(path).resolve()
    subprocess.run(["mount", "-t", "ramfs", "ramfs", folder], check=True)
    try:
        box.account.own(folder)
        yield folder
    finally:
        subprocess.run(["umount", folder], check=True)


def test_a_healthy_machine_has_every_feature(box):
    rows = doctor(box)
    assert set(rows) - having(rows, "ok") - MACHINES_OWN == (set() if box.is_root else {"idmap"})
    assert str(box.ws) in rows["overlay"]["detail"] and str(box.ws) in rows["run"]["detail"]
    abi = ctypes.CDLL(None).syscall(444, None, 0, 1)
    assert rows["landlock"]["detail"] == f"ABI {abi}"
    assert rows["landlock-sockets"]["status"] == ("ok" if abi >= 9 else "limited")
    for row, limit, value in (("cgroup-memory", "memory", "1G"), ("cgroup-cpu", "cpus", "1")):
        assert (rows[row]["status"] == "ok") == ("by a cgroup" in explained(box, limit, f"--{limit}", value))


TAKEN_AWAY = [
    ("namespaces", "missing", with_limit("max_user_namespaces", 0), "sudo sysctl user.max_user_namespaces="),
    ("namespaces", "missing", with_limit("max_net_namespaces", 0), "sudo sysctl user.max_net_namespaces="),
    ("namespaces", "missing", without("unshare:EPERM"), "seccomp=unconfined"),
    ("mount-api", "missing", without("fsopen"), "Linux 5.15"),
    ("mount-api", "missing", without("mount_setattr"), "read-only copy"),
    ("pivot-root", "missing", without("pivot_root:EINVAL"), "chroot"),
    ("close-range", "missing", without("close_range"), "Linux 5.15"),
    ("seccomp", "missing", without("seccomp"), "CONFIG_SECCOMP_FILTER"),
    ("seccomp", "missing", without("seccomp:0"), "no effect"),
    ("terminals", "limited", without("TIOCGPTPEER:ENOSPC"), "kernel.pty.max"),
    ("landlock", "limited", without("landlock_create_ruleset"), "Linux 5.19"),
    ("landlock", "limited", without("landlock_create_ruleset:EOPNOTSUPP"), "lsm="),
    ("seccomp-listener", "limited", ["/usr/bin/python3", FIXTURES / "listener_taken.py"], "WSL2"),
    ("pidfd", "limited", without("pidfd_open"), "pidfd_open"),
    ("inspection", "limited", without("process_vm_readv:EPERM"), "ptrace_scope"),
    ("inspection", "limited", without("pidfd_getfd:EPERM"), "pidfd_getfd"),
    ("kcmp", "limited", without("kcmp"), "CONFIG_KCMP"),
    ("ipv6", "limited", without("AF_INET6:EAFNOSUPPORT"), "ipv6.disable"),
    ("tcp-repair", "limited", without("TCP_REPAIR:EPERM"), "repair mode"),
    ("sock-diag", "limited", without("NETLINK_SOCK_DIAG:EPROTONOSUPPORT"), "modprobe tcp_diag"),
    ("inotify", "limited", with_limit("max_inotify_instances", 0), "fs.inotify.max_user_instances="),
    ("inotify", "limited", with_limit("max_inotify_watches", 0), "fs.inotify.max_user_watches="),
    ("inotify", "limited", with_limit("max_inotify_watches", 8192), "only 8192 watches"),
    ("dnotify", "limited", without("F_NOTIFY:EINVAL"), "dir-notify-enable"),
]


@pytest.mark.parametrize("row, status, wrapper, says", TAKEN_AWAY, ids=[case[0] for case in TAKEN_AWAY])
def test_a_feature_that_is_taken_away_is_the_one_named(user_box, row, status, wrapper, says):
    rows = doctor(user_box, wrapper=wrapper)
    assert rows[row]["status"] == status and says in words(rows[row]), rows[row]
    assert having(rows, "missing", "limited") - MACHINES_OWN - {"run"} == {row}
    run = user_box.host([*wrapper, layout.BERM, "run", "--", "true"])
    assert (run.returncode == 0) == (status == "limited") == (rows["run"]["status"] == "ok"), describe(run)


@pytest.mark.parametrize("call, row, status", [
    ("openat2", "openat2", "missing"),
    ("clone:EPERM", "namespaces", "missing"),
    ("listen:EPERM", "network", "missing"),
    ("mount_setattr:0", "mount-api", "missing"),
    ("connect:0", "routing-rules", "limited"),
    ("landlock_restrict_self:0", "landlock", "limited"),
])
def test_a_call_that_all_need_or_that_does_nothing_is_named(user_box, call, row, status):
    result = user_box.host([*without(call), layout.BERM, "doctor", "--json"])
    rows = {each["id"]: each for each in json.loads(result.stdout)["features"]}
    assert rows[row]["status"] == status, describe(result)
    assert status == "limited" or result.returncode == 1


def test_what_builds_on_a_missing_feature_is_not_blamed(user_box):
    rows = doctor(user_box, wrapper=with_limit("max_mnt_namespaces", 0))
    assert {"proc", "overlay", "network"} <= having(rows, "untried")
    assert {"seccomp", "landlock", "pidfd"} <= having(rows, "ok")


def test_a_covered_proc_is_named(root_box, user_box):
    rows = doctor(root_box, wrapper=as_dev_after("mount --bind /dev/null /proc/uptime"),
                  cwd=user_box.ws, env=user_box.env)
    assert having(rows, "missing") == {"proc", "run"}
    assert "systempaths=unconfined" in rows["proc"]["fix"] and "unmask=/proc/*" in rows["proc"]["fix"]


def test_hidden_cgroups_are_named(root_box):
    hide = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/fs/cgroup && exec "$@"', "sh"]
    rows = doctor(root_box, wrapper=hide)
    for row in ("cgroup-memory", "cgroup-cpu"):
        assert rows[row]["status"] == "limited" and "Delegate=yes" in rows[row]["fix"]


def test_a_state_folder_without_attributes_leaves_only_live_runs(user_box):
    with ramfs(user_box, "../state") as folder:
        env = {"XDG_STATE_HOME": folder}
        rows = doctor(user_box, env=env)
        assert rows["overlay"]["status"] == "limited" and "--live" in rows["overlay"]["fix"]
        for row in ("overlay", "run"):
            assert f"state folder {folder}/berm is on a filesystem without extended" in rows[row]["detail"]
        assert doctor(user_box, "--live", env=env)["run"]["status"] == "ok"


def test_a_mount_in_the_workspace_is_named(user_box):
    with ramfs(user_box, "mounted") as folder:
        rows = doctor(user_box)
    assert "is a mount of its own" in rows["overlay"]["detail"] and str(folder) in rows["run"]["detail"]


def test_roots_workspace_without_idmapped_mounts_is_named(root_box):
    with ramfs(root_box, "../other") as folder:
        rows = doctor(root_box, "--workspace", folder)
        assert having(rows, "missing") == {"idmap", "run"} and "chown" in rows["idmap"]["fix"]
        accounts.DEV.own(folder)
        assert doctor(root_box, "--workspace", folder)["idmap"]["status"] == "unused"


def test_a_state_folder_that_cannot_be_made_is_named(user_box):
    rows = doctor(user_box, env={"XDG_STATE_HOME": "/etc/passwd"})
    assert having(rows, "missing") == {"state"} and "XDG_STATE_HOME" in rows["state"]["fix"]


def test_a_broken_policy_or_workspace_fails_the_run(user_box):
    assert "nowhere" in doctor(user_box, "--workspace", "nowhere")["run"]["detail"]
    user_box.write("berm.yaml", "net: [\n")
    rows = doctor(user_box)
    assert having(rows, "missing") == {"run"} and "berm.yaml" in rows["run"]["detail"]


def test_in_home_an_empty_folder_stands_in_for_the_workspace(box):
    row = doctor(box, cwd=box.home)["run"]
    assert row["status"] == "ok" and "an empty folder" in row["detail"]


def test_it_leaves_nothing_and_is_not_the_latest_run(box):
    output(box.run("echo new > file"))
    state = box.home / ".local/state/berm"
    before, listed = set(state.rglob("*")), output(box.berm("runs"))
    rows = doctor(box)
    assert set(state.rglob("*")) - before == {state / "doctor.lock"}
    assert os.listdir(box.ws) == ["file"] and output(box.berm("runs")) == listed
    for row in having(rows, "ok") & {"cgroup-memory", "cgroup-cpu"}:
        assert not list(Path(rows[row]["detail"].split("below ")[1]).glob("berm-run-doctor*"))
    box.berm("undo", check=True)
    assert os.listdir(box.ws) == []


def test_two_at_once_both_hold(user_box):
    output(user_box.host("berm doctor & berm doctor && wait $!"))


def test_the_text_has_every_row_with_its_loss_and_fix(user_box):
    wrapper = without("landlock_create_ruleset")
    text = output(user_box.host([*wrapper, layout.BERM, "doctor"]))
    rows = doctor(user_box, wrapper=wrapper)
    for name, row in rows.items():
        assert [row["status"], name] in [line.split()[:2] for line in text.splitlines()]
    assert rows["landlock"]["lost"] in text and rows["landlock"]["fix"] in text and "berm can run here" in text
    broken = user_box.host([*without("seccomp"), layout.BERM, "doctor"])
    assert broken.returncode == 1 and "berm cannot run here" in broken.stdout


def test_the_manual_lists_every_row(user_box):
    manual = (layout.CHECKOUT / "docs/hosts.md").read_text()
    assert [name for name in doctor(user_box) if f"| `{name}` |" not in manual] == []


def test_an_unknown_argument_is_refused(user_box):
    result = user_box.berm("doctor", "--jsn")
    assert result.returncode == 125 and "--jsn" in result.stderr and result.stdout == ""


def test_ubuntus_restriction_is_answered_with_a_profile_for_this_very_file(root_box, user_box):
    """The setting and the refusal are made up here; vm_apparmor.py has real ones, and runs the fix."""
    berm = user_box.write("../my tools/berm", layout.BERM.read_bytes(), mode=0o755)
    setting = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
    for value in (0, 1):
        wrapper = as_dev_after(f"mount -t tmpfs none /proc/sys/kernel && echo {value} > {setting}")
        for command in (["run", "--", "true"], ["doctor"]):
            result = root_box.host([*wrapper, *without("open_tree:EPERM"), berm, *command],
                                   cwd=user_box.ws, env=user_box.env)
            said = result.stdout + result.stderr
            assert result.returncode != 0
            assert (r" /home/dev/my\x20tools/berm flags=(unconfined)" in said) == bool(value), said
