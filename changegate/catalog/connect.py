"""A catalog client with the config's settings."""

from changegate.catalog.client import Catalog
from changegate.config.settings import Config


def connect_catalog(config: Config, url: str) -> Catalog:
    settings = config.catalog
    # The token is for the configured catalog, not for any other that a flag names.
    token = settings.token.get_secret_value() if settings.token and url == settings.url else None
    return Catalog(url, token, settings.vocabulary, settings.timeout.total_seconds())
