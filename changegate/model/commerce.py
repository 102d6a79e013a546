"""What a shop says is true, and where it is advertised."""

from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Literal

from changegate.model.base import Frozen
from changegate.model.review import Severity
from changegate.model.values import Command, Duration


class Aspect(StrEnum):
    """The halves of an item that change apart, and that a newer change takes over apart."""

    PRICE = "price"  # with its terms: returns, shipping, tax, subscriptions
    STOCK = "stock"


class Money(Frozen):
    amount: Decimal
    currency: str
    compare_at: Decimal | None = None


class SellingPlan(Frozen):
    name: str
    interval: Literal["day", "week", "month", "year"]
    interval_count: int = 1
    price: Decimal | None = None
    percent_off: Decimal | None = None


class Fact(Frozen):
    """One variant as the source of truth has it. Null means that the source does not say."""

    id: str  # the variant's id; from an export, which has none, its SKU or handle and options
    product_id: str | None = None
    inventory_item_id: str | None = None
    sku: str | None = None
    barcode: str | None = None
    handle: str | None = None
    title: str | None = None
    options: tuple[str, ...] = ()
    price: Decimal | None = None
    compare_at_price: Decimal | None = None
    currency: str | None = None
    taxable: bool | None = None
    quantity: int | None = None
    tracked: bool | None = None
    keep_selling: bool | None = None
    status: str | None = None  # active, unlisted, draft, archived or deleted
    published: bool | None = None
    market_prices: dict[str, Money] = {}  # by country, or by an export's market name
    selling_plans: tuple[SellingPlan, ...] = ()
    updated_at: datetime | None = None


class RuleSettings(Frozen):
    enabled: bool = True
    severity: Severity | None = None
    tolerance: Decimal = Decimal(0)  # a difference up to this size is no finding


class Market(Frozen):
    """What Shopify does not say about one country."""

    currency: str | None = None
    prices: dict[str, Decimal] = {}  # by SKU or variant id
    shipping: Decimal | None = None
    tax_rate: Decimal | None = None  # percent


class ShopTerms(Frozen):
    """The settings of a shop that bear on a verdict. They are part of the evidence."""

    currency: str | None = None
    taxes_included: bool | None = None
    return_days: int | None = None
    safety_stock: int = 0
    reserve: dict[str, int] = {}  # by SKU or variant id
    markets: dict[str, Market] = {}  # by country
    selling_plans: dict[str, tuple[SellingPlan, ...]] = {}  # by SKU or variant id
    rules: dict[str, RuleSettings] = {}
    ignore: tuple[str, ...] = ()  # items and asset URNs


class FieldMapping(Frozen):
    """How to read a shop's own YAML, JSON or CSV."""

    items: str = ""  # dotted path to the list or map of items
    fields: dict[str, str]  # claim field: dotted path or column


class FixTarget(Frozen):
    """The file that a generated surface is made from."""

    file: str
    mapping: FieldMapping | None = None


class Surface(Frozen):
    """Where the bytes of one catalog asset are: a repo file, a URL or a command's output."""

    asset: str | None = None
    repo: str | None = None
    file: str | None = None
    url: str | None = None
    command: Command | None = None
    role: Literal["feed", "bundle", "promotion", "ai", "policy"] | None = None  # else from the format
    mapping: FieldMapping | None = None
    pattern: str | None = None  # finds the return days in a policy page
    fix: FixTarget | Literal["none"] | None = None
    market: str | None = None
    taxes_included: bool | None = None
    settle: Duration = timedelta(0)
