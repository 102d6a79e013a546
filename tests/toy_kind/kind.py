from datetime import UTC, datetime
from typing import Literal

from changegate.kinds.protocol import Kind
from changegate.model.change import Change, Summary
from changegate.model.evidence import Evidence
from changegate.model.plan import Draft, FileChange
from changegate.model.review import Finding
from changegate.review.inventory import Inventory
from changegate.review.posture import conclude
from changegate.store import changes

FILE = "VERSION"


class Release(Change):
    kind: Literal["release"] = "release"
    repo: str
    version: str

    def summary(self):
        return Summary(f"Release {self.version}", repo=self.repo)


class ReleaseEvidence(Evidence):
    kind: Literal["release"] = "release"
    written: str


class Releases(Kind):
    name = "release"

    def recognizes(self, files):
        return files[0][0].endswith(".release")

    def submit(self, runtime, principal, submission):
        version = submission.files[0][1].decode()
        change = Release(opened_at=datetime.now(UTC), origin="submit", repo=submission.repo, version=version)
        with runtime.db.write() as session:
            return changes.open_numbered(session, "release", change)

    def repos(self, config, change):
        return [change.repo]

    def gather(self, runtime, request, change, calls):
        tree = runtime.repo(change.repo).tree()
        seen = {"seen_at": datetime.now(UTC), "phase": request.phase, "commits": {change.repo: tree.commit}}
        return ReleaseEvidence(**seen, written=tree.read(FILE).decode())

    def assess(self, change, evidence):
        inventory = Inventory()
        inventory.checked("file", FILE)
        stale = Finding(
            rule="stale_version",
            severity="low",
            file=FILE,
            expected=change.version,
            observed=evidence.written,
        )
        findings = [] if evidence.written == change.version else [stale]
        return conclude(inventory, changes=(), impacted=(), findings=findings, gaps=())

    def draft(self, change, evidence, assessment):
        return Draft(
            files=(FileChange(change.repo, FILE, evidence.written.encode(), change.version.encode()),)
        )


KIND = Releases()
