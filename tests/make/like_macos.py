"""Takes from this Python what macOS lacks."""

import fcntl
import os
import socket
import sys
import sysconfig

sysconfig.get_config_vars()  # which it finds by the name of the platform
sys.platform = "darwin"
LACKING = {
    os: "posix_fadvise POSIX_FADV_DONTNEED sched_getaffinity sched_setaffinity fdatasync",
    fcntl: "F_SETPIPE_SZ",
    socket: "SOCK_SEQPACKET",
}
for module, names in LACKING.items():
    for name in names.split():
        vars(module).pop(name, None)


def refuse(event, arguments):
    if event == "open" and str(arguments[0]).startswith(("/proc/", "/sys/")):
        raise FileNotFoundError(arguments[0])
    if event == "ctypes.dlsym" and arguments[1] == "prctl":
        raise AttributeError("prctl")


sys.addaudithook(refuse)
