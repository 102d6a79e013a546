"""Gathers a running change's evidence."""

from changegate.config.settings import Config
from changegate.model.catalog import ToolCall
from changegate.model.change import Change, CommerceChange, PullRequest, SchemaChange
from changegate.model.commerce import Aspect
from changegate.model.evidence import Evidence
from changegate.model.orders import Look
from changegate.model.outcome import MergeState
from changegate.model.review import Phase
from changegate.model.shapes import PLAN
from changegate.repo.tree import Tree
from changegate.runtime import Runtime
from changegate.steps import commerce_evidence, schema_evidence
from changegate.store import blobs
from changegate.store.database import now


def trace(runtime: Runtime, order: Look, change: Change, calls: list[ToolCall]) -> Evidence:
    trees: dict[str, Tree] = {name: runtime.repo(name).tree() for name in repos_of(runtime.config, change)}
    if isinstance(change, CommerceChange):
        return _commerce(runtime, order, change, trees, calls)
    if change.repo and (pull := authors_pull_request(runtime, change, order.phase)):
        trees[change.repo + schema_evidence.BASE] = trees[change.repo]
        trees[change.repo] = runtime.repo(change.repo).tree(pull.head_sha)
    return schema_evidence.gather(
        change,
        config=runtime.config,
        catalog=runtime.catalog,
        trees=trees,
        phase=order.phase,
        attestations=order.attestations,
        now=now(),
        calls=calls,
    )


def repos_of(config: Config, change: Change) -> list[str]:
    if isinstance(change, SchemaChange):
        return [name for name, repo in config.repos.items() if name == change.repo or repo.dbt]
    return sorted({surface.repo for surface in config.shop(change.shop).surfaces if surface.repo})


def authors_pull_request(runtime: Runtime, change: Change, phase: Phase) -> PullRequest | None:
    """The author's pull request, for as long as it is where the migration is."""
    if not (
        isinstance(change, SchemaChange) and change.repo and change.pull_request and phase is Phase.EXPAND
    ):
        return None
    forge = runtime.forge(change.repo)
    merged = forge and forge.pull_state(change.pull_request.number) is MergeState.MERGED
    return None if merged else change.pull_request


def _commerce(
    runtime: Runtime, order: Look, change: CommerceChange, trees: dict[str, Tree], calls: list[ToolCall]
) -> Evidence:
    with runtime.db.read() as session:
        edits = [edit for plan in order.patched for edit in blobs.get(session, plan, PLAN).edits]
    patched = {(edit.item, Aspect(edit.aspect)) for edit in edits if edit.item and edit.aspect}
    facts, scope, ceded = commerce_evidence.known(runtime, order.id, change, patched)
    return commerce_evidence.gather(
        change,
        config=runtime.config,
        catalog=runtime.catalog,
        trees=trees,
        facts=facts,
        scope=scope,
        ceded=ceded,
        attestations=order.attestations,
        now=now(),
        calls=calls,
    )
