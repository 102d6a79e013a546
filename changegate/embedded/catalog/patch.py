"""DataHub's kind of JSON Patch, in which a list's elements are addressed by key."""

import time
from typing import Any

from datahub.emitter.mcp_patch_builder import UNIT_SEPARATOR
from datahub.metadata.schema_classes import ASPECT_NAME_MAP

from changegate.catalog.relationships import Json
from changegate.errors import BadInput, Unavailable

# For a patch that names no keys. An empty tuple: the elements are their own keys.
_DEFAULT_KEYS: dict[str, tuple[str, ...]] = {
    "upstreams": ("dataset",),
    "tags": ("tag",),
    "terms": ("urn",),
    "owners": ("owner", "type"),
    "properties": ("propertyUrn",),
    "fields": ("fieldPath",),
    "editableSchemaFieldInfo": ("fieldPath",),
    "assets": ("destinationUrn",),
    "dashboards": ("destinationUrn",),
    **dict.fromkeys(("siblings", "domains", "charts", "datasets"), ()),
    **dict.fromkeys(("inputDatasetFields", "outputDatasetFields"), ()),
}


def patched(aspect: str, current: Json | None, body: Json | list[Json], version: tuple[int, int]) -> Json:
    value = current if current is not None else _blank(aspect)
    operations = body if isinstance(body, list) else body["patch"]
    keys = dict(_DEFAULT_KEYS)
    if isinstance(body, dict):
        keys |= {name: tuple(fields) for name, fields in body.get("arrayPrimaryKeys", {}).items()}
    for operation in operations:
        if operation["op"] not in ("add", "remove") or not operation["path"].startswith("/"):
            raise BadInput(f"Unsupported patch operation {operation['op']} at {operation['path']}")
        path = [step.replace("~1", "/").replace("~0", "~") for step in operation["path"].split("/")[1:]]
        new = operation["value"] if operation["op"] == "add" else None
        if new is not None and path[0] in keys:
            _check_older_servers(value.get(path[0], []), keys[path[0]], path[1:], operations, version)
        if path[0] == "fineGrainedLineages" and len(path) == 5:
            _patch_column_edge(value.setdefault(path[0], []), path[1:], new)
        else:
            _patch_record(value, path, new, keys)
    return value


def _check_older_servers(
    items: list[Any],
    fields: tuple[str, ...],
    path: list[str],
    operations: list[Json],
    version: tuple[int, int],
) -> None:
    """They fail to make a new element from some paths."""
    key = path[: len(fields)]
    if not fields or not path or version >= (1, 8) or any(_key(item, fields) == key for item in items):
        return
    if version < (1, 6) and not path[-1]:
        raise Unavailable(f"jakarta.json.JsonException: the JSON object contains no mapping for {key}")
    if len(path) > len(fields) and not any(one["path"].endswith(f"/{fields[0]}") for one in operations):
        raise BadInput(f"{fields[0]} is required")


def _blank(aspect: str) -> Json:
    blank: Json = {}
    for field in ASPECT_NAME_MAP[aspect].RECORD_SCHEMA.fields:
        if field.type.type == "array":
            blank[field.name] = []
        elif field.type.type == "record" and field.type.name == "AuditStamp":
            blank[field.name] = _stamp()
    return blank


def _stamp() -> Json:
    return {"time": int(time.time() * 1000), "actor": "urn:li:corpuser:__datahub_system"}


def _patch_record(record: Json, path: list[str], new: Any, keys: dict[str, tuple[str, ...]]) -> None:
    """Sets what is at `path` to `new`, or removes it when that is None."""
    name, *rest = path
    if not rest:
        if new is None:
            record.pop(name, None)
        else:
            record[name] = new
    elif name in keys or name.endswith("Edges"):
        _patch_list(record.setdefault(name, []), keys.get(name, ("destinationUrn",)), rest, new, keys)
    else:
        blank = {"auditStamp": _stamp()} if name == "glossaryTerms" else {}
        _patch_record(record.setdefault(name, blank), rest, new, keys)


def _patch_list(
    items: list[Any], fields: tuple[str, ...], path: list[str], new: Any, keys: dict[str, tuple[str, ...]]
) -> None:
    key, rest = path[: len(fields) or 1], path[len(fields) or 1 :]
    matches = [at for at, item in enumerate(items) if _key(item, fields)[: len(key)] == key]
    if rest:
        if not matches and new is not None:
            matches = [len(items)]
            items.append(dict(zip(fields, key, strict=True)))
        for at in matches:
            _patch_record(items[at], rest, new, keys)
        return
    for at in reversed(matches):
        del items[at]
    if new is not None:
        items.insert(matches[0] if matches else len(items), new)


def _key(item: Any, fields: tuple[str, ...]) -> list[str]:
    key = []
    for field in fields:
        part = item
        for step in field.split(UNIT_SEPARATOR):
            part = part.get(step, "") if part else ""
        key.append(str(part))
    return key or [item]


def _patch_column_edge(entries: list[Json], path: list[str], new: Json | None) -> None:
    """The edge is in the path; the value holds only its confidence."""
    operation, downstream, query, upstream = path
    same = [
        entry
        for entry in entries
        if entry.get("downstreams") == [downstream]
        and (entry.get("transformOperation", "NONE"), entry.get("query", "NONE")) == (operation, query)
    ]
    for entry in same:
        entry["upstreams"] = [other for other in entry.get("upstreams", ()) if other != upstream]
    if new is None:
        entries[:] = [entry for entry in entries if entry not in same or entry["upstreams"]]
        return
    if not same:
        same = [{"upstreamType": "FIELD_SET", "downstreamType": "FIELD", "transformOperation": operation}]
        same[0] |= {"upstreams": [], "downstreams": [downstream]} | (
            {} if query == "NONE" else {"query": query}
        )
        entries.append(same[0])
    same[0]["upstreams"].append(upstream)
    same[0]["confidenceScore"] = new.get("confidenceScore", 1.0)
