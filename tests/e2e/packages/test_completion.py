"""The completions, typed into real shells; and that the table of commands is true to the parsers."""
import json
import re

import pytest

from harness.checks import output, paused
from harness.terminal import terminals
from workstation import layout

SCRIPTS = layout.CHECKOUT / "packaging/completions"
# Each binds ^T to print the line as it stands, and to clear it.
SHELLS = {
    "bash": (["bash", "--norc", "-i"], f"""source {SCRIPTS}/berm.bash
        bind -x '"\\C-t": echo "LINE=<$READLINE_LINE>"; READLINE_LINE='"""),
    "bash-completion": (["bash", "--norc", "-i"], """source /usr/share/bash-completion/bash_completion
        bind -x '"\\C-t": echo "LINE=<$READLINE_LINE>"; READLINE_LINE='"""),
    "zsh": (["zsh", "-f", "-i"], f"""fpath=({SCRIPTS} $fpath); autoload -U compinit; compinit -uD
        show() {{ print -r -- "LINE=<$BUFFER>"; BUFFER= }}; zle -N show; bindkey -e '^T' show"""),
    "fish": (["fish", "--private", "-i"], f"""set -p fish_complete_path {SCRIPTS}; set fish_autosuggestion_enabled 0
        bind \\ct 'echo "LINE=<"(commandline)">"; commandline ""'"""),
}


def offered(box, *words, **options):
    adds, *lines = output(box.berm("__complete", *words, **options)).splitlines()
    return adds, [line.split("\t")[0] for line in lines]


def run_id(box, script, *flags):
    return output(box.run(f"{script}; echo $BERM_RUN", *flags)).strip()


@pytest.mark.parametrize("shell", SHELLS)
def test_completion_in_a_real_shell(user_box, shell):
    box = user_box
    held = run_id(box, "touch new", "--hold")
    box.write("some file.txt", "")
    box.write("package.txt", "")
    box.mkdir("packages")
    box.write("Makefile", "target: $(shell touch ran)\n")
    box.write("odd$(touch ran)", "")
    box.link(box.home / ".local/share/bash-completion/completions/berm", SCRIPTS / "berm.bash")
    box.mkdir(box.home / ".local/share/fish/generated_completions")  # or fish would start to fill it
    argv, setup = SHELLS[shell]
    cases = {
        "berm expl": "berm explain", "berm hooks ins": "berm hooks install", "berm diff --lan": "berm diff --landed",
        "berm run --allow-pr": "berm run --allow-private", "berm run --net o": "berm run --net off",
        "berm run --net=p": "berm run --net=public", "berm run --allow @np": "berm run --allow @npm",
        "berm run --deny=@py": "berm run --deny=@pypi", "berm run --fail-on held,a": "berm run --fail-on held,anomaly",
        "berm run --env A=b --allow a.test:80 --gate s": "berm run --env A=b --allow a.test:80 --gate strict",
        "berm run --profile cl": "berm run --profile claude",
        "berm apply ": f"berm apply {held}", f"berm log {held[:2]}": f"berm log {held}",
        "berm run --read som": r"berm run --read some\ file.txt", "berm run --read=Ma": "berm run --read=Makefile",
        "berm run --workspace pack": "berm run --workspace packages/",
        "berm run --net off -- sha256s": "berm run --net off -- sha256sum", "berm run sha256s": "berm run sha256sum",
        "berm run -- cat Ma": "berm run -- cat Makefile", "berm run -- ls --allow-pr": "berm run -- ls --allow-pr",
        "berm run -- make tar": "berm run -- make tar", "berm scan od": r"berm scan odd\$\(touch\ ran\)",
    }
    with terminals(box) as open_terminal:
        terminal = open_terminal(argv)
        terminal.type(f"source {box.write(box.home / 'setup', setup)}; echo set''up done\n")
        terminal.expect("setup done")
        for typed, completed in cases.items():
            terminal.type(f"{typed}\t\x14")
            assert terminal.expect(r"LINE=<(berm[^>]*)>")[1].strip() == completed
        assert not (box.ws / "ran").exists()
        if shell == "bash-completion":  # the control: make's own completion does run the Makefile
            terminal.type("make tar\t\x14")
            terminal.expect("LINE=<make")
            assert (box.ws / "ran").exists()


def test_completion_offers_the_runs_that_fit_the_command(user_box):
    box = user_box
    landed, held = run_id(box, "touch a"), run_id(box, "touch b", "--hold")
    elsewhere = run_id(box, "touch c", "--hold", "--workspace", box.mkdir(box.home / "other"))
    run_id(box, "touch d", "--session", "fix")
    assert offered(box, "undo", "") == ("nothing", [landed])
    assert {held, "fix"} <= set(offered(box, "apply", "")[1]) and landed not in offered(box, "apply", "")[1]
    assert elsewhere not in offered(box, "apply", "")[1] and elsewhere in offered(box, "apply", elsewhere[0])[1]
    assert {landed, held} <= set(offered(box, "review", "--accept", "")[1])
    assert offered(box, "run", "--session", "") == ("nothing", ["fix"])
    assert offered(box, "diff", held, "") == offered(box, "diff", "src/") == ("files", [])
    assert offered(box, "exec", "")[1] == []
    with paused(box, "echo $BERM_RUN") as go_on:
        running = offered(box, "exec", "")[1]
        assert running == go_on().split()


def test_completion_gives_no_values_and_no_shell_syntax(user_box):
    result = output(user_box.berm("__complete", "run", "--secret", "", env={"A_TOKEN": "CANARY", "A$(id)": "1"}))
    assert "A_TOKEN\t" in result and "CANARY" not in result and "$" not in result
    for words in ([], ["nonsense", ""], ["run", "--=", ""], ["run", "--="], ["report", "-o", ""], ["run", "\udcff"]):
        assert offered(user_box, *words)[0] in ("nothing", "files", "programs")


def test_every_listed_flag_is_taken_and_completed(user_box):
    for command in json.loads(output(user_box.berm("__describe")))["commands"]:
        name = command["name"]
        words = offered(user_box, name, "--")[1]
        for flag in command["flags"]:
            assert flag["name"] in words
            # The stray option stops the command, and is what it must complain of first.
            value = [flag["argument"].split("|")[0]] if flag["argument"] else []
            said = user_box.berm(name, *["status"] * (name == "hooks"), flag["name"], *value, "--zzzz").stderr
            assert "--zzzz" in said or re.match(rf"berm: {flag['name']}\b", said), (name, flag)


def test_every_parsed_flag_is_listed(user_box):
    tables = json.loads(output(user_box.berm("__describe")))
    listed = {flag["name"] for command in tables["commands"] for flag in command["flags"]}
    listed |= {"--" + key["name"] for key in tables["keys"]} | {"--help", "--version"}
    parsers = [path for path in (layout.CHECKOUT / "src/cli").rglob("*.c") if path.name != "commands.c"]
    parsed = {flag for path in parsers for flag in re.findall(r'"(--[a-z][a-z-]*)"', path.read_text())}
    assert "--dry-run" in parsed and parsed <= listed
