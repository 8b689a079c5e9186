"""Changes that the host or another run makes at awkward moments are not overwritten."""
import os
import subprocess
import time
from pathlib import Path

import pytest

from harness.checks import output, system_file
from harness.live import Shell
from harness.terminal import wait_until
from harness.trees import waiting_id, waiting_run
from workstation import layout


def test_files_in_a_folder_that_landed_whole_are_conflicts(user_box):
    box = user_box
    write = "mkdir -p new/deep; echo {0} > new/deep/shared; echo equal > new/equal; touch new/{0}"
    with waiting_run(box, write.format("one")) as first, waiting_run(box, write.format("two")) as second:
        assert first().stderr == ""
        assert "held 1 in conflict" in second().stderr
    assert (box.ws / "new/deep/shared").read_text() == "one\n" and (box.ws / "new/two").exists()
    assert box.run("echo three > new/deep/shared").stderr == ""


def test_a_file_deleted_while_its_edit_waits_is_a_conflict(user_box):
    box = user_box
    for name in ("gone", "kept"):
        box.write(name, "old\n")
    run = waiting_id(box.run("sed -i s/old/new/ gone kept; touch added", "--hold"))
    (box.ws / "gone").unlink()
    result = box.berm("apply", run)
    assert result.returncode == 1 and "deleted on the host" in result.stderr
    assert output(box.host("ls; cat kept")) == "added\nkept\nnew\n"
    output(box.berm("apply", run, "--force"))
    assert (box.ws / "gone").read_text() == "new\n"


def test_an_edit_made_while_the_gate_works_is_a_conflict(user_box):
    box = user_box
    for name in ("both", "theirs"):
        box.write(name, "old\n")
    box.git_init()
    slow_git = '#!/bin/sh\nuntil test -e /usr/local/bin/go; do sleep 0.0123; done\nexec /usr/bin/git "$@"'
    with system_file(Path("/usr/local/bin/git"), slow_git, 0o755):
        process = box.spawn([layout.BERM, "run", "--", "sh", "-c",
                             "echo new | tee both > theirs; /usr/bin/git commit -qam New"], stderr=subprocess.PIPE)
        wait_until(lambda: box.host(["pgrep", "-f", "^/bin/sh /usr/local/bin/git"]).returncode == 0, "the gate's git")
        box.write("both", "mine\n")
        with system_file(Path("/usr/local/bin/go"), ""):
            assert b"held 1 in conflict" in process.communicate(timeout=60)[1]
    assert output(box.host("cat both theirs")) == "mine\nnew\n"


def test_worktrees_of_one_repository_take_turns(user_box):
    """Both bring the same new folders of objects, and the first is slow between its plan and its swap."""
    box = user_box
    box.git_init()
    box.host("git worktree add -q ../linked", check=True)
    work = "for i in $(seq 60); do echo $PWD $i > $i; done; git add .; git commit -qm Work"
    slow, quick = (waiting_id(box.run(work, "--hold", cwd=tree)) for tree in ("../linked", "."))
    process = box.spawn(["strace", "-o", "/dev/null", "-e", "inject=fdatasync:delay_enter=1000000:when=1",
                         layout.BERM, "apply", "--quiet", slow])
    wait_until(lambda: process.poll() is not None or any(box.home.glob(".local/state/berm/changes/*/*/slots/+*")),
               "the first landing")
    output(box.berm("apply", quick))
    assert process.wait() == 0 and output(box.host("git fsck && git rev-list --all --count")) == "3\n"


def test_a_sessions_name_belongs_to_its_workspace(user_box):
    box = user_box
    for name in ("one", "two"):
        output(box.run("touch file", "--session", "work", cwd=box.git_init(name)))
    assert "say which" in box.berm("apply", "work").stderr
    output(box.berm("apply", "work", cwd="one"))
    assert (box.ws / "one/file").exists() and not (box.ws / "two/file").exists()


def test_the_log_counts_the_files_of_a_new_folder(user_box):
    result = user_box.run("mkdir -p d/e; touch a d/b d/e/c .envrc")
    assert "applied 3 changes" in result.stderr
    assert '"landed":3' in output(user_box.berm("log", "--json"))
    assert "3 landed, 1 held" in output(user_box.berm("log"))


@pytest.mark.parametrize("late", ["", "echo planted > .envrc", "mv old .envrc", "mv deep .vscode"])
def test_undo_brings_in_nothing_that_was_written_to_a_removed_folder(user_box, late):
    box = user_box
    box.write("out/old", "old\n")
    box.write("out/deep/tasks.json", "{}\n")
    os.link(box.write("out/linked", "linked\n"), box.home / "twin")
    shell = Shell(box)
    assert shell.run("cd out") == 0
    output(box.run("rm -r out"))
    time.sleep(0.02)  # a tick of the clock that stamps files
    (box.home / "twin").unlink()
    assert shell.run(late or "true") == 0
    shell.end()
    result = box.berm("undo")
    if late:
        assert (result.returncode, (box.ws / "out").exists()) == (1, False)
        assert "was written after its folder had been moved away" in result.stderr
        result = box.berm("undo", "--force")
    assert result.returncode == 0 and (box.ws / "out/linked").read_text() == "linked\n"
