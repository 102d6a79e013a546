"""The embedded catalog, as DataHub's own clients see it."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import anyio
import httpx
import pytest
from datahub.configuration.common import GraphError, OperationalError
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.graph.client import DataHubGraph
from datahub.ingestion.graph.config import DatahubClientConfig
from datahub.metadata import schema_classes as model
from datahub.specific.dataset import DatasetPatchBuilder
from mcp import ClientSession, StdioServerParameters, stdio_client

from changegate.embedded.catalog import lineage, search
from changegate.embedded.catalog.server import serve_catalog
from changegate.errors import BadInput, Unavailable
from tests.catalog import metadata as m

LINEAGE = """query ($urn: String!, $count: Int, $fresh: Boolean) {
  searchAcrossLineage(
    input: {urn: $urn, direction: DOWNSTREAM, count: $count, searchFlags: {skipCache: $fresh}}
  ) { total count }
}"""


@pytest.fixture(params=[False, True], ids=["restli", "openapi"])
def graph(request, embedded_url):
    with DataHubGraph(DatahubClientConfig(server=embedded_url, openapi_ingestion=request.param)) as graph:
        yield graph


def emit(graph, *entries):
    graph.emit_mcps([MetadataChangeProposalWrapper.from_obj(json.loads(json.dumps(one))) for one in entries])


def test_the_schema_check_rejects_what_datahub_would(samples, conformance):
    assert (
        conformance.faults_in({"query": "{ me { corpUser { urn } } }"}, {"me": {"corpUser": {"urn": "u"}}})
        == []
    )
    assert conformance.faults_in(
        {"query": "{ me { corpUser { urn } } }"}, {"me": {"corpUser": {"urn": None}}}
    )
    assert conformance.faults_in({"query": "{ me { corpUser { shoe } } }"}, None)


def test_the_mcp_server_reads_every_entity_type_of_the_public_catalogs(catalog, public, conformance):
    by_kind = {}
    for urn in public:
        by_kind.setdefault(urn.split(":")[2], []).append(urn)
    chosen = [urn for urns in by_kind.values() for urn in {urns[0], urns[len(urns) // 2], urns[-1]}]
    checked = conformance.checked
    found = catalog._tools().call("get_entities", {"urns": chosen}, [])["result"]
    assert [(one["urn"], one.get("error")) for one in found] == [(urn, None) for urn in chosen]
    assert len(by_kind) == 23
    assert conformance.checked - checked >= len(chosen)


def test_the_mcp_servers_other_read_tools_work(catalog, public):
    def call(tool, **arguments):
        return catalog._tools().call(tool, arguments, [])

    found = call("search", query="/q order_items", filter="platform = snowflake")["searchResults"]
    (urn,) = [row["entity"]["urn"] for row in found]
    assert "unit_price" in [field["fieldPath"] for field in call("list_schema_fields", urn=urn)["fields"]]
    assert call("get_dataset_queries", urn=m.dataset("SampleHiveDataset", "hive"))["total"] > 0


def test_the_stock_mcp_server_works_over_stdio(embedded_url, connect, write_file, db, tmp_path):
    source, consumer = m.dataset(f"{db}.a"), m.dataset(f"{db}.b")
    connect(embedded_url).load(write_file(m.live(source), m.fed_by(consumer, source)))
    environment = {"DATAHUB_GMS_URL": embedded_url, "HOME": str(tmp_path)}
    environment |= {
        name: os.environ[name] for name in ("DATAHUB_TELEMETRY_ENABLED", "FASTMCP_CHECK_FOR_UPDATES")
    }
    server = StdioServerParameters(command=sys.executable, args=["-m", "mcp_server_datahub"], env=environment)

    async def ask():
        with (tmp_path / "log").open("w") as log:
            async with stdio_client(server, log) as streams, ClientSession(*streams) as session:
                await session.initialize()
                return await session.call_tool("get_lineage", {"urn": source, "upstream": False})

    with ThreadPoolExecutor(1) as pool:  # another test may have left an event loop in this thread
        rows = pool.submit(anyio.run, ask).result().structuredContent["downstreams"]["searchResults"]
    assert [row["entity"]["urn"] for row in rows] == [consumer]


@pytest.mark.parametrize("name", ["bootstrap_mce", "dbt_golden"])
def test_the_rest_sink_ingests_a_public_file(samples, catalog_url, name):
    from datahub.ingestion.run.pipeline import Pipeline

    recipe = {
        "source": {"type": "file", "config": {"path": str(samples / "catalogs" / f"{name}.json")}},
        "sink": {"type": "datahub-rest", "config": {"server": catalog_url}},
    }
    pipeline = Pipeline.create(recipe, report_to=None, no_progress=True)
    with ThreadPoolExecutor(1) as pool:  # off the main thread it does not look for a newer version
        pool.submit(pipeline.run).result()
    pipeline.raise_from_status()
    with DataHubGraph(DatahubClientConfig(server=catalog_url)) as graph:
        assert len(list(graph.get_urns_by_filter(entity_types=["dataset"], batch_size=3))) > 5


def test_patches_add_once_and_remove_only_what_they_name(graph, db):
    urn, parent = m.dataset(f"{db}/a~b"), m.dataset(f"{db}.parent")
    emit(graph, m.owned(urn, "ana", "bo"))
    edge = model.FineGrainedLineageClass("FIELD_SET", "FIELD", [m.field(parent, "x")], [m.field(urn, "y")])
    patch = DatasetPatchBuilder(urn).add_tag(model.TagAssociationClass("urn:li:tag:a/b"))
    patch.add_term(model.GlossaryTermAssociationClass("urn:li:glossaryTerm:t")).add_custom_property("k", "v")
    patch.remove_owner("urn:li:corpuser:ana").add_fine_grained_lineage(edge)
    for _ in range(2):
        graph.emit_mcps(patch.build())
    assert [one.tag for one in graph.get_tags(urn).tags] == ["urn:li:tag:a/b"]
    assert [one.urn for one in graph.get_glossary_terms(urn).terms] == ["urn:li:glossaryTerm:t"]
    assert [one.owner for one in graph.get_ownership(urn).owners] == ["urn:li:corpuser:bo"]
    assert graph.get_entity_semityped(urn)["datasetProperties"].customProperties == {"k": "v"}
    (stored,) = graph.get_aspect(urn, model.UpstreamLineageClass).fineGrainedLineages
    assert (stored.upstreams, stored.downstreams) == (edge.upstreams, edge.downstreams)
    graph.emit_mcps(DatasetPatchBuilder(urn).remove_fine_grained_lineage(edge).build())
    assert graph.get_aspect(urn, model.UpstreamLineageClass).fineGrainedLineages == []


def test_structured_properties_are_checked_as_datahub_does(graph, db):
    urn = m.dataset(db)

    def assign(name, *values):
        return m.aspect(urn, "structuredProperties", properties=[m.assignment(f"{db}.{name}", *values)])

    emit(
        graph,
        m.defined(f"{db}.level", allowedValues=[{"value": {"string": one}} for one in "ab"]),
        m.defined(f"{db}.size", "number"),
        m.defined(f"{db}.fixed", immutable=True),
        m.defined(f"{db}.gone"),
        m.live(f"urn:li:structuredProperty:{db}.gone", removed=True),
    )
    for entry, cause in (
        (assign("unheard", "a"), "not defined"),
        (assign("gone", "a"), "not defined"),
        (assign("level", "c"), "one of"),
        (assign("level", "a", "b"), "one value"),
        (assign("size", "big"), "takes a number"),
    ):
        with pytest.raises(OperationalError, match=cause):
            emit(graph, m.live(urn), entry)
    assert not graph.exists(urn)
    emit(graph, assign("fixed", "a"))
    with pytest.raises(OperationalError, match="immutable"):
        emit(graph, assign("fixed", "b"))
    with pytest.raises(OperationalError, match="cannot change"):
        emit(graph, m.defined(f"{db}.size", "string"))


@pytest.mark.filterwarnings("ignore:Use get_entities")
def test_a_soft_delete_hides_and_a_hard_delete_erases(graph, db):
    emit(graph, m.live(urn := m.dataset(db)))
    assert list(graph.get_urns_by_filter(query=db)) == [urn]
    graph.soft_delete_entity(urn)
    assert (graph.exists(urn), list(graph.get_urns_by_filter(query=db))) == (True, [])
    assert list(graph.get_entities("dataset", [urn], ["status"])) == [urn]
    assert graph.get_entities_v2("dataset", [urn], ["status"]) == {
        urn: {"status": {"value": {"removed": True}}}
    }
    graph.hard_delete_entity(urn)
    assert not graph.exists(urn)
    assert list(graph.get_entity_semityped(urn)) == ["datasetKey"]


def test_lineage_has_datahubs_cache_and_limits(graph, db, monkeypatch):
    source = m.dataset(db)

    def ask(count=10, fresh=True):
        return graph.execute_graphql(LINEAGE, {"urn": source, "count": count, "fresh": fresh})[
            "searchAcrossLineage"
        ]

    assert ask(fresh=False)["total"] == 0
    emit(graph, *(m.fed_by(m.dataset(f"{db}.c{number}"), source) for number in range(3)))
    assert (ask(fresh=False)["total"], ask()["total"]) == (0, 3)
    monkeypatch.setattr(search, "_COUNT_WHEN_OVER", 2)
    assert (ask(10_000), ask(10_001)) == ({"total": 3, "count": 3}, {"total": 3, "count": 2})
    monkeypatch.setattr(lineage, "MAX_RELATIONS", 2)
    with pytest.raises(GraphError, match="relations"):
        ask()


def test_bad_requests_get_a_4xx_or_a_graphql_error(embedded_url):
    with httpx.Client(base_url=embedded_url, trust_env=False) as client:
        for body in (b"{", b"[]", b'{"proposal": {}}', b""):
            assert client.post("/aspects?action=ingestProposal", content=body).status_code == 400
        assert client.get("/aspects/orders?aspect=status").status_code == 404
        assert client.get("/config", headers={"Origin": "http://page.test"}).status_code == 403
        for query in ("{", "{ shoe }", "{ me { corpUser { shoe } } }", "mutation { addTag }"):
            assert client.post("/api/graphql", json={"query": query}).json()["errors"]


def test_a_busy_port_or_a_foreign_file_is_explained(embedded_url, tmp_path):
    (tmp_path / "notes").write_text("not a database" * 20)
    with pytest.raises(BadInput, match="cannot use"), serve_catalog(tmp_path / "notes"):
        pass
    with pytest.raises(Unavailable, match="free port"), serve_catalog(None, httpx.URL(embedded_url).port):
        pass


@contextmanager
def killed_afterwards(path):
    command = [sys.executable, "-m", "changegate.embedded.catalog", "--db", path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def test_what_was_acknowledged_survives_kill_9(tmp_path, connect, write_file):
    source, consumer = m.dataset("a"), m.dataset("b")
    with killed_afterwards(tmp_path / "catalog.db") as url:
        connect(url).load(write_file(m.live(source), m.fed_by(consumer, source)))
    with serve_catalog(tmp_path / "catalog.db") as url:
        assert connect(url).trace(source, []).downstream == (consumer,)
