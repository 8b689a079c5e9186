"""`berm scan` on files as people save them, on broken ones, and on hostile ones."""
import json
import os
import resource

import pytest
from harness.scanning import FIXTURES, REPORTED, Scan, pod

HOST_PID = pod(spec="  hostPID: true\n")
SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "no final newline": lambda text: text.rstrip().encode(),
}


def within(megabytes, seconds=10):
    """Options under which a scan that takes more is killed."""
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds,) * 2)
    return {"preexec_fn": limit}


@pytest.mark.parametrize("name", ["kubernetes/kinds.yaml", "compose/loose/compose.yaml", "commands/agent.txt",
                                  "devcontainer/ordinary/devcontainer.json", "agents/codex.toml"])
def test_the_way_a_file_was_saved_changes_nothing(user_box, name):
    text = (FIXTURES / name).read_text()
    path = user_box.write(os.path.basename(name), text)
    clean = Scan(user_box, path)
    assert clean.having(*REPORTED)
    for form, encode in SAVED_AS.items():
        assert Scan(user_box, user_box.write(path, encode(text))).findings == clean.findings, form


def test_every_spelling_of_true_and_false(user_box):
    for spellings, code in ((["yes", '"true"', "True", "ON", "y", "!!bool 'true'"], 1),
                            (["no", '"false"', "Off", "null", ""], 0), (["maybe"], 3), (["[true]"], 2)):
        for spelling in spellings:
            assert Scan(user_box, "-", input=pod(spec=f"  hostPID: {spelling}\n")).code == code, spelling


def test_a_legacy_code_page_and_empty_documents(user_box):
    user_box.write("a.yaml", f"---\n# café\n---\n{HOST_PID}---\n...\n".encode("cp1252"))
    assert Scan(user_box, "a.yaml").places("fail") == {("fail", "host-pid", "a.yaml", 9)}


@pytest.mark.parametrize("name, text, line, cause", [
    ("a.yaml", "kind: Pod\nspec:\n\thostPID: CANARY\n", 3, "cannot start any token"),
    ("a.yaml", "kind: Pod\nspec: *CANARY\n", 2, "no earlier anchor"),
    ("a.yaml", "a: &a [*a]\n", 1, "inside its own anchor"),
    ("a.yaml", pod(spec="  hostIPC: true\n  hostIPC: false\n"), 7, "given twice"),
    ("a.yaml", pod(spec="  hostIPC: false\n  <<: {hostIPC: true}\n"), 6, "parsers differ"),
    ("a.yaml", pod(spec="  !!binary aG9zdElQQw==: true\n"), 6, "not plain text"),
    ("a.yaml", pod(spec="  volumes: CANARY\n"), 6, "volumes must be a list"),
    ("a.yaml", "kind: Pod\n\0", 2, "NUL"),
    ("a.json", '{"kind": "Pod",\n "spec": CANARY}', 2, "expected a JSON value"),
    ("a.json", '{"kind": "Pod",\n "spec": {', 2, "ends too early"),
    ("compose.yaml", "- CANARY\n", 1, "must be a map"),
    ("compose.yaml", "services:\n  a: {extends: a}\n", 2, "circle"),
    ("compose.yaml", "include: [compose.yaml]\n", 1, "circle"),
    (".codex/config.toml", "model = 'a'\nsandbox_mode = CANARY\n", 2, "needs quotes"),
    (".codex/config.toml", "[a]\n[a]\n", 2, "given twice"),
    ("a.sh", "\ndocker run -e 'A=CANARY --privileged a\n", 2, "never closed"),
])
def test_a_malformed_file_is_named_and_the_others_are_scanned(user_box, name, text, line, cause):
    user_box.write(name, text)
    user_box.write("z.yaml", HOST_PID)
    for arguments in ([name, "z.yaml"], ["."]):
        scan = Scan(user_box, *arguments)
        assert scan.code == 2 and f"berm: {name}:{line}: " in scan.stderr and cause in scan.stderr
        assert ("fail", "host-pid", "z.yaml", 6) in scan.places("fail")
    assert Scan(user_box, name).report["verdict"] != "pass"


def test_nothing_to_judge_is_no_pass(user_box):
    assert Scan(user_box, "missing.yaml").code == 2
    assert Scan(user_box, "-", input="").code == 3
    assert Scan(user_box, user_box.write("other/a.yaml", "colour: blue\n")).code == 3
    assert Scan(user_box, "other").code == 3


def laughs():
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30)]
    return "\n".join(["a0: &a0 [x]", *lines])


def fan_out():
    services = "".join(f"  s{n}: {{extends: base}}\n" for n in range(5000))
    return f"services:\n  base:\n    cap_add: [{'CHOWN,' * 50_000}]\n{services}"


BOMBS = {
    "aliases.yaml": laughs,
    "deep.yaml": lambda: "a: " + "[" * 200_000,
    "deep-by-alias.yaml": lambda: "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 500)),
    "deep.json": lambda: '{"a":' * 200_000,
    "deep.toml": lambda: "a = " + "[" * 200_000,
    "deep.sh": lambda: "docker run " + "$(" * 200_000,
    "wide.json": lambda: "[" + "0," * 2_000_000 + "]",
    "documents.yaml": lambda: "---\n" * 300_000,
    "anchors.yaml": lambda: "".join(f"- &a{n} x\n" for n in range(50_000)),
    "compose.yaml": fan_out,
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_file_past_a_limit_is_refused(user_box, name):
    scan = Scan(user_box, user_box.write(name, BOMBS[name]()), **within(200))
    assert scan.code == 2 and "limit" in scan.stderr


def test_a_huge_file_is_refused_unread(user_box):
    os.truncate(user_box.write("huge.yaml", ""), 1 << 30)
    for path in ("huge.yaml", "."):
        scan = Scan(user_box, path, **within(30))
        assert scan.code == 2 and "64 MiB" in scan.stderr


def test_includes_have_a_depth_and_a_number(user_box):
    for n in range(30):
        user_box.write(f"compose{n}.yaml", f"include: [compose{n + 1}.yaml, compose{n + 1}.yaml]\n")
    user_box.write("compose30.yaml", "services: {a: {image: a, pid: host}}")
    assert Scan(user_box, "compose27.yaml").code == 1
    scan = Scan(user_box, "compose0.yaml", **within(100))
    assert scan.code == 2 and "limit of 16" in scan.stderr and "limit of 500" in scan.stderr


def test_variables_cannot_multiply(user_box):
    user_box.write(".env", "V0=x\n" + "".join(f"V{n}=$V{n - 1}$V{n - 1}\n" for n in range(1, 60)))
    user_box.write("compose.yaml", "services: {a: {image: a, pid: $V59}}")
    assert Scan(user_box, "compose.yaml", **within(100)).ids("unknown") == {"host-pid"}


def test_pipes_devices_and_link_loops_do_not_hang_it(user_box):
    os.mkfifo(user_box.ws / "pipe.yaml")
    user_box.link("loop.yaml", "loop.yaml")
    user_box.link("again", ".")
    user_box.link("zero.yaml", "/dev/zero")
    user_box.link("to-pipe.yaml", "pipe.yaml")
    user_box.write("compose.yaml", "include: [pipe.yaml, loop.yaml, zero.yaml]\nservices: {a: {image: a, pid: host}}")
    assert Scan(user_box, ".").ids("fail") == {"host-pid"}
    assert Scan(user_box, "compose.yaml").evidence("unknown", "privileged").count("was not read") == 3
    for name in ("pipe.yaml", "loop.yaml", "zero.yaml"):
        assert Scan(user_box, name).code == 2
    piped = user_box.host(["bash", "-c", 'berm scan <(sleep 0.1; printf %s "$0")', HOST_PID])
    assert piped.returncode == 1


@pytest.mark.parametrize("text", [
    "include: [../other/compose.yaml]",
    "include: [linked.yaml]",
    "services: {a: {extends: {file: ../other/compose.yaml, service: elsewhere}}}",
    "services: {a: {image: a, env_file: ../other/names.env}}",
])
def test_a_file_cannot_have_others_read_outside_its_project(user_box, text):
    other = user_box.write("../other/compose.yaml", "services: {elsewhere: {image: a, pid: host}}").parent
    user_box.write(other / "names.env", "GH_TOKEN=CANARY\n")
    user_box.link("linked.yaml", other / "compose.yaml")
    user_box.write("compose.yaml", text)
    scan = Scan(user_box, "compose.yaml")
    assert scan.code == 3 and "outside what is scanned" in scan.evidence("unknown")
    control = Scan(user_box, "compose.yaml", other)
    assert "outside what is scanned" not in control.evidence("unknown")


def test_credentials_are_not_read_even_inside_what_is_scanned(user_box):
    user_box.write(user_box.home / "compose.yaml", "services: {a: {image: a, env_file: .aws/credentials}}")
    assert "is a credential" in Scan(user_box, "../compose.yaml").evidence("unknown")


@pytest.mark.parametrize("setting", [
    "volumes: ['/$S:/x']", "volumes: ['/run:/$S']", "cap_add: [$S]", "pid: 'container:$S'", "devices: [$S]",
    "env_file: $S", "environment: ['${S}_TOKEN']", "extends: {file: $S, service: a}", "security_opt: ['unmask=$S']",
    "volumes_from: [$S]", "device_cgroup_rules: [$S]",
])
def test_the_value_of_a_variable_is_never_printed(user_box, setting):
    user_box.write("compose.yaml", f"services:\n  a:\n    image: a\n    {setting}\n")
    scan = Scan(user_box, "compose.yaml", env={"S": "CANARY"})  # which asserts that the word is not printed
    assert any("$S" in each["evidence"] for each in scan.having(*REPORTED))


def test_names_cannot_drive_the_terminal(user_box):
    user_box.write("a\x1b[2J.yaml", pod('"\\e[2J\\nverdict: pass"', "  hostPID: true\n"))
    user_box.write("b\x1b[2J.yaml", "[")
    result = user_box.berm("scan", ".")
    assert "host-pid" in result.stdout and "\x1b" not in result.stdout + result.stderr
    assert "\nverdict: pass" not in result.stdout


@pytest.mark.parametrize("form", ["files", "documents", "list"])
def test_5000_manifests_fit_in_30_megabytes(user_box, form):
    container = {"name": "a", "env": [{"name": f"V{n}", "value": "x"} for n in range(20)]}
    texts = [json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"p{n}"},
                         "spec": {"hostPID": n % 100 == 0, "containers": [container]}}) for n in range(5000)]
    if form == "files":
        for n, text in enumerate(texts):
            (user_box.ws / f"{n}.yaml").write_text(text)
    elif form == "documents":
        user_box.write("all.yaml", "---\n" + "\n---\n".join(texts))
    else:
        user_box.write("all.json", '{"apiVersion": "v1", "items": [%s], "kind": "List"}' % ",".join(texts))
    assert len(Scan(user_box, ".", **within(30)).having("fail")) == 50


def test_a_bad_byte_in_the_claims_is_given_its_line(user_box):
    user_box.write("claims.yaml", b"claims:\n- id: host-pid\n  reason: caf\xe9 staff\n")
    result = user_box.berm("scan", "--claims", "claims.yaml", ".")
    assert result.returncode == 2 and "claims.yaml:3: not valid YAML" in result.stderr
