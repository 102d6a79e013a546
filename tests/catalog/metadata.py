"""Builds DataHub metadata files for tests."""

from itertools import pairwise

STAMP = {"time": 0, "actor": "urn:li:corpuser:test"}


def dataset(name, platform="postgres", env="PROD"):
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name},{env})"


def field(parent, path):
    return f"urn:li:schemaField:({parent},{path})"


def aspect(urn, aspect_name, /, **value):
    return {
        "entityType": urn.split(":")[2],
        "entityUrn": urn,
        "changeType": "UPSERT",
        "aspectName": aspect_name,
        "aspect": {"json": value},
    }


def live(urn, removed=False):
    return aspect(urn, "status", removed=removed)


def schema_field(path, **more):
    kind = {"type": {"com.linkedin.schema.StringType": {}}}
    return {"fieldPath": path, "type": kind, "nativeDataType": "text", **more}


def schema(urn, *fields):
    return aspect(
        urn,
        "schemaMetadata",
        schemaName="test",
        platform="urn:li:dataPlatform:postgres",
        version=0,
        hash="",
        platformSchema={"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
        fields=[schema_field(one) if isinstance(one, str) else one for one in fields],
    )


def column_edge(upstream, downstream):
    return {
        "upstreamType": "FIELD_SET",
        "downstreamType": "FIELD",
        "upstreams": [upstream],
        "downstreams": [downstream],
    }


def fed_by(urn, *parents, columns=(), **edge):
    """`columns` maps an upstream field's URN to this dataset's column."""
    return aspect(
        urn,
        "upstreamLineage",
        upstreams=[{"dataset": one, "type": "TRANSFORMED", "auditStamp": STAMP, **edge} for one in parents],
        fineGrainedLineages=[column_edge(one, field(urn, path)) for one, path in dict(columns).items()],
    )


def owned(urn, *users):
    owners = [{"owner": f"urn:li:corpuser:{user}", "type": "TECHNICAL_OWNER"} for user in users]
    return aspect(urn, "ownership", owners=owners)


def tags(*names):
    return {"tags": [{"tag": f"urn:li:tag:{name}"} for name in names]}


def assignment(name, *values):
    wrapped = [{"string" if isinstance(value, str) else "double": value} for value in values]
    return {"propertyUrn": f"urn:li:structuredProperty:{name}", "values": wrapped}


def standing(urn, **values):
    properties = [assignment(f"changegate.{name}", value) for name, value in values.items()]
    return aspect(urn, "structuredProperties", properties=properties)


def defined(name, value_type="string", **more):
    return aspect(
        f"urn:li:structuredProperty:{name}",
        "propertyDefinition",
        qualifiedName=name,
        valueType=f"urn:li:dataType:datahub.{value_type}",
        entityTypes=["urn:li:entityType:datahub.dataset"],
        **more,
    )


def chart(urn, *inputs):
    wrapped = [{"string": one} for one in inputs]
    return aspect(urn, "chartInfo", title="Chart", description="", lastModified={}, inputs=wrapped)


def dashboard(urn, *charts):
    return aspect(urn, "dashboardInfo", title="Board", description="", lastModified={}, charts=list(charts))


def chain(db, length):
    urns = [dataset(f"{db}.public.t{number}") for number in range(length)]
    return urns, [live(urns[0]), *(fed_by(child, parent) for parent, child in pairwise(urns))]


def fan(db, width):
    source = dataset(f"{db}.public.source")
    consumers = [dataset(f"{db}.public.c{number}") for number in range(width)]
    return source, consumers, [live(source), *(fed_by(one, source) for one in consumers)]
