"""`python -m changegate.store.revisions "Why"` writes the revision that the models now need."""

import sys

from alembic import command
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine

from changegate.store.upgrade import REVISIONS, alembic_config

with create_engine("sqlite://").begin() as scratch:
    config = alembic_config(scratch)
    command.upgrade(config, "head")
    number = int(ScriptDirectory(REVISIONS).get_current_head() or 0) + 1
    command.revision(config, sys.argv[1], autogenerate=True, rev_id=f"{number:04}")
