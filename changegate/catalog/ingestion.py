"""Runs one of DataHub's own sources by hand, because a Pipeline asks the internet for the newest version."""

import logging

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.mcp_builder import mcps_from_mce
from datahub.ingestion.api.source import Source
from datahub.metadata.schema_classes import MetadataChangeEventClass, MetadataChangeProposalClass

from changegate.catalog.connection import Proposal

# What a source logs is in its report too, which the callers pass on.
for _name in ("datahub", "sqlglot"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


def proposals_of(source: Source) -> list[Proposal]:
    made = (unit.metadata for unit in source.get_workunits())
    return [
        one
        for item in made
        for one in (mcps_from_mce(item) if isinstance(item, MetadataChangeEventClass) else [item])
    ]


def serialized(proposals: list[Proposal]) -> list[MetadataChangeProposalClass]:
    return [one.make_mcp() if isinstance(one, MetadataChangeProposalWrapper) else one for one in proposals]
