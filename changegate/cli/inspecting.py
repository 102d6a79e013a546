"""Commands that read files and change nothing: check, compare, read."""

from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from changegate.cli.common import AsJson, Dialect, Files, Shop, config, read_file, read_files
from changegate.cli.output import console, plain, print_json, progress, say
from changegate.errors import BadInput
from changegate.review.words import count

if TYPE_CHECKING:
    from changegate.model.report import Report

commands = typer.Typer()

GAPS_EXIT = 3


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    GITHUB = "github"


InFormat = Annotated[Format, typer.Option("--format", help="markdown for a comment, github for annotations.")]


@commands.command()
def check(
    files: Files,
    catalog: Annotated[
        str | None, typer.Option(help="A DataHub URL, a metadata file or dbt's target folder.")
    ] = None,
    dialect: Dialect = None,
    repo: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A work tree to read and draft for.")
    ] = None,
    shop: Shop = None,
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Apply the migrations to a throw-away PostgreSQL.")
    ] = False,
    style: InFormat = Format.TEXT,
    as_json: AsJson = False,
) -> None:
    """Trace, assess and draft, with no server and nothing written.

    Exits 0 if clear, 1 on findings, 3 if evidence is missing.
    """
    named = read_files(files)
    if repo and not repo.is_dir():
        raise BadInput(f"{repo} is not a folder", "--repo takes the folder of a work tree.")
    with progress("Tracing"):
        from changegate.kinds.protocol import Submission
        from changegate.service.check import check

        submission = Submission(
            named, shop=shop, dialect=dialect, folder=repo and repo.absolute(), rehearse=rehearse
        )
        report = check(config(), submission, catalog)
    _finish(report, style, as_json)


@commands.command()
def compare(
    truth: Annotated[Path, typer.Argument(help="A Shopify export or payload.")],
    surfaces: Annotated[list[Path], typer.Argument(metavar="SURFACE...", help="Feeds and pages.")],
    currency: Annotated[
        str | None, typer.Option(help="The shop's currency, which its files do not state.")
    ] = None,
    style: InFormat = Format.TEXT,
    as_json: AsJson = False,
) -> None:
    """Compare a shop's export with its feeds and pages. Needs no set-up."""
    from changegate.commerce.compare import compare

    with progress("Comparing"):
        named = [(path.as_posix(), read_file(path)) for path in (truth, *surfaces)]
        report = compare(named[0], named[1:], currency, datetime.now(UTC))
    _finish(report, style, as_json)


@commands.command()
def read(file: Path, dialect: Dialect = None, as_json: AsJson = False) -> None:
    """Show what changegate understands of a feed, page, export or migration."""
    from changegate.kinds.schema.recognize import is_schema_file

    content = read_file(file)
    migration = bool(dialect) or is_schema_file(file.name, content)
    if migration:
        from changegate.kinds.schema.intake import read_change

        change = read_change(
            [(file.as_posix(), content)],
            config=config(),
            repo=None,
            tree=None,
            dialect=dialect,
            origin="check",
            now=datetime.now(UTC),
        )
        told = change.migration.model_dump(mode="json")
        understood = {
            "format": "migration",
            "dialect": told["dialect"],
            "changes": told["operations"],
            "gaps": told["gaps"],
        }
    else:
        from changegate.commerce.describe import describe

        understood = describe(file.as_posix(), content, datetime.now(UTC))
    if as_json:
        print_json(understood)
    else:
        _print_understood(understood)
    raise typer.Exit(GAPS_EXIT if migration and understood["gaps"] else 0)


def _print_understood(understood: dict[str, Any]) -> None:
    from changegate.cli.render_report import MOST_ROWS, heading, table

    if "changes" in understood:
        rows, columns = understood["changes"], ["line", "op", "table", "column", "to"]
    else:
        rows = understood["items"]
        columns = ["id", "sku", "price", "regular_price", "currency", "available", "quantity", "return_days"]
    noun = "change" if "changes" in understood else "item"
    say(f"{understood.get('dialect') or understood['format']}: {count(len(rows), noun)}", "bold")
    if rows:
        drawn = table(*columns)
        for row in rows[:MOST_ROWS]:
            drawn.add_row(*("-" if row.get(column) is None else plain(row[column]) for column in columns))
        console().print(drawn)
    if understood["gaps"]:
        heading("Gaps: not understood")
    for gap in understood["gaps"][:MOST_ROWS]:
        say(f"  {gap['reason']}", "magenta")
    if max(len(rows), len(understood["gaps"])) > MOST_ROWS:
        say(f"Only the first {MOST_ROWS} are shown; --json has them all.", "yellow")


def _finish(report: "Report", style: Format, as_json: bool) -> NoReturn:
    if as_json:
        print_json(report)
    elif style is Format.TEXT:
        from changegate.cli.render_report import print_report

        print_report(report)
    else:
        from changegate.reporting.markdown import annotations, report_markdown

        print(report_markdown(report) if style is Format.MARKDOWN else annotations(report))
    assert report.posture
    raise typer.Exit(report.posture.exit_code)
