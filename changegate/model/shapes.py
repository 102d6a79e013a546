"""Readers for the values that the store keeps as JSON."""

from pydantic import TypeAdapter

from changegate.model.catalog import ReadBack
from changegate.model.change import Change
from changegate.model.evidence import Evidence
from changegate.model.outcome import Proposal
from changegate.model.plan import Narrative, Plan
from changegate.model.report import Report

CHANGE: TypeAdapter[Change] = TypeAdapter(Change)
EVIDENCE: TypeAdapter[Evidence] = TypeAdapter(Evidence)
REPORT = TypeAdapter(Report)
PLAN = TypeAdapter(Plan)
NARRATIVE = TypeAdapter(Narrative)
PROPOSALS = TypeAdapter(tuple[Proposal, ...])
READ_BACK = TypeAdapter(tuple[ReadBack, ...])
