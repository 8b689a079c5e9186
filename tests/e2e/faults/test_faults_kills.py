"""SIGKILL at random system calls of berm's whole life. BERM_THOROUGH is the seed, and makes 1,000 kills of 100."""
import collections
import contextlib
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness.checks import output
from harness.faults import SEED, THOROUGH, WORK, Project, each_case, run_of, sabotaged
from harness.limits import explained
from harness.processes import describe
from harness.trees import small_disk, waiting_id

LIMITED = ("--memory", "1G")  # so that there is a watcher from the start, and a cgroup where berm can make one
# Each phase begins with the first call, after the previous one's, whose "name text" matches.
LANDING = {"planning the landing": "symlink(at)? [0-9a-f.]{8}", "staging": "pwrite64 s", "swapping": "pwrite64 w",
           "finishing": "pwrite64 f", "keeping the way back": "pwrite64 r"}
SANDBOX = {"planning": "", "set-up": "(rename|mkdir).*/live/", "command": "execve", "ending": "fchmodat .*work/work$"}
RUN = SANDBOX | {"gate": "rename.*/changes$"} | LANDING | {
    "cache compaction": "mkdirat new-cache-layer", "clean-up": "ioctl", "log": "flock"}
APPLY = {"choosing": "", "review": "flock"} | LANDING
CHANGES_DISK = re.compile("rename|link|unlink|symlink|mkdir|mknod|write|pwrite|sendfile|f?chmod|f(set|remove)xattr")


def by_phase(calls, phases):
    found = collections.defaultdict(list)
    ahead = list(phases.items())
    for call in calls:
        if ahead and re.match(ahead[0][1], f"{call.name} {call.text}"):
            phase = ahead.pop(0)[0]
        found[phase].append(call)
    return found


def helpers_in(calls):
    """The processes that berm has forked so far, by role."""
    marks = {"init": lambda call: call.name == "pivot_root", "watcher": lambda call: call.text == "berm-watcher"}
    return {role: call.process for role, is_mark in marks.items() for call in reversed(calls) if is_mark(call)}


def run_id(result):
    return next((call.text[-8:] for call in result.calls if re.search("/live/[0-9a-f]{8}$", call.text)), None)


class Run:
    """The default mode: the command's changes pass the gate, and land."""
    phases = RUN
    victims = ["berm", "berm", "all", "another helper"]
    aims: list[str] | None = None  # the phases to kill in, if not all
    arguments = run_of(WORK, *LIMITED)

    def __init__(self, project):
        self.project, self.box = project, project.box
        self.aims = self.aims or list(self.phases)

    def prepare(self):
        pass

    def check(self, killed):
        finished = "finished" in killed.stdout
        age = self.project.expect_of_run(killed)
        if finished:
            self.project.finish(run_id(killed))
        elif run_id(killed):
            self.box.berm("discard", run_id(killed))
        return age


class Helpers(Run):
    """berm lives on, and must not land half of a command's work as if it were all."""
    victims = ["init", "watcher"]
    aims = ["set-up", "command"]


class Session(Run):
    """A later run in a session must not cost the work of an earlier one."""
    phases = SANDBOX | {"gate": "unshare"}
    arguments = run_of("touch edit; cat added/moved", "--session", "work", *LIMITED)

    def prepare(self):
        output(self.box.berm(*run_of(WORK, "--session", "work")))

    def check(self, killed):
        assert output(self.box.run("cat edit anew/g", "--session", "work")) == "new\nnew\n"
        age = self.project.expect("old", after=killed)
        self.project.finish("work")
        return age


class Apply(Run):
    phases = APPLY

    def prepare(self):
        self.id = waiting_id(self.box.berm(*run_of(WORK, "--hold")))
        self.arguments = ["apply", self.id]

    def check(self, killed):
        age = self.project.expect("old", "accepted", after=killed)
        self.project.finish(self.id)
        return age


class Undo(Apply):
    def prepare(self):
        super().prepare()
        output(self.box.berm("apply", self.id))
        self.arguments = ["undo", self.id]

    def check(self, killed):
        age = self.project.expect("accepted", "old", after=killed)
        self.project.expect("old", after=self.box.berm("undo", self.id))
        return age


class Recovery(Apply):
    """The command that finishes a killed landing is killed in turn."""
    phases = {"finding": "", "swapping": "pread64"} | {name: LANDING[name] for name in list(LANDING)[-2:]}

    def __init__(self, project):
        super().__init__(project)
        project.start_over()
        super().prepare()
        swaps = by_phase(sabotaged(self.box, self.arguments).calls, APPLY)["swapping"]
        self.midway = [call for call in swaps if call.name == "linkat"][1]

    def prepare(self):
        super().prepare()
        assert sabotaged(self.box, self.arguments, self.midway).struck and "mixture" in self.project.age()
        self.arguments = ["diff", "--stat", self.id]


def check_logs(box, logs):
    for log in logs:
        result = box.berm("log", log.name)
        assert result.returncode == 0, describe(result)


def check_state_is_bounded(project):
    state = project.state
    assert len(list(state.glob("live/*"))) <= 2 and len(list(state.glob("caches/*/[0-9]*"))) <= 3
    assert len(list(state.glob("changes/*.*/info"))) <= 21
    for pattern in ("*", "*/*", "*/*/*"):  # what a kill has left is spared for an hour
        for path in state.glob(pattern):
            os.utime(path, (0, time.time() - 7200), follow_symlinks=False)
    output(project.box.berm("gc", "--all"))
    left = [path for pattern in ("live/*", "changes/*", "landing/*", "caches/*", "**/*.new")
            for path in state.glob(pattern)]
    assert not left


def choose_point(chance, scenario, calls, phase):
    """Gives a call, and the role and the name of the victim. Half of the calls are among those that write."""
    among = by_phase(calls, scenario.phases)[phase]
    call = chance.choice(chance.choice([among, [each for each in among if CHANGES_DISK.match(each.name)] or among]))
    begun = {each.process for each in calls[:calls.index(call) + 1]}
    names = {"berm": "0", "all": "all"} | {role: name for role, name in helpers_in(calls).items() if name in begun}
    if call.process not in names.values():
        names["another helper"] = call.process
    role = chance.choice([role for role in scenario.victims if role in names] or ["berm"])
    return call, role, names[role]


def kill_often(box, kind, count, cgroups=None):
    project = Project(box)
    scenario = kind(project)
    mounts = Path("/proc/self/mountinfo").read_text()
    chance = random.Random(f"{SEED} {kind.__name__} {count}")
    hit, victims = collections.Counter(), collections.Counter()

    def unharmed_calls():
        project.start_over(forget=False)
        scenario.prepare()
        whole = sabotaged(box, scenario.arguments)
        output(whole)
        scenario.check(whole)
        assert by_phase(whole.calls, kind.phases).keys() == kind.phases.keys()
        return whole.calls

    def points():
        """A call's number drifts as the state fills, so a kill counts for the phase that it did hit."""
        for number in range(3 * count):
            if hit.total() >= count and hit.keys() >= set(scenario.aims):
                return
            if number % 10 == 0:
                calls = unharmed_calls()
            yield choose_point(chance, scenario, calls, min(reversed(scenario.aims), key=lambda phase: hit[phase]))

    def attempt(point):
        call, role, victim = point
        project.start_over(forget=False)
        scenario.prepare()
        logs = set(project.state.glob("logs/*"))
        killed = sabotaged(box, scenario.arguments, call, f"kill={victim}")
        if killed.struck:
            hit[list(by_phase(killed.calls, kind.phases))[-1]] += 1
            victims[role] += 1
        logs = set(project.state.glob("logs/*")) - logs
        assert Path("/proc/self/mountinfo").read_text() == mounts
        project.recover(*LIMITED if cgroups else ())
        assert not cgroups or not (cgroups / f"berm-run-{run_id(killed)}").exists()
        check_logs(box, logs)
        project.check_git()
        return scenario.check(killed)

    ages = each_case(points(), attempt)
    print(f"\n{kind.__name__}, seed {SEED}: {hit.total()} kills\n  phases: {dict(hit)}\n  victims: {dict(victims)}\n"
          f"  the tree afterwards: {dict(ages)}")
    assert hit.total() >= count and hit.keys() >= set(scenario.aims)
    check_state_is_bounded(project)


@pytest.mark.parametrize("kind, disk, count", [
    (Run, "same", 30), (Run, "other", 13), (Helpers, "same", 10), (Session, "same", 8), (Apply, "same", 7),
    (Apply, "other", 7), (Undo, "same", 7), (Recovery, "same", 5)])
def test_a_kill_at_any_point_loses_nothing_and_leaves_nothing(user_box, kind, disk, count):
    with small_disk(user_box, ".") if disk == "other" else contextlib.nullcontext():
        kill_often(user_box, kind, count * (10 if THOROUGH else 1))


class RootsRun(Run):
    """The cgroup is made in the set-up, and goes before the gate."""
    victims = ["berm", "all", "init", "watcher"]
    aims = ["set-up", "command", "ending", "gate", "swapping"]


def test_a_kill_leaves_no_cgroup(root_box):
    home = re.search(r"by a cgroup \(v[12]\) below (.*)", explained(root_box, "memory", *LIMITED))
    if not home:
        pytest.skip("this machine gives root no memory cgroup")
    output(root_box.run("true"))  # the first run has a self-test, with an ID of its own
    made = sabotaged(root_box, run_of("true", *LIMITED))
    assert any(call.name == "mkdirat" and call.text == f"berm-run-{run_id(made)}" for call in made.calls)
    kill_often(root_box, RootsRun, 130 if THOROUGH else 13, cgroups=Path(home[1]))


def test_a_run_that_lost_its_init_keeps_no_cache_writes(user_box):
    box = user_box
    output(box.run("mkdir -p ~/.cache/pip; echo whole > ~/.cache/pip/f"))
    process = box.spawn(["berm", "run", "sh", "-c", ": > ~/.cache/pip/f; echo ready; sleep 60"],
                        stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert process.stdout.readline() == b"ready\n"
    for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
        if Path(f"/proc/{child}/status").read_text().split("NSpid:")[1].splitlines()[0].split()[-1] == "1":
            os.kill(int(child), signal.SIGKILL)
    assert process.wait(30) == 125
    assert output(box.run("cat ~/.cache/pip/f")) == "whole\n"
