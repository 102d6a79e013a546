"""The garbage collector's setting for our own processes. A program that imports the library keeps its own."""

import atexit
import gc


def collect_less_often(every: int = 50_000) -> None:
    """The default, every 700 objects, costs a tenth of start-up and more of a large trace."""
    gc.set_threshold(every, 20, 20)
    atexit.register(gc.freeze)  # spares a last walk over objects that go with the process anyway
