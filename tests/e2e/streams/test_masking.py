"""--secret: the command gets the value, and no output or stored file shows it."""
import base64
import json
import random
import re
from subprocess import PIPE
from urllib.parse import quote, quote_plus

import pytest

from harness.terminal import read_until, terminals

SECRET = "CANARY/k3y+???>>> \"é\\&=%41~Zq"
ENV = {"TOKEN": SECRET}
FLAGS = ("--secret", "TOKEN")


def through(box, data, secret=SECRET):
    """What stdout and stderr both show of `data`."""
    result = box.run(["tee", "/dev/stderr"], *FLAGS, env={"TOKEN": secret}, input=data, text=False, check=True)
    assert result.stdout == result.stderr
    return result.stdout


def test_the_command_has_the_value_and_output_does_not(box):
    script = 'printf %s "$TOKEN" > seen; printf "<%s>" "$TOKEN"'
    assert box.run(script, "--env", "TOKEN", env=ENV).stdout == f"<{SECRET}>"
    assert box.run(script, *FLAGS, env=ENV).stdout == "<***>"
    assert (box.ws / "seen").read_text() == SECRET


def test_output_to_a_file_is_masked(box):
    box.host("berm run --secret TOKEN printenv TOKEN > ../log", env=ENV, check=True)
    assert (box.home / "log").read_text() == "***\n"


def test_url_and_json_spellings(box):
    spellings = [
        quote(SECRET), quote(SECRET, safe=""), quote_plus(SECRET),
        "".join(f"%{byte:02x}" for byte in SECRET.encode()),
        json.dumps(SECRET)[1:-1], json.dumps(SECRET, ensure_ascii=False)[1:-1],
        json.dumps(SECRET)[1:-1].replace("/", "\\/").replace(">", "\\u003e"),
    ]
    assert through(box, "\n".join(spellings).encode()).split() == [b"***"] * len(spellings)


@pytest.mark.parametrize("encode", [
    base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes,
    lambda data: quote(base64.b64encode(data), safe="").encode(),
], ids=["standard", "url-safe", "wrapped", "in-url"])
def test_base64_at_every_alignment(box, encode):
    cases = [(before, after) for before in (0, 1, 2, 39, 40, 41) for after in (0, 5)]
    data = b"|".join(encode(b"a" * before + SECRET.encode() + b"z" * after) for before, after in cases)
    for (before, after), shown in zip(cases, through(box, data).split(b"|"), strict=True):
        head, tail = re.sub(rb"\n|=|%3D", b"", shown).split(b"***")
        # What is left holds the other bytes, and less than a byte of the secret.
        assert len(head) * 6 < (before + 1) * 8 and len(tail) * 6 < (after + 2) * 8


def test_a_secret_split_across_slow_writes(box):
    box.write("drip.py", """
import os, time
value = os.environb[b"TOKEN"]
for piece in (b"<" + value[:6], value[6:7], value[7:-1], value[-1:] + b">"):
    os.write(1, piece)
    os.write(2, piece)
    time.sleep(0.1)
""")
    result = box.run(["python3", "drip.py"], *FLAGS, env=ENV)
    assert result.stdout == result.stderr == "<***>"


def test_a_reply_that_ends_like_the_start_of_a_secret_is_not_kept_waiting(box):
    process = box.spawn(["berm", "run", *FLAGS, "cat"], env={"TOKEN": "CANARY"}, stdin=PIPE, stdout=PIPE, bufsize=0)
    for reply in (b"100%", b"ends in Q\n", b"ends in C"):
        process.stdin.write(reply)
        assert read_until(process.stdout, reply) == reply
    assert process.communicate(b"ANARY.", 20)[0] == b"***."


def test_other_bytes_are_unchanged(box):
    noise = random.Random(2).randbytes(2 << 20)
    near = SECRET.encode()[:-1]
    assert through(box, noise + SECRET.encode() + noise + near) == noise + b"***" + noise + near


def test_the_terminal_is_masked(box):
    script = 'printenv TOKEN; printenv TOKEN > /dev/tty; printf %s "$TOKEN" | base64 -w 8; echo end'
    with terminals(box) as open_terminal:
        terminal = open_terminal(["berm", "run", *FLAGS, "sh", "-c", script], env={"TOKEN": "CANARY one\nCANARY two"})
        terminal.expect("end")
    assert terminal.transcript.split() == ["***", "***", "***", "end"]


@pytest.mark.parametrize("secret", [SECRET, "CANARY one\nCANARY two"], ids=["one-line", "two-lines"])
def test_berms_own_messages_are_masked(box, secret):
    assert "CANARY" in box.run([f"tool-{secret}"]).stderr
    told = box.run([f"tool-{secret}"], *FLAGS, env={"TOKEN": secret}).stderr
    assert told.startswith("berm: tool-***: command not found\n") and "CANARY" not in told


def test_a_refusal_to_start_is_masked(box):
    assert "CANARY" in box.run("true", "--read", "/missing/CANARY-x").stderr
    result = box.run("true", *FLAGS, "--read", "/missing/CANARY-x", env={"TOKEN": "CANARY-x"})
    assert result.returncode == 125 and "/missing/***" in result.stderr and "CANARY" not in result.stderr


def test_explain_is_masked(box):
    folder = box.mkdir(box.home / "CANARY-x")
    flags = ("--read", folder, "--env", "URL=https://other.test/?key=CANARY-x")
    assert "CANARY" in box.berm("explain", *flags).stdout
    result = box.berm("explain", *FLAGS, *flags, env={"TOKEN": "CANARY-x"}, check=True)
    assert "TOKEN" in result.stdout and "CANARY" not in result.stdout + result.stderr


def test_nothing_stored_or_listed_holds_the_secret(box):
    def stored():
        return b"".join(path.read_bytes() for path in (box.home / ".local/state").rglob("*") if path.is_file())

    for flag, shows in (("--secret", False), ("--env", True)):
        argv = ["berm", "run", flag, "TOKEN", "sh", "-c", "echo ready; cat", f"--key={SECRET}"]
        process = box.spawn(argv, env=ENV, stdin=PIPE, stdout=PIPE)
        read_until(process.stdout, b"ready\n")
        listing = box.berm("runs").stdout
        assert "--key=" in listing
        assert ("CANARY" in listing, b"CANARY" in stored()) == (shows, shows)
        process.communicate(timeout=20)
        assert (b"CANARY" in stored()) == shows
