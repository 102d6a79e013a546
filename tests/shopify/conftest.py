import json
from decimal import Decimal

import pytest
from sqlmodel import col, select

from changegate.config.settings import Config
from changegate.kinds.commerce import intake as shopify
from changegate.runtime import Runtime
from changegate.store import changes, ledger
from changegate.store.changes import ChangeRecord
from changegate.store.deliveries import DeliveryRow
from tests.fixtures.shopify import CLIENT_ID, SECRET, SHOP, signed

OTHER_SHOP = "other.myshopify.com"
SOURCE = "urn:li:dataset:(urn:li:dataPlatform:shopify,products,PROD)"


class Intake:
    """An installation without its workflows: deliveries go in, and changes come out in the store."""

    def __init__(self, root, store_url, **settings):
        shop = {"secret": SECRET, "source": SOURCE, "currency": "USD", "batch": {"quiet": 0}, **settings}
        self.written = {
            "root": str(root),
            "signing_key": "k" * 32,
            "store": {"url": store_url},
            "web": {"public_url": "https://gate.example"},
            "shops": {SHOP: shop, OTHER_SHOP: {**shop, "secret": "another-secret", "baseline": None}},
        }
        self.runtime = Runtime(Config.model_validate(self.written))

    def store(self, *deliveries):
        rows = [
            shopify.verify(self.runtime.config, *delivery).model_dump(exclude={"seq"})
            for delivery in deliveries
        ]
        db = self.runtime.db
        with db.write() as session:
            session.connection().execute(db.insert(DeliveryRow).on_conflict_do_nothing(), rows)

    def deliver(self, payload, topic="products/update", **signing):
        """Gives the id of the change that it opened, if any."""
        self.store(signed(payload, topic, **signing))
        return self.process_deliveries()

    def process_deliveries(self):
        before = self.ids()
        shopify.process_deliveries(self.runtime)
        while any(not row.done for row in self.rows(DeliveryRow)):
            shopify.process_deliveries(self.runtime)
        return next((change_id for change_id in reversed(self.ids()) if change_id not in before), None)

    def submit(self, content, name="file"):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        return shopify.submit(self.runtime, SHOP, name, content)

    def rows(self, table):
        with self.runtime.db.read() as session:
            return session.exec(select(table)).all()

    def ids(self):
        return self._read(
            lambda s: s.exec(select(ChangeRecord.id).order_by(col(ChangeRecord.opened_at))).all()
        )

    def change(self, change_id):
        return self._read(changes.change_of, change_id)

    def record(self, change_id):
        return self._read(changes.record_of, change_id)

    def scope(self, change_id):
        return self._read(ledger.scope, change_id)

    def taken_over(self, change_id):
        return self._read(ledger.taken_over, change_id)

    def facts(self, shop=SHOP):
        return {fact.id: fact for fact in self._read(ledger.facts, shop)}

    def prices(self, shop=SHOP):
        return {name: str(fact.price.quantize(Decimal("0.01"))) for name, fact in self.facts(shop).items()}

    def set_stage(self, change_id, stage):
        with self.runtime.db.write() as session:
            changes.set_fields(session, change_id, stage=stage)

    def _read(self, ask, *arguments):
        with self.runtime.db.read() as session:
            return ask(session, *arguments)


@pytest.fixture
def store_url(request, tmp_path):
    """SQLite, unless the test is marked with `on_both_stores`."""
    if getattr(request, "param", "sqlite") == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    return request.getfixturevalue("postgres_url")


on_both_stores = pytest.mark.parametrize("store_url", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def install(tmp_path, store_url):
    made = []

    def make(**settings):
        made.append(Intake(tmp_path, store_url, **settings))
        return made[-1]

    yield make
    for each in made:
        each.runtime.close()


@pytest.fixture
def intake(install):
    return install()


@pytest.fixture
def connected(install, mock_shop):
    return install(currency=None, admin={"client_id": CLIENT_ID, "url": mock_shop.url})
