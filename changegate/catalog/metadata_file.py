"""Reads a DataHub metadata file: proposals, patches and snapshots."""

import json
from collections import Counter
from collections.abc import Callable
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from datahub.emitter.aspect import JSON_CONTENT_TYPE, JSON_PATCH_CONTENT_TYPE
from datahub.emitter.mcp_builder import mcps_from_mce
from datahub.metadata import schema_classes as model

from changegate.catalog.urns import kind_of
from changegate.catalog.validity import WRONG_SHAPE, check_aspect, check_references, check_target
from changegate.errors import BadInput, NotFound

_REMEDY = "Give a file written by DataHub's file sink, or dbt's target folder."


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        raise NotFound(f"There is no {path}", _REMEDY) from None
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}", _REMEDY) from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not JSON: {error}", _REMEDY) from None


def proposals_in(
    path: Path, content: Any, warn: Callable[[str], None]
) -> list[model.MetadataChangeProposalClass]:
    """The whole file is checked before any of it is sent."""
    entries = [content] if isinstance(content, dict) else content
    if not isinstance(entries, list) or not entries:
        raise BadInput(f"{path} holds no metadata", _REMEDY)
    proposals = []
    skipped: Counter[str] = Counter()
    for number, entry in enumerate(entries, start=1):
        try:
            if foreign := _foreign_aspect(entry):
                skipped[foreign] += 1
            else:
                proposals += _snapshot(entry) if "proposedSnapshot" in entry else [_proposal(entry)]
        except (BadInput, *WRONG_SHAPE) as error:
            cause = error.cause if isinstance(error, BadInput) else "it is neither a proposal nor a snapshot"
            about = f" ({entry['entityUrn']})" if isinstance(entry, dict) and "entityUrn" in entry else ""
            raise BadInput(f"{path}, entry {number}{about}: {cause}. Nothing was loaded", _REMEDY) from None
    if not proposals:
        raise BadInput(
            f"{path} holds only aspects that DataHub does not define: {', '.join(skipped)}", _REMEDY
        )
    for name, count in skipped.items():
        warn(f"{path}: skipped {name} ({count:,}), which is no aspect of open-source DataHub.")
    return proposals


def _foreign_aspect(entry: Any) -> str | None:
    """Exports also hold custom, retired and Cloud-only aspects. A misspelt one of DataHub's is not such."""
    if "bucket" in entry:
        return "usage buckets"
    name = entry.get("aspectName")
    return name if name and not _resembles_an_aspect(name) else None


@cache
def _resembles_an_aspect(name: str) -> bool:
    return bool(
        get_close_matches(name.lower(), [known.lower() for known in model.ASPECT_NAME_MAP], cutoff=0.9)
    )


def _snapshot(entry: dict[str, Any]) -> list[model.MetadataChangeProposalClass]:
    try:
        event = model.MetadataChangeEventClass.from_obj(entry)
    except WRONG_SHAPE:
        raise BadInput("the snapshot does not have the shape that DataHub defines") from None
    proposals = [wrapper.make_mcp() for wrapper in mcps_from_mce(event)]
    for one in proposals:
        assert one.entityUrn and one.aspectName and one.aspect
        check_target(one.entityUrn, one.entityType, one.aspectName)
        check_references(one.aspectName, json.loads(one.aspect.value))
    return proposals


def _proposal(entry: dict[str, Any]) -> model.MetadataChangeProposalClass:
    urn, name, change = entry["entityUrn"], entry["aspectName"], entry.get("changeType", "UPSERT")
    check_target(urn, entry.get("entityType") or kind_of(urn), name)
    if change not in ("UPSERT", "CREATE", "CREATE_ENTITY", "UPDATE", "PATCH", "DELETE"):
        raise BadInput(f"{change!r} is not a change type")
    aspect = None
    if change != "DELETE":
        value = entry["aspect"]["json"] if "json" in entry["aspect"] else json.loads(entry["aspect"]["value"])
        if change == "PATCH":
            _check_patch(value if isinstance(value, list) else value["patch"])
        else:
            value = check_aspect(name, value)
        content_type = JSON_PATCH_CONTENT_TYPE if change == "PATCH" else JSON_CONTENT_TYPE
        aspect = model.GenericAspectClass(json.dumps(value).encode(), content_type)
    return model.MetadataChangeProposalClass(
        kind_of(urn), change, entityUrn=urn, aspectName=name, aspect=aspect, headers=entry.get("headers")
    )


def _check_patch(operations: list[dict[str, Any]]) -> None:
    for one in operations:
        if not one["path"].startswith("/") or not (
            one["op"] == "remove" or (one["op"] == "add" and "value" in one)
        ):
            raise BadInput(
                f"the patch's operation at {one['path']} is neither an add with a value nor a remove"
            )
