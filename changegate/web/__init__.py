"""The HTTP door: webhooks, API and desk."""
