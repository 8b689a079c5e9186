"""Random operations, played natively and under berm, give the same tree. BERM_THOROUGH=N plays N seeds."""
import contextlib
import json
import os
import random
import time

import pytest

from harness.checks import FIXTURES, output
from harness.trees import SNAPSHOT, small_disk, timeless, tree, waiting_id

SEEDS = range(int(os.environ.get("BERM_THOROUGH") or 3))
SHOWN = ("--read", FIXTURES)


def shuffle(box, seed, count, links=""):
    return f"/usr/bin/python3 -IS {FIXTURES}/shuffle.py {seed} {count} {links} {'lax' * box.is_root}"


def with_set_times(snapshot):
    """Keeps the times that an operation chose, and not those that came from the clock."""
    return {path: (*entry[:2], entry[2] if entry[2] < (time.time() - 86400) * 1e9 else "now")
            for path, entry in snapshot.items()}


def play(box, seed, *flags):
    """Returns the tree that the command saw, and the run's result."""
    moves = shuffle(box, seed, 70, "links")
    refusals = output(box.host(moves, cwd="../native"))
    result = box.run(f"{moves} && {SNAPSHOT}", *SHOWN, *flags)
    *inside, seen = output(result).splitlines()
    assert inside == refusals.splitlines()
    assert with_set_times(json.loads(seen)) == with_set_times(tree(box, cwd="../native"))
    return json.loads(seen), result


def start(box, seed):
    for folder in (".", box.mkdir("../native")):
        output(box.host(shuffle(box, f"start{seed}", 120), cwd=folder))
    return tree(box)


@pytest.mark.parametrize("disk", ["same", "other"])
@pytest.mark.parametrize("seed", SEEDS)
def test_what_lands_is_what_the_command_saw(box, seed, disk):
    with small_disk(box, ".") if disk == "other" else contextlib.nullcontext():
        before = start(box, seed)
        seen, result = play(box, seed)
        assert seen != before and result.stderr == ""
        assert tree(box) == seen
        assert not [name for path in seen if seen[path][0][:2] in ("-r", "dr") for name in os.listxattr(box.ws / path)]

        undone = box.berm("undo")
        assert undone.returncode == 0 and timeless(tree(box)) == timeless(before)
        output(box.berm("undo", undone.stderr.split()[-1]))
        assert timeless(tree(box)) == timeless(seen)


@pytest.mark.parametrize("seed", SEEDS)
def test_applying_path_by_path_gives_the_same_tree(user_box, seed):
    box = user_box
    before = start(box, seed)
    seen, result = play(box, seed, "--hold")
    assert tree(box) == before
    paths = sorted(path for path in before | seen if before.get(path) != seen.get(path) and path != ".")
    for path in random.Random(seed).sample(paths, min(len(paths), 6)):
        assert box.berm("apply", waiting_id(result), "--", path).returncode in (0, 1)
    output(box.berm("apply", waiting_id(result)))
    assert timeless(tree(box)) == timeless(seen)
    output(box.berm("undo"))
    assert timeless(tree(box)) == timeless(before)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_session_of_several_runs_gives_the_same_tree(box, seed):
    before = start(box, seed)
    for run in range(3):
        seen, _ = play(box, f"{seed}.{run}", "--session", "work")
    assert tree(box) == before
    assert json.loads(output(box.run(SNAPSHOT, *SHOWN, "--session", "work", "--phase", "validate"))) == seen
    output(box.berm("apply", "work"))
    assert tree(box) == seen
