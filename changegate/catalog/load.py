"""Loads a metadata file, dbt's artifacts or a database's schema into the catalog."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from datahub.metadata.schema_classes import MetadataChangeProposalClass

from changegate.catalog.connection import Connection
from changegate.catalog.metadata_file import proposals_in, read_json
from changegate.catalog.proposals import define_properties, definition, property_urn
from changegate.catalog.relationships import Json
from changegate.catalog.validity import WRONG_SHAPE, check_assignment
from changegate.errors import BadInput, ChangegateError
from changegate.model.catalog import Vocabulary

if TYPE_CHECKING:
    from changegate.catalog.database_url import DatabaseUrl

# The most that the SDK puts in one request, which the catalog takes whole or not at all.
_REQUEST = 200


def load(connection: Connection, vocabulary: Vocabulary, path: Path, warn: Callable[[str], None]) -> int:
    if re.match(r"[\w+]{2,}:/", str(path)) and not path.exists():  # not repeated: it may hold a password
        raise BadInput(
            "A URL was given in place of a file", "Load a database with `changegate catalog load`."
        )
    if path.is_dir():
        path = path / "target" if (path / "dbt_project.yml").exists() else path
        path = path / "manifest.json"
    content = read_json(path)
    if isinstance(content, dict) and "metadata" in content and "nodes" in content:
        from changegate.catalog.dbt import dbt_proposals  # slow to import

        proposals = dbt_proposals(connection, path, content, warn)
    else:
        proposals = proposals_in(path, content, warn)
    return _write(connection, vocabulary, str(path), proposals)


def load_database(
    connection: Connection, vocabulary: Vocabulary, url: "DatabaseUrl", warn: Callable[[str], None]
) -> int:
    from changegate.catalog.database import database_proposals  # slow to import

    return _write(connection, vocabulary, str(url), database_proposals(url, warn))


def _write(
    connection: Connection, vocabulary: Vocabulary, origin: str, proposals: list[MetadataChangeProposalClass]
) -> int:
    definitions = [one for one in proposals if one.aspectName == "propertyDefinition"]
    rest = [one for one in proposals if one.aspectName != "propertyDefinition"]
    ours = _check_properties(connection, vocabulary, origin, definitions, rest)
    define_properties(connection, ours)
    written = 0
    try:
        for group in (definitions, rest):
            for start in range(0, len(group), _REQUEST):
                connection.write(batch := group[start : start + _REQUEST])
                written += len(batch)
    except ChangegateError as error:
        progress = (
            f"{written:,} of the {len(proposals):,} records of {origin} were loaded; loading again is safe."
        )
        raise type(error)(error.cause, f"{progress} {error.remedy}") from error
    return written


def _check_properties(
    connection: Connection,
    vocabulary: Vocabulary,
    origin: str,
    definitions: list[MetadataChangeProposalClass],
    rest: list[MetadataChangeProposalClass],
) -> list[str]:
    """Refuses now what the catalog would refuse half-way. Gives our properties that need defining."""
    used = [(one.entityUrn, assignment) for one in rest for assignment in _assignments(one)]
    stored = connection.read({one["propertyUrn"] for _, one in used}, lambda _: ["propertyDefinition"], [])
    defined = {urn: record.get("propertyDefinition") for urn, record in stored.items()}
    for one in definitions:
        if one.entityUrn and one.aspect and one.changeType != "PATCH":
            defined[one.entityUrn] = json.loads(one.aspect.value)
    ours = map(property_urn, (vocabulary.authority, vocabulary.criticality, vocabulary.customer_facing))
    undefined = [urn for urn in ours if urn in defined and not defined[urn]]
    defined |= {urn: definition(urn).to_obj() for urn in undefined}
    for urn, assignment in used:
        try:
            check_assignment(assignment, defined[assignment["propertyUrn"]])
        except (BadInput, *WRONG_SHAPE) as error:
            raise BadInput(
                f"{origin}: on {urn}, {error}. Nothing was loaded",
                "Correct the value, or add the property's propertyDefinition to the file.",
            ) from None
    return undefined


def _assignments(proposal: MetadataChangeProposalClass) -> Iterator[Json]:
    if proposal.aspectName != "structuredProperties" or not proposal.aspect:
        return
    value = json.loads(proposal.aspect.value)
    if proposal.changeType != "PATCH":
        yield from value["properties"]
        return
    for operation in value if isinstance(value, list) else value["patch"]:
        if isinstance(added := operation.get("value"), dict) and "propertyUrn" in added:
            yield added
