"""The gate's exceptions open no way around it, in one run or over several."""
import json

import pytest

from harness.checks import output
from harness.gate import commit, holds, lands
from harness.trees import waiting_id

SECRET = ["--secret", "GITHUB_TOKEN"]


@pytest.fixture
def repo(user_box):
    user_box.git_init()
    return user_box


@pytest.mark.parametrize("cmd", ["rm tools/env", "rm -r tools"])
def test_a_script_that_another_folders_trigger_names_is_not_deleted(repo, cmd):
    commit(repo, {"application/.envrc": ". ../tools/env\n", "tools/env": "A=1\n"})
    holds(repo, cmd, "tools/env")
    lands(repo, f"{cmd}; rm -r application")


def test_an_untracked_trigger_in_an_unchanged_folder_is_read(repo):
    repo.write("tools/env", "A=1\n")
    lands(repo, "echo A=2 > tools/env")
    repo.write("apps/web/.envrc", ". ../../tools/env\n")
    holds(repo, "echo A=3 > tools/env", "tools/env")


def test_empty_folders_do_not_crowd_a_trigger_out(repo):
    commit(repo, {"tools/env": "A=1\n"})
    crowd = "mkdir -p .husky/{0}; cd .husky/{0}; seq 1001 | xargs mkdir"
    lands(repo, crowd.format("a"))
    repo.write(".husky/pre-commit", ". tools/env\n")
    lands(repo, "; ".join(f"({crowd.format(name)})" for name in "bcdz"))
    holds(repo, "echo A=2 > tools/env", "tools/env")


@pytest.mark.parametrize("path", [".envrc", ".git/hooks/pre-commit", ".git/config"])
def test_a_trigger_gets_no_second_name(repo, path):
    commit(repo, {".envrc": "A=1\n", ".git/hooks/pre-commit": "#!/bin/sh\n", "plain": ""})
    lands(repo, "ln plain twin")
    assert (repo.ws / "plain").samefile(repo.ws / "twin")
    holds(repo, f"ln {path} build.log", path)
    assert not (repo.ws / path).samefile(repo.ws / "build.log")


def test_ci_files_at_the_root_are_held_with_a_new_repository_too(user_box):
    holds(user_box, "git init -q; git init -q inner; touch .gitlab-ci.yml inner/.gitlab-ci.yml", ".gitlab-ci.yml")
    assert (user_box.ws / "inner/.gitlab-ci.yml").exists()


def test_a_link_is_not_led_out_by_one_that_stays(repo):
    repo.link("data", repo.mkdir("../elsewhere"))
    holds(repo, "rm data; touch data; chmod u+s data; ln -s data/file out", "data", "out")
    lands(repo, "rm data; mkdir data; ln -s data/file out")


def test_undo_takes_an_approval_back(repo):
    write = "echo A=1 > .nvim.lua"
    run = holds(repo, write, ".nvim.lua")
    output(repo.berm("apply", run))
    output(repo.berm("undo", run))
    output(repo.berm("apply", holds(repo, write, ".nvim.lua")))
    (repo.ws / ".nvim.lua").unlink()
    lands(repo, write)
    output(repo.berm("undo"))
    lands(repo, write)


def test_an_approval_covers_neither_a_looser_mode_nor_an_older_policy(repo):
    output(repo.berm("apply", holds(repo, "echo A=1 > .nvim.lua; echo '# old' > berm.yaml", ".nvim.lua", "berm.yaml")))
    repo.write("berm.yaml", "# new\n")
    lands(repo, "rm .nvim.lua; echo A=1 > .nvim.lua")
    holds(repo, "chmod o+w .nvim.lua; echo '# old' > berm.yaml", ".nvim.lua", "berm.yaml")


def test_a_secret_in_an_attribute_is_held(repo):
    tag = "touch {0}; /usr/bin/python3 -ISc \"import os; os.setxattr('{0}', 'user.note', b'{1}')\""
    lands(repo, tag.format("plain", "text"), *SECRET)
    holds(repo, tag.format("tagged", "$GITHUB_TOKEN"), "tagged", flags=SECRET, says="granted secret")
    repo.write("folder/old", "")
    holds(repo, "rm -r folder; mkdir folder;" + tag.format("folder", "$GITHUB_TOKEN"), "folder/old", flags=SECRET)


def test_no_message_and_no_patch_shows_a_granted_secret(repo):
    token = repo.env["GITHUB_TOKEN"]
    result = repo.run('echo $GITHUB_TOKEN > leak; echo visible > plain;'
                      'git commit -q --allow-empty -m "$GITHUB_TOKEN"', *SECRET)
    run = waiting_id(result)
    shown = {"message": result.stderr, "waiting": output(repo.berm("diff", run)), "log": output(repo.berm("log", run)),
             "apply": repo.berm("apply", run).stderr, "landed": output(repo.berm("diff", "--landed", run))}
    assert "+visible" in shown["landed"] and token in (repo.ws / "leak").read_text()
    assert [name for name, text in shown.items() if token in text] == []


def test_a_loop_judges_secrets_by_its_last_attempt(repo):
    edit = "test -e tried && echo {} > out || {{ touch tried; echo $GITHUB_TOKEN > out; }}; echo >> tries"
    for last, lands_it in ("$GITHUB_TOKEN", False), ("clean", True):
        repo.host("rm -f tried tries", check=True)
        repo.berm("loop", *SECRET, "--edit", edit.format(last), "--validate", "test $(wc -l < tries) = 2")
        assert (repo.ws / "tries").exists() and (repo.ws / "out").exists() == lands_it


def test_a_session_remembers_what_was_hidden_from_an_earlier_run(repo):
    secret = repo.write("sub/.env", "A=CANARY\n")
    output(repo.run("rm -r sub; mkdir sub; touch sub/new", "--session", "work"))
    repo.host("git add sub/.env", check=True)
    output(repo.run("true", "--session", "work"))
    assert repo.berm("apply", "work").returncode == 1
    assert secret.read_text() == "A=CANARY\n" and (repo.ws / "sub/new").exists()


def hashed_events(box, *run):
    events = map(json.loads, output(box.berm("log", "--json", *run)).splitlines())
    return [(event["path"], event["kind"], event["outcome"]) for event in events if event.get("sha256")]


def test_the_log_tells_what_became_of_an_on_demand_trigger(repo):
    result = repo.run("touch build.rs", "--gate", "strict")
    assert hashed_events(repo) == [("build.rs", "added", "held")] and "--landed" not in result.stderr
    assert "--landed" in repo.run("touch build.rs").stderr
    assert hashed_events(repo) == [("build.rs", "added", "landed")]
    output(repo.run("touch Makefile", "--session", "work"))
    output(repo.berm("apply", "work"))
    assert hashed_events(repo) == [("Makefile", "added", "held"), ("Makefile", "added", "landed")]
    output(repo.berm("loop", "--edit", "touch justfile", "--validate", "true"))
    edit, = [line.split()[0] for line in output(repo.berm("runs")).splitlines() if "justfile" in line]
    assert hashed_events(repo, edit)[-1] == ("justfile", "added", "landed")


def test_diff_does_not_take_a_branch_for_an_object(repo):
    repo.run("git branch objects/a; git commit -q --allow-empty -m A", "--hold")
    listed = output(repo.berm("diff", "--stat"))
    assert ".git/refs/heads/objects/a" in listed and ".git/objects" not in listed


def test_any_change_to_a_package_brings_the_warning_about_hooks(repo):
    repo.write(".git/hooks/pre-push", "#!/bin/sh\nnpm test\n", 0o755)
    repo.write("node_modules/a/index.js", "")
    assert lands(repo, "echo x > index.js").stderr == ""
    assert "runs outside" in lands(repo, "echo x > node_modules/a/index.js").stderr


def test_apply_names_each_trigger_once(repo):
    run = holds(repo, "mkdir -p .github/workflows; touch .github/workflows/a.yml", ".github")
    assert [line.split()[0] for line in repo.berm("apply", run).stderr.splitlines()[1:]] == [".github/workflows/a.yml"]
