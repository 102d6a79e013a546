"""What changes that wait at the gate cost a worker."""

import subprocess
import time

from benchmarks.figure import Figure
from benchmarks.installation import example_up, until_count
from benchmarks.measuring import medians
from tests.support.processes import Up

WAITING, TIMED, AT_ONCE = 2_000, 40, 20
NOISE = 1.1


class Warehouse:
    def __init__(self, installation: Up) -> None:
        self._installation = installation
        self.waiting = 0

    def submit(self, how_many: int = 1) -> None:
        for _ in range(how_many):
            self.waiting += 1
            sql = f"ALTER TABLE orders RENAME COLUMN total TO amount_{self.waiting};"
            files = [{"name": "change.sql", "content": sql}]
            self._installation.api("POST", "/api/changes", json={"files": files}).raise_for_status()
        until_count(self._installation, "waiting", self.waiting, 0.005 if how_many == 1 else 0.1)

    def megabytes(self) -> float:
        command = ["ps", "-o", "rss=", "-p", str(self._installation.pids()["worker"])]
        return int(subprocess.check_output(command)) / 1024


def _rest() -> None:
    time.sleep(0.4)


def run() -> list[Figure]:
    # Two installations, so that the full one and the empty one are timed in turns.
    with example_up("warehouse") as one, example_up("warehouse") as other:
        full, empty = Warehouse(one), Warehouse(other)
        idle = full.megabytes()
        while full.waiting < WAITING:
            full.submit(AT_ONCE)
        time.sleep(5)
        more = full.megabytes() - idle
        slow, _, quick, _ = medians(TIMED, full.submit, _rest, empty.submit, _rest)
    return [
        Figure(
            f"{WAITING:,} changes waiting at the gate",
            f"{more:.0f} MB more; the next change takes {slow * 1000:.0f} ms",
            f"an idle worker: {idle:.0f} MB, {quick * 1000:.0f} ms",
            "under 200 MB more; no slower, within 10%",
            more < 200 and slow <= NOISE * quick,
        )
    ]
