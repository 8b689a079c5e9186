"""Caches: the host's show, writes stay with the workspace, and nothing else comes along."""
import contextlib
import itertools
import json
import os
import random
import shutil
import signal
import subprocess

import pytest

from harness.checks import FIXTURES, output, refused
from harness.trees import SNAPSHOT, small_disk, timeless, tree, waiting_run
from workstation import layout

USUAL = [".npm/_cacache", ".local/share/pnpm/store", ".cache/yarn", ".yarn/berry", ".cache/pip", ".cache/uv",
         ".cargo/registry", ".cargo/git", "go/pkg/mod", ".cache/go-build", ".m2/repository", ".gradle/caches",
         ".cache/ccache"]
PIP = "~/.cache/pip"


def stores(box):
    return sorted((box.home / ".local/state/berm/caches").glob("*"))


def layers(box):
    [store] = stores(box)
    return [path for path in store.iterdir() if path.is_dir()]


@pytest.fixture
def pip(user_box):
    return user_box.write(user_box.home / ".cache/pip/host", "host\n").parent


@pytest.mark.parametrize("flags", [[], ["--live"]])
@pytest.mark.parametrize("on_host", [USUAL, USUAL[::2], []], ids=["all", "some", "none"])
def test_writes_stay_with_the_workspace(box, on_host, flags):
    for cache in on_host:
        box.write(box.home / cache / "sub/f", "host\n")
    each = f"cd; for cache in {' '.join(USUAL)}; do"
    read = f"{each} echo $(cat $cache/sub/f 2>/dev/null); done"
    host = ["host" if cache in on_host else "" for cache in USUAL]
    for word in "one", "two":
        result = box.run(f"{each} mkdir -p $cache/sub; echo {word} >> $cache/sub/f; done", *flags)
        assert (result.returncode, result.stderr) == (0, "")
    assert output(box.run(read, *flags)).splitlines() == [f"{text} one two".strip() for text in host]
    assert output(box.host(read)).splitlines() == host
    assert output(box.run(read, *flags, cwd=box.mkdir(box.home / "other"))).splitlines() == host
    assert len(layers(box)) == 1


def test_a_project_made_anew_at_the_same_path_starts_afresh(user_box, pip):
    output(user_box.run(f"echo poison > {PIP}/host"))
    user_box.ws.rename(user_box.home / "old")
    user_box.mkdir(".")
    assert output(user_box.run(f"cat {PIP}/host")) == "host\n"


def test_what_lies_beside_a_cache_stays_out(box):
    beside = [".cargo/credentials.toml", ".m2/settings-security.xml", ".npm/_logs/debug.log", ".cache/other/f",
              ".cache/ccache/ccache.conf", "go/src/private.go"]
    for name in beside + [f"{cache}/f" for cache in USUAL]:
        box.write(box.home / name, "CANARY" if name in beside else "")
    output(box.run(f"echo new > {PIP}/g"))  # with a kept layer the stack is another
    box.denied(f"cd; cat {' '.join(beside)} .cache/pip/../../.ssh/id_ed25519; grep -Rs CANARY .c* .m2 .npm go")


def test_a_kept_layer_cannot_lead_elsewhere_in_home(user_box):
    box = user_box
    marked = "import os; os.setxattr('.cache/pip/d', 'user.overlay.redirect', b'/.ssh')"
    output(box.run(f'cd; mkdir -p .cache/pip/d; ln -s ~/.ssh .cache/uv; python3 -c "{marked}"'))
    for cache in "pip", "uv":
        box.write(box.home / ".cache" / cache / "f", "host\n")
    result = box.denied("cd; cat .cache/*/f .cache/pip/d/id_ed25519 .cache/uv/id_ed25519 .ssh/id_ed25519")
    assert result.stdout == "host\nhost\n"


def test_a_link_made_in_an_earlier_grant_leads_no_cache_elsewhere(user_box):
    box = user_box
    box.write(box.home / "notes/f", "CANARY")
    box.link(box.home / ".cache/pip", box.write(box.home / "moved/f", "mine\n").parent)
    box.host("sleep 0.02")  # file times are coarse
    output(box.run("ln -s ~/notes ~/.cache/uv", "--write", box.home / ".cache"))
    result = box.denied("cat ~/.cache/pip/f ~/.cache/uv/f", cwd=box.mkdir(box.home / "other"))
    assert result.stdout == "mine\n" and "could have made the link" in result.stderr
    output(box.run("true", "--read", box.home / ".cache/pip"))
    refused(box, "--read", box.home / ".cache/uv", says="could have made it")
    path = {"PATH": f"{box.env['PATH']}:{box.home}/.cache/pip:{box.home}/.cache/uv"}
    assert box.denied("cat ~/moved/f ~/notes/f", env=path).stdout == "mine\n"


def test_a_cache_by_policy_comes_without_its_credentials(box):
    for name in "credentials.toml", "my.pem", "private/f":
        box.write(box.home / ".cargo" / name, "CANARY")
    box.write(box.home / ".cargo/config.toml", '[registry]\ntoken = "CANARY"\n[net]\nretry = 7\n')
    box.write(box.home / ".cargo/data", "host\n")
    box.write(box.home / ".config/berm/berm.yaml", "cache: [~/.cargo, ~/.absent]\nhide: [~/.cargo/private]\n")
    output(box.run("echo 1 >> ~/.cargo/data; echo 2 > ~/.absent/f"))
    result = box.denied("cd; cat .cargo/data .absent/f .cargo/config.toml; grep -r CANARY .cargo")
    assert result.stdout.startswith("host\n1\n2\n") and "retry = 7" in result.stdout
    assert not (box.home / ".absent").exists()


def test_a_project_cannot_name_a_cache_and_nobody_a_whole_home(user_box):
    box = user_box
    box.write(box.home / "notes/f", "CANARY")
    for path in box.home, box.home / ".ssh", "/", box.home / ".local/state/berm/live":
        refused(box, "--cache", path, says="cannot be a cache")
    box.denied("cat ~/notes/f", env={"CCACHE_DIR": box.home})
    box.link(box.home / ".cache/pip", box.link("planted", box.home / "notes"))
    assert "could have made the link" in box.denied(f"cat {PIP}/f").stderr
    box.write("berm.yaml", "cache: [~/notes]\n")
    box.denied("cat ~/notes/f")


@pytest.mark.parametrize("variable, part", [
    ("npm_config_cache", "_cacache"), ("PIP_CACHE_DIR", ""), ("XDG_CACHE_HOME", "uv"), ("CARGO_HOME", "registry"),
    ("GOPATH", "pkg/mod"), ("GRADLE_USER_HOME", "caches")])
def test_the_tools_variables_are_honoured(box, variable, part):
    for folder in f"/srv/{variable}:{box.uid}, x".replace(":", ":" * (variable != "GOPATH")), box.home / "elsewhere":
        cache = box.write(f"{folder}/{part}/f", "host\n").parent
        env = {variable: folder}
        output(box.run(f'echo 1 >> "${variable}/{part}/f" && touch "${variable}/beside"', env=env))
        assert output(box.run(f'cat "${variable}/{part}/f"', env=env)) == "host\n1\n"
        assert os.listdir(cache) == ["f"] and (cache / "f").read_text() == "host\n"


def test_a_linked_cache_and_one_on_another_disk_work(user_box, pip):
    box = user_box
    with small_disk(box, box.home / "disk") as disk:
        box.write(disk / "npm/_cacache/f", "linked\n")
        box.link(box.home / ".npm", disk / "npm")
        output(box.run(f"echo 1 | tee -a ~/.npm/_cacache/f {PIP}/host"))
        result = box.run(f"cat ~/.npm/_cacache/f {PIP}/host")
        assert (result.stdout, result.stderr) == ("linked\n1\nhost\n1\n", "")


def test_a_grant_or_hide_has_the_say(user_box, pip):
    assert user_box.run(f"cat {PIP}/host", "--hide", pip.parent).stdout == ""
    output(user_box.run(f"echo 1 >> {PIP}/host", "--write", pip))
    assert (pip / "host").read_text() == "host\n1\n" and not stores(user_box)


def test_a_cache_of_another_owner_is_left_out_and_named_once(user_box, root_box, pip):
    os.chown(pip, 0, 0)
    first, second = (user_box.run(f"mkdir -p {PIP}; echo 1 >> {PIP}/host; cat {PIP}/host") for _ in range(2))
    assert f"the cache {pip} is not used" in first.stderr and "chown -R" in first.stderr
    assert (second.stdout, second.stderr) == ("1\n1\n", "")


@pytest.mark.parametrize("phase", ["plan", "validate"])
def test_plan_and_validate_read_caches_and_keep_nothing(user_box, pip, phase):
    output(user_box.run(f"echo 1 >> {PIP}/host"))
    script = f"echo 2 >> {PIP}/host; mkdir -p ~/.cache/uv; echo 3 >> ~/.cache/uv/f; cat {PIP}/host ~/.cache/uv/f"
    for _ in range(2):
        assert output(user_box.run(script, "--phase", phase)) == "host\n1\n2\n3\n"


def test_overlapping_runs_add_up(user_box, pip):
    box = user_box
    running = []
    for n in range(12):  # each holds the layers before it, which is more than a run can show
        running.append(waiting_run(box, f"mkdir -p {PIP}/d; touch {PIP}/d/long{n}").__enter__())
        output(box.run(f"mkdir -p {PIP}/d; touch {PIP}/d/short{n}"))
        assert n > 5 or f"short{n}" in output(box.run(f"ls {PIP}/d"))
    assert len(layers(box)) == 9
    assert [finish().stderr for finish in running] == [""] * 12
    assert len(output(box.run(f"ls {PIP}/d")).split()) == 24 and len(layers(box)) == 1


def test_an_older_folder_in_a_cache_is_renamed(box):
    box.write(box.home / "go/pkg/mod/a/sub/f", "host\n")
    output(box.run("cd ~/go/pkg/mod; echo kept > a/sub/g; chmod -R a-w a"))
    output(box.run(["python3", "-c", f"import os; os.chdir('{box.home}/go/pkg/mod'); os.rename('a', 'b')"]))
    assert output(box.run("cd ~/go/pkg/mod; ls; cat b/sub/*; stat -c %a b/sub")) == "b\nhost\nkept\n555\n"


def random_edits(chance):
    def path():
        return "/".join(chance.choices("abc", k=chance.randint(1, 3)))
    forms = ["mkdir -p {0}", "mkdir -p {0}", "echo {2} >> {0}", "rm -rf {0}", "rm -rf {0}; mkdir {0}",
             "rm -rf {0}; echo {2} > {0}", "mv -T {0} {1}", "chmod 750 {0}", "ln -sT none {0}"]
    return "; ".join(chance.choice(forms).format(path(), path(), chance.random()) for _ in range(12))


@pytest.mark.parametrize("seed", range(3))
def test_merged_layers_equal_the_same_edits_made_natively(user_box, pip, seed):
    box, chance = user_box, random.Random(seed)
    start = f"{random_edits(chance)}; {random_edits(chance)}"
    twin = box.write(box.home / "twin/host", "host\n").parent
    for folder in pip, twin:
        box.host(start, cwd=folder)
    for _ in range(12):
        edits = random_edits(chance)
        box.host(edits, cwd=twin)
        box.run(f"cd {PIP}; {edits}")
    inside = json.loads(output(box.run(f"cd {PIP}; {SNAPSHOT}", "--read", FIXTURES)))
    assert timeless(inside) == timeless(tree(box, cwd=twin))


def test_a_kill_during_the_merge_leaves_the_runs_writes_whole_or_absent(user_box, pip):
    box = user_box
    look = f"cd {PIP}; grep -r . | sort"
    outcomes = set()
    for call, nth in itertools.product(["renameat", "renameat2", "unlinkat"], range(1, 8)):
        for store in stores(box):
            shutil.rmtree(store)
        old = output(box.run(f"cd {PIP}; mkdir d e; echo 1 | tee d/f d/g e/f >/dev/null; {look}"))
        edit = f"cd {PIP}; echo 2 | tee d/f d/h >/dev/null; find host d/g e -delete; echo 2 > e; {look}"
        kill = f"inject={call}:signal=KILL:when={nth}"
        new = box.host(["strace", "-o", "/dev/null", "-e", f"trace={call}", "-e", kill,
                        layout.BERM, "run", "--", "sh", "-c", edit]).stdout
        seen = output(box.run(look))
        assert seen in (old, new), f"{call} {nth}"
        outcomes.add((seen == new, len(layers(box))))
    assert outcomes == {(False, 1), (True, 2), (True, 1)}


def test_a_killed_berm_or_a_limit_keeps_nothing(user_box, pip):
    box = user_box
    with waiting_run(box, f"echo half > {PIP}/host") as finish:
        finish.process.send_signal(signal.SIGKILL)
        finish()
    result = box.run(f"head -c 8M /dev/urandom > {PIP}/host; sleep 30", "--disk", "1M")
    assert result.returncode == 137 and f"{pip}/host" in result.stderr
    assert output(box.run(f"cat {PIP}/host")) == "host\n"


def test_gc_shows_and_bounds_caches(user_box):
    box = user_box
    projects = [box.mkdir(box.home / name) for name in ("used", "idle", "gone")]
    for project in projects:
        output(box.run(f"mkdir -p {PIP}/d; head -c 1M /dev/urandom > {PIP}/d/f; chmod 0 {PIP}/d", cwd=project))
    projects.pop().rmdir()
    subprocess.run(["touch", "-d", "yesterday", *stores(box)], check=True)
    output(box.run("true", cwd=projects[0]))

    def gc(*flags):
        lines = [line.split() for line in output(box.berm("gc", *flags, cwd=box.home)).splitlines()]
        return {os.path.basename(words[5]): words[0] for words in lines if words[1] == "caches" and words[2] == "1.0"}

    assert gc("--dry-run", "--cache-size", "1k") == dict.fromkeys(["used", "idle", "gone"], "remove")
    assert gc() == {"used": "keep", "idle": "keep", "gone": "removed"}
    box.write(box.home / ".config/berm/berm.yaml", "cache-size: 1.5M\n")
    assert gc() == {"used": "keep", "idle": "removed"}
    with waiting_run(box, "true", "--workspace", projects[0]) as finish:
        assert gc("--all") == {"used": "keep"}
        finish()
    assert gc("--all") == {"used": "removed"} and not stores(box)


def test_a_state_folder_unfit_for_layers_is_named(user_box, pip):
    box = user_box
    state = box.mkdir(box.home / "state")
    subprocess.run(["mount", "-t", "ramfs", "ramfs", state], check=True)
    try:
        box.account.own(state)
        result = box.run(f"mkdir -p {PIP} && ls {PIP}", "--live", env={"XDG_STATE_HOME": state})
    finally:
        subprocess.run(["umount", "--lazy", state], check=True)
    assert (result.returncode, result.stdout) == (0, "") and "caches are neither used nor kept" in result.stderr


def test_a_host_cache_that_cannot_lie_below_an_overlay_is_named(user_box, root_box):
    """The kernel stacks no third overlay on two."""
    box = user_box
    with contextlib.ExitStack() as mounts:
        lower = box.write(box.home / "lower/pip/host", "host\n").parents[1]
        for point in box.mkdir(box.home / "middle"), box.mkdir(box.home / ".cache"):
            options = f"lowerdir={lower}:{box.mkdir(box.home / 'empty')}"
            subprocess.run(["mount", "-t", "overlay", "-o", options, "overlay", point], check=True)
            mounts.callback(subprocess.run, ["umount", "--lazy", point], check=True)
            lower = point
        results = [box.run(f"echo 1 >> {PIP}/host; cat {PIP}/host") for _ in range(2)]
    assert results[1].stdout == "1\n1\n" and f"the host's caches in {lower} are not used" in results[1].stderr


def test_kept_layers_work_when_the_state_folder_is_home_by_another_name(user_box, pip):
    box = user_box
    alias = box.mkdir("/srv/state-alias")
    subprocess.run(["mount", "--bind", box.mkdir(box.home / "state"), alias], check=True)
    try:
        results = [box.run(f"echo 1 >> {PIP}/host; cat {PIP}/host", env={"XDG_STATE_HOME": alias}) for _ in range(2)]
    finally:
        subprocess.run(["umount", "--lazy", alias], check=True)
    assert (results[1].stdout, results[1].stderr) == ("host\n1\n1\n", "")


@pytest.mark.parametrize("record", [b"", b"berm info 2\nlater"])
def test_a_store_that_cannot_be_read_is_not_shown_and_is_started_afresh(user_box, pip, record):
    output(user_box.run(f"echo 1 >> {PIP}/host"))
    (stores(user_box)[0] / "info").write_bytes(record)
    output(user_box.run(f"echo 2 >> {PIP}/host"))
    assert output(user_box.run(f"cat {PIP}/host")) == "host\n2\n"
