"""The SQL that defines an asset, where the catalog has all of it."""

import re
from collections.abc import Iterable, Mapping, Sequence

from changegate.catalog.records import Record
from changegate.catalog.relationships import Json
from changegate.model.catalog import DbtNode

# DataHub's sources cut longer SQL here, and what is left would hide the uses in the rest.
_CUT_AT = 1024 * 1024


def defining_query(record: Record) -> str | None:
    """The URN of the query that fills a table, if one query accounts for all of its parents."""
    queries = {edge.get("query") for edge in record.get("upstreamLineage", {}).get("upstreams", ())}
    return queries.pop() if len(queries) == 1 else None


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
        query = queries.get(defining_query(record) or "", {}).get("queryProperties")
        statements: list[Json] = [
            *([{"language": chart["type"], "value": chart["rawQuery"]}] if chart else ()),
            *([query["statement"]] if query else ()),
            *(
                one.get("queryStatement", {})
                for one in record.get("dataTransformLogic", {}).get("transforms", ())
            ),
        ]
        if len(statements) == 1 and statements[0].get("language", "SQL") == "SQL":
            compiled = compiled or _whole(statements[0].get("value"))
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
