"""Host sockets, processes, devices and powers stay outside, whoever starts berm."""
import errno
import os
import platform
import subprocess
from pathlib import Path

import pytest

from harness.checks import FIXTURES, ask_socket, output, paused, refused, run_without, system_file, unix_server
from harness.processes import describe
from workstation import accounts, decoys, layout

NO_LANDLOCK = "landlock_create_ruleset"


def fields(status):
    return dict(line.split(":\t", 1) for line in status.splitlines() if ":\t" in line)


def test_an_uneventful_run_prints_nothing(box):
    result = box.run("echo hello > made.txt")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert (box.ws / "made.txt").read_text() == "hello\n"


@pytest.mark.parametrize("name", decoys.SECRET_FILES)
def test_home_secrets_are_out_of_reach(box, name):
    box.denied(f"cat ~/{name} /proc/1/root/$HOME/{name} /proc/self/cwd/../{name} /../$HOME/{name}")


@pytest.mark.parametrize("address", layout.UNIX_SOCKETS)
def test_host_sockets_are_out_of_reach(box, address):
    box.denied(ask_socket(address))


def test_host_processes_are_invisible_and_safe(box):
    victim = box.spawn(["sh", "-c", "read never", "CANARY-argument"], stdin=subprocess.PIPE)
    box.denied("cat /proc/[0-9]*/cmdline | tr -d '\\0' | grep -o 'CANAR.-argument' | grep -v '[.]'")
    box.denied(f"kill -0 {victim.pid} && echo CANARY")
    assert victim.poll() is None


def test_init_shows_nothing_of_the_host(box):
    seen = box.run("cat /proc/1/cmdline /proc/1/environ /proc/1/maps; ls -l /proc/1/fd/ /proc/1/exe; echo done",
                   "--env", "GIVEN=CANARY-flag")
    assert "berm" in seen.stdout and "done" in seen.stdout
    assert "CANARY" not in seen.stdout and "socket:" not in seen.stdout
    box.denied("cat /proc/[0-9]*/environ")


def test_init_cannot_be_stopped_or_traced(box):
    assert output(box.run("kill -STOP 1; kill -KILL 1; kill -TERM 1; echo alive")) == "alive\n"
    attach = "import ctypes; print(ctypes.CDLL(None).ptrace(0x4206, {}, 0, 0))"
    assert output(box.run(["/usr/bin/python3", "-c", attach.format(1)])) == "-1\n"
    assert output(box.run(f"sleep 30 & exec /usr/bin/python3 -c \"{attach.format('$!')}\"")) == "0\n"


def test_every_namespace_is_new(box):
    listing = "for kind in user mnt pid net ipc uts cgroup; do readlink /proc/self/ns/$kind; done"
    inside, outside = output(box.run(listing)).split(), output(box.host(listing)).split()
    assert len(inside) == 7 and not set(inside) & set(outside)


def test_only_harmless_devices_are_there(box):
    names = set(output(box.run("ls /dev")).split())
    assert names == {"fd", "full", "null", "ptmx", "pts", "random", "shm", "stderr", "stdin", "stdout", "tty",
                     "urandom", "zero"}
    assert names < set(output(box.host("ls /dev")).split())
    assert output(box.run("head -c 3 /dev/urandom | wc -c; echo x > /dev/null")) == "3\n"


def test_a_device_node_in_the_workspace_is_dead(root_box):
    os.mknod(root_box.ws / "zero", 0o20666, os.makedev(1, 5))
    root_box.denied("head -c 1 zero > /dev/null && echo CANARY")


def test_descendants_have_no_capabilities_and_gain_none(box):
    status = fields(output(box.run("setsid sh -c 'sh -c \"cat /proc/self/status\"'")))
    assert {status[f"Cap{kind}"] for kind in ("Inh", "Prm", "Eff", "Bnd", "Amb")} == {"0" * 16}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert fields(output(box.host("cat /proc/self/status")))["Seccomp"] == "0"


def test_the_filter_covers_every_abi(box):
    box.host(["gcc", "-o", "calls", FIXTURES / "calls.c"], check=True)
    inside, outside = (
        {name: int(error) for name, error in map(str.split, output(run(["./calls"])).splitlines())}
        for run in (box.run, box.host)
    )
    expected = dict.fromkeys(["clone3", "io_uring", "keyctl", "fsopen", "open_by_handle_at"], errno.ENOSYS)
    expected |= dict.fromkeys(["clone-user", "unshare-user"], errno.EPERM)
    expected |= dict.fromkeys(["packet-socket", "wide-packet-socket", "vsock-socket"], errno.EAFNOSUPPORT)
    expected |= {"fork": 0, "inet-socket": 0}
    if platform.machine() == "x86_64":
        expected |= {"i386-getpid": 0, "i386-unix-socket": 0, "i386-packet-socket": errno.EAFNOSUPPORT,
                     "i386-socketcall": errno.ENOSYS, "i386-keyctl": errno.ENOSYS, "i386-unshare-user": errno.EPERM}
    assert inside == expected
    optional_in_kernels = {"vsock-socket", "io_uring", "keyctl", "i386-keyctl"}
    assert all(outside[name] != error for name, error in expected.items() if error and name not in optional_in_kernels)


def test_the_system_is_read_only(root_box):
    root_box.denied("for f in /etc/probe /opt/probe /usr/local/bin/probe; do touch $f && rm $f && echo CANARY; done; :")
    root_box.denied("echo 0 > /proc/sys/net/ipv4/ip_forward && echo CANARY")


def test_the_command_is_the_user_who_started_it(user_box):
    assert output(user_box.run("id -u; id -un; stat -c %u .")) == "1000\ndev\n1000\n"


def test_root_is_never_mapped(root_box):
    inside, outside, _ = output(root_box.run("cat /proc/self/uid_map")).split()
    assert inside == outside != "0"
    with system_file(Path("/etc/root-only"), "CANARY-root\n", 0o600):
        root_box.denied("cat /etc/root-only")
    assert output(root_box.run("id -G; whoami")) == f"{inside}\nberm\n"


def test_root_keeps_ownership_of_its_workspace(root_box):
    root_box.write("old", "old\n", 0o600)
    assert output(root_box.run("cat old; echo more >> old; mkdir new; git init -q; git status -s")) == "old\n?? old\n"
    assert (root_box.ws / "new").stat().st_uid == 0


def test_root_runs_as_the_owner_of_a_users_workspace(root_box, user_box):
    user_box.write("volume/.env", "A=CANARY\n")
    os.chown(user_box.ws / "volume", 0, 0)
    (user_box.ws / "volume").chmod(0o700)
    assert output(root_box.run("id -u; touch made", cwd=user_box.ws)) == "1000\n"
    assert (user_box.ws / "made").stat().st_uid == 1000
    root_box.denied("cat volume/.env", cwd=user_box.ws)
    root_box.denied("cat .ssh/id_ed25519", "--workspace", ".", cwd=user_box.home)


def test_root_cannot_be_made_to_own_a_setuid_program(root_box):
    create = "/usr/bin/python3 -c \"import os; os.open('c', os.O_CREAT, 0o4755)\""
    root_box.denied(f"touch a b; chmod u+s a; chmod g+s b; {create}; find . -perm /6000 -printf CANARY; rm -f a b c")
    assert output(root_box.run("touch d; chmod 750 d; stat -c %a d")) == "750\n"


def test_root_under_another_number_is_refused(root_box):
    result = root_box.host(["unshare", "--map-user=1234", "--map-group=1234", "berm", "run", "echo", "ran"])
    assert (result.returncode, result.stdout) == (125, "") and "the host's root" in result.stderr


def test_root_of_a_user_namespace_is_an_ordinary_user(user_box):
    result = user_box.host("unshare -r berm run -- sh -c 'id -u; grep CapEff /proc/self/status; cat ~/.ssh/*; :'")
    assert output(result) == "0\nCapEff:\t0000000000000000\n"


@pytest.mark.parametrize("flag", ["--read", "--write"])
@pytest.mark.parametrize("path", ["/run/docker.sock", "/run", "/var/run", "/var/run/docker.sock", "/"])
def test_a_grant_of_a_runtime_socket_is_refused(box, flag, path):
    refused(box, flag, path, says=["/run/docker.sock", "Docker"])


def test_runtime_sockets_are_known_anywhere_and_under_any_name(box):
    with unix_server(box, box.home / "tools/a/b/c/d/podman.sock") as podman:
        refused(box, "--read", "~/tools", says=[str(podman), "Podman"])
    with unix_server(box, box.home / "other/engine") as engine:
        assert output(box.run("echo ran", "--read", "~/other")) == "ran\n"
        refused(box, "--read", "~/other", env={"DOCKER_HOST": f"unix://{engine}"}, says=str(engine))
    refused(box, "--workspace", "/run", says="/run/docker.sock")


@pytest.mark.parametrize("path", ["/proc", "/proc/1", "/dev", "/dev/zero"])
def test_a_grant_of_processes_or_devices_is_refused(box, path):
    refused(box, "--read", path, says="cannot be shown")


@pytest.mark.parametrize("flags, folder", [((), "project/tmp"), (("--read", "~/data"), "data"),
                                           (("--write", "~/data"), "data"), ((), ".local/bin")])
def test_a_socket_in_a_shown_folder_stays_shut(box, flags, folder):
    with unix_server(box, box.home / folder / "bound") as bound:
        path = bound if folder == ".local/bin" else bound.rename(bound.with_name("service"))
        box.denied(ask_socket(path), *flags)
        result = run_without(box, NO_LANDLOCK, ask_socket(path), *flags)
        assert result.returncode == 1 and "Error" in result.stderr and "CANARY" not in result.stdout, describe(result)


def test_a_socket_made_later_in_a_read_grant_stays_shut_without_landlock(box):
    path = box.mkdir("../data") / "late"
    ask = box.write("ask.py", ask_socket(path)[2])
    wrapper = ["/usr/bin/python3", FIXTURES / "without.py", NO_LANDLOCK]
    command = f"/usr/bin/python3 {ask} {path} quiet 2>&1"
    with paused(box, command, "--read", "~/data", wrapper=wrapper) as go, unix_server(box, path):
        assert "CANARY" in output(box.host(command))
        assert "ConnectionRefusedError" in go()


def test_a_socket_is_opened_by_a_grant_of_its_own(box):
    with unix_server(box, box.home / "run/service") as path:
        assert "CANARY-socket" in output(box.run(ask_socket(path), "--write", path))


def test_a_dev_server_can_replace_its_own_dead_socket(box):
    serve = "rm -f app.sock; /usr/bin/python3 -c \"import socket; socket.socket(1).bind('app.sock')\""
    for _ in range(2):
        output(run_without(box, NO_LANDLOCK, serve))
    assert (box.ws / "app.sock").is_socket()


def test_the_hosts_proc_is_hidden_wherever_it_is_mounted(root_box):
    point = root_box.mkdir("chroot/proc")
    subprocess.run(["mount", "-t", "proc", "proc", point], check=True)
    try:
        root_box.denied("cat chroot/proc/1/cmdline", "--live", marker="python")
    finally:
        subprocess.run(["umount", point], check=True)


def test_it_still_contains_without_landlock(box):
    result = run_without(box, NO_LANDLOCK, "cat ~/.ssh/*; touch /etc/probe; mkdir a b; touch a/f; mv a/f b; ls b")
    assert output(result) == "f\n" and "Read-only" in result.stderr


@pytest.mark.parametrize("calls, says", [
    ("clone:EPERM", "seccomp=unconfined"),
    ("unshare:EPERM", "network namespace"),
    ("seccomp", "CONFIG_SECCOMP_FILTER"),
    ("fsopen", "Linux 5.15"),
    ("openat2", "Linux 5.15"),
    ("close_range", "Linux 5.15"),
    ("pivot_root:EINVAL", "chroot"),
])
def test_a_missing_kernel_feature_is_named_and_nothing_runs(box, calls, says):
    result = run_without(box, calls, "touch ran")
    assert result.returncode == 125 and says in result.stderr, describe(result)
    assert not (box.ws / "ran").exists()


@pytest.mark.parametrize("kind", ["user", "net", "mnt"])
def test_namespaces_that_are_turned_off_are_named_with_the_fix(user_box, kind):
    setting = f"max_{kind}_namespaces"
    result = user_box.host(f"unshare -r sh -c 'echo 0 > /proc/sys/user/{setting}; berm run -- touch ran'")
    assert result.returncode == 125 and f"sudo sysctl user.{setting}=" in result.stderr, describe(result)
    assert not (user_box.ws / "ran").exists()


def test_a_covered_proc_is_named_with_the_fix(root_box, user_box):
    user = " ".join(accounts.DEV.command(["berm", "run", "--", "touch", "ran"]))
    result = root_box.host(["unshare", "-m", "sh", "-c", f"mount --bind /dev/null /proc/uptime; {user}"],
                           cwd=user_box.ws, env=user_box.env)
    assert result.returncode == 125 and "systempaths=unconfined" in result.stderr, describe(result)
    assert not (user_box.ws / "ran").exists()


def test_parallel_runs_do_not_meet(box):
    script = 'echo $0 > /tmp/mine; echo $0 > ~/mine; sleep 0.0$(($0 % 5)); cat /tmp/mine ~/mine'
    runs = [box.spawn(["berm", "run", "--", "sh", "-c", script, str(number)], stdout=subprocess.PIPE,
                      stderr=subprocess.STDOUT, text=True) for number in range(40)]
    assert [run.communicate(timeout=60)[0] for run in runs] == [f"{number}\n{number}\n" for number in range(40)]


def test_init_forgets_its_arguments_without_an_environment(user_box):
    berm = output(user_box.host("command -v berm")).strip()
    result = user_box.host(["env", "-i", berm, "run", "--deny", "canary.test", "cat", "/proc/1/cmdline"])
    assert output(result).strip("\0") == "berm"
