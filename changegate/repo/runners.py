"""Counts and failing names, from what the common test runners print."""

import re
from collections import Counter
from dataclasses import dataclass


@dataclass(frozen=True)
class Tally:
    passed: int | None  # None: the runner does not say
    failed: int
    failing: tuple[str, ...] = ()


def tally(log: str) -> Tally | None:
    """The sum over every runner that spoke, since one command may run several. None if none is known."""
    # Long lines are data, never summaries, and would make the patterns slow.
    log = "\n".join(line[:1000] for line in log.splitlines())
    readers = (_pytest, _unittest, _dbt, _jest, _mocha, _node_or_tap, _go, _cargo)
    found = [counted for read in readers if (counted := read(log))]
    if not found:
        return None
    passed = [counted.passed for counted in found]
    return Tally(
        None if None in passed else sum(filter(None, passed)),
        sum(counted.failed for counted in found),
        tuple(name for counted in found for name in counted.failing),
    )


def _all(pattern: str, log: str) -> list[str]:
    return [match[match.lastindex or 0].strip() for match in re.finditer(pattern, log, re.M)]


def _counts(summaries: list[str]) -> Counter[str]:
    """`2 failed, 5 passed` by word."""
    counts: Counter[str] = Counter()
    for number, word in re.findall(r"(\d+) ([a-z]+)", " ".join(summaries)):
        counts[word] += int(number)
    return counts


def _pytest(log: str) -> Tally | None:
    summaries = _all(r"^(?:=+ )?((?:\d+ [a-z]+(?: [a-z]+)?(?:, )?)+|no tests ran) in [\d.]+ ?s", log)
    if not summaries:
        return None
    counts = _counts([re.sub(r"\d+ subtests \w+", "", summary) for summary in summaries])
    names = _all(r"^(?:FAILED|ERROR) ([^\s\[(]+(?:\[.*?\])?)(?: - .*)?$", log)
    failed = counts["failed"] + counts["error"] + counts["errors"]
    return Tally(counts["passed"] + counts["xpassed"], failed, tuple(names))


def _unittest(log: str) -> Tally | None:
    runs = re.findall(r"^Ran (\d+) tests? in [\d.]+s\n+(?:OK|FAILED|NO TESTS RAN)(.*)$", log, re.M)
    if not runs:
        return None
    counts: Counter[str] = Counter()
    for word, number in re.findall(r"([a-z][a-z ]*)=(\d+)", " ".join(detail for _, detail in runs)):
        counts[word] += int(number)
    names = _all(r"^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (.+)$", log)
    failed = counts["failures"] + counts["errors"] + counts["unexpected successes"]
    # Each failing subtest is counted as a failure, but its test only ran once.
    failed_tests = len({name.partition(")")[0] for name in names}) or failed
    others = failed_tests + counts["skipped"] + counts["expected failures"]
    return Tally(max(0, sum(int(ran) for ran, _ in runs) - others), failed, tuple(names))


def _dbt(log: str) -> Tally | None:
    runs = re.findall(r"Done\. PASS=(\d+) WARN=(\d+) ERROR=(\d+)", log)
    if not runs:
        return Tally(0, 0) if "Nothing to do. Try checking your model configs" in log else None
    names = _all(r"\b\d+ of \d+ (?:FAIL \d+|ERROR(?: creating [a-z_ ]*model| loading seed file)?) (\S+)", log)
    return Tally(
        sum(int(ok) + int(warned) for ok, warned, _ in runs), sum(int(r[2]) for r in runs), tuple(names)
    )


def _jest(log: str) -> Tally | None:
    """Vitest's summary too."""
    summaries = _all(r"^ *Tests:? +(\d+ (?:failed|passed|skipped|todo|total).*)$", log)
    if not summaries:
        return Tally(0, 0) if re.search(r"^No test(s| files) found", log, re.M) else None
    counts = _counts(summaries)
    names, file = _all(r"^ FAIL  (.+ > .+|.+ \[ .+ \])$", log), ""
    for kind, name in re.findall(r"^(FAIL|PASS|  ●) (.+?)(?: \([\d.]+ m?s\))?$", log, re.M):
        if kind != "  ●":
            file = name
        elif name != "Console":
            names.append(f"{file} > {name}")
    # Jest repeats its failures at the end. A file that cannot be loaded is in no count.
    failing = tuple(dict.fromkeys(names))
    return Tally(counts["passed"], max(counts["failed"], len(failing)), failing)


def _mocha(log: str) -> Tally | None:
    if not (passing := _all(r"^  (\d+ passing) \(\d+\w+\)$", log)):
        return None
    counts = _counts(passing + _all(r"^  (\d+ failing)$", log))
    titles = _all(r"^  \d+\) ((?:.+\n){0,8}?.+):$", log.partition(" failing\n")[2])
    return Tally(counts["passing"], counts["failing"], tuple(" ".join(title.split()) for title in titles))


def _node_or_tap(log: str) -> Tally | None:
    points = re.findall(r"^ *(not )?ok\b(?!\s{2}|\t) ?\d* ?(?:- )?(.*)$", log, re.M)
    points = [(failed, name) for failed, name in points if not re.search(r"# *(skip|todo)", name, re.I)]
    names = [name.partition(" #")[0].strip() for failed, name in points if failed]
    if passes := _all(r"^[#ℹ] pass +(\d+)$", log):
        listed = _all(r"^✖ (.+) \([\d.]+ms\)$", log.partition("✖ failing tests:")[2])
        failed = sum(map(int, _all(r"^[#ℹ] (?:fail|cancelled) +(\d+)$", log)))
        return Tally(sum(map(int, passes)), failed, tuple(names or listed))
    if not (plans := _all(r"^1\.\.(\d+)\b", log)):
        return None
    # Tests that were announced and never reported are failures with no name.
    unreported = max(0, sum(map(int, plans)) - len(_all(r"^(?:not )?ok\b", log)))
    return Tally(len(points) - len(names), len(names) + unreported, tuple(names))


def _go(log: str) -> Tally | None:
    names: list[str] = []
    pending: list[str] = []
    packages = ran = 0
    for line in log.splitlines():
        if test := re.match(r" *--- FAIL: (\S+)", line):
            pending.append(test[1])
        elif package := re.match(r"(ok|FAIL|\?) *\t(\S+)", line):
            packages += 1
            ran += package[1] == "ok" and "[no test" not in line
            if package[1] == "FAIL":
                names += [f"{package[2]}.{name}" for name in pending] or [package[2]]
            pending = []
    if not packages:
        return None
    # Without -v, go names no test that passed.
    passed = len(_all(r"^ *--- PASS: ", log)) if "=== RUN" in log or not (ran or names) else None
    return Tally(passed, len(names), tuple(names))


def _cargo(log: str) -> Tally | None:
    if not (summaries := _all(r"^test result: \w+\. (\d+ passed; \d+ failed)", log)):
        return None
    counts = _counts(summaries)
    return Tally(counts["passed"], counts["failed"], tuple(_all(r"^---- (.+) stdout ----$", log)))
