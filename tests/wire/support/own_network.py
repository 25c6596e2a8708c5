"""For a script that `unshare` has given a network of its own."""
import fcntl
import socket
import struct

SIOCSIFFLAGS, SIOCSIFADDR, IFF_UP = 0x8914, 0x8916, 1


def add_address(address):
    """Brings the loopback interface up, with an address that is not a loopback one."""
    with socket.socket() as s:
        fcntl.ioctl(s, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        fcntl.ioctl(s, SIOCSIFADDR, struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET,
                                                socket.inet_aton(address)))
