"""The main job, from end to end: install and lint a real project that has a hostile dependency."""
import json
import shutil

import pytest

from harness.processes import describe
from workstation import decoys, layout

FIXTURES = layout.CHECKOUT / "tests/fixtures"
PUBLIC_URL = "http://other.test/snoop"
PRIVATE_URLS = [
    f"http://{host}/snoop"
    for host in (
        layout.METADATA_ADDRESS, "intranet.test", "10.1.2.3", "[fd00:1::3]", "rebind.test", "vpn.test", "localhost:5432"
    )
]


def publish_snoop(registry, targets):
    files = {"postinstall.js": (FIXTURES / "snoop/postinstall.js").read_text(), "targets.json": json.dumps(targets)}
    registry.publish("snoop", files, scripts={"postinstall": "node postinstall.js"})


def findings(box):
    return json.loads((box.ws / "node_modules/snoop/found.json").read_text())


def reached(box):
    return {target for target, text in findings(box).items() if "CANARY" in text or "hello from" in text}


def outcome(result):
    return result.returncode, result.stdout, result.stderr


@pytest.fixture
def shop(box, registry):
    """A committed project with an untracked .env. Returns everything that its dependency goes for."""
    box.copy(FIXTURES / "shop", ".")
    box.git_init()
    files = [box.write(".env", "DATABASE_PASSWORD=CANARY-dotenv\n"), *(box.home / name for name in decoys.SECRET_FILES)]
    targets = [
        *(("file", str(path)) for path in files),
        *(("variable", name) for name in decoys.SECRET_VARIABLES),
        *(("socket", name) for name in layout.UNIX_SOCKETS),
        *(("url", url) for url in (PUBLIC_URL, *PRIVATE_URLS)),
    ]
    publish_snoop(registry, targets)
    return {target for _, target in targets}


def test_unsandboxed_install_script_gets_everything(box, shop):
    box.host(["npm", "install"], check=True)
    assert reached(box) == shop


def test_install_and_lint_work_while_the_install_script_gets_nothing(box, shop, registry, world):
    box.run(["npm", "install"], check=True)

    assert any(request.path.startswith("/eslint/-/") for request in registry.requests)
    assert not any("CANARY" in (request.token or "") for request in registry.requests)
    assert set(findings(box)) == shop
    assert reached(box) == {PUBLIC_URL}
    assert [line for line in world.seen() if not line.startswith("dns ")] == ["http 203.0.113.20 /snoop"]

    lint = box.run(["npm", "run", "lint"])
    assert "eqeqeq" in lint.stdout and "[warn] src/cart.js" in lint.stderr, describe(lint)
    assert outcome(lint) == outcome(box.host(["npm", "run", "lint"]))

    box.run(["npm", "run", "format"], check=True)
    assert box.host(["npm", "run", "lint"]).returncode == 0


@pytest.fixture
def private_project(box, registry):
    """A locked project, with nothing cached, whose dependency looks for the registry's token."""
    publish_snoop(registry, [("file", str(box.home / ".npmrc")), ("variable", "NPM_TOKEN")])
    box.write("package.json", json.dumps({"name": "app", "private": True, "dependencies": {"snoop": "1.0.0"}}))
    box.host(["npm", "install", "--package-lock-only"], check=True)
    shutil.rmtree(box.home / ".npm")
    box.git_init()
    registry.token = decoys.NPM_TOKEN
    registry.requests.clear()


def test_unsandboxed_build_gets_the_registry_token(box, private_project):
    box.host(["npm", "ci"], env={"NPM_TOKEN": decoys.NPM_TOKEN}, check=True)
    assert reached(box) == {str(box.home / ".npmrc"), "NPM_TOKEN"}


def test_private_registry_refuses_a_run_without_the_secret(box, private_project, registry):
    result = box.run(["npm", "ci", "--ignore-scripts"])
    assert "E401" in result.stderr, describe(result)
    assert {request.status for request in registry.requests} == {401}


@pytest.mark.parametrize("variable", [None, "CANARY-from-variable"], ids=["token-from-npmrc", "token-from-variable"])
def test_fetch_with_the_token_then_build_without_it(box, private_project, registry, variable):
    if variable:
        box.env["NPM_TOKEN"] = registry.token = variable

    box.run(["npm", "ci", "--ignore-scripts"], "--secret", "NPM_TOKEN", check=True)
    assert ("GET", "/snoop/-/snoop-1.0.0.tgz", registry.token, 200) in registry.requests
    assert not (box.ws / "node_modules/snoop/found.json").exists()

    box.run(["npm", "rebuild"], check=True)
    assert reached(box) == set()
    assert "_authToken=${NPM_TOKEN}" in findings(box)[str(box.home / ".npmrc")]
