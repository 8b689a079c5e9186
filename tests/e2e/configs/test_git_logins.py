"""git's configs can be edited while their tokens are granted, and the tokens stay off the disk."""
import pytest

from harness.checks import output

HEADER = "http.https://forge.test/.extraheader"
URL = "https://dev:CANARY-url@forge.test/shop"
GRANT = ("--secret", "GIT_TOKEN")


def stored(box, word):
    return box.host(["grep", "-rl", word, box.home / ".local/state/berm"]).stdout


@pytest.mark.parametrize("mode", [(), ("--live",)], ids=["overlay", "live"])
@pytest.mark.parametrize("setting, question, answer", [
    (f"git config {HEADER} 'AUTHORIZATION: basic CANARY-header'", f"git config {HEADER}", "basic CANARY-header"),
    (f"git remote add origin {URL}", "git remote get-url --push --all origin", URL),
    ("git config url.https://dev:CANARY-url@forge.test/.insteadOf forge:", "git ls-remote --get-url forge:shop", URL),
], ids=["header", "remote", "rewrite"])
def test_an_edit_lands_and_the_token_works(box, mode, setting, question, answer):
    box.git_init()
    output(box.host(setting))
    ask = f"{question} > /tmp/answer; grep -c '{answer}' /tmp/answer; wc -l < /tmp/answer"
    edits = "git config user.name Ada && git switch -qc next --track"
    before = (box.ws / ".git/config").read_text()
    result = box.run(f"{edits} && {ask}", *GRANT, *mode)
    assert output(result) == "1\n1\n" and "held" not in result.stderr
    landed = (box.ws / ".git/config").read_text()
    assert landed.startswith(before) and "Ada" in landed and '[branch "next"]' in landed and "include" not in landed
    assert output(box.run(ask, *mode)).startswith("0\n")


def test_a_token_from_the_environment_is_not_stored(box):
    box.git_init()
    output(box.host(f"git remote add origin {URL}"))
    token = {"env": {"GIT_TOKEN": "GIVEN-for-this-run"}}
    script = "git config user.name Ada; git remote get-url origin | grep -c GIVEN"
    assert output(box.run(script, *GRANT, "--session", "s", **token)) == "1\n"
    assert stored(box, "Ada") and not stored(box, "GIVEN-for")
    assert output(box.run("git remote get-url origin", "--session", "s")) == "https://forge.test/shop\n"
    output(box.berm("apply", "s"))
    assert output(box.host("git config --local --get-regexp 'url$|user.name|include'")) == (
        f"remote.origin.url {URL}\nuser.name Ada\n")


def test_the_global_config_can_be_edited(user_box):
    box = user_box
    output(box.host(f"git config --global {HEADER} 'AUTHORIZATION: basic CANARY-header'"))
    script = f"git config --global user.name Ada && git config user.name && git config {HEADER} | grep -c CANARY"
    assert output(box.run(script, *GRANT)) == "Ada\n1\n"
