"""Starts, signals and reads workflows, by the names in model/."""

import logging
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleIntervalSpec,
    ScheduleSpec,
    ScheduleUpdate,
    TLSConfig,
    WorkflowExecutionStatus,
    WorkflowHistory,
)
from temporalio.common import WorkflowIDReusePolicy
from temporalio.contrib.pydantic import PydanticPayloadConverter
from temporalio.converter import DataConverter
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.runtime import LogForwardingConfig, LoggingConfig, PrometheusConfig, TelemetryConfig
from temporalio.runtime import Runtime as SdkRuntime
from temporalio.service import RPCError, RPCStatusCode

from changegate.config.settings import Config, TlsConfig
from changegate.config.state import temporal_address
from changegate.errors import BadInput, NotFound, Unavailable
from changegate.model import signals
from changegate.model.orders import ReconcileOrder
from workflows.v1.state import State

TIMEOUT = timedelta(seconds=10)
SCHEDULE_PREFIX = "changegate-reconcile-"


class _Payloads(PydanticPayloadConverter):
    """A signal that cannot be decoded is not dropped: it reaches its handler, and is refused there."""

    def from_payloads(self, payloads: Sequence[Payload], type_hints: list[type] | None = None) -> list[Any]:
        try:
            return super().from_payloads(payloads, type_hints)
        except (KeyError, ValueError, RuntimeError):
            if type_hints:
                raise
            return ["unreadable"]


DATA_CONVERTER = DataConverter(payload_converter_class=_Payloads)


def sdk_runtime(metrics_address: str | None) -> SdkRuntime:
    """Sends the SDK's logs through ours, and serves its metrics where an address is given."""
    logs = LoggingConfig(
        LoggingConfig.default.filter, LogForwardingConfig(logging.getLogger("temporalio.core"))
    )
    metrics = PrometheusConfig(bind_address=metrics_address) if metrics_address else None
    try:
        return SdkRuntime(telemetry=TelemetryConfig(logging=logs, metrics=metrics))
    except (ValueError, RuntimeError) as error:
        raise BadInput(
            f"Cannot serve metrics on {metrics_address}", "Set a free host:port in `worker.metrics`."
        ) from error


class Workflows:
    def __init__(self, config: Config, sdk_runtime: SdkRuntime | None = None) -> None:
        self._config = config
        self._sdk_runtime = sdk_runtime
        self._client: Client | None = None

    async def client(self) -> Client:
        if not self._client:
            settings, address = self._config.temporal, temporal_address(self._config)
            api_key = settings.api_key.get_secret_value() if settings.api_key else None
            tls = _tls(settings.tls) if isinstance(settings.tls, TlsConfig) else settings.tls or bool(api_key)
            try:
                self._client = await Client.connect(
                    address,
                    namespace=settings.namespace,
                    api_key=api_key,
                    tls=tls,
                    data_converter=DATA_CONVERTER,
                    runtime=self._sdk_runtime,
                )
            except (RuntimeError, ValueError) as error:
                raise Unavailable(
                    f"Temporal at {address} cannot be reached",
                    "Check that it is up, and `temporal.address`, `tls` and `api_key` in the config.",
                ) from error
        return self._client

    async def start(self, state: State, title: str) -> None:
        """Starting the same change again, even after it has ended, does nothing."""
        client = await self.client()
        with _answered(), suppress(WorkflowAlreadyStartedError):
            await client.start_workflow(
                signals.WORKFLOW,
                state,
                id=state.id,
                task_queue=self._config.temporal.task_queue,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                static_summary=f"`{title.replace('`', ' ')}`",
                rpc_timeout=TIMEOUT,
            )

    async def signal(self, change_id: str, name: str, *payload: Any) -> None:
        handle = (await self.client()).get_workflow_handle(change_id)
        with _answered():
            await handle.signal(name, args=payload, rpc_timeout=TIMEOUT)

    async def history(self, change_id: str, run_id: str | None = None) -> WorkflowHistory:
        handle = (await self.client()).get_workflow_handle(change_id, run_id=run_id)
        with _answered():
            return await handle.fetch_history(rpc_timeout=TIMEOUT)

    async def is_running(self, change_id: str, run_id: str | None = None) -> bool:
        handle = (await self.client()).get_workflow_handle(change_id, run_id=run_id)
        with _answered():
            return (await handle.describe(rpc_timeout=TIMEOUT)).status is WorkflowExecutionStatus.RUNNING

    async def cut_short(self) -> AsyncIterator[tuple[str, str, str]]:
        """The id, run and status of each change's workflow that was ended from outside."""
        query = (
            f"WorkflowType = '{signals.WORKFLOW}' AND "
            "ExecutionStatus IN ('Terminated', 'Canceled', 'Failed', 'TimedOut')"
        )
        client = await self.client()
        with _answered():
            async for run in client.list_workflows(query, rpc_timeout=TIMEOUT):
                yield run.id, run.run_id, run.status.name.lower() if run.status else "ended"

    async def schedule_reconcile(self, shop: str, every: timedelta | None) -> None:
        """With None, removes the shop's schedule."""
        client, name = await self.client(), SCHEDULE_PREFIX + shop
        with _answered():
            if not every:
                with suppress(NotFound), _answered():
                    await client.get_schedule_handle(name).delete(rpc_timeout=TIMEOUT)
                return
            queue = self._config.temporal.task_queue
            action = ScheduleActionStartWorkflow(
                signals.RECONCILE_WORKFLOW, ReconcileOrder(shop=shop), id=name, task_queue=queue
            )
            schedule = Schedule(action=action, spec=ScheduleSpec(intervals=[ScheduleIntervalSpec(every)]))
            try:
                await client.create_schedule(name, schedule, rpc_timeout=TIMEOUT)
            except ScheduleAlreadyRunningError:
                await client.get_schedule_handle(name).update(
                    lambda now: ScheduleUpdate(replace(schedule, state=now.description.schedule.state))
                )

    async def ping(self) -> None:
        client = await self.client()
        request = DescribeNamespaceRequest(namespace=client.namespace)
        with _answered():
            await client.workflow_service.describe_namespace(request, timeout=timedelta(seconds=3))


@contextmanager
def _answered() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if error.status is RPCStatusCode.NOT_FOUND:
            raise NotFound(f"Temporal says: {error.message}", "Check `temporal.namespace`.") from error
        raise Unavailable(f"Temporal did not answer: {error.message}", "Check that it is up.") from error


def _tls(settings: TlsConfig) -> TLSConfig:
    def read(path: Path | None) -> bytes | None:
        try:
            return path.read_bytes() if path else None
        except OSError as error:
            raise BadInput(f"Cannot read {path}: {error.strerror}", "Check `temporal.tls`.") from error

    return TLSConfig(
        server_root_ca_cert=read(settings.ca),
        client_cert=read(settings.cert),
        client_private_key=read(settings.key),
        domain=settings.server_name,
    )
