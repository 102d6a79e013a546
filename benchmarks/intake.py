"""Webhook intake under load, on loopback: its rate, a bulk edit, and a price fix while sales go on."""

import asyncio
import json
import multiprocessing
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import httpx

from benchmarks.figure import Figure
from changegate.catalog.client import Catalog
from changegate.config.load import load_config
from changegate.embedded.installation import running
from changegate.intake.shop_pump import shops_with_work
from changegate.runtime import Runtime
from tests.fixtures.shopify import SECRET, SHOP, post_webhook, product, signed

T = TypeVar("T")

CONNECTIONS = 50
ROUNDS = 5
PER_ROUND = 2000
BURST = 5000
TOKEN = "the-benchmarks-own-token"
SOURCE = "urn:li:dataset:(urn:li:dataPlatform:shopify,corner.products,PROD)"
FEED = "urn:li:dataset:(urn:li:dataPlatform:file,corner.feed,PROD)"


def write_shop(folder: Path, items: int) -> Path:
    """A shop whose feed agrees with its baseline. Gives the config's path."""
    repo = folder / "repo"
    repo.mkdir()
    rows = (f"SKU-{number},Product {number},10.00 USD,in stock,100\n" for number in range(1, items + 1))
    (repo / "feed.csv").write_text(
        "id,title,price,availability,quantity_to_sell_on_facebook\n" + "".join(rows)
    )
    git = ["git", "-c", "user.name=Shop", "-c", "user.email=shop@example.com", "-c", "commit.gpgsign=false"]
    for step in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-q", "-m", "Add the feed"]):
        subprocess.run([*git, *step], cwd=repo, check=True)
    (folder / "baseline.json").write_text(json.dumps({"products": [product(n) for n in range(1, items + 1)]}))
    shop = {"secret": SECRET, "source": SOURCE, "currency": "USD", "baseline": "baseline.json"}
    config = {
        "web": {"token": TOKEN},
        "repos": {"site": {"url": "./repo", "allow": ["feed.csv"]}},
        "shops": {SHOP: shop | {"surfaces": [{"asset": FEED, "repo": "site", "file": "feed.csv"}]}},
    }
    (folder / "changegate.yaml").write_text(json.dumps(config))
    return folder / "changegate.yaml"


@contextmanager
def running_shop(folder: Path, items: int) -> Iterator[httpx.Client]:
    with running(load_config(write_shop(folder, items)), say=lambda _: None) as installation:
        with closing(Catalog(installation.addresses["catalog"])) as catalog:
            catalog.register_surfaces(SOURCE, {FEED: "feed"})
            catalog.assign_owner(FEED, "feeds")
        headers = {"Authorization": f"Bearer {TOKEN}"}
        with httpx.Client(base_url=installation.addresses["web"], headers=headers, timeout=60) as client:
            yield client


def request_for(payload: dict[str, Any], path: str = "/webhooks/shopify") -> bytes:
    headers, body = signed(payload)
    lines = [f"POST {path} HTTP/1.1", "Host: starter", f"Content-Length: {len(body)}"]
    return (
        "\r\n".join([*lines, *(f"{name}: {value}" for name, value in headers.items()), "", ""]).encode()
        + body
    )


def send_all(port: int, requests: Sequence[bytes]) -> list[float]:
    """The seconds that each answer took. Bare sockets, since an HTTP client would be the bottleneck."""
    waiting, seconds = iter(requests), []

    async def connection() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in waiting:
            started = time.perf_counter()
            writer.write(request)
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            body = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
            if not head.startswith(b"http/1.1 200"):
                raise RuntimeError(f"A delivery was not accepted: {body!r}")
            seconds.append(time.perf_counter() - started)
        writer.close()

    async def everything() -> None:
        await asyncio.gather(*(connection() for _ in range(CONNECTIONS)))

    asyncio.run(everything())
    return seconds


def until(found: Callable[[], T | None], seconds: float = 200) -> T:
    deadline = time.monotonic() + seconds
    while not (answer := found()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"It did not happen within {seconds} seconds")
        time.sleep(0.5)
    return answer


def open_changes(client: httpx.Client) -> list[dict[str, Any]]:
    return list(client.get("/api/changes", params={"stage": "open", "limit": 1000}).json()["changes"])


def burst(client: httpx.Client, items: range) -> tuple[float, int, int]:
    """Reprices items, a tenth of the deliveries being repeats.

    Gives the slowest answer, the items with a finding, and the reviews that wait.
    """
    requests = [request_for(product(number, "12.00", at=1)) for number in items]
    slowest = max(send_all(client.base_url.port or 80, requests + requests[::9]))
    wanted = {f"SKU-{number}" for number in items}

    def checked() -> tuple[int, int] | None:
        rows = open_changes(client)
        if any(row["stage"] != "waiting" for row in rows):
            return None
        views = [client.get(f"/api/changes/{row['id']}").json() for row in rows]
        found = [
            finding["item"] for view in views for finding in view["findings"] if finding["item"] in wanted
        ]
        return (len(found), len(rows)) if set(found) == wanted and len(found) == len(wanted) else None

    return slowest, *until(checked)


def fix_during_sales(client: httpx.Client, item: int, pause: float) -> tuple[dict[str, Any], int]:
    """Reprices an item that sells once a second, and approves the plan first seen after `pause` seconds.

    Gives the change as it came out, and the number of sales.
    """
    earlier = {row["id"] for row in open_changes(client)}
    closed, sold = threading.Event(), []

    def sell() -> None:
        while not closed.is_set() and len(sold) < 99:
            post_webhook(
                client, product(item, "15.00", 100 - len(sold), at=10 + len(sold))
            ).raise_for_status()
            sold.append(item)
            closed.wait(1)

    def price_fix() -> str | None:
        waiting = (row["id"] for row in open_changes(client) if row["stage"] == "waiting")
        return next((name for name in waiting if name.startswith("price-") and name not in earlier), None)

    sales = threading.Thread(target=sell)
    sales.start()
    try:
        url = f"/api/changes/{until(price_fix)}"
        plan = client.get(url).json()["plan"]
        time.sleep(pause)
        client.post(f"{url}/approve", json={"by": "merchant", "plan": plan}).raise_for_status()
        return until(
            lambda: view if (view := client.get(url).json())["stage"] == "proposed" else None, 60
        ), len(sold)
    finally:
        closed.set()
        sales.join()


def _serve_with_an_empty_route(config: Path, listener: socket.socket) -> None:
    """The starter's own app, its pump included. No Temporal runs, so reviews are opened but not started."""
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
            f"slowest answer {slowest:.2f} s; {checked:,} items checked in {seconds:.0f} s; reviews waiting: {waiting}",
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


if __name__ == "__main__":
    print(*run(), sep="\n")
