"""Add the search index, and the record of edits to rules."""

import logging

import sqlalchemy as sa
from alembic import op
from sqlalchemy.exc import DBAPIError

revision = "0002"
down_revision = "0001"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_ADD = "INSERT INTO search_index(rowid, words) VALUES (new.key, new.words);"
_REMOVE = "INSERT INTO search_index(search_index, rowid, words) VALUES ('delete', old.key, old.words);"
_IN_SQLITE = (
    "CREATE VIRTUAL TABLE search_index USING fts5(words, content='search_words', content_rowid='key', "
    "tokenize='trigram case_sensitive 1', columnsize=0)",
    f"CREATE TRIGGER search_words_added AFTER INSERT ON search_words BEGIN {_ADD} END",
    f"CREATE TRIGGER search_words_changed AFTER UPDATE ON search_words BEGIN {_REMOVE} {_ADD} END",
    f"CREATE TRIGGER search_words_removed AFTER DELETE ON search_words BEGIN {_REMOVE} END",
)
_IN_POSTGRESQL = (
    "CREATE EXTENSION IF NOT EXISTS pg_trgm",
    "CREATE INDEX search_index ON search_words USING gin (words gin_trgm_ops)",
)


def upgrade() -> None:
    op.add_column("changes", sa.Column("search_key", sa.BigInteger(), nullable=True))
    op.create_index("ix_changes_search_key", "changes", ["search_key"])
    op.create_table(
        "search_words",
        sa.Column("key", _SERIAL, nullable=False),
        sa.Column("words", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "fix_repos",
        sa.Column("repo", sa.String(), nullable=False),
        sa.Column("change_id", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("repo", "change_id"),
    )
    op.create_table(
        "rule_edits",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("shop", sa.String(), nullable=False),
        sa.Column("rule", sa.String(), nullable=False),
        sa.Column("setting", sa.String(), nullable=False),
        sa.Column("before", sa.String(), nullable=False),
        sa.Column("after", sa.String(), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("authenticated", sa.Boolean(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_rule_edits_shop", "rule_edits", ["shop"])

    connection = op.get_bind()
    if connection.dialect.name == "sqlite":
        for statement in _IN_SQLITE:
            op.execute(statement)
        return
    try:
        with connection.begin_nested():
            for statement in _IN_POSTGRESQL:
                op.execute(statement)
    except DBAPIError:
        # A role that may not add an extension must still be able to open its store.
        logging.getLogger(__name__).warning(
            "Search works, but has no index. As the database's owner, run: %s;", "; ".join(_IN_POSTGRESQL)
        )
