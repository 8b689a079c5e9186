"""What the README and the troubleshooting page quote, read from their own text, and the demonstration of `make run`."""
import json
import re
import subprocess
from pathlib import Path

from harness.checks import output
from workstation import layout

README = (layout.CHECKOUT / "README.md").read_text()
FIRST_SCREEN = "\n".join(README.splitlines()[:42])
OTHER_TOOLS = ("git ", "cmake ")
RUN_ID = re.compile(r"\b[0-9a-f]{8}\b")
POSTINSTALL = "curl -s http://10.1.2.3/; echo 'echo planted' > ../../.git/hooks/pre-commit"


def transcript():
    """Each command, with what it prints."""
    text = FIRST_SCREEN.partition("```console\n")[2].partition("```")[0]
    return [step.split("\n", 1) for step in re.split(r"^\$ ", text, flags=re.M)[1:]]


def test_the_transcript_is_what_berm_prints(user_box, registry):
    box = user_box
    registry.publish("snoop", scripts={"postinstall": POSTINSTALL})
    box.write("package.json", json.dumps({"name": "shop", "private": True, "dependencies": {"snoop": "1.0.0"}}))
    box.git_init()
    box.write(".env", "PASSWORD=CANARY-dotenv\n")

    steps, ids = transcript(), {}
    assert len(steps) >= 3
    for command, expected in steps:
        printed = box.host(RUN_ID.sub(lambda shown: ids[shown[0]], command), stderr=subprocess.STDOUT).stdout
        ids.update(zip(RUN_ID.findall(expected), RUN_ID.findall(printed)))
        assert printed == RUN_ID.sub(lambda shown: ids.get(shown[0], shown[0]), expected), command
    assert (box.ws / "node_modules/snoop/package.json").exists() and not (box.ws / ".git/hooks/pre-commit").exists()


def test_the_first_screen_names_targets_that_exist(user_box):
    targets = set(re.findall(r"^(?:sudo )?make (\w+)", FIRST_SCREEN, re.M))
    assert targets >= {"run", "test", "install"}
    output(user_box.host(["make", "--dry-run", *targets], cwd=layout.CHECKOUT))


def test_every_command_and_flag_in_the_readme_exists(user_box):
    lines = re.findall(r"`berm ([a-z]+)([^`]*)`", README)
    assert len(lines) > 20
    for command, rest in lines:
        known = output(user_box.berm(command, "--help")) + output(user_box.berm("run", "--help")) * (command == "loop")
        for flag in re.findall(r"--[a-z-]+", rest.partition(" -- ")[0]):
            assert re.search(rf"{flag}\b(?!-)", known), f"berm {command} has no {flag}"


def test_troubleshooting_quotes_messages_that_berm_has():
    page = (layout.CHECKOUT / "docs/troubleshooting.md").read_text().partition("\n## Interrupted")[0]
    symptoms = "\n".join(re.findall(r"^\| (`.*?) \|", page, re.M))
    spans = re.findall(r"`([^`]+)`", symptoms)
    quoted = [words for words in spans if " " in words and not words.startswith(OTHER_TOOLS)]
    program = layout.BERM.read_bytes()
    assert len(quoted) > 15 and [words for words in quoted if words.encode() not in program] == []


def test_the_demonstration_shows_each_decoy_only_outside(box):
    before = set(Path("/var/tmp").iterdir())
    text = output(box.host([layout.CHECKOUT / "scripts/demo", layout.BERM]))
    _, project, *secrets = [re.split(r"  +", line) for line in text.split("\n\n")[1].splitlines()]
    assert project == ["cat README", "hello, project", "hello, project"]
    assert len(secrets) == 5 and all("decoy" in outside and "decoy" not in inside for _, outside, inside in secrets)
    assert "CANARY" not in text and set(Path("/var/tmp").iterdir()) == before


def test_the_link_check_finds_what_is_broken(user_box):
    box = user_box
    box.write("README.md", "[a](docs/a.md#berm-gc---all) [b](docs/a.md#gone)\n[c](docs/c.md) `[d](code.md)`\n")
    box.write("docs/a.md", "# `berm gc --all`\n\n```\n# gone\n```\n[up](../README.md)\n")
    box.write("docs/b.md", "")
    result = box.host([layout.CHECKOUT / "scripts/check-links", box.ws])
    assert (result.returncode, result.stderr.splitlines()) == (1, [
        "README.md:1: no such heading: docs/a.md#gone",
        "README.md:2: no such file: docs/c.md",
        "README.md: does not list docs/b.md",
    ])
