"""Proxies between changegate and its servers. They see each effect, and fail on demand.

`reached(point)` is called after the server has done something and before changegate hears of it.
If it gives true, the reply is never sent.
"""

import http.client
import re
import select
import socket
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

_PER_HOP = ("connection", "content-length", "transfer-encoding", "expect")


@dataclass(frozen=True)
class Effect:
    kind: str  # push, open_pull or catalog_write
    body: bytes
    at: float


class Faulty:
    fault = None  # 429, 503, "timeout" or "away"
    faulted = 0  # the requests that met one

    def serve(self):
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def meet_fault(self):
        fault = self.fault
        self.faulted += bool(fault)
        while self.fault == "timeout":
            time.sleep(0.05)
        return fault

    def handle_error(self, *_):
        """Peers are killed in mid-sentence."""

    def __exit__(self, *_):
        self.fault = None
        self.shutdown()
        self.server_close()


class HttpProxy(Faulty, ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, reached, upstream=None):
        super().__init__(("127.0.0.1", 0), _Forward)
        self.reached, self.upstream, self.effects = reached, upstream, []
        self.url = f"http://127.0.0.1:{self.serve().port}"


class _Forward(BaseHTTPRequestHandler):
    def forward(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if fault := proxy.meet_fault():
            if isinstance(fault, int):
                self.answer(fault, [("Retry-After", "1")], b'{"message": "Try again later"}')
            return
        headers = {name: value for name, value in self.headers.items() if name.lower() not in _PER_HOP}
        with closing(http.client.HTTPConnection(urlsplit(proxy.upstream).netloc, timeout=60)) as upstream:
            began = time.monotonic()
            upstream.request(self.command, self.path, body, headers)
            reply = upstream.getresponse()
            content = reply.read()
        if reply.status < 300 and (kind := self.effect()):
            proxy.effects.append(Effect(kind, body, began))
            if proxy.reached(kind):
                return
        self.answer(reply.status, [h for h in reply.getheaders() if h[0].lower() not in _PER_HOP], content)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = do_HEAD = forward

    def effect(self):
        if self.command == "GET":
            return None
        if self.path.endswith("/git-receive-pack"):
            return "push"
        if self.path.endswith("/pulls"):
            return "open_pull"
        return "catalog_write" if re.search(r"action=ingest|/v3/entity/\w+(\?|$)", self.path) else None

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in [*headers, ("Content-Length", str(len(content)))]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class StoreProxy(Faulty, ThreadingTCPServer):
    """For PostgreSQL. Its points are the commit of a delivery, and of each kind of transition."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, reached, upstream):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.reached, self.upstream = reached, urlsplit(upstream)
        self.url = self.upstream._replace(netloc=f"postgres@127.0.0.1:{self.serve().port}").geturl()


class _Relay(BaseRequestHandler):
    def handle(self):
        proxy, client = self.server, self.request
        written, committing = None, False
        with socket.create_connection(("127.0.0.1", proxy.upstream.port)) as server, suppress(OSError):
            for side in (client, server):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                side = select.select([client, server], [], [])[0][0]
                if not (data := side.recv(1 << 16)) or proxy.meet_fault():
                    return
                if side is client:
                    written = None if b"ROLLBACK" in data else _point_in(data) or written
                    committing = b"COMMIT" in data
                elif committing and written:
                    if proxy.reached(written):
                        return
                    written = None
                (server if side is client else client).sendall(data)


def _point_in(data):
    if found := re.search(rb'"what": ?"(\w+)"', data):
        return found[1].decode()
    return "delivery" if b"products/update" in data else None
