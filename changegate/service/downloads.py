"""An approved fix that has no repo to go to: the corrected files, for a person to upload."""

from sqlmodel import Session

from changegate.commerce.downloads import download_names
from changegate.model.report import Download
from changegate.model.shapes import PLAN
from changegate.model.state import Standing
from changegate.store import blobs


def downloads_of(session: Session, standing: Standing) -> tuple[Download, ...]:
    """A file is offered only while the latest review still calls for each of its edits."""
    outcome, verdict = standing.outcome, standing.verdict
    if not (outcome and outcome.has_downloads and verdict and verdict.stored_plan) or standing.stage.ended:
        return ()
    applied, latest = (blobs.get(session, plan, PLAN) for plan in (outcome.applied_plan, verdict.stored_plan))
    outdated = {edit.path for edit in set(applied.edits) - set(latest.edits)}
    files = {file.path: file.after for file in applied.files if not file.repo and file.after}
    return tuple(
        Download(name=name, source=path, digest=files[path])
        for path, name in download_names(files).items()
        if path not in outdated
    )
