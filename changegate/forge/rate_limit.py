"""Keeps a login quiet while the forge limits its rate. GitHub may ban one that goes on asking."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from email.utils import parsedate_to_datetime
from math import ceil
from time import monotonic, time

from changegate.errors import Unavailable

FIRST_WAIT_SECONDS = 60  # where the answer names no time
LONGEST_WAIT_SECONDS = 3600


class RateLimit:
    def __init__(self, host: str | None) -> None:
        self._host = host
        self._until = 0.0
        self._unnamed_wait = FIRST_WAIT_SECONDS

    def check(self) -> None:
        if monotonic() < self._until:
            raise self._error()

    def passed(self, headers: Mapping[str, str]) -> None:
        """An answer that was not limited may still have used up the last request."""
        self._unnamed_wait = FIRST_WAIT_SECONDS
        self._wait(_seconds_to_reset(headers) or 0)

    def hit(self, headers: Mapping[str, str]) -> Unavailable:
        if not (seconds := _retry_after(headers) or _seconds_to_reset(headers)):
            seconds, self._unnamed_wait = self._unnamed_wait, self._unnamed_wait * 2
        self._wait(seconds)
        return self._error()

    def _wait(self, seconds: float) -> None:
        self._until = monotonic() + min(seconds, LONGEST_WAIT_SECONDS)

    def _error(self) -> Unavailable:
        # The text names no time, or each retry would add a new cause to the change's timeline.
        return Unavailable(
            f"The rate limit of the forge at {self._host} is reached",
            "It is asked again when the limit allows.",
            retry_after=timedelta(seconds=ceil(self._until - monotonic())),
        )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    written = headers.get("retry-after", "")
    if written.isdecimal():
        return max(int(written), 1)
    moment = _moment(written)
    return _seconds_until(moment, headers) if moment else None


def _seconds_to_reset(headers: Mapping[str, str]) -> float | None:
    reset = headers.get("x-ratelimit-reset", "")
    spent = headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal()
    return _seconds_until(int(reset), headers) if spent else None


def _seconds_until(moment: float, headers: Mapping[str, str]) -> float:
    """By the forge's own clock."""
    return max(moment - (_moment(headers.get("date", "")) or time()), 0) + 1


def _moment(written: str) -> float | None:
    with suppress(ValueError):
        return parsedate_to_datetime(written).timestamp()
    return None
