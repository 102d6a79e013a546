"""Writes a decision back to the catalog, and reads each part of it again."""

import threading

from datahub.metadata import schema_classes as model
from datahub.sdk.document import Document

from changegate.catalog.connection import Connection, Proposal
from changegate.catalog.labels import label_urns
from changegate.catalog.proposals import (
    Patch,
    define_properties,
    missing_tags,
    property_urn,
    ready_for_patches,
    tag_urn,
)
from changegate.catalog.records import Record
from changegate.catalog.relationships import aspects_of
from changegate.catalog.urns import kind_of
from changegate.catalog.validity import values_of
from changegate.errors import ChangegateError
from changegate.model.catalog import ReadBack, Receipt

STATUS = "changegate.status"
EVIDENCE_HASH = "changegate.evidence_hash"
PULL_REQUEST = "changegate.pull_request"

_MARKS = ("structuredProperties", "globalTags")
_DOCUMENT = ("documentInfo", "subTypes", "status")


class Receipts:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._defined = False
        # Two changes often mark the same source, and each must read back what it wrote.
        self._lock = threading.Lock()

    def write(self, receipt: Receipt) -> tuple[ReadBack, ...]:
        with self._lock:
            try:
                return self._write(receipt)
            except ChangegateError:
                self._defined = False  # the catalog may have been emptied since
                raise

    def read(self, urn: str) -> dict[str, str] | None:
        # The MCP server's get_entities gives only the URN of a document.
        record = self._connection.read([urn], lambda _: _DOCUMENT, [])[urn]
        if "documentInfo" not in record or record.get("status", {}).get("removed"):
            return None
        return dict(record["documentInfo"].get("customProperties", {}))

    def _write(self, receipt: Receipt) -> tuple[ReadBack, ...]:
        connection = self._connection
        if not self._defined:
            define_properties(connection, (STATUS, EVIDENCE_HASH, PULL_REQUEST))
            self._defined = True
        before = connection.read(receipt.assets, lambda _: (*_MARKS, "status"), [])
        # Marking an asset that the catalog lacks would create it, and the next trace would trust it.
        markable = [urn for urn in before if aspects_of(kind_of(urn)).issuperset(_MARKS)]
        assets = {urn: before[urn] for urn in markable if before[urn] or connection.exists(urn, [])}
        properties = receipt.properties | {"status": receipt.status, "evidence_hash": receipt.evidence_hash}
        if receipt.pull_request:
            properties["pull_request"] = receipt.pull_request
        if unmarked := sorted(before.keys() - assets.keys()):
            properties["unmarked_assets"] = " ".join(unmarked)

        connection.write([*missing_tags(connection, receipt.tags), *ready_for_patches(assets, _MARKS)])
        document = Document.create_document(
            id=receipt.id,
            title=receipt.title,
            text=receipt.text,
            subtype="Decision",
            related_assets=list(assets),
            custom_properties=properties,
        )
        document._set_aspect(model.StatusClass(removed=False))
        marks = [one for urn, record in assets.items() for one in _marks(urn, record, receipt)]
        connection.write([*document.as_mcps(), *marks])

        after = connection.read([receipt.urn, *assets], lambda _: (*_MARKS, *_DOCUMENT), [])
        intact = _is_document(after[receipt.urn], receipt, properties, list(assets))
        checks = [ReadBack(urn=receipt.urn, what="document", verified=intact)]
        for urn in assets:
            values, labels = _values(after[urn]), label_urns(after[urn])
            for name, value in _expected(receipt).items():
                if value or name in values:
                    checks.append(ReadBack(urn=urn, what=name, verified=values.get(name) == [value]))
            checks += [
                ReadBack(urn=urn, what=f"tag {tag}", verified=tag_urn(tag) in labels) for tag in receipt.tags
            ]
        return tuple(checks)


def _expected(receipt: Receipt) -> dict[str, str | None]:
    return {STATUS: receipt.status, EVIDENCE_HASH: receipt.evidence_hash, PULL_REQUEST: receipt.pull_request}


def _values(record: Record) -> dict[str, list[str]]:
    stated = {one["propertyUrn"]: one for one in record.get("structuredProperties", {}).get("properties", ())}
    ours = (name for name in (STATUS, EVIDENCE_HASH, PULL_REQUEST) if property_urn(name) in stated)
    return {name: values_of(stated[property_urn(name)]) for name in ours}


def _marks(urn: str, record: Record, receipt: Receipt) -> list[Proposal]:
    patch = Patch(urn)
    for name, value in _expected(receipt).items():
        if value:
            patch.set_structured_property(name, value)
        elif name in _values(record):  # an earlier change's, which would now read as this one's
            patch.remove_structured_property(name)
    for tag in receipt.tags:
        patch.add_tag(model.TagAssociationClass(tag_urn(tag)))
    return list(patch.build())


def _is_document(record: Record, receipt: Receipt, properties: dict[str, str], assets: list[str]) -> bool:
    info = record.get("documentInfo", {})
    return (
        (info.get("title"), info.get("contents", {}).get("text")) == (receipt.title, receipt.text)
        and info.get("customProperties") == properties
        and [one["asset"] for one in info.get("relatedAssets", ())] == assets
        and record.get("subTypes", {}).get("typeNames") == ["Decision"]
    )
