"""Alembic runs this on the connection that upgrade.py gives it."""

from typing import Any, Literal

from alembic import context
from sqlalchemy import TypeDecorator

from changegate.store.upgrade import VERSION_TABLE, models


def _plain_type(kind: str, item: Any, _: Any) -> str | Literal[False]:
    """A revision must not depend on today's column types."""
    return f"sa.{item.impl!r}" if kind == "type" and isinstance(item, TypeDecorator) else False


context.configure(
    context.config.attributes["connection"],
    target_metadata=models(),
    version_table=VERSION_TABLE,
    render_as_batch=True,
    render_item=_plain_type,
)
context.run_migrations()
