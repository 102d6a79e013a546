import json

import pytest

from changegate.catalog.connection import OLDEST_SERVER
from changegate.embedded.catalog.behaviour import NEWEST_SERVER, Behaviour
from changegate.errors import BadInput, Refused
from changegate.model.catalog import TableScope
from tests.catalog import metadata as m

SOME = m.dataset("some.table")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "There is no"),
        (b"", "not JSON"),
        (b"\xff\xfe\x00", "not JSON"),
        (b"[]", "no metadata"),
        (b"7", "no metadata"),
    ],
)
def test_a_file_that_is_no_metadata_is_bad_input(catalog, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "file.json").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        catalog.load(tmp_path / "file.json")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (7, "entry 2"),
        ({"name": "x"}, "entry 2"),
        ({"proposedSnapshot": {"x": 1}}, "snapshot"),
        (m.live("urn:li:dataset:orders"), "not a valid URN"),
        (m.aspect(SOME, "chartInfo"), "no aspect named chartInfo"),
        (m.aspect(SOME, "upstreamLinage"), "no aspect named upstreamLinage"),
        (m.aspect(SOME, "ownership", owners="ana"), "shape of ownership"),
        (m.fed_by(SOME, "orders"), "refers to 'orders'"),
        (m.live(SOME) | {"changeType": "PATCH", "aspect": {"json": [{"op": "move", "path": "/a"}]}}, "patch"),
        (m.aspect(SOME, "structuredProperties", properties=[m.assignment("unheard", "x")]), "not defined"),
        (m.standing(SOME, criticality=1.0), "takes a string"),
    ],
)
def test_one_bad_entry_loads_nothing(catalog, write_file, db, entry, cause):
    with pytest.raises(BadInput, match=f"{cause}.*Nothing was loaded"):
        catalog.load(write_file(m.live(m.dataset(db)), entry))
    assert catalog.find_table((db,), TableScope(), []) == []


def test_a_load_that_the_catalog_stops_says_how_far_it_came(catalog, write_file, db):
    entries = [m.live(m.dataset(f"{db}.t{number}")) for number in range(200)]
    with pytest.raises(Refused, match="200 of the 201"):
        catalog.load(write_file(*entries, entries[0] | {"changeType": "CREATE"}))


def test_an_aspect_of_another_edition_is_skipped_aloud(catalog, write_file, db):
    notes = []
    assert catalog.load(write_file(m.live(m.dataset(db)), m.aspect(SOME, "costForecast")), notes.append) == 1
    assert ["skipped costForecast (1)" in note for note in notes] == [True]


def test_a_property_may_be_defined_after_its_use(catalog, write_file, db):
    used = m.aspect(m.dataset(db), "structuredProperties", properties=[m.assignment(db, 1.5)])
    assert catalog.load(write_file(used, m.defined(db, "number"))) == 2


def node(db, kind, name, **more):
    return {
        "unique_id": f"{kind}.shop.{name}",
        "resource_type": kind,
        "name": name,
        "database": db,
        "schema": "main",
        "package_name": "shop",
        "original_file_path": f"models/{name}.sql",
        "description": "",
        "config": {},
        "columns": {},
        "meta": {},
        "tags": [],
        **more,
    }


def model(db, name, sql, *parents):
    made = {"raw_code": "{{ as_written() }}", "compiled_code": sql, "language": "sql"}
    return node(
        db, "model", name, config={"materialized": "table"}, depends_on={"nodes": list(parents)}, **made
    )


@pytest.fixture
def target(tmp_path, db):
    columns = {"id": {"name": "id", "description": "", "meta": {"pii": True}, "tags": [], "data_type": "int"}}
    source = node(db, "source", "sales", identifier="raw_sales", source_name="raw", columns=columns)
    source["meta"] = {"classification": "Sensitive"}
    models = [
        model(
            db,
            "orders",
            f"with s as (select id from {db}.main.raw_sales) select id as k from s",
            source["unique_id"],
        ),
        model(db, "uncompiled", None, "model.shop.orders"),
        model(db, "sneaky", f"select id from {db}.main.raw_sales"),
    ]
    about = {"adapter_type": "duckdb", "dbt_version": "1.10.0", "project_name": "shop"}
    manifest = {
        "metadata": about | {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json"},
        "nodes": {one["unique_id"]: one for one in models},
        "sources": {source["unique_id"]: source},
    }
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    return tmp_path


@pytest.mark.parametrize("version", [OLDEST_SERVER, NEWEST_SERVER])
def test_dbt_artifacts_load_offline_and_say_what_lineage_they_lack(
    embedded_as, version, target, db, looked_up
):
    catalog, notes = embedded_as(Behaviour(version)), []
    assert catalog.load(target, notes.append) > 0
    (source,) = catalog.find_table(("raw_sales",), TableScope(platform="duckdb"), [])
    lineage = catalog.trace(source, [], columns=["id"], with_sql=True)
    assert looked_up == {"127.0.0.1"}

    orders, uncompiled = (m.dataset(f"{db}.main.{name}", "duckdb") for name in ("orders", "uncompiled"))
    assert set(lineage.edges) == {(source, orders), (orders, uncompiled)}
    assert lineage.column_paths["id"][orders] == ("raw_sales.id", "orders.k")
    assert (lineage.assets[orders].dbt.file_path, lineage.assets[uncompiled].sql) == (
        "models/orders.sql",
        None,
    )
    assert lineage.assets[source].columns[0].labels == ("pii: True",)
    assert lineage.assets[source].labels == ("classification: Sensitive",)
    assert "no catalog.json" in notes[0]
    assert "no compiled SQL for uncompiled" in notes[1]
    assert "sneaky reads raw_sales without ref()" in notes[2]
    assert "The model" not in " ".join(notes[3:])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("catalog.json", "{"),
        ("manifest.json", '{"metadata": {}, "nodes": {}}'),
        ("manifest.json", '{"metadata": {"adapter_type": "duckdb"}, "nodes": {"a": 1}}'),
    ],
)
def test_broken_dbt_artifacts_are_bad_input(catalog, target, name, content):
    (target / name).write_text(content)
    with pytest.raises(BadInput, match="dbt docs generate"):
        catalog.load(target)
