"""A run is a transaction: what lands, what waits, and the commands that settle it."""
import signal

import pytest

from harness.checks import output, refused
from harness.terminal import wait_until
from harness.trees import small_disk, timeless, tree, waiting_id, waiting_run

HOOK = "echo 'echo hi' > .git/hooks/pre-commit"


def text(box, path):
    return (box.ws / path).read_text()


def test_changes_land_at_exit_whatever_the_status(box):
    box.write("old", "old\n")
    with waiting_run(box, "echo new > new; rm old; trap 'exit 3' EXIT") as finish:
        assert sorted(tree(box)) == [".", "./old"]
        result = finish()
    assert (result.returncode, result.stderr) == (3, "")
    assert sorted(tree(box)) == [".", "./new"]
    assert (box.ws / "new").stat().st_uid == box.ws.stat().st_uid


def test_a_folder_made_again_loses_its_old_files(box):
    for name in ("d/old", "d/sub/old", "d/both"):
        box.write(name, "old\n")
    output(box.run("rm -r d; mkdir -p d/sub; echo new > d/both"))
    assert sorted(tree(box)) == [".", "./d", "./d/both", "./d/sub"] and text(box, "d/both") == "new\n"


def test_new_files_are_moved_not_copied(user_box):
    inode = output(user_box.run("mkdir d; echo x > d/f; stat -c %i d/f"))
    assert (user_box.ws / "d/f").stat().st_ino == int(inode)


def test_berm_adds_nothing_to_git_status(box):
    box.write("file", "x\n")
    box.git_init()
    box.write(".env", "A=CANARY\n")
    before = tree(box)
    assert output(box.run("git status --short")) == ""
    with waiting_run(box, "echo y > file; touch new") as finish:
        assert tree(box) == before
        finish.process.kill()
        finish.process.wait()
    output(box.run("true"))
    assert tree(box) == before


def test_a_trigger_is_held_with_one_short_message(box):
    box.git_init()
    result = box.run(f"touch a b; {HOOK}")
    first, named, next_step = result.stderr.splitlines()
    assert first == "berm: applied 2 changes, held 1 that would run outside the sandbox"
    assert named.split()[0] == ".git/hooks/pre-commit" and f"berm apply {waiting_id(result)}" in next_step
    assert not (box.ws / ".git/hooks/pre-commit").exists()
    applied = box.berm("apply")
    assert applied.returncode == 0 and ".git/hooks/pre-commit" in applied.stderr and "chose" in applied.stderr
    assert text(box, ".git/hooks/pre-commit") == "echo hi\n"


def test_fail_on_held_fails_a_job(user_box):
    user_box.git_init()
    assert user_box.run("touch a", "--fail-on", "held").returncode == 0
    assert user_box.run(HOOK, "--fail-on", "held").returncode == 123
    assert user_box.run(f"{HOOK}; exit 7", "--fail-on", "held").returncode == 7


def test_a_held_file_does_not_hold_its_folder(user_box):
    for name in ("anew/.envrc", "anew/other"):
        user_box.write(name, "old\n")
    user_box.git_init()
    result = user_box.run("rm -r anew; mkdir -p anew new/deep; touch anew/file new/deep/.envrc new/deep/file")
    assert sorted(timeless(tree(user_box), without="/.git")) == [
        ".", "./anew", "./anew/.envrc", "./anew/file", "./new", "./new/deep", "./new/deep/file"]
    output(user_box.berm("apply", waiting_id(result)))
    assert sorted(timeless(tree(user_box), without="/.git")) == [
        ".", "./anew", "./anew/file", "./new", "./new/deep", "./new/deep/.envrc", "./new/deep/file"]


def test_locked_folders_hide_nothing_from_the_gate(user_box):
    result = user_box.run("mkdir -p a/b; touch a/b/.envrc a/b/file; chmod 0 a/b/file a/b a")
    assert "a/b/.envrc" in result.stderr and (user_box.ws / "a").stat().st_mode & 0o777 == 0
    assert output(user_box.host("chmod -R u+rwX a 2>/dev/null; chmod u+rwx a/b; ls -A a/b")) == "file\n"


def test_a_tree_too_deep_to_check_is_held(user_box):
    result = user_box.run("touch file; for i in $(seq 230); do mkdir d; cd d; done; touch .envrc")
    assert "too deep" in result.stderr and (user_box.ws / "file").exists()
    assert output(user_box.host("find . -name .envrc")) == ""
    output(user_box.berm("apply"))
    assert output(user_box.host("find . -name .envrc")) != ""


@pytest.mark.parametrize("attempt", ["echo A=1 > .env", "rm .env", "echo A=1 > x; mv x .env", "rm -r ../sub",
                                     "cd ..; rm -r sub; touch sub", "cd ..; rm -r sub; mkdir sub; touch sub/.env",
                                     "echo x >> .npmrc"])
def test_a_stand_in_never_overwrites_the_real_file(box, attempt):
    box.write("sub/.env", "A=CANARY\n")
    box.write("sub/.npmrc", "//r.test/:_authToken=CANARY\n")
    real = {path: entry for path, entry in tree(box).items() if "/." in path}
    result = box.run(f"cd sub; {attempt}")
    assert result.returncode == 0 and "held" in result.stderr
    assert "CANARY" not in output(box.berm("diff"))
    assert box.berm("apply", "--force").returncode == 1
    assert real.items() <= tree(box).items()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGHUP])
def test_a_killed_or_hung_up_run_lands_nothing_and_loses_nothing(box, how):
    with waiting_run(box, "trap 'exit 0' HUP; echo work > file") as finish:
        finish.process.send_signal(how)
        finish.process.wait()
    assert not (box.ws / "file").exists()
    wait_until(lambda: "+work" in box.berm("diff").stdout, "the run's changes")
    output(box.berm("apply"))
    assert text(box, "file") == "work\n"


def test_a_run_stopped_at_a_limit_lands_nothing(user_box):
    result = user_box.run("echo work > file; sleep 60", "--timeout", "1s")
    assert result.returncode == 124 and "held 1 change" in result.stderr and not (user_box.ws / "file").exists()
    output(user_box.berm("apply", waiting_id(result)))
    assert text(user_box, "file") == "work\n"


@pytest.mark.parametrize("inside, outside, kept", [
    ("echo theirs > d/f", "echo mine > d/f", "mine\n"),
    ("echo theirs > d/f", "echo mine > x; touch -d 2001-01-01 x; mv x d/f", "mine\n"),
    ("rm d/f", "echo mine > d/f", "mine\n"),
    ("rm -r d", "echo mine > d/f", "mine\n"),
    ("rm -r d; mkdir d; echo theirs > d/f", "echo mine > d/f", "mine\n"),
    ("echo theirs >> d/f", "rm d/f", None),
])
def test_a_conflict_keeps_both_versions(box, inside, outside, kept):
    path = box.write("d/f", "first\n")
    with waiting_run(box, f"{inside}; touch other") as finish:
        box.host(outside, check=True)
        result = finish()
    assert "in conflict with yours" in result.stderr and "d/f" in result.stderr and (box.ws / "other").exists()
    assert box.berm("apply").returncode == 1
    assert (path.read_text() if path.exists() else None) == kept
    output(box.berm("apply", "--force"))
    assert path.exists() == ("theirs" in inside) and (not path.exists() or "theirs" in path.read_text())
    output(box.berm("undo"))
    assert (path.read_text() if path.exists() else None) == kept


def test_what_the_user_did_elsewhere_is_no_conflict(user_box):
    for name in ("d/same", "d/opened", "d/theirs"):
        user_box.write(name, "first\n")
    with waiting_run(user_box, "echo second | tee d/same > d/theirs; : <> d/opened") as finish:
        user_box.host("echo second > d/same; touch d/mine; chmod 750 d", check=True)
        assert finish().stderr == ""
    assert (user_box.ws / "d/mine").exists() and (user_box.ws / "d").stat().st_mode & 0o777 == 0o750


def test_a_folder_that_the_user_closed_and_then_added_to_is_not_opened_again(user_box):
    for name in ("users/f", "commands/f"):
        user_box.write(name, "first\n")
    with waiting_run(user_box, "echo second > users/f; chmod 700 commands") as finish:
        user_box.host("chmod 700 users; touch users/mine commands/mine", check=True)
        assert finish().stderr == ""
    assert [(user_box.ws / name).stat().st_mode & 0o777 for name in ("users", "commands")] == [0o700, 0o700]


def test_a_link_put_in_a_folders_place_is_not_followed(user_box):
    user_box.write("d/f", "first\n")
    outside = user_box.mkdir("../outside")
    run = waiting_id(user_box.run("echo theirs > d/f", "--hold"))
    user_box.host(f"rm -r d; ln -s {outside} d", check=True)
    assert user_box.berm("apply", run).returncode == 1
    output(user_box.berm("apply", run, "--force"))
    assert not list(outside.iterdir()) and text(user_box, "d/f") == "theirs\n"


def test_parallel_runs_all_land(box):
    box.write("d/shared", "first\n")
    results = box.host("for i in $(seq 12); do berm run -- sh -c \"mkdir -p new; echo $i | tee d/$i > new/$i\" & done;"
                       "wait")
    assert results.stderr == ""
    assert all(text(box, f"{folder}/{number}") == f"{number}\n" for number in range(1, 13) for folder in ("d", "new"))
    with waiting_run(box, "echo one > d/shared") as first, waiting_run(box, "echo two > d/shared") as second:
        assert first().stderr == "" and "conflict" in second().stderr
    assert text(box, "d/shared") == "one\n" and "+two" in output(box.berm("diff"))


def test_without_an_id_it_asks_when_the_choice_matters(user_box):
    box = user_box
    first = waiting_id(box.run("echo 1 > a", "--hold"))
    second = waiting_id(box.run("echo 2 > b", "--hold"))
    assert f"chose {second}" in box.berm("diff").stderr
    third = waiting_id(box.run("echo 3 > a", "--hold"))
    for command in ("diff", "apply", "discard"):
        asked = box.berm(command)
        assert asked.returncode == 125 and first in asked.stderr and third in asked.stderr
    output(box.berm("discard", third[:4]))
    with waiting_run(box, "touch c") as finish:
        assert "still running" in box.berm("apply").stderr and not (box.ws / "b").exists()
        output(box.berm("apply", second))
        finish()
    assert "no changes of a run or session called 'ffff0000'" in box.berm("apply", "ffff0000").stderr


def test_apply_by_path_leaves_the_rest(user_box):
    run = waiting_id(user_box.run("mkdir -p a/b c; touch a/b/1 a/2 c/3", "--hold"))
    output(user_box.berm("apply", run, "../a/b", cwd=user_box.mkdir("here")))
    assert sorted(tree(user_box)) == [".", "./a", "./a/b", "./a/b/1", "./here"]
    slip = user_box.berm("apply", "a/3")
    assert slip.returncode == 1 and "no change to a/3" in slip.stderr


def test_discard_is_recoverable_until_gc(user_box):
    box = user_box
    run = waiting_id(box.run("echo work > file", "--hold"))
    output(box.berm("discard"))
    assert output(box.berm("diff")) == "" and "berm undo" in box.berm("apply", run).stderr
    output(box.berm("undo"))
    output(box.berm("gc", "--all"))
    assert "+work" in output(box.berm("diff"))
    output(box.berm("discard", run))
    assert run in output(box.berm("gc", "--dry-run")) and "+work" in output(box.berm("diff", run))
    output(box.berm("gc"))
    assert box.berm("undo", run).returncode == 125 and not (box.ws / "file").exists()


def test_undo_walks_back_and_spares_later_edits(user_box):
    box = user_box
    box.write("f", "0\n")
    for number in (1, 2):
        output(box.run(f"echo {number} > f; mkdir -p d; echo {number} > d/{number}"))
    assert "-1\n+2\n" in output(box.berm("diff", "--landed"))
    output(box.berm("undo"))
    assert text(box, "f") == "1\n"
    box.write("d/mine", "mine\n")
    result = box.berm("undo")
    assert result.returncode == 1 and "d/mine" in result.stderr
    assert sorted(tree(box)) == [".", "./d", "./d/mine", "./f"] and text(box, "f") == "0\n"


def test_history_is_bounded_and_waiting_changes_are_not(user_box):
    run = waiting_id(user_box.run("touch held", "--hold"))
    output(user_box.host("for i in $(seq 24); do berm run -- sh -c \"echo $i > f\"; done"))
    listing = output(user_box.berm("gc", "--dry-run"))
    assert listing.count("for undo") == 20 and run in listing


def test_diff_is_a_patch_that_git_applies(user_box):
    box = user_box
    box.write("long", "".join(f"line {number}\n" for number in range(200)))
    box.write("gone", "x\n")
    box.write("tail", "no newline")
    edit = ("sed -i -e 3d -e '9s/$/!/' -e '100a new' -e '$d' long; rm gone; printf ' more' >> tail; chmod +x tail;"
            "mkdir d; echo new > d/new; ln -s long link")
    box.host("cp -r . ../copy", check=True)
    box.run(edit, "--hold")
    patch = output(box.berm("diff"))
    assert "\x1b" not in patch and "\x1b[32m+new" in output(box.berm("diff", "--color", "always"))
    assert "long" in (stat := output(box.berm("diff", "--stat"))) and "5 changed" in stat
    assert "long" not in output(box.berm("diff", "d"))
    box.host("git apply", cwd="../copy", input=patch, check=True)
    output(box.berm("apply"))
    assert timeless(tree(box, cwd="../copy")) == timeless(tree(box))


def test_diff_lets_nothing_steer_the_terminal_or_hide(user_box):
    result = user_box.run(r"""printf 'ok\rbad\033[2K\342\200\256\n' > "$(printf 'a\033b\nc')";"""
                          r"printf '\0\nrun-me\n' > .envrc; printf '\0\nimage\n' > data", "--hold")
    for flags in ((), ("--stat",)):
        shown = output(user_box.berm("diff", *flags, text=False)) + result.stderr.encode()
        assert not set(shown) & set(b"\r\x1b\0\xe2") and b"\nc" not in shown
    patch = output(user_box.berm("diff"))
    assert "+run-me" in patch and "# held: .envrc" in patch and "image" not in patch


def test_diff_does_not_print_a_granted_secret(user_box):
    result = user_box.run("echo $TOKEN > leak", "--secret", "TOKEN", env={"TOKEN": "CANARY-token-value"})
    patch = output(user_box.berm("diff", waiting_id(result)))
    assert "leak" in patch and "CANARY" not in patch and not (user_box.ws / "leak").exists()


def test_odd_paths_work(box):
    workspace = box.mkdir("../a:b, c\\d")
    state = box.mkdir("../st:a,te x")
    output(box.run("echo x > file", cwd=workspace, env={"XDG_STATE_HOME": state}))
    assert (workspace / "file").read_text() == "x\n"


def test_a_mount_below_the_workspace_is_named(box):
    with small_disk(box, "volume") as point:
        refused(box, says=[str(point), "--live"])
        output(box.run("touch volume/file", "--live"))
        assert (point / "file").exists()


def test_state_on_an_overlay_is_named(user_box):
    lower, upper, work, state = (user_box.mkdir(f"../{name}") for name in ("lower", "upper", "work", "state"))
    result = user_box.host(["unshare", "-Urm", "sh", "-c",
                            f"mount -t overlay -o lowerdir={lower},upperdir={upper},workdir={work},userxattr x {state}"
                            " && berm run -- echo ran"], env={"XDG_STATE_HOME": state})
    assert result.returncode == 125 and "is on an overlay" in result.stderr and "XDG_STATE_HOME" in result.stderr


def test_a_grant_around_the_workspace_does_not_open_the_gate(box):
    workspace = box.mkdir("inner")
    result = box.run("touch .envrc ../plain", "--workspace", ".", "--write", "..", cwd=workspace)
    assert (box.ws / "plain").exists() and not (workspace / ".envrc").exists() and "held 1" in result.stderr
