"""The long run of the crash harness. CRASH_SEED chooses another order of kills and faults."""

import os
import tempfile
from pathlib import Path

from benchmarks.figure import Figure
from tests.crash import harness
from tests.crash.deployment import deployed

CHANGES, KILLS = 200, 100
SHOPS = ("north", "east", "south", "west")


def run() -> list[Figure]:
    seed = int(os.environ.get("CRASH_SEED", "1"))
    with tempfile.TemporaryDirectory() as folder, deployed(Path(folder), shops=SHOPS) as deployment:
        lanes, blows = harness.lanes_of(deployment, seed), harness.schedule(seed, KILLS)
        tally = harness.run(deployment, lanes, blows, changes=CHANGES)
    return [
        Figure(
            f"{tally.changes} changes ({tally.approved} approved), {len(tally.kills)} kills, "
            f"{len(tally.faults)} outages that met {tally.faulted_requests:,} requests; seed {seed}",
            "; ".join(tally.violations) or "no effect lost, doubled or unapproved",
            "-",
            f"none in {CHANGES} changes and {KILLS} kills",
            not tally.violations,
        )
    ]
