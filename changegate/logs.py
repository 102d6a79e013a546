"""JSON logs, each line with the id of the change that it concerns."""

import json
import logging
from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, datetime

READY = "Ready"  # what `up` waits to see in a process's log

change_id: ContextVar[str | None] = ContextVar("change_id", default=None)


class _JsonLines(logging.Formatter):
    def __init__(self, scrub: Callable[[str], str]) -> None:
        super().__init__()
        self._scrub = scrub

    def format(self, record: logging.LogRecord) -> str:
        # The Temporal SDK's own lines name their workflow in an attribute.
        about = getattr(record, "temporal_activity", None) or getattr(record, "temporal_workflow", None) or {}
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "change": change_id.get() or about.get("workflow_id"),
            "message": self._scrub(record.getMessage()),
            "error": self._scrub(self.formatException(record.exc_info)) if record.exc_info else None,
        }
        return json.dumps({name: value for name, value in line.items() if value is not None})


def log_as_json(scrub: Callable[[str], str]) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines(scrub))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("changegate").setLevel(logging.INFO)
    logging.captureWarnings(True)
