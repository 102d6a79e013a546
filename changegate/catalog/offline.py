"""Imported before DataHub's libraries, which decide on import whether to report usage and what to log."""

import os
import warnings

from loguru import logger

os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"
os.environ["FASTMCP_CHECK_FOR_UPDATES"] = "off"
os.environ.setdefault(
    "PY_KEY_VALUE_DISABLE_BEARTYPE", "true"
)  # slow type checks, in a store that we never use

# The version is pinned for this reason.
warnings.filterwarnings("ignore", message="The new datahub SDK")
logger.disable("mcp_server_datahub")
