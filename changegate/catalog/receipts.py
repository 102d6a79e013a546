"""Writes a decision back to the catalog, and reads each part of it again."""

import threading

from datahub.metadata import schema_classes as model
from datahub.sdk.document import Document

from changegate.catalog.connection import Connection
from changegate.catalog.labels import label_urns
from changegate.catalog.proposals import define_properties, define_tags, property_urn, tag_urn
from changegate.catalog.records import Record
from changegate.catalog.relationships import aspects_of
from changegate.catalog.updates import adding, setting_properties, update
from changegate.catalog.urns import id_of, kind_of
from changegate.catalog.validity import values_of
from changegate.errors import ChangegateError
from changegate.model.catalog import ReadBack, Receipt

_PROPERTIES = ("status", "evidence_hash", "pull_request")
# Not every supported server lets a document point at one. It still gets the properties and tags.
_UNRELATABLE = ("mlFeature",)
_MARKS = ("structuredProperties", "globalTags")
_DOCUMENT = ("documentInfo", "subTypes", "status")


class Receipts:
    def __init__(self, connection: Connection, prefix: str = "changegate") -> None:
        self._connection = connection
        self.property_urns = [property_urn(f"{prefix}.{name}") for name in _PROPERTIES]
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
            define_properties(connection, self.property_urns)
            self._defined = True
        before = connection.read(receipt.assets, lambda _: (*_MARKS, "status"), [])
        # Marking an asset that the catalog lacks would create it, and the next trace would trust it.
        markable = [urn for urn in before if aspects_of(kind_of(urn)).issuperset(_MARKS)]
        assets = [urn for urn in markable if before[urn] or connection.exists(urn, [])]
        properties = receipt.properties | {"status": receipt.status, "evidence_hash": receipt.evidence_hash}
        if receipt.pull_request:
            properties["pull_request"] = receipt.pull_request
        if unmarked := sorted(before.keys() - assets):
            properties["unmarked_assets"] = " ".join(unmarked)

        define_tags(connection, receipt.tags)
        related = [urn for urn in assets if kind_of(urn) not in _UNRELATABLE]
        document = Document.create_document(
            id=receipt.id,
            title=receipt.title,
            text=receipt.text,
            subtype="Decision",
            related_assets=related,
            custom_properties=properties,
        )
        document._set_aspect(model.StatusClass(removed=False))
        connection.write(document.as_mcps())
        # With no pull request, an earlier change's is removed: it would now read as this one's.
        stated = (receipt.status, receipt.evidence_hash, receipt.pull_request)
        expected = dict(zip(self.property_urns, stated, strict=True))
        marks = {"structuredProperties": setting_properties(expected)}
        if receipt.tags:
            marks["globalTags"] = adding("tags", "tag", *({"tag": tag_urn(tag)} for tag in receipt.tags))
        update(connection, {(urn, aspect): edit for urn in assets for aspect, edit in marks.items()})

        after = connection.read([receipt.urn, *assets], lambda _: (*_MARKS, *_DOCUMENT), [])
        intact = _is_document(after[receipt.urn], receipt, properties, related)
        checks = [ReadBack(urn=receipt.urn, what="document", verified=intact)]
        for urn in assets:
            values, labels = _values(after[urn]), label_urns(after[urn])
            for name, value in expected.items():
                if value or name in values:
                    checks.append(ReadBack(urn=urn, what=id_of(name), verified=values.get(name) == [value]))
            checks += [
                ReadBack(urn=urn, what=f"tag {tag}", verified=tag_urn(tag) in labels) for tag in receipt.tags
            ]
        return tuple(checks)


def _values(record: Record) -> dict[str, list[str]]:
    stated = record.get("structuredProperties", {}).get("properties", ())
    return {one["propertyUrn"]: values_of(one) for one in stated}


def _is_document(record: Record, receipt: Receipt, properties: dict[str, str], assets: list[str]) -> bool:
    info = record.get("documentInfo", {})
    return (
        (info.get("title"), info.get("contents", {}).get("text")) == (receipt.title, receipt.text)
        and info.get("customProperties") == properties
        and [one["asset"] for one in info.get("relatedAssets", ())] == assets
        and record.get("subTypes", {}).get("typeNames") == ["Decision"]
    )
