import socket

import pytest

from tests.planner.endpoint import mock_model


@pytest.fixture(scope="module")
def mock():
    pytest.importorskip("pydantic_ai", reason="the `model` extra is not installed")
    with mock_model() as server:
        yield server


@pytest.fixture
def only_loopback(monkeypatch):
    """Stops, and fails the test for, any look-up of another host."""
    others, resolve = [], socket.getaddrinfo

    def guarded(host, *arguments, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            others.append(host)
            raise OSError("not loopback")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert others == []
