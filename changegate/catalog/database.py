"""Turns a database's tables and views into proposals, through DataHub's own source for it."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.api.common import PipelineContext
from datahub.ingestion.api.source import Source
from datahub.metadata import schema_classes as model
from sqlalchemy import Connection, Engine, event
from sqlalchemy.exc import SAWarning, SQLAlchemyError

from changegate.catalog.connection import Proposal
from changegate.catalog.database_url import DatabaseUrl
from changegate.catalog.ingestion import proposals_of, serialized
from changegate.catalog.urns import name_in
from changegate.errors import BadInput
from changegate.schema.sql.query import mention

_CONNECT_SECONDS = 10
_REMEDY = "Check the URL, and that its user may connect and see the tables. Nothing was loaded."


def database_proposals(
    database: DatabaseUrl, warn: Callable[[str], None]
) -> list[model.MetadataChangeProposalClass]:
    try:
        with closing(_source(database)) as source, warnings.catch_warnings():
            warnings.simplefilter("ignore", SAWarning)  # of column types that the source reports too
            proposals = proposals_of(source)
    except (SQLAlchemyError, TypeError) as error:  # a driver raises the latter for an option that it lacks
        said = " ".join(str(getattr(error, "orig", error)).split())
        raise BadInput(f"{database} cannot be read: {database.scrub(said)}", _REMEDY) from None
    report = source.get_report()
    # After one failed statement, PostgreSQL answers no other in the same transaction.
    aborted = [one for one in report.warnings if "transaction is aborted" in " ".join(one.context)]
    for failure in (*report.failures, *aborted):
        said = database.scrub(f"{failure.message} {'; '.join(failure.context)}")
        raise BadInput(f"DataHub's source failed on {database}: {said[:400]}", _REMEDY)
    if not any(one.aspectName == "schemaMetadata" for one in proposals):
        raise BadInput(f"{database} shows no tables", _REMEDY)
    warn(
        "What functions, procedures and triggers read is not loaded. `check --repo` and `--rehearse` see it."
    )
    for warning in report.warnings:
        warn(database.scrub(f"DataHub's source: {warning.message} {'; '.join(warning.context)}")[:400])
    return serialized([*proposals, *_edges_of_unparsed_views(proposals)])


def _edges_of_unparsed_views(proposals: list[Proposal]) -> Iterator[Proposal]:
    """The source gives no lineage to a view that it cannot parse. It may read any table that it names."""
    urns = {one.entityUrn for one in proposals if one.entityUrn and one.aspectName == "schemaMetadata"}
    fed = {one.entityUrn for one in proposals if one.aspectName == "upstreamLineage"}
    for one in proposals:
        if isinstance(one.aspect, model.ViewPropertiesClass) and one.entityUrn not in fed:
            text = one.aspect.viewLogic
            named = (urn for urn in sorted(urns) if mention(text, [name_in(urn).rpartition(".")[2]]))
            if edges := [model.UpstreamClass(urn, "VIEW") for urn in named if urn != one.entityUrn]:
                lineage = model.UpstreamLineageClass(edges)
                yield MetadataChangeProposalWrapper(entityUrn=one.entityUrn, aspect=lineage)


@event.listens_for(Engine, "begin")
def _qualify_names(connection: Connection) -> None:
    """PostgreSQL prints a name on the search path bare, which the source looks for in the view's schema."""
    if connection.get_execution_options().get("qualify_names"):
        connection.exec_driver_sql("SET LOCAL search_path = pg_catalog")


def _source(database: DatabaseUrl) -> Source:
    # The sources log their URL, so the password goes straight to the driver.
    connect: dict[str, Any] = {"connect_timeout": _CONNECT_SECONDS}
    if database.password:
        connect["password"] = database.password
    options: dict[str, Any] = {"connect_args": connect}
    recipe = {"host_port": "in the URI", "database": database.url.database, "options": options}
    context = PipelineContext(run_id="changegate")
    if database.platform == "postgres":
        from datahub.ingestion.source.sql.postgres import PostgresConfig, PostgresSource

        # Settings of a transaction, not of the session, which a connection pooler shares with others.
        options["isolation_level"] = "READ COMMITTED"
        options["execution_options"] = {"postgresql_readonly": True, "qualify_names": True}
        recipe["sqlalchemy_uri"] = str(database.url.set(drivername="postgresql+psycopg2"))
        return PostgresSource(PostgresConfig.model_validate(recipe), context)

    from datahub.ingestion.source.sql.mysql import MySQLConfig, MySQLSource

    if database.password:
        connect["password"] = database.password.encode()  # the driver would send text as Latin-1
    connect["init_command"] = "SET SESSION TRANSACTION READ ONLY"
    recipe["sqlalchemy_uri"] = str(database.url.set(drivername="mysql+pymysql"))
    return MySQLSource(MySQLConfig.model_validate(recipe), context)
