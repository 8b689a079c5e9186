"""git's index and refs land together, under its own locks, and a redacted config keeps its token."""
import re

from harness.checks import output
from harness.trees import waiting_run

COMMIT = "echo theirs > theirs; git add theirs; git commit -qm theirs"
TOKEN_URL = "https://user:CANARY-token@forge.test/a.git"


def subjects(box, ref="HEAD"):
    return output(box.host(f"git log --format=%s {ref}")).split("\n")[:-2]


def is_sound(box):
    return box.host("git fsck --no-dangling && ! find .git -name '*.lock' | grep .").returncode == 0


def test_a_commit_lands_and_can_be_undone(box):
    box.git_init()
    assert box.run(COMMIT).stderr == ""
    commit = output(box.host("git rev-parse HEAD"))
    assert subjects(box) == ["theirs"] and output(box.host("git status --short")) == "" and is_sound(box)
    output(box.berm("undo"))
    assert subjects(box) == [] and output(box.host("git status --short")) == "" and is_sound(box)
    assert output(box.host(f"git cat-file -t {commit}")) == "commit\n"


def test_index_and_refs_are_held_together_and_the_commits_can_be_fetched(box):
    box.git_init()
    with waiting_run(box, f"git checkout -qb side; {COMMIT}") as finish:
        box.host("echo mine > mine; git add mine", check=True)
        result = finish()
    assert ".git index and refs" in result.stderr
    assert output(box.host("git branch; git status --short")) == "* main\nA  mine\n?? theirs\n"
    box.host(re.search("git fetch .*", result.stderr)[0], check=True)
    assert subjects(box, "--glob=refs/berm") == ["theirs"] and is_sound(box)


def test_commits_of_a_held_run_can_be_fetched(user_box):
    user_box.git_init()
    user_box.run(COMMIT, "--hold")
    user_box.host(re.search("git fetch .*", user_box.berm("diff", "--stat").stderr)[0], check=True)
    assert subjects(user_box, "--glob=refs/berm") == ["theirs"] and subjects(user_box) == []


def test_git_status_on_either_side_is_no_conflict(box):
    box.write("file", "x\n")
    box.git_init()
    refresh = "touch -d 2001-01-01 file; git status >/dev/null"
    with waiting_run(box, COMMIT) as finish:
        box.host(refresh, check=True)
        assert finish().stderr == ""
    box.host("touch file", check=True)
    with waiting_run(box, "git status >/dev/null") as finish:
        box.host("echo y > file; git commit -qam mine", check=True)
        assert finish().stderr == ""
    assert subjects(box) == ["mine", "theirs"] and output(box.host("git status --short")) == ""


def test_gits_own_lock_is_respected(user_box):
    box = user_box
    box.git_init()
    with waiting_run(box, COMMIT) as finish:
        lock = box.write(".git/index.lock", "")
        assert "git holds a lock" in finish().stderr
    assert subjects(box) == [] and lock.exists()
    lock.unlink()
    output(box.berm("apply"))
    assert subjects(box) == ["theirs"] and is_sound(box)


def test_a_lock_left_inside_does_not_land(user_box):
    user_box.git_init()
    assert output(user_box.run("touch .git/index.lock && ls .git/index.lock")) and is_sound(user_box)


def test_applying_one_ref_brings_the_index_and_the_objects(user_box):
    user_box.git_init()
    user_box.run(COMMIT, "--hold")
    output(user_box.berm("apply", ".git/refs/heads/main"))
    assert output(user_box.host("git status --short")) == " D theirs\n" and is_sound(user_box)


def test_a_conflict_keeps_the_objects_that_gc_removed(user_box):
    box = user_box
    box.git_init()
    box.host("git checkout -qb old; echo x > x; git add x; git commit -qm old; git checkout -q main", check=True)
    with waiting_run(box, "git branch -qD old; git reflog expire --expire=now --all; git gc -q --prune=now") as finish:
        box.host("git checkout -q old; git commit -q --allow-empty -m mine", check=True)
        assert "conflict" in finish().stderr
    assert subjects(box) == ["mine", "old"] and is_sound(box)


def test_harmless_edits_to_a_redacted_config_land(box):
    box.git_init()
    box.host(f"git remote add origin {TOKEN_URL}", check=True)
    result = box.denied("git config user.name Other && git remote add second https://b.test/b.git; cat .git/config")
    assert "held" not in result.stderr
    assert output(box.host("git config user.name; git remote get-url origin")) == f"Other\n{TOKEN_URL}\n"
    assert "CANARY" not in output(box.berm("diff", "--landed"))
    assert "held 1" in box.run("git config core.fsmonitor ./tool").stderr
    assert box.host("git config core.fsmonitor").returncode == 1


def test_a_linked_worktrees_git_folder_is_gated_too(box):
    box.git_init("../main")
    box.host(f"git worktree add -q -b side {box.ws}", cwd="../main", check=True)
    result = box.run(f"{COMMIT}; touch $(git rev-parse --git-common-dir)/hooks/post-merge")
    assert "hooks/post-merge" in result.stderr and not (box.home / "main/.git/hooks/post-merge").exists()
    assert subjects(box) == ["theirs"]
