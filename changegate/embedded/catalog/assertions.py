"""Assertions and their results, in GraphQL's shapes."""

from typing import Any

from changegate.catalog.relationships import Json
from changegate.catalog.urns import field_of
from changegate.embedded.catalog.entity import Entity, entries, page, typed


def assertion_info(assertion: Entity) -> Json | None:
    info = assertion.aspect("assertionInfo")
    if not info:
        return None
    for name, part in info.items():
        if name.endswith("Assertion"):
            part["entityUrn"] = part.get("entity")
            part["datasetUrn"] = part.get("dataset")
            part["nativeParameters"] = entries(part.get("nativeParameters"), "StringMapEntry")
            part["fields"] = [_field_ref(urn) for urn in part.get("fields", ())]
            part["field"] = _field_ref(part["field"]) if "field" in part else None
    if values := info.get("fieldAssertion", {}).get("fieldValuesAssertion"):
        values.setdefault("excludeNulls", True)
        values["failThreshold"] = {"type": "COUNT", "value": 0} | values.get("failThreshold", {})
    return typed("AssertionInfo", info)


def assertions(dataset: Entity, arguments: Json) -> Json:
    return page("EntityAssertionsResult", "assertions", dataset.related("Asserts"), arguments, 200)


def run_events(assertion: Entity, arguments: Json) -> Json:
    events = _runs(assertion, arguments.get("status"))[: arguments.get("limit")]
    results = [event.get("result", {}).get("type") for event in events]
    for event in events:
        if result := event.get("result"):
            result["nativeResults"] = entries(result.get("nativeResults"), "StringMapEntry")
    return typed(
        "AssertionRunEventsResult",
        total=len(events),
        failed=results.count("FAILURE"),
        succeeded=results.count("SUCCESS"),
        errored=results.count("ERROR"),
        runEvents=events,
    )


def health(entity: Entity) -> list[Json]:
    latest = {one.urn: runs[0] for one in entity.related("Asserts") if (runs := _runs(one, "COMPLETE"))}
    if not latest:
        return []
    failing = [urn for urn, run in latest.items() if run.get("result", {}).get("type") == "FAILURE"]
    message = f"{len(failing)} of {len(latest)} assertions are failing"
    return [
        typed(
            "Health", type="ASSERTIONS", status="FAIL" if failing else "PASS", message=message, causes=failing
        )
    ]


def _runs(assertion: Entity, status: str | None) -> list[Json]:
    events = assertion.others.store.events(assertion.urn, "assertionRunEvent")
    return [event for event in events if status in (None, event["status"])]


def _field_ref(urn: str) -> dict[str, Any]:
    field = field_of(urn)
    return typed("SchemaFieldRef", urn=urn, path=field.path if field else urn)
