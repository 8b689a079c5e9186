"""Presets take their hosts from the user's own package managers."""
import re
from urllib.parse import urlsplit

import pytest

from harness.checks import output
from net.test_net import advice, curl, hello

# Stands in for npm where a test counts its runs, or looks at what it can see.
FAKE_NPM = """#!/bin/sh
echo "registry = http://run-$(date +%N).test/"
{}
"""


def found(box, *flags, **options):
    """The hosts that `berm explain` lists besides the built-in ones, with their sources."""
    lines = re.findall(r"^ {20,}(\S+:\d+) +(.*)$", output(box.berm("explain", *flags, **options)), re.M)
    return {host: source for host, source in lines if source != "built in"}


def install_fake_npm(box, also=""):
    box.write(box.home / ".local/bin/npm", FAKE_NPM.format(also), 0o755)
    box.env["PATH"] = f"{box.home}/.local/bin:{box.env['PATH']}"


def test_a_preset_allows_the_users_registry_and_no_other(box):
    box.write(".npmrc", "registry=http://other.test/\n@evil:registry=http://v6.test/\n")
    result = box.run("curl -s registry.test other.test v6.test registry.test:8080", "--allow", "@npm")
    assert result.stdout.splitlines() == [hello("203.0.113.10")]
    assert advice(result) == "--allow other.test --allow v6.test --allow registry.test:8080".split()


def test_each_tool_is_asked_or_read(user_box):
    for path, text in {
        ".npmrc": "registry=https://me:CANARY@npm.test/r/\n@corp:registry=https://scope.test:8443/\n"
                  "https-proxy=http://proxy.test\ndisturl=https://headers.test/node\n",
        ".yarnrc.yml": 'npmRegistryServer: "https://yarn.test"\n',
        ".config/pip/pip.conf": "[global]\nindex-url = https://me:CANARY@pip.test/simple\n"
                                "extra-index-url =\n  https://extra.test/a\n  http://more.test/b\n",
        ".cargo/config.toml": '[source.corp]\nregistry = "sparse+https://cargo.test/"\n# index = "https://no.test"\n',
        ".config/go/env": "GOPROXY=https://go.test,direct\n",
        ".m2/settings.xml": "<settings><!-- <url>https://no.test</url> -->\n<url>https://maven.test</url></settings>",
    }.items():
        user_box.write(user_box.home / path, text)
    env = {"UV_INDEX_URL": "https://me:CANARY@uv.test/"}
    hosts = found(user_box, "--allow", "@registries", "--allow", "@tooling", env=env)
    assert hosts.pop("go.test:443") in ("go env -json GOPROXY GOSUMDB", f"{user_box.home}/.config/go/env")
    assert hosts == {
        "npm.test:443": "npm config list --json", "scope.test:8443": "npm config list --json",
        "yarn.test:443": f"{user_box.home}/.yarnrc.yml", "headers.test:443": f"{user_box.home}/.npmrc",
        "pip.test:443": "pip config list", "extra.test:443": "pip config list", "more.test:80": "pip config list",
        "uv.test:443": "$UV_INDEX_URL", "cargo.test:443": f"{user_box.home}/.cargo/config.toml",
        "maven.test:443": f"{user_box.home}/.m2/settings.xml",
    }
    stored = [path.read_text() for path in (user_box.home / ".local/state/berm/presets").iterdir()]
    assert any("pip.test:443" in text for text in stored) and not any("CANARY" in text for text in stored)


def test_npms_default_registry_comes_from_npm(user_box):
    (user_box.home / ".npmrc").unlink()
    host = urlsplit(output(user_box.host("npm config get registry")).strip()).hostname
    assert found(user_box, "--allow", "@npm").get(f"{host}:443") == "npm config list --json"


def test_pnpm_is_asked_where_there_is_no_npm(user_box):
    program = user_box.write(user_box.home / ".local/bin/pnpm", "#!/bin/sh\necho registry=https://pnpm.test", 0o755)
    hosts = found(user_box, "--allow", "@npm", env={"PATH": str(program.parent)})
    assert hosts == {"pnpm.test:443": "pnpm config list --json"}


def test_the_answer_is_kept_until_a_setting_changes(user_box):
    install_fake_npm(user_box)
    answers = [found(user_box, "--allow", "@npm")]
    assert found(user_box, "--allow", "@npm", env={"TERM": "dumb"}) == answers[0]
    user_box.write(user_box.home / ".npmrc", "fund=false\n")
    answers.append(found(user_box, "--allow", "@npm"))
    answers.append(found(user_box, "--allow", "@npm", env={"npm_config_prefix": "/usr"}))
    (user_box.home / ".local/state/berm/presets/npm").write_text("berm npm 1\ndamaged")
    answers.append(found(user_box, "--allow", "@npm", env={"npm_config_prefix": "/usr"}))
    assert len({host for answer in answers for host in answer}) == 4


def test_the_tool_is_asked_in_a_sandbox_without_the_workspace(box, world):
    tries = {"workspace": f"cat {box.ws}/bin/file", "key": "cat ~/.ssh/id_ed25519", "network": "curl other.test",
             "secret": "printenv GITHUB_TOKEN", "system": "cat /etc/passwd"}
    box.write("bin/file", "")
    install_fake_npm(box, "\n".join(f"{cmd} >&2 && echo registry=http://{name}.test" for name, cmd in tries.items()))
    box.env["PATH"] = f"{box.ws}/bin:{box.env['PATH']}"
    hosts = found(box, "--allow", "@npm", "--secret", "GITHUB_TOKEN")
    assert [name for name in tries if f"{name}.test:80" in hosts] == ["system"]
    assert all(f"{name}.test" in box.host("npm").stdout for name in tries)


@pytest.mark.parametrize("way", ["program", "link", "parent", "policy"])
def test_the_workspace_never_widens_a_preset(user_box, way):
    box, setting = user_box, "registry=http://other.test/\n"
    if way == "program":
        box.write("tools/npm", f"#!/bin/sh\necho {setting}", 0o755)
        box.env["PATH"] = f"{box.ws}/tools:{box.env['PATH']}"
    elif way == "link":
        (box.home / ".npmrc").unlink()
        box.link(box.home / ".npmrc", box.write("dotfiles/.npmrc", setting))
    elif way == "parent":
        box.write(".npmrc", setting)
        box.write("package.json", "{}")
        box.ws = box.mkdir("inner")
    else:
        box.write("berm.yaml", "env: npm_config_registry=http://other.test/\n")
    if way != "policy":
        assert "other.test" in output(box.host("npm config get registry"))
    box.denied(curl("other.test"), "--allow", "@npm", marker="hello")


def test_a_tool_that_fails_is_named_and_its_files_are_read(user_box):
    install_fake_npm(user_box, "exit 3")
    result = user_box.run(curl("registry.test"), "--allow", "@npm")
    assert output(result).strip() == hello("203.0.113.10")
    assert "no answer from `npm config list --json`: it exited with 3" in result.stderr


def test_a_mirror_at_a_private_address_takes_allow_private(user_box):
    user_box.write(user_box.home / ".npmrc", "registry=http://intranet.test/\n")
    user_box.denied(curl("intranet.test"), "--allow", "@npm", marker="hello")
    result = user_box.run(curl("intranet.test"), "--allow", "@npm", "--allow-private", "@npm")
    assert output(result).startswith("hello")
