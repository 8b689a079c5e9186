"""Triggers are held however they come about, and ordinary work is not."""
import hashlib
import json
import os
import stat

import pytest

from harness.checks import output, paused
from harness.gate import commit, holds, lands

SCRIPT = "#!/bin/sh\necho checked\n"
AUTOMATIC = [
    ".git/hooks/pre-commit", ".git/info/attributes", ".git/modules/lib/hooks/post-checkout", ".git/commondir",
    ".husky/pre-commit", ".pre-commit-config.yaml", "lefthook.yml", ".envrc", "mise.toml", ".nvim.lua", ".exrc",
    ".dir-locals.el", ".gdbinit", ".vscode/tasks.json", "app.code-workspace", ".idea/workspace.xml",
    ".zed/tasks.json", ".devcontainer/devcontainer.json", ".cargo/config.toml", "rust-toolchain.toml",
    ".claude/settings.json", ".mcp.json", ".cursor/hooks.json", ".codex/config.toml", ".gemini/settings.json",
    "berm.yaml", ".github/workflows/ci.yml", ".github/actions/a/action.yml", ".gitlab-ci.yml",
    ".circleci/config.yml", ".buildkite/pipeline.yml", "Jenkinsfile", "a/b/c/.ENVRC", "a/.VSCode/Tasks.json",
    "nested/.git/hooks/pre-push",
]
ON_DEMAND = ["package.json", ".yarnrc.yml", "setup.py", "lib/a.pth", "Makefile", "build.rs", "eslint.config.js",
             "pom.xml", "AGENTS.md"]


def writing(paths, text="new"):
    return "\n".join(f"mkdir -p ./{os.path.dirname(path)}; echo '# {text}' >> {path}" for path in paths)


@pytest.fixture
def repo(user_box):
    user_box.git_init()
    return user_box


def test_every_family_is_held_until_it_is_applied(box):
    box.git_init()
    run = holds(box, writing(AUTOMATIC), *AUTOMATIC, says="would run outside the sandbox")
    output(box.berm("apply", run))
    assert {(box.ws / path).read_text() for path in AUTOMATIC} == {"# new\n"}


@pytest.mark.parametrize("cmd, path", [
    ("echo more >> .envrc", ".envrc"),
    ("rm .envrc", ".envrc"),
    ("rm -r .husky", ".husky/pre-commit"),
    ("chmod -x .husky/pre-commit", ".husky/pre-commit"),
    ("mv notes .mcp.json", ".mcp.json"),
    ("ln notes .mcp.json", ".mcp.json"),
    ("ln -sf notes .envrc", ".envrc"),
    ("mv tools .vscode", ".vscode/config.toml"),
    ("ln -s tools .vscode", ".vscode"),
    ("ln -s tools .cargo", ".cargo"),
    ("ln -s tools .github", ".github"),
    ("rm -r .git/hooks; ln -s ../tools .git/hooks", ".git/hooks"),
    ("mv .git/hooks/pre-push.sample .git/hooks/pre-push", ".git/hooks/pre-push"),
    ("rm -rf .git", ".git/HEAD"),
])
def test_a_trigger_is_held_however_it_comes_about(repo, cmd, path):
    commit(repo, {".envrc": "export A=1\n", ".husky/pre-commit": SCRIPT, "notes": "x", "tools/config.toml": "x"})
    holds(repo, cmd, path)


def test_a_new_folder_of_nothing_but_triggers_waits_with_them(repo):
    run = holds(repo, writing([".github/workflows/a.yml", "app/.zed/a", "app/b"]), ".github", "app/.zed")
    assert (repo.ws / "app/b").exists()
    output(repo.berm("apply", run, "app/.zed/a"))
    assert (repo.ws / "app/.zed/a").exists() and not (repo.ws / ".github").exists()


def test_on_demand_triggers_land_with_their_hash_unless_the_gate_is_strict(repo):
    repo.berm("discard", holds(repo, writing(ON_DEMAND), *ON_DEMAND, flags=["--gate", "strict"]))
    said = lands(repo, writing(ON_DEMAND)).stderr
    assert "build.rs" in said and "eslint.config.js" in said and "Makefile" not in said
    events = [line for line in output(repo.berm("log", "--json")).splitlines()
              if hashlib.sha256(b"# new\n").hexdigest() in line]
    assert {json.loads(line)["path"] for line in events} == set(ON_DEMAND)


def test_what_nobody_runs_is_not_worth_holding(repo):
    commit(repo, {".envrc": "export A=1\n", "old/.vscode/tasks.json": "{}"})
    inert = ["node_modules/a/.vscode/tasks.json", "node_modules/@s/b/.envrc", "docs/.github/workflows/ci.yml",
             "venv/lib/site-packages/a/.idea/a.xml", ".git/hooks/new.sample", ".github/CODEOWNERS", "src/hooks/use.js"]
    lands(repo, f"{writing(inert)}; cp .envrc copy; rm .envrc; mv copy .envrc; rm -r old; mkdir .zed")
    assert all((repo.ws / path).exists() for path in inert) and not (repo.ws / "old").exists()


def test_approved_bytes_pass_at_their_own_path_only(repo):
    output(repo.berm("apply", holds(repo, writing([".envrc"]), ".envrc")))
    (repo.ws / ".envrc").unlink()
    lands(repo, writing([".envrc"]))
    holds(repo, writing([".envrc", "sub/.envrc"]), ".envrc", "sub/.envrc")


@pytest.mark.parametrize("setup, script", [
    ("ln -s ../../tools/check .git/hooks/pre-commit", "tools/check"),
    ("ln -s ../../tools/missing .git/hooks/pre-commit", "tools/missing"),
    ("ln -s tools via; ln -s ../../via/check .git/hooks/pre-commit", "tools/check"),
    ("rm -r .git/hooks; ln -s ../tools .git/hooks", "tools/post-merge"),
    ("ln -s tools .vscode", "tools/tasks.json"),
    ("git config core.hooksPath tools", "tools/pre-push"),
    ("git config --global core.hooksPath later/hooks", "later/hooks/pre-push"),
    ("git config include.path ../tools/one; git config -f tools/one include.path two", "tools/two"),
    ("git config core.fsmonitor tools/check", "tools/check"),
    ("echo './tools/check --all' > .git/hooks/pre-commit", "tools/check"),
    ("mkdir .husky; echo '. \"$(dirname \"$0\")/../tools/lib.sh\"' > .husky/pre-commit", "tools/lib.sh"),
    ("echo 'source tools/env' > .envrc", "tools/env"),
    ("echo '{\"command\": \"node\", \"args\": [\"server.js\"]}' > .mcp.json", "server.js"),
    ("mkdir .claude; echo '\"python3 $CLAUDE_PROJECT_DIR/tools/a.py\"' > .claude/settings.json", "tools/a.py"),
    ("mkdir .vscode; echo '\"${workspaceFolder}/tools/check\"' > .vscode/tasks.json", "tools/check"),
    ("mkdir app; echo '. ../tools/env' > app/.envrc; git add app", "tools/env"),
    ("echo 'script: tools/check' > .gitlab-ci.yml", "tools/check"),
    ("touch bootstrap; echo 'bash -e bootstrap' > .envrc", "bootstrap"),
    ("mkdir -p .github/workflows; echo '- uses: ./tools' > .github/workflows/a.yml; touch tools/action.yml; git add .",
     "tools/action.yml"),
])
def test_what_a_trigger_leads_to_is_a_trigger(repo, setup, script):
    commit(repo, {"tools/check": SCRIPT})
    lands(repo, f"{writing([script], 'before')}; test -x {script} || rm {script}")
    repo.host(setup, check=True)
    holds(repo, writing([script]), script)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_script_is_found_in_a_trigger_saved_on_windows(repo, encoding):
    repo.write(".envrc", 'source "my tools/env"\r\n'.encode(encoding))
    holds(repo, "mkdir 'my tools'; touch 'my tools/env'", "my tools/env")


def test_the_way_to_a_script_cannot_be_turned(repo):
    commit(repo, {".envrc": ". tools/env.sh\n"})
    holds(repo, "mkdir other; touch other/env.sh; ln -s other tools", "tools")


def test_a_triggers_inputs_and_products_are_ordinary(repo):
    commit(repo, {
        ".husky/pre-commit": "# see tools/old.sh\nnpx eslint . src/a.js\nnode_modules/.bin/tsc\n",
        ".envrc": "source .venv/bin/activate\n",
        ".vscode/launch.json": '{"runtimeExecutable": "node", "args": ["src/a.js"]}',
        ".vscode/tasks.json": '{"command": "./build/app"}',
        ".github/workflows/ci.yml": "run: node dist/a.js && python -m pytest tests/a.py",
        "src/a.js": "", "tests/a.py": "",
    })
    paths = ["src/a.js", "tests/a.py", "tools/old.sh", "dist/a.js", ".venv/bin/activate", "node_modules/.bin/tsc"]
    lands(repo, f"{writing(paths)}; chmod +x node_modules/.bin/tsc; mkdir build; cp /bin/true build/app")


def test_links_that_leave_the_workspace_are_held(box):
    box.git_init()
    box.link("data", box.home / "Documents")
    leaving = {"key": "$HOME/.ssh/id_ed25519", "up": "..", "temp": "/tmp/x", "accounts": "/etc/passwd", "chain": "key",
               "through": "data/a", "turning": "here/..", "later": "dir/../b", "self": "/proc/self/cwd",
               "hook": ".git/hooks/pre-commit", "package": "node_modules/a"}
    staying = {"here": ".", "near": "dir/b", "dir/back": "../near", "whole": f"{box.ws}/dir", "sh": "/bin/sh",
               "null": "/dev/null", "dangling": "nothing", "loop": "loop", "node_modules/b": "a"}
    links = "\n".join(f"ln -s {target} {name}" for name, target in (leaving | staying).items())
    holds(box, f"mkdir -p dir node_modules/a\n{links}", *leaving)
    assert [name for name in staying if not (box.ws / name).is_symlink()] == []


def test_a_link_to_a_toolchains_program_lands(user_box):
    program = user_box.write("../.pyenv/versions/3/bin/python", SCRIPT, 0o755)
    settings = user_box.write("../.pyenv/versions/3/pip.conf", "")
    holds(user_box, f"ln -s {program} python; ln -s {settings} settings", "settings")
    assert (user_box.ws / "python").is_symlink()


def test_setuid_and_setgid_files_are_held(user_box):
    box = user_box
    box.write("old", "")
    holds(box, "touch new; chmod u+s new; chmod g+xs old; mkdir shared; chmod g+s shared", "new", "old", says="setuid")
    assert (box.ws / "shared").is_dir()


def test_a_device_node_is_held(root_box):
    """The command cannot make one, so the admin puts it into the run's layer."""
    with paused(root_box, "touch ordinary") as finish:
        [layer] = (root_box.home / ".local/state/berm").glob("live/*/changes/0/files")
        os.mknod(layer / "null", stat.S_IFCHR | 0o666, os.makedev(1, 3))
        finish()
    assert os.listdir(root_box.ws) == ["ordinary"]
    assert "null" in output(root_box.berm("diff", "--stat"))


@pytest.mark.parametrize("entry", ["{ws}/bin", "bin"])
def test_new_programs_on_the_path_are_held(user_box, entry):
    box = user_box
    make = "mkdir -p bin; touch bin/{0} bin/notes; chmod +x bin/{0}; ln -s /bin/true bin/{0}-link"
    lands(box, make.format("free"))
    env = {"PATH": f"{entry.format(ws=box.ws)}:{box.env['PATH']}"}
    holds(box, make.format("ls") + "; echo x > bin/notes", "bin/ls", "bin/ls-link", env=env, says="PATH")
    assert (box.ws / "bin/notes").read_text() == "x\n"


def test_a_granted_secret_does_not_land(box):
    cmd = """
        echo "a $GITHUB_TOKEN b" > plain; echo "user:$GITHUB_TOKEN" | base64 > encoded; ln -s "$GITHUB_TOKEN" link
        { head -c 262140 /dev/zero | tr '\\0' x; echo "$GITHUB_TOKEN"; } > straddling
        truncate -s 8G sparse; echo "$GITHUB_TOKEN" >> sparse; truncate -s 8G holes; touch "name-$GITHUB_TOKEN"
    """
    holds(box, cmd, "plain", "encoded", "link", "straddling", "sparse", flags=["--secret", "GITHUB_TOKEN"],
          says="granted secret")
    assert sorted(os.listdir(box.ws)) == ["holes", "ordinary"]
    lands(box, "echo $GITHUB_TOKEN > passed", "--env", "GITHUB_TOKEN")


def test_unwrapped_hooks_are_warned_of_once(repo):
    repo.write(".git/hooks/pre-commit", "#!/bin/sh\nberm run -- npm test\n", 0o755)
    assert lands(repo, writing(["node_modules/a/index.js", "package.json"])).stderr == ""
    repo.write(".git/hooks/pre-push", "#!/bin/sh\nnpm test\n", 0o755)
    assert lands(repo, "touch notes").stderr == ""
    assert ".git/hooks/pre-push runs outside" in lands(repo, writing(["package.json"])).stderr
    assert lands(repo, writing(["package.json"])).stderr == ""


def test_npm_ci_holds_nothing_once_huskys_hooks_are_approved(repo, registry):
    registry.publish("untidy", {".vscode/tasks.json": "{}", ".github/workflows/ci.yml": "", "cli.js": "#!/bin/sh\n"},
                     bin={"untidy": "cli.js"})
    manifest = {"name": "app", "scripts": {"prepare": "husky"}, "devDependencies": {"husky": "*", "untidy": "*"}}
    commit(repo, {"package.json": json.dumps(manifest), ".gitignore": "node_modules\n", ".husky/pre-commit": "true\n"})
    run = holds(repo, "npm install", ".husky/_/pre-commit", ".git/config")
    assert (repo.ws / "node_modules/untidy/.vscode/tasks.json").exists()
    output(repo.berm("apply", run))
    repo.host("rm -r .husky/_", check=True)
    lands(repo, "npm ci && git add -A && git commit -qm Lock")
    assert (repo.ws / ".husky/_/pre-commit").exists()


def test_a_python_venv_holds_nothing(repo):
    commit(repo, {".envrc": "source .venv/bin/activate\n"})
    lands(repo, "/usr/bin/python3 -m venv .venv")
    assert "pip" in output(repo.host(".venv/bin/python -m pip --version"))
