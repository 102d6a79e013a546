"""Reads a shop's subscription plans from the Admin API."""

from collections import defaultdict
from decimal import Decimal
from typing import Any

from changegate.errors import Refused
from changegate.model.commerce import SellingPlan
from changegate.shopify.admin import Admin

# Without `app_id:ALL` Shopify lists only the asking app's groups. A group has 31 plans at most.
_GROUPS = """query($after: String) { sellingPlanGroups(first: 4, after: $after, query: "app_id:ALL") {
    pageInfo { hasNextPage endCursor }
    nodes { id sellingPlans(first: 31) { nodes { name
      billingPolicy { ... on SellingPlanRecurringBillingPolicy { interval intervalCount } }
      pricingPolicies { ... on SellingPlanFixedPricingPolicy { adjustmentType adjustmentValue {
        ... on MoneyV2 { amount } ... on SellingPlanPricingPolicyPercentageValue { percentage }
      } } } } } } } }"""
_MEMBERS = """query($id: ID!, $after: String) {{ sellingPlanGroup(id: $id) {{
    {}(first: 250, after: $after) {{ pageInfo {{ hasNextPage endCursor }} nodes {{ id }} }} }} }}"""

Plans = dict[str, tuple[SellingPlan, ...]]


def read_plans(admin: Admin) -> Plans:
    """By the gid of a product or of a variant. Empty for an app that may not read them.

    A surface that advertises a plan then gets a gap, unless the config lists the plan.
    """
    plans: Plans = defaultdict(tuple)
    try:
        for group in admin.nodes(_GROUPS, "sellingPlanGroups"):
            # A plan without an interval is a pre-order or a deposit.
            recurring = tuple(_plan(node) for node in group["sellingPlans"]["nodes"] if node["billingPolicy"])
            for kind in ("products", "productVariants") if recurring else ():
                for member in admin.nodes(_MEMBERS.format(kind), "sellingPlanGroup", kind, id=group["id"]):
                    plans[member["id"]] += recurring
    except Refused:
        return {}
    return dict(plans)


def _plan(node: dict[str, Any]) -> SellingPlan:
    """With the price of its first delivery, which is the one that is advertised."""
    policy: dict[str, Any] = next(filter(None, node["pricingPolicies"]), {})
    kind, value = policy.get("adjustmentType"), policy.get("adjustmentValue", {})
    return SellingPlan(
        name=node["name"],
        interval=node["billingPolicy"]["interval"].lower(),
        interval_count=node["billingPolicy"]["intervalCount"],
        price=value["amount"] if kind == "PRICE" else None,
        amount_off=value["amount"] if kind == "FIXED_AMOUNT" else None,
        percent_off=Decimal(str(value["percentage"])) if kind == "PERCENTAGE" else None,
    )
