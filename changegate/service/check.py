"""Trace, assess and draft, with no server to start and nothing written."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from changegate.catalog.client import Catalog
from changegate.catalog.connect import connect_catalog
from changegate.config.settings import Config
from changegate.embedded.local import catalog_copy, catalog_of_files
from changegate.kinds.protocol import Submission
from changegate.kinds.registry import kind_for
from changegate.model.catalog import ToolCall
from changegate.model.report import Report
from changegate.reporting.narrative import by_rules
from changegate.review.report import make_report
from changegate.runtime import Runtime


def check(config: Config, submission: Submission, catalog: str | Catalog | None = None) -> Report:
    """`catalog` is a URL, a file or a client."""
    kind = kind_for(submission.files)
    calls: list[ToolCall] = []
    with ExitStack() as stack:
        runtime = stack.enter_context(scratch_runtime(config))
        client = (
            catalog if isinstance(catalog, Catalog) else stack.enter_context(open_catalog(config, catalog))
        )
        change, evidence = kind.preview(runtime, client, submission, calls)
    assessment = kind.assess(change, evidence)
    plan = kind.plan(change, evidence, assessment)
    report = make_report(assessment, plan, evidence, calls)
    return report.model_copy(update={"narrative": by_rules(report) if plan else None})


@contextmanager
def scratch_runtime(config: Config) -> Iterator[Runtime]:
    """Fetches remote repos into a folder that is thrown away, and not into the state folder."""
    with tempfile.TemporaryDirectory() as scratch:
        yield Runtime(config.model_copy(update={"root": Path(scratch)}))


@contextmanager
def open_catalog(config: Config, named: str | None) -> Iterator[Catalog]:
    """The catalog that is named, else the configured one, else a throw-away copy of the embedded one."""
    url = named if named and named.startswith(("http://", "https://")) else None
    if url or (config.catalog.url and not named):
        with closing(connect_catalog(config, url or config.catalog.url or "")) as client:
            yield client
    else:
        with catalog_of_files(config, [Path(named)]) if named else catalog_copy(config) as client:
            yield client
