"""Real package managers, against local registries: a second install downloads nothing."""
import base64
import hashlib
import json
from collections import namedtuple

import pytest

from harness.checks import output
from harness.packages import URL, WHEEL, add_node_managers, python_index, serve_pages, tarred, zipped
from harness.registry import pack

# `files` go in the project, `pages` on the registry. `package` is the page that must not be fetched twice.
Tool = namedtuple("Tool", "install files pages package env", defaults=[{}])


def node_tool(command):
    package = pack({"package.json": b'{"name": "pad", "version": "1.0.0"}', "index.js": b"console.log('padded')"})
    dist = {"tarball": f"{URL}/pad/-/pad-1.0.0.tgz", "shasum": hashlib.sha1(package.tarball).hexdigest(),
            "integrity": "sha512-" + base64.b64encode(hashlib.sha512(package.tarball).digest()).decode()}
    index = {"name": "pad", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": package.manifest | {"dist": dist}}}
    return Tool(f"rm -rf node_modules; {command} && node -e 'require(\"pad\")'",
                {"package.json": '{"dependencies": {"pad": "1.0.0"}, "license": "MIT"}',
                 ".npmrc": "update-notifier=false\n", ".yarnrc": f'registry "{URL}"\ndisable-self-update-check true\n'},
                {"/pad": json.dumps(index).encode(), "/pad/-/pad-1.0.0.tgz": package.tarball}, "/pad/-/pad-1.0.0.tgz")


def python_tool(command):
    return Tool(f"rm -rf lib; {command} --trusted-host registry.test -i {URL}/simple --target lib pad && "
                "PYTHONPATH=lib python3 -Bc 'import pad'", {},
                python_index({"pad.py": "print('padded')"}), WHEEL)


def cargo():
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\n'
    crate = tarred({"pad-1.0.0/Cargo.toml": manifest.format("pad"), "pad-1.0.0/src/lib.rs": "// padded"})
    entry = {"name": "pad", "vers": "1.0.0", "deps": [], "cksum": hashlib.sha256(crate).hexdigest(), "features": {}}
    return Tool("cargo fetch --config \"registries.local.index='file://$HOME/index'\" && "
                "cat ~/.cargo/registry/src/*/pad-1.0.0/src/lib.rs",
                {"Cargo.toml": manifest.format("app") + '[dependencies]\npad = { version = "1", registry = "local" }\n',
                 "src/lib.rs": "", "../index/config.json": json.dumps({"dl": URL}),
                 "../index/3/p/pad": json.dumps(entry)},
                {"/pad/1.0.0/download": crate}, "/pad/1.0.0/download")


def go():
    module, at = "module registry.test/pad\n", "/registry.test/pad/@v/v1.0.0"
    archive = zipped({"registry.test/pad@v1.0.0/go.mod": module, "registry.test/pad@v1.0.0/pad.go": "package padded"})
    return Tool("go mod download all && go list -f '{{.Name}}' registry.test/pad",
                {"go.mod": "module app\ngo 1.16\nrequire registry.test/pad v1.0.0\n"},
                {f"{at}.info": b'{"Version": "v1.0.0"}', f"{at}.mod": module.encode(), f"{at}.zip": archive},
                f"{at}.zip", {"GOPROXY": URL, "GOSUMDB": "off"})


def maven():
    parent = "<groupId>test</groupId><artifactId>pad</artifactId><version>1</version>"
    pom = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"
    return Tool("mvn -B -s settings.xml validate && cat ~/.m2/repository/test/pad/1/pad-1.pom",
                {"pom.xml": pom.format(f"<parent>{parent}<relativePath/></parent><artifactId>app</artifactId>"),
                 "settings.xml": "<settings><mirrors><mirror><id>local</id><mirrorOf>*</mirrorOf>"
                                 f"<url>{URL}</url></mirror></mirrors></settings>"},
                {"/test/pad/1/pad-1.pom": pom.format(f"{parent}<name>padded</name>").encode()}, "/test/pad/1/pad-1.pom")


TOOLS = {
    "npm": node_tool("npm install --no-audit --no-fund"),
    "pnpm": node_tool("pnpm install"),
    "yarn": node_tool("yarn install"),
    "pip": python_tool("pip install --disable-pip-version-check"),
    "cargo": cargo(),
    "go": go(),
    "maven": maven(),
}


@pytest.fixture
def box(user_box):
    add_node_managers(user_box)
    return user_box


def installer(box, world, tool):
    """Gives a function that installs in a project, and returns how often the package was fetched."""
    asked = serve_pages(world, tool.pages)
    index = box.mkdir(box.home / "index")

    def install(name, sandboxed=True):
        project = box.mkdir(box.home / name)
        for path, text in tool.files.items():
            box.write(project / path, text)
        if any(index.iterdir()) and not (index / ".git").exists():
            box.git_init(index)
        asked.clear()
        options = {"cwd": project, "env": tool.env}
        result = box.run(tool.install, "--read", index, **options) if sandboxed else box.host(tool.install, **options)
        assert "padded" in output(result) and "berm: " not in result.stderr.replace("berm: applied", "")
        return asked.count(tool.package)

    return install


def home_files(box):
    return output(box.host("cd; find .npm .cache .cargo go .m2 .local/share -printf '%p %C@ %n\\n' 2>/dev/null; :"))


@pytest.mark.parametrize("name", TOOLS)
def test_a_second_install_downloads_nothing(box, world, name):
    install = installer(box, world, TOOLS[name])
    before = home_files(box)
    assert [install("one"), install("one")] == [1, 0]
    assert home_files(box) == before
    assert install("native", sandboxed=False) == 1
    before = home_files(box)
    assert install("two") == 0
    assert home_files(box) == before


def test_pnpm_leaves_no_store_in_the_project_and_shares_no_inode(box, world):
    install = installer(box, world, TOOLS["pnpm"])
    install("cold")
    install("native", sandboxed=False)
    install("warm")
    links = {name: (box.home / name / "node_modules/pad/index.js").stat().st_nlink
             for name in ("cold", "native", "warm")}
    assert links == {"cold": 1, "native": 2, "warm": 1}
    assert not list(box.home.rglob(".pnpm-store"))
    output(box.host("pnpm install --offline", cwd=box.home / "warm"))  # it finds the store where it was


def test_ccache_hits_on_the_hosts_results_and_on_its_own(box):
    for name in "old", "new":
        box.write(f"{name}.c", f"int {name};")
    output(box.host("ccache gcc -c old.c"))
    before = home_files(box)
    script = "ccache -z >/dev/null; ccache gcc -c old.c; ccache gcc -c new.c; ccache --print-stats | grep ^cache_miss"
    assert [output(box.run(script)).split()[1] for _ in range(2)] == ["1", "0"]
    assert home_files(box) == before


def test_pnpm_works_when_its_home_is_on_path(box, world):
    """That folder is then a read-only toolchain, with or without a store in it."""
    home = box.mkdir(box.home / ".local/share/pnpm")
    box.env |= {"PNPM_HOME": home, "PATH": f"{home}:{box.env['PATH']}"}
    install = installer(box, world, TOOLS["pnpm"])
    assert [install("one"), install("native", sandboxed=False), install("two")] == [1, 1, 0]
    assert not list(box.home.rglob(".pnpm-store"))
