import asyncio
import json

import httpx
import pytest
from fastapi import FastAPI
from sqlalchemy import event

from changegate.store.deliveries import DeliveryRow
from changegate.web import webhooks
from tests.fixtures.shopify import SECRET, SHOP, product, signed
from tests.shopify.conftest import OTHER_SHOP, Intake, on_both_stores


def post_all(intake, *deliveries, wake=lambda: None):
    """All at once."""
    app = FastAPI()
    app.include_router(webhooks.router(intake.runtime, wake))

    async def send():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://starter") as client:
            posts = (
                client.post("/webhooks/shopify", headers=sent, content=body) for sent, body in deliveries
            )
            return await asyncio.gather(*posts)

    return asyncio.run(send())


def statuses(intake, *deliveries):
    return [response.status_code for response in post_all(intake, *deliveries)]


def with_headers(delivery, **changed):
    headers = delivery[0] | {f"X-Shopify-{name.replace('_', '-')}": value for name, value in changed.items()}
    return {name: value for name, value in headers.items() if value is not None}, delivery[1]


@on_both_stores
def test_deliveries_posted_at_once_share_commits_and_repeats_are_stored_once(intake):
    deliveries = [signed(product(number)) for number in range(40)]
    commits, seen_on_waking = [], []
    event.listen(intake.runtime.db.engine, "commit", commits.append)
    answers = post_all(
        intake, *deliveries, *deliveries, wake=lambda: seen_on_waking.append(len(intake.rows(DeliveryRow)))
    )
    assert {answer.status_code for answer in answers} == {200}
    assert len(intake.rows(DeliveryRow)) == seen_on_waking[-1] == 40
    assert len(commits) < 20


def test_without_an_id_header_a_repeat_is_known_by_its_body(intake):
    first, second = (with_headers(signed(product(number)), Webhook_Id=None) for number in (1, 2))
    assert statuses(intake, first, first, second) == [200, 200, 200]
    assert len(intake.rows(DeliveryRow)) == 2


def test_an_id_header_cannot_shadow_another_body(intake):
    statuses(intake, signed(product(1), id="same"), signed(product(2), id="same"))
    assert len(intake.rows(DeliveryRow)) == 2


def test_both_header_families_and_the_old_secret_are_accepted(install):
    intake = install(secret="the-new-secret", old_secret=SECRET)
    headers, body = signed(product(1), secret="the-new-secret")
    bare = {name.removeprefix("X-").upper(): value for name, value in headers.items()}
    assert statuses(intake, (bare, body), signed(product(2))) == [200, 200]


@pytest.mark.parametrize(
    "delivery",
    [
        signed(product(1), secret="wrong"),
        signed(b"not json", secret="wrong"),
        signed(product(1), shop="stranger.myshopify.com"),
        signed(product(1), shop=OTHER_SHOP),
        (signed(product(1))[0], json.dumps(product(1, "0.01")).encode()),
        with_headers(signed(product(1)), Hmac_Sha256=None),
        with_headers(signed(product(1)), Hmac_Sha256="é".encode()),
        with_headers(signed(product(1)), Shop_Domain=None),
    ],
)
def test_what_the_shop_did_not_sign_gets_401_and_is_not_stored(intake, delivery):
    assert statuses(intake, delivery) == [401]
    assert not intake.rows(DeliveryRow)


@pytest.mark.parametrize("secret", [None, ""])
def test_a_shop_without_a_secret_accepts_nothing(install, secret):
    assert statuses(install(secret=secret), signed(product(1), secret="")) == [401]


@pytest.mark.parametrize(
    ("delivery", "cause"),
    [
        (signed(b"{"), "not JSON"),
        (signed(b"\xff{}"), "not JSON"),
        (signed(b"[" * 200_000), "not JSON"),
        (signed([]), "not what products/update sends"),
        (signed(product(1), "orders/create"), "not accepted"),
        *(
            (signed(product(1), topic), "not what")
            for topic in ("products/delete", "app/uninstalled", "shop/redact")
        ),
        (signed({"shop_domain": OTHER_SHOP}, "shop/redact"), "not what"),
        (signed({"shop_domain": SHOP, "customer": {}}, "shop/redact"), "not what"),
    ],
)
def test_a_signed_body_that_cannot_be_used_gets_its_cause_and_remedy(intake, delivery, cause):
    [answer] = post_all(intake, delivery)
    assert answer.status_code == 400
    assert cause in answer.json()["cause"]
    assert answer.json()["remedy"]
    assert not intake.rows(DeliveryRow)


@pytest.mark.parametrize(("declared", "most_read"), [({}, 6), ({"Content-Length": "50000000"}, 0)])
def test_an_oversized_body_is_refused_before_it_is_all_read(intake, declared, most_read):
    read = []

    async def megabytes():
        for number in range(50):
            read.append(number)
            yield b" " * 1_000_000

    [answer] = post_all(intake, (signed(b"")[0] | declared, megabytes()))
    assert (answer.status_code, len(read)) == (413, most_read)


def test_while_the_store_is_away_the_answer_is_503(tmp_path):
    intake = Intake(tmp_path, f"sqlite:///{tmp_path}/later/store.db")
    delivery = signed(product(1))
    assert statuses(intake, delivery, delivery) == [503, 503]
    (tmp_path / "later").mkdir()
    assert statuses(intake, delivery) == [200]
    intake.runtime.close()
