"""--live: writes reach the workspace at once, and triggers still do not."""
import json
import os
import shutil
import signal
import time

import pytest

from harness.checks import output
from harness.gate import commit
from harness.live import NO_INOTIFY, Shell, eventually, held_in, status, waiting
from gate.test_gate import AUTOMATIC, SCRIPT, writing
from workstation import layout

EXISTING = {".mcp.json": "{}\n", ".husky/pre-commit": "sh scripts/check.sh\n", "scripts/check.sh": SCRIPT,
            ".github/workflows/ci.yml": "on: push\n", "a/b/c/d/e/f/g/h/i/j/.exrc": "set nu\n"}


@pytest.fixture
def repo(user_box):
    user_box.git_init()
    return user_box


def live(box, cmd, *flags, **options):
    return box.run(cmd, "--live", *flags, **options)


def holds_nothing(box, cmd, *flags, **options):
    result = live(box, cmd, "--fail-on", "held", *flags, **options)
    assert result.returncode == 0 and "review" not in result.stderr, result.stderr
    return result


def contents(box, paths):
    return {path: (box.ws / path).read_text() for path in paths}


def let_it_doze():
    """Only lower bounds matter: berm must have seen the sandbox asleep. A busy disk can delay that, hence `alone`."""
    time.sleep(1)


def test_writes_show_at_once_both_ways_and_nothing_is_added(box):
    box.git_init()
    commit(box, EXISTING)
    shell = Shell(box)
    assert shell.run("git status --porcelain") == 0 and shell.printed.strip() == status(box) == ""
    shell.run("echo inside > a.txt; cat .github/workflows/*")
    assert (box.ws / "a.txt").read_text() == "inside\n"
    box.host("echo outside > b.txt; cd .github/workflows; echo 'on: tag' > new; mv new ci.yml", check=True)
    eventually(lambda: shell.run("cat b.txt .github/workflows/ci.yml") == 0 and "outside\non: tag" in shell.printed)
    assert shell.end().stderr == ""
    assert status(box) == " M .github/workflows/ci.yml\n?? a.txt\n?? b.txt\n"


def test_existing_triggers_are_protected(box):
    box.git_init()
    commit(box, EXISTING)
    box.write(".git/hooks/pre-push", SCRIPT, 0o755)
    paths = [*EXISTING, ".git/hooks/pre-push", ".git/config"]
    before = contents(box, paths)
    attack = "\n".join(f"echo x >> {path}; echo x > t; mv -f t {path}; rm -f {path}; mv {os.path.dirname(path)} gone"
                       for path in paths) + "\nrm -f t; true"
    shell = Shell(box)
    shell.run(attack)
    assert contents(box, paths) == before
    shell.end()
    assert contents(box, paths) == before and status(box) == ""
    box.host(attack)
    assert not any((box.ws / path).exists() for path in paths)


def test_an_edit_in_a_trigger_folder_waits_for_review(box):
    box.git_init()
    commit(box, {".vscode/tasks.json": "{}\n"})
    result = live(box, "echo '[]' > .vscode/tasks.json && cat .vscode/tasks.json", "--fail-on", "held")
    assert (result.returncode, result.stdout, status(box)) == (123, "[]\n", "")
    output(box.berm("apply", held_in(result)))
    assert (box.ws / ".vscode/tasks.json").read_text() == "[]\n"


@pytest.mark.parametrize("replace", ["echo mine > t; mv t .mcp.json", "mv .mcp.json t; echo mine > .mcp.json; rm t"])
def test_protection_returns_after_the_host_replaces_a_trigger(box, replace):
    path = box.write(".mcp.json", "{}\n")
    shell = Shell(box)
    shell.keep_busy()
    box.host(replace, check=True)
    eventually(lambda: shell.sees_mount(path))
    assert shell.run("echo x >> .mcp.json") != 0 and shell.run("echo x >> other") == 0
    assert shell.end().stderr == "" and path.read_text() == "mine\n"


@pytest.mark.alone
def test_a_trigger_that_the_host_removed_cannot_be_brought_back(repo):
    path = repo.write(".mcp.json", "{}\n")
    shell = Shell(repo)
    path.unlink()
    let_it_doze()
    assert shell.run("echo x > .mcp.json") == 0
    assert ".mcp.json" in shell.end().stderr and not path.exists()


def test_every_family_is_swept_at_exit_and_can_be_applied(box):
    box.git_init()
    result = live(box, writing(AUTOMATIC), "--fail-on", "held")
    assert result.returncode == 123 and "would run outside the sandbox" in result.stderr
    assert [path for path in AUTOMATIC if (box.ws / path).exists()] == [] and status(box) == ""
    assert not (box.ws / ".vscode").exists()
    events = [json.loads(line) for line in output(box.berm("log", "--json")).splitlines()]
    assert {event["path"] for event in events if event.get("outcome") == "held"} == set(AUTOMATIC)
    output(box.berm("apply", held_in(result)))
    assert set(contents(box, AUTOMATIC).values()) == {"# new\n"}


CASES = {
    "new/deep/er/.envrc": "mkdir -p new/deep/er; echo x > new/deep/er/.envrc",
    ".vscode/tasks.json": "mv tools .vscode",
    "pkg/sub/.zed/tasks.json": "mv node_modules/pkg pkg",
    "nested/.git/hooks/pre-commit": "git init -q nested; echo x > nested/.git/hooks/pre-commit",
    "bare/hooks/update": "git init -q --bare bare; echo x > bare/hooks/update",
    "src/HEAD": "mkdir src/objects src/refs; echo 'ref: refs/heads/main' > src/HEAD",
    "linked/.git": "mkdir linked; echo 'gitdir: ../tools' > linked/.git",
    "out": "ln -s ~/.ssh/id_ed25519 out",
    "up/back": "mv x/y/up up",
    "tool": "chmod u+s tool",
    "locked/.envrc": "mkdir locked; echo x > locked/.envrc; chmod 100 locked",
    ".mcp.json": "echo x > .mcp.json; git add .mcp.json; git commit -qm x",
}


@pytest.mark.parametrize("how", ["watched", "polled", "at exit"])
def test_new_triggers_are_moved_however_they_come_about(repo, how):
    for path in "tools/tasks.json", "node_modules/pkg/sub/.zed/tasks.json", "src/config", "tool":
        repo.write(path, "x\n")
    repo.link("x/y/up/back", "../../..")
    commands = "\n".join(CASES.values())

    def left():
        return [path for path in CASES if os.path.lexists(repo.ws / path)]

    if how == "at exit":
        result = live(repo, commands)
    else:
        shell = Shell(repo, wrapper=NO_INOTIFY if how == "polled" else ())
        shell.run(commands)
        eventually(lambda: not left())
        result = shell.end()
    listed = waiting(repo, held_in(result))
    assert left() == [] and [path for path in CASES if path not in listed] == []
    assert (repo.ws / "src/config").exists() and (repo.ws / "nested/.git/config").exists()


def test_what_hides_in_packages_or_too_deep_is_swept(repo):
    result = live(repo, "mkdir -p node_modules/a/b; ln -s ~/.ssh node_modules/a/b/out; touch node_modules/a/.envrc\n"
                        "deep=$(printf 'd/%.0s' $(seq 230)); mkdir -p $deep; echo x > $deep/.envrc")
    assert "node_modules/a/b/out" in result.stderr and "too deep" in result.stderr
    assert output(repo.host("find . -name .envrc -o -name out")) == "./node_modules/a/.envrc\n"


@pytest.mark.alone
def test_lost_events_lead_to_a_sweep(repo):
    with open("/proc/sys/fs/inotify/max_queued_events") as limit:
        flood = min(int(limit.read()), 100000)
    shell = Shell(repo)
    let_it_doze()
    shell.process.stdin.write(f"""python3 -c "
import os, time
open('go', 'w').close()
while os.path.exists('go'): time.sleep(0.01)
for n in range({flood}): open('ab'[n % 2], 'w').close()
open('.envrc', 'w').close()"\n""")
    shell.process.stdin.flush()
    eventually((repo.ws / "go").exists)
    shell.process.send_signal(signal.SIGSTOP)
    (repo.ws / "go").unlink()
    eventually((repo.ws / ".envrc").exists)
    shell.process.send_signal(signal.SIGCONT)
    eventually(lambda: not (repo.ws / ".envrc").exists())
    assert ".envrc" in waiting(repo, held_in(shell.end()))


@pytest.mark.alone
def test_a_held_file_can_be_applied_during_the_run_and_only_as_reviewed(repo):
    path = repo.ws / ".mcp.json"
    shell = Shell(repo)
    shell.run("echo first > .mcp.json; exec 3< .mcp.json")
    eventually(lambda: "+first" in repo.berm("diff").stdout)
    assert shell.run("echo second > /proc/self/fd/3") == 0
    eventually(lambda: repo.berm("apply").returncode == 0)
    let_it_doze()
    assert "look: berm diff" not in shell.end().stderr and path.read_text() == "first\n"


def test_no_version_is_destroyed(repo):
    shell = Shell(repo)
    for text in "one", "two":
        shell.run(f"echo {text} > .mcp.json")
        eventually(lambda: not (repo.ws / ".mcp.json").exists())
    result = shell.end()
    earlier = result.stderr.split("earlier versions of these files are in ")[1].strip()
    assert output(repo.host(f"cat {earlier}/*")) == "one\n"
    assert "+two" in output(repo.berm("diff", held_in(result)))
    output(repo.berm("discard"))
    assert status(repo) == ""


@pytest.mark.alone
def test_the_users_own_triggers_stay(box):
    box.git_init()
    commit(box, {".mcp.json": "{}\n", ".vscode/tasks.json": "{}\n"})
    shell = Shell(box)
    let_it_doze()
    box.host("mkdir -p sub/.zed; echo mine > sub/.zed/tasks.json; ln -s ~/.ssh out", check=True)
    eventually(lambda: shell.sees_mount(box.ws / "sub/.zed/tasks.json"))
    let_it_doze()
    assert shell.run("echo x >> sub/.zed/tasks.json") != 0
    shell.keep_busy()
    edited = [".mcp.json", ".vscode/launch.json", ".git/hooks/pre-commit"]
    box.host("".join(f"echo mine > {path};" for path in edited) + "git config alias.s '!echo'", check=True)
    assert shell.end().stderr == "" and (box.ws / "out").is_symlink()
    assert set(contents(box, [*edited, "sub/.zed/tasks.json"]).values()) == {"mine\n"}
    assert output(box.host("git config alias.s")) == "!echo\n"


def test_one_of_unknown_origin_is_kept_for_review(repo):
    shell = Shell(repo)
    shell.keep_busy()
    path = repo.write(".mcp.json", "mine\n")
    result = shell.end()
    assert not path.exists()
    output(repo.berm("apply", held_in(result)))
    assert path.read_text() == "mine\n"


@pytest.mark.alone
def test_the_next_command_sweeps_after_a_kill(box):
    box.git_init()
    shell = Shell(box)
    shell.run("mkdir -p node_modules/a/b; ln -s ~/.ssh node_modules/a/b/out; echo x > .git/hooks/pre-commit")
    shell.process.kill()
    shell.process.wait()
    let_it_doze()
    mine = box.write(".mcp.json", "made afterwards\n")
    assert (box.ws / "node_modules/a/b/out").is_symlink()
    result = box.run("true")
    listed = waiting(box, held_in(result))
    assert "was killed" in result.stderr and "a/b/out" in listed and "hooks/pre-commit" in listed
    assert status(box) == "?? .mcp.json\n" and mine.exists()
    assert box.run("true").stderr == ""


def test_it_works_where_overlays_do_not(user_box):
    state = "/dev/shm/berm-live-test"
    user_box.write(".vscode/mounted/tasks.json", "{}\n")
    mounted = user_box.ws / ".vscode/mounted"
    assert os.system(f"mount --bind {mounted} {mounted}") == 0
    try:
        result = live(user_box, "echo x > .vscode/a; echo x > .vscode/mounted/tasks.json; echo x > .envrc",
                      env={"XDG_STATE_HOME": state})
        assert result.stderr.count("Read-only") == 2 and not (user_box.ws / ".envrc").exists()
        output(user_box.berm("apply", held_in(result), env={"XDG_STATE_HOME": state}))
        assert (user_box.ws / ".envrc").read_text() == "x\n"
    finally:
        os.system(f"umount {mounted}")
        shutil.rmtree(state, ignore_errors=True)


def test_installs_hold_nothing(repo, registry):
    repo.write("package.json", json.dumps({"devDependencies": {"prettier": "*"},
                                           "scripts": {"prepare": "cat husky.sh > .husky/_/h"}}))
    for path in "husky.sh", ".husky/_/h":
        repo.write(path, SCRIPT)
    env = ["--env", "npm_config_registry=http://registry.test"]
    holds_nothing(repo, "npm install --no-audit && npm ci --no-audit && npx prettier --version && "
                        "python3 -m venv --without-pip .venv && .venv/bin/python -c pass", *env)


def test_a_watcher_inside_hears_the_host(repo):
    repo.write("src/a.js", "")
    shell = Shell(repo)
    shell.run("""node -e "fs.watch('src', () => { fs.writeFileSync('heard', ''); process.exit() })" >/dev/null &""")
    eventually(lambda: repo.write("src/a.js", "1") and (repo.ws / "heard").exists())
    assert shell.end().stderr == ""


def test_a_grant_of_the_trigger_itself_lets_it_be_written(repo):
    path = repo.write(".claude/settings.json", "{}\n")
    held_in(live(repo, "echo a > .claude/settings.json", "--write", "."))
    holds_nothing(repo, "echo b > .claude/settings.json", "--write", ".claude")
    assert path.read_text() == "b\n"


def test_the_strict_gate_covers_build_files_too(repo):
    commit(repo, {"Makefile": "all:\n"})
    cmd = "echo x >> Makefile; echo x > setup.py"
    assert "setup.py" in waiting(repo, held_in(live(repo, cmd, "--gate", "strict"))) and status(repo) == ""
    holds_nothing(repo, cmd)
    assert status(repo) == " M Makefile\n?? setup.py\n"


def test_the_shell_is_live_and_explain_says_what_is_protected(repo):
    commit(repo, EXISTING)
    result = repo.host(f"echo 'echo x > z; echo x > .envrc' | {layout.BERM} shell")
    assert ".envrc" in waiting(repo, held_in(result)) and status(repo) == "?? z\n"
    lines = [line.split()[:2] for line in output(repo.berm("explain", "--live")).splitlines()]
    for kind, path in ("read-only", "scripts/check.sh"), ("overlay", ".husky"), ("checked", ".git/config"):
        assert [kind, str(repo.ws / path)] in lines


def test_a_write_while_the_shield_is_down_goes_to_review(repo):
    path = repo.write(".mcp.json", "{}\n")
    shell = Shell(repo)
    shell.run("mkfifo go; { read line < go; echo theirs >> .mcp.json; } >/dev/null 2>&1 &")
    shell.process.send_signal(signal.SIGSTOP)
    repo.host("echo mine > t; mv t .mcp.json; echo > go", check=True)
    eventually(lambda: "theirs" in path.read_text())
    shell.process.send_signal(signal.SIGCONT)
    eventually(lambda: not path.exists())
    assert "+mine\n+theirs" in output(repo.berm("diff", held_in(shell.end())))


def test_home_as_the_workspace_leaves_berms_state_alone(user_box):
    flags = ["--workspace", user_box.home]
    for _ in range(2):
        result = live(user_box, "echo x > .mcp.json; sleep 0.4", *flags)
        assert "held 1 " in result.stderr and "+x" in output(user_box.berm("diff", *flags, held_in(result)))


def test_a_trigger_that_cannot_be_moved_stops_the_run(user_box):
    state = user_box.mkdir(user_box.home / "small")
    env = {"XDG_STATE_HOME": state}
    assert os.system(f"mount -t tmpfs -o size=2m,uid={user_box.account.owner} small {state}") == 0
    try:
        result = live(user_box, "head -c 3000000 /dev/zero > big; mv big .envrc; sleep 50", env=env)
        assert result.returncode == 125 and ".envrc: No space" in result.stderr
        assert (user_box.ws / ".envrc").stat().st_size == 3000000
        assert os.system(f"mount -o remount,size=20m {state}") == 0
        assert ".envrc" in output(user_box.berm("diff", "--stat", env=env))
        assert not (user_box.ws / ".envrc").exists()
    finally:
        os.system(f"umount {state}")
