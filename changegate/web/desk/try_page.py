"""Try a change: a report on pasted or dropped files, and a way to submit them."""

import asyncio
from typing import Any, Literal

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from changegate.errors import BadInput, ChangegateError
from changegate.kinds.protocol import NamedFile, Submission
from changegate.kinds.schema.recognize import is_schema_file
from changegate.model.access import Capability, Principal
from changegate.model.report import Report
from changegate.service.changes import require
from changegate.service.overview import repos_of, shops_of
from changegate.service.trial import destination, try_change, try_comparison
from changegate.web.desk.forms import Form, read_form
from changegate.web.desk.guard import Person, desk_router
from changegate.web.desk.rendering import download, page
from changegate.web.desk.report_view import ReportView
from changegate.web.desk.sessions import desk_of
from changegate.web.desk.wording import change_path
from changegate.web.errors import status_of

router = desk_router()

UPLOAD_MEGABYTES = 64
Mode = Literal["change", "compare"]


@router.get("/try")
def blank(request: Request, person: Person, mode: Mode = "change") -> Response:
    return _page(request, person, mode, Form())


@router.post("/try")
async def run(
    request: Request, person: Person, mode: Mode = "change", want: Literal["page", "json", "diff"] = "page"
) -> Response:
    form = await read_form(request, UPLOAD_MEGABYTES)

    try:
        report = await (
            asyncio.to_thread(_compared, person, form)
            if mode == "compare"
            else _checked(request, person, form)
        )
    except ChangegateError as error:
        return _page(request, person, mode, form, status=status_of(error), error=error)

    def answer() -> Response:
        if want == "json":
            return download("report.json", report.model_dump_json(indent=1), "application/json")
        if want == "diff":
            return download("plan.diff", report.diff or "", "text/plain")
        catalog = desk_of(request).runtime.config.catalog.ui_url
        report_view = ReportView(report, catalog and catalog.rstrip("/"), trial=f"/try?mode={mode}")
        return _page(request, person, mode, form, report_view=report_view)

    return await asyncio.to_thread(answer)


@router.post("/try/submit")
async def submit(request: Request, person: Person) -> Response:
    require(person, Capability.SUBMIT)
    form, desk = await read_form(request, UPLOAD_MEGABYTES), desk_of(request)
    try:
        files = _change_files(form)
        shop, repo = destination(desk.runtime, person, files, form.text("shop"), form.text("repo"))
        change_id = await desk.changes.submit(
            person, Submission(files, shop, repo, form.text("dialect")), by_worker=True
        )
    except ChangegateError as error:
        return _page(request, person, "change", form, status=status_of(error), error=error)
    if not person.can(Capability.VIEW):
        return _page(request, person, "change", Form(), submitted=change_id)
    return RedirectResponse(change_path(change_id), 303)


async def _checked(request: Request, person: Principal, form: Form) -> Report:
    choices = {name: form.text(name) for name in ("shop", "repo", "dialect")}
    return await try_change(desk_of(request).changes, person, _change_files(form), **choices)


def _compared(person: Principal, form: Form) -> Report:
    truth, surfaces = form.files.get("truth", []), form.files.get("surfaces", [])
    if len(truth) != 1 or not surfaces:
        raise BadInput("A comparison takes one Shopify export and at least one feed or page", "Choose both.")
    return try_comparison(person, truth[0], surfaces, form.text("currency"))


def _change_files(form: Form) -> list[NamedFile]:
    files = form.files.get("files", [])
    if files and form.text("pasted"):
        raise BadInput("There is both pasted text and a file", "Clear one of them.")
    if files:
        return files
    if not form.text("pasted"):
        raise BadInput("There is nothing to check", "Paste a migration or a payload, or choose a file.")
    content = form.fields["pasted"].encode(errors="replace")
    return [(_name_for(content), content)]


def _name_for(pasted: bytes) -> str:
    """SQL may begin with any word, so it is the shop's two shapes that are told by their first line."""
    first_line = pasted.lstrip().partition(b"\n")[0].lower()
    if first_line.startswith((b"{", b"[")):
        return "pasted.json"
    is_export = b"handle" in first_line and b"," in first_line and not is_schema_file("pasted", pasted)
    return "pasted.csv" if is_export else "pasted.sql"


def _page(request: Request, person: Principal, mode: Mode, form: Form, **values: Any) -> Response:
    config = desk_of(request).runtime.config
    usual: dict[str, Any] = {"report_view": None, "error": None, "submitted": None}
    return page(
        request,
        "try.html",
        person,
        mode=mode,
        typed=form.fields,
        shops=list(shops_of(config, person)),
        repos=list(repos_of(config, person)),
        megabytes=UPLOAD_MEGABYTES,
        **usual | values,
    )
