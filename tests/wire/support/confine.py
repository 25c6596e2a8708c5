"""Runs a command under a unit's hardening, where there is no systemd to do it. It needs root.

    confine.py UNIT FOLDER COMMAND...

It applies CapabilityBoundingSet, NoNewPrivileges, SystemCallFilter, RestrictAddressFamilies,
LimitCORE and ProtectSystem=strict. FOLDER stands for all that the unit may write to."""
import ctypes
import errno
import os
import resource
import socket
import struct
import subprocess
import sys
from pathlib import Path

CLONE_NEWNS, MS_BIND, MS_PRIVATE = 0x20000, 0x1000, 0x40000
SYS_MOUNT_SETATTR, AT_FDCWD, AT_RECURSIVE, MOUNT_ATTR_RDONLY = 442, -100, 0x8000, 1
SCMP_ACT_ALLOW, SCMP_ACT_ERRNO, SCMP_CMP_EQ, SCMP_FLTATR_CTL_NNP = 0x7fff0000, 0x50000, 4, 3


def read_unit(path):
    """None of our units repeats a key."""
    lines = Path(path).read_text().splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line and line[0] != "#")


def check(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), f"a call has returned {result}")


def protect_system(folder):
    """In a mount namespace of this process's own, from which nothing propagates."""
    libc = ctypes.CDLL(None, use_errno=True)

    def change(path, flags, add=0, clear=0, propagation=0):
        attributes = struct.pack("4Q", add, clear, propagation, 0)
        check(libc.syscall(SYS_MOUNT_SETATTR, AT_FDCWD, path, flags, attributes,
                           ctypes.c_size_t(len(attributes))))
    check(libc.unshare(CLONE_NEWNS))
    change(b"/", AT_RECURSIVE, propagation=MS_PRIVATE)
    check(libc.mount(folder, folder, None, ctypes.c_ulong(MS_BIND), None))
    change(b"/", AT_RECURSIVE, add=MOUNT_ATTR_RDONLY)
    for path in (folder, b"/proc"):
        change(path, 0, clear=MOUNT_ATTR_RDONLY)


def system_calls(words):
    listing = subprocess.run(["systemd-analyze", "syscall-filter"], capture_output=True, text=True,
                             check=True).stdout
    blocks = [[line.strip() for line in block.splitlines() if "#" not in line]
              for block in listing.split("\n\n")]
    groups = {block[0]: block[1:] for block in blocks if block}

    def expand(word):
        return set().union(*map(expand, groups[word])) if word[0] == "@" else {word}
    return set().union(*map(expand, words))


def filter_calls(unit):
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(
        seccomp.seccomp_init(SCMP_ACT_ERRNO | getattr(errno, unit["SystemCallErrorNumber"])))
    check(seccomp.seccomp_attr_set(rules, SCMP_FLTATR_CTL_NNP, 0))
    for name in system_calls(unit["SystemCallFilter"].split()) - {"socket"}:
        if (number := seccomp.seccomp_syscall_resolve_name(name.encode())) >= 0:
            check(seccomp.seccomp_rule_add_array(rules, SCMP_ACT_ALLOW, number, 0, None))
    for family in unit["RestrictAddressFamilies"].split():
        check(seccomp.seccomp_rule_add_array(
            rules, SCMP_ACT_ALLOW, seccomp.seccomp_syscall_resolve_name(b"socket"), 1,
            struct.pack("IIQQ", 0, SCMP_CMP_EQ, getattr(socket, family), 0)))
    check(seccomp.seccomp_load(rules))


def main(path, folder, *command):
    unit = read_unit(path)
    assert (unit["ProtectSystem"], unit["NoNewPrivileges"]) == ("strict", "yes")
    if unit.get("LimitCORE") == "infinity":
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)
    protect_system(os.fsencode(folder))
    os.chdir(folder)
    filter_calls(unit)
    kept = "".join(f",+{name[4:].lower()}" for name in unit["CapabilityBoundingSet"].split())
    os.execvp("setpriv", ["setpriv", "--no-new-privs", f"--bounding-set=-all{kept}", *command])


if __name__ == "__main__":
    main(*sys.argv[1:])
