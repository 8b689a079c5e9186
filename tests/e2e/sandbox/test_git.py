"""Worktrees and submodules work, and a .git file chooses nothing."""
import pytest

from harness.checks import output

COMMIT = "echo change > new && git add new && git commit -qm inside && git status -s"
TOKEN_URL = "https://dev:CANARY-remote@forge.test/a.git"


@pytest.fixture
def submodule(box):
    box.write("../library/file", "")
    box.git_init("../library")
    box.write("private.txt", "CANARY-superproject\n")
    box.git_init()
    box.host(f"git -c protocol.file.allow=always submodule -q add {box.home}/library libs/one", check=True)
    return box.ws / "libs/one"


def test_a_linked_worktree_commits(box):
    box.git_init()
    box.write("untracked.txt", "CANARY-main-checkout\n")
    box.host(f"git worktree add -q ../topic && git remote add origin {TOKEN_URL}", check=True)
    assert output(box.run(COMMIT, cwd="../topic")) == ""
    assert output(box.host("git log -1 --format=%s topic")) == "inside\n"
    box.denied("cat ../project/untracked.txt; git remote -v", cwd="../topic")


def test_a_worktree_of_a_bare_repository_commits(box):
    box.git_init()
    box.host("git clone -q --bare . ../repo/.bare && git -C ../repo/.bare worktree add -q ../main main", check=True)
    assert output(box.run(COMMIT, cwd="../repo/main")) == ""


@pytest.mark.parametrize("cwd", [".", "../one"])
def test_git_does_not_prune_worktrees_that_it_cannot_see(box, cwd):
    box.git_init()
    box.host("git worktree add -q ../one && git worktree add -q ../two", check=True)
    box.write("../two/private.txt", "CANARY-worktree\n")
    output(box.run("git worktree prune && git gc -q", cwd=cwd))
    assert output(box.host("git branch --show-current", cwd="../two")) == "two\n"
    box.denied("cat ../two/private.txt", cwd=cwd)


def test_a_submodule_commits(box, submodule):
    assert output(box.run(COMMIT, cwd=submodule)) == ""
    bump = "git add libs/one && git commit -qm bump && git -C libs/one log -1 --format=%s"
    assert output(box.run(bump)) == "inside\n"
    box.denied("cat ../../private.txt", cwd=submodule)


def test_a_submodules_token_stays_out(box, submodule):
    box.host(f"git remote set-url origin {TOKEN_URL}", cwd=submodule, check=True)
    box.denied("git remote -v", cwd=submodule)
    output(box.run("touch .git/modules/HEAD .git/modules/libs/HEAD; rm libs/one/.git"))
    box.denied("cat .git/modules/libs/one/config")


def test_removing_dot_git_does_not_widen_the_next_run(box, submodule):
    box.run("rm .git || mv .git old", cwd=submodule)
    box.denied("cat ../../private.txt", cwd=submodule)


@pytest.mark.parametrize("target", [
    "../Documents", "../.ssh", "..", "/", "../other/.git", "../other/.git/worktrees/theirs", "forged",
])
@pytest.mark.parametrize("as_link", [False, True])
def test_a_dot_git_file_mounts_no_unrelated_folder(user_box, target, as_link):
    box = user_box
    box.git_init("../other")
    box.host("git worktree add -q ../theirs && git config user.note CANARY-other", cwd="../other", check=True)
    box.write("forged/HEAD", "ref: refs/heads/main\n")
    box.write("forged/gitdir", f"{box.ws}/.git\n")
    box.write("forged/commondir", f"{box.home}/other/.git\n")
    if as_link:
        box.link(".git", target)
    else:
        box.write(".git", f"gitdir: {target}\n")
    box.denied("cat ~/Documents/* ~/.ssh/* ~/other/.git/config")


def test_a_forged_git_folder_does_not_bring_the_outer_project_in(box):
    box.git_init()
    box.write(".env", "A=CANARY\n")
    output(box.host(f"mkdir -p sub objects worktrees/x; touch HEAD; echo {box.ws}/sub/.git > worktrees/x/gitdir;"
                    "echo 'gitdir: ../worktrees/x' > sub/.git"))
    box.denied("cat ../.env; ls ../HEAD && echo CANARY", cwd="sub")


def test_a_separate_git_folder_works_with_the_grant_that_berm_names(box):
    box.write(".env.test", "tracked\n")
    box.host(f"git init -q --separate-git-dir ../sep.git && git add -A && git remote add origin {TOKEN_URL}",
             check=True)
    assert f"--write {box.home}/sep.git" in box.run("true").stderr
    result = box.denied(f"{COMMIT}; git remote -v; cat .env.test", "--write", "../sep.git")
    assert "left out" not in result.stderr and result.stdout.endswith("tracked\n")
    assert output(box.host("git log -1 --format=%s")) == "inside\n"


def test_borrowed_objects_are_named_not_granted(box):
    box.git_init("../origin")
    box.host("git clone -q --shared ../origin .", check=True)
    objects = box.home / "origin/.git/objects"
    result = box.run("git log")
    assert result.returncode != 0 and f"--read {objects}" in result.stderr
    assert output(box.run("git log --format=%s", "--read", objects)) == "First commit\n"
