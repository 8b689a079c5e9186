"""berm hooks: git's hooks run in the sandbox, and git cannot tell the difference."""
import pytest

from harness.checks import output
from harness.gate import commit
from harness.processes import describe

PEEK = "cat ~/.ssh/id_ed25519 2>/dev/null || true; echo hook-ran\n"
SHOUT = 'for f in $(git diff --cached --name-only); do sed -i "s/.*/\\U&/" "$f"; git add "$f"; done\n'


@pytest.fixture
def repo(user_box):
    user_box.write("a.txt", "a\n")
    user_box.write("b.txt", "b\n")
    user_box.git_init()
    return user_box


def hook(box, name, body, folder=".git/hooks"):
    return box.write(f"{folder}/{name}", f"#!/bin/sh\n{body}", 0o755)


def hooks(box, *words, **options):
    return output(box.berm("hooks", *words, **options))


def said(box, cmd="git commit --allow-empty -qm more", **options):
    result = box.host(cmd, check=True, **options)
    return result.stdout + result.stderr


def runs_outside(box, **options):
    text = said(box, **options)
    assert "hook-ran" in text, text
    return "CANARY" in text


def test_a_wrapped_hook_is_contained_until_it_is_removed(box):
    box.git_init()
    hook(box, "pre-commit", PEEK)
    assert runs_outside(box) and box.berm("hooks", "status").returncode == 1
    assert "pre-commit" in hooks(box, "install")
    assert said(box) == "hook-ran\n"
    assert "in the sandbox" in hooks(box, "status")
    hooks(box, "remove")
    assert runs_outside(box)


def test_arguments_stdin_and_status_are_intact(repo):
    hooks(repo, "install")
    repo.host("git init -q --bare ~/remote.git && git remote add origin ~/remote.git", check=True)
    hook(repo, "pre-push", 'echo "$# $1 $2"; cat; exit 7\n')
    head = said(repo, "git rev-parse HEAD").strip()
    result = repo.host("git push origin HEAD:refs/heads/x")
    assert result.returncode == 1, describe(result)
    assert result.stdout == f"2 origin {repo.home}/remote.git\nHEAD {head} refs/heads/x {'0' * 40}\n"
    assert repo.host("git hook run pre-push").returncode == 7
    assert "2 --help a b" in repo.host("git hook run pre-push -- --help 'a b'").stderr

    repo.write(".git/hooks/commit-msg", 'echo "Checked: $GIT_AUTHOR_NAME" >>"$1"\n', 0o755)  # no #! line
    said(repo, "git commit --allow-empty -qm Subject --author 'Ann <a@b.test>'")
    assert said(repo, "git log -1 --format=%B").split() == ["Subject", "Checked:", "Ann"]


def test_every_hook_hears_what_it_would_without_berm(user_box):
    box = user_box
    names = ("applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg "
             "post-commit pre-rebase post-checkout post-merge pre-push pre-receive update post-receive post-update "
             "reference-transaction post-rewrite post-index-change").split()
    for name in names:
        hook(box, name, 'echo "${0##*/} $* [$GIT_PREFIX] $GIT_REFLOG_ACTION $(cat)" >&2\n', box.home / "template/hooks")
    work = """
        rm -rf a b; git init -q a; cd a; mkdir sub; echo 1 >sub/f; git add .; (cd sub; git commit -qm one)
        git checkout -qb side; echo 2 >g; git add g; git commit -qm two; git format-patch -1 --stdout >../patch
        git checkout -q -; echo 3 >h; git add h; git commit -qm three; git checkout -qb mail; git am -q ../patch
        git rebase -q side; git checkout -q @{-1}; git merge -q --no-edit side; git commit -q --amend -m again
        git clone -q . ../b; git push -q ../b side:pushed; git status --short; git log --all --format=%H
    """
    env = {"GIT_TEMPLATE_DIR": box.home / "template", "GIT_AUTHOR_DATE": "@1700000000 +0000",
           "GIT_COMMITTER_DATE": "@1700000000 +0000"}

    def transcript():
        """How often git refreshes the index depends on the clock."""
        lines = said(box, ["sh", "-ec", work], env=env).splitlines()
        assert set(names) <= {line.removeprefix("remote: ").split()[0] for line in lines}
        return [line for line in lines if not line.startswith("post-index-change")]

    plain = transcript()
    hooks(box, "install", "--global")
    assert transcript() == plain


def test_git_fails_while_berm_is_gone(repo):
    hook(repo, "pre-commit", PEEK)
    said(repo, 'cp "$(command -v berm)" ~/berm && ~/berm hooks install && rm ~/berm')
    result = repo.host("git commit --allow-empty -qm x")
    assert result.returncode != 0 and "which is gone" in result.stderr and "hook-ran" not in result.stderr
    hooks(repo, "install")
    assert not runs_outside(repo)


def test_tokens_that_git_knows_stay_out(repo):
    hook(repo, "pre-push", 'echo hook-ran "$@"; git config http.extraHeader; true\n')
    for cmd in ("git hook run pre-push -- origin https://CANARY@other.test/r",
                "git -c http.extraHeader=CANARY hook run pre-push"):
        assert runs_outside(repo, cmd=cmd)
        hooks(repo, "install")
        assert not runs_outside(repo, cmd=cmd)
        hooks(repo, "remove")


@pytest.mark.parametrize("cmd, committed, left", [
    ("git add a.txt && git commit -qm x", "A2\nb\n", " M b.txt\n"),
    ("git commit -qam x", "A2\nB2\n", ""),
    ("git add b.txt && git commit -qm x a.txt", "A2\nb\n", "MM a.txt\nM  b.txt\n"),
])
def test_a_hook_stages_into_whichever_index_git_gave_it(repo, cmd, committed, left):
    hook(repo, "pre-commit", SHOUT)
    hooks(repo, "install")
    assert said(repo, f"echo a2 >a.txt; echo b2 >b.txt; {cmd}") == ""
    assert said(repo, "git show HEAD:a.txt HEAD:b.txt") == committed
    assert said(repo, "git status --short") == left
    assert list(repo.ws.glob(".git/*.lock")) == []


def test_a_hook_can_stash_and_a_failing_one_stops_the_commit(repo):
    hook(repo, "pre-commit", 'git stash -q --keep-index; cat b.txt; git checkout -q stash -- b.txt\n'
                             'git reset -q b.txt; git stash drop -q; grep -q good a.txt\n')
    hooks(repo, "install")
    result = repo.host("echo bad >a.txt; echo mine >b.txt; git add a.txt; git commit -qm x")
    assert (result.returncode, result.stderr) == (1, "b\n"), describe(result)
    assert said(repo, "echo good >a.txt; git add a.txt; git commit -qm x") == "b\n"
    assert said(repo, "git show HEAD:a.txt; cat b.txt; git stash list") == "good\nmine\n"


@pytest.mark.parametrize("cmd", ["git add a.txt; git commit -qm x", "git commit -qam x", "git commit -qm x a.txt"])
def test_a_hook_cannot_slip_a_trigger_into_the_commit(repo, cmd):
    hook(repo, "pre-commit", "git update-index --add --cacheinfo 100644,$(git hash-object -w b.txt),.envrc\n")
    said(repo, f"echo 1 >a.txt; {cmd}")
    assert ".envrc" in said(repo, "git ls-tree HEAD")
    said(repo, "git reset -q --hard HEAD^")
    hooks(repo, "install")
    assert "berm diff" in said(repo, f"echo 2 >a.txt; {cmd}")
    assert ".envrc" not in said(repo, "git ls-tree HEAD; git ls-files")
    assert said(repo, "git show HEAD:a.txt") == "2\n"


def test_an_index_outside_the_repository_is_shown(repo):
    hook(repo, "pre-commit", "git diff --cached --name-status\n")
    hooks(repo, "install")
    cmd = "cp .git/index ~/other; export GIT_INDEX_FILE=~/other; echo 2 >a.txt; git add a.txt; git commit -qm x"
    assert said(repo, cmd) == "M\ta.txt\n"


def test_worktrees_submodules_and_pushes_are_covered(repo):
    repo.git_init(repo.home / "library")
    said(repo, "git -c protocol.file.allow=always submodule add -q ~/library vendor/lib && git commit -qm lib &&"
               "git worktree add -q ~/linked && git clone -q --bare . ~/remote.git")
    hook(repo, "pre-commit", PEEK + SHOUT)
    hook(repo, "pre-commit", PEEK + SHOUT, ".git/modules/vendor/lib/hooks")
    hook(repo, "pre-receive", PEEK + "read old new ref; git log -1 --format=%s $new\n", repo.home / "remote.git/hooks")
    hooks(repo, "install")
    hooks(repo, "install", cwd=repo.home / "remote.git")
    for cwd in (repo.home / "linked", "vendor/lib"):
        assert said(repo, "echo n >n; git add n; git commit -qam Quiet", cwd=cwd) == "hook-ran\n"
        assert said(repo, "git show HEAD:n; git status --short", cwd=cwd) == "N\n"
    assert said(repo, "git push -q ~/remote.git linked:new").split() == ["remote:", "hook-ran", "remote:", "Quiet"]


def test_embedded_submodules_and_what_other_worktrees_have_are_covered(repo):
    repo.git_init(repo.ws / "lib")
    said(repo, "git submodule add -q ./lib lib")
    said(repo, "git commit -qm lib && git worktree add -q ~/linked && git config extensions.worktreeConfig true")
    linked = repo.home / "linked"
    said(repo, f"git config --worktree core.hooksPath own && git config submodule.lib.url {repo.ws}/lib &&"
               "git -c protocol.file.allow=always submodule update -q --init", cwd=linked)
    for folder in ("lib/.git/hooks", linked / "own", ".git/worktrees/linked/modules/lib/hooks"):
        hook(repo, "pre-commit", PEEK, folder)
    places = ("lib", linked, linked / "lib")
    hooks(repo, "install")
    assert not any(runs_outside(repo, cwd=place) for place in places)
    hooks(repo, "remove")
    assert all(runs_outside(repo, cwd=place) for place in places)


def test_status_sees_a_setting_from_the_environment_or_behind_a_pattern(repo):
    hook(repo, "pre-commit", PEEK, "own")
    hooks(repo, "install")
    env = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.hooksPath", "GIT_CONFIG_VALUE_0": "own"}
    assert runs_outside(repo, env=env) and repo.berm("hooks", "status", env=env).returncode == 1
    repo.write(".git/more", "[core]\nhooksPath = own\n")
    said(repo, f"git config 'includeIf.gitdir:{repo.ws}/**/.git.path' more")
    assert runs_outside(repo) and repo.berm("hooks", "status").returncode == 1


def test_the_sandbox_cannot_unwrap_them_and_wraps_nothing_twice(repo):
    hook(repo, "pre-commit", PEEK)
    hooks(repo, "install")
    hooks(repo, "install", "--global")
    wrapper = said(repo, "git config core.hooksPath").strip() + "/pre-commit"
    attempt = f"echo true >{wrapper}; git config --unset include.path; git config core.hooksPath .git/hooks"
    for flags in ([], ["--live"], ["--write", str(repo.home)]):
        assert repo.run(f"{attempt}; echo tried", *flags).stdout == "tried\n"
        assert not runs_outside(repo)
    inside = repo.run("git commit --allow-empty -qm inside")
    assert (inside.returncode, inside.stderr) == (0, "hook-ran\n"), describe(inside)
    repo.host(attempt)
    assert runs_outside(repo)


def test_husky_is_wrapped_and_its_prepare_displaces_nothing(repo, node_tools):
    repo.copy(node_tools / "husky", "node_modules/husky")
    commit(repo, {".gitignore": "node_modules\n", ".husky/pre-commit": PEEK + "grep -q a a.txt\n"})
    prepare = "node node_modules/husky/bin.js"
    hooks(repo, "install")
    said(repo, prepare)
    assert not runs_outside(repo)
    assert repo.run(prepare, "--fail-on", "held").stderr == ""
    said(repo, "echo x >a.txt")
    assert "husky - pre-commit script failed (code 1)" in repo.host("git commit -qam x").stderr
    assert said(repo, "HUSKY=0 git commit -qam x") == ""
    hooks(repo, "remove")
    assert said(repo, "git config core.hooksPath") == ".husky/_\n"
    assert runs_outside(repo, cmd="echo a >a.txt; git commit -qam x")


def test_pre_commit_fixes_files_and_keeps_unstaged_work(repo):
    config = ("repos:\n- repo: local\n  hooks:\n"
              "  - {id: peek, name: peek, language: script, entry: peek, verbose: true}\n"
              "  - {id: tidy, name: tidy, language: system, entry: sed -i s/bad/good/, files: txt}\n")
    count = 'cd "${PRE_COMMIT_HOME:-$HOME}"; echo x >>n; wc -l "$PWD/n"'
    commit(repo, {".pre-commit-config.yaml": config, "peek": f"#!/bin/sh\n{PEEK}{count}"})
    said(repo, "pre-commit install")
    assert runs_outside(repo, cmd="echo 1 >a.txt; git commit -qam x")
    hooks(repo, "install")
    result = repo.host("echo bad >a.txt; git add a.txt; echo mine >b.txt; git commit -qm x")
    assert result.returncode == 1 and "files were modified" in result.stderr, describe(result)
    assert "CANARY" not in result.stderr and "berm:" not in result.stderr
    assert said(repo, "cat a.txt b.txt") == "good\nmine\n"
    assert f"2 {repo.home}/.cache/berm-pre-commit/n" in said(repo, "git commit -qam x")  # its store is kept


def test_global_covers_templates_clones_and_the_users_own_hooks(repo, node_tools):
    hook(repo, "peek", PEEK, repo.home / "dotfiles")
    repo.link(repo.home / "template/hooks/pre-commit", repo.home / "dotfiles/peek")
    commit(repo, {".husky/pre-commit": PEEK})
    said(repo, "git config --global init.templateDir ~/template && git init -q ~/old")
    before = (repo.home / ".gitconfig").read_bytes()
    assert runs_outside(repo, cwd=repo.home / "old")
    hooks(repo, "install", "--global", cwd=repo.home)
    said(repo, "git init -q ~/new && git clone -q . ~/clone")
    said(repo, f"node {node_tools}/husky/bin.js", cwd=repo.home / "clone")
    for name in ("old", "new", "clone"):
        assert not runs_outside(repo, cwd=repo.home / name)
    hooks(repo, "remove", "--global")
    assert (repo.home / ".gitconfig").read_bytes() == before
    assert runs_outside(repo, cwd=repo.home / "clone")

    hook(repo, "pre-commit", PEEK, repo.home / "mine")
    repo.write(repo.home / "work.gitconfig", "[core]\nhooksPath = ~/mine\n")
    said(repo, "git config --global 'includeIf.gitdir:~/project/.path' work.gitconfig")
    hooks(repo, "install", "--global")
    assert not runs_outside(repo)


def test_a_repository_cannot_have_another_folder_shown(repo):
    hook(repo, "pre-commit", 'echo hook-ran; cat "${0%/*}/notes"\n', repo.home / "private")
    repo.write(repo.home / "private/notes", "CANARY")
    said(repo, "git config core.hooksPath ~/private")
    assert runs_outside(repo)
    hooks(repo, "install")
    result = repo.host("git commit --allow-empty -qm x")
    assert result.returncode == 1 and "--read" in result.stderr and "CANARY" not in result.stderr, describe(result)

    repo.write(repo.home / "download/.git", f"gitdir: {repo.ws}/.git\n")
    result = repo.berm("hooks", "remove", cwd=repo.home / "download")
    assert result.returncode == 125 and "cannot tell that it belongs here" in result.stderr


@pytest.mark.parametrize("cmd, why", [
    ("printf '[core]\\nhooksPath = .git/hooks\\n' >>.git/config", "sets core.hooksPath to .git/hooks"),
    ("git config --unset include.path", "no longer includes"),
    ("git config extensions.worktreeConfig true; git config --worktree core.hooksPath .git/hooks", "config.worktree"),
    ('cp .git/hooks/pre-commit "$(git config core.hooksPath)"', "was replaced"),
    ('rm "$(git config include.path)"', "is gone"),
])
def test_a_displaced_wrapper_is_noticed_and_mended(repo, cmd, why):
    hook(repo, "pre-commit", PEEK)
    hooks(repo, "install")
    assert repo.run("true").stderr == ""
    said(repo, cmd)
    assert runs_outside(repo)
    warning, status = repo.run("true").stderr, repo.berm("hooks", "status")
    assert why in warning and "berm hooks install" in warning
    assert status.returncode == 1 and why in status.stdout
    hooks(repo, "install")
    assert not runs_outside(repo) and repo.run("true").stderr == ""


@pytest.mark.parametrize("text", [None, b"", b"[a]\nb = c", b"[a]\nb = c # x\n\n", b"\xef\xbb\xbf[a]\r\n\tb = c\r\n",
                                  b"[include]\n\tpath = other\n"])
def test_remove_restores_every_byte(user_box, text):
    config = user_box.home / ".gitconfig"
    config.unlink()
    if text is not None:
        user_box.link(config, user_box.write(user_box.home / "dotfiles/git", text, 0o640))
    for _ in range(2):
        hooks(user_box, "install", "--global")
    assert said(user_box, "git config --get-all core.hooksPath").count("\n") == 1
    hooks(user_box, "remove", "--global")
    if text is None:
        assert not config.exists()
    else:
        assert (config.is_symlink(), config.read_bytes(), config.stat().st_mode & 0o777) == (True, text, 0o640)


def test_later_edits_survive_and_a_bad_config_is_left_alone(repo):
    hooks(repo, "install")
    said(repo, "git config --add include.path mine; git remote add origin ../x")
    hooks(repo, "remove")
    assert said(repo, "git config --local --get-all include.path; git remote") == "mine\norigin\n"
    for cmd, why in [("touch .git/config.lock", "has locked"), ("rm .git/config.lock; echo [ >>.git/config", "config:"),
                     ("ln -sf ~/.gitconfig .git/config", "not a plain file")]:
        said(repo, cmd)
        before = (repo.ws / ".git/config").read_bytes()
        result = repo.berm("hooks", "install")
        assert result.returncode == 125 and why in result.stderr, describe(result)
        assert (repo.ws / ".git/config").read_bytes() == before


def test_the_gate_names_the_command_and_is_silent_once_they_are_wrapped(repo):
    hook(repo, "pre-commit", "npm test\n")
    install = "mkdir -p node_modules/a; echo $$ >>node_modules/a/package.json"
    hooks(repo, "install")
    assert repo.run(install).stderr == ""
    hooks(repo, "remove")
    assert "berm hooks install" in repo.run(install).stderr
