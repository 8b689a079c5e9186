"""A cache's own folder can be removed, although it is a mount."""
import pytest

from harness.checks import output

CACHE = "~/.npm/_cacache"
LIST = f"ls -A {CACHE}"


@pytest.fixture
def cached(box):
    """One file is the host's, and one is kept from an earlier run."""
    file = box.write(box.home / ".npm/_cacache/deep/hosts", "")
    output(box.run(f"touch {CACHE}/kept"))
    assert output(box.run(LIST)) == "deep\nkept\n"
    yield box
    assert file.exists()


@pytest.mark.parametrize("removal", [f"rm -r {CACHE}", "rm -r ~/.npm", f"cd {CACHE}; rm -r *; cd ..; rmdir _cacache/"])
def test_it_goes_and_stays_empty(cached, removal):
    result = cached.run(f"{removal} && test ! -e {CACHE}")
    assert (result.returncode, result.stderr) == (0, "")
    assert output(cached.run(LIST)) == ""


def test_what_takes_its_place_is_kept(cached):
    output(cached.run(f"rm -r ~/.npm; mkdir -p {CACHE}/a; touch {CACHE}/a/new; python3 -c 'import os, sys; "
                      f"os.rename(*sys.argv[1:])' {CACHE}/a {CACHE}/deep"))
    assert output(cached.run(f"cd {CACHE}; find . -type f")) == "./deep/new\n"
    assert output(cached.run("rm -r ~/.npm; ls -A ~ | grep -x .npm; echo gone")) == "gone\n"


def test_a_full_one_stays(cached):
    assert "not empty" in cached.run(f"rmdir {CACHE}").stderr
    assert output(cached.run(LIST)) == "deep\nkept\n"


def test_the_tools_own_commands_work(user_box):
    box = user_box
    for path in ".npm/_cacache/old", "go/pkg/mod/cache/old":
        box.write(box.home / path, "")
    output(box.run("npm cache clean --force && go clean -modcache"))
    assert output(box.run("find ~/.npm ~/go -name old")) == ""


def test_no_other_mount_goes_in_its_name(user_box):
    box = user_box
    box.mkdir(box.home / ".npm/_cacache")
    grant = box.mkdir(box.home / "other/_cacache")
    result = box.run(f"mv ~/.npm ~/aside && mv ~/other ~/.npm && rmdir {CACHE}", "--write", grant)
    assert "busy" in result.stderr and "rmdir" in result.stderr


def test_one_in_a_read_only_folder_does_not_uncover_the_hosts(user_box):
    box = user_box
    box.write(box.home / ".npm/_cacache/private", "CANARY")
    box.denied(f"cat {CACHE}/private || {{ rmdir {CACHE}; cat {CACHE}/private; }}",
               "--read", box.home / ".npm", "--hide", box.home / ".npm/_cacache/private")
