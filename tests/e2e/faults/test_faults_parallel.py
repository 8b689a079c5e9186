"""A hundred runs at once, on one state folder."""
import subprocess

from harness.checks import output
from harness.processes import describe
from harness.trees import waiting_id
from workstation import layout

RUNS = 100


def all_at_once(box, script, place=lambda number: "."):
    """Each sandbox runs `script` with its number in $N, and none ends before all have done that."""
    argv = [layout.BERM, "run", "--env", "N", "--", "sh", "-ec", f"{script}; echo ready; read go"]
    processes = [box.spawn(argv, cwd=place(number), env={"N": str(number)}, stdin=subprocess.PIPE,
                           stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for number in range(RUNS)]
    for process in processes:
        assert process.stdout.readline() == "ready\n", process.stderr.read()
    for process in processes:
        process.stdin.write("go\n")
        process.stdin.flush()
    results = []
    for process in processes:
        stdout, stderr = process.communicate(timeout=300)
        results.append(subprocess.CompletedProcess(argv, process.returncode, stdout, stderr))
        assert process.returncode == 0 and "cannot" not in stderr, describe(results[-1])
    return results


def check_state(box):
    state = box.home / ".local/state/berm"
    logs = list(state.glob("logs/*"))
    assert len(logs) >= RUNS and not list(state.glob("landing/*")) and not list(state.glob("**/*.new"))
    for log in logs:
        assert '"type":"exit"' in output(box.berm("log", "--json", log.name))
    output(box.run("true"))
    assert len(list(state.glob("live/*"))) <= 2
    return state


def test_in_one_workspace(user_box):
    box = user_box
    box.write("shared", "old\n")
    box.write("same", "old\n")
    results = all_at_once(box, "echo $N > own$N; echo $N > shared; echo new > same; mkdir -p made ~/.cache/pip; "
                               "echo $N > made/$N; echo $N > ~/.cache/pip/$N")
    numbers = sorted(map(str, range(RUNS)))
    for number in numbers:
        assert (box.ws / f"own{number}").read_text() == (box.ws / "made" / number).read_text() == f"{number}\n"
    winner = int((box.ws / "shared").read_text())
    for number, result in enumerate(results):
        if number != winner:
            assert "held 1 in conflict" in result.stderr, describe(result)
            assert f"-{winner}\n+{number}\n" in output(box.berm("diff", waiting_id(result)))
    assert sorted(output(box.run("ls ~/.cache/pip")).split()) == numbers
    state = check_state(box)
    assert len(list(state.glob("caches/*/[0-9]*"))) <= 2
    assert output(box.berm("baseline")).count("\nrun ") >= 3


def test_in_many_workspaces(user_box):
    box = user_box
    for number in range(RUNS):
        box.write(box.home / f"many/{number}/file", "old\n")
    results = all_at_once(box, "echo $N > file; mkdir -p ~/.cache/pip; echo $N > ~/.cache/pip/f",
                          lambda number: box.home / f"many/{number}")
    assert [result.stderr for result in results] == [""] * RUNS
    for number in range(RUNS):
        place = box.home / f"many/{number}"
        assert output(box.run("cat file ~/.cache/pip/f", cwd=place)) == f"{number}\n{number}\n"
    check_state(box)


def test_one_of_many_commits_lands_whole(user_box):
    box = user_box
    box.git_init()
    results = all_at_once(box, "git -c maintenance.auto=false commit -q --allow-empty -m $N")
    landed = [str(number) for number, result in enumerate(results) if "held" not in result.stderr]
    assert output(box.host("git fsck --no-dangling && git log --format=%s")).splitlines() == [*landed, "First commit"]
    assert len(landed) == 1 and not list(box.ws.glob(".git/**/*.lock"))
