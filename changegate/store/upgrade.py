"""Opens the store: brings an older schema up to date, and refuses a newer or an altered one."""

import importlib
import pkgutil
from pathlib import Path
from typing import Any

from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, MetaData, inspect
from sqlalchemy.exc import DatabaseError
from sqlmodel import SQLModel

import changegate.store
from changegate.errors import BadInput
from changegate.store.backfill import index_earlier_changes
from changegate.store.database import Database

REVISIONS = Path(__file__).with_name("revisions")
VERSION_TABLE = "changegate_version"
RESTORE = "Restore it from a backup, or point `store.url` at an empty database."


def open_database(url: str) -> Database:
    database, scripts = Database(url), ScriptDirectory(REVISIONS)
    try:
        with database.read() as session:
            current = _revision(session.connection(), scripts)
        if current != scripts.get_current_head():
            with database.write(lock="schema") as session:
                # Asked again: another process may have had the lock first.
                _revision(session.connection(), scripts)
                command.upgrade(alembic_config(session.connection()), "head")
                index_earlier_changes(session)
        with database.read() as session:
            drift = differences(session.connection())
    except DatabaseError as error:
        raise BadInput(f"The store cannot be opened: {str(error.orig).splitlines()[0]}", RESTORE) from error
    if drift:
        raise BadInput(f"The store's schema was altered: {'; '.join(drift[:5])}", f"Undo that. {RESTORE}")
    return database


def models() -> MetaData:
    for module in pkgutil.iter_modules(changegate.store.__path__, "changegate.store."):
        importlib.import_module(module.name)
    return SQLModel.metadata


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(REVISIONS).replace("%", "%%"))
    return config


def differences(connection: Connection) -> list[str]:
    """Between the database and the models. Others' tables, and indexes that an operator added, are none."""
    metadata = models()

    def is_ours(_: Any, name: str | None, kind: str, reflected: bool, counterpart: Any) -> bool:
        return not (kind in ("table", "index") and reflected and counterpart is None)

    context = MigrationContext.configure(
        connection, opts={"version_table": VERSION_TABLE, "include_object": is_ours}
    )
    steps = compare_metadata(context, metadata)
    return [_described(step) for group in steps for step in (group if isinstance(group, list) else [group])]


def _described(step: tuple[Any, ...]) -> str:
    action, _, kind = step[0].partition("_")
    names = [getattr(part, "name", part) for part in step[1:4] if part is not None]
    name = ".".join(part for part in names if isinstance(part, str))
    return {"add": f"{kind} {name} is missing", "remove": f"{kind} {name} is unknown"}.get(
        action, f"the {kind} of {name} differs"
    )


def _revision(connection: Connection, scripts: ScriptDirectory) -> str | None:
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    current = context.get_current_revision()
    if current and current not in {script.revision for script in scripts.walk_revisions()}:
        raise BadInput(
            f"The store is at schema {current}, which a newer changegate wrote", "Install that version again."
        )
    if not current and (taken := set(inspect(connection).get_table_names()) & set(models().tables)):
        raise BadInput(f"The store has a table `{min(taken)}`, but no changegate schema version", RESTORE)
    return current
