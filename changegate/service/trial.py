"""A report on files that a person hands over, within their limits. Nothing is opened or written."""

from collections.abc import Collection, Sequence

from changegate.commerce.compare import Options
from changegate.errors import BadInput, Forbidden
from changegate.kinds.protocol import NamedFile, Submission
from changegate.kinds.registry import kind_for
from changegate.model.access import Capability, Principal
from changegate.model.report import Report
from changegate.runtime import Runtime
from changegate.service import jobs
from changegate.service.changes import Changes, require
from changegate.service.compare import compare
from changegate.service.overview import repos_of, shops_of


async def try_change(
    changes: Changes,
    principal: Principal,
    files: Sequence[NamedFile],
    *,
    shop: str | None,
    repo: str | None,
    dialect: str | None,
) -> Report:
    """Takes `submit` as well as `view`: a check reads the catalog and may run the repo's commands."""
    require(principal, Capability.VIEW)
    require(principal, Capability.SUBMIT)
    shop, repo = destination(changes.runtime, principal, files, shop, repo)
    job = jobs.Job(submission=Submission(files, shop, repo, dialect))
    report = (await jobs.run(changes.runtime, job, changes.workflows)).report
    assert report
    return report


def try_comparison(
    principal: Principal, truth: NamedFile, surfaces: Sequence[NamedFile], currency: str | None
) -> Report:
    require(principal, Capability.VIEW)
    names = [name for name, _ in surfaces]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise BadInput(f"Two of the files are named {twice}", "Rename one of them.")
    return compare([truth, *surfaces], Options(currency)).report


def destination(
    runtime: Runtime, principal: Principal, files: Sequence[NamedFile], shop: str | None, repo: str | None
) -> tuple[str | None, str | None]:
    """The shop or the repo that the files are for. A limited person is never told the names of others."""
    if kind_for(files).lives_in == "repo":
        return None, _one_of(repos_of(runtime.config, principal), repo, principal, "repo")
    return _one_of(shops_of(runtime.config, principal), shop, principal, "shop"), None


def _one_of(reached: Collection[str], named: str | None, principal: Principal, noun: str) -> str | None:
    if not principal.limited or named in reached:
        return named
    if named or not reached:
        raise Forbidden(f"{principal.name} is limited to other {noun}s", "Ask an admin to add this one.")
    if len(reached) > 1:
        raise BadInput(f"No {noun} was chosen", f"Choose {' or '.join(reached)}.")
    return next(iter(reached))
