"""`berm scan` tells which triggers hold what a sandbox wrote."""
import shutil

from harness.scanning import Scan


def written_inside(box, path="."):
    return {each["file"] for each in Scan(box, path).having("warn") if "last written inside berm" in each["evidence"]}


def test_triggers_that_a_run_wrote_are_named_until_they_change(box):
    box.write("justfile", "mine:\n")
    box.git_init()
    box.run("mkdir app && echo all: > app/Makefile && echo true > .envrc", check=True)
    assert written_inside(box) == {"app/Makefile"}
    assert written_inside(box, "app") == {"app/Makefile"}

    box.berm("apply", check=True)
    shutil.rmtree(box.home / ".local/state/berm/logs")
    assert written_inside(box) == {"app/Makefile", ".envrc"}

    box.write("app/Makefile", "reviewed:\n")
    assert written_inside(box) == {".envrc"}
