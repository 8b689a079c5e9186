"""Files with another owner or group, which the kernel cannot always copy into a layer."""
import errno
import os

import pytest

from harness.checks import output
from workstation import accounts, layout

STAFF = 50
APPEND = "echo 2 >> src/f"


@pytest.fixture(autouse=True)
def several_ids():
    if not accounts.has_real_root():
        pytest.skip("needs a test host started by root")


@pytest.mark.parametrize("owner, group", [(1000, 0), (1000, STAFF), (0, STAFF)])
def test_root_changes_files_of_any_group(root_box, owner, group):
    file = root_box.write("src/f", "1\n")
    os.chown(root_box.ws, owner, 0)
    for path in file, file.parent:
        os.chown(path, owner, group)
    result = root_box.run(f"{APPEND}; id -G")
    assert (result.stderr, file.read_text(), file.stat().st_gid) == ("", "1\n2\n", group)
    assert not {"0", str(STAFF)} & set(result.stdout.split())


def test_a_workspace_of_another_group_is_named_at_the_start(root_box):
    box = root_box
    ws = box.write("/srv/shared-project/src/f", "1\n").parents[1]
    box.host(f"chown -R 1000:{STAFF} {ws}", check=True)

    def run(*ids):
        return box.host(["setpriv", "--reuid=1000", *ids, layout.BERM, "run", "--", "sh", "-c", APPEND], cwd=ws,
                        env={"HOME": "/nonexistent"})

    result = run("--regid=1000", f"--groups={STAFF}")
    assert result.returncode != 0 and result.stderr.count("has the group") == 1
    assert result.stderr.startswith(f"berm: {ws}/src has the group {STAFF}") and "newgrp" in result.stderr
    assert run(f"--regid={STAFF}", "--groups=1000").stderr == "" and (ws / "src/f").read_text() == "1\n2\n"


@pytest.mark.parametrize("ids, words", [((1000, 0), "has the group 0"), ((0, 1000), "belongs to user 0")])
def test_a_failure_names_the_file_and_a_fix_that_works(user_box, ids, words):
    box = user_box
    file = box.write("src/f", "1\n", 0o664)
    os.chown(file, *ids)
    assert box.run("cat src/f").stderr == ""
    result = box.run(APPEND)
    assert os.strerror(errno.EOVERFLOW) in result.stderr and f"{file} {words}" in result.stderr
    assert f"chown -R 1000:1000 {box.ws}" in result.stderr
    renamed = box.run(["python3", "-c", "import os; os.rename('src', 'lib')"])
    assert f"cannot rename {box.ws}/src: something in it has another owner" in renamed.stderr
    output(box.run(APPEND, "--live"))
    box.account.own_tree(box.ws)
    output(box.run(APPEND))
    assert file.read_text() == "1\n2\n2\n"


def test_someone_elses_workspace_is_read_only_as_on_the_host(user_box):
    box = user_box
    for path in box.write("f", "1\n"), box.ws:
        os.chown(path, 1234, 1234)
    result = box.run("cat f; touch new || echo refused")
    assert (result.returncode, result.stdout) == (0, "1\nrefused\n") and "berm" not in result.stderr
    assert "belongs to user 1234" in output(box.berm("explain"))
