"""An export or payload against feeds and pages, with no catalog and no config."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from changegate.commerce.amounts import currency_code
from changegate.commerce.assess import assess
from changegate.commerce.claims import Unreadable
from changegate.commerce.draft import draft
from changegate.commerce.examination import examine
from changegate.commerce.truth import read_truth
from changegate.errors import BadInput
from changegate.model.base import digest, sha256
from changegate.model.change import CommerceChange
from changegate.model.commerce import ShopTerms, Surface
from changegate.model.evidence import CommerceEvidence, Document, SurfaceReading
from changegate.model.plan import Draft
from changegate.model.report import Report
from changegate.model.review import Assessment, Phase
from changegate.review.plan import make_plan
from changegate.review.report import make_report

File = tuple[str, bytes]


def compare(truth: File, surfaces: Sequence[File], currency: str | None, now: datetime) -> Report:
    try:
        currency = None if currency is None else currency_code(currency)
    except Unreadable as error:
        raise BadInput(f"The currency {error.reason}") from None
    with _no_collection():
        assessment, fix, evidence = _judge(truth, surfaces, currency, now)
        plan = make_plan(Phase.FIX, fix, assessment)
    # The facts follow from the truth's bytes, which are far quicker to hash.
    evidence_hash = digest([sha256(truth[1]), evidence])
    return make_report(assessment, plan, evidence, evidence_hash=evidence_hash, reader=None)


def _judge(
    truth: File, surfaces: Sequence[File], currency: str | None, now: datetime
) -> tuple[Assessment, Draft, CommerceEvidence]:
    """The evidence comes back without its facts, so that their memory is free for the diff."""
    documents = [Document(name=name, digest=sha256(content)) for name, content in surfaces]
    facts, gaps = read_truth(*truth, currency)
    change = CommerceChange(opened_at=now, origin="compare", shop=truth[0], whole_shop=True, gaps=gaps)
    evidence = CommerceEvidence(
        seen_at=now,
        phase=Phase.FIX,
        terms=ShopTerms(currency=currency),
        facts=facts,
        surfaces=tuple(
            SurfaceReading(surface=Surface(file=d.name), document=d) for d in dict.fromkeys(documents)
        ),
        contents={
            document.digest: content for document, (_, content) in zip(documents, surfaces, strict=True)
        },
    )
    # The person named these files, so one that is broken is bad input and no gap.
    if unreadable := examine(change, evidence).unreadable:
        raise unreadable[0]
    assessment = assess(change, evidence)
    return assessment, draft(change, evidence, assessment), evidence.model_copy(update={"facts": ()})


@contextmanager
def _no_collection() -> Iterator[None]:
    """Millions of small objects that form no cycles would be scanned again and again for nothing."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
