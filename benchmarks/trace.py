"""How long a trace takes, against the embedded catalog in a process of its own."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.figure import Figure
from changegate.catalog.client import Catalog
from changegate.catalog.listing import ANY_DEPTH, RESULT_WINDOW

FAN_OUT = 10


def table(size: int, number: int) -> str:
    return f"urn:li:dataset:(urn:li:dataPlatform:postgres,of{size}.public.t{number},PROD)"


def tree(size: int) -> Iterator[dict[str, Any]]:
    """A source and `size` owned tables below it."""
    stamp = {"time": 0, "actor": "urn:li:corpuser:bench"}
    for number in range(size + 1):
        owner = {"owner": f"urn:li:corpGroup:team{number % 20}", "type": "TECHNICAL_OWNER"}
        aspects: dict[str, Any] = {
            "datasetProperties": {"name": f"t{number}"},
            "ownership": {"owners": [owner]},
        }
        if number:
            parent = {
                "dataset": table(size, (number - 1) // FAN_OUT),
                "type": "TRANSFORMED",
                "auditStamp": stamp,
            }
            aspects["upstreamLineage"] = {"upstreams": [parent]}
        for name, value in aspects.items():
            yield {"entityUrn": table(size, number), "aspectName": name, "aspect": {"json": value}}


@contextmanager
def served(folder: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "changegate.embedded.catalog", "--db", str(folder / "db"), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def medians(rounds: int, *works: Callable[[], None]) -> list[float]:
    """Taken in turns, so that a busy spell slows all of them alike."""
    seconds: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for work, taken in zip(works, seconds, strict=True):
            started = time.perf_counter()
            work()
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken) for taken in seconds]


def peak_megabytes(who: int) -> float:
    return resource.getrusage(who).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def run() -> list[Figure]:
    with (
        tempfile.TemporaryDirectory() as folder,
        served(Path(folder)) as url,
        closing(Catalog(url)) as catalog,
    ):
        for size in (10, 1_000, 10_000):
            (path := Path(folder, "tree.json")).write_text(json.dumps(list(tree(size))))
            catalog.load(path)

        def trace(size: int) -> None:
            lineage = catalog.trace(table(size, 0), [])
            assert len(lineage.downstream) == len(lineage.edges) == size and not lineage.gaps
            assert all(asset.owners for asset in lineage.assets.values())

        def bare() -> None:
            asked = {
                "urn": table(1_000, 0),
                "upstream": False,
                "max_hops": ANY_DEPTH,
                "max_results": RESULT_WINDOW,
            }
            assert catalog._tools().call("get_lineage", asked, [])["downstreams"]["returned"] == 1_000

        trace(10)
        (small,) = medians(30, lambda: trace(10))
        baseline, medium, large = medians(5, bare, lambda: trace(1_000), lambda: trace(10_000))
    ours, servers = peak_megabytes(resource.RUSAGE_SELF), peak_megabytes(resource.RUSAGE_CHILDREN)
    return [
        Figure("Trace 10 assets, warm", f"{small * 1000:.0f} ms", "-", "at most 100 ms", small <= 0.1),
        Figure(
            "Trace 1,000 assets, with edges and owners",
            f"{medium:.2f} s ({medium / baseline:.2f}×)",
            f"one bare get_lineage call: {baseline:.2f} s",
            "at most 2×",
            medium <= 2 * baseline,
        ),
        Figure(
            "Trace 10,000 assets",
            f"{large:.2f} s ({large / medium:.1f}×); {ours:.0f} MB, and {servers:.0f} MB in the catalog",
            f"1,000 assets: {medium:.2f} s",
            "at most 12×; under 1 GB",
            large <= 12 * medium and ours + servers < 1024,
        ),
    ]


if __name__ == "__main__":
    print(*run(), sep="\n")
