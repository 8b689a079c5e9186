"""A newcomer's slips get a hint that works as it is written, and ordinary work gets no noise."""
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


def test_npm_does_not_look_for_a_newer_npm_on_every_run(user_box):
    ask = "npm config get update-notifier"
    assert output(user_box.host(ask, env={"npm_config_offline": "true"})) == "true\n"
    quiet = user_box.run(ask, "--net", "off")
    assert (quiet.stdout, quiet.stderr) == ("false\n", "")
    assert output(user_box.run(ask, "--net", "off", "--env", "npm_config_update_notifier=true")) == "true\n"
