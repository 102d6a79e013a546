"""What each of DataHub's endpoints answers."""

import json
from collections.abc import Collection
from typing import Any

from datahub.metadata.schema_classes import ASPECT_NAME_MAP, KEY_ASPECTS

from changegate.catalog.relationships import Json
from changegate.catalog.urns import key_of, kind_of
from changegate.embedded.catalog.behaviour import DELETE, READ, READ_TIMESERIES, Behaviour
from changegate.embedded.catalog.lineage import LineageSearch
from changegate.embedded.catalog.query import Query
from changegate.embedded.catalog.store import Store
from changegate.embedded.catalog.walker import answer
from changegate.embedded.catalog.writes import Proposal, apply
from changegate.errors import BadInput, NotFound

_BY_RECORD_NAME = {
    aspect.RECORD_SCHEMA.fullname.replace(".pegasus2avro", ""): name
    for name, aspect in ASPECT_NAME_MAP.items()
}
_RECORD_NAMES = {name: record for record, name in _BY_RECORD_NAME.items()}


class Api:
    def __init__(self, store: Store, behaviour: Behaviour) -> None:
        self._store, self._behaviour = store, behaviour
        self._lineage = LineageSearch()

    def config(self) -> Json:
        # No `baseUrl`: the MCP server would take this for DataHub Cloud.
        return {
            "noCode": "true",
            "versions": {"acryldata/datahub": {"version": "v{}.{}.0".format(*self._behaviour.version)}},
            "datahub": {"serverType": "changegate-embedded", "serverEnv": "core"},
            "patchCapable": True,
            "statefulIngestionCapable": False,
            "supportsImpactAnalysis": True,
            "telemetry": {"enabledCli": False, "enabledIngestion": False},
        }

    def graphql(self, body: Json) -> Json:
        try:
            with self._store.transaction():
                root = Query(self._store, self._lineage)
                return {
                    "data": answer(
                        root, body["query"], body.get("operationName"), body.get("variables") or {}
                    )
                }
        except BadInput as error:
            return {"errors": [{"message": error.cause, "extensions": {"code": 400}}], "data": None}

    def aspect(self, urn: str, name: str) -> Json:
        self._behaviour.require(READ, [urn])
        with self._store.transaction():
            found = self._aspects(urn, [name]) if self._store.exists(urn) else {}
        if name not in found:
            raise NotFound(f"{urn} has no aspect {name}")
        return {"version": 0, "aspect": {_RECORD_NAMES[name]: found[name]}}

    def entity(self, urn: str, names: Collection[str]) -> Json:
        self._behaviour.require(READ, [urn])
        with self._store.transaction():
            aspects = self._aspects(urn, names)
        enveloped = {name: {"name": name, "value": value} for name, value in aspects.items()}
        return {"urn": urn, "entityName": kind_of(urn), "aspects": enveloped}

    def batch_v2(self, body: Json) -> Json:
        names = body.get("aspectNames") or ()
        self._behaviour.require(READ, body["urns"])
        with self._store.transaction():
            return {"entities": [{"urn": urn, "aspects": self._wrapped(urn, names)} for urn in body["urns"]]}

    def batch_v3(self, body: list[Json], *, with_versions: bool) -> list[Json]:
        self._behaviour.require(READ, (asked["urn"] for asked in body))
        with self._store.transaction():
            return [
                {"urn": asked["urn"], **self._wrapped(asked["urn"], asked.keys() - {"urn"}, with_versions)}
                for asked in body
                if self._store.exists(asked["urn"])
            ]

    def timeseries(self, body: Json) -> Json:
        self._behaviour.require(READ_TIMESERIES, [body["urn"]])
        rules = [rule for group in (body.get("filter") or {}).get("or", ()) for rule in group["and"]]
        with self._store.transaction():
            events = self._store.events(body["urn"], body["aspect"])
        wanted = [one for one in events if all(one.get(rule["field"]) in rule["values"] for rule in rules)]
        values = [{"aspect": {"value": json.dumps(one), "contentType": "application/json"}} for one in wanted]
        return {"value": {"values": values[: body.get("limit")]}}

    def ingest(self, proposals: list[Json]) -> Json:
        apply(self._store, self._behaviour, [_proposal(one) for one in proposals])
        return {"value": "success"}

    def ingest_snapshot(self, body: Json) -> Json:
        (snapshot,) = body["entity"]["value"].values()
        urn = snapshot["urn"]
        aspects = [(record, value) for aspect in snapshot["aspects"] for record, value in aspect.items()]
        apply(
            self._store,
            self._behaviour,
            [Proposal(urn, kind_of(urn), _BY_RECORD_NAME[one], value=value) for one, value in aspects],
        )
        return {}

    def ingest_v3(self, kind: str, change: str, body: list[Json]) -> list[Json]:
        proposals = [
            Proposal(entity["urn"], kind, name, change, aspect["value"], aspect.get("headers") or {})
            for entity in body
            for name, aspect in entity.items()
            if name != "urn"
        ]
        apply(self._store, self._behaviour, proposals)
        return body

    def erase(self, urn: str) -> Json:
        self._behaviour.require(DELETE, [urn])
        with self._store.transaction(writing=True):
            guarded = kind_of(urn) == "structuredProperty" and self._behaviour.version >= (1, 8)
            if guarded and not (self._store.aspect(urn, "status") or {}).get("removed"):
                raise BadInput("A structured property must be soft-deleted before it is deleted")
            return {"value": {"urn": urn, "rows": self._store.erase(urn), "timeseriesRows": 0}}

    def _wrapped(self, urn: str, names: Collection[str], with_versions: bool = False) -> Json:
        wrapped: Json = {name: {"value": value} for name, value in self._aspects(urn, names).items()}
        for name in wrapped if with_versions else ():
            wrapped[name]["systemMetadata"] = {"version": str(self._store.version(urn, name))}
        return wrapped

    def _aspects(self, urn: str, names: Collection[str]) -> Json:
        """Like DataHub, this makes up the key aspect from the URN, even for an entity that does not exist."""
        if not key_of(urn) or kind_of(urn) not in KEY_ASPECTS:
            raise BadInput(f"{urn!r} is not a valid URN")
        texts = self._store.texts(urn)
        found = {name: json.loads(text) for name, text in texts.items() if not names or name in names}
        key = KEY_ASPECTS[kind_of(urn)]
        if not names or key.ASPECT_NAME in names:
            parts = [field.name for field in key.RECORD_SCHEMA.fields]
            found[key.ASPECT_NAME] = dict(zip(parts, key_of(urn), strict=False))
        return found


def _proposal(sent: Json) -> Proposal:
    value: Any = json.loads(sent["aspect"]["value"]) if "aspect" in sent else None
    urn, kind, headers = sent["entityUrn"], sent["entityType"], sent.get("headers", {})
    return Proposal(urn, kind, sent["aspectName"], sent["changeType"], value, headers)
