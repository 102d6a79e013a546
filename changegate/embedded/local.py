"""The embedded catalog, for commands that run with or without `up`."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from changegate.catalog.client import Catalog
from changegate.catalog.connect import connect_catalog
from changegate.config.settings import Config
from changegate.config.state import CATALOG_DB, embedded_addresses, read_json, state_dir, write_json
from changegate.embedded.catalog.server import serve_catalog
from changegate.errors import BadInput
from changegate.model.base import sha256

LOADED = "catalog-files.json"


@contextmanager
def catalog_of_files(
    config: Config, files: Sequence[Path], database: Path | None = None
) -> Iterator[Catalog]:
    with serve_catalog(database) as url, closing(connect_catalog(config, url)) as catalog:
        for file in files:
            catalog.load(file)
        yield catalog


@contextmanager
def catalog_copy(config: Config) -> Iterator[Catalog]:
    """For reading: what `up` serves, or would serve. Writes nothing to the state folder."""
    stored = config.state_dir / CATALOG_DB
    if url := embedded_addresses(config).get("catalog"):
        with closing(connect_catalog(config, url)) as catalog:
            yield catalog
        return
    if not stored.exists() and not config.catalog.files:
        raise BadInput(
            "There is no catalog to ask",
            "Pass --catalog, set `catalog.url`, or run `catalog load`.",
        )
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / CATALOG_DB
        if stored.exists():
            with closing(sqlite3.connect(stored)) as source, closing(sqlite3.connect(copy)) as target:
                source.backup(target)
        with catalog_of_files(config, list(unloaded_files(config)), copy) as catalog:
            yield catalog


@contextmanager
def writable_catalog(config: Config) -> Iterator[Catalog]:
    if url := config.catalog.url or embedded_addresses(config).get("catalog"):
        with closing(connect_catalog(config, url)) as catalog:
            yield catalog
        return
    unloaded = unloaded_files(config)
    with catalog_of_files(config, [], state_dir(config) / CATALOG_DB) as catalog:
        # Now, or the next `up` would load them over what is written here.
        load_once(config, catalog, unloaded)
        yield catalog


def unloaded_files(config: Config) -> dict[Path, str]:
    """The config's new or changed files, with their digests. Loading others again would undo edits."""
    loaded = read_json(config, LOADED) if (config.state_dir / CATALOG_DB).exists() else {}
    digests = {file: _digest(file) for file in config.catalog.files}
    return {file: digest for file, digest in digests.items() if loaded.get(_name(config, file)) != digest}


def load_once(config: Config, catalog: Catalog, files: dict[Path, str]) -> None:
    for file, digest in files.items():
        catalog.load(file)
        write_json(config, LOADED, {**read_json(config, LOADED), _name(config, file): digest})


def _name(config: Config, file: Path) -> str:
    return os.path.relpath(file, config.root)


def _digest(file: Path) -> str:
    try:
        parts = sorted(file.glob("*.json")) if file.is_dir() else [file]
        return sha256(b"".join(part.read_bytes() for part in parts))
    except OSError as error:
        raise BadInput(f"Cannot read {file}: {error.strerror}", "Correct `catalog.files`.") from error
