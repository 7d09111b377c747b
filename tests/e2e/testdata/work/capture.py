"""Appends every packet on the pod's own interface to the file that the argument names."""
import socket
import sys

ALL_PROTOCOLS = 3
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ALL_PROTOCOLS)) as interface:
    interface.bind(("eth0", 0))
    with open(sys.argv[1], "ab", buffering=0) as capture:
        while True:
            capture.write(interface.recv(1 << 16))
