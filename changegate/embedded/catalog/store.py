"""Aspects, and the edges that they state, in SQLite."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from changegate.catalog.relationships import Json, column_edges, lineage_edges, relationships_in, targets
from changegate.catalog.urns import kind_of
from changegate.errors import BadInput

_SCHEMA = """
PRAGMA journal_mode=WAL;
PRAGMA synchronous=FULL;
CREATE TABLE IF NOT EXISTS entities (urn TEXT PRIMARY KEY, kind TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS aspects (urn TEXT, name TEXT, value TEXT NOT NULL, PRIMARY KEY (urn, name));
CREATE TABLE IF NOT EXISTS versions (urn TEXT, name TEXT, version INTEGER, PRIMARY KEY (urn, name));
CREATE TABLE IF NOT EXISTS events (
    urn TEXT, name TEXT, at INTEGER, value TEXT, PRIMARY KEY (urn, name, at, value));
CREATE TABLE IF NOT EXISTS edges (
    stated_by TEXT, aspect TEXT, type TEXT, source TEXT, target TEXT,
    PRIMARY KEY (stated_by, aspect, type, source, target)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS edges_out ON edges (source, type, target);
CREATE INDEX IF NOT EXISTS edges_in ON edges (target, type, source);
"""

# The type of the edges that run from an upstream entity or field to a downstream one.
FEEDS = "feeds"


class Store:
    def __init__(self, path: Path | None) -> None:
        self._lock = threading.Lock()
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(
                path or ":memory:", timeout=30, check_same_thread=False, isolation_level=None
            )
            self._db.executescript(_SCHEMA)
        except (sqlite3.Error, OSError) as error:
            raise BadInput(
                f"The embedded catalog cannot use {path}: {error}",
                "Name a writable file, or move this one away and load the catalog again.",
            ) from error

    @contextmanager
    def transaction(self, *, writing: bool = False) -> Iterator[None]:
        """Every other method is called inside one. A write is on disk when the block ends."""
        with self._lock, self._db:
            self._db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def exists(self, urn: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM entities WHERE urn = ?", (urn,)).fetchone())

    def urns(self, kinds: Sequence[str]) -> list[str]:
        query = "SELECT urn FROM entities WHERE kind IN (SELECT value FROM json_each(?)) ORDER BY urn"
        return [urn for (urn,) in self._db.execute(query, (json.dumps(kinds),))]

    def texts(self, urn: str) -> dict[str, str]:
        """An entity's aspects, still as JSON text."""
        return dict(self._db.execute("SELECT name, value FROM aspects WHERE urn = ?", (urn,)))

    def aspect(self, urn: str, name: str) -> Json | None:
        row = self._db.execute("SELECT value FROM aspects WHERE urn = ? AND name = ?", (urn, name)).fetchone()
        return json.loads(row[0]) if row else None

    def version(self, urn: str, name: str) -> int:
        """How often a stored aspect has been written."""
        query = "SELECT version FROM versions WHERE urn = ? AND name = ?"
        return next((version for (version,) in self._db.execute(query, (urn, name))), 1)

    def indexed(self, kinds: Iterable[str]) -> list[str]:
        """With the orphans: entities that are gone from the database, and whose edges are still there."""
        query = """SELECT urn FROM entities WHERE urn >= :kind || ':' AND urn < :kind || ';'
            UNION SELECT stated_by FROM edges WHERE stated_by >= :kind || ':' AND stated_by < :kind || ';'"""
        return sorted(urn for kind in kinds for (urn,) in self._db.execute(query, {"kind": f"urn:li:{kind}"}))

    def states_edges(self, urn: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM edges WHERE stated_by = ?", (urn,)).fetchone())

    def events(self, urn: str, name: str) -> list[Json]:
        """The values of a time series, newest first."""
        query = "SELECT value FROM events WHERE urn = ? AND name = ? ORDER BY at DESC, rowid DESC"
        return [json.loads(value) for (value,) in self._db.execute(query, (urn, name))]

    def neighbours(self, urn: str, edge_type: str, *, outgoing: bool) -> list[str]:
        near, far = ("source", "target") if outgoing else ("target", "source")
        query = f"SELECT DISTINCT {far} FROM edges WHERE {near} = ? AND type = ? ORDER BY {far}"
        return [other for (other,) in self._db.execute(query, (urn, edge_type))]

    def neighbours_of(self, urns: Iterable[str], edge_type: str, *, outgoing: bool) -> list[tuple[str, str]]:
        """Each URN with each of its neighbours, in the order given."""
        near, far = ("source", "target") if outgoing else ("target", "source")
        query = f"""SELECT asked.value, {far} FROM json_each(?) AS asked CROSS JOIN edges
            WHERE {near} = asked.value AND edges.type = ? ORDER BY asked.key, {far}"""
        return self._db.execute(query, (json.dumps(list(urns)), edge_type)).fetchall()

    def links(self, edge_type: str) -> dict[str, list[str]]:
        ends: dict[str, list[str]] = {}
        for source, target in self._db.execute(
            "SELECT source, target FROM edges WHERE type = ?", (edge_type,)
        ):
            ends.setdefault(source, []).append(target)
        return ends

    def removed(self, urns: Iterable[str]) -> dict[str, bool]:
        """For those that exist: whether they are soft-deleted."""
        query = """SELECT entities.urn, json_extract(aspects.value, '$.removed')
            FROM json_each(?) AS asked CROSS JOIN entities ON entities.urn = asked.value
            LEFT JOIN aspects ON aspects.urn = entities.urn AND name = 'status'"""
        return {urn: bool(removed) for urn, removed in self._db.execute(query, (json.dumps(list(urns)),))}

    def put(self, urn: str, name: str, value: Json) -> None:
        self._create(urn)
        version = self.version(urn, name)
        if self.remove(urn, name):
            self._db.execute("INSERT INTO versions VALUES (?, ?, ?)", (urn, name, version + 1))
        self._db.execute("INSERT INTO aspects VALUES (?, ?, ?)", (urn, name, json.dumps(value)))
        edges = [(kind.name, urn, other) for kind in relationships_in(name) for other in targets(kind, value)]
        edges += [(FEEDS, *edge) for edge in lineage_edges(urn, name, value)]
        edges += [(FEEDS, *edge) for edge in column_edges(urn, name, value, as_indexed=True)]
        self._db.executemany(
            "INSERT OR IGNORE INTO edges VALUES (?, ?, ?, ?, ?)", [(urn, name, *edge) for edge in edges]
        )

    def add_event(self, urn: str, name: str, value: Json) -> None:
        self._create(urn)
        row = (urn, name, value["timestampMillis"], json.dumps(value, sort_keys=True))
        self._db.execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?)", row)

    def remove(self, urn: str, name: str) -> bool:
        """Whether it was there."""
        self._db.execute("DELETE FROM edges WHERE stated_by = ? AND aspect = ?", (urn, name))
        self._db.execute("DELETE FROM versions WHERE urn = ? AND name = ?", (urn, name))
        return bool(self._db.execute("DELETE FROM aspects WHERE urn = ? AND name = ?", (urn, name)).rowcount)

    def erase(self, urn: str) -> int:
        """A hard delete; gives the number of aspects that went."""
        self._db.execute("DELETE FROM edges WHERE ? IN (stated_by, source, target)", (urn,))
        self._db.execute("DELETE FROM events WHERE urn = ?", (urn,))
        self._db.execute("DELETE FROM versions WHERE urn = ?", (urn,))
        self._db.execute("DELETE FROM entities WHERE urn = ?", (urn,))
        return self._db.execute("DELETE FROM aspects WHERE urn = ?", (urn,)).rowcount

    def _create(self, urn: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO entities VALUES (?, ?)", (urn, kind_of(urn)))
