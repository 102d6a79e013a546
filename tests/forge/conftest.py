import pytest

from tests.forge.mock_github import serve_github


@pytest.fixture
def github():
    with serve_github() as mock:
        yield mock
