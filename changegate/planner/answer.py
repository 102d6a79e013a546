"""Accepts a model's answer whole, or rejects it whole."""

import re
from typing import Annotated

from pydantic import StringConstraints, ValidationError

from changegate.model.base import Frozen
from changegate.model.plan import Action, Narrative
from changegate.model.report import Report
from changegate.planner.figures import KnownFigures
from changegate.reporting.narrative import TEMPLATES, caveats, most_urgent
from changegate.review.inert import one_line
from changegate.review.words import count

LONGEST_SUMMARY = 1500
LONGEST_REASON = 400

_LINK = re.compile(r"://|\bwww\.|\]\(", re.I)


class Rejected(Exception):
    """Completes "The answer …". It is shown as our own words, so it quotes none of the model's prose."""


class _Action(Frozen):
    finding: str
    template: str
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_REASON)]


class _Answer(Frozen):
    summary: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_SUMMARY)
    ]
    actions: tuple[_Action, ...]


def accept(text: str, report: Report) -> Narrative:
    answer = _parsed(text)
    _check_actions(answer.actions, report)
    # What is checked is what will be shown.
    summary = one_line(answer.summary, LONGEST_SUMMARY)
    actions = tuple(
        Action(
            finding=action.finding, template=action.template, reason=one_line(action.reason, LONGEST_REASON)
        )
        for action in answer.actions
    )
    prose = [summary, *(action.reason for action in actions)]
    if any(map(_LINK.search, prose)):
        raise Rejected("holds a link")
    if figure := KnownFigures(report).first_unknown(prose):
        raise Rejected(f"states an amount that is not in the evidence: {one_line(figure, 40)}")
    return Narrative(author="model", summary=" ".join([summary, *caveats(report)]), actions=actions)


def _parsed(text: str) -> _Answer:
    try:
        return _Answer.model_validate_json(text)
    except ValidationError as error:
        problem = error.errors()[0]
    if problem["type"] in ("json_invalid", "string_unicode"):
        raise Rejected("is not valid JSON")
    if problem["type"] == "extra_forbidden":
        raise Rejected("does not fit the schema: it has a field that was not asked for")
    where = ".".join(map(str, problem["loc"])) or "its top level"
    raise Rejected(f"does not fit the schema: at {where}, {problem['msg'].lower()}")


def _check_actions(actions: tuple[_Action, ...], report: Report) -> None:
    findings = most_urgent(report)
    for number, action in enumerate(actions, 1):
        if action.finding not in findings:
            raise Rejected(f"names a finding that does not exist: in action {number}")
        if action.template not in TEMPLATES:
            raise Rejected(f"names a template that does not exist: in action {number}")
        finding = findings[action.finding]
        if not TEMPLATES[action.template].suits(finding):
            raise Rejected(f"pairs a finding with the wrong template: {finding.rule} with {action.template}")
    if missing := findings.keys() - {action.finding for action in actions}:
        raise Rejected(f"leaves a finding out: {len(missing)} of {len(findings)}")
    if len(actions) > len(findings):
        raise Rejected(f"repeats a finding: {len(actions)} actions for {count(len(findings), 'finding')}")
