"""A marker in every secret setting, with servers and commands that repeat what they are given."""

import asyncio
import json
import os
from urllib.parse import urlsplit

from pydantic import BaseModel, SecretStr

from changegate.audit.export import export
from changegate.config.load import load_config
from changegate.config.settings import Config
from changegate.setup.examples import write_example
from tests.planner.endpoint import mock_model
from tests.support.listener import listening
from tests.support.processes import changegate, quicken, up
from tests.support.running import edit_config
from tests.support.shop import shop_of

MARK = "zq7marker"


def marker(name):
    return f"{MARK}-{name}-{'0' * 24}"


def secret_settings(value):
    if isinstance(value, BaseModel):
        for name, item in value:
            held = item.values() if isinstance(item, dict) else item if isinstance(item, tuple) else [item]
            if any(isinstance(one, SecretStr) for one in held):
                yield f"{type(value).__name__}.{name}"
            for one in held:
                yield from secret_settings(one)


def test_no_secret_reaches_a_history_a_log_a_pull_request_or_a_receipt(
    tmp_path, gitea, postgres_url, monkeypatch
):
    write_example("shop", tmp_path)
    remote = gitea.make_repo(tmp_path / "repo")
    monkeypatch.setenv("BANNER_KEY", marker("argument"))
    monkeypatch.setenv("LISTED", marker("listed"))

    with listening() as failing, mock_model() as model:
        failing.status, failing.page = 500, marker("page").encode()
        model.behave(status=401, body=json.dumps({"error": {"message": marker("model")}}).encode())

        def plant(settings):
            shop = shop_of(settings)
            shop.update(secret=marker("shop"), old_secret=marker("old"))
            shop["surfaces"][2]["command"] += " --key ${BANNER_KEY}"
            admin = {"token": marker("admin"), "url": f"http://{failing.address}"}
            settings["shops"]["other.myshopify.com"] = {"source": shop["source"], "admin": admin}
            loud = ["sh", "-c", "env; echo $0; python3 -m unittest", "${BANNER_KEY}"]
            settings["repos"]["shop"].update(remote.config, test=loud, env=["PATH", "LISTED"])
            app = {"id": 1, "installation": 1, "private_key": marker("app")}
            forge = {**remote.config["forge"], "token": None, "app": app, "webhook_secret": marker("hook")}
            settings["repos"]["other"] = {"url": remote.url, "forge": forge}
            told = f"json://user:{marker('notice')}@{failing.address}/{marker('path')}"
            store = urlsplit(postgres_url)
            settings["catalog"]["token"] = marker("catalog")
            settings.update(
                store={"url": postgres_url.replace("postgres@", f"{store.username}:{marker('store')}@")},
                web={"token": marker("web")},
                signing_key=marker("signing"),
                old_signing_keys=[marker("old signing")],
                users={"approver": {"token": marker("user"), "can": ["admin"]}},
                notices={"owners": {"growth": told}, "fallback": told, "escalation": told},
                model={"provider": "openai", "name": "m", "url": model.url, "api_key": marker("model")},
            )

        quicken(tmp_path, plant)
        with up(tmp_path) as shop:
            told = {"notice_failed", "narrated"}
            change = shop.until(
                shop.submit(shop="northpeak.myshopify.com"),
                "waiting",
                lambda view: told <= {e.what for e in view.timeline},
            )
            done = shop.approve(change.id, token=marker("user"), by="approver")
            assert "[LISTED]" in done.tests.after.log
            record = asyncio.run(export(shop.runtime, shop.changes.workflows, done.id))
            # The dev server has no TLS, so this key is seen only by the commands that fail to connect.
            edit_config(tmp_path, lambda settings: settings.update(temporal={"api_key": marker("temporal")}))
            doctor = changegate(tmp_path, "doctor")

    schemas = {"Config": Config.model_json_schema(), **Config.model_json_schema()["$defs"]}
    every_secret = {
        f"{name}.{key}"
        for name, schema in schemas.items()
        for key, shape in schema.get("properties", {}).items()
        if "writeOnly" in json.dumps(shape)
    }
    assert set(secret_settings(load_config(tmp_path / "changegate.yaml"))) == every_secret
    written = {
        "doctor": (doctor.stdout + doctor.stderr).encode(),
        "pull request": json.dumps(remote.pulls()).encode(),
        "export": json.dumps(record).encode(),
        "up": (tmp_path / "up.txt").read_bytes(),
        **{os.fspath(file): file.read_bytes() for file in shop.state.rglob("*") if file.is_file()},
    }
    assert all(any(name in key for key in written) for name in ("temporal.db", "catalog.db", "worker.log"))
    for secret in (MARK, remote.config["forge"]["token"]):
        assert [name for name, content in written.items() if secret.encode() in content] == []
