"""Load on a running starter, for the tests and the benchmark."""

import asyncio
import json
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import httpx

from tests.fixtures.shopify import SECRET, SHOP, post_webhook, product, signed

T = TypeVar("T")

CONNECTIONS = 50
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


def fix_during_sales(
    client: httpx.Client, item: int, pause: float, each: int = 1
) -> tuple[dict[str, Any], int]:
    """Reprices an item that sells `each` units a second, and approves the first plan after a `pause`.

    Gives the change as it came out, and the number of sales.
    """
    earlier = {row["id"] for row in open_changes(client)}
    closed, sold = threading.Event(), []

    def sell() -> None:
        while not closed.is_set() and len(sold) < 600:
            post_webhook(
                client, product(item, "15.00", max(100 - each * len(sold), 1), at=10 + len(sold))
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
