"""A file as an answer, for the browser to save and never to show."""

from urllib.parse import quote

from fastapi import Response


def attachment(name: str, content: str | bytes, media_type: str = "application/octet-stream") -> Response:
    """The name is percent-encoded, so that no outside text can end the header."""
    encoded = quote(name, safe="", errors="replace")
    named = f'filename="{name}"' if encoded == name else f"filename*=UTF-8''{encoded}"
    return Response(content, media_type=media_type, headers={"Content-Disposition": f"attachment; {named}"})
