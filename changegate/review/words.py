"""Small pieces of wording that every report shares."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def owner_name(owner: str) -> str:
    """`urn:li:corpGroup:growth` as `growth`."""
    return owner.split(":", 3)[-1] if owner.startswith("urn:li:") else owner
