"""Takes from this Python what macOS lacks."""

import fcntl
import os
import socket
import sys
import sysconfig

sysconfig.get_config_vars()  # which it finds by the name of the platform
sys.platform = "darwin"
del os.posix_fadvise, os.POSIX_FADV_DONTNEED, os.sched_getaffinity, os.sched_setaffinity, os.fdatasync
del fcntl.F_SETPIPE_SZ, socket.SOCK_SEQPACKET


def refuse(event, arguments):
    if event == "open" and str(arguments[0]).startswith(("/proc/", "/sys/")):
        raise FileNotFoundError(arguments[0])
    if event == "ctypes.dlsym" and arguments[1] == "prctl":
        raise AttributeError("prctl")


sys.addaudithook(refuse)
