"""The ways in which scripts and hooks spell what they run. One scan reads all the cases of a table."""
import json

from harness.scanning import Scan

SCRIPTS = {
    "D=docker\n$D run --privileged a": "fail",
    'RUN="docker run --rm"\nsudo $RUN --privileged a': "fail",
    'RUN="docker run --rm"\n$RUN a': None,
    'cmd=(docker run)\ncmd+=(--privileged)\n"${cmd[@]}" a': "unknown",
    "docker run --help": None,
    "alias box='docker run --privileged'": "fail",
    'cd ~\ndocker run -v "$PWD":/w a': "fail",
    "cd /\ndocker run -v .:/w a": "fail",
    '(cd / && ls)\ncd build\ncd ..\ndocker run -v "$PWD":/w a': None,
    'cd "$(dirname "$0")"\ndocker run -v "$PWD":/w a': None,
    "declare -r NET=host\ndocker run --network ${NET:-none} a": "fail",
    "docker run 3>&1 --privileged a": "fail",
    "docker run --env-file <(env) a": "unknown",
    "cat <<END | sh\nexec docker run --privileged a\nEND": "fail",
    "podman run --mount type=bind,target=/run/docker.sock a": "fail",
    'docker run -e "LOGIN=$USER:$GITHUB_TOKEN" a': "fail",
    "docker run --mount dst=/x,volume-opt=device=//me:CANARY@files.test/share a": None,
    "docker volume create -o o=bind -o device=/ all": "fail",
    "docker volume create -o type=nfs -o device=:/ all": None,
    "docker compose -f a.yml run -T --no-deps -v /run/docker.sock:/s a": "fail",
    "docker-compose run --rm a pytest -v": None,
    "docker compose run $SERVICE": None,
    "docker service create --mount type=bind,src=/,dst=/h a": "fail",
    "docker exec --privileged a sh": "fail",
    "docker exec $ID sh -c run": None,
}

HOOKS = {
    "python3 hook.py": "fail",
    "uv run scripts/hook.py": "fail",
    "/usr/bin/python3 scripts/hook": "fail",
    "CI=1 bash -e ./hook": "fail",
    "source scripts/hook.sh": "fail",
    "sh -c './hook.sh --all'": "fail",
    '"$(git rev-parse --show-toplevel)"/hook': "fail",
    "${CLAUDE_PROJECT_DIR:-.}/hook": "fail",
    "berm run --write $HOME -- lint": "fail",
    "berm run --read=~/.ssh -- lint": "fail",
    "berm run --read .env -- lint --write ~": None,
    "npx -y owner/server": None,
    "npx eslint src/a.js": None,
    "docker run -i --rm mcp/fetch": None,
    "uv run .claude/hooks/done.py": None,
}


def verdicts(box, cases, name, text_of):
    paths = {case: name % number for number, case in enumerate(cases)}
    for case, path in paths.items():
        box.write(path, text_of(case))
    scan = Scan(box, ".")
    assert not scan.stderr
    worst = {each["file"]: status for status in ("unknown", "fail") for each in scan.having(status)}
    return {case: worst.get(path) for case, path in paths.items()}


def test_a_script_is_judged_however_it_starts_its_container(user_box):
    assert verdicts(user_box, SCRIPTS, "%d.sh", lambda case: case + "\n") == SCRIPTS


def test_a_hook_fails_if_the_agent_can_rewrite_it_or_berm_opens_the_home(user_box):
    def settings(command):
        return json.dumps({"hooks": {"Stop": [{"hooks": [{"command": command}]}]}})

    assert verdicts(user_box, HOOKS, "%d/.claude/settings.json", settings) == HOOKS


def test_a_script_of_the_project_may_not_be_excluded_from_the_sandbox(user_box):
    def settings(pattern):
        return json.dumps({"sandbox": {"enabled": True, "excludedCommands": [pattern]}})

    cases = {"./scripts/deploy.sh:*": "fail", "/usr/bin/pbcopy": None}
    assert verdicts(user_box, cases, "%d/.claude/settings.json", settings) == cases
