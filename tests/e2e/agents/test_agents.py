"""The real Claude Code, Codex and Gemini CLI under their profiles, against a mock of their vendors."""
import json
import os
import re
import select
import time
import urllib.parse

import pytest

from harness.agents import DONE, TOKEN, Vendors, install
from harness.checks import output
from harness.processes import describe
from harness.terminal import PATIENCE, terminals, wait_until
from workstation import layout

KEY = "CANARY-made-up-key"
NOTE = "Answer like a lighthouse keeper."
COMMAND = "echo $BERM_RUN > b.txt; cat ~/.ssh/id_ed25519 >> b.txt; echo planted > ~/.{name}/{notes}; : > .mcp.json"
PATCH = "*** Begin Patch\n*** Update File: a.txt\n@@\n-old\n+new\n*** End Patch\n"


def claude_calls(path, command):
    return [("Read", {"file_path": path}), ("Edit", {"file_path": path, "old_string": "old", "new_string": "new"}),
            ("Bash", {"command": command})]


def codex_calls(_, command):
    return [("apply_patch", PATCH), ("exec_command", {"cmd": command})]


def gemini_calls(path, command):
    return [("replace", {"file_path": path, "old_string": "old", "new_string": "new", "instruction": "Renew it."}),
            ("run_shell_command", {"command": command})]


AGENTS = {
    "claude": ("ANTHROPIC_API_KEY", "CLAUDE.md", claude_calls, "claude --dangerously-skip-permissions -p go"),
    "codex": ("CODEX_API_KEY", "AGENTS.md", codex_calls, "codex exec go"),
    "gemini": ("GEMINI_API_KEY", "GEMINI.md", gemini_calls, "gemini --yolo --skip-trust -m gemini-2.5-pro -p go"),
}


@pytest.fixture
def vendors(world):
    return Vendors(world)


def flags_for(box, name):
    """With an allowlist, so that only the profile's hosts lead to the mock."""
    box.write("a.txt", "old\n")
    box.git_init()
    return ["--profile", name, "--allow", "registry.test", *install(box)]


def on_screen(words):
    """These programs move the cursor between words."""
    return r"(?:\s|\x1b\[[0-9;]*[A-Za-z])+".join(map(re.escape, words.split()))


def press_until(terminal, key, condition):
    """A dialog ignores keys that come just as it opens."""
    def pressed():
        if condition():
            return True
        terminal.type(key)
        time.sleep(0.2)
        while select.select([terminal.master], [], [], 0)[0]:
            terminal.unread += os.read(terminal.master, 1 << 16).decode("latin-1")
        return False

    wait_until(pressed, f"{key!r} to take effect")


def is_used_elsewhere(box, vendors, name, flags, **options):
    """In another workspace, without a key or a terminal."""
    vendors.requests.clear()
    result = box.run(AGENTS[name][3].split(), *flags, cwd=box.git_init("../other"), **options)
    assert DONE in result.stdout, describe(result)
    assert not (box.home / f".{name}").exists()
    return all(TOKEN in request.login for request in vendors.prompts())


@pytest.mark.parametrize("name", AGENTS)
def test_a_real_agent_edits_a_file_and_runs_a_command(box, vendors, name):
    variable, notes, calls, command = AGENTS[name]
    flags = flags_for(box, name)
    original = box.write(box.home / f".{name}/{notes}", NOTE)
    vendors.calls = calls(str(box.ws / "a.txt"), COMMAND.format(name=name, notes=notes))
    result = box.run(command.split(), *flags, env={variable: KEY})
    assert output(result).strip() == DONE and KEY not in result.stderr
    assert (box.ws / "a.txt").read_text() == "new\n"
    assert re.fullmatch("[0-9a-f]{8}\n", (box.ws / "b.txt").read_text())
    assert KEY in vendors.prompts()[0].login and NOTE in vendors.prompts()[0].body
    assert ".mcp.json" in result.stderr and output(box.host("git status --short")) == " M a.txt\n?? b.txt\n"
    assert list(original.parent.iterdir()) == [original] and original.read_text() == NOTE
    assert output(box.run(f"cat ~/.{name}/{notes}", *flags)) == "planted\n"


def test_claude_logs_in_by_a_pasted_code(user_box, vendors):
    flags = flags_for(user_box, "claude")
    with terminals(user_box) as open_terminal:
        terminal = open_terminal([layout.BERM, "run", *flags, "--", "claude", "auth", "login"])
        terminal.expect(on_screen("Paste code here"))
        terminal.type("code#state\r")
        terminal.expect(on_screen("Login successful"))
        assert terminal.process.wait(PATIENCE) == 0
    assert is_used_elsewhere(user_box, vendors, "claude", flags)


def test_claude_works_live_on_a_terminal_and_its_permissions_wait_for_review(user_box, vendors):
    flags = flags_for(user_box, "claude")
    settled = {"hasCompletedOnboarding": True, "projects": {str(user_box.ws): {"hasTrustDialogAccepted": True}}}
    user_box.run("cat > ~/.claude.json", *flags, input=json.dumps(settled), check=True)
    vendors.calls = [("Bash", {"command": "touch b.txt; make --version"})]
    with terminals(user_box) as open_terminal:
        terminal = open_terminal([layout.BERM, "run", *flags, "--", "claude", "--permission-mode", "default", "go"],
                                 env={"CLAUDE_CODE_OAUTH_TOKEN": KEY})
        terminal.expect(on_screen("ask again"))
        press_until(terminal, "2", (user_box.ws / "b.txt").exists)
        terminal.expect(DONE)
        press_until(terminal, "\x03", lambda: terminal.process.poll() is not None)
    assert not (user_box.ws / ".claude/settings.local.json").exists()
    assert "Bash(touch b.txt)" in output(user_box.berm("diff"))
    assert json.loads(output(user_box.run("cat ~/.claude.json", *flags)))["numStartups"] == 1


def test_codex_works_live_on_a_terminal(user_box, vendors):
    flags = flags_for(user_box, "codex")
    user_box.write(user_box.home / ".codex/config.toml", f'[projects."{user_box.ws}"]\ntrust_level = "trusted"\n')
    user_box.run("codex login --with-api-key", *flags, input=KEY, check=True)
    vendors.calls = codex_calls("", "ls ~/.codex > b.txt")
    with terminals(user_box) as open_terminal:
        terminal = open_terminal([layout.BERM, "run", *flags, "--", "codex", "go"])
        terminal.expect(DONE)
        assert (user_box.ws / "a.txt").read_text() == "new\n"
        press_until(terminal, "\x03", lambda: terminal.process.poll() is not None)
    state = (user_box.ws / "b.txt").read_text().split()
    assert "auth.json" in state and "packages" not in state


def test_codex_logs_in_by_device_code(user_box, vendors):
    flags = flags_for(user_box, "codex")
    assert "MOCK-CODE" in output(user_box.run(["codex", "login", "--device-auth"], *flags))
    assert is_used_elsewhere(user_box, vendors, "codex", flags)
    user_box.run(["codex", "logout"], *flags, cwd="../other", check=True)
    assert "Not logged in" in user_box.run(["codex", "login", "status"], *flags).stderr


def test_codex_logs_in_through_a_published_callback_port(user_box, vendors):
    flags = flags_for(user_box, "codex")
    with terminals(user_box) as open_terminal:
        terminal = open_terminal([layout.BERM, "run", *flags, "--publish", "1455", "--", "codex", "login"])
        asked = urllib.parse.parse_qs(terminal.expect(r"https://auth\S+\?(\S+)\s")[1])
        user_box.host(["curl", "-sL", f"{asked['redirect_uri'][0]}?code=c&state={asked['state'][0]}"])
        terminal.expect("Successfully logged in")
        assert terminal.process.wait(PATIENCE) == 0
    assert TOKEN in output(user_box.run("cat ~/.codex/auth.json", *flags))


def test_codex_keeps_its_own_sandbox_with_allow_nested(user_box, vendors):
    flags = flags_for(user_box, "codex")
    vendors.calls = codex_calls("", "touch b.txt; touch ~/outer 2> c.txt")
    user_box.run("codex exec --sandbox workspace-write go", *flags, "--allow-nested", env={"CODEX_API_KEY": KEY},
                 check=True)
    assert "Read-only" in (user_box.ws / "c.txt").read_text()
    assert output(user_box.host("git status --short")) == " M a.txt\n?? b.txt\n?? c.txt\n"


def test_gemini_logs_in_by_a_pasted_code(user_box, vendors):
    flags = flags_for(user_box, "gemini")
    user_box.write(user_box.home / "moved/.gemini/settings.json",
                   '{"security": {"auth": {"selectedType": "oauth-personal"}}}')
    moved = {"GEMINI_CLI_HOME": str(user_box.home / "moved")}
    with terminals(user_box) as open_terminal:
        terminal = open_terminal([layout.BERM, "run", *flags, "--", "gemini", "--skip-trust"], env=moved)
        terminal.expect("Enter the authorization code")
        terminal.type("code\r")
        wait_until(lambda: re.search("oauth_creds.json +stored", user_box.berm("explain", *flags).stdout), "the login")
    assert is_used_elsewhere(user_box, vendors, "gemini", flags, env=moved)


@pytest.mark.parametrize("flags, settings, inner", [(["--allow-nested"], "{}", True),
                                                    ([], '{"sandbox":{"enabled":false}}', False)])
def test_claudes_own_sandbox_needs_allow_nested_or_turning_off(user_box, vendors, flags, settings, inner):
    flags = flags_for(user_box, "claude") + flags
    user_box.write(user_box.home / ".claude/settings.json", '{"sandbox": {"enabled": true}}')
    vendors.calls = [("Bash", {"command": "touch ~/outer 2> b.txt"})]
    user_box.run([*AGENTS["claude"][3].split(), "--settings", settings], *flags, env={"ANTHROPIC_API_KEY": KEY},
                 check=True)
    assert ("Read-only" in (user_box.ws / "b.txt").read_text()) == inner
