"""JavaScript's tools give the same results under berm as without."""
import json

import pytest

from harness.packages import URL, add_node_managers, fetched
from harness.registry import Registry
from harness.twins import Step, compare

MONOREPO = {
    "package.json": json.dumps({"name": "shop", "private": True, "license": "MIT", "workspaces": ["packages/*"],
                                "scripts": {"build": "stamp", "test": "node packages/cart/test.js"},
                                "dependencies": {"stamp": "1.0.0"}}),
    "pnpm-workspace.yaml": "packages: [packages/*]\nonlyBuiltDependencies: [stamp]\nlinkWorkspacePackages: true\n",
    ".yarnrc": f'registry "{URL}"\ndisable-self-update-check true\n',
    ".npmrc": "update-notifier=false\nfund=false\naudit=false\n",
    "packages/price/package.json": json.dumps({"name": "price", "version": "1.0.0", "dependencies": {"pad": "^1"}}),
    "packages/price/index.js": "module.exports = cents => require('pad')(cents / 100);\n",
    "packages/cart/package.json": json.dumps({"name": "cart", "version": "1.0.0", "dependencies": {"price": "^1"}}),
    "packages/cart/test.js": "const got = require('price')(250);\nconsole.log(`[${got}]`);\n"
                             "process.exit(got === '  2.5' ? 0 : 1);\n",
}
# How to install from the lock file, add a package and remove one.
MANAGERS = {
    "npm": ("npm ci", "npm install", "npm uninstall"),
    "pnpm": ("pnpm install --frozen-lockfile", "pnpm add -w", "pnpm remove -w"),
    "yarn": ("yarn install --frozen-lockfile", "yarn add -W", "yarn remove -W"),
}


@pytest.mark.parametrize("name", MANAGERS)
def test_a_package_manager_in_a_monorepo(world, name):
    registry = Registry(world)
    for version in "1.0.0", "2.0.0":
        registry.publish("pad", {"index.js": "module.exports = text => `${text}`.padStart(5);"}, version)
    registry.publish("stamp", {"cli.js": "#!/usr/bin/env node\nrequire('fs').writeFileSync('out', require('./made'));"},
                     bin={"stamp": "cli.js"}, dependencies={"pad": "2.0.0"},
                     scripts={"postinstall": "echo 'module.exports = \"stamped\"' > made.js"})
    registry.publish("extra", {"index.js": ""})
    from_lock, add, remove = MANAGERS[name]
    compare(MONOREPO, [
        Step(f"{name} install"),
        Step(f"{name} run build; cat out; {name} test", "stamped"),
        Step(f"{add} extra; {remove} extra"),
        Step(f"sed -i s/100/10/ packages/price/index.js; {name} test", "[   25]", code=1),
        Step(f"sed -i s/10/100/ packages/price/index.js; rm -rf node_modules; {from_lock}"),
        Step(f"{name} install; {name} test", "[  2.5]", native=True),
    ], add_node_managers, noise=[r"^Progress: .*\n", r"^\.\.\./.*\n"],
        varies=["node_modules/.modules.yaml", "node_modules/.pnpm-workspace-state*"],
        restamped=["node_modules/.pnpm/*"])  # natively, these are hard links into the store


TYPESCRIPT = {
    "package.json": '{ "type": "module" }\n',
    "eslint.config.js": 'import js from "@eslint/js";\n'
                        'export default [js.configs.recommended, { ignores: ["dist"] }];\n',
    "tsconfig.json": json.dumps({"include": ["src"], "compilerOptions": {
        "strict": True, "composite": True, "rootDir": "src", "outDir": "dist", "module": "nodenext", "lib": ["es5"],
        "types": [], "skipLibCheck": True}}),
    "src/price.ts": "export const price=(cents:number)=>cents/100\n",
    "src/cart.ts": 'import { price } from "./price.js";\nexport const total: number = price(250);\n',
    "tools/check.js": "export const ok = !!!!Math.random();\nconst unused = 1;\n",
}


def with_modules(folder):
    def prepare(box):
        box.copy(folder, "node_modules")
        box.env["PATH"] = f"{box.ws}/node_modules/.bin:{box.env['PATH']}"
    return prepare


def test_eslint_and_prettier(node_tools):
    compare(TYPESCRIPT, [
        Step("eslint --cache --fix .", "'unused' is assigned a value", code=1),
        Step("sed -i /unused/d tools/check.js; eslint --cache .; cat tools/check.js", "ok = !!Math"),
        Step("prettier --check src", "src/price.ts", code=1),
        Step("prettier --cache --write src"),
        Step("prettier --cache --write src", "(cached)", native=True),
    ], with_modules(node_tools), varies=[".eslintcache", "node_modules/.cache/*"])


def test_tsc(node_tools):
    compare(TYPESCRIPT, [
        Step("tsc -b"),
        Step("tsc -b --verbose", "is up to date", writes=False),
        Step("sed -i s/250/true/ src/cart.ts; tsc -b", "error TS2345", code=1),
        Step("sed -i s/true/300/ src/cart.ts; tsc -b"),
        Step("tsc -b --verbose; node dist/cart.js", "is up to date", writes=False, native=True),
    ], with_modules(node_tools), noise=[r"\b[AP]M\b", r"\b\d:\d\d:\d\d"])


def test_vitest():
    test = """\
import { createServer } from "node:http";
import { expect, test } from "vitest";
import { price } from "./price";
test("a price", () => expect(price(250)).toMatchSnapshot());
test("a server", async () => {
  const server = createServer((_, reply) => reply.end("up"));
  await new Promise((done) => server.listen(0, done));
  expect(await (await fetch(`http://localhost:${server.address().port}`)).text()).toBe("up");
  server.close();
});
"""
    compare({"package.json": '{"type": "module"}', "src/price.ts": TYPESCRIPT["src/price.ts"],
             "vitest.config.ts": "export default { test: { slowTestThreshold: 1e6, testTimeout: 1e6 } };",
             "src/price.test.ts": test}, [
        Step("vitest run", "1 written"),
        Step("sed -i s/100/10/ src/price.ts; vitest run --pool threads", "1 failed", code=1),
        Step("sed -i s/10/100/ src/price.ts; vitest run", "2 passed", native=True),
    ], with_modules(fetched("vitest")), varies=["node_modules/.vite/*"])
