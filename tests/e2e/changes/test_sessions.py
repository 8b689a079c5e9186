"""Sessions, their phases, and berm loop."""
import signal
import subprocess

from harness.checks import output
from harness.terminal import wait_until
from harness.trees import tree, waiting_run
from workstation import layout

WORK = ("--session", "work")
TOKEN = {"TOKEN": "CANARY-token-value"}
ONLINE = "getent hosts site.test >/dev/null && echo online || echo offline"


def test_runs_stack_on_one_set(box):
    box.write("f", "0\n")
    before = tree(box)
    output(box.run("echo 1 >> f; touch gone", *WORK))
    result = box.run("echo 2 >> f; rm gone; cat f", *WORK)
    assert output(result) == "0\n1\n2\n" and "berm apply work" in result.stderr and tree(box) == before
    assert output(box.run("cat f")) == output(box.run("cat f", "--session", "other")) == "0\n"
    assert "gone" not in output(box.berm("diff", "work"))
    output(box.berm("apply", "work"))
    assert output(box.host("ls; cat f")) == "f\n0\n1\n2\n"
    output(box.run("echo 3 >> f", *WORK))
    assert " 2\n+3\n" in output(box.berm("diff", "work"))


def test_plan_reads_and_validate_leaves_no_trace(box):
    output(box.run("echo edited > f", *WORK))
    planned = box.run("cat f; touch new", *WORK, "--phase", "plan")
    assert planned.stdout == "edited\n" and "Read-only" in planned.stderr
    assert output(box.run("cat f; echo tried > f; touch new; cat f", *WORK, "--phase", "validate")) == "edited\ntried\n"
    output(box.berm("apply", "work"))
    assert output(box.host("ls; cat f")) == "f\nedited\n"


def test_validate_has_no_network_or_secrets_unless_flags_ask(user_box, world):
    world.add_name("site.test", "203.0.113.7")
    user_box.write(user_box.home / ".config/berm/berm.yaml", "secret: TOKEN\n")
    probe = f"{ONLINE}; echo ${{#TOKEN}}"
    assert output(user_box.run(probe, env=TOKEN)) == "online\n18\n"
    assert output(user_box.run(probe, "--phase", "validate", env=TOKEN)) == "offline\n0\n"
    assert output(user_box.run(probe, "--phase", "validate", "--net", "public", "--secret", "TOKEN",
                               env=TOKEN)) == "online\n18\n"


def test_an_edit_between_runs_conflicts_only_if_the_session_missed_it(user_box):
    box = user_box
    box.write("early", "0\n")
    box.write("late", "0\n")
    output(box.run("echo session >> early", *WORK))
    box.host("echo mine | tee -a early late", check=True)
    output(box.run("echo session >> late", *WORK))
    assert box.berm("apply", "work").returncode == 1
    assert output(box.host("cat early late")) == "0\nmine\n0\nmine\nsession\n"


def test_edits_take_turns_and_a_session_in_use_cannot_land(user_box):
    box = user_box
    with waiting_run(box, "echo 1 >> f", *WORK) as finish:
        second = box.spawn([layout.BERM, "run", *WORK, "--", "sh", "-c", "echo 2 >> f"], stderr=subprocess.PIPE)
        assert b"waiting for another run" in second.stderr.readline()
        assert "in use" in box.berm("apply", "work").stderr
        finish()
    assert second.wait() == 0 and "+1\n+2\n" in output(box.berm("diff", "work"))


def test_a_killed_edit_leaves_a_session_that_goes_on(box):
    with waiting_run(box, "echo 1 > f; touch .envrc", *WORK) as finish:
        finish.process.kill()
        finish.process.wait()
    assert "# held: .envrc" in output(box.berm("diff", "work"))
    assert output(box.run("cat f", *WORK)) == "1\n"


def test_loop_lands_exactly_the_validated_tree(box):
    box.git_init()
    result = box.berm("loop", "--plan", "echo the-plan",
                      "--edit", 'cat "$BERM_PLAN" "$BERM_FEEDBACK" >> notes; echo x >> tries; touch .envrc',
                      "--validate", 'touch litter; test "$(wc -l < tries)" = 3 || { wc -l < tries >&2; exit 1; }')
    assert result.returncode == 0 and "held 1" in result.stderr
    assert output(box.host("ls -A; cat notes")) == ".git\nnotes\ntries\nthe-plan\nthe-plan\n1\nthe-plan\n2\n"


def test_a_failed_loop_leaves_the_tree_and_shows_the_last_attempt(box):
    box.write("f", "first\n")
    before = tree(box)
    result = box.berm("loop", "--edit", "echo try >> f", "--validate", "false", "--retries", "1")
    assert result.returncode == 1 and tree(box) == before
    assert output(box.berm("diff")).endswith(" first\n+try\n+try\n")


def test_loop_gives_secrets_and_the_network_to_edit_alone(user_box, world):
    world.add_name("site.test", "203.0.113.7")
    probe = f"{ONLINE}; echo ${{#TOKEN}}"
    loop = ("loop", "--secret", "TOKEN", "--edit", probe, "--validate", probe)
    assert output(user_box.berm(*loop, env=TOKEN)) == "online\n18\noffline\n0\n"
    assert output(user_box.berm(*loop, "--validate-online", env=TOKEN)) == "online\n18\n" * 2


def test_loop_stops_on_a_failed_plan_bad_options_and_a_signal(user_box):
    box = user_box
    edit = ("--edit", "touch f", "--validate", "true")
    assert box.berm("loop", "--plan", "exit 5", *edit).returncode == 5
    for bad in (edit[:2], (*edit, "--retries", "many"), (*edit, "--live"), (*edit, "stray")):
        assert box.berm("loop", *bad).returncode == 125
    process = box.spawn([layout.BERM, "loop", "--edit", "touch f; trap 'exit 0' TERM; echo ready; sleep 60 & wait",
                         "--validate", "true"], stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM
    wait_until(lambda: "b/f" in box.berm("diff").stdout, "the last attempt")
    assert not (box.ws / "f").exists()
