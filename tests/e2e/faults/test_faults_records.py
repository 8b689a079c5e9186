"""What berm keeps in its state folder: that it is there when needed, and goes when it is not."""
import errno
import os
import time

from harness.checks import output
from harness.faults import SECRET, each_case, sabotaged
from harness.stored import STATE
from harness.trees import waiting_id


def test_a_secret_in_a_name_is_not_recorded(user_box):
    box = user_box
    box.env["TOKEN"] = SECRET
    script = "mkdir $TOKEN; echo inside > $TOKEN/.envrc; echo inside > $TOKEN.txt; echo plain > plain"
    output(box.run(script, "--secret", "TOKEN", "--session", "work"))
    output(box.run("touch later", "--session", "work"))
    records = [path for path in (box.home / STATE).glob("changes/*/*") if path.is_file()]
    assert "holds" in [path.name for path in records]
    assert not [path for path in records if SECRET.encode() in path.read_bytes()]
    patch = output(box.berm("diff", "work"))
    assert patch.count("held for a granted secret") == 2 and "+inside" not in patch and "+plain" in patch


def test_gc_forgets_a_grant_a_month_after_its_folder_went(user_box):
    box = user_box
    folders = {name: box.mkdir(box.home / name) for name in ("stays", "goes", "returns")}
    for folder in folders.values():
        output(box.run("true", "--write", folder))

    def remembered_a_month_later():
        for path in (box.home / STATE).glob("grants/*/*"):
            os.utime(path, (0, time.time() - 31 * 24 * 3600))
        output(box.berm("gc"))
        return {path.read_text().split("/")[-1] for path in (box.home / STATE).glob("grants/*/granted")}

    folders["goes"].rmdir()
    folders["returns"].rmdir()
    assert remembered_a_month_later() == {"stays", "goes", "returns"}
    box.mkdir(folders["returns"])
    assert remembered_a_month_later() == {"stays", "returns"}
    assert len(os.listdir(box.home / STATE / "grants")) == 2


def test_a_folder_outlasts_a_replacement_that_was_overtaken(user_box):
    """The kill comes between its two moves, and a tool of the user's then makes the folder again."""
    box = user_box
    box.write("folder/mine", "mine\n")

    def held():
        return waiting_id(box.run("rm -r folder; mkdir folder; touch folder/new", "--hold"))

    run = held()
    calls = sabotaged(box, ["apply", run]).calls
    arrival, = [call for call in calls if call.name == "renameat2" and call.text[0] == "+"]
    output(box.berm("undo", run))
    run = held()
    assert sabotaged(box, ["apply", run], arrival).struck and not os.listdir(box.ws)
    box.mkdir("folder")
    assert "finished the interrupted apply" in box.run("true").stderr
    output(box.berm("undo", run))
    assert (box.ws / "folder/mine").read_text() == "mine\n"


def test_all_that_recovery_needs_is_synced_before_a_file_is_replaced(user_box):
    box = user_box
    box.write("file", "old\n")
    run = waiting_id(box.run("echo new > file", "--hold"))
    calls = sabotaged(box, ["apply"]).calls
    calls = calls[:[call.name for call in calls].index("linkat")]
    opened = [next(call.text for call in reversed(calls[:i]) if call.name.startswith("open"))
              for i, call in enumerate(calls) if call.name == "fdatasync"]
    assert opened[0].startswith("+") and {os.path.relpath(path, box.home / STATE) for path in opened[1:]} == {
        f"changes/{run}.1/journal", f"changes/{run}.1/info", f"changes/{run}.1", f"changes/{run}/info", "changes",
        "landing"}


def test_a_listing_that_fails_is_not_an_empty_one(user_box):
    box = user_box
    run = waiting_id(box.run("mkdir folder; echo work > folder/file", "--hold"))
    listings = [call for call in sabotaged(box, ["gc"]).calls if call.name == "getdents64"]
    assert listings

    def attempt(call):
        sabotaged(box, ["gc"], call, f"fail={errno.EIO}")
        assert "+work" in output(box.berm("diff", run))

    each_case(listings, attempt)
