"""Start-up waits for its dependencies, so that processes can be started in any order."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from changegate.errors import NotFound, Unavailable

RETRY_SECONDS = 1


async def patiently(attempt: Callable[[], Awaitable[object]]) -> None:
    said = None
    while True:
        try:
            await attempt()
            return
        except (Unavailable, NotFound) as error:
            if str(error) != said:
                said = str(error)
                logging.getLogger(__name__).warning("Waiting: %s", said)
        await asyncio.sleep(RETRY_SECONDS)
