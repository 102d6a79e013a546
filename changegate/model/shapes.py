"""Readers for the values that the store keeps as JSON."""

from typing import Annotated

from pydantic import PlainValidator, TypeAdapter

from changegate.model.catalog import ReadBack, ToolCall
from changegate.model.change import Change
from changegate.model.evidence import Evidence
from changegate.model.outcome import Proposal
from changegate.model.plan import Narrative, Plan
from changegate.model.report import Report
from changegate.model.review import Assessment

CHANGE: TypeAdapter[Change] = TypeAdapter(Annotated[Change, PlainValidator(Change.parse)])
EVIDENCE: TypeAdapter[Evidence] = TypeAdapter(Annotated[Evidence, PlainValidator(Evidence.parse)])
ASSESSMENT = TypeAdapter(Assessment)
TOOL_TRACE = TypeAdapter(tuple[ToolCall, ...])
REPORT = TypeAdapter(Report)
PLAN = TypeAdapter(Plan)
NARRATIVE = TypeAdapter(Narrative)
PROPOSALS = TypeAdapter(tuple[Proposal, ...])
READ_BACK = TypeAdapter(tuple[ReadBack, ...])
