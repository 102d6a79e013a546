"""Opens the store."""

import importlib
import pkgutil

from sqlmodel import SQLModel

import changegate.store
from changegate.store.database import Database


def open_database(url: str) -> Database:
    for module in pkgutil.iter_modules(changegate.store.__path__, "changegate.store."):
        importlib.import_module(module.name)
    database = Database(url)
    with database.write(lock="schema") as session:
        SQLModel.metadata.create_all(session.connection())
    return database
