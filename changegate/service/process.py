"""How the worker and the starter begin and end."""

import asyncio
import logging
import sys
from collections.abc import Callable, Coroutine
from typing import Any

from changegate.config.load import load_config
from changegate.config.secrets import guard
from changegate.errors import ChangegateError
from changegate.runtime import Runtime


def run_configured(work: Callable[[Runtime], Coroutine[Any, Any, None]], log: logging.Logger) -> None:
    try:
        config = load_config()
        guard(config)
        asyncio.run(work(Runtime(config)))
    except ChangegateError as error:
        log.error("%s", error)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
