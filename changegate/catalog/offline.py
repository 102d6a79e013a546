"""Imported before DataHub's libraries, which decide on import whether to report usage and what to log."""

import os
import warnings

from loguru import logger

os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"
os.environ["FASTMCP_CHECK_FOR_UPDATES"] = "off"

# The version is pinned for this reason.
warnings.filterwarnings("ignore", message="The new datahub SDK")
logger.disable("mcp_server_datahub")
