"""What berm inherits from its caller: an ignored SIGCHLD, and a stdout that takes nothing."""
from harness.checks import output

CHILDREN_IGNORED = ("env", "--ignore-signal=CHLD", "berm")


def test_a_package_manager_answers_with_sigchld_ignored(user_box):
    program = user_box.write(user_box.home / ".local/bin/npm", "#!/bin/sh\necho registry=https://asked.test", 0o755)
    env = {"PATH": f"{program.parent}:{user_box.env['PATH']}"}
    result = user_box.host([*CHILDREN_IGNORED, "explain", "--allow", "@npm"], env=env)
    assert "asked.test:443" in output(result) and "no answer" not in result.stderr


def test_changes_land_and_are_undone_with_sigchld_ignored(user_box):
    def berm(*words):
        return output(user_box.host([*CHILDREN_IGNORED, *words]))

    user_box.write("f", "0\n")
    user_box.git_init()
    berm("run", "--session", "work", "sh", "-c", "echo 1 >> f")
    user_box.write("g", "the user's\n")
    berm("run", "--session", "work", "sh", "-c", "echo 2 >> f; git commit -qam more")
    berm("apply", "work")
    assert output(user_box.host("cat f; git log -1 --format=%s")) == "0\n1\n2\nmore\n"
    berm("undo")
    assert output(user_box.host("cat f")) == "0\n"


def test_an_inner_run_and_verify_exec_pass_an_ignored_sigchld_on(user_box):
    show = ["grep", "^SigIgn", "/proc/self/status"]
    native = output(user_box.host([*CHILDREN_IGNORED[:-1], *show]))
    assert native != output(user_box.host(show))
    for words in (["run"], ["verify", "--exec", "--"]):
        assert output(user_box.run([*CHILDREN_IGNORED, *words, *show])).endswith(native)


def test_output_that_was_lost_is_an_error(user_box):
    output(user_box.run("seq 20000 >numbers", "--hold"))
    for command in ("berm diff", "berm log --json", "berm report -o -"):
        assert len(output(user_box.host(command))) > 0
        result = user_box.host(f"{command} >/dev/full")
        assert result.returncode == 125 and "stdout" in result.stderr, command
