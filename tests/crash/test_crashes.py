from random import Random

import pytest

from tests.crash import harness
from tests.crash.deployment import deployed
from tests.crash.invariants import violations
from tests.crash.people import Lane

SHORT_RUN = [
    ("delivery", "starter"),
    ("approved", "temporal"),
    ("push", "forge", 503),
    ("open_pull", "worker-0"),
    ("catalog_write", "catalog", 429),
    ("assessed", "store", "away"),
]


@pytest.mark.timeout(400)
def test_kills_and_outages_lose_nothing_and_double_nothing(tmp_path):
    with deployed(tmp_path, shops=["north", "south"]) as deployment:
        tally = harness.run(deployment, SHORT_RUN, seed=1, changes=6)

    assert tally.violations == []
    assert (len(tally.kills), len(tally.faults)) == (3, 3)
    assert tally.approved and tally.faulted_requests


def test_a_second_worker_in_its_own_folder_finishes_what_a_killed_one_began(tmp_path):
    with deployed(tmp_path, shops=["north"], workers=2) as deployment:
        lane, killed = Lane(deployment, "north", Random(1)), []

        def kill_whoever_patched(point, process):
            if point == "patched":
                deployment.trap = None
                deployment.kill(process)
                killed.append(process)
            return point == "patched"

        deployment.trap = kill_whoever_patched
        lane.drive_one("merged")

        assert killed in (["worker-0"], ["worker-1"])
        assert list(violations(deployment, [lane])) == []

        # The invariants can fail: this is how a second branch and an unapproved push would look.
        deployment.remotes["north"].push("changegate/stray", {"stray.txt": "x"})
        lane.driven[0].first_signal = float("inf")
        found = " ".join(violations(deployment, [lane]))
        assert "changegate/stray" in found and "came before the signal" in found


def test_the_long_schedule_strikes_every_point_with_every_victim_and_fault():
    blows = list(harness.schedule(seed=7, kills=100))
    assert {blow for blow in blows if len(blow) == 2} == set(harness.KILLS)
    assert {blow[1:] for blow in blows if len(blow) == 3} == set(harness.FAULTS)
