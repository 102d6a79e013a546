"""Webhook intake under load, on loopback: its rate, a bulk edit, and a price fix while sales go on."""

import multiprocessing
import socket
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import httpx

from benchmarks.figure import Figure
from changegate.catalog.client import Catalog
from changegate.config.load import load_config
from changegate.embedded.installation import running
from changegate.kinds.commerce.deliveries import shops_with_work
from changegate.runtime import Runtime
from tests.fixtures.shopify import product
from tests.shopify.busy_shop import (
    CONNECTIONS,
    FEED,
    SOURCE,
    TOKEN,
    burst,
    fix_during_sales,
    request_for,
    send_all,
    until,
    write_shop,
)

ROUNDS = 5
PER_ROUND = 2000
BURST = 5000


@contextmanager
def running_shop(folder: Path, items: int) -> Iterator[httpx.Client]:
    with running(load_config(write_shop(folder, items)), say=lambda _: None) as installation:
        with closing(Catalog(installation.addresses["catalog"])) as catalog:
            catalog.register_surfaces(SOURCE, {FEED: "feed"})
            catalog.assign_owner(FEED, "urn:li:corpGroup:growth")
        headers = {"Authorization": f"Bearer {TOKEN}"}
        with httpx.Client(base_url=installation.addresses["web"], headers=headers, timeout=60) as client:
            yield client


def _serve_with_an_empty_route(config: Path, listener: socket.socket) -> None:
    """The starter's own app and background work. No Temporal runs, so reviews are opened but not started."""
    import logging

    import uvicorn
    from fastapi import Response

    from changegate.client import Workflows
    from changegate.service.changes import Changes
    from changegate.web.app import create_app

    logging.disable(logging.WARNING)
    runtime = Runtime(load_config(config))
    app = create_app(Changes(runtime, Workflows(runtime.config)))

    @app.post("/empty")
    async def empty() -> Response:
        return Response()

    # First, so that the baseline does not pay for the search through the other routes.
    app.router.routes.insert(0, app.router.routes.pop())
    uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False)).run([listener])


def _rate() -> Figure:
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config, port = write_shop(Path(folder), 1), listener.getsockname()[1]
        server = multiprocessing.get_context("spawn").Process(
            target=_serve_with_an_empty_route, args=(config, listener)
        )
        server.start()
        listener.close()  # a server that fails to start then refuses, and does not leave the load waiting
        store = Runtime(load_config(config))

        def rate(path: str, turn: int) -> float:
            requests = [request_for(product(n, f"{turn}.00", at=turn), path) for n in range(1, PER_ROUND + 1)]
            started = time.perf_counter()
            send_all(port, requests)
            seconds = time.perf_counter() - started
            # So that the baseline has an idle server.
            until(lambda: not shops_with_work(store))
            return PER_ROUND / seconds

        try:
            rates = [(rate("/empty", turn), rate("/webhooks/shopify", turn)) for turn in range(ROUNDS + 1)][
                1:
            ]
        finally:
            server.terminate()
            server.join()
            store.close()
    empty, durable = map(statistics.median, zip(*rates, strict=True))
    return Figure(
        f"Durable webhook intake, {CONNECTIONS} connections",
        f"{durable:,.0f} a second ({durable / empty:.2f} of the baseline)",
        f"an empty route: {empty:,.0f} a second",
        "at least a third",
        durable >= empty / 3,
    )


def _busy_shop() -> list[Figure]:
    items = BURST * 9 // 10
    with tempfile.TemporaryDirectory() as folder, running_shop(Path(folder), items + 1) as client:
        started = time.perf_counter()
        slowest, checked, waiting = burst(client, range(1, items + 1))
        seconds = time.perf_counter() - started
        view, sales = fix_during_sales(client, items + 1, pause=25)
    return [
        Figure(
            f"{BURST:,} deliveries in a burst, a tenth of them repeats",
            f"slowest answer {slowest:.2f} s; {checked:,} items checked in {seconds:.0f} s; "
            f"reviews waiting: {waiting}",
            f"{items:,} changed items",
            "5 s; every item; at most 10 reviews",
            slowest < 5 and checked == items and waiting <= 10,
        ),
        Figure(
            "A price fix while the item sells once a second",
            f"{view['stage']} after {sales} sales, on the plan first shown",
            "-",
            "approved and applied",
            "15.00 USD" in view["applied_diff"],
        ),
    ]


def run() -> list[Figure]:
    return [_rate(), *_busy_shop()]
