"""--live: places that berm could overlook, and names by which a trigger could pass for another."""
import os
import signal

import pytest

from harness.checks import output
from harness.gate import commit
from harness.live import Shell, eventually, held_in, waiting
from gate.test_gate import SCRIPT
from live.test_live import holds_nothing, live
from workstation import accounts

DEEP = "d/" * 195


@pytest.fixture
def repo(user_box):
    user_box.git_init()
    return user_box


def holds(box, cmd, *paths, flags=()):
    """The run's writes to `paths` happened, since they wait for review."""
    listed = waiting(box, held_in(live(box, cmd, *flags)))
    assert [path for path in paths if path not in listed] == [], listed


@pytest.mark.parametrize("grant, line, path", [
    (".claude", "mv .claude .vscode", ".vscode/settings.json"),
    (".mcp.json", "mv .mcp.json .envrc", ".envrc"),
    (".mcp.json", "ln .mcp.json .envrc", ".envrc"),
    ("sub/.claude", "mv sub .vscode", ".vscode/.claude/settings.json"),
])
def test_a_granted_trigger_does_not_take_its_grant_to_another_name(repo, grant, line, path):
    for each in ".claude/settings.json", "sub/.claude/settings.json", ".mcp.json":
        repo.write(each, "{}\n")
    holds(repo, line, path, flags=["--write", grant])
    assert not (repo.ws / path).exists()


def test_a_locked_folder_of_another_group_is_swept(repo):
    shared = repo.mkdir("shared")
    os.chown(shared, -1, 4242)
    shared.chmod(0o2775)
    paths = ["shared/locked/.envrc", "shared/bare/hooks/update"]
    holds(repo, "cd shared; git init -q --bare bare; mkdir locked; touch locked/.envrc bare/hooks/update; chmod 0 *",
          *paths)
    assert [path for path in paths if (repo.ws / path).exists()] == []


def test_a_folder_that_an_earlier_run_locked_hides_no_script(repo):
    repo.write("sub/.husky/pre-commit", "sh check.sh\n")
    script = repo.write("sub/check.sh", SCRIPT)
    (repo.ws / "sub").chmod(0o300)
    change = "chmod 755 sub; echo x >> sub/check.sh"
    assert "Read-only" in live(repo, change).stderr and script.read_text() == SCRIPT
    repo.host(change, check=True)


def test_a_tree_that_was_too_deep_already_takes_no_trigger(repo):
    repo.mkdir(DEEP)
    change = f"echo x > {DEEP}.envrc"
    assert "Read-only" in live(repo, change).stderr and not (repo.ws / DEEP / ".envrc").exists()
    repo.host(change, check=True)


def test_a_nested_repositorys_hooks_lead_to_scripts_too(repo):
    repo.git_init("sub")
    repo.write("sub/.git/hooks/pre-commit", "sh check.sh\n", 0o755)
    script = repo.write("sub/check.sh", SCRIPT)
    repo.git_init("other")
    repo.host("git -C other config core.hooksPath tools", check=True)
    holds(repo, "echo x >> sub/check.sh; mkdir other/tools; echo x > other/tools/pre-commit", "other/tools/pre-commit")
    assert script.read_text() == SCRIPT and not (repo.ws / "other/tools/pre-commit").exists()


def test_many_triggers_crowd_out_no_script(user_box):
    for number in range(520):
        user_box.write(f"{number}/.mcp.json", "sh check.sh\n")
    result = live(user_box, "for folder in *; do echo x > $folder/check.sh; done")
    assert "held 520" in result.stderr and list(user_box.ws.glob("*/check.sh")) == []


def test_a_folder_that_a_trigger_elsewhere_links_to_stays_a_trigger(repo):
    path = repo.write("shared/editor/tasks.json", "{}\n")
    repo.link("app/.vscode", "../shared/editor")
    holds(repo, "echo x > shared/editor/tasks.json", "shared/editor/tasks.json")
    assert path.read_text() == "{}\n"


def test_the_sweep_after_a_kill_knows_what_the_run_knew(repo):
    repo.host("git config core.hooksPath tools", check=True)
    path = repo.env["PATH"]
    repo.env["PATH"] = f"{repo.mkdir('bin')}:{path}"
    shell = Shell(repo)
    repo.env["PATH"] = path
    shell.process.stdin.write("""python3 -c "
import os, time
open('go', 'w').close()
while os.path.exists('go'): time.sleep(0.01)
os.mkdir('tools')
for name in 'tools/pre-commit', 'bin/ls': os.close(os.open(name, os.O_CREAT, 0o755))
os.chmod('.git', 0)
open('done', 'w').close()"\n""")
    shell.process.stdin.flush()
    eventually((repo.ws / "go").exists)
    shell.process.send_signal(signal.SIGSTOP)
    (repo.ws / "go").unlink()
    eventually((repo.ws / "done").exists)
    shell.process.kill()
    shell.process.wait()
    made = [repo.ws / "tools/pre-commit", repo.ws / "bin/ls"]
    assert all(each.exists() for each in made)
    eventually(lambda: "was killed" in repo.berm("gc").stderr)
    assert not any(each.exists() for each in made)


def test_a_trigger_that_berm_moved_is_not_taken_for_one_that_the_host_replaced(repo):
    path = repo.write(".mcp.json", "{}\n")
    os.link(path, repo.ws / "alias")
    # A new repository's markers have berm walk the folder, and so see the write to the other name.
    result = live(repo, "echo x >> alias; mkdir objects refs; touch HEAD\n"
                        "timeout 20 sh -c 'until echo theirs > .mcp.json; do :; done 2>/dev/null'")
    assert not path.exists() and "+theirs" in output(repo.berm("diff", held_in(result)))


@pytest.mark.parametrize("trigger", [".mcp.json", ".husky/pre-commit"], ids=["in place", "in an overlay"])
def test_a_trigger_from_an_old_commit_brings_no_new_script(repo, trigger):
    commit(repo, {trigger: "sh check.sh\n", "check.sh": SCRIPT, ".husky/other": "true\n"})
    repo.host(f"git rm -q {trigger}; git commit -qm gone", check=True)
    restore = f"git checkout -q HEAD~ {trigger}"
    holds_nothing(repo, restore)
    repo.host(f"git rm -qf {trigger}", check=True)
    holds(repo, f"{restore}; echo x >> check.sh", "check.sh")
    assert (repo.ws / trigger).exists() and not (repo.ws / "check.sh").exists()


def test_a_lease_does_not_hold_up_the_warden(repo):
    shell = Shell(repo)
    shell.run("""mkdir linked; python3 -c "
import fcntl, signal, time
signal.signal(signal.SIGIO, signal.SIG_IGN)
file = open('linked/.git', 'w')
fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
print('gitdir: ../x', file=file, flush=True)
open('leased', 'w').close()
time.sleep(60)" >/dev/null 2>&1 &""")
    eventually((repo.ws / "leased").exists)
    eventually(lambda: not (repo.ws / "linked/.git").exists())  # the kernel would break the lease after 45 s
    assert "linked/.git" in waiting(repo, held_in(shell.end()))


@pytest.mark.parametrize("later", [["--live"], []], ids=["live", "normal"])
def test_a_later_run_cannot_check_out_what_a_live_run_was_refused(repo, later):
    commit(repo, {".vscode/tasks.json": "{}\n"})
    path = repo.ws / ".vscode/tasks.json"
    repo.berm("discard", held_in(live(repo, "echo '[]' > .vscode/tasks.json; git commit -qam x")), check=True)
    run = held_in(repo.run("git checkout -q .", *later))
    assert path.read_text() == "{}\n"
    output(repo.berm("apply", run))
    path.write_text("{}\n")
    assert repo.run("git checkout -q .", "--fail-on", "held", *later).returncode == 0 and path.read_text() == "[]\n"


def test_nor_what_the_user_discarded_while_it_ran(repo):
    shell = Shell(repo)
    shell.run("echo x > a; git update-index --add --cacheinfo 100644,$(git hash-object -w a),.envrc; git commit -qm x;"
              "cp a .envrc")
    eventually(lambda: repo.berm("discard").returncode == 0)
    shell.end()
    holds(repo, "git checkout -q .", ".envrc")
    assert not (repo.ws / ".envrc").exists()


@pytest.mark.skipif(not accounts.has_real_root(), reason="needs a second user")
def test_another_users_file_is_theirs_only_where_they_put_it(repo):
    shell = Shell(repo)
    shell.keep_busy()
    (repo.ws / "out").mkdir()
    for name in "out/tasks.json", "built", ".mcp.json":
        (repo.ws / name).write_text("{}\n")
    assert shell.run("sleep 0.05; mv out .vscode; mv built .envrc") == 0  # file times are coarse
    shell.end()
    assert [name for name in (".envrc", ".mcp.json") if (repo.ws / name).exists()] == [".mcp.json"]
