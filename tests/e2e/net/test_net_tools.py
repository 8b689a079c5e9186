"""Real tools, unchanged, under an allowlist."""
import io
import json
import re
import subprocess
import zipfile
from pathlib import Path

import pytest

from harness.checks import output, system_file
from harness.registry import pack
from harness.servers import Sites, certificate, trust
from caches.test_caches_tools import TOOLS
from net.test_net import advice, curl

SERVER = "203.0.113.10"
ALLOW = "--allow", "registry.test"


@pytest.fixture
def site(world):
    """Also serves mirror.test."""
    world.add_name("mirror.test", SERVER)
    return Sites(world, SERVER)


def works(box, cmd, *flags):
    """Its output, once the same command has been seen to fail under another allowlist."""
    assert box.run(cmd, *flags[2:], "--allow", "other.test").returncode != 0
    result = box.run(cmd, *flags)
    assert "berm: blocked" not in result.stderr
    return output(result)


def publish(box, site, repository):
    """At /repo, for git's dumb protocol."""
    box.host("git update-server-info", cwd=repository, check=True)
    site.pages |= {f"/repo/{path.relative_to(repository / '.git')}": path.read_bytes()
                   for path in (repository / ".git").rglob("*") if path.is_file()}


def test_curl_over_tls(box, site):
    trust(box)
    site.pages["/large"] = b"x" * 20_000_000
    box.write("upload", bytes(5_000_000))
    script = "curl -fsST upload https://registry.test/ && curl -fsS https://registry.test/large | wc -c"
    assert works(box, script, *ALLOW).splitlines() == ["site registry.test got 5000000", "20000000"]


def test_node_fetch(box, site):
    trust(box)
    script = "for (const s of ['http', 'https']) console.log(await (await fetch(s + '://registry.test')).text())"
    assert works(box, ["node", "--input-type=module", "-e", script], *ALLOW).count("site registry.test") == 2


def test_npm_installs_from_the_users_mirror(user_box, site):
    authority = trust(user_box)
    package = pack({"package.json": b'{"name": "pad", "version": "1.0.0"}', "index.js": b"console.log('padded')"})
    version = package.manifest | {"dist": {"tarball": "https://mirror.test/pad.tgz"}}
    site.pages["/pad.tgz"] = package.tarball
    site.pages["/pad"] = json.dumps({"name": "pad", "versions": {"1.0.0": version}}).encode()
    user_box.write(user_box.home / ".npmrc",
                   f"registry=https://mirror.test/\ncafile={authority}\nfetch-retries=0\nupdate-notifier=false\n")
    user_box.write("package.json", "{}")
    assert "padded" in works(user_box, "npm install --no-audit pad && node -e 'require(\"pad\")'", "--allow", "@npm")


def test_pip_installs_from_the_users_mirror(user_box, site):
    trust(user_box)
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("pad.py", "print('padded')")
        archive.writestr("pad-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pad\nVersion: 1.0\n")
        archive.writestr("pad-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("pad-1.0.dist-info/RECORD", "")
    site.pages["/simple/pad/"] = b'<!DOCTYPE html><a href="/pad-1.0-py3-none-any.whl">pad</a>'
    site.pages["/pad-1.0-py3-none-any.whl"] = wheel.getvalue()
    user_box.write(user_box.home / ".config/pip/pip.conf",
                   "[global]\nindex-url = https://mirror.test/simple\nretries = 0\ndisable-pip-version-check = true\n")
    script = "pip install -q --target lib pad && PYTHONPATH=lib python3 -c 'import pad'"
    assert works(user_box, script, "--allow", "@pypi") == "padded\n"


@pytest.mark.parametrize("preset, name", [("@go", "go"), ("@crates", "cargo"), ("@maven", "maven")])
def test_go_cargo_and_maven_download_from_the_users_mirror(user_box, site, preset, name):
    box, tool, flags = user_box, TOOLS[name], []
    site.pages |= tool.pages
    for path, text in tool.files.items():
        box.write(box.home / path[3:] if path.startswith("../") else path, text)
    script = re.sub(r' (--config ".*"|-s settings.xml)', "", tool.install)
    if name == "go":
        box.write(box.home / ".config/go/env", "".join(f"{key}={value}\n" for key, value in tool.env.items()))
    elif name == "maven":
        flags = ["--read", box.write(box.home / ".m2/settings.xml", tool.files["settings.xml"])]
    else:
        publish(box, site, box.git_init(box.home / "index"))
        box.write(box.home / ".cargo/config.toml", '[registries.local]\nindex = "http://registry.test/repo"\n'
                                                   "[net]\ngit-fetch-with-cli = true\nretry = 0\n")
    assert "padded" in works(box, script, "--allow", preset, *flags)


def test_java(user_box, site):
    user_box.write("ca.crt", certificate().public.read_text())
    user_box.write("Get.java", """
        import java.net.*;
        import java.net.http.*;
        public class Get {
            public static void main(String[] urls) throws Exception {
                for (String url : urls) {
                    System.out.write(URI.create(url).toURL().openStream().readAllBytes());
                    HttpRequest request = HttpRequest.newBuilder(URI.create(url)).build();
                    HttpClient client = HttpClient.newHttpClient();
                    for (int i = 0; i < 2; i++)
                        System.out.print(client.send(request, HttpResponse.BodyHandlers.ofString()).body());
                }
                System.exit(0);
            }
        }""")
    user_box.host("javac Get.java && keytool -importcert -noprompt -file ca.crt -keystore trusted -storepass public",
                  check=True)
    java = ["java", "-Djavax.net.ssl.trustStore=trusted", "-Djavax.net.ssl.trustStorePassword=public", "Get"]
    assert works(user_box, [*java, "http://registry.test/", "https://registry.test/"], *ALLOW).count("site reg") == 6


@pytest.fixture
def origin(box):
    box.write(box.home / "origin/README", "from the forge\n")
    return box.git_init(box.home / "origin")


def test_git_clones_over_https(box, site, origin):
    trust(box)
    publish(box, site, origin)
    script = "git clone -q https://registry.test/repo /tmp/clone && cat /tmp/clone/README"
    assert works(box, script, *ALLOW) == "from the forge\n"


def test_git_clones_and_pushes_over_ssh_once_host_and_key_are_granted(user_box, world):
    box, ssh = user_box, user_box.home / ".ssh"
    box.write(box.home / "origin/README", "from the forge\n")
    box.git_init(box.home / "origin")
    box.host("ssh-keygen -qN '' -t ed25519 -f forge && cp forge.pub authorized_keys && chmod 700 . &&"
             "echo registry.test $(dropbearkey -t ed25519 -f ../host-key | grep ^ssh-) > known_hosts", cwd=ssh,
             check=True)
    box.write(ssh / "config", "Host forge\n  HostName registry.test\n  IdentityFile ~/.ssh/forge\n", 0o600)
    world.serve(SERVER, 22, lambda client: box.spawn(["dropbear", "-isr", box.home / "host-key"], stdin=client,
                                                     stdout=client, stderr=subprocess.DEVNULL).wait())
    script = ("git clone -q forge:origin /tmp/clone && cd /tmp/clone && cat README &&"
              "git push -q origin HEAD:refs/heads/pushed")
    grants = [word for name in ("config", "forge", "known_hosts") for word in ("--read", ssh / name)]
    with system_file(Path("/etc/ssh/ssh_config.d/50-company.conf"), "BatchMode yes\n"):
        assert works(box, script, "--allow", "registry.test:22", *grants) == "from the forge\n"
        assert "batchmode yes" in output(box.run("ssh -G forge"))
    assert "pushed" in output(box.host("git branch", cwd=box.home / "origin"))


def test_a_redirect_to_an_unlisted_host_is_reported(user_box, world):
    moved = b"HTTP/1.1 302 Found\r\nLocation: http://other.test/\r\nContent-Length: 0\r\n\r\n"
    world.serve(SERVER, 80, lambda client: (client.recv(4096), client.sendall(moved)))
    assert advice(user_box.denied([*curl("registry.test"), "-L"], *ALLOW, marker="hello")) == ["--allow", "other.test"]
