import resource
import statistics
import sys
import time
from collections.abc import Callable


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def processor_seconds_of(work: Callable[[], object]) -> float:
    """Of the processes that `work` starts and waits for. Other load on the machine barely moves it."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    work()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def medians(
    rounds: int, *works: Callable[[], object], clock: Callable[[Callable[[], object]], float] = seconds_of
) -> list[float]:
    """Taken in turns, so that a busy spell slows all of them alike."""
    taken = [[clock(work) for work in works] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*taken, strict=True)]


def peak_megabytes(*, of_children: bool = False) -> float:
    peak = resource.getrusage(resource.RUSAGE_CHILDREN if of_children else resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)
