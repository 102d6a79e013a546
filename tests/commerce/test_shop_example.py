"""The shop example gives the reference scenario, through the real catalog, config and repo code."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from changegate.catalog.client import Catalog
from changegate.commerce.assess import assess
from changegate.commerce.draft import draft
from changegate.config.load import load_config
from changegate.kinds.commerce.evidence import gather
from changegate.kinds.commerce.intake import preview
from changegate.model.review import Posture
from changegate.repo.tree import FolderTree
from tests.commerce.reviewing import NOW

EXAMPLE = Path(__file__).parents[2] / "examples" / "shop"


def reviewed(folder, catalog):
    config = load_config(folder / "changegate.yaml")
    change, facts = preview(config, None, "change.json", (folder / "change.json").read_bytes(), NOW)
    evidence = gather(
        change,
        config=config,
        catalog=catalog,
        trees={"shop": FolderTree(folder / "repo", config.repos["shop"])},
        facts=facts,
        scope={item.after.id: item.aspects for item in change.items},
        ceded={},
        attestations=(),
        now=NOW,
        calls=[],
    )
    assessment = assess(change, evidence)
    return assessment, draft(change, evidence, assessment)


def own_tests(repo):
    command = [sys.executable, "-S", "-B", "-m", "unittest"]
    return subprocess.run(command, cwd=repo, capture_output=True, text=True).stderr


def test_six_findings_five_patched_files_and_then_clear(tmp_path, catalog_url):
    folder = shutil.copytree(EXAMPLE, tmp_path / "shop")
    catalog = Catalog(catalog_url)
    try:
        catalog.load(folder / "catalog.json")
        assessment, fix = reviewed(folder, catalog)
        assert (assessment.posture, assessment.gaps, fix.handoffs) == (Posture.READY, (), ())
        assert [(f.rule, f.observed, f.expected, f.severity) for f in assessment.findings] == [
            ("price_parity", "89.00", "109.00", "critical"),
            ("inventory_safety", "5", "3", "critical"),
            ("promotion_integrity", "basis 89.00, shows 75.65", "basis 109.00, shows 92.65", "high"),
            ("ai_freshness", "89.00, 12 units", "109.00, 3 units", "high"),
            ("policy_consistency", "14 days", "30 days", "medium"),
            ("missing_owner", "no owner", "an owner", "medium"),
        ]
        assert max(len(asset.path) for asset in assessment.impacted) == 4
        assert all(asset.simulated for asset in assessment.impacted)
        assert "FAILED (failures=6)" in own_tests(folder / "repo")

        assert len(fix.files) == 5
        for file in fix.files:
            (folder / "repo" / file.path).write_bytes(file.after)
        assert reviewed(folder, catalog)[0].posture == Posture.CLEAR
        after = own_tests(folder / "repo")
        assert ("Ran 7 tests" in after, after.endswith("OK\n")) == (True, True)
    finally:
        catalog.close()


def test_only_an_export_of_most_of_the_shop_stands_for_its_whole_range():
    config = load_config(EXAMPLE / "changegate.yaml")
    payload = (EXAMPLE / "baseline.json").read_bytes()
    skus = [variant["sku"] for product in json.loads(payload)["products"] for variant in product["variants"]]

    def export(listed):
        rows = "".join(f"{sku.lower()},{sku},{sku},10.00\n" for sku in listed)
        return f"Handle,Title,Variant SKU,Variant Price\n{rows}".encode()

    def whole(name, content):
        return preview(config, None, name, content, NOW)[0].whole_range

    assert whole("export.csv", export(skus))
    assert not whole("export.csv", export(skus[:1]))
    assert not whole("products.json", payload.replace(b"89.00", b"109.00"))
