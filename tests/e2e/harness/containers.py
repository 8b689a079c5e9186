"""Real Podman containers on the test host, from a folder that holds only busybox."""
import json
import shutil
import subprocess
from pathlib import Path

from workstation import layout

ENGINE = ["podman", "--runtime", "runc", "--storage-driver", "vfs", "--cgroup-manager", "cgroupfs",
          "--events-backend", "none"]
LIMITS = ["--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024"]
FORWARDING = Path("/proc/sys/net/ipv4/ip_forward")


class Podman:
    """`close` takes away the engine's storage, bridge and firewall rules."""

    def __init__(self, root_box):
        self.box = root_box
        self.rootfs = root_box.mkdir(root_box.home / "rootfs/bin").parent
        shutil.copy(shutil.which("busybox"), self.rootfs / "bin/sh")
        self._forwarding = FORWARDING.read_text()
        subprocess.run(["mount", "-t", "tmpfs", "containers", "/var/lib"], check=True)

    def command(self, flags, argv, action=("run", "--rm"), overlay=False):
        """With `overlay`, the container's files are on overlayfs, as an image's are."""
        rootfs = f"{self.rootfs}:O" if overlay else str(self.rootfs)
        return [*ENGINE, *action, *LIMITS, *map(str, flags), "--rootfs", rootfs, *argv]

    def launcher(self, flags):
        """For `berm verify --`."""
        return self.command([*flags, "-v", "{}:/probe:ro"], ["/probe"])

    def run(self, flags, argv, **options):
        """berm is at /berm."""
        return self.box.host(self.command([*flags, "-v", f"{layout.BERM}:/berm:ro"], argv), **options)

    def inspect(self, flags):
        """The text of `podman inspect` for such a container."""
        made = self.box.host(self.command(flags, ["/bin/sh"], action=["create"]), check=True).stdout.strip()
        text = self.box.host([*ENGINE, "inspect", made], check=True).stdout
        self.box.host([*ENGINE, "rm", made], check=True)
        assert json.loads(text)
        return text

    def close(self):
        subprocess.run("ip link delete cni-podman0; ip link delete podman0;"
                       "for table in filter nat; do iptables -t $table -F; iptables -t $table -X; done;"
                       "umount --lazy /var/lib /run/netns; rm -rf /run/containers /run/libpod /run/netns",
                       shell=True, stderr=subprocess.DEVNULL)
        FORWARDING.write_text(self._forwarding)
