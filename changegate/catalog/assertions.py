"""The assertions on datasets, each with its latest result."""

from collections.abc import Sequence

from changegate.catalog.connection import Connection, batches
from changegate.catalog.relationships import Json
from changegate.catalog.urns import column_name, field_of, id_of
from changegate.model.catalog import Assertion, ToolCall
from changegate.model.review import Gap

_QUERY = """
query assertionsOf($urns: [String!]!) {
  entities(urns: $urns) {
    urn
    ... on Dataset {
      assertions(start: 0, count: 1000) {
        total
        assertions { urn runEvents(status: COMPLETE, limit: 1) { failed } }
      }
    }
  }
}
"""


def assertions_on(
    connection: Connection, datasets: Sequence[str], calls: list[ToolCall]
) -> tuple[dict[str, list[Assertion]], list[Gap]]:
    rows: dict[str, list[Json]] = {}
    gaps = []
    for batch in batches(datasets):
        shown = {"count": len(batch), "first": batch[0]}
        for entity in connection.query("assertionsOf", _QUERY, {"urns": batch}, shown, calls)["entities"]:
            if listed := entity and entity.get("assertions"):
                urn = entity["urn"]
                rows[urn] = listed["assertions"]
                if listed["total"] > 1000:
                    reason = (
                        f"Only {len(rows[urn]):,} of the {listed['total']:,} assertions on {urn} were read."
                    )
                    gaps.append(Gap(reason=reason, subject=urn, asset=urn))
    urns = {row["urn"] for listed in rows.values() for row in listed}
    infos = connection.read(urns, lambda _: ["assertionInfo"], calls)
    found: dict[str, list[Assertion]] = {}
    for dataset, listed in rows.items():
        for row in listed:
            info = infos[row["urn"]].get("assertionInfo", {})
            failing = bool((row.get("runEvents") or {}).get("failed"))
            found.setdefault(dataset, []).extend(
                Assertion(urn=row["urn"], name=_name(row["urn"], info), column=column, failing=failing)
                for column in _columns(info)
            )
    return found, gaps


def _name(urn: str, info: Json) -> str:
    dbt_id = info.get("customProperties", {}).get("dbt_unique_id", "").split(".")
    native = info.get("datasetAssertion", {}).get("nativeType") or info.get("customAssertion", {}).get("type")
    return str(dbt_id[2] if len(dbt_id) > 2 else info.get("description") or native or id_of(urn))


def _columns(info: Json) -> Sequence[str | None]:
    custom, on_field = info.get("customAssertion", {}), info.get("fieldAssertion", {})
    urns = [
        *info.get("datasetAssertion", {}).get("fields", ()),
        *custom.get("fields", ()),
        custom.get("field", ""),
    ]
    names = {field.name for urn in urns if (field := field_of(urn))}
    for kind in ("fieldValuesAssertion", "fieldMetricAssertion"):
        if kind in on_field:
            names.add(column_name(on_field[kind]["field"]["path"]))
    return sorted(names) or [None]
