"""berm runs, log, report and init --from."""
import hashlib
import html.parser
import json
import re

from harness.audit import job, last_run, learn, state
from harness.checks import output, paused

HOSTILE = "</style></title></svg><script>alert(1)</script><img src=x onerror=\"alert('2')\">\x1b[2J\n\u202e\udcff"
PAGE_TAGS = set("html meta title style header section footer h1 h2 h3 p code bdi dl dt dd div span i table tr td "
                "details summary svg path text".split())


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def report(box, *arguments):
    output(box.berm("report", *arguments, "-o", "report.html"))
    return (box.ws / "report.html").read_text()


def write_log(box, run, some_events):
    last = ""
    with box.write(state(box) / "logs" / run, "").open("w") as log:
        for event in some_events:
            line = json.dumps({"time": "2026-01-01T00:00:00.000Z", **event}, separators=(",", ":"))[:-1]
            last = hashlib.sha256((last + line).encode()).hexdigest()
            log.write(f'{line},"hash":"{last}"}}\n')


def test_runs_lists_how_each_run_stands(user_box):
    user_box.run("exit 3")
    user_box.run("kill $$")
    with paused(user_box, "true"):
        states = [re.split("  +", line)[2] for line in output(user_box.berm("runs")).splitlines()]
    assert states == ["exit 3", "exit 143", "running"]


def test_log_takes_this_workspaces_latest_run_or_an_id(user_box):
    assert "nothing has been run" in user_box.berm("log").stderr
    user_box.run(["echo", "first"])
    first = last_run(user_box)
    user_box.run(["echo", "second"])
    user_box.run(["echo", "elsewhere"], cwd=user_box.mkdir("../other"))
    assert "echo second" in output(user_box.berm("log"))
    assert "echo elsewhere" in output(user_box.berm("log", "--workspace", "../other"))
    assert "echo first" in output(user_box.berm("log", first[:6], cwd="/"))
    for arguments, says in ((["zz"], "no run has the ID"), (["../x"], "no run"), (["--jsno"], "did you mean --json")):
        result = user_box.berm("log", *arguments)
        assert result.returncode == 125 and says in result.stderr


def test_text_from_the_command_stays_text(user_box):
    script = 'cp /bin/true "/tmp/$1"; touch "$1"; test -e new && "/tmp/$1" "$2"; exit 0'
    argv = ["sh", "-c", script, "sh", HOSTILE.replace("/", ""), HOSTILE]
    for _ in range(3):
        user_box.run(argv, check=True)
    user_box.write("new", "")
    printed = user_box.run(argv, check=True, text=False).stderr
    for command in ("log", "log --json", "log --follow", "runs", "runs --json", "review", "review --json", "baseline",
                    f"init --from {last_run(user_box)}"):
        shown = user_box.berm(*command.split(), text=False).stdout
        assert b"alert(1)" in shown, command
        printed += shown
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", printed.decode())

    page = Page(report(user_box))
    assert page.tags <= PAGE_TAGS and not {"src", "href", "onerror"} & page.attributes
    assert "<script>alert(1)</script>" in page.text and "\u202e" not in page.text


def test_the_report_leads_with_the_verdict_and_has_every_part(user_box):
    learn(user_box, "ls > /dev/null")
    job(user_box, "curl -s http://other.test/bytes/3000 > out; curl -s http://10.1.2.3/; touch /tmp/left")
    source = report(user_box, last_run(user_box))
    text = Page(source).text
    order = ["anomalies, 1 destination blocked", "new program: /usr/bin/curl", "Process timeline", "Destinations",
             "10.1.2.3:80", "received 3.0 KB", "/tmp/left", "Memory and disk", "usual peak", "chain is unbroken"]
    assert re.search(".*".join(map(re.escape, order)), text, re.DOTALL), text
    assert source.count("<svg") == 2 and "default-src 'none'" in source


def test_the_report_replaces_a_planted_link(user_box):
    target = user_box.write(user_box.home / "precious", "mine")
    user_box.run("true")
    user_box.link("report.html", target)
    assert report(user_box).startswith("<!doctype html>") and target.read_text() == "mine"


def test_a_long_log_is_read_in_bounded_memory_and_keeps_its_counts(user_box):
    count = 150_000
    programs = ({"type": "exec", "pid": 3 + n, "ppid": 2, "path": f"/tmp/p{n % 9000}", "argv": ["p", str(n) * 20]}
                for n in range(count))
    shell = {"type": "exec", "pid": 2, "ppid": 1, "path": "/bin/sh", "argv": ["sh"]}
    write_log(user_box, "long", [{"type": "start"}, shell, *programs, {"type": "exit"}])
    assert output(user_box.host("ulimit -v 20000; berm log long --json | wc -l")).strip() == str(count + 3)
    tree = output(user_box.host("ulimit -v 20000; berm log long")).split(f"Programs ({count + 1})\n")[1]
    firsts = [line.split()[0] for line in tree.splitlines()]
    assert sum(int(word[:-1]) if word.endswith("x") else 1 for word in firsts) == count + 1


def test_init_from_proposes_a_policy_that_lets_that_run_through_and_no_more(user_box):
    written, read = user_box.mkdir("../written"), user_box.mkdir("../read")
    user_box.host("sleep 0.02")  # file times are coarse
    script = f"""set -e; mkdir -p dist; date > {written}/x; ls {read}
        curl -sf http://registry.test/ > dist/a; curl -sf http://localhost:5432/ > dist/b
        curl -s http://10.1.2.3/ || :"""
    job(user_box, script, "--write", written, "--write", read, "--allow-private", "localhost:5432",
        "--allow-private", "intranet.test:8080", "--secret", "TOKEN", env={"TOKEN": "CANARY-1"}, check=True)
    proposal = output(user_box.berm("init", "--from", last_run(user_box)))
    assert proposal == (user_box.ws / "berm.yaml").read_text()
    for part in ('read:\n  - "~/read"\n', 'write:\n  - "~/written"\n', 'allow:\n  - "registry.test:80"\n\n',
                 'allow-private:\n  - "localhost:5432"\n\n', 'outputs:\n  - "dist"\n', "\nmemory: ", "\ntimeout: ",
                 'secret:\n  - "TOKEN"\n', "#   blocked in that run too: 10.1.2.3:80"):
        assert part in proposal

    user_box.env["TOKEN"] = "CANARY-1"
    assert job(user_box, script).returncode != 0, "the command had a say in it, so it is not trusted yet"
    output(user_box.berm("trust"))
    job(user_box, script, check=True)
    for beyond in ("curl -sf http://other.test/", "curl -sf http://registry.test:8080/", f"touch {read}/x"):
        assert user_box.run(beyond).returncode not in (0, 125)


def test_init_from_keeps_the_gate_and_caches_and_fits_a_name_with_brackets(user_box):
    user_box.run("touch '[id].js'", "--gate", "strict", "--cache", user_box.home / ".cache/tool", check=True)
    proposal = output(user_box.berm("init", "--from", last_run(user_box)))
    assert 'gate: "strict"' in proposal and 'cache:\n  - "~/.cache/tool"' in proposal
    output(user_box.berm("trust"))
    stderr = user_box.run("date > '[id].js'; date > other.js").stderr
    assert "1 write outside the policy's outputs, such as other.js" in stderr


def test_init_from_leaves_an_existing_policy_alone(user_box):
    user_box.write("berm.yaml", "# mine\n")
    user_box.run("true")
    assert 'net: "off"' in output(user_box.berm("init", "--from", last_run(user_box)))
    assert (user_box.ws / "berm.yaml").read_text() == "# mine\n"


def test_init_from_a_run_that_reached_only_a_private_service(user_box):
    fetch = "curl -sf http://intranet.test/"
    user_box.run(fetch, "--allow-private", "10.0.0.0/8", check=True)
    output(user_box.berm("init", "--from", last_run(user_box)))
    output(user_box.berm("trust"))
    user_box.run(fetch, check=True)
    for beyond in ("curl -sf http://registry.test/", "curl -sf http://intranet.test:8080/"):
        assert user_box.run(beyond).returncode not in (0, 125)


def test_the_summary_follows_held_changes_and_groups_the_rest(user_box):
    user_box.mkdir("lib")
    script = "mkdir -p ~/.cache/a; for i in $(seq 300); do : > lib/$i > ~/.cache/a/$i; done; date > .envrc > ~/.profile"
    user_box.run(script, check=True)
    summary = output(user_box.berm("log"))
    assert re.search(r"lib/\.\.\. +added, landed, 297 files", summary) and f"{user_box.home}/.profile" in summary
    assert re.search(r"\.envrc +added, held, ", summary) and "300 landed, 1 held" in summary
    output(user_box.berm("discard"))
    summary = output(user_box.berm("log"))
    assert re.search(r"\.envrc +added, discarded", summary) and "300 landed, 0 held" in summary
