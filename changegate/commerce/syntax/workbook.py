"""An Excel workbook's sheet of products as comma-separated text, one line for each row."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from datetime import date
from itertools import chain, islice
from typing import Any

from changegate.errors import BadInput

_HEADER_WITHIN = 30
_NAMES_ITEMS = re.compile(r"(?:g:|url.|variant.|item.?|sku.|offer.)?(?:id|sku|handle)", re.I)
_AS_CSV = "Save the sheet of products as CSV."


def sheet_as_csv(name: str, content: bytes, limit: int) -> bytes:
    import openpyxl

    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            width = 0
            for row in _products_sheet(name, book):
                width = max(width, len(row))
                writer.writerow(row + [""] * (width - len(row)))
                # One long text may stand in any number of cells.
                if out.tell() > limit:
                    raise BadInput(f"{name} unpacks to more than {limit:,} bytes", _AS_CSV)
    except BadInput:
        raise
    except Exception as error:  # openpyxl raises whatever its zip and XML readers do
        raise BadInput(f"{name} is a damaged workbook ({error})", _AS_CSV) from error
    return out.getvalue().encode()


def _products_sheet(name: str, book: Any) -> Iterator[list[str]]:
    sheets = {sheet.title: _rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    heads = {title: list(islice(rows, _HEADER_WITHIN)) for title, rows in sheets.items()}
    fitting = [
        title
        for title, head in heads.items()
        if any(_NAMES_ITEMS.fullmatch(cell.strip()) for row in head for cell in row)
    ]
    if len(fitting) > 1:
        raise BadInput(f"{name} has products on several sheets: {', '.join(fitting)}", "Keep one of them.")
    title = (fitting or list(sheets))[0]
    return chain(heads[title], sheets[title])


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some writers state a size that leaves rows out
    return ([_text(value) for value in row] for row in sheet.iter_rows(values_only=True))


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}"  # the digits that Excel keeps
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else " ".join(str(value).splitlines())
