"""The SQL that defines an asset, where the catalog has all of it."""

import re
from collections.abc import Iterable, Mapping, Sequence

from changegate.catalog.records import Record
from changegate.catalog.relationships import Json
from changegate.model.catalog import DbtNode

# DataHub's sources cut longer SQL here, and what is left would hide the uses in the rest.
_CUT_AT = 1024 * 1024


def queries_of(record: Record) -> list[str]:
    """The URNs of the queries that fill a table. A table edge keeps one; others are only on column edges."""
    lineage = record.get("upstreamLineage", {})
    on_tables = [edge.get("query") for edge in lineage.get("upstreams", ())]
    on_columns = [edge["query"] for edge in lineage.get("fineGrainedLineages", ()) if "query" in edge]
    # An edge with no query is filled by something else, for which the others cannot speak.
    return list(dict.fromkeys(on_tables + on_columns)) if all(on_tables) else []


def sql_of(twins: Sequence[Record], queries: Mapping[str, Record]) -> tuple[str | None, str | None]:
    """Compiled, and as written. The first twin that has it wins."""
    compiled, raw = None, None
    for record in twins:
        view = record.get("viewProperties", {})
        if view.get("viewLanguage", "").lower() == "sql":
            written = view["viewLogic"]
            raw = raw or _whole(written)
            plain = None if re.search(r"\{[{%#]", written) else written
            compiled = compiled or _whole(view.get("formattedViewLogic") or plain)
    for record in twins:
        chart = record.get("chartQuery", {})
        statements: list[Json] = [
            *([{"language": chart["type"], "value": chart["rawQuery"]}] if chart else ()),
            *(
                queries.get(urn, {}).get("queryProperties", {}).get("statement", {})
                for urn in queries_of(record)
            ),
            *(
                one.get("queryStatement", {})
                for one in record.get("dataTransformLogic", {}).get("transforms", ())
            ),
        ]
        texts = [
            _whole(one.get("value")) if one.get("language", "SQL") == "SQL" else None for one in statements
        ]
        if texts and all(texts):
            # On a line of its own, since a statement may end in a comment.
            compiled = compiled or _whole("\n;\n".join(filter(None, texts)))
    return compiled, raw


def dbt_node_of(twins: Iterable[Record]) -> DbtNode | None:
    stated = [record.get("datasetProperties", {}).get("customProperties", {}) for record in twins]
    nodes = [
        DbtNode(
            unique_id=one["dbt_unique_id"],
            file_path=one.get("dbt_file_path"),
            package=one.get("dbt_package_name"),
            materialization=one.get("materialization"),
        )
        for one in stated
        if "dbt_unique_id" in one
    ]
    # One project's model can be another's source; the model is what has a file to edit.
    return min(nodes, key=lambda node: node.unique_id.startswith("source."), default=None)


def _whole(sql: str | None) -> str | None:
    return sql if sql and len(sql) < _CUT_AT and not sql.endswith("...") else None
