import json
import socket

import pytest

from changegate.catalog.client import Catalog
from changegate.errors import BadInput, Refused, Unavailable
from changegate.model.catalog import Receipt, TableScope
from tests.catalog import metadata as m

RECEIPT = Receipt(id="r", title="t", text="x", status="rejected", evidence_hash="h")


@pytest.fixture
def unserved():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


def test_an_outage_is_unavailable_from_every_call_and_shows_no_secret(connect, unserved):
    catalog = connect(f"http://me:hunter2@127.0.0.1:{unserved.getsockname()[1]}", "s3cret")
    calls = []
    for call in (
        catalog.ping,
        lambda: catalog.trace(m.dataset("a"), calls),
        lambda: catalog.find_table(("a",), TableScope(), calls),
        lambda: catalog.write_receipt(RECEIPT),
        lambda: catalog.read_receipt(RECEIPT.urn),
        lambda: catalog.assign_owner(m.dataset("a"), "ana"),
    ):
        with pytest.raises(Unavailable, match="cannot be reached") as raised:
            call()
        assert "hunter2" not in str(raised.value)
    assert [bool(call.error) for call in calls] == [True, True]


def test_a_catalog_that_never_answers_is_unavailable(connect, unserved):
    unserved.listen()
    with pytest.raises(Unavailable, match="in time"):
        connect(f"http://127.0.0.1:{unserved.getsockname()[1]}", timeout=0.1).ping()


@pytest.mark.parametrize("through", ["/api/graphql", "/openapi/"], ids=["mcp", "sdk"])
@pytest.mark.parametrize(
    ("status", "body", "error"),
    [
        (401, "", Refused),
        (403, '{"message": "no"}', Refused),
        (503, "<html>", Unavailable),
        (200, "<html>Sign in</html>", Unavailable),
        (200, "{}", Unavailable),
    ],
)
def test_a_failed_read_is_never_an_empty_lineage(catalog, given, hooks, db, through, status, body, error):
    given(m.live(urn := m.dataset(f"{db}.a")))

    def fail(response, **_):
        if through in response.url:
            response.status_code, response._content = status, body.encode()

    hooks.append(fail)
    with pytest.raises(error):
        catalog.trace(urn, [])


@pytest.mark.parametrize(("code", "error"), [(403, Refused), (500, Unavailable)])
def test_a_graphql_error_is_told_apart_by_its_code(catalog, given, hooks, db, code, error):
    given(m.live(urn := m.dataset(f"{db}.a")))

    def fail(response, **_):
        if response.url.endswith("/api/graphql"):
            response._content = json.dumps(
                {"errors": [{"message": "no", "extensions": {"code": code}}]}
            ).encode()

    hooks.append(fail)
    with pytest.raises(error):
        catalog.trace(urn, [])


def test_an_address_that_is_not_the_gms_is_refused(connect, embedded_url):
    with pytest.raises(Refused, match="GMS"):
        connect(f"{embedded_url}/elsewhere").ping()


@pytest.mark.parametrize(
    ("url", "token"),
    [("localhost:8080", None), ("http://localhost:port", None), ("http://localhost", "a\nb")],
)
def test_a_malformed_address_or_token_is_bad_input(url, token):
    with pytest.raises(BadInput):
        Catalog(url, token)
