"""What proposing a fix costs beside the repo's own tests."""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.figure import Figure
from tests.repo.making import commit, fix, git, make_repo, open_repo

FILES, EDITED, RUNS = 50, 5, 15
TARGET_SECONDS = 0.3


def run() -> list[Figure]:
    ours, by_hand = [], []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        folder = make_repo(scratch / "repo", {f"data/{n}.json": f"[{n}]\n" * 200 for n in range(FILES)})
        # The test command does nothing, so both checkouts are counted and no test time is.
        repo = open_repo(folder, scratch / "cache", test="true")
        for turn in range(RUNS):
            edits = {f"data/{n}.json": f"[{turn}]\n".encode() for n in range(EDITED)}
            started = time.perf_counter()
            assert fix(repo, edits, branch=f"changegate/{turn}").commit
            ours.append(time.perf_counter() - started)

            started = time.perf_counter()
            git(scratch, "clone", "-q", "repo", str(turn))
            commit(scratch / str(turn), edits)
            git(scratch / str(turn), "push", "-q", "origin", f"HEAD:refs/heads/by-hand/{turn}")
            by_hand.append(time.perf_counter() - started)
    median = statistics.median(ours)
    return [
        Figure(
            work=f"Patch {EDITED} of {FILES} files, check out twice, commit and push (local repo)",
            measured=f"{median:.2f} s, median of {RUNS}",
            baseline=f"{statistics.median(by_hand):.2f} s for git clone, commit and push",
            target=f"under {TARGET_SECONDS} s",
            met=median < TARGET_SECONDS,
        )
    ]


if __name__ == "__main__":
    print(*run(), sep="\n")
