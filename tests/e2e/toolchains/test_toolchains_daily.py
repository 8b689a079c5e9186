"""Toolchains under home, and a dev server."""
import contextlib
import socket
import threading

import pytest

from harness.checks import output

PORT = 5173


@pytest.mark.parametrize("on_path, program, needs", [
    (".cargo/bin", "cargo", ".rustup/toolchains/stable/bin/cargo"),
    (".pyenv/shims", "python", ".pyenv/versions/3.12.1/bin/python"),
    (".nvm/versions/node/v20/bin", "npm", ".nvm/versions/node/v20/lib/node_modules/npm/cli"),
    ("miniconda3/condabin", "conda", "miniconda3/bin/python"),
    ("miniconda3/condabin", "conda", "miniconda3/lib/python3/conda"),
])
def test_a_version_managers_layout(user_box, on_path, program, needs):
    box = user_box
    box.write(box.home / on_path / program, f"#!/bin/sh\nexec ~/{needs}\n", 0o755)
    box.mkdir((box.home / on_path).parent / "bin")
    box.write(box.home / needs, "#!/bin/sh\necho found\n", 0o755)
    box.env["PATH"] = f"{box.home / on_path}:{box.env['PATH']}"
    assert output(box.run([program])) == "found\n"


def test_a_browser_that_keeps_reconnecting_does_not_stall_the_start(user_box):
    done = threading.Event()

    def reconnect():
        while not done.wait(0.0002):
            with contextlib.suppress(OSError):
                socket.create_connection(("127.0.0.1", PORT), timeout=1).close()

    browser = threading.Thread(target=reconnect)
    browser.start()
    try:
        for _ in range(20):
            assert output(user_box.run(["echo", "started"], "--publish", str(PORT), timeout=20)) == "started\n"
    finally:
        done.set()
        browser.join()
