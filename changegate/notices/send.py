"""Delivers one message through Apprise."""

from pydantic import SecretStr

from changegate.errors import BadInput, Unavailable

SECONDS = 20


def send(address: SecretStr, title: str, body: str) -> None:
    """The address holds a secret, so no error repeats it."""
    import apprise  # slow, as it loads every service

    # Left alone, Apprise would point each message at a logo on its own site.
    sender = apprise.Apprise(
        asset=apprise.AppriseAsset(app_id="changegate", image_url_mask="", image_url_logo="")
    )
    if not sender.add(address.get_secret_value()):
        raise BadInput("Its address is not an Apprise URL", "Correct it under `notices`.")
    if not sender.notify(body, title, body_format=apprise.NotifyFormat.TEXT, timeout=SECONDS):
        raise Unavailable("Its service did not take the message", "Check its address under `notices`.")
