"""Drives real changes while it kills processes and fails servers. The seed fixes what happens where."""

import itertools
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from random import Random

from tests.crash.invariants import violations
from tests.crash.people import Lane

STEPS = ("delivery", "assessed", "approved", "patched", "pull_request", "receipt", "merged", "ending")
EFFECTS = ("push", "open_pull", "catalog_write")
KILLS = list(itertools.product((*STEPS, *EFFECTS), ("worker-0", "starter", "temporal")))
FAULTS = [
    *itertools.product(("catalog", "forge"), (429, 503, "timeout", "away")),
    *itertools.product(("store",), ("timeout", "away")),
]
# A time-out outlasts the client's own limit.
FAULT_SECONDS = {("forge", "timeout"): 17, ("store", "timeout"): 6}


@dataclass
class Tally:
    changes: int = 0
    approved: int = 0
    kills: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    faulted_requests: int = 0
    violations: list = field(default_factory=list)


def schedule(seed, kills):
    """Every point with every victim in turn, and a fault after each third kill."""
    random = Random(seed)
    places, faults = (itertools.cycle(random.sample(each, len(each))) for each in (KILLS, FAULTS))
    for number in range(kills):
        yield next(places)
        if number % 3 == 0:
            yield (random.choice((*STEPS, *EFFECTS)), *next(faults))


def lanes_of(deployment, seed):
    return [Lane(deployment, repo, Random(f"{seed} {repo}")) for repo in deployment.remotes]


def run(deployment, lanes, blows, *, changes):
    """A blow is (point, victim) or (point, server, fault). Changes go on until all have been struck."""
    tally, struck, failed = Tally(), threading.Event(), threading.Event()

    def drive(lane):
        while not failed.is_set():
            if struck.is_set() and lane.driven and sum(len(each.driven) for each in lanes) >= changes:
                return
            lane.drive_one()

    def strike_all():
        for blow in blows:
            _strike(deployment, blow, tally, failed)
        struck.set()

    with ThreadPoolExecutor(len(lanes) + 1) as pool:
        jobs = [pool.submit(strike_all), *(pool.submit(drive, lane) for lane in lanes)]
        done = wait(jobs, return_when=FIRST_EXCEPTION).done
        failed.set()
        for job in done:
            job.result()
    driven = [change for lane in lanes for change in lane.driven]
    tally.changes, tally.approved = len(driven), sum(change.approved for change in driven)
    tally.faulted_requests = sum(proxy.faulted for each in deployment.proxies.values() for proxy in each)
    tally.violations = list(violations(deployment, lanes))
    return tally


def _strike(deployment, blow, tally, failed):
    point, target, *fault = blow
    sprung = threading.Event()

    def trap(reached, _):
        if reached != point:
            return False
        deployment.trap = None
        if fault:
            _set_fault(deployment, target, *fault)
        else:
            deployment.kill(target)
        sprung.set()
        return True

    deployment.trap = trap
    while not sprung.wait(0.1):
        if failed.is_set():
            return
    if fault:
        time.sleep(FAULT_SECONDS.get((target, *fault), 3))
        _set_fault(deployment, target, None)
        tally.faults.append(blow)
    else:
        deployment.restart(target)
        tally.kills.append(blow)


def _set_fault(deployment, server, fault):
    for proxy in deployment.proxies[server]:
        proxy.fault = fault
