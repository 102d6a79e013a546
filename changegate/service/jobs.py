"""Submits or checks files, here or on a worker. The starter asks a worker, as it runs no repo's command."""

import asyncio
import uuid

from pydantic import BaseModel, ConfigDict

from changegate import errors
from changegate.client import Workflows
from changegate.kinds.protocol import Submission
from changegate.kinds.registry import kind_for
from changegate.model.access import Principal
from changegate.model.report import Report
from changegate.review.remedies import Reader
from changegate.runtime import Runtime
from changegate.service.check import check
from changegate.store import blobs


class Job(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", defer_build=True)

    submission: Submission
    submitter: Principal | None = None  # none: it is only checked
    name: str = ""  # under which the store holds it


class Result(BaseModel):
    model_config = ConfigDict(defer_build=True)

    change_id: str | None = None
    report: Report | None = None
    error: tuple[str, str, str] | None = None  # its class, cause and remedy


async def run(runtime: Runtime, job: Job, workers: Workflows | None) -> Result:
    if not workers or not kind_for(job.submission.files).runs_commands(runtime.config):
        return await asyncio.to_thread(_run, runtime, job)
    job = job.model_copy(update={"name": f"job/{uuid.uuid4().hex}"})
    try:
        stored = await workers.run_job(job.name, await asyncio.to_thread(_put, runtime, job.name, job))
        result = Result.model_validate_json(await asyncio.to_thread(_get, runtime, stored))
    finally:
        await asyncio.to_thread(blobs.release, runtime.db, job.name)
    if result.error:
        kind, cause, remedy = result.error
        raise getattr(errors, kind, errors.ChangegateError)(cause, remedy)
    return result


def run_stored(runtime: Runtime, digest: str) -> str:
    job = Job.model_validate_json(_get(runtime, digest))
    try:
        result = _run(runtime, job)
    except errors.ChangegateError as error:
        kind = next(base for base in type(error).__mro__ if base.__module__ == errors.__name__)
        result = Result(error=(kind.__name__, error.cause, error.remedy))
    return _put(runtime, job.name, result)


def _run(runtime: Runtime, job: Job) -> Result:
    if job.submitter:
        return Result(change_id=kind_for(job.submission.files).submit(runtime, job.submitter, job.submission))
    return Result(report=check(runtime.config, job.submission, runtime.catalog, reader=Reader.TRIAL))


def _put(runtime: Runtime, name: str, value: BaseModel) -> str:
    with runtime.db.write() as session:
        return blobs.put_bytes(session, name, value.model_dump_json().encode())


def _get(runtime: Runtime, digest: str) -> bytes:
    with runtime.db.read() as session:
        return blobs.get_bytes(session, digest)
