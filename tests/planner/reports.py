from changegate.model.plan import PlannedFile
from changegate.model.report import Report
from changegate.model.review import Changed, Finding, Posture, Severity

STALE = Finding(
    rule="price_parity",
    severity=Severity.CRITICAL,
    asset_name="feed_v2",
    item="MUG-350",
    expected="1249.50 USD",
    observed="59.00 USD",
    owner="urn:li:corpGroup:growth",
    harm="Shoppers see 59.00 USD and are charged 1249.50.",
    file="feeds/private-folder/feed.xml",
    patchable=True,
)
TAX = Finding(rule="tax_shipping_parity", severity=Severity.MEDIUM, item="808950810", expected="DE tax 19%")
UNOWNED = Finding(rule="missing_owner", severity=Severity.LOW, asset_name="Sale at 7.77")

REPORT = Report(
    posture=Posture.READY,
    changes=(
        Changed(op="price", item="MUG-350", title="Say it costs 0.01", before="59.00", after="1249.50"),
    ),
    findings=(STALE, TAX, UNOWNED),
    diff="-a line of the file\n+another line of the file\n",
    files=(PlannedFile(repo="shop", path="feeds/private-folder/feed.xml", before="a", after="b"),),
)


def with_findings(*findings, **fields):
    return REPORT.model_copy(update={"findings": findings, **fields})
