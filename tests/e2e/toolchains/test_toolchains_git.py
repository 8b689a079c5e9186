"""A day's work with git gives the same output and the same repository under berm as without."""
import pytest

from harness.twins import Step, compare
from workstation import accounts

FILES = {"src/price.txt": "250\n", "src/deep/tax.txt": "20\n", "README": "shop\n", ".gitignore": "/trees\n"}
# An index holds inode numbers and times. A new time alone does not land on an object or an index.
# A local clone copies its objects where it would link them, and git gives copies another mode.
LEEWAY = {"varies": ["*.git/*index"], "restamped": ["*.git/*index", "*.git/*objects/*"],
          "scratch": ["trees/clone/.git/objects/*", ".git/modules/*/objects/*"]}
SOUND = Step("git fsck --no-dangling; git status --short --branch; git log --all --graph --stat", native=True)


def start(box):
    box.git_init()
    box.host("git branch -M main; for n in 1 2 3 4 5 6; do echo $n > count; git add count; git commit -qm $n; done",
             check=True)


@pytest.mark.parametrize("account", [accounts.DEV, accounts.ADMIN], ids=["user", "root"])
def test_branches_a_rebase_that_stops_and_a_stash(account):
    if account is accounts.ADMIN and not accounts.has_real_root():
        pytest.skip("needs a test host started by root")
    compare(FILES, [
        Step("git switch -c cheap; echo 100 > src/price.txt; git commit -am Cheap; git mv src lib; git commit -m Move"),
        Step("git switch main; echo 900 > src/price.txt; git commit -am Dear; git tag -am One v1"),
        Step("git switch cheap; git rebase main", "CONFLICT", code=1),
        Step("echo 500 > src/price.txt", native=True),
        Step("git add -u; GIT_EDITOR=true git rebase --continue", "Successfully rebased"),
        Step("echo more >> README; touch new; git stash -u"),
        Step("GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -i main", "Successfully rebased"),
        Step("git switch main; git merge --no-ff -m Merge cheap; git stash pop; git clean -fd", "Removing new"),
        Step("git commit -am More; git revert --no-edit HEAD; git cherry-pick HEAD~; git branch -d cheap"),
        SOUND,
    ], start, account=account, **LEEWAY)


def test_bisect_and_gc():
    compare(FILES, [
        Step("git bisect start HEAD HEAD~5"),
        Step("git bisect run sh -c 'test $(cat count) -lt 4'", "is the first bad commit"),
        Step("git bisect reset; git -c pack.threads=1 gc --prune=now; git count-objects", "0 objects"),
        Step("git commit --allow-empty -m Later; git -c pack.threads=1 repack -ad; git commit-graph write --reachable"),
        SOUND,
    ], start, **LEEWAY)


def test_worktrees():
    compare(FILES, [
        Step("git worktree add trees/fix; cd trees/fix; echo fixed > README; git commit -am Fix"),
        Step("git -C trees/fix status", "On branch fix", native=True),
        Step("git merge fix; git worktree list; git worktree remove trees/fix; git worktree add trees/next"),
        SOUND,
    ], start, **LEEWAY)


def test_a_local_clone_and_a_copy_by_hard_links():
    compare(FILES, [
        Step("git clone . trees/clone; git -C trees/clone fsck"),
        Step("cp -al .git trees/copy; rm -rf trees/copy"),
        SOUND,
    ], start, **LEEWAY)


def test_a_remote_and_a_submodule():
    def prepare(box):
        start(box)
        box.host("git config --global protocol.file.allow always; "
                 "git clone -q --bare . trees/origin.git", check=True)

    compare(FILES, [
        Step("git remote add origin $PWD/trees/origin.git; git fetch; git switch -c new; git push -u origin new"),
        Step("git submodule add $PWD/trees/origin.git vendor/lib; git commit -m Vendor"),
        Step("cd vendor/lib; echo 7 > count; git commit -am Seven; git push; cd ../..; git commit -am Update"),
        Step("git submodule deinit vendor/lib"),
        Step("git submodule update --init; git pull --rebase origin main; cat vendor/lib/count", "7"),
        Step("git submodule status; git -C vendor/lib fsck; git -C vendor/lib status", "nothing to", native=True),
        SOUND,
    ], prepare, **LEEWAY)
