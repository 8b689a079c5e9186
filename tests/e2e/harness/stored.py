"""A user's whole berm state as readable JSON. To capture what a release stores, in the checkout:

    BERM=path/to/berm tests/host/testhost --root env -C /mnt/checkout PYTHONPATH=tests/e2e:tests/host \\
        python3 -Bm harness.stored > tests/fixtures/stored/VERSION.json
"""
import hashlib
import json
import os
import stat
import subprocess

from workstation import accounts

from .box import Box
from .checks import output
from .faults import sabotaged
from .trees import waiting_id

STATE = ".local/state/berm"
FOLDERS = (STATE, "project", "killed", "granted", "records")


def use_berm(box):
    """Leaves one of everything. Returns the IDs of the runs."""
    for name in ("edit", "gone", "landed", "folder/old"):
        box.write(name, "old\n")
    box.write("berm.yaml", "env: [FLAVOUR]\n")
    output(box.berm("trust"))
    records, granted = box.mkdir(box.home / "records"), box.mkdir(box.home / "granted")
    for _ in range(3):
        output(box.run("if test -e odd; then /bin/date; fi"))
    output(box.berm("baseline", "-o", records / "baseline"))
    box.write("odd", "")
    ids = {"unusual": box.run("if test -e odd; then /bin/date; fi").stderr.split()[-1]}
    ids["landed"] = output(box.run("echo new > landed; mkdir -p ~/.cache/pip; echo cached > ~/.cache/pip/f; "
                                   "echo $BERM_RUN", "--write", granted)).strip()
    ids["held"] = waiting_id(box.run("echo new > edit; rm -r gone folder; mkdir folder; touch folder/new; "
                                     "echo true > .envrc; echo $TOKEN > leak", "--hold", "--secret", "TOKEN",
                                     env={"TOKEN": "CANARY-stored-secret"}))
    output(box.run("echo first > drafted", "--session", "draft"))
    ids["discarded"] = waiting_id(box.run("echo new > discarded", "--hold"))
    output(box.berm("discard", ids["discarded"]))
    box.berm("verify", "--record", records / "verify", "--", "berm", "run")

    box.ws = box.mkdir(box.home / "killed")
    ids["killed"] = waiting_id(box.run("for name in a b c d; do echo new > $name; done", "--hold"))
    moves = [call for call in sabotaged(box, ["apply"]).calls if call.name == "renameat2" and call.text[0] == "+"]
    output(box.berm("undo"))
    ids["killed"] = waiting_id(box.run("for name in a b c d; do echo new > $name; done", "--hold"))
    assert sabotaged(box, ["apply"], moves[2]).struck and len(os.listdir(box.ws)) == 2
    return ids


def describe_entry(path):
    """Bytes are Latin-1 characters, and a file is a list of its lines."""
    mode = path.lstat().st_mode
    entry = {"mode": f"{mode:o}"}
    if stat.S_ISLNK(mode):
        return entry | {"target": os.readlink(path)}
    if stat.S_ISREG(mode):
        entry["lines"] = [line.decode("latin-1") for line in path.read_bytes().splitlines(keepends=True)]
    marks = {name: os.getxattr(path, name).decode("latin-1") for name in os.listxattr(path) if name.startswith("user.")}
    return entry | ({"attributes": marks} if marks else {})


def capture(box):
    ids = use_berm(box)
    paths = [path for name in FOLDERS for path in (box.home / name, *sorted((box.home / name).rglob("*")))]
    return {"ids": ids, "files": {str(path.relative_to(box.home)): describe_entry(path) for path in paths}}


def restore(box, stored):
    """Every file gets a new inode and ctime, so to berm the user has changed it since."""
    box.mkdir((box.home / STATE).parent)
    for name, entry in stored["files"].items():
        path, mode = box.home / name, int(entry["mode"], 8)
        if stat.S_ISLNK(mode):
            box.link(path, entry["target"])
            continue
        if stat.S_ISDIR(mode):
            box.mkdir(path)
        elif stat.S_ISREG(mode):
            path.write_bytes("".join(entry["lines"]).encode("latin-1"))
        else:
            os.mknod(path, mode, 0)
        box.account.own(path)
        path.chmod(stat.S_IMODE(mode))
        for attribute, value in entry.get("attributes", {}).items():
            os.setxattr(path, attribute, value.encode("latin-1"))
    # The name of a workspace's caches depends on when its folder was made.
    born = subprocess.run(["stat", "-c", "%.9W", box.ws], capture_output=True, text=True, check=True).stdout
    key = "{} {}.{} {}".format(box.uid, *map(int, born.split(".")), box.ws)
    caches, = (box.home / STATE).glob("caches/*")
    caches.rename(caches.with_name(hashlib.sha256(key.encode()).hexdigest()[:24]))


if __name__ == "__main__":
    print(json.dumps(capture(Box(accounts.DEV)), indent=1))
