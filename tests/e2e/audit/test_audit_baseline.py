"""Baselines, anomalies and their review."""
import json
import re

import pytest

from harness.audit import anomalies, events, job, last_run, learn, state
from harness.checks import FIXTURES, output, paused, refused
from harness.processes import describe

USUAL = "ls > /dev/null\n"
UNUSUAL = USUAL + "id > /dev/null\n"
NEW_PROGRAM = {("program", "/usr/bin/id")}


def test_a_new_program_is_flagged_until_a_person_accepts_it(box):
    learn(box, USUAL)
    assert box.berm("review").returncode == 0
    for _ in range(4):
        result = job(box, UNUSUAL, check=True)
        assert anomalies(box) == NEW_PROGRAM
    run = last_run(box)
    assert "new program: /usr/bin/id" in result.stderr and f"berm review --accept {run}" in result.stderr
    assert re.search(rf"{run} .* anomalies ", output(box.berm("runs")))
    waiting = box.berm("review", "--json")
    assert waiting.returncode == 1
    assert [anomaly["value"] for anomaly in json.loads(waiting.stdout)["anomalies"]] == ["/usr/bin/id"] * 4

    output(box.berm("review", "--accept", run[:6]))
    assert box.berm("review").returncode == 0
    assert events(box, run=run)[-1]["decision"] == "accepted"
    assert job(box, UNUSUAL, check=True).stderr == ""


def test_accepting_one_run_leaves_another_with_more_to_review(user_box):
    learn(user_box, USUAL)
    job(user_box, UNUSUAL + "date")
    job(user_box, UNUSUAL)
    output(user_box.berm("review", "--accept", last_run(user_box)))
    result = user_box.berm("review")
    assert result.returncode == 1 and "/usr/bin/date" in result.stdout


def test_a_dismissed_anomaly_is_flagged_again(user_box):
    learn(user_box, USUAL)
    job(user_box, UNUSUAL)
    output(user_box.berm("review", "--dismiss", last_run(user_box)))
    assert user_box.berm("review").returncode == 0
    job(user_box, UNUSUAL)
    assert anomalies(user_box) == NEW_PROGRAM


def test_a_baseline_belongs_to_one_workspace_and_command(user_box):
    learn(user_box, USUAL)
    user_box.write("job.sh", UNUSUAL)
    user_box.write("../other/job.sh", UNUSUAL)
    assert user_box.run(["sh", "job.sh", "again"]).stderr == ""
    assert user_box.run(["sh", "job.sh"], cwd="../other").stderr == ""
    assert "/usr/bin/id" in user_box.run(["sh", "job.sh"]).stderr
    elsewhere = user_box.berm("review", cwd="../other")
    assert elsewhere.returncode == 0 and "berm review --all" in elsewhere.stderr
    assert user_box.berm("review", "--all", cwd="../other").returncode == 1


def test_a_new_destination_is_one_anomaly_whether_or_not_it_is_blocked(user_box):
    fetch = "curl -s -o /dev/null http://{}/ || true\n".format
    learn(user_box, fetch("registry.test") + "getent hosts registry.test > /dev/null\n")
    job(user_box, fetch("other.test") + fetch("registry.test:8080") + fetch("10.1.2.3") + "getent hosts v6.test")
    assert anomalies(user_box) == {("destination", "other.test:80"), ("destination", "registry.test:8080"),
                                   ("destination", "10.1.2.3:80"), ("lookup", "v6.test")}
    assert len(json.loads(user_box.berm("review", "--json").stdout)["anomalies"]) == 4


def test_temporary_files_far_from_usual_are_flagged(user_box):
    fill = "head -c {}M /dev/zero > /tmp/scratch".format
    learn(user_box, fill(5))
    assert job(user_box, fill(9)).stderr == ""
    assert re.search(r"temporary files: 10\d MB, where 5\.\d MB is usual", job(user_box, fill(100)).stderr)
    output(user_box.berm("review", "--accept", last_run(user_box)))
    assert job(user_box, fill(100)).stderr == ""


def test_memory_far_from_usual_is_flagged(user_box):
    use = "/usr/bin/python3 -c 'b = b\"x\" * ({} << 20)'".format
    learn(user_box, use(1))
    job(user_box, use(300))
    assert [kind for kind, _ in anomalies(user_box)] == ["memory"]


def test_time_far_from_usual_is_flagged(user_box):
    learn(user_box, "sleep 0")
    job(user_box, "sleep 7")
    assert [kind for kind, _ in anomalies(user_box)] == ["time"]


def test_random_names_raise_nothing(user_box):
    script = """t=$(mktemp -d); f=$(mktemp); h=build/probe-$(od -An -N8 -tx8 /dev/urandom | tr -d ' ')0
        mkdir -p $h; for p in $t/tool $f $h/script; do cp /bin/true $p; chmod +x $p; $p; done"""
    learn(user_box, script)
    assert job(user_box, script, check=True).stderr == ""


def test_debugging_with_berm_exec_raises_nothing(user_box):
    for debug in (False, False, False, True):
        with paused(user_box, "true") as finish:
            if debug:
                output(user_box.berm("exec", last_run(user_box), "sh", "-c", "id; id"))
            finish()
    assert events(user_box, "start")[0]["baseline"] == "ready" and anomalies(user_box) == set()


def test_twenty_repeats_of_a_real_install_lint_and_build_raise_nothing(user_box, registry):
    user_box.copy(FIXTURES / "shop", ".")
    registry.publish("snoop", {"setup.js": ""}, scripts={"postinstall": "node setup.js"})
    manifest = json.loads((user_box.ws / "package.json").read_text())
    del manifest["devDependencies"]["prettier"]
    manifest["scripts"] = {"check": "eslint . && cc -O2 -o app app.c && ./app"}
    user_box.write("package.json", json.dumps(manifest))
    user_box.write("app.c", "int main(void) { return 0; }\n")
    for _ in range(20):
        result = user_box.run("npm install && npm run check", check=True)
        assert "unusual" not in result.stderr, describe(result)
    assert events(user_box, "start")[0]["baseline"] == "ready"
    assert user_box.berm("review").returncode == 0


def test_an_exported_baseline_judges_on_a_throwaway_runner(user_box):
    tool = "#!/bin/sh\n"
    user_box.write("tool", tool, 0o755)
    learn(user_box, USUAL + "./tool")
    exported = user_box.home / "ci.baseline"
    output(user_box.berm("baseline", "-o", exported))

    def on_runner(script):
        user_box.write("../runner/tool", tool, 0o755)
        user_box.write("../runner/job.sh", script)
        return user_box.run(["sh", "job.sh"], "--baseline", exported, "--fail-on", "anomaly", "--quiet",
                            cwd="../runner", env={"XDG_STATE_HOME": user_box.home / "fresh"})

    assert on_runner(USUAL + "./tool").returncode == 0
    result = on_runner(UNUSUAL)
    assert result.returncode == 123 and "/usr/bin/id" in result.stderr
    assert on_runner(UNUSUAL + "exit 7").returncode == 7

    accept = result.stderr.split("accept: ")[1].splitlines()[0]
    user_box.host(accept, env={"XDG_STATE_HOME": user_box.home / "fresh"}, check=True)
    assert "\nprogram /usr/bin/id\n" in exported.read_text()
    exported.write_bytes(exported.read_text().rstrip().replace("\n", " \r\n").encode("utf-16"))  # as editors save it
    result = on_runner(UNUSUAL)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_command_cannot_edit_the_given_baseline(user_box):
    script = "echo program /usr/bin/id >> ci.baseline"
    learn(user_box, "")
    output(user_box.berm("baseline", "-o", "ci.baseline"))
    assert job(user_box, script, "--baseline", "ci.baseline").returncode != 0
    assert "/usr/bin/id" not in (user_box.ws / "ci.baseline").read_text()
    job(user_box, script, check=True)


def test_fail_on_anomaly_errs_without_a_baseline(user_box):
    refused(user_box, "--fail-on", "anomaly", says="no baseline")
    learn(user_box, USUAL)
    output(user_box.berm("baseline", "-o", "other"))
    refused(user_box, "--fail-on", "held,anomaly", "--baseline", "other", says="no baseline for this command")
    refused(user_box, "--baseline", user_box.write("empty", ""), says="holds no baseline")
    refused(user_box, "--baseline", user_box.write("later", "berm baseline 2\ncommand x\n"), says="holds no baseline")
    refused(user_box, "--fail-on", "anomoly", says="did you mean anomaly")


def test_fail_on_in_a_policy_file_errs_while_it_learns(user_box):
    user_box.write("berm.yaml", "fail-on: [anomaly]\n")
    assert [job(user_box, script).returncode for script in [USUAL] * 4 + [UNUSUAL]] == [125, 125, 125, 0, 123]


def test_fail_on_held(user_box):
    assert user_box.run("touch plain", "--fail-on", "held").returncode == 0
    assert user_box.run("echo x > .envrc", "--fail-on", "held").returncode == 123
    assert [(event["path"], event["outcome"]) for event in events(user_box, "change")] == [(".envrc", "held")]
    assert "changes held" in output(user_box.berm("runs")).splitlines()[-1]
    assert "1 change held" in output(user_box.berm("log"))


@pytest.mark.parametrize("damage", [
    lambda text: text + b"run 1 2",
    lambda text: text.replace(b"most time", b"\0\xff\n\x1b[2J"),
    lambda text: b"\0" * 20 + text[20:],
    lambda text: text.replace(b"command", b"cmd"),
], ids=["torn", "garbled", "beheaded", "unnamed"])
def test_a_damaged_baseline_is_reported_once_and_still_judges(user_box, damage):
    learn(user_box, USUAL)
    [path] = (state(user_box) / "baselines").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert "damaged" in job(user_box, UNUSUAL, check=True).stderr
    assert anomalies(user_box) == NEW_PROGRAM
    assert job(user_box, USUAL, check=True).stderr == ""


def test_a_damaged_review_still_waits(user_box):
    learn(user_box, USUAL)
    job(user_box, UNUSUAL)
    (state(user_box) / "review" / last_run(user_box)).write_bytes(b"\0\0")
    result = user_box.berm("review")
    assert result.returncode == 1 and "damaged" in result.stdout
    output(user_box.berm("review", "--dismiss", last_run(user_box)))


def test_a_baseline_stays_small_under_many_runs_at_once(user_box):
    user_box.host("seq 250 | xargs -P 4 -I{} berm run -- true", check=True)
    [path] = (state(user_box) / "baselines").iterdir()
    text = path.read_text()
    assert 20 <= text.count("\nrun ") < 150 and text.count("\ncommand true\n") == 1
    assert user_box.run(["true"]).stderr == ""


def test_forget_starts_learning_again(user_box):
    learn(user_box, USUAL)
    output(user_box.berm("baseline", "--forget"))
    assert job(user_box, UNUSUAL).stderr == ""
    assert "no command has a baseline" in user_box.berm("baseline").stderr
