"""The connection to SQLite or PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Engine, create_engine, event, literal, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlmodel import Session, SQLModel

from changegate.errors import BadInput, Unavailable


def now() -> datetime:
    return datetime.now(UTC)


class Database:
    def __init__(self, url: str) -> None:
        self.engine = _engine(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"

    @contextmanager
    def read(self) -> Iterator[Session]:
        try:
            with Session(self.engine, expire_on_commit=False) as session:
                yield session
        except (OperationalError, InterfaceError, PoolTimeout) as error:
            cause = str(getattr(error, "orig", error)).splitlines()[0]
            raise Unavailable(
                f"The store did not answer: {cause}", "Check that the database in `store.url` is up."
            ) from error

    @contextmanager
    def write(self, lock: str | None = None) -> Iterator[Session]:
        """One transaction. Those that name the same `lock` run one at a time, on any machine."""
        with self.read() as session:
            if self.is_sqlite:
                session.execute(text("BEGIN IMMEDIATE"))
            elif lock:
                session.execute(text("SELECT pg_advisory_xact_lock(hashtextextended(:n, 0))"), {"n": lock})
            yield session
            session.commit()

    def insert(self, table: type[SQLModel]) -> postgresql.Insert | sqlite.Insert:
        """An INSERT that takes `on_conflict_do_nothing` and `on_conflict_do_update`."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)


def insert_new(session: Session, table: type[SQLModel], **values: Any) -> bool:
    """Inserts a row unless its key is taken, and says whether it did."""
    dialect = sqlite if session.get_bind().dialect.name == "sqlite" else postgresql
    statement = dialect.insert(table).values(**values).on_conflict_do_nothing().returning(literal(1))
    return session.execute(statement).first() is not None


def _engine(url: str) -> Engine:
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        parsed = None
    if parsed and parsed.get_backend_name() in ("postgres", "postgresql"):
        return create_engine(
            parsed.set(drivername="postgresql+psycopg"),
            pool_pre_ping=True,
            max_overflow=30,
            hide_parameters=True,
            # Without these, a query to a host that has vanished waits for hours.
            connect_args={"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 30_000},
        )
    if not parsed or parsed.get_backend_name() != "sqlite":
        raise BadInput("`store.url` is not a database URL", "Write postgresql://user:password@host/name.")
    engine = create_engine(parsed, max_overflow=30, hide_parameters=True, connect_args={"timeout": 30})

    @event.listens_for(engine, "connect")
    def durable(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA synchronous=FULL")

    return engine
