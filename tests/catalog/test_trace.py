from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from changegate.catalog import listing
from changegate.embedded.catalog import lineage as embedded_lineage
from changegate.model.catalog import TableScope, Vocabulary
from changegate.model.review import Severity
from changegate.review.graph import shortest_paths
from tests.catalog import metadata as m
from tests.catalog.metadata import chain, fan


def test_a_chain_is_traced_to_any_depth_in_one_mcp_call(catalog, given, db):
    urns, entries = chain(db, 8)
    given(*entries, m.owned(urns[7], "ana"))
    calls = []
    lineage = catalog.trace(urns[0], calls)
    assert shortest_paths(lineage)[urns[7]] == tuple(urns)
    assert lineage.assets[urns[7]].owners == ("urn:li:corpuser:ana",)
    assert lineage.assets[urns[6]].owners == lineage.gaps == ()
    assert [call.tool for call in calls if call.via == "mcp"] == ["get_lineage"]
    assert catalog.trace(urns[0], []) == lineage


def test_the_walk_goes_on_where_the_server_stops(catalog, given, db, monkeypatch):
    monkeypatch.setattr(embedded_lineage, "MAX_HOPS", 3)
    monkeypatch.setattr(listing, "DEEPEST", 3)
    urns, entries = chain(db, 8)
    given(*entries)
    lineage = catalog.trace(urns[0], [])
    assert (lineage.downstream, lineage.gaps) == (tuple(urns[1:]), ())


def test_a_thousand_consumers_are_all_found(catalog, given, hooks, db):
    source, consumers, entries = fan(db, 1000)
    given(*entries)
    hooks.clear()  # checking so large a reply against the schema takes seconds
    lineage = catalog.trace(source, [])
    assert set(lineage.edges) == {(source, one) for one in consumers}
    assert (set(lineage.downstream), lineage.gaps) == (set(consumers), ())


def test_an_answer_cut_by_the_token_budget_is_paged(catalog, given, db, monkeypatch):
    catalog.warm()
    monkeypatch.setattr("mcp_server_datahub.graphql_helpers.TOOL_RESPONSE_TOKEN_LIMIT", 600)
    source, consumers, entries = fan(db, 12)
    given(*entries)
    calls = []
    lineage = catalog.trace(source, calls)
    assert (set(lineage.downstream), lineage.gaps) == (set(consumers), ())
    assert sum(call.tool == "get_lineage" for call in calls) > 1


def test_an_index_that_is_behind_the_stored_edges_is_a_transient_gap(catalog, given, rewrite, db):
    urns, entries = chain(db, 3)
    given(*entries)

    def lose_the_middle(answer):
        answer["searchResults"] = [row for row in answer["searchResults"] if row["entity"]["urn"] != urns[1]]
        answer["total"] = len(answer["searchResults"])

    rewrite("searchAcrossLineage", lose_the_middle)
    lineage = catalog.trace(urns[0], [])
    assert lineage.downstream == tuple(urns[1:])
    assert [(gap.blocking, gap.transient) for gap in lineage.gaps] == [(True, True)]


def test_what_the_catalog_does_not_have_is_never_taken_for_unused(catalog, given, db):
    known, gone = m.dataset(f"{db}.public.orders"), m.dataset(f"{db}.public.gone")
    given(m.aspect(known, "browsePaths", paths=["/a"]), m.live(gone, removed=True))
    for urn in (m.dataset(f"{db}.public.Orders"), gone, "orders", "urn:li:nothing:x", "urn:li:dataset:(a)"):
        lineage = catalog.trace(urn, [])
        assert [gap.blocking for gap in lineage.gaps] == [True], urn
        assert list(lineage.assets) == [urn]
    assert catalog.trace(known, []).gaps == ()


def test_a_consumer_added_since_the_last_trace_is_seen(catalog, given, db):
    urns, entries = chain(db, 2)
    given(entries[0])
    assert catalog.trace(urns[0], []).downstream == ()
    given(entries[1])
    assert catalog.trace(urns[0], []).downstream == (urns[1],)


def test_a_removed_asset_stays_only_where_lineage_runs_through_it(catalog, given, db):
    urns, entries = chain(db, 5)
    given(*entries, *(m.live(urns[at], removed=True) for at in (1, 2, 4)))
    lineage = catalog.trace(urns[0], [])
    assert shortest_paths(lineage)[urns[3]] == tuple(urns[:4])
    assert [lineage.assets[urn].removed for urn in lineage.downstream] == [True, True, False]
    assert lineage.gaps == ()


def test_a_table_known_only_as_a_jobs_output_is_a_consumer_that_can_be_given_an_owner(catalog, given, db):
    source, ghost = m.dataset(f"{db}.public.a"), m.dataset(f"{db}.public.b")
    job = f"urn:li:dataJob:(urn:li:dataFlow:(airflow,{db},prod),copy)"
    given(m.live(source), m.aspect(job, "dataJobInputOutput", inputDatasets=[source], outputDatasets=[ghost]))
    assert shortest_paths(catalog.trace(source, []))[ghost] == (source, job, ghost)
    given(m.live("urn:li:corpuser:ana"))
    catalog.assign_owner(ghost, "ana")
    assert catalog.trace(source, []).assets[ghost].owners == ("urn:li:corpuser:ana",)


def test_a_consumer_with_no_stored_path_is_kept_and_said_to_have_none(catalog, given, db):
    source, output = m.dataset(f"{db}.public.a"), m.dataset(f"{db}.public.b")
    job = f"urn:li:dataJob:(urn:li:dataFlow:(airflow,{db},prod),copy)"
    edges = m.aspect(job, "dataJobInputOutput", inputDatasets=[source], outputDatasets=[output])
    given(m.live(source), m.live(output), edges, m.live(job, removed=True))
    lineage = catalog.trace(source, [])
    assert output in shortest_paths(lineage)
    assert [gap.asset for gap in lineage.gaps] == [output]


def test_a_cycle_ends(catalog, given, db):
    urns, entries = chain(db, 3)
    given(*entries, m.fed_by(urns[0], urns[2]))
    assert catalog.trace(urns[0], []).edges == tuple(pairwise(urns))


@pytest.mark.parametrize("with_siblings", [False, True])
def test_twins_are_one_asset_from_whichever_the_trace_starts(catalog, given, db, with_siblings):
    table, model = m.dataset(f"eu.{db}.main.orders"), m.dataset(f"{db.upper()}.main.orders", "dbt")
    of_table, of_model = m.dataset(f"{db}.main.x"), m.dataset(f"{db}.main.y", "dbt")
    link = m.aspect(table, "siblings", siblings=[model], primary=False)
    given(
        link if with_siblings else m.fed_by(table, model),
        *([m.aspect(model, "siblings", siblings=[table], primary=True)] * with_siblings),
        *(m.owned(table, "ana"), m.owned(model, "bo"), m.fed_by(of_table, table), m.fed_by(of_model, model)),
    )
    for start, twin in ((table, model), (model, table)):
        lineage = catalog.trace(start, [])
        source = lineage.assets[lineage.source]
        assert set(lineage.edges) == {(start, of_table), (start, of_model)}
        assert (source.twins, source.platform, len(source.owners)) == ((twin,), "postgres", 2)


def test_a_model_is_not_the_twin_of_a_parent_with_the_same_name(catalog, given, db):
    parent, model = m.dataset(f"{db}.main.orders", "mysql"), m.dataset(f"{db}.main.orders", "dbt")
    given(m.live(parent), m.fed_by(model, parent), m.aspect(model, "subTypes", typeNames=["Model"]))
    assert catalog.trace(parent, []).downstream == (model,)


def test_a_consumer_that_shares_only_a_models_last_name_is_not_its_twin(catalog, given, db):
    model, topic = m.dataset(f"shop.main.{db}", "dbt"), m.dataset(db, "kafka")
    given(m.live(model), m.fed_by(topic, model))
    assert catalog.trace(model, []).downstream == (topic,)


def test_a_rival_authority_is_among_the_assets(catalog, given, db):
    (source, feed), entries = chain(db, 2)
    rival = m.dataset(f"{db}.erp")
    given(
        *entries,
        m.fed_by(feed, source, rival),
        *(m.standing(urn, authority="source_of_truth") for urn in (source, rival)),
        m.standing(feed, criticality="High", customer_facing="false"),
        m.aspect(feed, "globalTags", **m.tags("Simulated")),
    )
    lineage = catalog.trace(source, [])
    assert {urn for urn, asset in lineage.assets.items() if asset.authority} == {source, rival}
    assert (lineage.downstream, lineage.gaps) == ((feed,), ())
    found = lineage.assets[feed]
    assert (found.criticality, found.customer_facing, found.simulated) == (Severity.HIGH, False, True)


@pytest.mark.parametrize(
    ("name", "value", "blocking"),
    [
        ("authority", "Source of truth", True),
        ("authority", "yes", False),
        ("criticality", "urgent", False),
        ("customer_facing", "maybe", False),
    ],
)
def test_a_malformed_property_is_a_gap(catalog, given, db, name, value, blocking):
    (source, feed), entries = chain(db, 2)
    given(*entries, m.standing(feed, **{name: value}))
    lineage = catalog.trace(source, [])
    assert [(gap.asset, gap.blocking, value in gap.reason) for gap in lineage.gaps] == [
        (feed, blocking, True)
    ]
    assert not lineage.assets[feed].authority


def test_the_latest_run_decides_whether_an_assertion_is_failing(catalog, given, db):
    source = m.dataset(f"{db}.public.a")
    entries = [m.live(source)]
    for name, results in (
        ("mended", ("FAILURE", "SUCCESS")),
        ("broken", ("SUCCESS", "FAILURE")),
        ("new", ()),
    ):
        urn = f"urn:li:assertion:{db}{name}"
        on = {"type": "check", "entity": source, "field": m.field(source, "id")}
        entries.append(m.aspect(urn, "assertionInfo", type="CUSTOM", description=name, customAssertion=on))
        run = {"runId": "r", "asserteeUrn": source, "assertionUrn": urn, "status": "COMPLETE"}
        for at, result in reversed(list(enumerate(results, start=1))):
            entries.append(
                m.aspect(urn, "assertionRunEvent", timestampMillis=at, result={"type": result}, **run)
            )
    given(*entries)
    found = {
        (one.name, one.column, one.failing) for one in catalog.trace(source, []).assets[source].assertions
    }
    assert found == {("mended", "id", False), ("broken", "id", True), ("new", "id", False)}


def test_two_catalogs_answer_many_threads_at_once(catalog, given, connect, catalog_url, write_file, db):
    urns, entries = chain(db, 3)
    given(*entries)
    other = connect(catalog_url, vocabulary=Vocabulary(authority="golden", source_of_truth="yes"))
    marked = m.aspect(urns[0], "structuredProperties", properties=[m.assignment("golden", "yes")])
    other.load(write_file(*entries[:2], marked))
    with ThreadPoolExecutor(8) as pool:
        lineages = list(pool.map(lambda one: one.trace(urns[0], []), [catalog, other] * 4))
    assert [(len(one.downstream), one.assets[urns[0]].authority) for one in lineages] == [
        (2, False),
        (1, True),
    ] * 4


def test_the_showcase_reaches_every_chart_and_dashboard(catalog, public):
    (source,) = catalog.find_table(("order_entry", "order_items"), TableScope(platform="snowflake"), [])
    calls = []
    lineage = catalog.trace(source, calls, columns=["UNIT_PRICE"], with_sql=True)
    kinds = [lineage.assets[urn].kind for urn in lineage.downstream]
    assert (kinds.count("chart"), kinds.count("dashboard"), lineage.gaps) == (12, 3, ())
    assert (
        set(lineage.column_paths["UNIT_PRICE"])
        < set(lineage.column_reach["UNIT_PRICE"])
        < set(lineage.downstream)
    )
    assert 0 < sum(call.tool == "get_lineage_paths_between" for call in calls) <= 8


def test_dbt_lineage_sent_as_patches_is_followed(catalog, public):
    (source,) = catalog.find_table(("pagila", "public", "customer"), TableScope(), [])
    lineage = catalog.trace(source, [], columns=["email"], with_sql=True)
    view = m.dataset("pagila.public.an-aliased-view-for-monthly-billing")
    assert lineage.column_reach["email"][view] == ("email",)
    asset = lineage.assets[view]
    assert "{{" in asset.raw_sql
    assert "{{" not in asset.sql
    assert asset.dbt.file_path.endswith(".sql")
