"""Proof that a request came from Shopify."""

import base64
import hmac
from collections.abc import Mapping
from datetime import datetime

from changegate.config.secrets import same
from changegate.config.shops import ShopConfig

CALLBACK_SKEW_SECONDS = 90


def webhook_signature(secret: str, body: bytes) -> str:
    return base64.b64encode(hmac.digest(secret.encode(), body, "sha256")).decode()


def webhook_is_signed(shop: ShopConfig, body: bytes, signature: str) -> bool:
    return any(same(webhook_signature(secret, body), signature) for secret in _secrets(shop))


def callback_is_signed(shop: ShopConfig, query: Mapping[str, str], now: datetime) -> bool:
    """Whether an OAuth redirect carries Shopify's signature and was made just now."""
    message = "&".join(f"{key}={value}" for key, value in sorted(query.items()) if key != "hmac").encode()
    signed = any(
        same(hmac.digest(secret.encode(), message, "sha256").hex(), query.get("hmac", ""))
        for secret in _secrets(shop)
    )
    sent = query.get("timestamp", "")
    recent = (
        sent.isdecimal() and len(sent) < 20 and abs(int(now.timestamp()) - int(sent)) <= CALLBACK_SKEW_SECONDS
    )
    return signed and recent


def _secrets(shop: ShopConfig) -> list[str]:
    """An empty secret is left out: anybody could sign with it."""
    values = (secret.get_secret_value() for secret in (shop.secret, shop.old_secret) if secret)
    return [value for value in values if value]
