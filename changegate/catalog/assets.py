"""Turns the records of twins into one Asset each."""

from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache

from changegate.catalog.assertions import assertions_on
from changegate.catalog.connection import Connection
from changegate.catalog.labels import Labels, NamesOn, edited_fields_of, fields_of
from changegate.catalog.records import Record, Records, is_dbt
from changegate.catalog.relationships import Json
from changegate.catalog.sql import dbt_node_of, queries_of, sql_of
from changegate.catalog.standing import standing_of
from changegate.catalog.urns import Field, column_name, key_of, kind_of, name_in, platform_of
from changegate.model.catalog import Asset, Column, ToolCall, Vocabulary
from changegate.model.review import Gap

_ON_A_FIELD = ("globalTags", "glossaryTerms", "structuredProperties")
_NAMED_IN = (
    *("datasetProperties", "chartInfo", "dashboardInfo", "dataJobInfo"),
    *("mlModelProperties", "mlModelGroupProperties", "dataProcessInstanceProperties"),
)


def describe(
    connection: Connection,
    records: Records,
    vocabulary: Vocabulary,
    *,
    source: str,
    downstream: Collection[str],
    others: Collection[str],
    with_sql: bool,
    calls: list[ToolCall],
) -> tuple[dict[str, Asset], list[Gap]]:
    """`others` are the consumers' other parents, of which less is needed."""
    reached = records.with_twins([source, *downstream])
    everything = [records.all[urn] for urn in reached | records.with_twins(others)]
    # A column can also be tagged as an entity of its own. Only the source's columns are judged.
    own = [
        Field(twin, one["fieldPath"])
        for twin in records.twins(source)
        for one in fields_of(records.all[twin])
    ]
    tagged = connection.read([field.urn for field in own], lambda _: _ON_A_FIELD, calls)
    field_entities = [tagged[field.urn] | {"fieldPath": field.path} for field in own]
    labels = Labels(connection, [*everything, *tagged.values()], calls)
    source_records = [records.all[twin] for twin in records.twins(source)]
    marked = labels.with_properties(
        connection, [*source_records, *field_entities], vocabulary.sensitive, calls
    )
    datasets = sorted(urn for urn in reached if kind_of(urn) == "dataset" and records.all[urn])
    assertions, gaps = assertions_on(connection, datasets, calls)
    query_urns = {query for urn in datasets if with_sql for query in queries_of(records.all[urn])}
    queries = connection.read(query_urns, lambda _: ["queryProperties"], calls)

    assets = {}
    for urn in (source, *downstream, *others):
        ranked = records.ranked(urn)
        live = [twin for twin in ranked if not records.removed(twin)]
        twins = [records.all[twin] for twin in live or ranked]
        dbt_first = [records.all[twin] for twin in sorted(live or ranked, key=is_dbt, reverse=True)]
        name = _name(twins) or name_in(urn)
        standing = standing_of(urn, name, twins, vocabulary)
        gaps += standing.gaps if urn in reached else [gap for gap in standing.gaps if gap.blocking]
        sql, raw_sql = sql_of(dbt_first, queries) if urn in reached else (None, None)
        names_on = marked if urn == source else labels.on
        named = names_on(twins)
        warehouse = min(ranked, key=is_dbt)
        assets[urn] = Asset(
            urn=urn,
            name=name,
            kind=kind_of(urn) or "dataset",
            platform=platform_of(warehouse),
            table=table_name(warehouse, records.all[warehouse]) if kind_of(urn) == "dataset" else None,
            twins=tuple(twin for twin in ranked if twin != urn),
            owners=tuple(
                dict.fromkeys(o["owner"] for one in twins for o in one.get("ownership", {}).get("owners", ()))
            ),
            labels=named,
            authority=standing.authority,
            projection=standing.projection,
            criticality=standing.criticality,
            customer_facing=standing.customer_facing,
            simulated=any(label.lower() == word.lower() for label in named for word in vocabulary.simulated),
            removed=not live,
            columns=_columns(twins, field_entities if urn == source else [], names_on),
            sql=sql,
            raw_sql=raw_sql,
            dbt=dbt_node_of(dbt_first),
            assertions=tuple(dict.fromkeys(one for twin in ranked for one in assertions.get(twin, ()))),
        )
    return assets, gaps


def instance_of(record: Record) -> str | None:
    key = key_of(record.get("dataPlatformInstance", {}).get("instance", ""))
    return key[1] if len(key) == 2 else None


def table_name(urn: str, record: Record) -> str:
    name = name_in(urn)
    instance, qualified = instance_of(record), record.get("datasetProperties", {}).get("qualifiedName")
    if instance and name.lower().startswith(f"{instance.lower()}."):
        return name[len(instance) + 1 :]
    if qualified and name.lower().endswith(f".{qualified.lower()}"):
        return name[-len(qualified) :]
    return name


def _name(twins: list[Record]) -> str | None:
    stated = (record[aspect] for record in twins for aspect in _NAMED_IN if aspect in record)
    return next(filter(None, (one.get("name") or one.get("title") for one in stated)), None)


@lru_cache(maxsize=65536)
def _column(name: str, native_type: str | None, labels: tuple[str, ...]) -> Column:
    """The same columns recur all down a lineage."""
    return Column(name=name, type=native_type, labels=labels)


def _columns(twins: list[Record], field_entities: list[Json], names_on: NamesOn) -> tuple[Column, ...]:
    fields = [field for record in twins for field in fields_of(record)]
    holders = defaultdict(list)
    for field in (*fields, *field_entities, *(edit for record in twins for edit in edited_fields_of(record))):
        holders[column_name(field["fieldPath"]).lower()].append(field)
    columns: dict[str, Column] = {}
    for field in fields:
        name = column_name(field["fieldPath"])
        if name and name.lower() not in columns:
            named = names_on(holders[name.lower()])
            columns[name.lower()] = _column(name, field.get("nativeDataType") or None, named)
    return tuple(columns.values())
