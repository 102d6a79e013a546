"""Reads a posted form: bounded in size, and only if it came from one of our pages."""

from dataclasses import dataclass, field

from fastapi import Request
from starlette.exceptions import HTTPException
from starlette.types import Message

from changegate.errors import BadInput
from changegate.kinds.protocol import NamedFile
from changegate.web.desk.sessions import check_form

MEGABYTE = 2**20
MOST_FILES = 200


@dataclass(frozen=True)
class Form:
    fields: dict[str, str] = field(default_factory=dict)
    files: dict[str, list[NamedFile]] = field(default_factory=dict)

    def text(self, name: str) -> str | None:
        """None for a field that is absent or blank."""
        return self.fields.get(name, "").strip() or None


async def read_form(request: Request, megabytes: int = 1) -> Form:
    largest, received = megabytes * MEGABYTE, 0

    async def bounded() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > largest:
            raise BadInput(f"That is over the desk's limit of {megabytes} MB", "Use the command line for it.")
        return message

    form = Form()
    try:
        async with Request(request.scope, bounded).form(
            max_files=MOST_FILES, max_part_size=largest
        ) as posted:
            for name, value in posted.multi_items():
                if isinstance(value, str):
                    form.fields[name] = value.replace("\r\n", "\n")
                elif value.filename:
                    form.files.setdefault(name, []).append((_bare(value.filename), await value.read()))
    except HTTPException as error:
        raise BadInput(
            f"The form could not be read: {error.detail}", "Load the page and try again."
        ) from error
    check_form(request, form.text("csrf"))
    return form


def _bare(file_name: str) -> str:
    """A sender chooses a file's name, never its place."""
    name = "".join(filter(str.isprintable, file_name.replace("\\", "/").rpartition("/")[2]))
    return name[-200:].lstrip(".") or "upload"
