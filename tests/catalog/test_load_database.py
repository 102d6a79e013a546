"""`catalog load` of a real PostgreSQL and a real MySQL."""

import logging
from urllib.parse import quote

import psycopg
import pytest
import sqlalchemy
from sqlalchemy.engine import Engine
from typer.testing import CliRunner

from changegate.catalog.database_url import DatabaseUrl
from changegate.cli.main import app
from changegate.config.settings import Config
from changegate.errors import BadInput
from changegate.kinds.protocol import Submission
from changegate.model.catalog import TableScope
from changegate.service.check import check

PASSWORD = "hunter2@/:#%é"
TABLES = (
    "CREATE TABLE customers (id int PRIMARY KEY, code int UNIQUE, region text, note text)",
    "CREATE TABLE orders (id int, code int, CONSTRAINT fk FOREIGN KEY (code) REFERENCES customers (code))",
    "CREATE VIEW in_europe AS SELECT id FROM customers WHERE region = 'eu'",
    "CREATE VIEW counted AS SELECT count(id) AS n FROM in_europe",
)


@pytest.fixture(params=["postgres", "mysql"])
def database(request, db):
    """Its dialect, and a URL whose user has a password and may write."""
    url = sqlalchemy.make_url(request.getfixturevalue(f"{request.param}_url"))
    driver, user = {
        "postgres": ("postgresql+psycopg", [f"CREATE ROLE {db} LOGIN SUPERUSER PASSWORD '{PASSWORD}'"]),
        "mysql": (
            "mysql+pymysql",
            [f"CREATE USER {db} IDENTIFIED BY '{PASSWORD}'", f"GRANT ALL ON *.* TO {db}"],
        ),
    }[request.param]
    with sqlalchemy.create_engine(url.set(drivername=driver), poolclass=sqlalchemy.NullPool).begin() as admin:
        for statement in (*TABLES, *user):
            admin.exec_driver_sql(statement.replace("%", "%%"))
    return (
        request.param,
        f"{url.drivername}://{db}:{quote(PASSWORD, safe='')}@{url.host}:{url.port}/{url.database}",
    )


def test_a_loaded_database_gives_true_verdicts(database, embedded_as, looked_up, caplog):
    (dialect, url), catalog, notes = database, embedded_as(), []
    with caplog.at_level(logging.DEBUG):
        assert catalog.load_database(DatabaseUrl.parse(url), notes.append) > 0
    assert (looked_up, ["triggers" in note for note in notes]) == ({"127.0.0.1"}, [True])
    assert "hunter2" not in caplog.text

    def effects(column):
        files = (("change.sql", f"ALTER TABLE customers DROP COLUMN {column};".encode()),)
        report = check(Config(), Submission(files=files, dialect=dialect), catalog)
        return report.posture, {one.name: one.effect for one in report.impacted}

    assert effects("region") == ("READY", {"in_europe": "breaks", "counted": "downstream"})
    assert effects("code") == ("READY", {"orders": "breaks"})
    assert effects("note") == ("CLEAR", {})


def test_a_view_in_another_schema_or_one_that_cannot_be_parsed_is_a_consumer(postgres_url, embedded_as):
    with psycopg.connect(postgres_url) as admin:
        admin.execute("""
            CREATE TABLE "User" (id int, name text); CREATE SCHEMA reports;
            CREATE VIEW reports.names AS SELECT name FROM "User";
            CREATE VIEW walk AS WITH RECURSIVE t(n) AS (SELECT id FROM "User" UNION ALL SELECT n FROM t)
                SEARCH DEPTH FIRST BY n SET o CYCLE n SET c USING p SELECT n FROM t
        """)
    catalog = embedded_as()
    catalog.load_database(DatabaseUrl.parse(postgres_url))
    (table,) = catalog.find_table(("User",), TableScope(), [])
    lineage = catalog.trace(table, [], with_sql=True)
    assert {lineage.assets[urn].name for urn in lineage.downstream} == {"names", "walk"}


def test_no_connection_of_a_load_can_write(database, embedded_as):
    refusals = []

    def try_to_write(connection, *_):
        # The listener hears every engine of the process, a store's too.
        is_the_loads = connection.engine.url.database == sqlalchemy.make_url(database[1]).database
        if is_the_loads and not connection.info.setdefault("tried", False):
            connection.info["tried"] = True
            with pytest.raises(sqlalchemy.exc.DBAPIError) as raised:
                connection.exec_driver_sql("CREATE TABLE written (id int)")
            connection.rollback()
            refusals.append(str(raised.value.orig).lower().replace("-", " "))

    sqlalchemy.event.listen(Engine, "before_execute", try_to_write)
    try:
        embedded_as().load_database(DatabaseUrl.parse(database[1]))
    finally:
        sqlalchemy.event.remove(Engine, "before_execute", try_to_write)
    assert refusals
    assert all("read only transaction" in refusal for refusal in refusals)


def test_the_command_shows_no_password(database, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, url = database
    for flags in ([], ["--json"]):
        done = CliRunner().invoke(app, ["catalog", "load", url, *flags], catch_exceptions=False)
        assert (done.exit_code, "hunter2" in done.output, url.rpartition("@")[2] in done.output) == (
            0,
            False,
            True,
        )
    assert not any(b"hunter2" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    for wrong in (f"{url}_gone", f"{url}?shoe=1"):
        with pytest.raises(BadInput, match="cannot be read") as raised:
            CliRunner().invoke(app, ["catalog", "load", wrong], catch_exceptions=False)
        assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2",
        "postgresql://me:x@hunter2@127.0.0.1/app",
        "postgresql://me:hunter2@127.0.0.1",
        "snowflake://me:hunter2@account/app",
        "://me:hunter2@",
    ],
)
def test_a_url_that_cannot_be_loaded_is_not_repeated(url):
    with pytest.raises(BadInput) as raised:
        DatabaseUrl.parse(url)
    assert "hunter2" not in str(raised.value)


def test_a_url_in_place_of_a_file_is_not_repeated(catalog):
    with pytest.raises(BadInput, match="catalog load") as raised:
        catalog.load("postgresql://me:hunter2@127.0.0.1/app")
    assert "hunter2" not in str(raised.value)
