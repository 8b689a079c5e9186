"""Faults at chosen system calls, through fixtures/saboteur.c, and a project to try them on."""
import collections
import contextlib
import functools
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from workstation import layout

from .box import creating_files_as
from .checks import FIXTURES, output
from .processes import describe
from .trees import timeless

sys.path.append(str(FIXTURES))
from snapshot import snapshot  # noqa: E402

THOROUGH = bool(os.environ.get("BERM_THOROUGH"))
SEED = int(os.environ.get("BERM_THOROUGH") or 0)
SOME_STAYED = 99


class Call(NamedTuple):
    process: str
    name: str
    nth: str
    text: str


NOWHERE = Call("0", "none", "0", "")


@functools.cache
def saboteur():
    path = Path(tempfile.mkdtemp()) / "saboteur"
    path.parent.chmod(0o755)
    subprocess.run(["gcc", "-O1", "-o", path, FIXTURES / "saboteur.c", "-lseccomp"], check=True)
    return path


def sabotaged(box, arguments, at=NOWHERE, action="kill=all", wrapper=()):
    """Runs berm until all its processes are gone. The result has `calls`, up to the fault, and `struck`."""
    trace = saboteur().with_name("trace")
    argv = [saboteur(), trace, *at[:3], action, *box.account.command([*wrapper, layout.BERM, *arguments])]
    with creating_files_as(box.account.owner):
        process = subprocess.Popen(argv, cwd=box.ws, env=box.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                   stderr=subprocess.PIPE, text=True, errors="backslashreplace")
    try:
        stdout, stderr = process.communicate(timeout=300)
    finally:
        process.kill()
    result = subprocess.CompletedProcess([*arguments, at, action], process.wait(), stdout, stderr)
    assert result.returncode not in (SOME_STAYED, -6), f"a process stayed, or the script failed: {describe(result)}"
    lines = trace.read_text().rpartition("exec\n0 ")[2].splitlines()[1:]
    result.struck = lines[-1:] == ["!"]
    result.calls = [Call(*line.split(" ", 3)) for line in lines if line != "!"]
    return result


def some(items, count, seed=""):
    """`count` of them in their order, and ten times as many in a thorough run."""
    count *= 10 if THOROUGH else 1
    if len(items) <= count:
        return list(items)
    return [items[i] for i in sorted(random.Random(f"{SEED} {seed}").sample(range(len(items)), count))]


def each_case(cases, attempt):
    """Tries them all, so that one failure does not hide the next. Returns how often each result came."""
    results, failures = collections.Counter(), []
    for case in cases:
        try:
            results[attempt(case)] += 1
        except AssertionError as failure:
            failures.append(f"{case}: {str(failure).replace(repr(WORK), 'WORK')[:900]}")
            print(failures[-1], flush=True)
    assert not failures, f"{len(failures)} cases failed:\n" + "\n\n".join(failures[:12])
    return results


SECRET = "CANARY-granted-7f3a09c1"
HOOK = "./.git/hooks/pre-commit"
CACHE = "~/.cache/pip"
START = """
mkdir -p gone anew src/deep; echo TOKEN=CANARY-env > src/deep/.env
for name in edit moved swap gone/f anew/f src/deep/edit; do echo old $name > $name; done
git init -q --template=; mkdir .git/hooks; echo .env > .gitignore; git add -A; git commit -qm First
"""
# It edits, deletes, renames, commits, adds to a cache and writes a trigger.
WORK = f"""
cat src/deep/.env 2>/dev/null
echo new > edit; echo new > src/deep/edit; rm -r gone anew swap; mkdir anew swap added; mv moved added/moved
echo new > anew/g; echo new > swap/h; chmod 700 src
export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'
git add -A; git -c maintenance.auto=false -c gc.auto=0 commit -qm Second
mkdir -p {CACHE}/a {CACHE}/b; echo $BERM_RUN > {CACHE}/a/f; echo $BERM_RUN > {CACHE}/b/f
echo exit > {HOOK}; chmod +x {HOOK}; echo finished
"""


def run_of(script, *flags):
    return ["run", *flags, "--", "sh", "-ec", script]


class Project:
    """A repository, and its three good states: `old`, `new`, and `accepted`, which has the trigger too."""

    def __init__(self, box):
        self.box = box
        self.state = Path(box.env.get("XDG_STATE_HOME", box.home / ".local/state")) / "berm"
        self.model = box.mkdir(box.home / "model")
        box.host(["sh", "-ec", START], cwd=self.model, check=True)
        self.start_over()
        self.old = self.files()
        output(box.berm(*run_of(WORK)))
        self.new = self.files()
        output(box.berm("apply"))
        self.accepted = self.files()
        assert self.accepted.keys() - self.new.keys() == {HOOK} and self.new != self.old

    def start_over(self, forget=True):
        for entry in self.box.ws.iterdir():
            shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
        subprocess.run(["cp", "-aT", self.model, self.box.ws], check=True)
        for name in ("changes", "landing") if forget else ():
            shutil.rmtree(self.state / name, ignore_errors=True)
        for approvals in self.state.glob("workspaces/*/approved"):
            approvals.unlink()

    def files(self):
        """Objects stay after an undo, and the index has inode numbers, so only its paths count."""
        with contextlib.chdir(self.box.ws):
            found = timeless(snapshot("."), without=".git/objects/")
            found["./.git/index"] = re.findall(rb"(?:anew|swap|gone)/\w\0", Path(".git/index").read_bytes())
        return found

    def age(self):
        files = self.files()
        for name in ("old", "new", "accepted"):
            if files == getattr(self, name):
                return name
        nearest = min(([path for path in files.keys() | good.keys() if files.get(path) != good.get(path)]
                       for good in (self.old, self.new, self.accepted)), key=len)
        return f"a mixture: {sorted(nearest)}"

    def expect(self, *ages, after):
        age = self.age()
        assert age in ages, f"the tree is {age}, not {' or '.join(ages)}, after {describe(after)}"
        return age

    def expect_of_run(self, result):
        """If the gate could not ask git, the commit is held as a whole, and berm says so."""
        if re.search("index and refs +.*could not (check|confirm)", result.stderr):
            git = {path for path in self.old.keys() | self.new.keys() if path.startswith("./.git/")}
            assert self.files() == {path: entry for good in (self.new, self.old) for path, entry in good.items()
                                    if (path in git) == (good is self.old)}, describe(result)
            return "new, with the commit held"
        ages = ["old"] * (result.returncode != 0) + ["new"] * ("finished" in result.stdout)
        return self.expect(*ages, after=result)

    def recover(self, *flags):
        """The next command must work, on a whole cache, and leave no landing under way."""
        result = self.box.run(f"cat {CACHE}/a/f {CACHE}/b/f", *flags)
        first, second = output(result).split()
        assert first == second, "the cache is half old and half new"
        assert "cannot" not in result.stderr, describe(result)
        assert not list(self.state.glob("landing/*")), describe(result)
        return result

    def check_git(self):
        output(self.box.host(["git", "fsck", "--strict"]))

    def finish(self, *name):
        """All that the command did must still be able to land, and to be taken back."""
        result = self.box.berm("apply", *name)
        self.expect("accepted", after=result)
        self.check_git()
        result = self.box.berm("undo", *name)
        self.expect("old", after=result)
