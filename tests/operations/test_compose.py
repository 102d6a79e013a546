import json
import os
import subprocess
from pathlib import Path

import pytest

from changegate.config.load import load_config
from tests.support.programs import program

ROOT = Path(__file__).parents[2]
SECRETS = {name: name.lower() * 4 for name in ("POSTGRES_PASSWORD", "SIGNING_KEY", "WEB_TOKEN")}


def compose_config(variables):
    command = [
        program("docker-compose", "docker-compose"),
        "--env-file",
        os.devnull,
        "config",
        "--format=json",
    ]
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    refused = compose_config({name: value for name, value in SECRETS.items() if name != missing})
    assert refused.returncode != 0
    assert missing in refused.stderr


@pytest.mark.parametrize(
    ("setting", "catalog"),
    [({}, "http://catalog:8979"), ({"DATAHUB_URL": "http://gms:8080"}, "http://gms:8080")],
)
def test_ports_bind_to_loopback_and_the_containers_config_loads(monkeypatch, setting, catalog):
    services = json.loads(compose_config(SECRETS | setting).stdout)["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {
        "127.0.0.1"
    }

    for name, value in services["worker"]["environment"].items():
        monkeypatch.setenv(name, value)
    assert load_config(ROOT / "deploy/changegate.yaml").catalog.url == catalog
