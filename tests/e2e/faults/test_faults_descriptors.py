"""An open that fails for want of descriptors, or a fork for want of processes, must never pass for a missing file."""
import errno
import json
import re
import shutil

import pytest

from harness.checks import output
from harness.faults import HOOK, SECRET, WORK, Project, each_case, run_of, sabotaged, some
from harness.processes import describe
from harness.trees import waiting_id
from workstation import layout

OPENS = {"openat", "openat2", "open", "memfd_create", "socket", "socketpair", "pipe2", "pidfd_open", "epoll_create1",
         "signalfd4", "timerfd_create", "eventfd2", "open_tree", "fsopen", "fsmount"}
NAMES_CAUSE = re.compile("Too many open files|Resource temporarily unavailable")


def limited(box, option, arguments):
    return box.host(["prlimit", option, layout.BERM, *arguments])


def sweep(box, prepare, check, count):
    """Every limit on descriptors until there are enough, and then single opens that fail, as with a full file table.

    `prepare` gives berm's arguments. `check` gets the result, and gives True if berm did its whole job."""
    def with_limit(limit):
        return check(limited(box, f"--nofile={limit}", prepare()))

    def with_failure(call):
        return check(sabotaged(box, prepare(), call, f"fail={errno.ENFILE}"))

    whole = sabotaged(box, prepare())
    assert check(whole), describe(whole)
    done = []
    each_case((limit for limit in range(3, 200) if done[-2:] != [True, True]),
              lambda limit: done.append(with_limit(limit)))
    assert not done[0] and done[-1]
    each_case(some([call for call in whole.calls if call.name in OPENS], count), with_failure)


def explains(result):
    assert result.returncode == 0 or NAMES_CAUSE.search(result.stderr), describe(result)


def check_run(project, result):
    assert "CANARY" not in result.stdout + result.stderr, describe(result)
    project.recover()
    finished = "finished" in result.stdout
    age = project.expect_of_run(result)
    if finished:
        project.finish()
    return age == "new"


def test_a_run_without_descriptors(user_box):
    project = Project(user_box)

    def prepare():
        project.start_over()
        for survey in project.state.glob("workspaces/*/survey"):
            survey.unlink()
        return run_of(WORK)

    def check(result):
        if "finished" not in result.stdout and result.returncode == 125:
            explains(result)
        return check_run(project, result)

    sweep(user_box, prepare, check, 25)


def test_the_gate_takes_no_failed_open_for_a_missing_file(user_box):
    """These are triggers only because of other files, which the gate must open."""
    box = user_box
    box.env["TOKEN"] = SECRET
    box.write("tools/check.sh", "true\n")
    box.write(".husky/pre-push", "sh tools/check.sh\n", 0o755)
    box.write("team/pre-commit", "true\n", 0o755)
    box.git_init()
    box.host("git config core.hooksPath team", check=True)
    script = "echo false | tee tools/check.sh team/pre-commit; echo $TOKEN > leak; echo $BERM_RUN > plain"
    arguments = run_of(script, "--secret", "TOKEN")
    whole = sabotaged(box, arguments)
    assert "applied 1 change, held 3" in whole.stderr, describe(whole)
    box.berm("discard")
    box.berm("gc", "--all")
    box.host("git checkout -q .", check=True)
    whole = sabotaged(box, arguments)  # the first run had a self-test too
    start = next(i for i, call in enumerate(whole.calls) if call.text.endswith("/holds"))
    end = next(i for i, call in enumerate(whole.calls) if i > start and call.name.startswith("symlink"))

    def attempt(call):
        box.berm("discard")
        box.berm("gc", "--all")
        box.host("git checkout -q . && rm -f leak", check=True)
        result = sabotaged(box, arguments, call, f"fail={errno.EMFILE}")
        explains(result)
        assert output(box.host("cat tools/check.sh team/pre-commit; ls")).split() == [
            "true", "true", "plain", "team", "tools"], describe(result)
        return result.returncode

    assert each_case(some([call for call in whole.calls[start:end] if call.name in OPENS], 25), attempt)[125]


def test_a_live_run_without_descriptors(user_box):
    """A trigger that the last sweep could not see must be taken by the next command."""
    box = user_box
    box.write("a/b/file", "")
    mine = box.write("c/d/.envrc", "mine\n")
    box.git_init()
    triggers = [box.ws / "a/b/.envrc", box.ws / HOOK]
    arguments = run_of(f"echo true > a/b/.envrc; echo true > {HOOK}; echo true > {mine} || true", "--live")

    def check(result):
        output(box.run("true"))
        left = [path for path in triggers if path.exists()]
        for path in left:
            path.unlink()
        shutil.rmtree(box.home / ".local/state/berm/changes", ignore_errors=True)
        assert not left and mine.exists() and mine.read_text() == "mine\n", describe(result)
        return result.returncode == 0

    box.host(arguments[3:], check=True)
    for path in triggers:  # the control
        path.unlink()
    box.write(mine, "mine\n")
    check(box.berm(*arguments))
    sweep(box, lambda: arguments, check, 15)


@pytest.mark.parametrize("command", ["apply", "undo"])
def test_apply_and_undo_without_descriptors(user_box, command):
    box = user_box
    project = Project(box)
    before, after = ("old", "accepted") if command == "apply" else ("accepted", "old")

    def prepare():
        project.start_over()
        output(box.berm(*run_of(WORK, "--hold")))
        if command == "undo":
            output(box.berm("apply"))
        return [command]

    def check(result):
        explains(result)
        project.recover()
        age = project.expect(after, *[before] * (result.returncode != 0), after=result)
        if command == "apply":
            project.finish()
        elif age == before:
            project.expect("old", after=box.berm("undo"))
        return result.returncode == 0

    sweep(box, prepare, check, 12)


def test_diff_and_gc_without_descriptors(user_box):
    box = user_box
    project = Project(box)
    project.start_over()
    box.env["TOKEN"] = SECRET
    run = waiting_id(box.berm(*run_of(f"echo $TOKEN > leak; {WORK}", "--hold", "--secret", "TOKEN")))
    patch = output(box.berm("diff"))
    assert "held for a granted secret" in patch and f"held: {HOOK[2:]}" in patch

    def check_diff(result):
        explains(result)
        assert SECRET not in result.stdout and (result.returncode != 0 or result.stdout == patch), describe(result)
        return result.returncode == 0

    def check_gc(result):
        explains(result)
        project.recover()
        return result.returncode == 0

    sweep(box, lambda: ["diff"], check_diff, 25)
    sweep(box, lambda: ["gc"], check_gc, 15)
    assert output(box.berm("diff", run)) == patch


def statuses(result):
    findings = json.loads(result.stdout)["findings"] if result.stdout else []
    return {status: {each["id"] for each in findings if each["status"] == status} for status in ("pass", "fail")}


@pytest.mark.parametrize("arguments", [["scan", "--json", "."], ["verify", "--json"]], ids=["scan", "verify"])
def test_no_check_passes_for_want_of_a_descriptor(user_box, arguments):
    box = user_box
    box.write("deploy/a/compose.yaml", "services:\n  a:\n    image: a\n    privileged: true\n")
    box.write("deploy/pod.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  hostNetwork: true\n"
                                 "  containers: [{name: c, image: c}]\n")
    failing = statuses(box.berm(*arguments))["fail"]
    assert failing

    def check(result):
        found = statuses(result)
        assert result.returncode != 0 and not found["pass"] & failing - found["fail"], describe(result)[-600:]
        return found["fail"] == failing

    sweep(box, lambda: arguments, check, 40)


def test_a_probe_without_descriptors_proves_nothing(user_box):
    """The launcher contains nothing, so only a probe that could not look would let these pass."""
    def through(limit):
        result = user_box.berm("verify", "--json", "--", "prlimit", f"--nofile={limit}")
        assert result.returncode != 0, describe(result)
        return statuses(result)

    failing = through(1024)["fail"]
    assert "credential-file" in failing
    for limit in (4, 5, 6):
        found = through(limit)
        assert not found["pass"] & failing - found["fail"], limit


def test_a_limit_on_processes(user_box):
    """The limit counts all of the user's processes, so single forks are made to fail as well."""
    box = user_box
    project = Project(box)
    project.start_over()
    arguments = run_of(WORK, "--memory", "1G")
    forks = [call for call in sabotaged(box, arguments).calls if call.name in ("clone", "clone3", "fork", "vfork")]
    assert len(forks) >= 4

    def attempt(start):
        project.start_over()
        result = start()
        if result.returncode == 125:
            explains(result)
        return check_run(project, result)

    assert each_case([lambda: limited(box, "--nproc=1", arguments)], attempt) == {False: 1}
    each_case(forks, lambda call: attempt(lambda: sabotaged(box, arguments, call, f"fail={errno.EAGAIN}")))


def test_a_live_run_that_cannot_map_its_user_leaves_no_trigger(user_box):
    """Its own files then look like another user's, which the last sweep would spare."""
    box = user_box
    box.git_init()
    trigger = box.mkdir(box.ws / "a") / ".envrc"
    arguments = run_of("echo true > a/.envrc", "--live")
    box.host(arguments[3:], check=True)
    trigger.unlink()  # the control
    output(box.berm(*arguments))
    [mapping] = [call for call in sabotaged(box, arguments).calls
                 if call.name in OPENS and call.process == "0" and call.text == "/proc/self/uid_map"]
    for shift in (-1, 0, 1):  # the count of earlier opens varies a little
        sabotaged(box, arguments, mapping._replace(nth=str(int(mapping.nth) + shift)), f"fail={errno.ENFILE}")
        output(box.run("true"))
        assert not trigger.exists()
