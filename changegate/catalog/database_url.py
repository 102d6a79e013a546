"""The URL of a database to load, with its password kept apart."""

from dataclasses import dataclass, field

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from changegate.errors import BadInput

_PLATFORMS = {"postgresql": "postgres", "postgres": "postgres", "mysql": "mysql", "mariadb": "mysql"}
_FORM = "Write postgresql://USER:PASSWORD@HOST/DATABASE or mysql://…, with any @ in the password as %40."


@dataclass(frozen=True)
class DatabaseUrl:
    platform: str
    url: URL  # without the password
    password: str | None = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> "DatabaseUrl":
        """No error repeats the text, since nobody can say which part of a malformed one is the password."""
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            raise BadInput("The database's URL cannot be read", _FORM) from None
        platform = _PLATFORMS.get(url.get_backend_name())
        if not platform:
            raise BadInput(
                "Only PostgreSQL and MySQL can be loaded by URL", f"{_FORM} Or use `datahub ingest`."
            )
        if "@" in f"{url.host}{url.database}{url.query}":
            raise BadInput("The database's URL has more than one @", _FORM)
        if not url.database:
            raise BadInput("The URL names no database", _FORM)
        password = url.password or next(iter(url.normalized_query.get("password", ())), None)
        bare = URL.create(url.drivername, url.username, None, url.host, url.port, url.database, url.query)
        return cls(platform, bare.difference_update_query(["password"]), password)

    def __str__(self) -> str:
        return str(self.url.set(query={}))

    def scrub(self, text: str) -> str:
        return text.replace(self.password, "***") if self.password else text
