"""Temporal histories in a form that a person can read, and what an audit needs from one."""

import base64
import json
from collections.abc import Iterator
from typing import Any

from temporalio.client import WorkflowHistory

History = dict[str, Any]  # id, run, events

_JSON = {"encoding": base64.b64encode(b"json/plain").decode()}
_CLOSINGS = {
    f"EVENT_TYPE_WORKFLOW_EXECUTION_{how}"
    for how in ("COMPLETED", "TERMINATED", "CANCELED", "FAILED", "TIMED_OUT")
}


def readable(history: WorkflowHistory) -> History:
    return {
        "id": history.workflow_id,
        "run": history.run_id,
        "events": _decoded(history.to_json_dict()["events"]),
    }


def replayable(value: Any) -> Any:
    if isinstance(value, list):
        return [replayable(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"json"}:
        return {"metadata": _JSON, "data": base64.b64encode(json.dumps(value["json"]).encode()).decode()}
    return {key: replayable(item) for key, item in value.items()}


def is_closed(history: History) -> bool:
    return history["events"][-1]["eventType"] in _CLOSINGS


def has_completed(history: History) -> bool:
    return bool(history["events"][-1]["eventType"] == "EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED")


def why_resumed(history: History) -> str | None:
    """For a run that was started from the store."""
    given = history["events"][0]["workflowExecutionStartedEventAttributes"]["input"]["payloads"][0]["json"]
    return str(given["resumed"]["text"]) if given.get("resumed") else None


def next_run(history: History) -> str | None:
    continued = history["events"][-1].get("workflowExecutionContinuedAsNewEventAttributes", {})
    return str(continued["newExecutionRunId"]) if continued else None


def first_run(history: History) -> str:
    return str(history["events"][0]["workflowExecutionStartedEventAttributes"]["firstExecutionRunId"])


def recorded_transitions(history: History) -> Iterator[dict[str, Any]]:
    """Those that the history says were written."""
    scheduled = {}
    for event in history["events"]:
        order = event.get("activityTaskScheduledEventAttributes")
        if order and order["activityType"]["name"] in ("record_transition", "record"):
            scheduled[event["eventId"]] = order["input"]["payloads"][0]["json"]
        done = event.get("activityTaskCompletedEventAttributes")
        if done and done["scheduledEventId"] in scheduled:
            yield scheduled[done["scheduledEventId"]]


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"metadata", "data"} and value["metadata"] == _JSON:
        try:
            return {"json": json.loads(base64.b64decode(value["data"]))}
        except (ValueError, RecursionError):
            return value
    return {key: _decoded(item) for key, item in value.items()}
