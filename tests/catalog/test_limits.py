"""Answers that are cut off, or whose rows do not add up to their total."""

import sqlite3
from contextlib import closing

import pytest

from changegate.catalog import find, graph, listing, spellings
from changegate.catalog.connection import OLDEST_SERVER
from changegate.embedded.catalog import search
from changegate.embedded.catalog.behaviour import NEWEST_SERVER, Behaviour
from changegate.embedded.catalog.server import serve_catalog
from changegate.model.catalog import TableScope
from tests.catalog import metadata as m
from tests.catalog.conftest import on_every_server


@pytest.fixture(params=[OLDEST_SERVER, NEWEST_SERVER], ids=["oldest", "newest"])
def own(request, tmp_path, connect, conformance):
    """A catalog whose database the test can reach."""
    with serve_catalog(tmp_path / "db", behaviour=Behaviour(request.param)) as url:
        catalog = connect(url)
        if conformance:
            conformance.faults.clear()
            catalog._connection.graph._session.hooks["response"].append(conformance)
        yield catalog
        assert not conformance or conformance.faults == []


@pytest.fixture
def orphan(tmp_path):
    def lose(urn):
        with closing(sqlite3.connect(tmp_path / "db")) as database, database:
            for table in ("entities", "aspects"):
                database.execute(f"DELETE FROM {table} WHERE urn = ?", (urn,))

    return lose


@pytest.fixture
def window_of_five(monkeypatch):
    for module in (graph, listing, search, spellings):
        monkeypatch.setattr(module, "RESULT_WINDOW", 5)


@pytest.mark.parametrize("shape", [m.fan, m.chain])
def test_more_consumers_than_the_result_window_is_a_blocking_gap(own, write_file, window_of_five, shape):
    *_, entries = shape("db", 7)
    own.load(write_file(*entries))
    gaps = own.trace(entries[0]["entityUrn"], []).gaps
    assert [(gap.blocking, gap.transient, "no more than 5" in gap.reason) for gap in gaps] == [
        (True, False, True)
    ]


def test_exactly_as_many_as_the_result_window_are_complete(own, write_file, window_of_five):
    urns, entries = m.chain("db", 6)
    own.load(write_file(*entries))
    lineage = own.trace(urns[0], [])
    assert (lineage.downstream, lineage.gaps) == (tuple(urns[1:]), ())


def test_an_orphan_in_the_index_blocks_nothing(own, write_file, orphan, monkeypatch):
    monkeypatch.setattr(find, "PAGE", 1)
    source, gone, kept = (m.dataset(name) for name in ("b.public.orders", "a.public.orders", "b.public.v"))
    edge = {m.field(source, "id"): "id"}
    own.load(
        write_file(m.schema(source, "id"), *(m.fed_by(one, source, columns=edge) for one in (gone, kept)))
    )
    orphan(gone)
    assert own.find_table(("orders",), TableScope(), []) == [source]
    lineage = own.trace(source, [], columns=["id"])
    assert (lineage.downstream, lineage.gaps) == ((kept,), ())


@on_every_server
@pytest.mark.parametrize(
    "fault",
    [lambda rows: rows.pop(), lambda rows: rows.__setitem__(0, rows[1]), list.clear],
    ids=["short", "repeated", "empty"],
)
def test_an_answer_that_leaves_out_a_live_consumer_is_a_blocking_gap(catalog, given, rewrite, db, fault):
    source, _, entries = m.fan(db, 3)
    given(*entries)
    rewrite("searchAcrossLineage", lambda answer: answer["total"] == 3 and fault(answer["searchResults"]))
    assert any(gap.blocking for gap in catalog.trace(source, []).gaps)
