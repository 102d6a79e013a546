"""Makes Shopify send the webhooks that are needed."""

from changegate.errors import Refused
from changegate.shopify.admin import Admin
from changegate.shopify.topics import SUBSCRIBED

_LIST = """query($after: String) { webhookSubscriptions(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor } nodes { topic uri } } }"""
_CREATE = """mutation($topic: WebhookSubscriptionTopic!, $uri: String!) {
    webhookSubscriptionCreate(topic: $topic, webhookSubscription: {uri: $uri, format: JSON}) {
      userErrors { message } } }"""


def missing(admin: Admin, uri: str) -> list[str]:
    """The topics that are not sent to `uri`. Those sent elsewhere may be another installation's."""
    sent = {node["topic"] for node in admin.nodes(_LIST, "webhookSubscriptions") if node["uri"] == uri}
    return [topic for topic in SUBSCRIBED if _enum(topic) not in sent]


def subscribe(admin: Admin, uri: str) -> list[str]:
    """Gives the topics that were added."""
    topics = missing(admin, uri)
    for topic in topics:
        errors = admin.query(_CREATE, topic=_enum(topic), uri=uri)["webhookSubscriptionCreate"]["userErrors"]
        if errors:
            raise Refused(
                f"Shopify refused the subscription to {topic}: {errors[0]['message']}",
                "Check the app's scopes, and that `web.public_url` is a public HTTPS address.",
            )
    return topics


def _enum(topic: str) -> str:
    return topic.replace("/", "_").upper()
