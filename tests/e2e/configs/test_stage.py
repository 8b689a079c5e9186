"""`berm stage`: a copy that works without the original, and holds nothing private."""
import os
import stat

import pytest

from harness.processes import describe
from configs.test_configs import TOOLS, make_monorepo, write_all


def stage(box, *flags):
    staged = box.home / "staged"
    return staged, box.berm("stage", *flags, staged, check=True).stderr


def test_tools_work_in_the_copy_after_the_original_is_gone(user_box, node_tools):
    package = make_monorepo(user_box, node_tools)
    before = {tool: user_box.host(f"../../node_modules/.bin/{command}", cwd=package)
              for tool, (command, _) in TOOLS.items()}
    staged, said = stage(user_box, "--workspace", "packages/a")
    assert f"cd {staged}\n" in said and "../../eslint.config.js" in said
    moved = staged.rename(user_box.home / "moved")
    user_box.host(["rm", "-rf", user_box.ws], cwd="/", check=True)

    for tool, (command, signs) in TOOLS.items():
        after = user_box.host(f"node_modules/.bin/{command}", cwd=moved)
        assert all(sign in after.stdout for sign in signs), describe(after)
        assert after.stdout.replace(str(moved), str(package)) == before[tool].stdout


def test_an_executable_config_that_imports_from_outside_works_and_is_named(user_box, node_tools):
    write_all(user_box, {
        "package.json": {"prettier": {"semi": False}},
        "base.cjs": 'module.exports = [{ rules: { eqeqeq: "error" } }];',
        "a/eslint.config.cjs": 'module.exports = require("../base.cjs");',
        "a/x.js": "1 == x;\n",
    })
    staged, said = stage(user_box, "--workspace", "a")
    user_box.host("rm -r ./*", check=True)
    assert "eslint.config.cjs: its literal paths were rewritten" in said
    assert "eqeqeq" in user_box.host([node_tools / ".bin/eslint", "x.js"], cwd=staged).stdout
    assert user_box.host([node_tools / ".bin/prettier", "x.js"], cwd=staged).stdout == "1 == x\n"


def test_a_parents_prettier_script_keeps_its_overrides(user_box, node_tools):
    write_all(user_box, {
        "prettier.config.cjs": 'module.exports = { overrides: [{ files: "{a,b}/x.js", options: { semi: false } }] };',
        "a/x.js": "x\n", "a/sub/x.js": "x;\n",
    })
    staged, _ = stage(user_box, "--workspace", "a")
    user_box.host("rm -r ./*", check=True)
    checked = user_box.host([node_tools / ".bin/prettier", "--check", "."], cwd=staged)
    assert checked.returncode == 0, describe(checked)


def test_only_the_paths_in_json_and_yaml_change(user_box):
    tsconfig = '\ufeff{\r\n\t/* ../x */ "extends" : "%s/tsconfig.base.json", // é\r\n\t"include": ["./src",],\r\n}'
    eslintrc = "# é ../x\nextends:\n  - '%s/lint.yml'   # shared\n  - &b %s/lint.yml\nrules: {a: ./b}\n"
    write_all(user_box, {"package.json": "{}", "tsconfig.base.json": "{}", "lint.yml": "rules: {}\n",
                         "a/tsconfig.json": tsconfig % "..", "a/.eslintrc.yml": eslintrc % ("..", "..")})
    staged, _ = stage(user_box, "--workspace", "a")
    outside = "./.berm/node_modules/outside"
    assert (staged / "tsconfig.json").read_bytes().decode() == tsconfig % outside
    assert (staged / ".eslintrc.yml").read_text() == eslintrc % (outside, outside)
    assert (staged / outside / "lint.yml").read_text() == "rules: {}\n"


def test_setup_py_is_named_with_the_way_to_run_it(user_box):
    write_all(user_box, {"setup.py": "import sys\nsys.path.append('../shared_utils')\nimport helper\n",
                         "../shared_utils/helper.py": "print('helped')\n"})
    staged, said = stage(user_box)
    user_box.host("rm -r ../shared_utils", check=True)
    assert "setup.py: its paths were not rewritten" in said
    setting = next(word for word in said.split() if word.startswith("PYTHONPATH="))
    assert user_box.host(f"{setting} python3 -B setup.py", cwd=staged).stdout == "helped\n"


def test_a_granted_config_is_named_as_missing(user_box):
    write_all(user_box, {"tsconfig.json": {"extends": "../other/tsconfig.json"}, "../other/tsconfig.json": "{}"})
    _, said = stage(user_box, "--read", "../other")
    assert "../other/tsconfig.json: grants are not copied" in said


def test_a_cargo_member_keeps_its_place(user_box):
    write_all(user_box, {"Cargo.toml": '[workspace]\nmembers = ["crates/*"]\n', "crates/a/Cargo.toml": "[package]\n"})
    staged, said = stage(user_box, "--workspace", "crates/a")
    assert f"cd {staged}/crates/a\n" in said
    assert (staged / "Cargo.toml").is_file() and (staged / "crates/a/Cargo.toml").is_file()


def test_the_copy_holds_no_secret(box):
    write_all(box, {".env.example": "KEY=\n", "tsconfig.json": {"extends": "../Documents/notes.txt"}})
    box.git_init()
    deep = "d/" * 20
    write_all(box, {".env": "CANARY", f"{deep}.env.local": "CANARY", "private/notes": "CANARY",
                    ".npmrc": "_auth=CANARY-1\n", f"{deep}.npmrc": "_auth=CANARY-2\n",
                    "../.prettierrc": "apiKey: CANARY\n"})
    box.host("git remote add origin https://dev:CANARY@forge.test/a", check=True)
    box.link("keys", "../.ssh")
    box.link("here", ".")
    box.link("sly", "here/../Documents/notes.txt")
    staged, said = stage(box, "--hide", "private", "--secret", "NPM_TOKEN")

    assert box.host("cat keys/* sly; grep -rl CANARY .").stdout.count("\n") == 8
    assert box.host("cat keys/* sly; grep -rl CANARY .", cwd=staged).stdout == ""
    assert "keys: a link that leaves" in said and "../Documents/notes.txt" in said
    assert (staged / ".env.example").is_file()
    assert box.host("git remote get-url origin", cwd=staged).stdout == "https://forge.test/a\n"


def test_links_in_the_workspace_do_not_steer_what_is_written(box):
    write_all(box, {".prettierrc": "{}", ".editorconfig": "[*]\na = b\n", "node_modules/x/index.js": "",
                    "../target/file": "untouched"})
    for name in (".berm", "node_modules", ".prettierrc", ".editorconfig"):
        box.link(f"a/{name}", box.home / ("target/file" if name.endswith(("rc", "config")) else "target"))
    staged, _ = stage(box, "--workspace", "a")
    assert os.listdir(box.home / "target") == ["file"] and (box.home / "target/file").read_text() == "untouched"
    assert (staged / "node_modules/x/index.js").is_file()


def test_modes_and_inner_links_are_kept(user_box):
    modes = {"run.sh": 0o755, "own": 0o600, "fixed/file": 0o444}
    for name, mode in modes.items():
        user_box.write(name, "text", mode)
    user_box.write("setuid", "", 0o4755)
    user_box.link("absolute", user_box.ws / "own")
    user_box.host("chmod 555 fixed && mkfifo pipe", check=True)
    staged, said = stage(user_box)
    expected = modes | {"fixed": 0o555, "setuid": 0o755}
    assert {name: stat.S_IMODE((staged / name).stat().st_mode) for name in expected} == expected
    assert os.readlink(staged / "absolute") == "own"
    assert "pipe: it is not a regular file" in said


@pytest.mark.parametrize("destination, cause", [
    ("../Documents", "not empty"), ("out", "inside the workspace"), ("../door/out", "inside the workspace")])
def test_a_bad_destination_is_refused(user_box, destination, cause):
    user_box.link("../door", "project")
    result = user_box.berm("stage", destination)
    assert result.returncode == 125 and cause in result.stderr
    assert os.listdir(user_box.ws) == [] and os.listdir(user_box.home / "Documents") == ["notes.txt"]
