"""What each release stored, as harness/stored.py captured it, must open whole."""
import json
import os

import pytest

from harness.checks import FIXTURES, output
from harness.stored import STATE, restore

USUAL = "if test -e odd; then /bin/date; fi"


@pytest.fixture(params=sorted(path.stem for path in (FIXTURES / "stored").glob("*.json")))
def ids(request, user_box):
    stored = json.loads((FIXTURES / f"stored/{request.param}.json").read_text())
    restore(user_box, stored)
    return stored["ids"]


def test_held_changes(user_box, ids):
    box = user_box
    patch = output(box.berm("diff", ids["held"]))
    assert "# held: .envrc" in patch and "-old\n+new\n" in patch and "a/folder/old" in patch
    assert "held for a granted secret" in patch and "CANARY" not in patch
    output(box.berm("apply", "--force", ids["held"]))
    assert output(box.host("cat edit .envrc; ls folder; test ! -e gone")) == "new\ntrue\nnew\n"
    output(box.berm("undo", ids["discarded"]))
    output(box.berm("apply", ids["discarded"]))
    assert (box.ws / "discarded").read_text() == "new\n"


def test_a_session(user_box, ids):
    output(user_box.run("echo second >> drafted", "--session", "draft"))
    output(user_box.berm("apply", "draft"))
    assert (user_box.ws / "drafted").read_text() == "first\nsecond\n"


def test_undo_history(user_box, ids):
    assert "-old\n+new\n" in output(user_box.berm("diff", "--landed", ids["landed"]))
    output(user_box.berm("undo", "--force", ids["landed"]))
    assert (user_box.ws / "landed").read_text() == "old\n"


def test_a_half_done_landing(user_box, ids):
    killed = user_box.home / "killed"
    assert len(os.listdir(killed)) == 2
    assert output(user_box.run("cat a b c d", cwd=killed)) == "new\n" * 4
    output(user_box.berm("undo", ids["killed"], cwd=killed))
    assert os.listdir(killed) == []


def test_logs(user_box, ids):
    box = user_box
    logs = os.listdir(box.home / STATE / "logs")
    listed = output(box.berm("runs", "--all"))
    assert set(ids.values()) <= set(logs)
    for log in logs:
        assert log in listed and '"type":"exit"' in output(box.berm("log", "--json", log))
    assert "/bin/date" in output(box.berm("log", ids["unusual"]))
    output(box.berm("report", ids["landed"], "-o", box.home / "report.html"))


def test_baselines_and_anomalies(user_box, ids):
    box = user_box
    assert ids["unusual"] in box.berm("review").stdout
    for flags in ([], ["--baseline", box.home / "records/baseline"]):
        result = box.run(USUAL, "--fail-on", "anomaly", *flags)
        assert result.returncode == 123 and "new program" in result.stderr
    output(box.berm("review", "--accept", ids["unusual"]))
    assert "new program" not in box.run(USUAL).stderr


def test_trust_and_caches(user_box, ids):
    script = "echo $FLAVOUR; cat ~/.cache/pip/f"
    assert output(user_box.run(script, env={"FLAVOUR": "mint"})) == "mint\ncached\n"
    output(user_box.berm("trust", "--revoke"))
    assert "mint\n" not in user_box.run("echo $FLAVOUR", env={"FLAVOUR": "mint"}).stdout


def test_a_verify_record(user_box, ids):
    result = user_box.berm("verify", "--json", "--against", user_box.home / "records/verify", "--", "env")
    assert result.returncode == 1
    assert "regression" in {remark["kind"] for remark in json.loads(result.stdout)["remarks"]}


def test_gc_finds_nothing_damaged(user_box, ids):
    listed = output(user_box.berm("gc"))
    assert "damaged" not in listed and listed.count("keep    waiting") == 2 and "keep    caches" in listed
