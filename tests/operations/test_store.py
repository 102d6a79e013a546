"""The store's schema, on SQLite and on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import inspect, text

from changegate.errors import BadInput
from changegate.store.database import Database
from changegate.store.upgrade import differences, models, open_database


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    return request.getfixturevalue("postgres_url")


def execute(database, statement):
    with database.write() as session:
        session.execute(text(statement))


def test_the_revisions_build_exactly_the_models_even_for_several_processes_at_once(url):
    with ThreadPoolExecutor(3) as pool:
        database, *_ = pool.map(open_database, [url] * 3)
    with database.read() as session:
        assert differences(session.connection()) == []
        tables = set(inspect(session.connection()).get_table_names())
    assert {name for name in tables if not name.startswith("search_index")} == {
        *models().tables,
        "changegate_version",
    }


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("UPDATE changegate_version SET version_num = '9999'", "9999, which a newer changegate wrote"),
        ("ALTER TABLE leases DROP COLUMN holder", "column leases.holder is missing"),
        ("ALTER TABLE leases ADD COLUMN extra TEXT", "column leases.extra is unknown"),
        ("DROP TABLE notices", "table notices is missing"),
        ("DROP TABLE changegate_version", "no changegate schema version"),
    ],
)
def test_a_newer_or_altered_store_is_refused(url, statement, cause):
    execute(open_database(url), statement)
    with pytest.raises(BadInput, match=cause):
        open_database(url)


def test_other_tables_and_an_operators_index_are_left_alone(url):
    execute(Database(url), "CREATE TABLE theirs (n INTEGER)")
    execute(open_database(url), "CREATE INDEX by_title ON changes (title)")
    assert "theirs" in inspect(open_database(url).engine).get_table_names()


def test_a_file_that_is_no_database_is_named_and_kept(tmp_path):
    file = tmp_path / "store.db"
    file.write_text("not a database, " * 100)
    with pytest.raises(BadInput, match="file is not a database"):
        open_database(f"sqlite:///{file}")
    assert file.read_text().startswith("not a database")
