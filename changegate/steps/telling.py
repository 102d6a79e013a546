"""The notices that may go out before anybody has decided."""

from changegate.model.change import SchemaChange
from changegate.model.orders import Notice
from changegate.runtime import Runtime
from changegate.steps.notify import notify
from changegate.steps.pull_status import announce
from changegate.steps.view import view_of
from changegate.store import changes


def tell_owners(runtime: Runtime, notice: Notice) -> list[str]:
    return notify(runtime, view_of(runtime, notice.id), notice.occasion)


def tell_author(runtime: Runtime, change_id: str) -> None:
    with runtime.db.read() as session:
        change = changes.change_of(session, change_id)
    if isinstance(change, SchemaChange):
        announce(runtime, change, view_of(runtime, change_id))
