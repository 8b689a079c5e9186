"""--profile: the format, and what it adds to a policy. Shell commands stand in for the agent."""
from pathlib import Path

import pytest

from harness.checks import output, refused, system_file
from harness.terminal import terminals
from workstation import layout

CLAUDE = ("--profile", "claude")
SYSTEM_POLICY = Path("/etc/berm/berm.yaml")
KEY = {"ANTHROPIC_API_KEY": "CANARY-made-up-key"}
OWN = "version: 1\nhosts: other.test\nsecret: BOT_KEY\nenv: {BOT_MODE: calm}\nstate: [~/.bot/]\n"
FETCH = "curl -sm 5 http://other.test/; curl -sm 5 http://registry.test/; :"


def own_profile(box, text=OWN, name="bot"):
    return box.write(box.home / f".config/berm/profiles/{name}.yaml", text)


@pytest.mark.parametrize("name, variable", [("claude", "ANTHROPIC_API_KEY"), ("codex", "OPENAI_API_KEY"),
                                            ("gemini", "GEMINI_API_KEY")])
def test_a_profile_passes_only_its_own_key_and_masks_it(user_box, name, variable):
    keys = {each: f"CANARY-{each}" for each in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY")}
    script = f'echo "${variable}"; env | grep -c CANARY; test "${variable}" = CAN"ARY-{variable}" && echo same'
    assert user_box.denied(script, "--profile", name, env=keys).stdout.split("\n")[1:] == ["1", "same", ""]
    unset = user_box.run(f'echo "${{{variable}-unset}}"', "--profile", name, env={variable: ""})
    assert (unset.stdout, unset.stderr) == ("unset\n", "")


def test_hosts_join_an_allowlist_and_never_change_the_mode(user_box):
    own_profile(user_box)

    def reached(*flags):
        return [line[-2:] for line in output(user_box.run(FETCH, *flags)).splitlines()]

    assert reached("--profile", "bot") == ["20", "10"]
    assert reached("--allow", "v6.test") == []
    assert reached("--profile", "bot", "--allow", "v6.test") == ["20"]
    assert reached("--profile", "bot", "--allow", "registry.test", "--deny", "other.test") == ["10"]
    assert reached("--profile", "bot", "--net", "off") == []
    assert reached("--profile", "bot", "--phase", "validate", "--allow", "registry.test") == ["10"]


def test_a_built_in_profile_can_be_printed_copied_and_changed(user_box):
    for name in ("claude", "codex", "gemini"):
        assert output(user_box.berm("profile", name)) == (layout.CHECKOUT / f"profiles/{name}.yaml").read_text()
    user_box.mkdir(user_box.home / ".config/berm/profiles")
    copy = user_box.home / ".config/berm/profiles/codex.yaml"
    user_box.host(f"berm profile codex > {copy} && echo 'env: MINE=yes' >> {copy}", check=True)
    assert output(user_box.run("echo $MINE; ls -d ~/.codex", "--profile", "codex")) == f"yes\n{user_box.home}/.codex\n"
    assert "MINE" not in output(user_box.berm("profile", "codex", "--built-in"))
    assert output(user_box.berm("profile")).split() == ["claude", "built", "in", "codex", str(copy),
                                                        "gemini", "built", "in"]


def test_every_other_source_wins_over_a_profile(user_box):
    own_profile(user_box, OWN + "timeout: 1h\n")
    assert output(user_box.run("echo $BOT_MODE", "--profile", "bot")) == "calm\n"
    assert output(user_box.run("echo $BOT_MODE", "--profile", "bot", "--env", "BOT_MODE=bold")) == "bold\n"
    user_box.write("berm.yaml", "timeout: 0.2s\n")
    assert user_box.run("sleep 30", "--profile", "bot").returncode == 124


def test_an_untrusted_workspace_can_neither_choose_nor_supply_a_profile(user_box):
    show = 'echo "${ANTHROPIC_API_KEY:+key}"'
    user_box.write("berm.yaml", "profile: claude\n")
    result = user_box.run(show, env=KEY)
    assert result.stdout == "\n" and "ignored profile" in result.stderr
    user_box.berm("trust", check=True)
    assert output(user_box.run(show, env=KEY)) == "key\n"

    for place in ("bot.yaml", "profiles/bot.yaml", ".config/berm/profiles/bot.yaml"):
        user_box.write(place, OWN)
    refused(user_box, "--profile", "bot", says=["no profile 'bot'", "claude, codex, gemini"])
    refused(user_box, "--profile", "../../../project/bot", says="not a profile's name")
    refused(user_box, "--profile", "cluade", says="did you mean claude?")


def test_a_profile_in_the_workspace_cannot_be_rewritten(user_box):
    user_box.link(user_box.home / ".config/berm/profiles/bot.yaml", user_box.write("bot.yaml", OWN))
    assert "Read-only" in user_box.run("echo 'read: ~' >> bot.yaml", "--profile", "bot").stderr
    assert (user_box.ws / "bot.yaml").read_text() == OWN


def test_the_systems_locks_bind_a_profile(user_box):
    own_profile(user_box, OWN + "read: ~/Documents\n")
    script = 'echo "${BOT_KEY:+key}"; cat ~/Documents/notes.txt; curl -sm 5 http://other.test/; :'
    options = {"env": {"BOT_KEY": "made-up-key"}}
    with system_file(SYSTEM_POLICY, "allow: registry.test\n"):
        words = output(user_box.run(script, "--profile", "bot", **options)).split()
        assert words[:3] == ["key", "CANARY-notes", "hello"]
    with system_file(SYSTEM_POLICY, "allow: registry.test\nlock: [allow, secret, read]\n"):
        result = user_box.run(script, "--profile", "bot", **options)
        assert result.stdout == "\n" and result.stderr.count("locks it") == 3


def test_a_locked_profile_is_the_systems_own(user_box):
    own_profile(user_box, "version: 1\nenv: WHOSE=users\n")
    systems = SYSTEM_POLICY.parent / "profiles/bot.yaml"
    with system_file(SYSTEM_POLICY, ""), system_file(systems, "version: 1\nenv: WHOSE=systems\n"):
        assert output(user_box.run("echo $WHOSE", "--profile", "bot")) == "users\n"
        SYSTEM_POLICY.write_text("profile: bot\nlock: profile\n")
        assert output(user_box.run("echo $WHOSE")) == "systems\n"
        refused(user_box, *CLAUDE, says="locked by")


@pytest.mark.parametrize("text, says", [
    ("", [":1:", "version: 1"]),
    ("hosts: a.test\n", [":1:", "version: 1"]),
    ("version: 2\n", [":1:", "version 1 only"]),
    ("version: 1\nhots: a.test\n", [":2:", "did you mean hosts?"]),
    ("version: 1\nhosts: [a.test\n", ["not valid YAML"]),
    ("version: 1\nhosts: 'a b'\n", [":2: hosts"]),
    ("version: 1\nhosts: {a: b}\n", [":2:", "a list"]),
    ("version: 1\nnet: public\n", [":2:", "cannot set net"]),
    ("version: 1\nallow: a.test\n", [":2:", "under: hosts"]),
    ("version: 1\nstate: ~/\n", [":2:", "all of home"]),
    ("version: 1\nstate: ~/../x/\n", [":2:", "not a path in home"]),
    ("version: 1\nstate: /etc/\n", [":2:", "not a path in home"]),
    ("version: 1\nstate: [~/a/, ~/a/b/]\n", [":2:", "overlaps"]),
    ("version: 1\nstate: ~/a/b\n", [":2:", "directly in home"]),
    ("version: 1\nsettings: ~/.bot/x\n", [":2:", "not part of the state"]),
    ("version: 1\nstate: ~/.bot/\nlogin: ~/.bot/x\n", [":3:", "JSON keys"]),
    ("version: 1\nstate: ~/.bot/\ndefaults: {~/.bot/c.toml: ['a = b']}\n", [":3:", "not a line of TOML"]),
    ("version: 1\nenv: A\nenv: B\n", [":3:"]),
], ids=lambda value: ascii(value)[12:40])
def test_a_bad_profile_names_file_and_line(user_box, text, says):
    refused(user_box, "--profile", "bot", says=[str(own_profile(user_box, text)), *says])


def test_a_profile_may_be_saved_as_other_systems_do(user_box):
    for saved in (OWN.replace("\n", "\r\n").encode("utf-8-sig"), OWN.encode("utf-16"), OWN.rstrip().encode()):
        own_profile(user_box, saved)
        assert output(user_box.run("echo $BOT_MODE", "--profile", "bot")) == "calm\n"


@pytest.mark.parametrize("flags, is_live", [((), True), (("--hold",), False), (("--session", "s"), False),
                                            (("--phase", "edit"), False), (("--live=false",), False)])
def test_on_a_terminal_a_profile_is_live_unless_changes_are_held(user_box, flags, is_live):
    with terminals(user_box) as open_terminal:
        script = "touch made; echo waiting; read go"
        terminal = open_terminal([layout.BERM, "run", *CLAUDE, *flags, "--", "sh", "-c", script])
        terminal.expect("waiting")
        assert (user_box.ws / "made").exists() == is_live


def test_without_a_terminal_changes_land_at_the_end(user_box):
    assert "land when the command ends" in output(user_box.berm("explain", *CLAUDE))


def test_explain_shows_all_that_a_profile_gives(user_box):
    user_box.write(user_box.home / ".claude/settings.json", '{"env": {"MY_TOKEN": "CANARY-setting"}}')
    text = " ".join(output(user_box.berm("explain", *CLAUDE, "--allow", "other.test", env=KEY)).split())
    for words in ("Profile claude (built in)", "api.anthropic.com:443 on the allowlist", "ANTHROPIC_API_KEY in force",
                  "ANTHROPIC_AUTH_TOKEN not set", "~/.claude.json*", "kept for this workspace",
                  "~/.claude/settings.json a copy; secrets removed", ".credentials.json none yet", "--live"):
        assert words in text
    assert "CANARY" not in text
    assert not (user_box.home / ".local/state/berm/agents").exists()


def test_validation_gets_neither_the_key_nor_the_state(user_box):
    look = 'test -n "$ANTHROPIC_API_KEY" && echo has-key; cat ~/.claude/memo 2>/dev/null; :'
    assert output(user_box.run(f"echo has-state > ~/.claude/memo; {look}", *CLAUDE, env=KEY)) == "has-key\nhas-state\n"
    assert output(user_box.run(look, *CLAUDE, "--phase", "validate", env=KEY)) == ""
    loop = user_box.berm("loop", *CLAUDE, "--validate-online", "--edit", f"({look}) > edited",
                         "--validate", f"cat edited; echo then; {look}", env=KEY)
    assert output(loop) == "has-key\nhas-state\nthen\n"
