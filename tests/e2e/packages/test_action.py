"""The GitHub Action, under harness/runner.py."""
import re
import signal
import subprocess

import pytest

from harness.runner import Runner, obeyed
from harness.terminal import read_until
from workstation import layout


@pytest.fixture
def runner(user_box):
    user_box.git_init()
    return Runner(user_box)


def test_action_runs_the_script_contained_and_lands_its_work(runner, world):
    runner.box.mkdir("web app")
    step = runner.uses('echo "$GITHUB_SHA $A" > built; echo "$0" >/dev/stdout; printf "no newline \\377"\n'
                       "curl -s http://registry.test >fetched || true",
                       working_directory="web app", options="--net off\n--env 'A=$(id) \"b\"'")
    assert step.code == 0 and "bash\nno newline \\xff" in step.log, step
    assert (runner.box.ws / "web app/built").read_text() == "f" * 40 + ' $(id) "b"\n'
    assert (runner.box.ws / "web app/fetched").read_text() == "" and not world.seen()
    assert [path.name for path in runner.temp.iterdir()] == ["_runner_file_commands"]


def test_action_fails_with_the_script_and_still_sets_outputs(runner):
    step = runner.uses('echo why=tests >> "$GITHUB_OUTPUT"; (exit 7) | cat; echo went on')
    assert (step.code, step.outputs) == (7, {"why": "tests"}) and "went on" not in step.log


def test_action_passes_outputs_on_as_a_plain_step_would(runner):
    script = r"""printf '%s\n' a=1 'b-c=x=y<<z' empty= '' 'notes<<E=F' one '' 'a=2' $'é\r' E=F 'none<<E' E a=3 \
                 >> "$GITHUB_OUTPUT" """
    expected = {"a": "3", "b-c": "x=y<<z", "empty": "", "notes": "one\n\na=2\né\r", "none": ""}
    assert runner.plain(script).outputs == expected
    assert runner.uses(script).outputs == expected


@pytest.mark.parametrize("script", [
    "printf 'good=1\\nstray\\n' >$F", "printf 'good=1\\nopen<<END\\nx\\n' >$F", "echo 'a b=1' >$F", "echo '=1' >$F",
    "echo 'a<<' >$F", "printf 'a=\\0' >$F", "yes a=1 | head -c 2000000 >$F || true",
    "rm $F; ln -s ~/pairs $F", "rm $F; mkdir $F", "rm $F; mkfifo $F",
])
def test_action_sets_no_output_from_a_bad_file(runner, script):
    runner.box.write(runner.box.home / "pairs", "key=CANARY\n")
    step = runner.uses(f"F=$GITHUB_OUTPUT; {script}")
    assert step.files["GITHUB_OUTPUT"] == "" and "CANARY" not in step.log
    assert step.code == 1 and step.commands[-1][0] == "error", step


@pytest.mark.parametrize("options", ["--hold", "--session s", "--live"])
def test_action_sets_outputs_in_every_mode_and_tidies_up(runner, options):
    step = runner.uses('echo a=1 >> "$GITHUB_OUTPUT"; cd "${GITHUB_OUTPUT%/*}"; mkdir -p x/y; chmod 0 x',
                       options=options)
    assert (step.code, step.outputs) == (0, {"a": "1"}) and not list(runner.temp.glob("berm-*")), step


def test_action_allows_nesting_on_a_runner_that_is_root(root_box):
    root_box.git_init()
    step = Runner(root_box).uses('unshare --user echo a=1 >> "$GITHUB_OUTPUT"', options="--allow-nested")
    assert (step.code, step.outputs) == (0, {"a": "1"}), step


def test_action_never_passes_on_env_path_or_state(runner):
    names = ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_STATE")
    script = "".join(f'echo A=1 >> "${name}"; echo B=2 >> {runner.files[name]} || true\n' for name in names)
    assert [runner.plain(script).files[name] for name in names] == ["A=1\nB=2\n"] * 3
    step = runner.uses(script)
    assert step.code == 0 and [step.files[name] for name in names] == [""] * 3
    assert [name for name, _ in step.commands] == ["warning"] * 3


def test_action_lets_only_harmless_workflow_commands_through(runner):
    script = r"""
        echo '::set-env name=A::1'; echo '  ::ADD-PATH::/a' >&2; echo 'text ##[set-output name=a]1'
        printf '::notice::hello\r::save-state name=a::1\n'; echo '::add-mask::hush'
        echo '::error file=a.c,line=1::bad'; head -c 100000 /dev/zero | tr '\0' ' '; echo '::add-matcher::m.json'
        printf '::add-path::/b'"""
    assert len(runner.plain(script).commands) == 9
    step = runner.uses(script + "; echo; echo ::stop-commands::mine; echo ::mine::; echo ::add-path::/c")
    assert step.commands == [("notice", "hello"), ("add-mask", "hush"), ("error", "bad")]
    assert "::set-env name=A::1" in step.log


def test_action_judges_a_command_that_comes_in_pieces_as_a_whole(runner):
    script = r"printf '::add-' >&2; sleep 0.1; printf 'path::/a\n::noti' >&2; sleep 0.1; echo 'ce::whole' >&2"
    assert runner.plain(script).commands == [("add-path", "/a"), ("notice", "whole")]
    assert runner.uses(script).commands == [("notice", "whole")]


def test_action_passes_the_summary_on_only_if_asked(runner):
    script = 'echo "# Done" >> "$GITHUB_STEP_SUMMARY"'
    assert runner.uses(script, summary="true").files["GITHUB_STEP_SUMMARY"] == "# Done\n"
    step = runner.uses(script)
    assert step.files["GITHUB_STEP_SUMMARY"] == "" and "'summary'" in step.commands[0][1]


@pytest.mark.parametrize("kept_in", ["config", "included file"])
def test_action_hides_the_runners_and_the_checkouts_tokens(runner, kept_in):
    """actions/checkout has kept its token in both ways."""
    header = '[http "https://forge.test/"]\n\textraheader = AUTHORIZATION: basic CANARY-checkout\n'
    if kept_in == "included file":
        included = runner.box.write(runner.temp / "git-credentials-1.config", header)
        header = f'[includeIf "gitdir:{runner.box.ws}/.git"]\n\tpath = {included}\n'
    with (runner.box.ws / ".git/config").open("a") as config:
        config.write(header)
    script = f"env; git config --list; cat .git/config {runner.temp}/git-* /proc/*/environ || true; git status"
    control = runner.plain(script).log
    assert "CANARY-checkout" in control and "CANARY-ACTIONS_RUNTIME_TOKEN" in control
    step = runner.uses(script)
    assert step.code == 0 and "nothing to commit" in step.log and "CANARY" not in step.log, step


@pytest.mark.parametrize("inputs, says", [
    ({"options": "--live true"}, "not an option"), ({"options": "-- true"}, "the command goes in"),
    ({"options": "--help"}, "not an option"), ({"options": "--nett off"}, "did you mean --net"),
    ({"options": "--env 'A"}, "quote"), ({"options": "--read"}, "needs a value"),
    ({"options": "--net 'off; touch ran'"}, "not one of"), ({"summary": "yes"}, "true or false"),
    ({"working_directory": "gone"}, "does not exist"), ({"berm": "gone"}, "does not exist"),
])
def test_action_refuses_bad_inputs(runner, inputs, says):
    step = runner.uses("touch ran", **inputs)
    assert step.code != 0 and says in step.log and not (runner.box.ws / "ran").exists(), step


def test_action_is_no_anomaly_to_a_baseline(runner):
    for options in ("", "", "", "--fail-on held,anomaly"):
        step = runner.uses('echo a=1 >> "$GITHUB_OUTPUT"', options=options)
        assert (step.code, step.outputs) == (0, {"a": "1"}), step


def test_action_takes_no_berm_from_the_workspace(runner):
    planted = runner.box.write("tools/berm", "#!/bin/sh\necho planted\n", 0o755)
    env = {"PATH": f"tools:{planted.parent}:{runner.box.env['PATH']}"}
    assert runner.box.host("berm", env=env).stdout == "planted\n"
    assert runner.uses('echo "id=$BERM_RUN" >> "$GITHUB_OUTPUT"', env=env).outputs["id"]


def test_action_hands_a_cancellation_to_the_script(runner):
    argv, env = runner.launch("trap 'echo stopping; exit 3' TERM; echo ready; sleep 60 & wait")
    process = runner.box.spawn(argv, env=env, stdout=subprocess.PIPE)
    log = read_until(process.stdout, b"ready\n")
    process.send_signal(signal.SIGTERM)
    log += process.communicate(timeout=60)[0]
    assert process.returncode == 3 and b"stopping" in log and obeyed(log.decode()) == []


@pytest.mark.parametrize("sudo_works", [True, False])
def test_action_loads_a_profile_where_apparmor_wants_one(runner, sudo_works):
    """With stand-ins for sudo, and for a berm that AppArmor stops until the profile is loaded."""
    box, words = runner.box, "AppArmor restricts user namespaces"
    assert words.encode() in layout.BERM.read_bytes()
    loaded = box.home / "loaded"
    berm = box.write(box.home / "mocks/berm", "#!/bin/sh\n"
                     f'[ "$1" = run -a ! -e {loaded} ] || exec {layout.BERM} "$@"\n'
                     f'echo "berm: {words} here" >&2; exit 125\n', 0o755)
    sudo = f'{{ echo sudo "$@"; cat; }} >{loaded}' if sudo_works else "exit 1"
    box.write(berm.with_name("sudo"), f"#!/bin/sh\n{sudo}\n", 0o755)
    step = runner.uses("echo contained", env={"PATH": f"{berm.parent}:{box.env['PATH']}"})
    if sudo_works:
        assert step.code == 0 and "contained" in step.log, step
        assert re.search(rf"^sudo -n apparmor_parser .*\nprofile \S+ {berm} .*userns,", loaded.read_text(), re.S)
    else:
        assert step.code == 1 and "install berm's .deb" in step.log and "contained" not in step.log
