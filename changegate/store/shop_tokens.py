"""The Admin API tokens of each shop, encrypted."""

from datetime import datetime

from sqlmodel import Field

from changegate.store.columns import UtcTime
from changegate.store.shop_rows import OfShop


class TokenRow(OfShop, table=True):
    __tablename__ = "shop_tokens"

    sealed: bytes | None = None
    # A lease and not a lock, because no transaction stays open while Shopify is asked.
    renewing_until: datetime | None = Field(default=None, sa_type=UtcTime)


class InstallRow(OfShop, table=True):
    """An authorization that was started and has not come back."""

    __tablename__ = "shop_installs"

    state: str = Field(primary_key=True)  # its digest
    expires_at: datetime = Field(sa_type=UtcTime)
