"""One request to the configured model, through Pydantic AI. Needs the `model` extra."""

import asyncio
from dataclasses import dataclass

import httpx2
from pydantic_ai import ModelRequest, SystemPromptPart, UserPromptPart
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ModelConnectionError, ModelHTTPError, ModelTimeoutError
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition

from changegate.config.settings import ModelConfig
from changegate.errors import BadInput, ChangegateError, Refused, Unavailable
from changegate.planner.question import Question

_GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


@dataclass(frozen=True)
class Reply:
    text: str
    tokens: int | None
    cut_short: bool


def complete(config: ModelConfig, question: Question) -> Reply:
    try:
        return asyncio.run(_complete(config, question))
    except (ChangegateError, ImportError):
        raise
    except Exception as error:  # three SDKs, whose errors share no base class
        raise _explained(error, config) from None


async def _complete(config: ModelConfig, question: Question) -> Reply:
    seconds = config.timeout.total_seconds()
    request = ModelRequest(parts=[SystemPromptPart(question.instructions), UserPromptPart(question.text)])
    shape = OutputObjectDefinition(question.schema, name="plan", strict=True)
    # Only the deadline below ends the wait: a read time-out would let an answer trickle in for ever.
    async with httpx2.AsyncClient(timeout=seconds + 10) as http:
        model = _openai(config, http) if config.provider == "openai" else _google(config, http)
        async with asyncio.timeout(seconds):
            # Not an Agent: that would bring tools, retries and the library's check for updates.
            response = await model_request(
                model,
                [request],
                model_settings={"max_tokens": question.most_tokens},
                model_request_parameters=ModelRequestParameters(output_mode="native", output_object=shape),
                instrument=False,
            )
    if response.finish_reason == "content_filter":
        raise Refused(
            "The provider's safety filter stopped the model's answer",
            "If this repeats, look at the provider's safety settings or choose another model.",
        )
    return Reply(response.text or "", response.usage.total_tokens or None, response.finish_reason == "length")


def _openai(config: ModelConfig, http: httpx2.AsyncClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    if not (config.url or config.api_key):
        raise BadInput("The model has no address and no key", "Set `model.url`, `model.api_key` or both.")
    # Both are always given, or the SDK would send the environment's key to whatever address this is.
    client = AsyncOpenAI(
        base_url=config.url or "https://api.openai.com/v1",
        api_key=config.api_key.get_secret_value() if config.api_key else "none",
        max_retries=0,
        http_client=http,
    )
    provider = OpenAIProvider(openai_client=client)
    return OpenAIChatModel(config.name, provider=provider, profile={"supports_json_schema_output": True})


def _google(config: ModelConfig, http: httpx2.AsyncClient) -> Model:
    from google.oauth2.service_account import Credentials
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider

    if config.api_key:
        keyed = GoogleProvider if config.provider == "gemini" else GoogleCloudProvider
        provider = keyed(api_key=config.api_key, base_url=config.url, http_client=http)
        return GoogleModel(config.name, provider=provider)
    if config.provider == "gemini":
        raise BadInput("Gemini needs a key", "Set `model.api_key`.")
    if not config.project:
        raise BadInput("Vertex AI needs a project or a key", "Set `model.project`, or `model.api_key`.")
    credentials = None  # Application Default Credentials
    if config.credentials:
        try:
            credentials = Credentials.from_service_account_file(config.credentials, scopes=[_GOOGLE_SCOPE])  # type: ignore[no-untyped-call]
        except (OSError, ValueError, AttributeError):
            raise BadInput(
                "`model.credentials` is not a readable service account key", "Name the key's JSON file."
            ) from None
    cloud = GoogleCloudProvider(
        credentials=credentials,
        project=config.project,
        location=config.location or "global",
        base_url=config.url,
        http_client=http,
    )
    return GoogleModel(config.name, provider=cloud)


def _explained(error: Exception, config: ModelConfig) -> ChangegateError:
    """Never in the endpoint's own words, which may repeat a part of the key."""
    from google.auth.exceptions import GoogleAuthError

    causes: list[BaseException] = [error]
    while causes[-1].__cause__ and len(causes) < 10:
        causes.append(causes[-1].__cause__)
    if isinstance(error, ModelHTTPError):
        return _for_status(error.status_code)
    if any(isinstance(cause, GoogleAuthError) for cause in causes):
        return Refused(
            "Google's sign-in failed", "Check `model.credentials`, or the Application Default Credentials."
        )
    if isinstance(error, TimeoutError | ModelTimeoutError):
        seconds = config.timeout.total_seconds()
        return Unavailable(f"The model timed out after {seconds:g} s", "Raise `model.timeout` if it is slow.")
    if isinstance(error, ModelConnectionError | httpx2.TransportError | httpx2.InvalidURL):
        return Unavailable("The model cannot be reached", "Check that it is up, and `model.url`.")
    return Unavailable(
        f"The model gave no usable reply ({type(error).__name__})",
        "Check `model.provider`, `model.url` and `model.name`.",
    )


def _for_status(status: int) -> ChangegateError:
    cause = f"The model's endpoint answered HTTP {status}"
    if status in (401, 403):
        return Refused(cause, "Check the key, and that it may use this model.")
    if status == 404:
        return BadInput(
            cause, "Check `model.name` and `model.url`; an OpenAI-compatible URL often ends in /v1."
        )
    if status in (408, 429) or status >= 500:
        return Unavailable(cause, "Check its status and your quota.")
    return Refused(cause, "Check the key, and that the model takes a JSON schema and a prompt of this size.")
