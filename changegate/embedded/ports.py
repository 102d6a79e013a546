"""Picks ports, and listens on them."""

import fcntl
import os
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path

from changegate.errors import Unavailable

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


def listen(host: str, port: int, remedy: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise Unavailable(f"Cannot listen on {host}:{port}: {error}", remedy) from error
    # Inherited by each connection; without it a reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
