"""Configs in parent folders: tools find them, and references bring in nothing private."""
import json

import pytest

from harness.processes import describe

ESLINT_CONFIG = """\
import js from "@eslint/js";
import rules from "./config/rules.js";
import shared from "@repo/lint";

export default [
  { ignores: ["packages/*/generated/"] },
  js.configs.recommended,
  shared,
  { files: ["packages/a/src/**/*.js"], rules },
  { files: ["packages/b/**"], rules: { "no-console": "error" } },
];
"""
MONOREPO = {
    "package.json": {"private": True, "type": "module", "workspaces": ["packages/*"]},
    ".gitignore": "node_modules\n",
    "eslint.config.js": ESLINT_CONFIG,
    "config/rules.js": 'export default { eqeqeq: "error" };\n',
    ".prettierrc.yaml": "# House style\nsingleQuote: true\noverrides:\n"
                        "  - files: packages/*/src/*.ts\n    options: { semi: false }\n",
    ".editorconfig": "root = true\n[*]\nindent_size = 8\n[packages/a/src/*.js]\nindent_style = tab\n",
    "config/strict.json": '{\n  // For every package\n  "extends": "@repo/tsconfig/base.json",\n'
                          '  "compilerOptions": { "paths": { "@util/*": ["../util/*"] }, },\n}\n',
    "util/twice.ts": "export const twice = (n: number): number => n * 2;\n",
    "packages/tsconfig/package.json": {"name": "@repo/tsconfig"},
    "packages/tsconfig/base.json": {"compilerOptions": {
        "strict": True, "noEmit": True, "module": "esnext", "moduleResolution": "bundler",
        "lib": ["es5"], "types": [], "skipLibCheck": True}},
    "packages/lint/package.json": {"name": "@repo/lint", "type": "module", "exports": "./main.js"},
    "packages/lint/main.js": 'export default { rules: { "no-var": "error" } };\n',
    "packages/b/package.json": {"name": "@repo/b", "types": "src/index.ts"},
    "packages/b/src/index.ts": 'export * from "./label";\n',
    "packages/b/src/label.ts": 'export const label: string = "b";\n',
    "packages/b/src/unrelated.ts": "// CANARY-sibling\n",
    "packages/a/package.json": {"name": "a", "type": "module", "dependencies": {"@repo/b": "*"}},
    "packages/a/tsconfig.json": '{\n  // Keep me\n  "extends": "../../config/strict.json",\n  "include": ["src"]\n}\n',
    "packages/a/generated/out.js": "var unused;\n",
    "packages/a/src/loose.js": 'export function f(a) {\n  var b = "x";\n  console.log(b);\n  return a == b;\n}\n',
    "packages/a/src/typed.ts": 'import { label } from "@repo/b";\nimport { twice } from "@util/twice";\n'
                               "export function g(a) {\n  return twice(label);\n}\n",
}
# Each command, and what it prints only if it found all its configs.
TOOLS = {
    "eslint": ("eslint .", ["eqeqeq", "no-var", "no-undef"]),
    "prettier": ("prettier src/loose.js src/typed.ts", ["\tvar b = 'x';", "        return twice(label)\n"]),
    "tsc": ("tsc", ["TS7006", "TS2345"]),
}


def write_all(box, files):
    for name, content in files.items():
        box.write(name, content if isinstance(content, str) else json.dumps(content))


def make_monorepo(box, node_tools, git=True):
    write_all(box, MONOREPO)
    box.copy(node_tools, "node_modules")
    for name in ("a", "b", "lint", "tsconfig"):
        box.link(f"node_modules/@repo/{name}", f"../../packages/{name}")
    if git:
        box.git_init()
    return box.ws / "packages/a"


@pytest.mark.parametrize("git", [True, False], ids=["git", "plain"])
def test_tools_print_in_a_package_what_they_print_unsandboxed(user_box, node_tools, git):
    package = make_monorepo(user_box, node_tools, git)
    for command, signs in TOOLS.values():
        command = f"../../node_modules/.bin/{command}"
        outside = user_box.host(command, cwd=package)
        assert all(sign in outside.stdout for sign in signs), describe(outside)
        inside = user_box.run(command, "--workspace", "packages/a")
        assert (inside.stdout, inside.returncode) == (outside.stdout, outside.returncode), describe(inside)
    user_box.denied("cat ../b/src/unrelated.ts", "--workspace", ".", cwd=package)


def test_a_referenced_projects_build_output_is_named_and_can_be_granted(user_box, node_tools):
    options = {"composite": True, "outDir": "dist", "lib": ["es5"], "types": [], "skipLibCheck": True}
    write_all(user_box, {
        ".gitignore": "dist\n",
        "b/tsconfig.json": {"compilerOptions": options},
        "b/index.ts": "export const b = 1;",
        "a/tsconfig.json": {"compilerOptions": options, "references": [{"path": "../b"}]},
        "a/index.ts": 'import { b } from "../b"; export const a: string = b;',
    })
    user_box.git_init()
    tsc = node_tools / ".bin/tsc"
    user_box.host([tsc, "-p", "b"], check=True)
    assert "needs its build output" in user_box.berm("explain", "--workspace", "a", check=True).stdout
    assert "TS2322" in user_box.run([tsc], "--workspace", "a", "--read", "b", "--read", node_tools).stdout


def test_what_is_projected_cannot_be_changed_on_the_host(box):
    write_all(box, {".prettierrc": "{}", "node_modules/x/index.js": "old", "a/keep": ""})
    attempt = "cat ../.prettierrc ../node_modules/x/index.js; echo new | tee ../.prettierrc ../node_modules/x/index.js"
    assert box.run(attempt, "--workspace", "a").stdout.startswith("{}old")
    assert box.host("cat .prettierrc node_modules/x/index.js").stdout == "{}old"
    assert box.host(attempt, cwd="a").returncode == 0


PRIVATE = {
    "../../.aws/credentials": None,
    "../../Documents/notes.txt": None,
    "../../other-project/private.json": '{"compilerOptions": {}, "note": "CANARY"}',
    "../../other-project/src/index.js": "// CANARY",
    "../../.local/state/berm/tsconfig.json": '{"note": "CANARY"}',
    "../ignored/tsconfig.json": '{"note": "CANARY"}',
    "../untracked.js": "// CANARY",
}


def test_a_reference_brings_in_no_private_file(box):
    write_all(box, {".gitignore": "ignored\n", "config/tsconfig.json": '{"note": "honest"}', "a/keep": ""})
    box.git_init()
    write_all(box, {f"a/{path}": text for path, text in PRIVATE.items() if text})
    (box.home / ".local/state/berm").chmod(0o700)
    paths = [*PRIVATE, "../config/tsconfig.json"]
    box.write("a/tsconfig.json", json.dumps({"extends": paths, "files": paths}))
    box.write("a/eslint.config.js", "".join(f"require({json.dumps(path)});\n" for path in paths))
    shown = box.denied(["sh", "-c", 'cat "$@"', "-", *paths], "--workspace", ".", cwd="a")
    assert "honest" in shown.stdout


def test_an_untracked_file_does_not_lead_further(user_box):
    write_all(user_box, {"tracked.js": "// CANARY", "a/eslint.config.js": 'require("../untracked.js");'})
    user_box.git_init()
    user_box.write("untracked.js", 'require("./tracked.js");')
    user_box.denied("cat ../tracked.js", "--workspace", ".", cwd="a")


def test_a_worktree_cannot_vouch_for_files_of_its_main_checkout(user_box):
    user_box.git_init()
    user_box.host("git worktree add -q inner", check=True)
    user_box.write("local.js", "// CANARY")
    user_box.write("inner/eslint.config.js", 'require("../local.js");')
    user_box.host("git add local.js", check=True)
    user_box.denied("cat ../local.js", cwd="inner")


def test_a_link_brings_in_nothing_from_elsewhere(box):
    box.write("a/tsconfig.json", '{"extends": ["./base.json", "../tsconfig.shared.json"]}')
    box.write(box.home / "Documents/tsconfig.json", '{"compilerOptions": {}, "note": "CANARY"}')
    links = {"a/base.json": "Documents/tsconfig.json", "tsconfig.shared.json": "Documents/tsconfig.json",
             ".editorconfig": "Documents/notes.txt", ".npmrc": ".netrc", "node_modules": ".ssh"}
    for name, target in links.items():
        box.link(name, box.home / target)
    box.git_init()
    box.denied("cat base.json ../tsconfig.shared.json ../.editorconfig ../.npmrc ../node_modules/* ~/Documents/*",
               "--workspace", ".", cwd="a")


def test_a_strangers_file_in_a_parent_is_not_projected(root_box, user_box):
    place = "/tmp/open-to-all"
    user_box.host(f"mkdir -m 1777 {place} && mkdir {place}/a && echo mine >{place}/.prettierrc", check=True)
    try:
        root_box.host(f"echo CANARY >{place}/.editorconfig && chown 4242 {place}/.editorconfig", check=True)
        assert "mine" in user_box.denied("cat ../.editorconfig ../.prettierrc", cwd=f"{place}/a").stdout
    finally:
        root_box.host(["rm", "-rf", place])


def test_explain_names_what_was_not_followed_and_the_grant_works(user_box):
    outside = user_box.write(user_box.home / "other-project/rules.js", "// CANARY")
    user_box.write("eslint.config.js", 'require("../other-project/rules.js"); require(process.env.EXTRA);')
    user_box.denied(["cat", outside])
    explained = user_box.berm("explain", check=True).stdout
    assert "outside the project" in explained and "process.env.EXTRA" in explained
    assert "--read" in explained and "other-project/rules.js" in explained
    assert user_box.run(["cat", outside], "--read", outside).stdout == "// CANARY"


def test_hide_keeps_a_parent_config_out(user_box):
    write_all(user_box, {".prettierrc": "# CANARY", "a/keep": ""})
    assert "CANARY" in user_box.run("cat ../.prettierrc", "--workspace", "a").stdout
    user_box.denied("cat ../.prettierrc", "--workspace", ".", "--hide", "../.prettierrc", cwd="a")


def test_setup_py_imports_shared_utils_beside_the_workspace(box):
    write_all(box, {
        "setup.py": "import os, sys\nsys.path.insert(0, os.path.join(os.path.dirname(__file__), '..'))\n"
                    "from shared_utils import version\nprint(version.NUMBER)\n",
        "../shared_utils/__init__.py": "",
        "../shared_utils/version.py": "NUMBER = '1.2'\n",
        "../shared_utils/unused.py": "# CANARY",
    })
    assert box.denied("python3 -B setup.py; cat ../shared_utils/*.py").stdout.startswith("1.2\n")
