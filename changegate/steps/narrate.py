"""Asks the configured model to put a plan into words."""

from changegate.model.orders import Narration
from changegate.model.shapes import REPORT
from changegate.planner.ask import ask_model
from changegate.review.narrative import by_rules
from changegate.runtime import Runtime
from changegate.store import blobs


def narrate(runtime: Runtime, order: Narration) -> str:
    with runtime.db.read() as session:
        report = blobs.get(session, order.report, REPORT)
    model = runtime.config.model
    narrative = ask_model(model, report) if model else by_rules(report)
    with runtime.db.write() as session:
        return blobs.put(session, order.id, narrative)
