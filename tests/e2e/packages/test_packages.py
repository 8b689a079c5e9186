"""The .deb, the tarball, `make install` from a clone, and the pre-commit hooks."""
import contextlib
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from harness.box import Box
from harness.checks import output
from harness.runner import Runner
from workstation import accounts, layout

EPOCH = {"SOURCE_DATE_EPOCH": "1700000000"}
POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n  - {name: a, image: a%s}\n"
PRIVILEGED = POD % ", securityContext: {privileged: true}"


def does_its_job(box, berm):
    """In a project of its own: a denial, a change that lands, one that waits, and a scan."""
    box.write("pod.yaml", PRIVILEGED)
    box.git_init()
    assert "CANARY" in output(box.host("cat ~/.ssh/id_ed25519"))
    result = box.host([berm, "run", "--", "sh", "-c", "cat ~/.ssh/id_ed25519; echo 1 | tee made .git/hooks/pre-push"])
    assert output(result) == "1\n" and "No such file" in result.stderr
    assert (box.ws / "made").exists() and not (box.ws / ".git/hooks/pre-push").exists()
    result = box.host([berm, "scan", "."])
    assert result.returncode == 1 and "privileged" in result.stdout
    for profile in (layout.CHECKOUT / "profiles").glob("*.yaml"):
        output(box.host([berm, "explain", "--profile", profile.stem]))


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file() or path.is_symlink()}


@contextlib.contextmanager
def shared_folder():
    """One of dev's that outlasts a test's home."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        os.chmod(name, 0o755)
        accounts.DEV.own(name)
        yield Path(name)


@pytest.fixture(scope="module")
def origin():
    """A git repository of the checkout's files as they are now."""
    with shared_folder() as folder, contextlib.closing(Box(accounts.DEV)) as box:
        skipped = shutil.ignore_patterns(".git", "build", "build-*")
        shutil.copytree(layout.CHECKOUT, folder, symlinks=True, dirs_exist_ok=True,
                        ignore=lambda at, names: skipped(at, names) if Path(at) == layout.CHECKOUT else ())
        folder.chmod(0o755)
        box.account.own_tree(folder)
        box.git_init(folder)
        yield folder


@pytest.fixture(scope="module")
def dist():
    """Packages of the checkout's own build."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        for script in ("deb", "tarball"):
            subprocess.run([layout.CHECKOUT / "packaging" / script], env=os.environ | EPOCH | {"OUT": folder},
                           check=True)
        yield Path(folder)


@pytest.fixture
def system(root_box):
    """Throwaway layers over /usr and /etc, and an empty dpkg database. Gives dpkg, and what has changed."""
    with contextlib.ExitStack() as cleanup:
        top = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir="/run")))
        for name in ("usr", "etc"):
            for part in ("changes", "work"):
                (top / part / name).mkdir(parents=True)
            options = f"lowerdir=/{name},upperdir={top}/changes/{name},workdir={top}/work/{name}"
            subprocess.run(["mount", "-t", "overlay", "-o", options, "overlay", f"/{name}"], check=True)
            cleanup.callback(subprocess.run, ["umount", "--lazy", f"/{name}"], check=True)
        shutil.rmtree("/etc/apparmor.d", ignore_errors=True)
        database = root_box.mkdir(root_box.home / "dpkg")
        calls = root_box.write(root_box.home / "calls", "")
        root_box.write(root_box.home / "mocks/aa-enabled", "#!/bin/sh\n", 0o755)
        root_box.write(root_box.home / "mocks/apparmor_parser", f'#!/bin/sh\necho "$1" >>{calls}\n', 0o755)

        def dpkg(*words):
            env = {"PATH": f"{root_box.home}/mocks:{layout.SYSTEM_PATH}"}
            result = root_box.host(["dpkg", f"--admindir={database}", "--log=/dev/null", *words], env=env)
            return output(result) + result.stderr

        yield dpkg, lambda: files_in(top / "changes"), lambda: calls.read_text().split()


def test_deb_installs_works_and_leaves_nothing(system, dist, user_box):
    dpkg, changed, parser_calls = system
    dpkg("--install", *dist.glob("*.deb"))
    does_its_job(user_box, "/usr/bin/berm")
    assert {"usr/share/zsh/vendor-completions/_berm", "usr/share/berm/berm.schema.json",
            "usr/share/berm/profiles/claude.yaml"} <= changed()
    assert output(user_box.host("man -w berm berm.yaml")).split() == [
        "/usr/share/man/man1/berm.1.gz", "/usr/share/man/man5/berm.yaml.5.gz"]
    dpkg("--remove", "berm")
    assert changed() == set() and parser_calls() == []


def test_deb_loads_its_profile_only_with_apparmor_4(system, dist, root_box):
    """The parser is a stand-in, which notes how it was called."""
    dpkg, changed, parser_calls = system
    deb, = dist.glob("*.deb")
    profile = Path("/etc/apparmor.d/berm")
    root_box.write("/etc/apparmor.d/abi/3.0", "")
    dpkg("--install", deb)
    assert not profile.exists() and parser_calls() == []

    root_box.write("four/etc/apparmor.d/abi/4.0", "")
    root_box.write("four/DEBIAN/control",
                   "Package: four\nVersion: 4\nArchitecture: all\nMaintainer: a\nDescription: a\n")
    output(root_box.host("dpkg-deb --build four"))
    dpkg("--install", "four.deb")
    assert profile.read_text() == (layout.CHECKOUT / "packaging/apparmor/berm").read_text()
    dpkg("--install", deb)
    dpkg("--remove", "berm")
    assert parser_calls() == ["--replace", "--replace", "--remove"]
    assert changed() == {"etc/apparmor.d/abi/3.0", "etc/apparmor.d/abi/4.0"}

    profile.write_text("# the admin's own\n")
    assert "keeping your" in dpkg("--install", deb)
    dpkg("--purge", "berm")
    assert profile.read_text() == "# the admin's own\n" and len(parser_calls()) == 3


def test_deb_passes_lintian(dist, user_box):
    result = user_box.host(["lintian", "--fail-on", "error,warning", *dist.glob("*.deb")], timeout=300)
    assert output(result) == ""


def test_tarball_works_anywhere_and_has_its_notices(dist, user_box):
    box = user_box
    assert output(box.host("sha256sum -c SHA256SUMS", cwd=dist)).count("OK") == 2
    tarball, = dist.glob("*.tar.gz")
    with tarfile.open(tarball) as archive:
        assert {(member.uid, member.mtime, member.mode & 0o6022) for member in archive} == {(0, 1700000000, 0)}
    prefix = box.mkdir(box.home / "some where")
    output(box.host(["tar", "-xf", tarball, "--strip-components=1", "-C", prefix]))
    does_its_job(box, prefix / "bin/berm")
    sections = output(box.host(["readelf", "-SlW", prefix / "bin/berm"]))
    assert ".text" in sections and not any(word in sections for word in ("INTERP", ".symtab", ".debug"))
    notices = (prefix / "share/doc/berm/NOTICES").read_text()
    assert all(f"======== {name} (" in notices for name in ("json-c", "libyaml", "c-ares", "libmd", "glibc"))

    tables = json.loads(output(box.berm("__describe")))
    flags = [flag["name"] for command in tables["commands"] for flag in command["flags"]]
    keys = [key for key in tables["keys"] if key["is_flag"]]
    for page, names in {
        "man1/berm.1": [*flags, *(f"berm {command['name']}" for command in tables["commands"]),
                        *(f"--{key['name']}" for key in keys)],
        "man5/berm.yaml.5": [f"{key['name']}:" for key in tables["keys"] if key["in_files"]],
    }.items():
        path = prefix / "share/man" / page
        assert output(box.host(["mandoc", "-Tlint", "-Wwarning", path])) == ""
        result = box.host(["man", "--warnings", "-l", path], env={"MANWIDTH": "80"})
        assert result.stderr == "" and [name for name in names if name not in output(result)] == []


def test_a_clone_builds_installs_and_gives_the_same_packages(origin, dist, user_box, root_box):
    """One test, since it takes a whole build. The action makes that, as it does where it finds no berm."""
    box, clone = user_box, user_box.home / "berm clone"
    output(box.host(["git", "clone", "-q", f"file://{origin}", clone]))
    result = root_box.host(["make", "-C", clone, "install"])
    assert result.returncode != 0 and "without sudo" in result.stderr and not (clone / "build").exists()

    runner = Runner(box)
    argv, env = runner.launch('echo "id=$BERM_RUN" >> "$GITHUB_OUTPUT"', action=clone)
    argv[0] = output(box.host("command -v node")).strip()
    output(box.host(argv, env=env | {"PATH": "/usr/bin:/bin"}, timeout=1200))
    assert "id<<" in runner.files["GITHUB_OUTPUT"].read_text()

    output(box.host("make install 'PREFIX=~/.local'", cwd=clone))
    installed = files_in(box.home / ".local")
    assert {"bin/berm", "share/man/man1/berm.1", "share/zsh/site-functions/_berm"} <= installed
    does_its_job(box, box.home / ".local/bin/berm")
    output(box.host("make uninstall 'PREFIX=~/.local'", cwd=clone))
    assert not [name for name in files_in(box.home / ".local") if name.startswith(("bin/berm", "share/")) and
                "berm" in name]
    assert "sudo make install" in box.host("make install", cwd=clone).stderr

    staged = root_box.ws / "staged here"
    output(root_box.host(["make", "-C", clone, "install", f"DESTDIR={staged}", "PREFIX=/opt/b"], umask=0o077))
    assert files_in(staged / "opt/b") <= installed and (staged / "opt/b/share/berm").stat().st_mode & 0o777 == 0o755
    assert output(root_box.host(["find", clone, "-uid", "0"])) == ""
    output(root_box.host(["make", "-C", clone, "uninstall", f"DESTDIR={staged}", "PREFIX=/opt/b"]))
    assert files_in(staged) == set() and not list(staged.rglob("berm"))

    output(box.host("make deb tarball", cwd=clone, env=EPOCH, timeout=300))
    assert (clone / "build/dist/SHA256SUMS").read_text() == (dist / "SHA256SUMS").read_text()
    assert output(box.host("git status --short", cwd=clone)) == ""

    (clone / "src/cli/help.c").touch()
    assert "older than its sources" in root_box.host(["make", "-C", clone, "install", f"DESTDIR={staged}"]).stderr


def with_hook(box, origin, **hook):
    revision = output(box.host("git rev-parse HEAD", cwd=origin)).strip()
    box.write(".pre-commit-config.yaml",
              json.dumps({"repos": [{"repo": f"file://{origin}", "rev": revision, "hooks": [hook]}]}))
    box.git_init()
    output(box.host("pre-commit install"))
    return lambda: box.host("git add -A && git commit -qm Change 2>&1")


def test_pre_commit_hook_scans(origin, user_box):
    commit = with_hook(user_box, origin, id="berm-scan")
    user_box.write("deploy/pod.yaml", PRIVILEGED)
    result = commit()
    assert result.returncode == 1 and "privileged" in result.stdout
    user_box.write("deploy/pod.yaml", POD % "")
    user_box.write("settings.json", "{}")
    assert "Passed" in output(commit())


def test_pre_commit_hook_runs_a_command_contained(origin, user_box):
    script = 'cat ~/.ssh/id_ed25519; sed -i s/colour/color/ -- "$@"'
    commit = with_hook(user_box, origin, id="berm-run", files=r"\.txt$",
                       args=["--net=off", "--", "sh", "-c", script, "sh"])
    edited = user_box.write("--a b.txt", "colour\n")
    result = commit()
    assert result.returncode == 1 and "files were modified" in result.stdout and edited.read_text() == "color\n"
    assert "No such file" in result.stdout and "CANARY" not in result.stdout
    assert "Passed" in output(commit())
