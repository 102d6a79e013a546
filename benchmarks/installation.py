"""An example under `changegate up`, with the default timers."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import text

from changegate.setup.examples import write_example
from tests.support.processes import Up, up
from tests.support.running import edit_config


@contextmanager
def example_up(name: str) -> Iterator[Up]:
    def unbatched(settings: dict) -> None:
        for shop in settings.get("shops", {}).values():
            shop["batch"] = {"quiet": 0}

    with tempfile.TemporaryDirectory() as folder:
        write_example(name, Path(folder))
        edit_config(folder, unbatched)
        with up(Path(folder)) as installation:
            yield installation


def until_count(installation: Up, stage: str, number: int, every: float = 0.005) -> None:
    """Asks the store in the cheapest way, since the watcher shares the cores."""
    query, deadline = text("SELECT count(*) FROM changes WHERE stage = :stage"), time.monotonic() + 900
    while time.monotonic() < deadline:
        with installation.runtime.db.read() as session:
            if session.execute(query, {"stage": stage}).scalar() == number:
                return
        time.sleep(every)
    raise TimeoutError(f"{number} changes never came to be {stage}")
