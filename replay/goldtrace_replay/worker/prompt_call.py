"""The workflow that stands behind a prompt candidate: one request to a model."""

import functools
import importlib
import importlib.util
import json
import os
import time
from typing import Any

import httpx2

from goldtrace_replay.worker import network, unmarked
from goldtrace_replay.worker.sdk import Request, registry, sending
from goldtrace_schemas.retrying import Backoff

Json = dict[str, Any]

_TRACED_AS = {"google": "gcp.gemini", "bedrock": "aws.bedrock"}
_RETRIES = 2


def complete(
    vendor: str,
    api: str,
    url: str,
    key_variable: str | None,
    is_usual: bool,
    region: str | None,
    body: Json,
) -> Json:
    """Return the reply's `text` and `tool_calls`, or the provider's `refusal`.

    Only the name of the key's variable comes here, since the arguments may be traced.
    """
    unmarked.coverage = None  # No tool runs here, whichever the model asks for.
    content = json.dumps(body).encode()
    key = os.environ.get(key_variable or "", "").strip()
    headers = {"Content-Type": "application/json"} | _key_headers(vendor, api, key or "none")
    if is_usual and vendor == "openai":
        headers |= _openai_headers()
    if is_usual and vendor == "bedrock" and not key and importlib.util.find_spec("botocore"):
        headers = _signed_for_aws(url, content, region) or headers
    request = Request("POST", url, content, _TRACED_AS.get(vendor, vendor))
    with sending.client_call(str(request.client), request.address):
        response = _post(url, content, headers)
    if not response.is_success:
        said = response.text.replace(key, "[key]") if key else response.text
        return {"refusal": f"HTTP {response.status_code}: {_message_of(said)}"}
    reader, reply = registry.api_of(request), response.json()
    if reader is None or reply.get("error"):
        return {"refusal": _message_of(response.text)}
    parts = [part for message in reader.output(reply)[:1] for part in message["parts"]]
    return {
        "text": "".join(part["content"] for part in parts if part["type"] == "text") or None,
        "tool_calls": [
            {"name": part["name"], "arguments": part["arguments"]}
            for part in parts
            if part["type"] == "tool_call"
        ],
    }


@functools.cache
def _client() -> httpx2.Client:
    # The suite's `timeout` ends a slow case, and its `concurrency` limits the connections.
    return httpx2.Client(
        timeout=httpx2.Timeout(None, connect=10), limits=httpx2.Limits(max_connections=None)
    )


def _post(url: str, content: bytes, headers: dict[str, str]) -> httpx2.Response:
    """Try again after an overload or a lost connection. Replay itself waits out a 429."""
    send = functools.partial(_client().post, url, content=content, headers=headers)
    pauses = Backoff(0.5, 8)
    for _ in range(_RETRIES):
        try:
            if (response := send()).status_code < 500:
                return response
        except httpx2.TransportError:
            pass
        time.sleep(pauses.next())
    return send()


def _key_headers(vendor: str, api: str, key: str) -> dict[str, str]:
    if (vendor, api) == ("anthropic", "messages"):
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}
    if api == "generate_content":
        return {"x-goog-api-key": key}
    return {"Authorization": f"Bearer {key}"}


def _openai_headers() -> dict[str, str]:
    """Give the headers that OpenAI's own library takes from the environment."""
    named = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
    headers = {name: os.environ[each] for name, each in named.items() if os.environ.get(each)}
    for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n"):
        name, colon, value = (part.strip() for part in line.partition(":"))
        if colon:
            headers["Authorization" if name.lower() == "authorization" else name] = value
    return headers


@functools.cache
def _aws_credentials() -> Any:
    return importlib.import_module("botocore.session").get_session().get_credentials()


def _signed_for_aws(url: str, content: bytes, region: str | None) -> dict[str, str] | None:
    request = importlib.import_module("botocore.awsrequest").AWSRequest(
        "POST", url, {"Content-Type": "application/json"}, content
    )
    # An AWS profile may have to ask its sign-in service for credentials.
    with network.sending():
        found = _aws_credentials()
        credentials = found and found.get_frozen_credentials()
    if not (credentials and region):
        return None
    signer = importlib.import_module("botocore.auth").SigV4Auth(credentials, "bedrock", region)
    signer.add_auth(request)
    return dict(request.headers)


def _message_of(said: str) -> str:
    try:
        body = json.loads(said)
        return str((body.get("error") or body)["message"])
    except (ValueError, LookupError, AttributeError, TypeError):
        return said
