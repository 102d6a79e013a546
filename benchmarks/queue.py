"""How long the desk's queue takes to draw with 100,000 changes stored, against the same with 1,000."""

import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.testclient import TestClient
from sqlmodel import insert

from benchmarks.figure import Figure
from changegate.config.settings import Config
from changegate.model.process import Stage
from changegate.model.review import Posture, Severity
from changegate.runtime import Runtime
from changegate.service.changes import Changes
from changegate.service.sign_in import one_time_link
from changegate.store.changes import ChangeRecord, place_in_queue
from changegate.store.database import now
from changegate.store.search import FixRepoRow, SearchRow
from changegate.web.desk.routes import mount

MANY, FEW = 100_000, 1_000
REPEATS = 7
TARGET_MS = 300
STAGES = {Stage.WAITING: 8, Stage.PROPOSED: 2, Stage.CLEAR: 40, Stage.RESOLVED: 45, Stage.REJECTED: 5}
USERS = {
    "owner": {"token": "owner-token", "owns": ["team-3"]},
    "limited": {"token": "limited-token", "shops": ["shop-3"]},
}
PAGES = {
    "open changes": ("operator", "/"),
    "all changes": ("operator", "/?stage=all"),
    "the last page": ("operator", "/?stage=all&page={last}"),
    "by posture and shop": ("operator", "/?stage=all&posture=READY&shop=shop-3"),
    "by owner": ("operator", "/?stage=all&owner=team-3"),
    "by repo": ("operator", "/?stage=all&repo=site"),
    "a search for part of a SKU": ("operator", "/?search=ku-777"),
    "a search that every change matches": ("operator", "/?search=merchant+feed"),
    "a search for two letters": ("operator", "/?search=77"),
    "an owner's own first": ("owner", "/?stage=all"),
    "a user limited to one shop": ("limited", "/?stage=all"),
}


def run() -> list[Figure]:
    few, many = _timings(FEW), _timings(MANY)
    return [
        Figure(
            work=f"Queue page, {MANY:,} changes in SQLite: {name}",
            measured=f"{many[name]:.0f} ms",
            baseline=f"{few[name]:.0f} ms with {FEW:,}",
            target=f"under {TARGET_MS} ms",
            met=many[name] < TARGET_MS,
        )
        for name in PAGES
    ]


def _timings(size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        runtime = Runtime(Config.model_validate({"root": Path(folder), "users": USERS}))
        with runtime.db.write() as session:
            records = list(_records(size))
            session.connection().execute(insert(ChangeRecord), records)
            session.connection().execute(insert(SearchRow), [_words(record) for record in records])
            fixed = [{"repo": "site", "change_id": record["id"]} for record in records[::2]]
            session.connection().execute(insert(FixRepoRow), fixed)
        app = FastAPI()
        mount(app, Changes(runtime))
        timings = {}
        for name, (user, path) in PAGES.items():
            with TestClient(app) as client:
                client.get(one_time_link(runtime, "", user))
                timings[name] = statistics.median(
                    _timed(client, path.format(last=size // 30)) for _ in range(REPEATS)
                )
        runtime.close()
    return timings


def _timed(client: TestClient, path: str) -> float:
    start = time.perf_counter()
    response = client.get(path)
    elapsed = time.perf_counter() - start
    assert 'href="/changes/' in response.text, f"{path} listed no change"
    return elapsed * 1000


def _words(record: dict[str, Any]) -> dict[str, Any]:
    assets = "merchant feed agent storefront product page shopify products feeds/merchant.xml growth"
    own = f"{record['id']} {record['title']} {record['shop']} sku-{record['search_key']}"
    return {"key": record["search_key"], "words": f"{own} {assets}".casefold()}


def _records(size: int) -> Iterator[dict[str, Any]]:
    chance = random.Random(7)
    for number in range(size):
        stage = chance.choices(list(STAGES), list(STAGES.values()))[0]
        severity, at = chance.choice(list(Severity)), now() - timedelta(minutes=size - number)
        yield {
            "id": f"price-{chance.getrandbits(48):012x}",
            "kind": "commerce",
            "title": f"Product {number}: price 89.00 → 109.00",
            "change": f"{chance.getrandbits(256):064x}",
            "shop": f"shop-{chance.randrange(10)}",
            "stage": stage,
            "posture": chance.choice(list(Posture)),
            "severity": severity,
            "owners": f"\nurn:li:corpGroup:team-{chance.randrange(20)}\n",
            "opened_at": at,
            "updated_at": at,
            "started": True,
            "search_key": number + 1,
            **place_in_queue(stage, severity, at, at),
        }
