"""Runs the embedded catalog."""

import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import uvicorn

from changegate.embedded.catalog.api import Api
from changegate.embedded.catalog.routes import application
from changegate.embedded.catalog.store import Store
from changegate.errors import Unavailable


@contextmanager
def serve_catalog(db_path: Path | None, port: int = 0, host: str = "127.0.0.1") -> Iterator[str]:
    """Serves from a thread and gives the URL. With no path, the catalog lives in memory."""
    with closing(Store(db_path)) as store, closing(_listen(host, port)) as listener:
        config = uvicorn.Config(
            application(Api(store)),
            log_config=None,
            log_level="error",
            lifespan="off",
            ws="none",
            timeout_keep_alive=300,
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="catalog", daemon=True)
        # The socket listens already, so a caller that is early waits in its backlog.
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise Unavailable(
            f"The embedded catalog cannot listen on {host}:{port}: {error}", "Choose a free port."
        ) from error
    # Inherited by each connection; without it a reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
