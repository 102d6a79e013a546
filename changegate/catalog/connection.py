"""Calls to the catalog through the DataHub SDK, and what their failures mean."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import requests
from datahub.configuration.common import ConfigurationError, GraphError, OperationalError
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.rest_emitter import EmitMode
from datahub.ingestion.graph.client import DataHubGraph
from datahub.ingestion.graph.config import DatahubClientConfig
from datahub.metadata.schema_classes import MetadataChangeProposalClass
from datahub.utilities import graphql_query_adapter

from changegate.catalog.relationships import Json, aspects_of
from changegate.catalog.urns import key_of, kind_of
from changegate.errors import BadInput, ChangegateError, Refused, Unavailable
from changegate.model.catalog import ToolCall

Proposal = MetadataChangeProposalClass | MetadataChangeProposalWrapper

BATCH = 500
_FAILURES = (requests.RequestException, OperationalError, GraphError, ConfigurationError)

# The SDK parses and prints the MCP server's 40 KB query on every call, which takes longer than answering it.
graphql_query_adapter.minify_graphql_query = lru_cache(64)(graphql_query_adapter.minify_graphql_query)


@contextmanager
def recorded(calls: list[ToolCall], via: str, tool: str, arguments: Json) -> Iterator[None]:
    started, failure = time.perf_counter(), None
    try:
        yield
    except ChangegateError as error:
        failure = error.cause
        raise
    finally:
        elapsed = round((time.perf_counter() - started) * 1000)
        calls.append(ToolCall(via=via, tool=tool, arguments=arguments, milliseconds=elapsed, error=failure))


def batches(items: Sequence[str]) -> Iterator[list[str]]:
    return (list(items[start : start + BATCH]) for start in range(0, len(items), BATCH))


class Connection:
    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise BadInput("The catalog's address is not an HTTP URL", "Write it as http://host:8080.")
        if token and not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise BadInput("The catalog's token holds characters that no token has", "Check `catalog.token`.")
        self.shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        self._secrets = [secret for secret in (token, parts.password) if secret]
        # One retry covers a kept-alive connection that has closed. Longer waits are the caller's to schedule.
        config = DatahubClientConfig(
            server=url, token=token, timeout_sec=timeout, retry_max_times=1, openapi_ingestion=False
        )
        self.graph = DataHubGraph(config)
        if parts.hostname in ("127.0.0.1", "localhost", "::1"):
            self.graph._session.trust_env = False  # a proxy cannot reach this machine's loopback

    def ping(self) -> None:
        # /config answers without a token, so it alone would pass a wrong one.
        with self.explained():
            self.graph.test_connection()
            self.graph.execute_graphql("query whoAmI { me { corpUser { urn } } }")

    def exists(self, urn: str, calls: list[ToolCall]) -> bool:
        if not key_of(urn) or not aspects_of(kind_of(urn)):
            return False
        with recorded(calls, "sdk", "exists", {"urn": urn}), self.explained():
            return self.graph.exists(urn)

    def read(
        self, urns: Iterable[str], wanted: Callable[[str], Collection[str]], calls: list[ToolCall]
    ) -> dict[str, dict[str, Json]]:
        """By URN, those of the aspects `wanted` for its entity type that it has."""
        found: dict[str, dict[str, Json]] = {urn: {} for urn in sorted(urns)}
        by_kind = defaultdict(list)
        for urn in filter(key_of, found):
            by_kind[kind_of(urn)].append(urn)
        for kind, of_kind in by_kind.items():
            aspects = sorted(aspects_of(kind).intersection(wanted(kind)))
            for batch in batches(of_kind if aspects else ()):
                shown = {"type": kind, "count": len(batch), "first": batch[0], "aspects": aspects}
                with recorded(calls, "sdk", "get_entities", shown), self.explained():
                    found |= self._get_entities(kind, batch, aspects)
        return found

    def _get_entities(self, kind: str, urns: list[str], aspects: list[str]) -> dict[str, dict[str, Json]]:
        """The request of the SDK's `get_entities`, without the typed objects that take most of its time."""
        asked: Any = [{"urn": urn} | {name: {} for name in aspects} for urn in urns]
        reply: Any = self.graph._post_generic(
            f"{self.graph._gms_server}/openapi/v3/entity/{kind}/batchGet", asked
        )
        if not isinstance(reply, list):
            raise GraphError("its answer is not a list of entities")
        return {one["urn"]: {name: one[name]["value"] for name in aspects if one.get(name)} for one in reply}

    def query(self, name: str, text: str, variables: Json, shown: Json, calls: list[ToolCall]) -> Json:
        with recorded(calls, "sdk", name, shown), self.explained():
            try:
                return self.graph.execute_graphql(text, variables, operation_name=name)
            except KeyError:
                raise GraphError("its answer has no data") from None

    def write(self, proposals: Sequence[Proposal]) -> None:
        """Stored when this returns, and so ready to be read back."""
        with self.explained():
            self.graph.emit_mcps(proposals, emit_mode=EmitMode.SYNC_PRIMARY)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise self.explain(error) from None  # the SDK's own text may hold the URL's password

    def explain(self, error: BaseException) -> Unavailable | Refused:
        chain: list[Any] = [error]
        while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
            chain.append(cause)
        where, is_up = (
            f"The catalog at {self.shown}",
            "Check that it is up and that `catalog.url` names its GMS.",
        )
        if any(isinstance(one, requests.Timeout | TimeoutError) for one in chain):
            return Unavailable(f"{where} did not answer in time", "Check it, or raise `catalog.timeout`.")
        if any(isinstance(one, requests.ConnectionError) for one in chain):
            return Unavailable(f"{where} cannot be reached", is_up)

        status, said = _status_and_message(chain)
        for secret in self._secrets:
            said = said.replace(secret, "***")
        said = said[:400]
        if status in (401, 403):
            return Refused(f"{where} refused access ({status})", "Check `catalog.token` and its privileges.")
        if status in (404, 405):
            return Refused(f"{where} does not have DataHub's API ({status})", is_up)
        if status and 400 <= status < 500 and status not in (408, 429):
            return Refused(f"{where} rejected the request: {said}", "Correct what it names.")
        return Unavailable(f"{where} failed: {said}", is_up)


def _status_and_message(chain: list[Any]) -> tuple[int | None, str]:
    for error in chain:
        if isinstance(error, requests.HTTPError) and error.response is not None:
            try:
                body = error.response.json()
                said = body.get("message") or body.get("error")
            except (ValueError, AttributeError):
                said = None
            return error.response.status_code, str(said or f"HTTP {error.response.status_code}")
    for error in chain:
        if isinstance(error, requests.JSONDecodeError):
            return None, "its answer is not JSON"
    # GraphQL errors and the SDK's check of /config carry their status only as text.
    said = next((str(error) for error in chain if isinstance(error, _FAILURES)), str(chain[0]))
    status = re.search(r"(?:'code':|status_code:) (\d{3})", said)
    return int(status[1]) if status else 401 if "authentication error" in said else None, said
