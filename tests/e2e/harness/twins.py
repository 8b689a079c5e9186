"""Does the same work twice at the same path, natively and under plain `berm run`, and compares."""
import contextlib
import difflib
import hashlib
import os
import re
import stat
import subprocess
from collections import namedtuple
from fnmatch import fnmatchcase

from workstation import accounts

from .box import Box
from .processes import describe

# `says` must be in the output. `writes=False` asserts that it changes no file. `native` steps never use berm:
# they stand for the user's editor, or show that what landed works without it.
Step = namedtuple("Step", "cmd says code writes native", defaults=["", 0, True, False])
Trace = namedtuple("Trace", "code output written")

DATE = "2020-02-02T02:02:02Z"
ENV = {"GIT_AUTHOR_DATE": DATE, "GIT_COMMITTER_DATE": DATE, "NO_COLOR": "1"}
TIMES = r"\d\d:\d\d:\d\d|\b\d+(m \d+)?(\.\d+)? ?(ms|s|sec)\b"


def matches(path, patterns):
    return any(fnmatchcase(path, pattern) for pattern in patterns)


def entries(top, scratch):
    for folder, folders, files in os.walk(top):
        for name in folders + files:
            path = os.path.join(folder, name)
            if not matches(relative := os.path.relpath(path, top), scratch):
                yield relative, os.lstat(path)


def stamps(top, scratch):
    return {path: info.st_mtime_ns for path, info in entries(top, scratch) if not stat.S_ISDIR(info.st_mode)}


def content(path, info):
    if stat.S_ISLNK(info.st_mode):
        return os.readlink(path)
    return hashlib.sha1(path.read_bytes()).hexdigest() if stat.S_ISREG(info.st_mode) else ""


def take(box, step, sandboxed, noise, scratch):
    before = stamps(box.ws, scratch)
    run = box.run if sandboxed and not step.native else box.host
    result = run(["sh", "-ec", step.cmd], stderr=subprocess.STDOUT, timeout=600)
    assert result.returncode == step.code and step.says in result.stdout, describe(result)
    written = sorted({path for path, _ in stamps(box.ws, scratch).items() ^ before.items()})
    assert step.writes or not written, f"{step.cmd} changed {written}"
    text = re.sub("|".join([TIMES, *noise]), "", result.stdout, flags=re.MULTILINE)
    return Trace(result.returncode, text, written)


def difference(native, sandboxed):
    return "\n".join(difflib.unified_diff(native, sandboxed, "native", "berm", lineterm="", n=1))


def compare(files, steps, prepare=None, noise=(), varies=(), scratch=(), restamped=(), account=accounts.DEV):
    """Asserts the same exit code, output and written files for each step, and the same tree at the end.

    Even two native runs differ: in output that matches `noise`, in the content of the files that match `varies`,
    and in the names of those that match `scratch`. Those that match `restamped` get new times at different steps.
    """
    traces, trees = [], []
    for sandboxed in False, True:
        with contextlib.closing(Box(account)) as box:
            box.env |= ENV
            for path, text in files.items():
                box.write(path, text)
            if prepare:
                prepare(box)
            traces.append([take(box, step, sandboxed, noise, [*scratch, *restamped]) for step in steps])
            trees.append(sorted(f"{path} {stat.filemode(info.st_mode)} {info.st_uid}:{info.st_gid} "
                                f"{'' if matches(path, varies) else content(box.ws / path, info)}"
                                for path, info in entries(box.ws, scratch)))
    problems = [f"{what} of `{step.cmd}`:\n{text}" for step, native, inside in zip(steps, *traces) for what, text in [
        ("the output", difference(native.output.splitlines(), inside.output.splitlines())),
        ("the writes", difference(native.written, inside.written))] if text]
    problems += [f"the tree:\n{text}" for text in [difference(*trees)] if text]
    assert not problems, "\n\n".join(problems)
