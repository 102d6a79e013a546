import pytest

from tests.catalog import metadata as m


@pytest.fixture
def tables(db):
    return [m.dataset(f"{db}.public.{name}") for name in "abcd"]


def test_column_lineage_names_a_subset_of_the_consumers_and_proves_its_paths(catalog, given, tables, db):
    a, b, c, table_edge_only = tables
    given(
        m.schema(a, "id", "other"),
        m.fed_by(b, a, columns={m.field(a, "other"): "key", m.field(a, "id"): "key"}),
        m.fed_by(c, b, columns={m.field(b, "key"): "buyer"}),
        m.fed_by(table_edge_only, a),
    )
    calls = []
    lineage = catalog.trace(a, calls, columns=["ID", "misspelt"])
    assert lineage.downstream == (b, c, table_edge_only)
    assert lineage.column_reach == {"ID": {b: ("key",), c: ("buyer",)}, "misspelt": {}}
    assert lineage.column_paths["ID"][c] == tuple(
        f"{db}.public.{one}" for one in ("a.id", "b.key", "c.buyer")
    )
    assert lineage.column_paths["ID"][b] == lineage.column_paths["ID"][c][:2]
    assert sum(call.tool == "get_lineage_paths_between" for call in calls) == 1


def test_every_spelling_of_a_column_is_followed(catalog, given, tables):
    a, b, c, d = tables
    typed_path = "[version=2.0].[type=string].Price"
    given(
        m.schema(a, typed_path),
        m.fed_by(b, a, columns={m.field(a, typed_path): "one"}),
        m.fed_by(c, a, columns={m.field(a, "PRICE"): "two"}),
        m.fed_by(d, c, columns={m.field(c, "TWO"): "three"}),
    )
    lineage = catalog.trace(a, [], columns=["price"])
    assert [column.name for column in lineage.assets[a].columns] == ["Price"]
    assert lineage.column_reach["price"] == {b: ("one",), c: ("two",), d: ("three",)}


@pytest.mark.parametrize(
    ("name", "path"), [("null", "null"), ("sum(a, b)", "sum%28a%2C b%29"), ("at", "at.city")]
)
def test_a_column_with_an_awkward_name_is_followed_and_no_further(catalog, given, tables, name, path):
    a, b, c, _ = tables
    given(m.schema(a, path), m.fed_by(b, columns={m.field(a, path): "x"}), m.fed_by(c, a))
    assert catalog.trace(a, [], columns=[name]).column_reach[name] == {b: ("x",)}


def test_the_walk_goes_on_from_a_consumer_that_only_column_lineage_knows(catalog, given, tables, db):
    a = tables[0]
    chart, board = f"urn:li:chart:(looker,{db})", f"urn:li:dashboard:(looker,{db})"
    uses = [{"schemaFieldUrn": m.field(a, "id"), "schemaField": m.schema_field("Id")}]
    given(
        m.schema(a, "id"),
        m.chart(chart),
        m.aspect(chart, "inputFields", fields=uses),
        m.dashboard(board, chart),
    )
    lineage = catalog.trace(a, [], columns=["id"])
    assert (lineage.edges, lineage.gaps) == (((chart, board), (a, chart)), ())


def test_a_field_listed_as_a_row_of_its_own_counts_for_its_dataset(catalog, given, rewrite, tables):
    a, b, _, _ = tables
    given(m.schema(a, "id"), m.fed_by(b, columns={m.field(a, "id"): "key"}))

    def ungroup(answer):
        for row in answer["searchResults"]:
            row["entity"] = row["paths"][0]["path"][-1]

    rewrite("searchAcrossLineage", ungroup)
    lineage = catalog.trace(a, [], columns=["id"])
    assert (lineage.downstream, lineage.column_reach["id"]) == ((b,), {b: ("key",)})


def test_column_edges_that_the_index_loses_are_found(catalog, given, tables):
    a, b, _, _ = tables
    entry = m.fed_by(b, a, columns={m.field(a, "id"): "key"})
    entry["aspect"]["json"]["fineGrainedLineages"].insert(
        0, {"upstreamType": "NONE", "downstreamType": "FIELD"}
    )
    given(m.schema(a, "id"), entry)
    lineage = catalog.trace(a, [], columns=["id"])
    assert (lineage.column_reach["id"], lineage.column_paths["id"]) == ({b: ("key",)}, {})


def test_a_path_that_the_tool_denies_changes_no_verdict(catalog, given, tables, db):
    a, b, _, _ = tables
    others = [m.dataset(f"{db}.a.p{number}") for number in range(101)]
    feeds = {m.field(one, "id"): "key" for one in (*others, a)}
    given(m.schema(a, "id"), *map(m.live, others), m.fed_by(b, a, columns=feeds))
    lineage = catalog.trace(a, [], columns=["id"])
    assert (lineage.column_reach["id"], lineage.gaps) == ({b: ("key",)}, ())


def test_a_wide_schema_comes_whole_with_labels_from_wherever_they_are_kept(catalog, given, tables, db):
    a, term = tables[0], "urn:li:glossaryTerm:0b7e3a52-6c1d-4f0e-9a77-2f4c8d1e5b90"
    termed = {"terms": [{"urn": term}], "auditStamp": m.STAMP}
    edits = [{"fieldPath": "EDITED", "glossaryTerms": termed}]
    tagged = m.schema_field("ingested", globalTags=m.tags(f"{db}-undefined"))
    given(
        m.schema(a, *(f"c{number}" for number in range(600)), tagged, "edited", "own"),
        m.aspect(a, "editableSchemaMetadata", editableSchemaFieldInfo=edits),
        m.aspect(term, "glossaryTermInfo", name="PII", definition="", termSource="INTERNAL"),
        m.aspect(m.field(a, "own"), "globalTags", **m.tags("no-removal")),
    )
    columns = catalog.trace(a, [], columns=["own"]).assets[a].columns
    assert len(columns) == 603
    assert [column.labels for column in columns[600:]] == [(f"{db}-undefined",), ("PII",), ("no-removal",)]


def test_only_whole_sql_is_given_as_sql(catalog, given, db):
    source, query = m.dataset(f"{db}.s"), f"urn:li:query:{db}"
    urns = {name: m.dataset(f"{db}.{name}") for name in ("view", "jinja", "cut", "lookml", "filled")}

    def view(name, logic, language="SQL"):
        return m.aspect(
            urns[name], "viewProperties", materialized=False, viewLogic=logic, viewLanguage=language
        )

    stamps = {"created": m.STAMP, "lastModified": m.STAMP, "source": "SYSTEM"}
    given(
        m.schema(source, "id"),
        *(m.fed_by(urn, source) for urn in urns.values()),
        m.fed_by(urns["filled"], source, query=query),
        m.aspect(query, "queryProperties", statement={"value": "insert into f select id from s"}, **stamps),
        view("view", "select id from s"),
        view("jinja", "select id from {{ ref('s') }}"),
        view("cut", "select a, b, ..."),
        view("lookml", "view: s {}", "lookml"),
    )
    assets = catalog.trace(source, [], with_sql=True).assets
    assert {name: assets[urn].sql for name, urn in urns.items() if assets[urn].sql} == {
        "view": "select id from s",
        "filled": "insert into f select id from s",
    }
