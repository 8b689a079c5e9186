"""As much of GitHub's runner as one step of the action meets: inputs, files and workflow commands."""
import re
from dataclasses import dataclass, field

import yaml  # type: ignore[import]

from workstation import layout

FILES = ("GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")
COMMANDS = {"set-env", "add-path", "set-output", "save-state", "add-matcher", "remove-matcher", "echo", "add-mask",
            "debug", "notice", "warning", "error", "group", "endgroup", "stop-commands"}
TOKENS = ("ACTIONS_RUNTIME_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "GITHUB_TOKEN")


def obeyed(log):
    """The commands in a log that the runner would act on, as (name, data)."""
    found, token = [], None
    for line in re.split("\r\n|\r|\n", log):
        for pattern in (r"^\s*::([^ :]+)(?: .*?)?::(.*)", r"##\[([^ \]]+)[^\]]*\](.*)"):
            match = re.search(pattern, line)
            name = match and match[1].lower()
            if name in COMMANDS or (token and name == token):
                break
        else:
            continue
        if token:
            token = None if name == token else token
        elif name == "stop-commands":
            token = match[2].lower()
        else:
            found.append((name, match[2]))
    assert not token, "commands are left stopped"
    return found


def read_outputs(text):
    outputs, lines = {}, iter(text.split("\n"))
    for line in filter(None, lines):
        name, sign, rest = re.fullmatch("(.*?)(=|<<)(.*)", line, re.S).groups()
        outputs[name] = rest if sign == "=" else "\n".join(iter(lines.__next__, rest))
    return outputs


@dataclass
class Step:
    code: int
    log: str
    files: dict = field(repr=False)

    @property
    def outputs(self):
        return read_outputs(self.files["GITHUB_OUTPUT"])

    @property
    def commands(self):
        return obeyed(self.log)


class Runner:
    def __init__(self, box):
        self.box = box
        self.temp = box.mkdir(box.home / "work/_temp")
        self.files = {name: self.temp / "_runner_file_commands" / name.lower() for name in FILES}
        self.env = self.files | {name: f"CANARY-{name}" for name in TOKENS} | {
            "CI": "true", "GITHUB_ACTIONS": "true", "GITHUB_ACTION": "__berm", "GITHUB_SHA": "f" * 40,
            "GITHUB_WORKSPACE": box.ws, "RUNNER_TEMP": self.temp}

    def launch(self, run, action=layout.CHECKOUT, env=None, **inputs):
        """The command line and the variables that `uses:` comes to."""
        manifest = yaml.safe_load((action / "action.yml").read_text())
        given = {"run": run} | {name.replace("_", "-"): value for name, value in inputs.items()}
        assert given.keys() <= manifest["inputs"].keys()
        variables = {f"INPUT_{name.upper()}": given.get(name, declared.get("default"))
                     for name, declared in manifest["inputs"].items()}
        for path in self.files.values():
            self.box.write(path, "")
        return ["node", action / manifest["runs"]["main"]], self.env | variables | (env or {})

    def finish(self, argv, env):
        result = self.box.host(argv, env=env, text=False)
        assert result.stderr == b"", "the runner reads stderr in no fixed order with stdout"
        files = {name: path.read_bytes().decode() for name, path in self.files.items()}
        return Step(result.returncode, result.stdout.decode(errors="backslashreplace"), files)

    def uses(self, run, **options):
        return self.finish(*self.launch(run, **options))

    def plain(self, run):
        """The same script as an ordinary `run:` step, for a control."""
        return self.finish(["bash", "-eo", "pipefail", "-c", f"exec 2>&1\n{run}"], self.launch(run)[1])
