"""What a gzip file, a zip file or a workbook holds, within a limit."""

import gzip
import io
import zipfile
import zlib

from changegate.commerce.syntax.workbook import sheet_as_csv
from changegate.errors import BadInput

MAX_BYTES = 2 * 1024**3
MAX_ZIPPED = 512 * 1024**2
MAX_EXPANSION = 200  # real feeds shrink by 5 to 50 times
_ALWAYS_UNPACKED = 16 * 1024**2
_CHUNK = 1024**2
_AGAIN = "Download or pack it again."


def is_gzip(content: bytes) -> bool:
    return content.startswith(b"\x1f\x8b")


def is_zip(content: bytes) -> bool:
    return content.startswith(b"PK\x03\x04")


def gunzipped(name: str, content: bytes) -> bytes:
    limit = _limit(content, MAX_BYTES)
    out = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as packed:
            while chunk := packed.read(_CHUNK):
                out.write(chunk)
                if out.tell() > limit:
                    raise _too_large(name, "2 GiB")
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"{name} is a damaged gzip file ({error})", _AGAIN) from error
    return out.getvalue()


def unzipped(name: str, content: bytes) -> bytes:
    """A workbook's sheet, or the one file of an archive, as Shopify mails a large export."""
    limit = _limit(content, MAX_ZIPPED)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # No member is ever read past the size that it states.
            if sum(member.file_size for member in archive.infolist()) > limit:
                raise _too_large(name, "512 MiB")
            names = [each for each in archive.namelist() if not each.endswith("/") and "__MACOSX" not in each]
            if "[Content_Types].xml" in names:
                return sheet_as_csv(name, content, limit)
            if len(names) != 1:
                raise BadInput(f"{name} is a zip file of {len(names)} files", "Unpack it, and name those.")
            with archive.open(names[0]) as member:
                return member.read(limit)
    except (zipfile.BadZipFile, OSError, EOFError, RuntimeError, ValueError, zlib.error) as error:
        raise BadInput(f"{name} is not a text file, and is a damaged zip file or workbook", _AGAIN) from error


def _limit(content: bytes, most: int) -> int:
    return min(most, max(_ALWAYS_UNPACKED, MAX_EXPANSION * len(content)))


def _too_large(name: str, most: str) -> BadInput:
    return BadInput(
        f"{name} unpacks to more than {most} or {MAX_EXPANSION} times its size",
        "If you trust it, unpack it or save it as CSV yourself.",
    )
