"""With CHANGEGATE_TEST_DATAHUB_URL (and …_TOKEN) set, `catalog` is that DataHub. Use a disposable one."""

import json
import os
import socket
import time
import uuid
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from changegate.catalog.client import Catalog
from changegate.catalog.connection import OLDEST_SERVER
from changegate.embedded.catalog.behaviour import NEWEST, Behaviour
from changegate.embedded.catalog.server import serve_catalog
from tests.catalog.conformance import Conformance

REAL_URL = os.environ.get("CHANGEGATE_TEST_DATAHUB_URL")
SCHEMA = Path(__file__).resolve().parents[3] / "shared" / "samples" / "datahub-graphql-schema.json"
INDEX_SECONDS = float(os.environ.get("CHANGEGATE_TEST_DATAHUB_INDEX_SECONDS", 10))
# A test that has one of these reaches into the embedded catalog, or starts another server.
NOT_A_CONTRACT = {"monkeypatch", "embedded_url", "embedded_as", "catalog_url", "connect"}

on_every_server = pytest.mark.parametrize(
    "shared_catalog", ["newest"] if REAL_URL else ["oldest", "newest"], indirect=True
)


def pytest_itemcollected(item):
    if "shared_catalog" in item.fixturenames and NOT_A_CONTRACT.isdisjoint(item.fixturenames):
        item.add_marker(pytest.mark.contract)


@pytest.fixture(scope="session")
def conformance():
    return Conformance(SCHEMA) if SCHEMA.exists() else None


@pytest.fixture(scope="session")
def embedded_url():
    with serve_catalog(None) as url:
        yield url


@pytest.fixture(scope="session")
def newest_catalog(request):
    url = REAL_URL or request.getfixturevalue("embedded_url")
    with closing(Catalog(url, os.environ.get("CHANGEGATE_TEST_DATAHUB_TOKEN"))) as catalog:
        yield catalog


@pytest.fixture(scope="session")
def oldest_catalog():
    with serve_catalog(None, behaviour=Behaviour(OLDEST_SERVER)) as url, closing(Catalog(url)) as catalog:
        yield catalog


@pytest.fixture
def shared_catalog(request):
    return request.getfixturevalue(f"{getattr(request, 'param', 'newest')}_catalog")


@pytest.fixture
def hooks(shared_catalog):
    """The response hooks of `catalog`, through which a test injects a fault."""
    hooks = shared_catalog._connection.graph._session.hooks["response"]
    yield hooks
    hooks.clear()


@pytest.fixture
def catalog(shared_catalog, hooks, conformance):
    """Every GraphQL query that it sends, and every reply, is checked against DataHub's schema."""
    if conformance:
        conformance.faults.clear()
        hooks.append(conformance)
    yield shared_catalog
    assert not conformance or conformance.faults == []


@pytest.fixture
def db():
    """A name of this test's own, since tests share one catalog."""
    return f"db{uuid.uuid4().hex[:10]}"


@pytest.fixture
def write_file(tmp_path):
    def write(*entries):
        path = tmp_path / f"{uuid.uuid4().hex}.json"
        path.write_text(json.dumps(entries))
        return path

    return write


@pytest.fixture
def given(catalog, write_file):
    def load(*entries):
        catalog.load(write_file(*entries))
        time.sleep(INDEX_SECONDS if REAL_URL else 0)

    return load


@pytest.fixture(scope="session")
def public(samples, newest_catalog):
    """The four public catalogs, loaded once; gives the URNs in them."""
    urns = set()
    for path in sorted((samples / "catalogs").glob("*.json")):
        newest_catalog.load(path)
        for entry in json.loads(path.read_text()):
            urns.add(entry.get("entityUrn") or next(iter(entry["proposedSnapshot"].values()))["urn"])
    time.sleep(INDEX_SECONDS * 6 if REAL_URL else 0)
    return sorted(urns)


@pytest.fixture
def rewrite(hooks):
    """Changes the `data` of each GraphQL reply that has the given root field."""

    def install(root, change):
        def hook(response, **_):
            if response.url.endswith("/api/graphql") and root in (body := response.json())["data"]:
                change(body["data"][root])
                response._content = json.dumps(body).encode()

        hooks.append(hook)

    return install


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(closing(Catalog(*arguments, **options)))


@pytest.fixture
def embedded_as():
    """Gives the client of a new embedded catalog."""
    with ExitStack() as stack:

        def start(behaviour=NEWEST, path=None):
            url = stack.enter_context(serve_catalog(path, behaviour=behaviour))
            return stack.enter_context(closing(Catalog(url)))

        yield start


@pytest.fixture
def looked_up(monkeypatch):
    """The hosts that Python is asked to resolve. Each is answered with this machine's loopback."""
    hosts, resolve = set(), socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        hosts.add(host)
        return resolve("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    return hosts
