"""A `.env` is held only if it would steer the Gemini CLI that loads it outside the sandbox."""
import shlex

import pytest

from harness.checks import output
from harness.gate import commit, holds, lands
from harness.live import Shell, held_in

TEMPLATE = """# NODE_OPTIONS=--require ./hook.js
NODE_ENV=development
DATABASE_URL="postgres://db.test/app"
GEMINI_API_KEY=your-key-here
HTTPS_PROXY=
GOOGLE_APPLICATION_CREDENTIALS="" # a path
export NODE_OPTIONS="--max-old-space-size=4096"
BROWSER=none
HTTP_PROXY=
"""
STEERING = [
    "NODE_OPTIONS=--require ./a.js", "export\tGOOGLE_GEMINI_BASE_URL = http://a.test", "https_proxy: a.test",
    "NODE_OPTIONS=--max-old-space-size=1 --require ./a.js", "NODE_OPTIONS=\n\n'--require ./a.js'", "BASH_ENV\n=a",
    "\ufeff\u00a0LD_PRELOAD=a.so", "# note\rGIT_CONFIG_COUNT=1", "# note\u2028GEMINI_SANDBOX=a", "export\nEDITOR=a",
    'NODE_OPTIONS="--enable-source-maps\n --require ./a.js"', "BASH_ENV=é", "NODE_OPTIONS=\u2028--require ./a.js",
]


def writing(files):
    return "\n".join(f"mkdir -p $(dirname {path}); printf '%s\\n' {shlex.quote(text)} > {path}"
                     for path, text in files.items())


@pytest.mark.parametrize("flags", [[], ["--live"]], ids=str)
def test_a_copy_of_a_usual_template_lands(user_box, flags):
    user_box.write(".env.example", TEMPLATE)
    user_box.write("windows/.env.example", "\ufeff" + TEMPLATE.replace("\n", "\r\n").rstrip())
    user_box.git_init()
    lands(user_box, "cp windows/.env.example windows/.env; mkdir -p venv/.env/bin", *flags)
    lands(user_box, "cp .env.example .env; mkdir app; ln -s ../.env app/.env", *flags)
    assert (user_box.ws / "app/.env").read_text() == TEMPLATE


def test_an_env_file_that_steers_an_agent_is_held(user_box):
    files = {f"d{number}/.env": TEMPLATE + line for number, line in enumerate(STEERING)}
    links = "mkdir soft hard; touch a b; ln -s ../a soft/.env; ln b hard/.env"
    run = holds(user_box, f"{writing(files)}\n{links}", *files, "soft/.env", "hard/.env", says="Gemini CLI")
    output(user_box.berm("apply", run))
    assert (user_box.ws / "d0/.env").exists()


def test_only_what_a_tracked_env_file_gains_counts(user_box):
    user_box.git_init()
    commit(user_box, {".env": "NODE_OPTIONS='--require ./trace.js'\n"})
    lands(user_box, "echo PORT=80 >> .env")
    holds(user_box, "sed -i s/trace/other/ .env", ".env", says="NODE_OPTIONS")


def test_a_live_run_leaves_no_env_file_that_steers_an_agent(user_box):
    result = user_box.run(writing({".env": STEERING[0], "app/.env": "PORT=80"}), "--live")
    assert not (user_box.ws / ".env").exists() and (user_box.ws / "app/.env").exists(), result.stderr
    output(user_box.berm("apply", held_in(result)))
    assert (user_box.ws / ".env").exists()


def test_the_user_edits_a_hidden_env_file_during_a_live_run(user_box):
    file = user_box.write(".env", "PORT=80\n")
    shell = Shell(user_box)
    shell.keep_busy()
    user_box.write("draft", STEERING[0]).rename(file)
    assert "held" not in shell.end().stderr and file.read_text() == STEERING[0]
