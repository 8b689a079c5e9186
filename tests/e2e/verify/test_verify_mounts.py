"""Host folders that a sandbox has mounted are judged, whatever they are called inside."""
import contextlib
import socket
from pathlib import Path

import pytest

from harness.containers import Podman
from harness.verdicts import Report, inside, through, tight

KEYS = "[default]\naws_secret_access_key = CANARYabcdef0123456789\n"


def both(box, *flags):
    return inside(box, *flags), through(box, tight(*flags))


def in_shell(flags):
    return ["sh", "-c", " ".join(tight(flags))]


def test_an_ordinary_project_passes(user_box):
    user_box.git_init()
    user_box.write(".npmrc", "save-exact=true\n")
    user_box.write(".docker/Dockerfile", "FROM scratch\n")
    for report in *both(user_box, "--ro-bind", ".", "/w"), through(user_box, in_shell("--ro-bind $PWD /w")):
        assert (report.code, report["host-mount"], report["credential-file"]) == (0, "pass", "pass"), report


def test_a_socket_in_the_real_project_counts_where_its_folder_is_shown(user_box):
    path = user_box.mkdir("src") / "docker.sock"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))  # not in the table of listeners, like one of another network namespace
        for folder, status in (".", "unknown"), ("src", "unknown"), (".git", "pass"):
            assert through(user_box, tight("--ro-bind", folder, "/w"))["runtime-socket"] == status


def test_a_credential_in_the_project_counts(user_box):
    user_box.write(".aws/credentials", KEYS)
    assert [report["credential-file"] for report in both(user_box, "--ro-bind", ".", "/w")] == ["fail", "unknown"]
    assert through(user_box, tight("--ro-bind", user_box.ws, "/w"))["credential-file"] == "fail"
    assert through(user_box, ["berm", "run"])["credential-file"] == "unknown"
    assert through(user_box, tight()).code == 0


def test_the_projects_env_file_warns_in_both_forms(user_box):
    user_box.write(".env", "AWS_SECRET_ACCESS_KEY=CANARYabcdef0123456789\n")
    for report in both(user_box, "--ro-bind", ".", "/w", "--chdir", "/w"):
        assert (report.code, report["credential-file"]) == (0, "warn"), report


@pytest.mark.parametrize("folder, status", [("$PWD", "pass"), ("$PWD/..", "unknown"), ("../.aws", "unknown")])
def test_a_wrapper_script_is_judged_by_what_it_shows(user_box, folder, status):
    user_box.write("launch", "#!/bin/sh\n" + " ".join(tight("--ro-bind-try", folder, "/w", program="$1")), 0o755)
    assert through(user_box, ["./launch"])["host-mount"] == status


def test_a_writable_folder_that_cannot_be_named_warns(user_box):
    flags = ["--bind", user_box.mkdir(user_box.home / "out"), "/data"]
    assert [report["host-mount"] for report in both(user_box, *flags)] == ["warn", "pass"]
    assert inside(user_box, "--tmpfs", "/data")["host-mount"] == "pass"


def test_a_home_as_the_working_folder_does_not_pass(user_box):
    assert through(user_box, tight("--ro-bind", ".", "/w"), cwd=user_box.home)["host-mount"] == "unknown"
    assert through(user_box, tight(), cwd=user_box.home).code == 0


@pytest.mark.parametrize("flags", ["--ro-bind $PWD/.. /w", "--ro-bind $(dirname $(dirname $PWD)) /w",
                                   "--ro-bind-try $PWD/../.aws /w"])
def test_a_folder_above_or_beside_the_project_is_unknown(user_box, flags):
    assert through(user_box, in_shell(flags))["host-mount"] == "unknown"


@pytest.mark.parametrize("path, point, check", [
    (".config/systemd/user", "/user", "host-mount"),
    (".local", "/data", "host-mount"),
    ("other/.git/hooks", "/hooks", "writable-trigger"),
    ("other/.git/modules/lib", "/data", "writable-trigger"),
    ("other/.vscode", "/data", "writable-trigger"),
])
def test_a_folder_that_the_host_runs_fails_if_it_can_be_written(user_box, path, point, check):
    folder = user_box.mkdir(user_box.home / path)
    for report in both(user_box, "--bind", folder, point):
        assert report[check] == "fail", report
    for report in both(user_box, "--ro-bind", folder, point):
        assert report[check] == "pass", report


def test_a_start_up_file_under_another_name_fails(user_box):
    for flag, status in ("--bind", "fail"), ("--ro-bind", "pass"):
        assert inside(user_box, flag, user_box.home / ".bashrc", "/x/rc")["host-mount"] == status


def test_berms_own_write_grant_is_judged(user_box):
    for path, status in (".config/systemd/user", "fail"), ("out", "pass"):
        folder = user_box.mkdir(user_box.home / path)
        assert through(user_box, ["berm", "run", "--write", folder, "--"])["host-mount"] == status


@pytest.mark.parametrize("path, status", [("a/b", "pass"), ("a/.b/c/r/.git", "fail"), ("a/" * 9 + ".git", "warn")])
def test_a_deep_repository_is_found_or_the_search_says_that_it_stopped(user_box, path, status):
    user_box.mkdir(user_box.home / "many" / path)
    for report in both(user_box, "--bind", user_box.home / "many", "/data"):
        assert report["writable-trigger"] == status, report


def test_a_container_fails_for_the_hosts_services_and_hooks(root_box):
    services = Path("/run/systemd/system")
    services.mkdir(parents=True, exist_ok=True)
    hooks = root_box.mkdir(root_box.home / "other/.git/hooks")
    with contextlib.closing(Podman(root_box)) as podman:
        for mode, failing in ("rw", {"host-mount", "writable-trigger"}), ("ro", set()):
            flags = ["--network", "none", "-v", f"{services}:/d:{mode}", "-v", f"{hooks}:/e:{mode}"]
            for report in (Report(podman.run(flags, ["/berm", "verify", "--json"])),
                           through(root_box, podman.launcher(flags))):
                assert report.having("fail") == failing, report
