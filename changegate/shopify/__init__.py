"""Shopify's webhooks, OAuth and Admin API."""
