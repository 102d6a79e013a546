import pytest

from changegate.catalog import find
from changegate.errors import Unavailable
from changegate.model.catalog import TableScope
from tests.catalog import metadata as m


def test_names_and_settings_choose_between_tables(catalog, given, db):
    public, audit = m.dataset(f"shop.public.{db}"), m.dataset(f"shop.audit.{db}")
    dev, other = m.dataset(f"shop.public.{db}", env="DEV"), m.dataset(f"other.public.{db}")
    eu, mysql = m.dataset(f"eu.SHOP.PUBLIC.{db.upper()}", "snowflake"), m.dataset(f"store.{db}", "mysql")
    noise = [m.dataset(f"shop.public.{db}_old"), m.dataset(f"shop.{db}.x"), m.dataset(f"view.{db}", "looker")]
    gone = m.live(m.dataset(f"gone.public.{db}"), removed=True)
    given(*map(m.live, (public, audit, dev, other, eu, mysql, *noise)), gone)

    def found(*above, **scope):
        return set(catalog.find_table((*above, db.title()), TableScope(**scope), []))

    assert found() == {public, audit, dev, other, eu, mysql}
    assert found("shop", "public") == {public, dev, eu}
    assert found("public", database="shop", platform="PostgreSQL", env="prod") == {public}
    assert found(default_schema="audit") == {audit}
    assert found("audit", default_schema="public") == {audit}
    assert found(platform_instance="eu") == {eu}
    assert found(database="store") == {mysql}
    assert found("server", "store") == {mysql}
    assert found("gone", "public") == found("nowhere") == set()


def test_a_bare_name_in_the_catalog_stands_only_for_the_default_schema(catalog, given, db):
    given(m.live(urn := m.dataset(db, "sqlite")))
    assert catalog.find_table(("main", db), TableScope(), []) == [urn]
    assert catalog.find_table(("audit", db), TableScope(), []) == []


def test_twins_are_one_candidate_even_if_the_table_was_never_ingested(catalog, given, db):
    table, source = m.dataset(f"shop.public.{db}"), m.dataset(f"shop.public.{db}", "dbt")
    given(m.fed_by(source, table), m.aspect(source, "subTypes", typeNames=["Source"]))
    assert catalog.find_table((db,), TableScope(platform="postgres"), []) == [source]
    given(m.live(table))
    assert catalog.find_table((db,), TableScope(), []) == [table]


def test_a_name_with_characters_that_a_urn_escapes_is_found(catalog, given, db):
    given(m.live(urn := m.dataset(f"shop.public.{db} %28a%2Cb%29")))
    assert catalog.find_table((f"{db} (a,b)",), TableScope(), []) == [urn]


def test_every_page_of_the_search_is_read_and_a_short_one_is_no_answer(
    catalog, given, rewrite, db, monkeypatch
):
    monkeypatch.setattr(find, "PAGE", 1)
    urns = [m.dataset(f"{database}.public.{db}") for database in "abc"]
    given(*map(m.live, urns))
    assert catalog.find_table((db,), TableScope(), []) == urns
    rewrite("scrollAcrossEntities", lambda answer: answer.update(nextScrollId=None))
    with pytest.raises(Unavailable, match="1 of 3"):
        catalog.find_table((db,), TableScope(), [])
