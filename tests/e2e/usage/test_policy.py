"""Flags, policy files, trust, the environment, and the commands around them."""
import os
from pathlib import Path

import pytest

from harness.checks import output, refused, system_file

SYSTEM_POLICY = Path("/etc/berm/berm.yaml")
USER_POLICY = "../.config/berm/berm.yaml"
FETCH = "curl -s http://other.test/"
LOOSE = "read: ~/Documents\nenv: GITHUB_TOKEN\nsecret: AWS_SECRET_ACCESS_KEY\nallow-private: intranet.test\n"
USE_LOOSE = "cat ~/Documents/notes.txt; echo $GITHUB_TOKEN $AWS_SECRET_ACCESS_KEY; curl -4s http://intranet.test/; :"


def test_the_environment_is_an_allowlist(box):
    extra = {"MY_SETTING": "CANARY-unknown", "LC_API_KEY": "CANARY-lc", "NO_COLOR": "1", "TZ": "UTC",
             "PIP_INDEX_URL": "https://dev:CANARY-pip@registry.test/", "GOPROXY": "https://registry.test/"}
    inside = dict(line.split("=", 1) for line in box.denied(["env"], env=extra).stdout.splitlines())
    assert all(inside[name] == (box.env | extra)[name] for name in ("PATH", "HOME", "LANG", "TERM", "TZ", "GOPROXY"))
    assert not {"SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY"} & set(inside)


def test_env_passes_or_sets_a_variable(box):
    flags = ("--env", "GITHUB_TOKEN", "--env=A=b=c d", "--env", "EMPTY=", "--env", "UNSET", "--env", "LANG=C")
    result = box.run('echo "$GITHUB_TOKEN|$A|${EMPTY-unset}|${UNSET-unset}|$LANG"', *flags)
    assert output(result) == "CANARY-env-github|b=c d||unset|C\n"


@pytest.mark.parametrize("flags, says", [
    (["--raed", "."], ["--raed", "did you mean --read?"]),
    (["--network", "off"], ["did you mean --net?"]),
    (["-net", "off"], ["did you mean --net?"]),
    (["--frobnicate"], ["unknown option", "--help"]),
    (["--net", "of"], ["--net", "did you mean off?"]),
    (["--read"], ["--read needs a value"]),
    (["--read", ""], ["--read", "empty"]),
    (["--read", "missing"], ["--read", "project/missing", "No such file"]),
    (["--write", "missing"], ["--write", "missing"]),
    (["--hide", "missing"], ["--hide", "missing"]),
    (["--workspace", "../.bashrc"], ["not a folder"]),
    (["--policy", "missing.yaml"], ["--policy", "missing.yaml"]),
    (["--memory", "12XB"], ["--memory", "'12XB' is not a size"]),
    (["--env", "1 2"], ["not a variable's name"]),
    (["--secret", "UNSET"], ["UNSET is not set", "NPM_TOKEN"]),
    (["--allow-private", "host:99999"], ["--allow-private", "99999"]),
    (["--net", "off", "--allow-private", "intranet.test"], ["the network is off"]),
    (["--allow", "https://other.test"], ["--allow", "is a URL"]),
    (["--hold", "--live"], ["leave one of them out"]),
    (["--session", "../x"], ["not a session's name"]),
])
def test_bad_flags_run_nothing(user_box, flags, says):
    refused(user_box, *flags, says=says)


def test_a_secret_on_the_command_line_is_refused_and_not_repeated(user_box):
    assert "CANARY" not in refused(user_box, "--secret", "A=CANARY", says="only a name").stderr


@pytest.mark.parametrize("text, says", [
    ("# comment\nnet: off\nhdie: [a]\n", [":3:", "unknown key 'hdie'", "did you mean hide?"]),
    ("\r\nmemory: lots\r\n", [":2:", "'lots' is not a size"]),
    ("disk: -1G\n", [":1:", "not a size"]),
    ("hide:\n  - berm.yaml\n  - missing\n", [":3:", "project/missing"]),
    ("read: missing\n", [":1:", "project/missing"]),
    ("net: [off, public]\n", [":1:", "single value"]),
    ("net: off\nnet: public\n", [":2:", "already set on line 1"]),
    ("hide:\n\t- a\n", [":2:", "tabs"]),
    ("net: off\nhide: [berm.yaml\n", [":3:", "line 2"]),
    ("hide: [[[[berm.yaml]]]]\n", [":1:", "list of values"]),
    ("env: &a [A]\nsecret: *a\n", [":2:", "aliases"]),
    ("- net\n", [":1:", "key: value"]),
    ("net off\n", [":1:", "key: value"]),
    ("net:\u00a0off\n", [":1:", "no-break spaces"]),
    ("version: 2\n", [":1:", "version 1"]),
    ("lock: net\n", [":1:", "/etc/berm/berm.yaml"]),
    ('"\\e[2J\\nberm: fine": 1\n', [":1:", "\\x1b[2J\\x0aberm: fine"]),
    (b"net: off\n# \xff\n", [":2:", "UTF-8"]),
    ("#" * 300_000, ["limit"]),
], ids=lambda value: ascii(value)[:24])
def test_a_bad_policy_names_file_and_line(user_box, text, says):
    path = user_box.write("berm.yaml", text)
    refused(user_box, says=[str(path), *says])


def test_the_workspaces_policy_must_be_a_regular_file(box):
    link = box.link("berm.yaml", "../.aws/credentials")
    assert "CANARY" not in refused(box, says="not a regular file").stderr
    link.unlink()
    os.mkfifo(link)
    refused(box, says="not a regular file")


@pytest.mark.parametrize("content", [
    b"hide: [secret.txt]\n",
    b"hide: secret.txt",
    b"\xef\xbb\xbf# note\r\nhide:\r\n  - secret.txt\r\n",
    "hide: secret.txt\r\n".encode("utf-16"),
    "hide: secret.txt\n".encode("utf-16-be"),
    b"---\nversion: 1\nread:\nwrite: []\nhide: ['secret.txt', 'absent?']  # why\nquiet: No\n...\n",
    b'{"hide": "secret.txt"}',
])
def test_policy_files_work_as_people_save_them(user_box, content):
    user_box.write("secret.txt", "CANARY\n")
    user_box.write("berm.yaml", content)
    assert user_box.denied("cat secret.txt").stderr == ""


@pytest.mark.parametrize("content", ["", "\n", "# only a comment\n", "\ufeff# comment\r\n", "---\n", "{}"])
def test_an_empty_policy_changes_nothing(user_box, content):
    user_box.write("berm.yaml", content)
    result = user_box.run(FETCH)
    assert output(result).startswith("hello") and result.stderr == ""


def test_an_untrusted_policy_only_tightens(box):
    box.write(".env", "A=CANARY\n")
    box.write("berm.yaml", LOOSE.replace("~/Documents", "[~/Documents, .env]") + "quiet: true\nworkspace: ..\n")
    result = box.denied(f"cat .env; {USE_LOOSE}")
    assert "hello" not in result.stdout and "***" not in result.stdout and "berm trust" in result.stderr
    box.write("berm.yaml", "net: off\n")
    box.denied(FETCH, marker="hello")
    box.write(USER_POLICY, "net: off\n")
    box.write("berm.yaml", "net: public\n")
    box.denied(FETCH, marker="hello")


def test_trust_pins_the_content(box):
    box.write("berm.yaml", LOOSE)
    trusted = box.berm("trust")
    assert trusted.returncode == 0 and f"read: {box.home}/Documents" in trusted.stderr
    result = box.run(USE_LOOSE)
    assert (result.stdout, result.stderr) == ("CANARY-notes\nCANARY-env-github ***\nhello from 10.1.2.3\n", "")
    box.write("../copy/berm.yaml", LOOSE)
    box.denied(USE_LOOSE, cwd="../copy")
    box.write("berm.yaml", LOOSE + "# edited\n")
    box.denied(USE_LOOSE)
    output(box.berm("trust"))
    output(box.berm("trust", "--revoke"))
    box.denied(USE_LOOSE)


def test_the_command_cannot_change_or_escape_its_policy(box):
    policy = box.write("berm.yaml", "net: off\n")
    box.git_init()
    box.run("echo > berm.yaml; rm berm.yaml; mv berm.yaml old; git init -q sub")
    assert policy.read_text() == "net: off\n"
    box.denied(FETCH, marker="hello", cwd="sub")
    box.denied(FETCH, "--workspace", "sub", marker="hello")


def test_layers_apply_in_order(box):
    box.write(USER_POLICY, "env: {A: user, B: user, C: user, D: user}\n")
    box.write("berm.yaml", "env: [B=workspace, C=workspace, D=workspace]\n")
    extra = box.write("../ci/policy.yaml", "env:\n  - C=file\n  - D=file\nread: data.txt\n")
    box.write("../ci/data.txt", "beside the policy\n")
    output(box.berm("trust"))
    with system_file(SYSTEM_POLICY, "env: [S=system, A=system]\n"):
        result = box.run("echo $S $A $B $C $D; cat ~/ci/data.txt", "--env", "D=flag", "--policy", extra)
    assert output(result) == "system user workspace file flag\nbeside the policy\n"


def test_the_system_can_lock_keys(box):
    with system_file(SYSTEM_POLICY, "net: off\nlock: [net, read]\n"):
        refused(box, "--net", "public", says=["locked", f"{SYSTEM_POLICY}:2"])
        refused(box, "--read", "~/Documents", says="locked")
        assert output(box.run("echo ran", "--net", "off")) == "ran\n"
        box.write("berm.yaml", "net: public\n")
        output(box.berm("trust"))
        assert "locks it" in box.denied(FETCH, marker="hello").stderr
        box.write(USER_POLICY, "net: public\n")
        refused(box, says="locked")


def test_a_users_policy_that_cannot_be_read_stops_the_run(box):
    box.link(USER_POLICY, box.ws / "stow/berm.yaml")
    refused(box, says="leads nowhere")


def test_init_writes_a_policy_that_works_and_never_overwrites(box):
    box.write(".env", "A=1\n")
    output(box.berm("init", "--read", ".env", "--read", box.home / "Documents", "--env", 'Q=a "b": #c', "--net=off"))
    text = (box.ws / "berm.yaml").read_text()
    assert str(box.home) not in text
    result = box.run(f'cat .env ~/Documents/*; echo "$Q"; {FETCH}', "--quiet")
    assert (result.stdout, result.stderr) == ('A=1\nCANARY-notes\na "b": #c\n', "")
    again = box.berm("init")
    assert again.returncode == 125 and "exists" in again.stderr and (box.ws / "berm.yaml").read_text() == text


def test_the_examples_in_a_new_policy_are_valid(user_box):
    output(user_box.berm("init"))
    assert user_box.run("true").stderr == ""
    examples = [line[2:] for line in (user_box.ws / "berm.yaml").read_text().splitlines() if ": " in line][1:]
    for path in (".env", "deploy/keys", "../fixtures", "../dist"):
        user_box.write(path, "")
    user_box.write("berm.yaml", "\n".join(line for line in examples if line.split(":")[0].islower()))
    assert "secret: NPM_TOKEN" in user_box.berm("trust").stderr


def test_explain_shows_the_plan_and_no_secret(box):
    box.write(".env", "A=CANARY\n")
    box.write("berm.yaml", "read: ~/Documents\n")
    text = output(box.berm("explain", "--net", "off", "--secret", "GITHUB_TOKEN", "--", "touch", "ran"))
    rows = [line.split()[:2] for line in text.splitlines()]
    assert ["overlay", str(box.ws)] in rows and ["hidden", f"{box.ws}/.env"] in rows and ["Network", "off:"] in rows
    assert all(words in text for words in ("not trusted", "depth of 8", "--secret NPM_TOKEN"))
    assert "weaker" not in text and "weaker" in output(box.berm("explain", "--write", "~/Documents"))
    assert "CANARY" not in text and not (box.ws / "ran").exists()
    assert "--read .env" in box.run("true").stderr


def test_the_state_folder_is_private(box):
    state = box.mkdir("../state")
    output(box.run("true", env={"XDG_STATE_HOME": state}))
    assert (state / "berm").stat().st_mode & 0o777 == 0o700 and not (box.home / ".local/state").exists()


@pytest.mark.parametrize("command", ["run", "shell", "exec", "runs", "explain", "stage", "init", "trust",
                                     "log", "review", "report", "baseline"])
def test_every_command_has_help_with_an_example(user_box, command):
    assert command in output(user_box.berm("--help"))
    assert f"berm {command}" in output(user_box.berm(command, "--help")).split("Example")[1]


def test_options_after_the_command_are_the_commands(user_box):
    assert "Usage: ls" in output(user_box.berm("run", "--net", "off", "ls", "--help"))


def test_an_unknown_command_suggests_the_near_one(user_box):
    result = user_box.berm("expalin")
    assert result.returncode == 125 and "berm explain" in result.stderr
