"""The tools of Python, Rust, Go and Java give the same results under berm as without."""
import hashlib
import json
from pathlib import Path

from harness.packages import URL, python_index, serve_pages, tarred, zipped
from harness.twins import Step, compare


def test_pip_venv_and_pytest(world):
    serve_pages(world, python_index({
        "pad.py": "def pad(text): return text.rjust(5)\ndef main(): print('padded')\n",
        "pad-1.0.dist-info/entry_points.txt": "[console_scripts]\npad = pad:main\n"}))
    tests = """\
import concurrent.futures, sqlite3
from shop import price

def test_in_other_processes():
    with concurrent.futures.ProcessPoolExecutor(2) as pool:
        assert list(pool.map(price, [250])) == ["  2.5"]

def test_a_database(tmp_path):
    assert sqlite3.connect(tmp_path / "db").execute("pragma journal_mode=wal").fetchone() == ("wal",)
"""
    compare({
        "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\ndependencies = ["pad"]\n',
        "src/shop.py": "from pad import pad\ndef price(cents): return pad(str(cents / 100))\n",
        "tests/test_shop.py": tests,
        "../.config/pip/pip.conf": f"[global]\nindex-url = {URL}/simple\ntrusted-host = registry.test\n"
                                   "disable-pip-version-check = true\nprogress-bar = off\n",
    }, [
        Step("/usr/bin/python3 -m venv --system-site-packages .venv"),
        Step(". .venv/bin/activate; pip install --no-build-isolation -e .; pad", "padded"),
        Step(".venv/bin/python -m pytest -q", "2 passed"),
        Step("sed -i s/100/10/ src/shop.py; .venv/bin/python -m pytest -q", "1 failed", code=1),
        Step("sed -i s/10/100/ src/shop.py; .venv/bin/python -m pytest -q --last-failed", "1 passed"),
        Step(".venv/bin/pad; .venv/bin/python -c 'import shop'", "padded", writes=False, native=True),
    ], noise=[r"/tmp/pip-\S+", r"size=\d+ sha256=\w+"], varies=["*.pyc"])


def test_cargo(world):
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    crate = tarred({"pad-1.0.0/Cargo.toml": manifest.format("pad"),
                    "pad-1.0.0/src/lib.rs": 'pub fn pad(n: u32) -> String { format!("[{n:5}]") }'})
    entry = {"name": "pad", "vers": "1.0.0", "deps": [], "cksum": hashlib.sha256(crate).hexdigest(), "features": {}}
    serve_pages(world, {"/pad/1.0.0/download": crate})

    def prepare(box):  # Debian's Cargo reads an index only from git
        box.write(".cargo/config.toml", f'[registries.local]\nindex = "file://{box.ws}/index"\n[build]\njobs = 1\n')
        box.git_init("index")

    compare({
        "Cargo.toml": manifest.format("shop") + '[dependencies]\npad = { version = "1", registry = "local" }\n',
        "build.rs": 'fn main() { println!("cargo:rustc-env=SHOP=corner\\ncargo:rerun-if-changed=build.rs") }',
        "src/main.rs": 'fn price() -> String { pad::pad(250) }\nfn main() { println!("{}{}", env!("SHOP"), price()) }\n'
                       '#[test]\nfn it_pads() { assert_eq!(price(), "[  250]") }\n',
        "index/config.json": json.dumps({"dl": URL}), "index/3/p/pad": json.dumps(entry),
    }, [
        Step("cargo run", "corner[  250]"),
        Step("cargo build -v", "Fresh shop"),
        Step("cargo test", "1 passed"),
        Step("sed -i 's/(250)/(25)/' src/main.rs; cargo test", "1 failed", code=101),
        Step("cargo build"),
        Step("cargo fetch -q; cargo run -v", "Fresh shop", native=True),
    ], prepare, varies=["index/.git/index", "target/debug/.fingerprint/*", "target/.rustc_info.json"],
        scratch=["target/debug/incremental/*/*"])


def test_go(world):
    module, at = "module registry.test/pad\n", "/registry.test/pad/@v/"
    archive = zipped({"registry.test/pad@v1.0.0/go.mod": module,
                      "registry.test/pad@v1.0.0/pad.go": 'package pad\nfunc Pad(s string) string { return " " + s }'})
    serve_pages(world, {f"{at}list": b"v1.0.0\n", f"{at}v1.0.0.info": b'{"Version": "v1.0.0"}',
                        f"{at}v1.0.0.mod": module.encode(), f"{at}v1.0.0.zip": archive})
    compare({
        "go.mod": "module shop\ngo 1.18\n",
        "main.go": 'package main\nimport "registry.test/pad"\nfunc price() string { return pad.Pad("250") }\n'
                   'func main() { println("price:" + price()) }\n',
        "main_test.go": 'package main\nimport "testing"\n'
                        'func TestPrice(t *testing.T) { if price() != " 250" { t.Fatal("wrong price") } }\n',
    }, [
        Step("go mod tidy; go fmt; go build; ./shop", "price: 250"),
        Step("go test .", "ok", writes=False),
        Step("go test .", "(cached)", writes=False),
        Step("sed -i s/250/25/ main.go; go build; go test .", "wrong price", code=1),
        # The host's build cache has none of the sandbox's results, so this compiles again.
        Step("go mod download; go build -o ~/shop; cmp shop ~/shop; ./shop", "price: 25", writes=False, native=True),
    ], lambda box: box.env.update(GOPROXY=URL, GOSUMDB="off"))


def test_maven_and_javac():
    plugin = "<plugin><artifactId>maven-{}-plugin</artifactId><version>{}</version></plugin>"

    def prepare(box):  # Debian's plugins, as if they had been downloaded before
        repository = Path("/usr/share/maven-repo")
        for group in repository.iterdir():
            box.link(box.home / ".m2/repository" / group.name, group)
        plugins = [plugin.format(name, max(repository.glob(f"*/*/*/plugins/maven-{name}-plugin/[0-9]*")).name)
                   for name in ("resources", "compiler", "surefire", "jar")]
        box.write("pom.xml", f"""<project><modelVersion>4.0.0</modelVersion>
            <groupId>test</groupId><artifactId>shop</artifactId><version>1</version>
            <properties><maven.compiler.release>11</maven.compiler.release>
              <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
              <project.build.outputTimestamp>2020-02-02T02:02:02Z</project.build.outputTimestamp></properties>
            <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
              <scope>test</scope></dependency></dependencies>
            <build><plugins>{"".join(plugins)}</plugins></build></project>""")
        box.write(".mvn/jvm.config", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")

    compare({
        "src/main/java/Shop.java": "public class Shop { static int price() { return 250; }\n"
                                   'public static void main(String[] a) { System.out.println("price " + price()); } }',
        "src/test/java/ShopTest.java": "public class ShopTest { @org.junit.Test public void price() {\n"
                                       "org.junit.Assert.assertEquals(250, Shop.price()); } }",
    }, [
        Step("mvn -B -o package; java -cp target/shop-1.jar Shop", "price 250"),
        # Debian's Surefire idles for ten seconds when it forks, so only the first step does.
        Step("sed -i s/250/25/ src/main/java/Shop.java; mvn -B -o test -DforkCount=0", "expected:<250> but was:<25>",
             code=1),
        Step("javac -d out src/main/java/Shop.java; java -cp out Shop", "price 25"),
        Step("mvn -B -o compile", "Nothing to compile", native=True),
    ], prepare, noise=[r"Finished at: .*"], varies=["target/surefire-reports/*", "target/maven-archiver/*"])
