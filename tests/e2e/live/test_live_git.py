"""git in a --live run."""
import pytest

from harness.checks import output
from harness.gate import commit
from harness.live import LISTENER_TAKEN, Shell, eventually, held_in, status, waiting
from live.test_live import holds_nothing, live, repo  # noqa: F401

EVERYDAY = """set -e
git init -q; git config user.name Sandy; git init -q --bare /tmp/far; git remote add far /tmp/far
git checkout -q -b topic; git commit -q --allow-empty -m x; git push -q -u far topic
git clone -q -b topic /tmp/far copy; git -C copy remote set-url origin https://other.test/a
git init -q fresh; git -C fresh config user.name Sandy; git worktree add -q side
test "$(git config user.name)" = Sandy
"""


def setting(box, key, cwd="."):
    return box.host(["git", "config", "--local", key], cwd=cwd).stdout.strip()


@pytest.mark.parametrize("wrapper", [(), LISTENER_TAKEN], ids=["heard", "unheard"])
def test_harmless_config_edits_work_and_others_are_held(box, wrapper):
    box.git_init()
    shell = Shell(box, wrapper=wrapper)
    assert shell.run(f"sh <<'END'\n{EVERYDAY}END") == 0, shell.printed
    assert (setting(box, "user.name"), setting(box, "branch.topic.remote")) == ("Sandy", "far")
    shell.run("sleep 1; git config core.fsmonitor ./x; git -C fresh config core.pager ./x")
    assert wrapper or setting(box, "core.fsmonitor") == ""
    eventually(lambda: setting(box, "core.fsmonitor") == setting(box, "core.pager", "fresh") == "")
    run = held_in(shell.end())
    assert setting(box, "user.name") == setting(box, "user.name", "fresh") == "Sandy"
    assert [line.split()[1] for line in sorted(waiting(box, run).splitlines()) if "|" in line] == [
        ".git/config", "fresh/.git/config"]
    output(box.berm("apply", run))
    assert (setting(box, "core.fsmonitor"), setting(box, "user.name")) == ("./x", "Sandy")


def test_a_held_config_gathers_later_edits(repo):  # noqa: F811
    result = live(repo, "git config alias.a '!a'; git config user.name Sandy; git config alias.b '!b'")
    assert [setting(repo, key) for key in ("alias.a", "user.name", "alias.b")] == ["", "Sandy", ""]
    output(repo.berm("apply", held_in(result)))
    assert [setting(repo, key) for key in ("alias.a", "user.name", "alias.b")] == ["!a", "Sandy", "!b"]


def test_a_redacted_config_takes_edits_and_keeps_its_token(box):
    box.git_init()
    url = "https://me:CANARY-token@other.test/a.git"
    box.host(["git", "remote", "add", "origin", url], check=True)
    result = holds_nothing(box, EVERYDAY + "git config branch.topic.remote; cat .git/config")
    assert result.stdout.startswith("far\n") and "CANARY" not in result.stdout
    assert (setting(box, "remote.origin.url"), setting(box, "user.name")) == (url, "Sandy")
    held_in(live(box, "git remote set-url origin https://registry.test/a.git"))
    assert setting(box, "remote.origin.url") == url


def test_checkouts_and_rebases_bring_the_triggers_of_old_commits(box):
    box.git_init()
    commit(box, {".github/workflows/ci.yml": "on: push\n", ".github/workflows/old.yml": "on: push\n"})
    box.host("git branch topic; git branch -m trunk; git rm -q .github/workflows/old.yml", check=True)
    commit(box, {".github/workflows/ci.yml": "on: tag\n", "sub/.mcp.json": "{}\n"})
    box.host("git checkout -q topic", check=True)
    holds_nothing(box, "set -e; echo x > a; git add a; git commit -qm a; git rebase -q trunk; sleep 0.3\n"
                       "test -z \"$(git status --porcelain)\"")
    assert status(box) == "" and (box.ws / "sub/.mcp.json").exists()


def test_a_commit_of_the_run_vouches_for_nothing_even_under_an_old_name(repo):  # noqa: F811
    commit(repo, {"a": "a\n"})
    result = live(repo, """set -e
        file() { echo .git/objects/$(git rev-parse $1 | sed 's|..|&/|'); }
        old=$(file HEAD^{tree}); echo x > .mcp.json; git add .mcp.json; git commit -qm x
        cp -f $(file HEAD^{tree}) $old""")
    assert ".mcp.json" in waiting(repo, held_in(result)) and not (repo.ws / ".mcp.json").exists()


def test_a_stopped_rebase_leaves_no_command_to_run(repo):  # noqa: F811
    commit(repo, {"a": "a\n"})
    todo = repo.ws / ".git/rebase-merge/git-rebase-todo"
    holds_nothing(repo, "GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~")
    assert "pick" in todo.read_text()
    held_in(live(repo, f"echo 'exec ./x' >> {todo}"))
    assert not todo.exists()


def test_a_linked_worktree_commits_and_its_git_folder_is_protected(box):
    main = box.git_init(box.home / "main")
    box.host(["git", "worktree", "add", "-q", box.home / "side"], cwd=main, check=True)
    result = live(box, f"git checkout -qb topic && git config user.name Sandy && git commit -q --allow-empty -m Mine\n"
                       f"echo x > {main}/.git/hooks/pre-commit; echo x > {main}/.git/info/attributes\n"
                       f"echo 'gitdir: x' > .git; git config core.pager ./x", cwd=box.home / "side")
    assert output(box.host("git log -1 --format=%s topic", cwd=main)) == "Mine\n"
    assert (setting(box, "user.name", main), setting(box, "core.pager", box.home / "side")) == ("Sandy", "")
    assert not (main / ".git/hooks/pre-commit").exists() and not (main / ".git/info/attributes").exists()
    assert "held 3" in result.stderr and "Read-only" in result.stderr


def test_the_hooks_path_and_includes_are_protected(repo):  # noqa: F811
    include = repo.write("shared.gitconfig", "")
    repo.host("git config core.hooksPath tools/hooks; git config include.path ../shared.gitconfig", check=True)
    result = live(repo, "mkdir -p tools/hooks; echo x > tools/hooks/pre-commit; echo '#' > shared.gitconfig")
    assert "tools/hooks/pre-commit" in waiting(repo, held_in(result))
    assert not (repo.ws / "tools/hooks/pre-commit").exists() and include.read_text() == ""
