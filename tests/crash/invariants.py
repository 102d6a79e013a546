"""What must hold after any crashes, judged by what the servers hold and the proxies saw."""

import re
import sqlite3
from contextlib import closing

from sqlmodel import select

from changegate.store.deliveries import DeliveryRow


def violations(deployment, lanes):
    yield from _deliveries(deployment, lanes)
    with closing(sqlite3.connect(deployment.catalog_file)) as catalog:
        documents = [urn for (urn,) in catalog.execute("SELECT urn FROM entities WHERE kind = 'document'")]
    everything = [driven for lane in lanes for driven in lane.driven]
    if len(documents) != len(everything):
        yield f"{len(everything)} changes left {len(documents)} receipts"
    if (opened := deployment.driver.api("GET", "/api/changes").json()["total"]) != len(everything):
        yield f"{len(everything)} changes opened {opened} reviews"
    for lane in lanes:
        remote = deployment.remotes[lane.repo]
        branches = re.findall(r"refs/heads/(changegate/\S+)", remote.git("ls-remote", remote.url))
        pulls = [pull["head"]["label"] for pull in remote.pulls()]
        approved = sorted(f"changegate/{driven.id}" for driven in lane.driven if driven.approved)
        for kind, found in (("branches", branches), ("pull requests", pulls)):
            if sorted(found) != approved:
                yield f"{lane.repo} has the {kind} {sorted(found)} for the approvals {approved}"
    for driven in everything:
        yield from (f"{driven.id}: {problem}" for problem in _change(deployment, driven))
    for effect in deployment.effects():
        if effect.at < min(driven.first_signal for driven in everything):
            yield f"a {effect.kind} came before any signal"


def _deliveries(deployment, lanes):
    with deployment.driver.runtime.db.read() as session:
        used = {row.id for row in session.exec(select(DeliveryRow)) if row.done and not row.cause}
    for delivery in (delivery for lane in lanes for delivery in lane.acknowledged):
        if delivery not in used:
            yield f"the acknowledged delivery {delivery} was not used"


def _change(deployment, driven):
    view = deployment.driver.show(driven.id)
    named = re.compile(re.escape(driven.id).encode() + rb"(?![\w-])")
    effects = [effect for effect in deployment.effects() if named.search(effect.body)]
    if early := [effect.kind for effect in effects if effect.at < driven.first_signal]:
        yield f"{early} came before the signal"
    commits = {effect.body[45:85] for effect in effects if effect.kind == "push"}
    opened = [effect for effect in effects if effect.kind == "open_pull"]
    if (len(commits), len(opened)) != (driven.approved, driven.approved):
        yield f"{len(commits)} commits were pushed and {len(opened)} pull requests opened"
    if not any(effect.kind == "catalog_write" for effect in effects):
        yield "the proxy saw no receipt, so it would miss an early one too"
    if len(view.decisions) != 1:
        yield f"it has {len(view.decisions)} decisions"
    receipt = deployment.driver.runtime.catalog.read_receipt(view.receipt) or {}
    if receipt.get("status") != view.stage:
        yield f"it is {view.stage}, and its receipt says {receipt.get('status')}"
