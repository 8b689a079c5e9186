"""A grant of something that the session has deleted."""
import pytest

from harness.checks import output


@pytest.mark.parametrize("phase", ["edit", "validate"])
@pytest.mark.parametrize("granted", ["data", "data/prices", ".env"])
def test_the_run_starts_and_says_that_the_grant_has_no_effect(user_box, granted, phase):
    box = user_box
    for path in "data/prices", ".env":
        box.write(path, "1\n")
    assert output(box.run(f"ls -d {granted}", "--session", "s", "--read", granted)) == f"{granted}\n"
    output(box.run("rm -r data .env", "--session", "s"))
    result = box.run("ls -A", "--session", "s", "--phase", phase, "--read", granted)
    assert output(result) == "" and f"{box.ws / granted}, which the session has deleted" in result.stderr
