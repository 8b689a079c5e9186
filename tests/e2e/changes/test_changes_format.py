"""Version 1 of a stored change set, written out here, must open in every later release."""
import os
import struct
import time

from harness.checks import output
from harness.trees import waiting_id

ID = "0123abcd"


def record(name, *fields):
    return f"berm {name} 1\n".encode() + b"".join(os.fsencode(str(field)) + b"\0" for field in fields)


def store_set(box, name, kind, since):
    folder = box.home / ".local/state/berm/changes" / name
    box.mkdir(folder / "0/files")
    box.write(folder / "info", record("info", kind, ID, box.ws, "make", "", time.time_ns(), since, 0, 0, "", "",
                                      1, box.ws, 0, 0, 0))
    return folder


def test_a_waiting_set_opens(user_box):
    box = user_box
    box.write("gone", "old\n")
    folder = store_set(box, ID, 0, time.time_ns())
    box.write(folder / "0/files/new", "new\n")
    box.host(["mknod", folder / "0/files/gone", "c", "0", "0"], check=True)
    box.write(folder / "holds", record("holds", box.ws / "new", "a stored reason", 0, 0))
    patch = output(box.berm("diff", ID))
    assert "# held: new: a stored reason" in patch and "-old" in patch
    output(box.berm("apply", ID))
    assert os.listdir(box.ws) == ["new"]


def test_the_records_beside_a_set_open(user_box):
    box = user_box
    logged = waiting_id(box.run("touch other", "--hold"))
    folder = store_set(box, ID, 0, time.time_ns())
    for name in ("added", "edited"):
        box.write(folder / "0/files" / name, "new\n")
    box.write(folder / "edits", record("edits", box.ws / "edited"))
    box.write(folder / "last-run", record("last-run") + logged.encode())
    assert "deleted on the host" in box.berm("apply", ID).stderr and os.listdir(box.ws) == ["added"]
    assert '"path":"added"' in output(box.berm("log", "--json", logged))


def test_an_interrupted_landing_opens(user_box):
    box = user_box
    store_set(box, ID, 0, time.time_ns())
    back = store_set(box, f"{ID}.1", 2, 0)
    header = b"berm journal 1\nw"
    add = struct.pack("<4B2H2IQ5q", 0, 0, 1, 0, 0, 3, 0, 0o100644, 0, 0, 0, 0, 0, 0) + b"new" + struct.pack("<H", 3)
    box.write(back / "journal", header + add)
    box.write(back / f"0/slots/+{len(header)}", "new\n")
    box.link(box.home / f".local/state/berm/landing/{ID}.1", ID)
    assert output(box.run("cat new")) == "new\n"
    output(box.berm("undo", ID))
    assert os.listdir(box.ws) == []


def test_a_damaged_set_is_named_and_kept(user_box):
    box = user_box
    folder = store_set(box, ID, 0, 0)
    work = box.write(folder / "0/files/work", "work\n")
    whole = (folder / "info").read_bytes()
    box.run("touch other", "--hold")
    for damaged in (whole[:-9], whole.replace(b" 1\n", b" 9\n"), b"", whole.replace(b"\x001\x00/", b"\x0099999\x00/")):
        box.write(folder / "info", damaged)
        result = box.berm("diff")
        assert "other" in output(result) and str(folder) in result.stderr
        assert "damaged" in output(box.berm("gc", "--all")) and work.exists()
