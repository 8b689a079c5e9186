"""Each reader of `berm scan`. A fixture says what it expects in a comment on the line: `fail: ID...`."""
import json
import re

import pytest
from harness.scanning import FIXTURES, REPORTED, Scan, pod

MOUNTS = ["runtime-socket", "host-mount", "credential-file", "agent-socket"]
GROUPS = {"mounts": MOUNTS, "all": MOUNTS + ["privileged", "capabilities", "host-network", "host-pid", "host-ipc",
                                             "unconfined", "credential-env"]}
PROJECTS = sorted([*FIXTURES.glob("compose/*/compose.yaml"), *FIXTURES.glob("devcontainer/*/devcontainer.json")])
SINGLE_FILES = sorted(path for path in FIXTURES.glob("*/*") if path.is_file())


def expectations(path):
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if comment := re.search(r"(?:#|//) ((?:fail|warn|unknown): .*)", line):
            for word in comment[1].split():
                if word.endswith(":"):
                    status = word[:-1]
                else:
                    yield from ((status, check, str(path), number) for check in GROUPS.get(word, [word]))


@pytest.mark.parametrize("path", PROJECTS + SINGLE_FILES, ids=lambda path: str(path.relative_to(FIXTURES)))
def test_a_fixture_gives_what_its_comments_say(user_box, path):
    files = [each for each in path.parent.rglob("*") if each.is_file()] if path in PROJECTS else [path]
    expected = {place for each in files for place in expectations(each)}
    scan = Scan(user_box, path)
    assert scan.places("fail", "unknown") == {place for place in expected if place[0] != "warn"}
    assert scan.places(*REPORTED) >= expected
    statuses = {place[0] for place in expected}
    assert scan.code == (1 if "fail" in statuses else 3 if "unknown" in statuses else 0), scan.stderr
    assert all(finding["fix"] for finding in scan.having(*REPORTED))


@pytest.mark.parametrize("name", ["kubernetes/tight.yaml", "agents/claude-tight.json"])
def test_tight_settings_get_no_warning(user_box, name):
    scan = Scan(user_box, FIXTURES / name)
    assert not scan.having(*REPORTED) and scan.having("pass")


@pytest.mark.parametrize("path", SINGLE_FILES, ids=lambda path: str(path.relative_to(FIXTURES)))
def test_stdin_is_told_apart_by_content(user_box, path):
    def found(scan):
        return {(status, check, line) for status, check, _, line in scan.places(*REPORTED)}

    assert found(Scan(user_box, "-", input=path.read_text())) == found(Scan(user_box, path))


def test_roles_count_from_any_file_in_any_order(user_box):
    user_box.write("a.yaml", pod(spec="  serviceAccountName: agent\n"))
    assert Scan(user_box, "a.yaml").code == 0
    user_box.write("b.json", json.dumps({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding",
        "roleRef": {"kind": "ClusterRole", "name": "edit"},
        "subjects": [{"kind": "ServiceAccount", "name": "agent", "namespace": "agents"}]}))
    for arguments in (["a.yaml", "b.json"], ["b.json", "a.yaml"], ["."]):
        scan = Scan(user_box, *arguments)
        assert scan.places("fail") == {("fail", "service-account", "a.yaml", 6)}
        assert "b.json:1" in scan.evidence("fail")


def test_a_kustomization_is_unknown_if_the_walk_passes_over_a_resource(user_box):
    user_box.write("base/a.yaml", pod())
    user_box.write("kustomization.yaml", "resources: [base]\n")
    assert Scan(user_box, ".").code == 0
    user_box.write("pod.manifest", pod(spec="  hostPID: true\n"))
    user_box.write("kustomization.yaml", "resources: [base, pod.manifest]\n")
    assert Scan(user_box, ".").code == 3


def test_an_identity_from_a_secret_counts_under_another_name(user_box):
    spec = "  initContainers: [{name: b, env: [{name: X, valueFrom: {secretKeyRef: {name: s, key: %s}}}]}]\n"
    assert Scan(user_box, "-", input=pod(spec=spec % "colour")).code == 0
    assert Scan(user_box, "-", input=pod(spec=spec % "GITHUB_TOKEN")).ids("fail") == {"credential-env"}


def test_a_stray_key_does_not_hide_a_file_from_its_reader(user_box):
    assert Scan(user_box, "-", input=pod(spec="  hostPID: true\nrunArgs: []\n")).ids("fail") == {"host-pid"}
    user_box.write(".claude/settings.json", '{"kind": "Service", "metadata": {}, "sandbox": {"enabled": false}}')
    assert Scan(user_box, ".").ids("fail") == {"harness-weak"}


def test_items_from_the_api_server_have_no_kind(user_box):
    item = {"metadata": {"name": "a"}, "spec": {"hostPID": True, "containers": [{"name": "a"}]}}
    assert Scan(user_box, "-", input=json.dumps({"items": [item], "kind": "PodList"})).ids("fail") == {"host-pid"}


@pytest.mark.parametrize("text", [
    "{{- if .Values.on }}\n" + pod() + "{{- end }}\n",
    pod(spec="  hostNetwork: {{ .Values.host }}\n"),
    pod(spec="  securityContext:\n    {{- toYaml .Values.context | nindent 4 }}\n"),
    "kind: Kustomization\nresources: [a.yaml]\npatches: [{path: patch.yaml}]\n",
])
def test_what_is_not_rendered_is_unknown(user_box, text):
    scan = Scan(user_box, user_box.write("agent.yaml", text))
    assert scan.code == 3 and "not rendered" in scan.evidence("unknown", "privileged")


def test_compose_takes_variables_from_the_environment_then_its_env_file(user_box):
    user_box.write("compose.yaml", "services:\n  a:\n    image: a\n    network_mode: ${MODE}\n")
    assert "$MODE is not set" in Scan(user_box, "compose.yaml").evidence("unknown", "host-network")
    user_box.write(".env", "# note\r\nexport KIND='host'\r\nMODE=${KIND} # why\r\n")
    assert Scan(user_box, "compose.yaml").ids("fail") == {"host-network"}
    assert Scan(user_box, "compose.yaml", env={"MODE": "none"}).code == 0


def test_a_dev_containers_compose_files_are_read_only_as_it_combines_them(user_box):
    user_box.copy(FIXTURES / "devcontainer/composed", ".devcontainer")
    assert sorted(each["id"] for each in Scan(user_box, ".").having("fail")) == ["host-ipc", "runtime-socket"]
    assert "host-pid" in Scan(user_box, ".devcontainer/base.yml").ids("fail")


def test_an_override_file_is_read_once_with_its_base(user_box):
    user_box.write("docker-compose.yml", "services: {a: {image: a, pid: host}}")
    user_box.write("docker-compose.override.yml", "services: {a: {ipc: host}}")
    for arguments in (["."], ["docker-compose.override.yml"], ["docker-compose.override.yml", "docker-compose.yml"]):
        assert sorted(each["id"] for each in Scan(user_box, *arguments).having("fail")) == ["host-ipc", "host-pid"]


@pytest.mark.parametrize("source, check", [
    ("./link", "runtime-socket"), ("./dangling", "credential-file"), ("..", "credential-file"),
    ("./keys", "credential-file"), ("/var/lib/../run", "runtime-socket"), ("/proc/1/root/run", "runtime-socket"),
    ("/var/lib/ci/.aws", "credential-file"), ("$PWD/../.ssh", "credential-file"),
    ("${UNSET}/docker.sock", "runtime-socket"),
])
def test_a_mount_counts_however_it_is_spelt(user_box, source, check):
    user_box.link("link", "/run")
    user_box.link("dangling", "/home/nobody/.aws")
    user_box.mkdir("keys/.ssh")
    user_box.mkdir("plain")
    template = "services: {a: {image: a, volumes: ['%s:/x:ro']}}"
    assert Scan(user_box, user_box.write("compose.yaml", template % "./plain")).code == 0
    assert check in Scan(user_box, user_box.write("compose.yaml", template % source)).ids("fail")


def test_a_command_after_the_dashes_is_judged_and_not_run(user_box):
    user_box.write("bin/docker", "#!/bin/sh\ntouch ran\n", 0o755)
    assert Scan(user_box, "--", "bin/docker", "run", "--rm", "agent", "--privileged").code == 0
    scan = Scan(user_box, "--", "bin/docker", "run", "-e", "GH_TOKEN=CANARY", "--privileged", "agent")
    assert scan.ids("fail") == {"privileged", "credential-env"}
    assert Scan(user_box, "--", "ls").code == 2
    assert not (user_box.ws / "ran").exists()


def test_claude_settings_merge_by_rank(user_box):
    tight = json.loads((FIXTURES / "agents/claude-tight.json").read_text())
    project = user_box.write(".claude/settings.json", json.dumps({"sandbox": {"excludedCommands": ["docker"]}}))
    user = user_box.write(user_box.home / ".claude/settings.json", json.dumps(tight))
    assert "off by default" in Scan(user_box, project).evidence("warn")
    merged = Scan(user_box, project, user)
    assert not merged.having("warn") and "excludedCommands" in merged.evidence("fail")

    user_box.write(".claude/settings.local.json", '{"sandbox": {"enabled": false}}')
    assert "sandbox.enabled is not true" in Scan(user_box, project, user).evidence("fail")
    managed = user_box.write("managed-settings.json", '{"sandbox": {"enabled": true, "excludedCommands": []}}')
    evidence = Scan(user_box, project, user, managed).evidence("fail")
    assert "sandbox.enabled" not in evidence and "excludedCommands" in evidence


def test_gemini_variables_shape_its_container(user_box):
    user_box.write(".gemini/settings.json", '{"tools": {"sandbox": "docker"}}')
    assert Scan(user_box, ".").code == 0
    user_box.write(".gemini/.env", 'GEMINI_API_KEY=CANARY\nSANDBOX_FLAGS="--pid host"\nSANDBOX_MOUNTS=/srv,~/.aws\n')
    for path in (".", ".gemini/settings.json"):
        assert Scan(user_box, path).places("fail") == {("fail", "host-pid", ".gemini/.env", 2),
                                                       ("fail", "credential-file", ".gemini/.env", 3)}


def triggers(box):
    return {each["file"]: each for each in Scan(box, ".").findings if each["id"] == "writable-trigger"}


def test_a_repository_lists_its_triggers_and_what_runs_them(user_box):
    for name in (".envrc", "Makefile", "src/main.c", "node_modules/a/Makefile", "docs/.gitlab-ci.yml", "own/pre-push"):
        user_box.write(name, "")
    user_box.git_init()
    assert set(triggers(user_box)) == {".envrc", "Makefile"}
    inner = ".git/modules/lib/a/hooks/post-merge"
    for name in (".git/hooks/pre-commit", ".git/modules/lib/a/HEAD", inner):
        user_box.write(name, "")
    user_box.host("git config core.hooksPath own", check=True)
    found = triggers(user_box)
    assert set(found) == {".envrc", "Makefile", ".git/hooks/pre-commit", ".git/config", "own/pre-push", inner}
    assert "direnv" in found[".envrc"]["evidence"] and "make runs" in found["Makefile"]["evidence"]
    assert Scan(user_box, ".").code == 0


def test_claims_accept_a_finding(user_box):
    user_box.write("a.yaml", pod(spec="  hostPID: true\n"))
    user_box.write("claims.yaml", "version: 1\nclaims:\n  - {id: host-pid, reason: a profiler, expires: 2999-01-01}\n")
    assert Scan(user_box, "a.yaml").code == 1
    scan = Scan(user_box, "--claims", "claims.yaml", "a.yaml")
    assert scan.code == 0 and scan.ids("accepted") == {"host-pid"}


def test_text_and_sarif_give_file_and_line(user_box):
    user_box.write("a.yaml", pod(spec="  hostPID: true\n"))
    text = user_box.berm("scan", "a.yaml")
    assert text.returncode == 1 and re.search(r"fail +host-pid +a.yaml:6: Pod agent", text.stdout)
    results = json.loads(user_box.berm("scan", "--sarif", "a.yaml").stdout)["runs"][0]["results"]
    place = next(each for each in results if each["ruleId"] == "host-pid")["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("a.yaml", 6)


@pytest.mark.parametrize("arguments", [[], ["--jsno", "."], ["--json", "--sarif", "."], ["--claims", "none", "."]])
def test_bad_usage_exits_2(user_box, arguments):
    result = user_box.berm("scan", *arguments)
    assert result.returncode == 2 and result.stderr.startswith("berm: ") and not result.stdout
