"""Calls to the catalog through the DataHub SDK, and what their failures mean."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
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

# The first with documents, which receipts are.
OLDEST_SERVER = (1, 4)
BATCH = 500
_READ = "View Entity Page"
_FAILURES = (requests.RequestException, OperationalError, GraphError, ConfigurationError)

# The SDK parses and prints the MCP server's 40 KB query on every call only to drop its indentation, which
# takes longer than answering it. No query has a string that spans lines.
graphql_query_adapter.minify_graphql_query = lambda query: re.sub(r"\n\s+", "\n", query)


class Denied(Refused):
    """The token's user lacks a privilege."""


class Versioned(NamedTuple):
    value: Json
    version: str


_ABSENT = Versioned({}, "-1")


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

    def ping(self) -> str:
        """Gives the URN of the user that the catalog takes us for."""
        # /config answers without a token, so it alone would pass a wrong one.
        with self.explained():
            self.graph.test_connection()
            me = self.graph.execute_graphql("query whoAmI { me { corpUser { urn } } }")["me"]
        return str(me["corpUser"]["urn"])

    def version(self) -> str:
        """Refuses a server that is too old to hold a receipt."""
        with self.explained():
            server = self.graph.server_config
        version = server.service_version or "of unknown version"
        # DataHub Cloud and builds from source are numbered in other ways.
        numbers = None if server.is_datahub_cloud else re.match(r"v?(\d+)\.(\d+)\.\d", version)
        if numbers and (int(numbers[1]), int(numbers[2])) < OLDEST_SERVER:
            raise Refused(
                f"The catalog at {self.shown} is DataHub {version}, which cannot hold receipts",
                "Upgrade it to {}.{} or later.".format(*OLDEST_SERVER),
            )
        return version

    def exists(self, urn: str, calls: list[ToolCall]) -> bool:
        if not key_of(urn) or not aspects_of(kind_of(urn)):
            return False
        with recorded(calls, "sdk", "exists", {"urn": urn}), self.explained(_READ, [urn]):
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
                with recorded(calls, "sdk", "get_entities", shown):
                    for one in self._get_entities(kind, batch, aspects):
                        found[one["urn"]] = {name: one[name]["value"] for name in aspects if one.get(name)}
        return found

    def read_versioned(self, wanted: Collection[tuple[str, str]]) -> dict[tuple[str, str], Versioned]:
        """By URN and aspect."""
        found = dict.fromkeys(wanted, _ABSENT)
        for kind in sorted({kind_of(urn) for urn, _ in wanted}):
            urns, aspects = zip(*(key for key in wanted if kind_of(key[0]) == kind), strict=True)
            for batch in batches(sorted(set(urns))):
                for one in self._get_entities(kind, batch, sorted(set(aspects)), "?systemMetadata=true"):
                    for name in filter(one.get, set(aspects)):
                        # DataHub counts an aspect from before it kept versions as the first.
                        version = (one[name].get("systemMetadata") or {}).get("version") or "1"
                        found[one["urn"], name] = Versioned(one[name]["value"], version)
        return {key: found[key] for key in wanted}

    def _get_entities(self, kind: str, urns: list[str], aspects: list[str], options: str = "") -> list[Json]:
        """The request of the SDK's `get_entities`, without the typed objects that take most of its time."""
        asked: Any = [{"urn": urn} | {name: {} for name in aspects} for urn in urns]
        with self.explained(_READ, urns):
            reply: Any = self.graph._post_generic(
                f"{self.graph._gms_server}/openapi/v3/entity/{kind}/batchGet{options}", asked
            )
            if not isinstance(reply, list):
                raise GraphError("its answer is not a list of entities")
        return reply

    def timeseries(self, urn: str, aspect: str, limit: int, calls: list[ToolCall]) -> list[Json]:
        """The newest values, as the SDK's `get_timeseries_values` asks for them."""
        asked = {"urn": urn, "entity": kind_of(urn), "aspect": aspect, "limit": limit}
        url = f"{self.graph._gms_server}/aspects?action=getTimeseriesAspectValues"
        privilege = "Get Timeseries Aspect API"
        with recorded(calls, "sdk", "get_timeseries_values", asked), self.explained(privilege, [urn]):
            return list(self.graph._post_generic(url, asked).get("value", {}).get("values", ()))

    def query(self, name: str, text: str, variables: Json, shown: Json, calls: list[ToolCall]) -> Json:
        with recorded(calls, "sdk", name, shown), self.explained():
            try:
                return self.graph.execute_graphql(text, variables, operation_name=name)
            except KeyError:
                raise GraphError("its answer has no data") from None

    def write(self, proposals: Sequence[Proposal]) -> None:
        """Stored when this returns, and so ready to be read back."""
        if proposals:
            with self.explained("Edit Entity", [one.entityUrn or "" for one in proposals]):
                self.graph.emit_mcps(proposals, emit_mode=EmitMode.SYNC_PRIMARY)

    def delete(self, urn: str) -> None:
        with self.explained("Delete", [urn]):
            self.graph.hard_delete_entity(urn)

    @contextmanager
    def explained(self, privilege: str = "", on: Iterable[str] = ()) -> Iterator[None]:
        """`privilege` is the one that DataHub demands for the call, `on` these URNs."""
        try:
            yield
        except _FAILURES as error:
            kinds = " and ".join(sorted({_in_words(kind_of(urn)) for urn in on}))
            # The SDK's own text may hold the URL's password.
            raise self.explain(error, privilege and f"{privilege} on {kinds}") from None

    def explain(self, error: BaseException, privilege: str = "") -> Unavailable | Refused:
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
        if status == 403 and privilege:
            return Denied(f"{where} refused access (403)", f"Grant the user of `catalog.token` {privilege}.")
        if status in (401, 403):
            return Refused(f"{where} refused access ({status})", "Check `catalog.token` and its privileges.")
        if status in (404, 405):
            return Refused(f"{where} does not have DataHub's API ({status})", is_up)
        if status and 400 <= status < 500 and status not in (408, 429):
            return Refused(f"{where} rejected the request: {said}", "Correct what it names.")
        return Unavailable(f"{where} failed: {said}", is_up)


def _in_words(kind: str) -> str:
    words = re.sub("([A-Z])", r" \1", kind).lower()
    return f"{words[:-1]}ies" if words.endswith("y") else f"{words}s"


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
