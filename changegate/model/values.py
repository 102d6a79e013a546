"""Values as people write them in the config."""

import re
import shlex
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def _duration(value: Any) -> Any:
    if not isinstance(value, str) or value.startswith("P"):
        return value
    written = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(ms|[smhdw])?\s*", value)
    if not written:
        raise ValueError("write a duration as 30s, 5m, 2h or 7d")
    return timedelta(seconds=float(written[1]) * _SECONDS[written[2] or "s"])


def _command(value: Any) -> Any:
    words = shlex.split(value.replace("\N{NO-BREAK SPACE}", " ")) if isinstance(value, str) else value
    if not words:
        raise ValueError("a command cannot be empty")
    return words


def _currency(value: Any) -> Any:
    if not isinstance(value, str) or not re.fullmatch("[A-Za-z]{3}", value.strip()):
        raise ValueError("write a currency as its three letters, such as USD")
    return value.strip().upper()


Currency = Annotated[str, BeforeValidator(_currency)]

Duration = Annotated[timedelta, BeforeValidator(_duration), WithJsonSchema({"type": ["string", "number"]})]

# Never run through a shell.
Command = Annotated[
    tuple[str, ...],
    BeforeValidator(_command),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}}),
]
