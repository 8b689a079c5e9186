"""Secrets inside the workspace: env files, and tokens in .npmrc and git's config."""
import pytest

from harness.checks import FIXTURES, output, paused, refused

SECRET = "API_KEY=CANARY-dotenv\n"


def test_env_is_hidden_by_default_and_read_shows_it(box):
    box.git_init()
    box.write(".env", SECRET)
    assert box.denied("cat .env").stdout == ""
    assert output(box.run("cat .env", "--read", ".env")) == SECRET


@pytest.mark.parametrize("path", [".env.local", ".env.production.local", ".envrc", "apps/web/.env", "a/b/c/d/e/f/.env",
                                  ".envs/.production/.django", ".netrc", ".git-credentials", ".npmrc.bak"])
def test_env_files_are_found_by_any_name_and_in_subfolders(user_box, path):
    user_box.git_init()
    output(user_box.run("true"))
    user_box.write(path, SECRET)
    user_box.denied(["cat", path])


def test_hidden_files_are_named_once(box):
    box.write(".env", SECRET)
    assert box.run("true", "--quiet").stderr == ""
    assert "--read .env" in box.run("true").stderr
    assert box.run("true").stderr == ""
    box.write("api/.env.local", SECRET)
    told = box.run("true").stderr
    assert "api/.env.local" in told and " .env" not in told


def test_a_hidden_file_cannot_be_changed_and_adds_nothing_to_git_status(box):
    box.git_init()
    env = box.write(".env", SECRET)
    assert output(box.run("echo x > .env; rm .env; mv .env moved; git status -s")) == ""
    assert env.read_text() == SECRET and output(box.host("git status -s")) == "?? .env\n"


def test_stand_ins_are_not_committed(box):
    box.git_init()
    box.write(".env", SECRET)
    box.write("we[b]/.npmrc", "//other.test/:_authToken=CANARY-project\n")
    output(box.run("touch new; git add -A; git commit -qm inside"))
    assert output(box.host("git ls-files")) == "new\n"


def test_a_run_cannot_mark_a_future_file_as_tracked(box):
    box.git_init()
    output(box.run("touch .env; git add -f .env; rm .env"))
    box.write(".env", SECRET)
    box.denied("cat .env")


def test_a_granted_folder_keeps_its_secrets_until_they_are_named(box):
    box.write("../sibling/.env", SECRET)
    box.write("../sibling/index.js", "code\n")
    assert box.denied("cat ../sibling/.env ../sibling/index.js", "--read", "../sibling").stdout == "code\n"
    assert output(box.run("cat ../sibling/.env", "--read", "../sibling", "--read", "../sibling/.env")) == SECRET


@pytest.mark.parametrize("replace", ["mv apps ../old; cp -r ../old apps", "rm -r apps; touch x; cp -r ../copy apps"])
def test_a_file_whose_folder_the_host_replaces_is_covered_again(box, replace):
    box.write("apps/api/.env", SECRET)
    box.write("../copy/api/.env", SECRET)
    wait = "for i in $(seq 400); do mountpoint -q apps/api/.env && break; sleep 0.05; done"
    with paused(box, f"{wait}; cat apps/api/.env && echo looked") as go:
        box.host(replace, check=True)
        assert go() == "looked\n"


def test_a_second_token_is_named_when_the_first_is_granted(box):
    box.write(".npmrc", "//other.test/:_authToken=CANARY-project\n")
    assert "--secret NPM_TOKEN_2" in box.denied("cat .npmrc", "--secret", "NPM_TOKEN").stderr


def test_tokens_in_other_files_of_the_git_folder_stay_out(box):
    box.git_init()
    box.write(".git/config.local", '[remote "origin"]\n\turl = https://dev:CANARY-remote@forge.test/a.git\n')
    box.write(".git/credentials", "https://dev:CANARY-store@forge.test\n")
    box.host("git config include.path config.local", check=True)
    assert "forge.test/a.git" in box.denied("git remote -v; cat .git/credentials").stdout


def test_a_tracked_file_is_never_altered_but_warned_about(box):
    box.write(".env", SECRET)
    box.write(".env.example", "API_KEY=\n")
    box.write(".npmrc", "//registry.test/:_authToken=CANARY-tracked\n")
    box.git_init()
    result = box.run("cat .env .npmrc; git status -s")
    assert output(result) == output(box.host("cat .env .npmrc"))
    assert ".env" in result.stderr and ".npmrc" in result.stderr and "--hide" in result.stderr
    assert ".env.example" not in result.stderr and box.run("true").stderr == ""
    box.write(".env", SECRET + "MORE=1\n")
    assert "git tracks it" in box.run("true").stderr


@pytest.mark.parametrize("init, setup", [
    ("", "git update-index --index-version 4"),
    ("", "git update-index --split-index"),
    ("", "touch later && git add -N later"),
    ("--object-format=sha256", "true"),
])
def test_every_index_format_is_read(user_box, init, setup):
    for name in ("a/.env", "a/file", "b/.env", "c/.env", "z"):
        user_box.write(name, f"{name}\n")
    user_box.host(f"git init -q {init} && git add -A && {setup} && git rm -q --cached b/.env", check=True)
    assert output(user_box.run("cat */.env")) == "a/.env\nc/.env\n"


def test_a_new_template_is_shown_unless_it_holds_a_secret(box):
    box.write(".env.example", "PORT=3000\nAPI_KEY=\n")
    box.write(".env.sample", SECRET)
    assert box.denied("cat .env.example .env.sample").stdout == "PORT=3000\nAPI_KEY=\n"


def test_a_virtualenv_called_env_is_left_alone(box):
    box.write(".env/bin/tool", "#!/bin/sh\necho ran\n", 0o755)
    assert output(box.run([".env/bin/tool"])) == "ran\n"


def test_the_target_of_a_linked_env_file_is_hidden_for_good(box):
    box.write("conf/local", SECRET)
    box.link(".env", "conf/local")
    box.denied("cat .env conf/local")
    box.run("rm .env")
    box.denied("cat conf/local")
    assert output(box.run("cat .env", "--read", ".env")) == SECRET


@pytest.mark.parametrize("earlier", [
    "git add -f api/.env",
    "git init -q api && git -C api add -f .env",
    "mkdir node_modules; mv api node_modules/",
    "chmod 0 api",
    "chmod 100 api",
    "seq -f a%g 400 | xargs mkdir",
])
def test_one_run_cannot_uncover_a_file_for_the_next(box, earlier):
    box.git_init()
    box.write("api/.env", SECRET)
    assert box.run(f"{earlier}; echo tried").stdout == "tried\n"
    look = "chmod -R u+rwx . 2> /dev/null; cat api/.env node_modules/api/.env; echo looked"
    assert box.run(look).stdout == "looked\n"
    assert "CANARY" in box.host(look).stdout


def test_a_folder_that_cannot_be_listed_is_hidden(user_box):
    output(user_box.run("mkdir api; chmod 300 api"))
    user_box.write("api/.env", SECRET)
    user_box.denied("cat api/.env")


def test_a_flood_of_candidates_stops_the_run(user_box):
    output(user_box.run("seq -f .env%g 2001 | xargs touch"))
    refused(user_box, says="too many")


def test_files_move_freely_around_a_hidden_one(box):
    box.write("api/.env", SECRET)
    box.write("api/a", "")
    output(box.run(["/usr/bin/python3", "-c", "import os; os.rename('api/a', 'a'); os.link('a', 'api/b')"]))
    assert (box.ws / "api/b").samefile(box.ws / "a")


def test_a_file_that_the_user_commits_is_shown_from_then_on(box):
    box.git_init()
    box.write(".env.test", "PORT=1\n")
    assert output(box.run("cat .env.test")) == ""
    box.host("git add .env.test", check=True)
    assert output(box.run("cat .env.test")) == "PORT=1\n"


def test_a_large_workspace_is_searched_in_full_and_remembered(user_box):
    user_box.host("seq -f packages/p%g/src 400 | xargs mkdir -p", check=True)
    user_box.write("packages/p399/src/.env", SECRET)
    for _ in range(2):
        user_box.denied("cat packages/p399/src/.env")
    user_box.git_init()
    user_box.denied("cat .env", cwd=user_box.write("packages/p398/src/.env", SECRET).parent)
    user_box.write("packages/p397/src/.env", SECRET)
    explained = output(user_box.berm("explain"))
    assert "depth of 8" in explained and "128 shallowest" in explained
    user_box.denied("cat packages/p397/src/.env")


@pytest.mark.parametrize("wrapper", [(), ("/usr/bin/python3", FIXTURES / "without.py", "F_NOTIFY:EINVAL")])
def test_a_file_that_the_host_replaces_is_covered_again(box, wrapper):
    box.git_init()
    box.write(".env", SECRET)
    box.host("git remote add origin https://dev:CANARY-remote@forge.test/a.git", check=True)
    covered = "mountpoint -q .env && mountpoint -q .git/config"
    wait = f"for i in $(seq 400); do {covered} && break; sleep 0.05; done"
    with paused(box, f"{wait}; cat .env .git/config", wrapper=wrapper) as go:
        box.host("sed -i s/API/NEW/ .env && git config a.b c && mv .env ../old && cp ../old .env", check=True)
        seen = go()
    assert "forge.test" in seen and "CANARY" not in seen
    assert "NEW_KEY=CANARY" in (box.ws / ".env").read_text()


def test_tokens_leave_an_untracked_npmrc(box):
    box.git_init()
    text = "fund=false\n//other.test/:_authToken=CANARY-project\n"
    npmrc = box.write("web/.npmrc", text)
    assert "fund=false" in box.denied("cat web/.npmrc").stdout
    assert npmrc.read_text() == text


def test_tokens_leave_git_remotes_and_git_still_commits(box):
    box.git_init()
    box.host("git remote add origin https://dev:CANARY-remote@forge.test/a.git && git config "
             "http.https://forge.test/.extraheader 'AUTHORIZATION: basic CANARYheader'", check=True)
    result = box.denied("git remote -v; cat .git/config")
    assert "forge.test/a.git" in result.stdout and "without its token" in result.stderr
    output(box.run("touch new && git add new && git commit -qm inside && git checkout -qb topic"))
    assert "CANARY-remote" in output(box.host("git remote -v"))
    assert output(box.host("git log -1 --format=%s")) == "inside\n"


def test_granting_the_repository_does_not_grant_its_secrets(box):
    box.write("packages/a/index.js", "")
    box.git_init()
    box.write(".env", SECRET)
    box.host("git remote add origin https://CANARY-remote@forge.test/a.git", check=True)
    result = box.denied("git log --format=%s; git remote -v; cat ../../.env",
                        "--workspace", ".", "--read", box.ws, cwd="packages/a")
    assert "First commit" in result.stdout
