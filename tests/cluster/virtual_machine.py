"""A virtual machine that runs one script as its first process, on this machine's own files and installed kernel.

QEMU emulates the processor, so this needs no KVM. The machine has no network device.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.support import ENVIRONMENT, run

PROGRAMS = {"qemu-system-x86_64": "qemu-system-x86", "busybox": "busybox", "modprobe": "kmod"}
KERNEL_PACKAGE = "linux-image-amd64"
# Where the script finds the one folder that it may change. Unlike /tmp or /mnt, /dev cannot be hiding the checkout.
EXCHANGE = "/dev/exchange"
_PATIENCE_SECONDS = 1800
_START = f"""#!/bin/busybox sh
set -e
/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done
mount -t 9p -o trans=virtio,msize=512000,ro,cache=loose root /root
mount -t proc proc /root/proc
mount -t sysfs sysfs /root/sys
mount -t devtmpfs dev /root/dev
mkdir /root/dev/shm /root{EXCHANGE}
ln -s /proc/self/fd /root/dev/fd
mount -t 9p -o trans=virtio,msize=512000 exchange /root{EXCHANGE}
exec switch_root /root {EXCHANGE}/init
"""


def kernel_version():
    """An installed kernel that can mount this machine's files, or None. Debian's cloud kernels cannot."""
    versions = (path.name.removeprefix("vmlinuz-") for path in Path("/boot").glob("vmlinuz-*"))
    usable = [version for version in versions if any(Path("/lib/modules", version).glob("kernel/fs/9p/9p.ko*"))]
    return max(usable, default=None)


def boot(script, exchange, variables):
    """Runs the script with these variables, and with the folder `exchange` at EXCHANGE. Returns what it printed."""
    shutil.copy(script, exchange / "init")
    version = kernel_version()
    # When the script ends, the kernel panics, silently, and QEMU exits.
    arguments = ["console=ttyS0", "loglevel=0", "panic=-1", *(f"{name}={value}" for name, value in variables.items())]
    command = [
        # Unlike a limit kept by Python, this one holds even if the tests are killed.
        *("timeout", "--foreground", str(_PATIENCE_SECONDS), "qemu-system-x86_64"),
        *("-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio", "-cpu", "max", "-m", "2G"),
        # The clock counts instructions. By a real one, so slow a machine would outlast the expiry of its caches.
        *("-icount", "shift=0"),
        *("-virtfs", "local,mount_tag=root,path=/,security_model=none,multidevs=remap,readonly=on"),
        *("-virtfs", f"local,mount_tag=exchange,path={exchange},security_model=none"),
        *("-kernel", f"/boot/vmlinuz-{version}", "-initrd", _write_initramfs(exchange, version)),
        *("-append", " ".join(arguments)),
    ]
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        env=ENVIRONMENT, text=True, errors="replace",
    ).stdout  # fmt: skip


def _write_initramfs(folder, version):
    """Debian's own lacks 9p, the file system by which QEMU shares folders."""
    tree, archive = folder / "initramfs", folder / "initramfs.cpio"
    for name in "bin", "modules", "root":
        (tree / name).mkdir(parents=True)
    _copy_busybox(tree)
    needed = run("modprobe", "--show-depends", "--set-version", version, "--all", "virtio_pci", "9pnet_virtio", "9p")
    for order, module in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", needed.stdout, re.MULTILINE))):
        shutil.copy(module, tree / "modules" / f"{order:02}-{os.path.basename(module)}")
    (tree / "init").write_text(_START)
    (tree / "init").chmod(0o755)
    run("sh", "-c", 'find . | busybox cpio -o -H newc >"$0"', archive, cwd=tree)
    return archive


def _copy_busybox(tree):
    program = shutil.which("busybox")
    shutil.copy(program, tree / "bin")
    # ldd fails on a static build, which needs no libraries.
    libraries = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for library in re.findall(r"(/\S+) \(0x", libraries):
        run("install", "-D", library, f"{tree}{library}")
