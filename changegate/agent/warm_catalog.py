"""Keeps a catalog open between calls, for as long as what it was loaded from stays the same."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from changegate.catalog.client import Catalog
from changegate.config.settings import Config
from changegate.config.state import CATALOG_DB, embedded_addresses
from changegate.service.check import has_catalog, open_catalog


class WarmCatalog:
    def __init__(self, config: Config, named: str | None) -> None:
        self._config = config
        self._named = named
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._open: tuple[object, Catalog] | None = None

    @property
    def exists(self) -> bool:
        return bool(self._named) or has_catalog(self._config)

    @contextmanager
    def current(self) -> Iterator[Catalog]:
        """One call at a time, so that none has its catalog closed under it."""
        with self._lock:
            # While `up` runs, people assign owners in its catalog, so a copy would fall behind.
            embedded = None if self._config.catalog.url else embedded_addresses(self._config).get("catalog")
            named = self._named or embedded
            version = (named, [_stamp(file) for file in self._sources(named)])
            if not self._open or self._open[0] != version:
                self.close()
                self._open = version, self._stack.enter_context(open_catalog(self._config, named))
            yield self._open[1]

    def close(self) -> None:
        self._open = None
        self._stack.close()

    def _sources(self, named: str | None) -> list[Path]:
        if (named or self._config.catalog.url or "").startswith(("http://", "https://")):
            return []
        stored = [self._config.state_dir / name for name in (CATALOG_DB, f"{CATALOG_DB}-wal")]
        places = [Path(named)] if named else [*self._config.catalog.files, *stored]
        return [
            file for place in places for file in (sorted(place.glob("*.json")) if place.is_dir() else [place])
        ]


def _stamp(file: Path) -> tuple[object, ...]:
    try:
        status = file.stat()
    except OSError:
        return (file,)  # opening it says what is wrong
    return file, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
