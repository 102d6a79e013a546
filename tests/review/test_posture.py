import pytest

from changegate.model.review import Attestation, Finding, Gap
from changegate.review.inventory import Inventory
from changegate.review.posture import conclude

FINDING = Finding(rule="price_parity", severity="high")
FORBIDDEN = Finding(rule="removal_forbidden", severity="critical", item="t.c")
GAP = Gap(reason="unread", subject="s")
BLOCKING = Gap(reason="cut short", subject="s", blocking=True)
ATTESTED = [Attestation(by="steward", subject="s", note="Looked.", gaps=[BLOCKING.key])]


def posture(findings=(), gaps=(), **more):
    return conclude(Inventory(), changes=(), impacted=(), findings=findings, gaps=gaps, **more).posture


@pytest.mark.parametrize(
    ("findings", "gaps", "unowned", "expected"),
    [
        ([FORBIDDEN], [BLOCKING], ["a"], "BLOCKED_BY_GOVERNANCE"),
        ([FINDING], [BLOCKING], ["a"], "NEEDS_EVIDENCE"),
        ([], [GAP], [], "NEEDS_EVIDENCE"),
        ([FINDING], [GAP], ["a"], "NEEDS_OWNER"),
        ([FINDING], [GAP], [], "READY"),
        ([], [], [], "CLEAR"),
    ],
)
def test_the_first_posture_that_applies_is_taken(findings, gaps, unowned, expected):
    assert posture(findings, gaps, needs_owner=unowned) == expected


def test_attesting_settles_a_gap_but_no_outage_ambiguity_or_removal_rule():
    assert posture(gaps=[BLOCKING], attestations=ATTESTED) == "CLEAR"
    assert posture([FORBIDDEN], [BLOCKING], attestations=ATTESTED) == "BLOCKED_BY_GOVERNANCE"
    for kind in ("transient", "needs_setting"):
        assert (
            posture(gaps=[BLOCKING.model_copy(update={kind: True})], attestations=ATTESTED)
            == "NEEDS_EVIDENCE"
        )


def test_an_attestation_does_not_settle_a_later_gap_about_the_same_subject():
    later = Gap(reason="listed 30 of 1,000", subject="s", blocking=True)
    assert posture(gaps=[later], attestations=ATTESTED) == "NEEDS_EVIDENCE"
