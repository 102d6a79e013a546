import pytest

from changegate.forge import api
from tests.forge.mock_github import serve_github


@pytest.fixture
def github(monkeypatch):
    monkeypatch.setattr(api, "SECONDS_BETWEEN_WRITES", None)
    with serve_github() as mock:
        yield mock
