"""git's folders, settings, commits and objects carry no trigger past the gate, and everyday git holds nothing."""
import hashlib
import os
import zlib
from pathlib import Path

import pytest

from harness.checks import output, system_file
from harness.gate import commit, git_state, holds, holds_git, lands

HOOK = "#!/bin/sh\n./tools/check\n"
TOKEN_URL = "https://dev:CANARY-remote@forge.test/a.git"
# Sets $c to a commit that adds a trigger, and touches neither the index nor the work tree.
PLANT = """
    export GIT_INDEX_FILE=/tmp/index; git read-tree HEAD
    git update-index --add --cacheinfo 100644,$(echo new | git hash-object -w --stdin),.mcp.json
    c=$(git commit-tree -p HEAD -m Planted $(git write-tree)); unset GIT_INDEX_FILE
"""


def furnish(box):
    """Triggers of several kinds, which differ on the branch `topic`."""
    box.git_init()
    commit(box, {".envrc": "A=1\n", ".husky/pre-commit": HOOK, "tools/check": "#!/bin/sh\n", "src/a": "a\n",
                 ".github/workflows/ci.yml": "one\n", ".gitignore": "ordinary\n"})
    box.host("git checkout -qb topic && git rm -q .envrc && ln -s ../tools src/tools", check=True)
    commit(box, {".vscode/tasks.json": "{}", "tools/check": "#!/bin/sh\n# two\n", ".github/workflows/ci.yml": "two\n"})
    box.host("git checkout -q main", check=True)
    commit(box, {"src/b": "b\n"})
    return box


@pytest.fixture
def repo(user_box):
    return furnish(user_box)


@pytest.fixture
def upstream(repo):
    """A remote, outside the workspace, that is one commit with a trigger ahead."""
    repo.host("git clone -q . ../upstream && git remote add origin ../upstream && git fetch -q", check=True)
    commit(repo, {".mcp.json": "{}"}, cwd="../upstream")
    repo.host("git tag -am Release v1", cwd="../upstream", check=True)
    return ["--read", repo.home / "upstream"]


def test_commits_and_branch_switches_hold_nothing(box):
    furnish(box)
    box.write(".envrc", "A=edited by the user\n")
    lands(box, "echo more >> src/a && git commit -qam Both")
    lands(box, "git checkout -q topic")
    assert (box.ws / ".vscode/tasks.json").exists() and not (box.ws / ".envrc").exists()
    lands(box, "git checkout -q main")
    assert output(box.host("git status -s; git log -1 --format=%s; cat .envrc")) == "Both\nA=edited by the user\n"


@pytest.mark.parametrize("steps", [
    ["git checkout -q topic && git rebase -q main", "git checkout -q main && git merge -q topic"],
    ["git merge -q --no-commit topic", "git commit -qm Merge", "git reset -q --hard HEAD~"],
    ["git cherry-pick topic", "git commit -q --amend -m Again", "git tag -am One v1"],
    ["git checkout -q topic; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qir main", "git rebase --continue"],
    ["git checkout -qb side HEAD~; echo c > src/b; git add src; git commit -qm C; ! git cherry-pick main topic",
     "git add src; GIT_EDITOR=true git cherry-pick --continue"],
    ["echo c > src/c; git add src; git commit -qm C; git gc -q", "git repack -qad --write-midx",
     "git gc -q --prune=now",
     "rm .git/objects/info/commit-graph; git commit-graph write --reachable --split", "git checkout -q topic"],
    ["git worktree add -q inner topic", "cd inner; touch new; git add new; git commit -qm New",
     "git worktree remove inner", "git worktree add -q /tmp/gone topic", "git worktree prune"],
    ["git update-index --split-index --index-version 4", "git checkout -q topic", "git rm -q src/a",
     "git -c index.threads=2 update-index --no-split-index"],
    ["git sparse-checkout set --sparse-index .husky .github .vscode tools", "git checkout -q topic"],
    ["git config user.name Agent; git remote add up git@forge.test:a.git; git branch config",
     "git branch -m config hooks",
     "git init -q fresh; cd fresh; touch a; git add a; git commit -qm A", "rm -rf fresh"],
], ids=["rebase", "merge", "pick", "stopped", "conflict", "gc", "worktree", "split", "sparse", "config"])
def test_everyday_git_holds_nothing(repo, steps):
    for step in steps:
        lands(repo, ["sh", "-ec", step])
    output(repo.host("git fsck"))


def test_the_users_own_trigger_can_be_stashed_and_committed(repo):
    repo.write(".envrc", "A=mine\n")
    lands(repo, "git stash -q")
    assert (repo.ws / ".envrc").read_text() == "A=1\n"
    lands(repo, "git stash pop -q")
    assert (repo.ws / ".envrc").read_text() == "A=mine\n"
    repo.host("echo A=staged > .envrc && git add .envrc && echo A=later > .envrc", check=True)
    lands(repo, "git commit -qm Staged")


def test_submodules_hold_nothing(repo):
    repo.write("../library/file", "")
    repo.git_init("../library")
    for step in ["git -c protocol.file.allow=always submodule -q add ../library libs/one; git commit -qm Add",
                 "cd libs/one; touch new; git add new; git commit -qm New; cd ../..; git commit -qam Bump",
                 "git submodule -q deinit libs/one", "git submodule -q update --init"]:
        lands(repo, ["sh", "-ec", step], "--read", "../library")
    holds(repo, "rm .git/modules/libs/one/HEAD", ".git/modules/libs/one/HEAD")
    holds(repo, "git config -f .git/modules/libs/one/config core.worktree ../../../../tools", says="core.worktree")
    holds_git(repo, f"cd libs/one; {PLANT} git branch planted $c", repo="libs/one")


@pytest.mark.parametrize("option", ["--depth 1", "--shared", "--filter=blob:none"])
def test_a_clone_that_lacks_objects_commits(repo, option):
    source = "." if option == "--shared" else f"file://{repo.ws}"
    repo.host(f"git config uploadpack.allowFilter true && git clone -q {option} {source} ../thin", check=True)
    flags = ["--read", repo.ws]
    lands(repo, "echo more >> src/a && git commit -qam More", *flags, "--secret", "GITHUB_TOKEN", cwd="../thin")
    result = repo.run(f"{PLANT} git branch planted $c", *flags, cwd="../thin")
    assert "a commit carries .mcp.json" in result.stderr


def test_a_sha256_repository_is_read(user_box):
    user_box.host("git init -q --object-format=sha256 && git commit -q --allow-empty -m First", check=True)
    lands(user_box, "touch a && git add a && git commit -qm A && git gc -q")
    holds_git(user_box, f"{PLANT} git branch planted $c", says=".mcp.json")


@pytest.mark.parametrize("cmd, says", [
    ("echo x > .mcp.json; git add .mcp.json; rm .mcp.json", "the index carries .mcp.json"),
    ("echo x >> .envrc; git commit -qam X; git checkout -q HEAD~ .envrc; git commit -qm Y", "a commit carries .envrc"),
    ("echo x >> .envrc; git stash -q", ".envrc"),
    ("echo x > .mcp.json; git stash -qu; echo x > src/a; git stash -q", ".mcp.json"),
    ("echo x >> tools/check; git commit -qam X", "tools/check"),
    ("git rm -q .husky/pre-commit; git commit -qm X", "deletes .husky/pre-commit"),
    ("ln -s ../../.ssh src/keys; git add src; rm src/keys; git commit -qm X", "src/keys"),
    ("git merge -q --no-commit topic; echo x > .mcp.json; git add .; git commit -qm X; git rm -qf .mcp.json", ".mcp"),
    (f"{PLANT} git tag -am X v1 $c", ".mcp.json"),
    (f"{PLANT} echo $c > .git/MERGE_HEAD", ".mcp.json"),
    (f"{PLANT} git branch planted $c; git pack-refs --all; rm -r .git/logs/refs/heads/planted", ".mcp.json"),
    (f"{PLANT} git update-ref refs/remotes/o/x $c; echo ref: refs/remotes/o/x > .git/refs/heads/main", ".mcp.json"),
    (f"{PLANT} mkdir -p .git/worktrees/w/refs; echo $c > .git/worktrees/w/refs/later", ".mcp.json"),
    (f"{PLANT} git replace HEAD $c", "refs/replace"),
    (f"{PLANT} git branch planted $c; echo $c $c > .git/info/grafts; echo $c > .git/shallow", ".mcp.json"),
    (f"{PLANT} mkdir .git/sequencer; echo pick $(git rev-parse --short $c) > .git/sequencer/todo", ".mcp.json"),
    ("GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi --exec true HEAD~", "has a command to run"),
    ("GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi -s other HEAD~", "names a program"),
    (f"echo {'1' * 40} > .git/refs/heads/later", "could not check"),
    ("git add -N .; echo damage >> .git/index; git branch other", "the index is damaged"),
], ids=["staged", "reverted", "stashed", "older-stash", "script", "deleted", "link", "merge", "tag", "merge-head",
        "packed", "symbolic", "worktree", "replace", "grafts", "todo", "exec", "strategy", "missing", "damaged"])
def test_gits_records_carry_no_trigger(repo, cmd, says):
    holds_git(repo, cmd, says=says)
    assert {"MERGE_HEAD", "sequencer", "rebase-merge"}.isdisjoint(os.listdir(repo.ws / ".git"))


def test_held_commits_are_there_to_look_at_and_to_apply(box):
    furnish(box)
    run = holds_git(box, "echo x > .mcp.json; git add .; git commit -qm Held; git rev-parse HEAD > id")
    assert output(box.host("git log -1 --format=%s $(cat id)")) == "Held\n"
    holds(box, "git checkout -q $(cat id) .mcp.json", ".mcp.json")
    output(box.berm("apply", run))
    assert output(box.host("git log -1 --format=%s; cat .mcp.json")) == "Held\nx\n"


def test_a_linked_worktree_is_gated_too(repo):
    repo.host("git worktree add -q ../linked topic", check=True)
    lands(repo, "git checkout -q --detach main && touch a && git add a && git commit -qm A", cwd="../linked")
    before = git_state(repo, "../linked")
    hook = repo.ws / ".git/hooks/pre-push"
    result = repo.run(f"{PLANT} git reset -q --soft $c; touch {hook}; echo 'gitdir: x' > .git", cwd="../linked")
    assert ".mcp.json" in result.stderr and not hook.exists() and git_state(repo, "../linked") == before


@pytest.mark.parametrize("cmd", [
    "echo $GITHUB_TOKEN > a; git add a; rm a",
    "echo $GITHUB_TOKEN > a; git add a; git commit -qm A; git rm -q a; git commit -qm B; git gc -q",
    "git branch leak $(git commit-tree -p HEAD -m \"A\n\n$GITHUB_TOKEN\" HEAD^{tree})",
], ids=["staged", "packed", "message"])
def test_a_committed_secret_is_held(repo, cmd):
    flags = ["--secret", "GITHUB_TOKEN"]
    lands(repo, "echo plain > b; git add b; git commit -qm B", *flags)
    holds_git(repo, cmd, flags=flags, says="granted secret")


def test_a_fetch_lands_but_vouches_for_nothing(repo, upstream):
    lands(repo, "git fetch -q", *upstream)
    assert output(repo.host("git show origin/main:.mcp.json v1:.mcp.json")) == "{}{}"
    repo.berm("discard", holds_git(repo, "git merge -q origin/main", says=".mcp.json"))
    assert not (repo.ws / ".mcp.json").exists()
    repo.host("git branch accepted origin/main", check=True)
    lands(repo, "git merge -q origin/main")


def test_a_fresh_clone_lands_less_its_triggers_and_vouches_for_nothing(repo, upstream):
    commit(repo, {".gitlab-ci.yml": "script: sh src/a\n"}, cwd="../upstream")
    repo.berm("discard", holds(repo, "git clone -q ../upstream copy", "copy/.envrc", "copy/.mcp.json", flags=upstream))
    assert output(repo.host("git log -1 --format=%s; cat src/a .github/*/*", cwd="copy")) == "More\na\none\n"
    holds(repo, "git -C copy checkout -q .", "copy/.envrc")
    lands(repo, "cd copy && echo more >> src/b && git commit -qm More src")


@pytest.mark.parametrize("setting", [
    "core.hooksPath tools", "core.fsmonitor true", "include.path ../more", "alias.st status",
    "remote.up.url ext::helper", "core.worktree ../..",
])
def test_other_settings_are_held(repo, setting):
    holds(repo, f"git config {setting}", ".git/config", says=setting.split()[0].lower())


def test_the_format_of_refs_cannot_be_switched_in_two_steps(repo):
    lands(repo, "rm .git/config")
    holds(repo, "git config -f .git/config extensions.refStorage reftable", ".git/config")


def test_a_reftable_that_git_cannot_read_is_held(repo):
    repo.write(".git/config", "[core]\nrepositoryFormatVersion = 1\n[extensions]\nrefStorage = reftable\n")
    holds(repo, "mkdir .git/reftable; cd .git/reftable; echo damaged > a.ref; echo a.ref > tables.list",
          ".git/reftable/tables.list", says="could not check the refs")


def test_harmless_edits_of_a_redacted_config_land_and_its_token_stays_put(box):
    box.git_init()
    box.host(f"git remote add origin {TOKEN_URL}", check=True)
    lands(box, "git config user.name Agent && git remote rename origin up && git remote add b https://other.test/b")
    assert output(box.host("git config user.name; git config remote.up.url; git config remote.b.url")).split() == [
        "Agent", TOKEN_URL, "https://other.test/b"]
    holds(box, "git remote set-url up https://other.test/a.git", ".git/config")


def test_any_folder_that_becomes_a_git_folder_is_held(repo):
    holds(repo, "git init -q --bare store", "store")
    lands(repo, "mkdir -p docs/objects docs/refs; echo '[core] pager = x' > docs/config")
    holds(repo, "echo ref: refs/heads/main > docs/HEAD", "docs/HEAD")
    lands(repo, "mkdir -p lib/refs; echo ref: refs/heads/main > lib/HEAD")
    holds(repo, "ln -s ../docs/objects lib/objects", "lib/objects")
    holds(repo, "echo ../docs > lib/commondir", "lib/commondir")
    holds(repo, "echo 'gitdir: ../lib' > src/.git", "src/.git")


def test_a_bare_repository_in_the_workspace_is_gated(repo):
    repo.host("git clone -q --bare . store", check=True)
    lands(repo, "git commit -q --allow-empty -m Empty && git push -q ./store main")
    holds(repo, "touch store/hooks/update; git -C store config core.pager x", "store/hooks/update", "store/config")


def loose(data):
    return zlib.compress(b"blob %d\0" % len(data) + data)


def test_an_object_must_be_what_its_name_says(repo):
    name = hashlib.sha1(b"blob 4\0A=1\n").hexdigest()
    path = f".git/objects/{name[:2]}/{name[2:]}"
    repo.write("other", loose(b"A=2\n"))
    repo.berm("discard", holds(repo, f"cp -f other {path}", says="what their names say"))
    assert output(repo.host("git show :.envrc")) == "A=1\n"
    # A pack of one object, whose index gives it the name of another.
    repo.write("rename.py", "import sys; p, a, b = sys.argv[1:]; d = open(p, 'rb').read()\n"
                            "open(p, 'wb').write(d.replace(bytes.fromhex(a), bytes.fromhex(b)))")
    pack = "b=$(echo A=2 | git hash-object -w --stdin); p=$(echo $b | git pack-objects -q .git/objects/pack/pack)\n"
    for prefix in "pack", "tmp_":
        holds(repo, pack.replace("pack/pack", f"pack/{prefix}") + f"i=.git/objects/pack/{prefix}-$p.idx\n"
              f"chmod u+w $i; python3 rename.py $i $b {name}", says="what their names say")
    assert list((repo.ws / ".git/objects/pack").iterdir()) == []
    lands(repo, pack)
    graph = ".git/objects/info/commit-graph"
    holds(repo, f"git commit-graph write --reachable; chmod u+w {graph}\n"
                f"python3 rename.py {graph} $(git rev-parse main^{{tree}} topic^{{tree}})", says="what their names")
    assert not (repo.ws / graph).exists()


def test_without_a_working_git_commits_are_held_and_the_rest_needs_none(repo):
    with system_file(Path("/usr/local/bin/git"), "#!/bin/sh\nexit 1\n", 0o755):
        repo.write(".envrc", "A=2\n")
        lands(repo, "echo more >> src/a; /usr/bin/git status; /usr/bin/git checkout -q .envrc; /usr/bin/git branch b")
        before = (repo.ws / ".git/refs/heads/main").read_text()
        holds(repo, "/usr/bin/git commit -qam A", ".git/refs/heads/main", says="berm could not check")
    assert output(repo.host("git rev-parse HEAD")) == before


def test_the_gates_git_is_confined(box):
    """This git works only without the home, the workspace and the network, and with limited memory."""
    box.git_init()
    checks = (f"test ! -e {box.ws}", f"test ! -e {box.home}/.gitconfig", "test $(ulimit -d) != unlimited",
              "! curl -sm 5 http://203.0.113.20/")
    with system_file(Path("/usr/local/bin/git"), f'#!/bin/sh\n{" && ".join(checks)} && exec /usr/bin/git "$@"', 0o755):
        assert [box.host(check).returncode for check in checks] == [1] * len(checks)
        lands(box, "touch a && /usr/bin/git add a && /usr/bin/git commit -qm A")


def test_the_repositorys_own_programs_do_not_run_for_the_gate(repo):
    repo.write("../spy", f"#!/bin/sh\ntouch {repo.home}/ran\n", 0o755)
    repo.write("bin/git", f"#!/bin/sh\ntouch {repo.home}/ran\nexec /usr/bin/git \"$@\"\n", 0o755)
    env = {"PATH": f"{repo.ws}/bin:{repo.env['PATH']}"}
    repo.host("git config core.fsmonitor ~/spy && git config diff.external ~/spy", check=True)
    holds(repo, f"{PLANT} git branch planted $c", says=".mcp.json", env=env)
    assert not (repo.home / "ran").exists()
    repo.host("git status", env=env)
    assert (repo.home / "ran").exists()
