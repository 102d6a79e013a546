"""The HTTP process: webhooks, API and desk. It launches workflows and holds no state."""

import argparse
import asyncio
import logging
import sys

import uvicorn

from changegate.client import Workflows, sdk_runtime
from changegate.config.load import load_config
from changegate.config.secrets import guard, scrub
from changegate.embedded.ports import any_free_port, listen
from changegate.errors import ChangegateError
from changegate.logs import READY, log_as_json
from changegate.runtime import Runtime
from changegate.service.changes import Changes
from changegate.service.patience import patiently
from changegate.web.app import create_app

log = logging.getLogger("changegate.starter")


async def serve(runtime: Runtime, host: str, port: int) -> None:
    # Temporal may be away: deliveries need only the store.
    await patiently(lambda: asyncio.to_thread(lambda: (runtime.db, runtime.signing_key)))
    sdk_metrics = f"127.0.0.1:{any_free_port()}"
    app = create_app(Changes(runtime, Workflows(runtime.config, sdk_runtime(sdk_metrics))), sdk_metrics)
    listener = listen(host, port, "Set another `web.host` or `web.port`.")
    log.info("%s on %s:%s", READY, host, port)
    settings = uvicorn.Config(
        app, log_config=None, access_log=False, server_header=False, timeout_graceful_shutdown=5
    )
    await uvicorn.Server(settings).serve([listener])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host")
    parser.add_argument("--port", type=int)
    flags = parser.parse_args()
    log_as_json(scrub)
    try:
        config = load_config()
        guard(config)
        asyncio.run(serve(Runtime(config), flags.host or config.web.host, flags.port or config.web.port))
    except ChangegateError as error:
        log.error("%s", error)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
