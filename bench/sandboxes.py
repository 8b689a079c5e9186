"""The command lines under comparison."""
import contextlib
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

HOST = "other.test"
PACKAGES = Path("/mnt/checkout/build/sandboxes/node_modules")
PODMAN = "podman --runtime runc --storage-driver vfs --cgroup-manager cgroupfs --events-backend none".split()


class Unavailable(Exception):
    """A peer is missing, or cannot start here."""


def output(argv: list[str]) -> str:
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
    except FileNotFoundError:
        raise Unavailable("not installed") from None
    if done.returncode != 0:
        raise Unavailable(f"failed: {(done.stderr.strip().splitlines() or ['no message'])[-1][:60]}")
    return done.stdout


def berm(*command: str) -> list[str]:
    return ["berm", "run", "--", *command]


def bwrap(workspace: Path, *command: str) -> list[str]:
    system = "--unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp".split()
    return ["bwrap", *system, "--bind", str(workspace), str(workspace), *command]


def srt(*command: str) -> list[str]:
    rules = {"network": {"allowedDomains": [HOST], "deniedDomains": []},
             "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}
    settings = Path.home() / "srt.json"
    settings.write_text(json.dumps(rules))
    return [str(PACKAGES / ".bin/srt"), "--settings", str(settings), "--", *command]


def codex(*command: str) -> list[str]:
    """Its own binary, since npm's wrapper would add the start of Node."""
    programs = [path for path in PACKAGES.glob("@openai/codex-*/vendor/**/codex") if path.is_file()]
    return [str(programs[0] if programs else "codex"), "sandbox", "-c", "sandbox_mode=workspace-write", "--", *command]


@contextlib.contextmanager
def in_memory(folder: str) -> Iterator[None]:
    subprocess.run(["mount", "-t", "tmpfs", "bench", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def podman(workspace: Path) -> Iterator[list[str]]:
    """The machine's own /usr stands in for an image. On the test host, only root can start it."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as root, in_memory("/var/lib"):
        for link in Path("/").iterdir():
            if link.is_symlink():
                Path(root, link.name).symlink_to(link.readlink())
        yield [*PODMAN, "run", "--rm", "-i", "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024",
               "-v", "/usr:/usr:ro", "-v", "/etc/alternatives:/etc/alternatives:ro", "-v", f"{workspace}:{workspace}",
               "-w", str(workspace), "--rootfs", root]
