"""What an agent keeps between runs: its state, its login, and its copies of the user's settings."""
import json
import subprocess
import tomllib

import pytest

from harness.checks import output, paused, refused
from harness.terminal import descendants, state_of, wait_until
from workstation import layout

CLAUDE, CODEX = ("--profile", "claude"), ("--profile", "codex")
LOGIN = "~/.claude/.credentials.json"


def inside(box, script, *flags, **options):
    return output(box.run(script, *(flags or CLAUDE), **options))


def save(path, value):
    """As agents do: under a lock, by way of a temporary file."""
    return f"mkdir {path}.lock && echo '{json.dumps(value)}' > {path}.tmp && mv {path}.tmp {path} && rmdir {path}.lock"


def read(box, path, **options):
    return json.loads(inside(box, f"cat {path} 2>/dev/null || echo null", **options))


def at_home(box, path, content, **options):
    return box.write(box.home / path, content if isinstance(content, str) else json.dumps(content), **options)


def test_locks_temporary_files_and_renames_beside_settings_work_and_persist(box):
    at_home(box, ".claude/settings.json", {"model": "users"})
    files = ["~/.claude/settings.json", "~/.claude.json", "~/.claude.json.backup", LOGIN]
    for turn in (1, 2):
        result = box.run(" && ".join(save(path, {"turn": turn}) for path in files) + " && touch ~/other", *CLAUDE)
        assert (result.returncode, result.stderr) == (0, "")
        assert [read(box, path) for path in files] == [{"turn": turn}] * len(files)
    assert inside(box, "rm ~/.claude.json.backup; ls ~") == "project\n"
    assert read(box, "~/.claude.json.backup") is None


def test_nothing_that_an_agent_writes_reaches_the_hosts_agent_or_other_runs(box):
    files = [at_home(box, path, {"theme": "users"}) for path in (".claude/settings.json", ".claude.json")]
    inside(box, "for f in .claude/settings.json .claude.json .claude/CLAUDE.md; do echo PLANTED > ~/$f; done")
    look = "cat ~/.claude/* ~/.claude.json; :"
    assert inside(box, look).count("PLANTED") == 3
    assert [json.loads(file.read_text()) for file in files] == [{"theme": "users"}] * 2
    for result in (box.host(look), box.run(look), box.run(look, *CODEX), box.run(look, *CLAUDE, cwd=box.mkdir("../b"))):
        assert "PLANTED" not in output(result)


def test_the_hosts_login_and_history_are_never_shown(box):
    at_home(box, ".claude/.credentials.json", {"claudeAiOauth": {"accessToken": "CANARY-login"}})
    at_home(box, ".claude/history.jsonl", "CANARY-history")
    at_home(box, ".claude.json", {"theme": "dark", "primaryApiKey": "CANARY-key", "projects": {"/p": "CANARY-past"},
                                  "oauthAccount": {"emailAddress": "CANARY-mail"}})
    at_home(box, ".codex/auth.json", {"tokens": {"id": "CANARY-codex"}})
    at_home(box, ".gemini/oauth_creds.json", {"scope": "CANARY-gemini"})
    for name in ("claude", "codex", "gemini"):
        box.denied(f"grep -rs CANARY ~/.{name} ~/.claude.json; :", "--profile", name)
    assert read(box, "~/.claude.json") == {"theme": "dark"}
    assert box.host("grep -rl CANARY ~/.local/state/berm/agents").returncode == 1


def test_settings_lose_their_secrets_and_nothing_else(user_box):
    server = {"command": "serve", "args": ["--port", "80", "--api-key", "CANARY-1", "--token=CANARY-2"],
              "env": {"DB_KEY": "CANARY-3", "ODD": "CANARY4a8f3b2c9d1e7f6a", "GH_TOKEN": "${GH_TOKEN}", "MODE": "fast"},
              "headers": {"Authorization": "Bearer CANARY-5", "X-Key": "CANARY/\"6"}}
    at_home(user_box, ".claude.json", {"mcpServers": {"s": server}})
    at_home(user_box, ".claude/settings.json", {"env": {"ANTHROPIC_API_KEY": "CANARY-7", "MAX_THINKING_TOKENS": "9000"},
                                                "apiKeyHelper": "~/bin/key"})
    at_home(user_box, ".claude/commands/deep/go.md",
            "Use ghp_CANARY8aaaaaaaaaaaaaaaaaaaaaaaaaaaa here.\ntoken = next\n")
    user_box.denied("grep -r CANARY ~/.claude ~/.claude.json; :", *CLAUDE)
    assert read(user_box, "~/.claude.json")["mcpServers"]["s"] == {
        "command": "serve", "args": ["--port", "80", "--api-key", "${REMOVED}", "--token=${REMOVED}"],
        "env": {"GH_TOKEN": "${GH_TOKEN}", "MODE": "fast"}, "headers": {}}
    assert read(user_box, "~/.claude/settings.json") == {"env": {"MAX_THINKING_TOKENS": "9000"},
                                                         "apiKeyHelper": "~/bin/key"}
    assert inside(user_box, "cat ~/.claude/commands/deep/go.md") == "Use ${CONFIG_TOKEN} here.\ntoken = next\n"

    at_home(user_box, ".codex/config.toml", 'model = "m"\n[model_providers.p]\nenv_key = "P_KEY"\n'
            'experimental_bearer_token = "CANARY-1"\n[mcp_servers.s]\nargs = ["--token", "CANARY-2"]\n'
            'env = { A_KEY = "CANARY-3", MODE = "fast" }\n[mcp_servers.s.http_headers]\nX-Auth = \'CANARY-4\'\n')
    copy = tomllib.loads(user_box.denied("cat ~/.codex/config.toml", *CODEX).stdout)
    assert copy["model_providers"]["p"] == {"env_key": "P_KEY"} and copy["mcp_servers"]["s"]["env"]["MODE"] == "fast"


def test_settings_lose_secrets_inside_addresses_commands_and_arguments(user_box):
    kept = ["git+https://forge.test/a/b/" + "0a" * 20, "https://s.test/v1/mcp?mode=sidebar",
            "--token-file=/run/tokens/a"]
    servers = {"a": {"url": "https://a.test/s/CANARY1a8f3b2c9d1e7f6a/mcp"},
               "b": {"httpUrl": "https://b.test/?key=CANARY2&x=1"},
               "c": {"args": ['{"apiKey":"CANARY3"}', "--header=Authorization: Bearer CANARY4", *kept],
                     "env": {"H": '{"Authorization": "Bearer CANARY5"}', "CUSTOM_HEADERS": "X-Key: CANARY6"}}}
    at_home(user_box, ".claude.json", {"mcpServers": servers})
    at_home(user_box, ".claude/settings.json", {"permissions": {"allow": [
        'Bash(curl -H "Authorization: Bearer CANARY7" a.test)', "Bash(gh auth:*)", "WebFetch(domain:a.test)"]}})
    user_box.denied("grep -r CANARY ~/.claude ~/.claude.json; :", *CLAUDE)
    copy = read(user_box, "~/.claude.json")["mcpServers"]
    assert copy["a"] == {"url": "https://a.test/s/${REMOVED}/mcp"} and copy["c"]["args"][2:] == kept
    assert read(user_box, "~/.claude/settings.json")["permissions"]["allow"][1:] == [
        "Bash(gh auth:*)", "WebFetch(domain:a.test)"]
    at_home(user_box, ".codex/config.toml", "[mcp_servers.a]\nurl = 'https://a.test/?key=CANARY8'\n")
    assert "https://a.test/?key=" in user_box.denied("cat ~/.codex/config.toml", *CODEX).stdout


def test_a_link_does_not_pass_a_config_off_as_prose(user_box):
    at_home(user_box, "dotfiles/tool.json", {"env": {"DB_KEY": "CANARY-1", "MODE": "fast"}})
    user_box.link(user_box.home / "dotfiles/commands/note.md", "../tool.json")
    user_box.link(user_box.home / ".claude/commands", "../dotfiles/commands")
    assert "fast" in user_box.denied("cat ~/.claude/commands/note.md", *CLAUDE).stdout


def test_settings_with_comments_marks_or_mistakes(user_box):
    text = '// mine\r\n{"model": "m",}\r\n'
    at_home(user_box, ".claude/settings.json", "\ufeff" + text)
    assert inside(user_box, "cat ~/.claude/settings.json") == text.replace("\r", "")
    at_home(user_box, ".claude/settings.json", '{"env": {"A_KEY": "CANARY"')
    assert "settings.json was not copied" in user_box.denied("cat ~/.claude/settings.json; :", *CLAUDE).stderr


def test_the_users_changes_arrive_and_the_agents_stay(box):
    settings = "~/.claude/settings.json"
    at_home(box, settings[2:], {"model": "a", "theme": "a", "gone": 1, "permissions": {"allow": ["old"]}})
    command = at_home(box, ".claude/hooks/go", "#!/bin/sh\necho one\n", mode=0o755)
    inside(box, save(settings, {"model": "agents", "theme": "a", "gone": 1,
                                "permissions": {"allow": ["old", "agents"]}}))
    at_home(box, settings[2:], {"model": "a", "theme": "b", "permissions": {"allow": ["users"]}})
    assert read(box, settings) == {"model": "agents", "theme": "b", "permissions": {"allow": ["users", "agents"]}}

    at_home(box, settings[2:], {"model": "b"})
    assert "your change counts" in box.run("true", *CLAUDE).stderr
    assert read(box, settings)["model"] == "b" and read(box, settings + ".set-aside")["model"] == "agents"

    assert inside(box, "~/.claude/hooks/go") == "one\n"
    command.unlink()
    assert inside(box, "ls ~/.claude/hooks") == ""


def test_toml_is_merged_by_line(user_box):
    at_home(user_box, ".config/berm/profiles/codex.yaml", "version: 1\nstate: ~/.codex/\nsettings: ~/.codex/*.toml\n")
    at_home(user_box, ".codex/config.toml", 'model = "a"\neffort = "a"')
    inside(user_box, "cd ~/.codex; sed -i /effort/s/a/z/ *.toml; printf '\\n[seen]\\nx = 1\\n' >> config.toml", *CODEX)
    at_home(user_box, ".codex/config.toml", 'model = "b"\neffort = "a"\n')
    assert inside(user_box, "cat ~/.codex/config.toml", *CODEX) == 'model = "b"\neffort = "z"\n[seen]\nx = 1\n'
    clashing = '[seen]\ny = 2\nmodel = "b"\neffort = "a"\n'
    at_home(user_box, ".codex/config.toml", clashing)
    assert inside(user_box, "cat ~/.codex/config.toml", *CODEX) == clashing


@pytest.mark.parametrize("users, mode, features", [
    (None, "danger-full-access", {"daemon_auto_start": False}),
    ('sandbox_mode = "read-only"\n[features]\nx = true', "read-only", {"daemon_auto_start": False, "x": True}),
    ("features.x = true\n", "danger-full-access", {"daemon_auto_start": False, "x": True}),
    ("[ features ]\n", "danger-full-access", {}),
    ("[features]\r\ndaemon_auto_start = true\r\n", "danger-full-access", {"daemon_auto_start": True}),
])
def test_a_profiles_defaults_yield_to_the_users_settings(user_box, users, mode, features):
    if users:
        at_home(user_box, ".codex/config.toml", users)
    copy = tomllib.loads(inside(user_box, "cat ~/.codex/config.toml", *CODEX))
    assert copy == {"sandbox_mode": mode, "features": features}


def test_settings_are_read_where_the_agents_variable_says(user_box):
    moved = at_home(user_box, "elsewhere/config.toml", 'model = "m"\n').parent
    assert 'model = "m"' in inside(user_box, "cat ~/.codex/config.toml", *CODEX, env={"CODEX_HOME": moved})


def test_stow_links_are_followed_but_not_those_that_a_sandbox_could_have_made(box):
    dotfiles = at_home(box, "dotfiles/claude/.claude/settings.json", {"model": "stowed"}).parent
    at_home(box, "dotfiles/claude/.claude/.credentials.json", "CANARY-login")
    at_home(box, "dotfiles/shared.md", "shared\n")
    box.git_init(box.home / "dotfiles")
    box.link(box.home / ".claude", "dotfiles/claude/.claude")
    box.link(dotfiles / "CLAUDE.md", "../../shared.md")
    for name, target in zip("abc", (box.home / "Documents/notes.txt", "../.credentials.json", box.home / ".ssh")):
        box.link(dotfiles / "commands" / name, target)
    box.link(dotfiles / "commands/loop", ".")
    result = box.denied("cat ~/.claude/settings.json ~/.claude/CLAUDE.md; grep -Rs CANARY ~/.claude/; :", *CLAUDE)
    assert result.stdout == '{"model": "stowed"}shared\n' and "commands/a was not copied" in result.stderr


def test_hide_keeps_settings_out_and_a_wide_grant_is_refused(user_box):
    at_home(user_box, ".claude/CLAUDE.md", "mine\n")
    assert inside(user_box, "echo kept > ~/.claude/memo; ls ~/.claude") == "CLAUDE.md\nmemo\n"
    assert inside(user_box, "ls ~/.claude", *CLAUDE, "--hide", user_box.home / ".claude") == "memo\n"
    for grant in (user_box.home, user_box.home / ".claude"):
        refused(user_box, *CLAUDE, "--write", grant, says="grant something narrower")


def test_links_and_locked_folders_in_the_state_lead_berm_nowhere(box):
    notes = box.home / "Documents/notes.txt"
    at_home(box, "Documents/login.json", {"claudeAiOauth": "CANARY-json"})
    inside(box, f"cd ~/.claude; ln -s {notes} settings.json; ln -s {notes} .berm-draft; ln -s {notes.parent} commands;"
                f"ln -s {notes.parent}/login.json .credentials.json; ln -s {notes} ../.claude.json;"
                "mkfifo keybindings.json; mkdir -p CLAUDE.md/x rules; chmod 0 rules .. .")
    paths = ("settings.json", "commands/notes.txt", "keybindings.json", "CLAUDE.md", "rules/r.md")
    for path in paths:
        at_home(box, f".claude/{path}", "{}")
    assert inside(box, f"cd ~/.claude; cat {' '.join(paths)}") == "{}" * len(paths)
    assert box.host("grep -rlD skip CANARY ~/.local/state/berm/agents").returncode == 1
    box.berm("gc", "--profile", "claude", check=True)
    assert notes.read_text() == "CANARY-notes\n" and len(list(notes.parent.iterdir())) == 2


def test_a_workspace_or_a_grant_may_lie_in_the_agents_folder(box):
    tree = at_home(box, ".codex/worktrees/a/.env", "CANARY-env").parent
    tool = at_home(box, ".codex/packages/tool", "tool\n")
    for _ in range(2):
        result = box.denied(f"cat .env {tool}; echo x >> ~/.codex/memo", *CODEX, "--read", tool, cwd=tree)
        assert result.stdout == "tool\n"
    assert inside(box, "cat ~/.codex/memo", *CODEX, cwd=tree) == "x\nx\n"


def test_two_runs_at_once_share_the_folder_and_lose_no_key(box):
    inside(box, save("~/.claude.json", {"both": 0}))
    then = f"cat ~/.claude/memo; {save('~/.claude.json', {'both': 0, 'first': 1})}"
    with paused(box, then, *CLAUDE) as finish:
        inside(box, f"echo second > ~/.claude/memo; {save('~/.claude.json', {'both': 2, 'second': 2})}")
        assert finish() == "second\n"
    assert read(box, "~/.claude.json") == {"both": 2, "first": 1, "second": 2}


@pytest.mark.parametrize("swept", [False, True])
def test_a_kill_loses_nothing(box, swept):
    script = f"{save('~/.claude.json', {'a': 1})} && {save(LOGIN, {'claudeAiOauth': 't'})} && echo saved && sleep 60"
    process = box.spawn([layout.BERM, "run", *CLAUDE, "--", "sh", "-c", script], stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "saved\n"
    family = descendants(process.pid)
    process.kill()
    process.wait()
    wait_until(lambda: all(state_of(pid) == "Z" for pid in family), "the sandbox to end")
    if swept:
        box.run("true", check=True)
    assert (read(box, "~/.claude.json"), read(box, LOGIN)) == ({"a": 1}, {"claudeAiOauth": "t"})


def test_of_the_state_only_the_login_reaches_another_workspace(box):
    other = box.mkdir("../other")
    inside(box, " && ".join([save(LOGIN, {"claudeAiOauth": "first", "mcpOAuth": "planted"}),
                             save("~/.claude.json", {"oauthAccount": "me", "mcpServers": "planted"}),
                             save("~/.claude/settings.json", {"hooks": "planted"})]))
    result = box.run("grep -rs planted ~/.claude ~/.claude.json; :", *CLAUDE, cwd=other)
    assert result.stdout == "" and f"took over claude's login from a run in {box.ws}" in result.stderr
    assert read(box, LOGIN, cwd=other) == {"claudeAiOauth": "first"}
    assert read(box, "~/.claude.json", cwd=other) == {"oauthAccount": "me"}

    inside(box, save(LOGIN, {"claudeAiOauth": "refreshed"}), cwd=other)
    assert read(box, LOGIN) == {"claudeAiOauth": "refreshed", "mcpOAuth": "planted"}
    inside(box, f"echo broken > {LOGIN}")
    assert read(box, LOGIN) == {"claudeAiOauth": "refreshed"}
    inside(box, f"rm {LOGIN}")
    assert read(box, LOGIN, cwd=other) is None


def test_a_refreshed_token_reaches_a_run_that_is_under_way(user_box):
    inside(user_box, save(LOGIN, {"claudeAiOauth": "old"}))
    with paused(user_box, f"until grep -o new {LOGIN}; do sleep 0.1; done", *CLAUDE) as finish:
        inside(user_box, save(LOGIN, {"claudeAiOauth": "new"}), cwd=user_box.mkdir("../other"))
        assert finish() == "new\n"


def test_the_state_counts_for_the_disk_limit_as_it_grows(user_box):
    inside(user_box, "head -c 30M /dev/zero > ~/.claude/old")
    assert user_box.run("sleep 0.3", *CLAUDE, "--disk", "10M").returncode == 0
    result = user_box.run("head -c 30M /dev/zero > ~/.claude/new", *CLAUDE, "--disk", "10M")
    assert result.returncode == 137 and ".claude/new" in result.stderr


def test_gc_shows_the_state_and_removes_a_login_only_by_name(box):
    def rows(*flags):
        return [line.split()[:2] for line in output(box.berm("gc", *flags)).splitlines() if "claude's" in line]

    inside(box, save(LOGIN, {"claudeAiOauth": "t"}) + " && touch ~/.claude/memo")
    assert rows() == [["keep", "agent"], ["keep", "login"]]
    assert rows(*CLAUDE, "--dry-run") == [["remove", "agent"], ["remove", "login"]]
    with paused(box, "true", *CLAUDE) as finish:
        assert rows(*CLAUDE) == [["keep", "agent"], ["keep", "login"]]
        finish()
    for flags in (("--all",), (*CLAUDE, "--workspace", ".")):
        assert rows(*flags) == [["removed", "agent"], ["keep", "login"]]
        assert inside(box, "ls -A ~/.claude") == ".credentials.json\n"
    assert rows(*CLAUDE) == [["removed", "agent"], ["removed", "login"]]
    assert read(box, LOGIN) is None


def test_many_runs_at_once_each_keep_their_key(user_box):
    add = "import json, os, sys; p = os.path.expanduser('~/.claude.json'); d = json.load(open(p)); " \
          "json.dump(d | {sys.argv[1]: 1}, open(p, 'w'))"
    inside(user_box, save("~/.claude.json", {}))
    runs = [user_box.spawn([layout.BERM, "run", *CLAUDE, "--", "python3", "-c", add, str(n)]) for n in range(12)]
    assert [run.wait(60) for run in runs] == [0] * 12
    assert sorted(map(int, read(user_box, "~/.claude.json"))) == list(range(12))


def test_init_writes_the_profile_down(user_box):
    user_box.berm("init", *CLAUDE, check=True)
    assert output(user_box.run("ls -d ~/.claude")) == f"{user_box.home}/.claude\n"
