"""How long the command takes to answer small things."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.measuring import medians
from changegate.setup.examples import EXAMPLES

COMMAND = Path(sys.executable).with_name("changegate")
FEED = EXAMPLES / "shop/repo/feeds/google-merchant.xml"


def run() -> list[Figure]:
    commands = ([sys.executable, "-c", "pass"], [COMMAND, "--help"], [COMMAND, "read", FEED])
    works = (partial(subprocess.run, command, check=True, capture_output=True) for command in commands)
    bare, *ours = medians(21, *works)
    return [
        Figure(
            work,
            f"{seconds - bare:.2f} s more",
            f"`python -c pass`: {bare:.2f} s",
            f"at most {allowed} s more",
            seconds - bare <= allowed,
        )
        for work, seconds, allowed in zip(
            ("`changegate --help`", "`read` of a small feed"), ours, (0.25, 0.5), strict=True
        )
    ]
