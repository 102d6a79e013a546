"""What changes that wait at the gate cost a worker."""

import itertools
import statistics
import subprocess
import time

from benchmarks.figure import Figure
from benchmarks.installation import example_up, until_count
from benchmarks.measuring import seconds_of

WAITING, TIMED, AT_ONCE = 2_000, 20, 20
NOISE = 1.1


def run() -> list[Figure]:
    numbers = itertools.count(1)
    with example_up("warehouse") as warehouse:

        def submit(how_many: int = 1) -> None:
            for number in itertools.islice(numbers, how_many):
                sql = f"ALTER TABLE orders RENAME COLUMN total TO amount_{number};"
                files = [{"name": "change.sql", "content": sql}]
                warehouse.api("POST", "/api/changes", json={"files": files}).raise_for_status()
            until_count(warehouse, "waiting", number, 0.005 if how_many == 1 else 0.1)

        def next_change() -> float:
            return statistics.median(time.sleep(0.5) or seconds_of(submit) for _ in range(TIMED))

        def megabytes() -> float:
            command = ["ps", "-o", "rss=", "-p", str(warehouse.pids()["worker"])]
            return int(subprocess.check_output(command)) / 1024

        idle, before = megabytes(), next_change()
        for _ in range((WAITING - TIMED) // AT_ONCE):
            submit(AT_ONCE)
        time.sleep(5)
        more, after = megabytes() - idle, next_change()
    return [
        Figure(
            f"{WAITING:,} changes waiting at the gate",
            f"{more:.0f} MB more; the next change takes {after * 1000:.0f} ms",
            f"an idle worker: {idle:.0f} MB, {before * 1000:.0f} ms",
            "under 200 MB more; no slower, within 10%",
            more < 200 and after <= NOISE * before,
        )
    ]
