"""Picks ports for the embedded servers."""

import fcntl
import os
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path

LOOPBACK = "127.0.0.1"


def any_free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def claim_port(usual: int, held: ExitStack) -> int:
    """The usual port or the next free one. A lock keeps another installation off it until it is bound."""
    locks = Path(tempfile.gettempdir()) / f"changegate-ports-{os.getuid()}"
    locks.mkdir(mode=0o700, exist_ok=True)
    for port in range(usual, min(usual + 200, 65536)):
        lock = (locks / str(port)).open("w")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            socket.create_server((LOOPBACK, port)).close()
        except OSError:
            lock.close()
        else:
            held.enter_context(lock)
            return port
    return any_free_port()
