"""A newcomer's slips get a hint that works as it is written."""
import pytest

from harness.checks import output


def test_a_program_in_place_of_a_command_gets_its_whole_line_back(user_box):
    result = user_box.berm("printf", "%s|", "two words", "it's")
    assert result.returncode == 125
    hint = result.stderr.partition("to run it in the sandbox: ")[2].splitlines()[0]
    assert output(user_box.host(hint)) == "two words|it's|"


@pytest.mark.parametrize("command, hint", [
    (["echo a && echo b"], "sh -c 'LINE'"),
    (["DEBUG=1 env"], "sh -c 'LINE'"),
    (["cd", "/"], "sh -c 'LINE'"),
    (["DEBUG=1", "env"], "--env NAME=VALUE"),
])
def test_what_needs_a_shell_is_told_so(user_box, command, hint):
    result = user_box.run(command)
    assert result.returncode == 127 and "command not found" in result.stderr and hint in result.stderr


def test_verify_blames_no_flag_that_was_not_given(user_box):
    report = user_box.berm("verify", "--", "berm", "run").stdout
    assert "--lab settles it" in report and "if an --allow-private opens it" in report
