"""Which vendor and API get a call, at which address, and with which key."""

import importlib
import importlib.util
import os
import re
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from goldtrace_evaluators.judging.vendors import VENDORS
from goldtrace_replay.candidates.prompts import families
from goldtrace_replay.candidates.prompts.recorded import api_of, vendor_of
from goldtrace_replay.candidates.settings import PromptCandidate
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.trace import LlmCall

_OWN_APIS = {
    "openai": "chat_completions",
    "anthropic": "messages",
    "google": "generate_content",
    "bedrock": "converse",
}
_URL_VARIABLES = {name: vendor.url_variable for name, vendor in VENDORS.items()}
_URL_VARIABLES["bedrock"] = "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"
_KEY_VARIABLES = {name: vendor.key_variables for name, vendor in VENDORS.items()}
_KEY_VARIABLES["bedrock"] = ("AWS_BEARER_TOKEN_BEDROCK",)
_OPENAI_APIS = ("chat_completions", "responses")
# These serve a vendor's API at an address, and under a sign-in, of their own.
_OTHER_HOSTS = re.compile("azure|vertex|groq|mistral|deepseek|x_ai|ollama|openrouter|together")


class Route(NamedTuple):
    vendor: str
    api: str
    model: str
    url: str
    key_variable: str | None
    # It is the address that the environment or the vendor gives, which may get its credentials.
    is_usual: bool


def route_of(call: LlmCall, spec: PromptCandidate) -> Route:
    """Raise GoldtraceError if the suite or the environment lacks what it takes to send the call."""
    model = spec.model_name or call.model or ""
    vendor, api = _vendor_and_api(call, spec, model)
    usual = os.environ.get(_URL_VARIABLES[vendor])
    is_named = usual or spec.base_url or spec.vendor or spec.model
    if not is_named and _OTHER_HOSTS.search(call.provider or ""):
        raise GoldtraceError(
            f"The recorded calls went to {call.provider}. Give the prompt candidate that "
            f"`base_url` and an `api_key_env`, or `provider: {vendor}` to use the vendor's own API."
        )
    is_own_server = bool(spec.base_url or usual)
    usual = usual or (VENDORS[vendor].url if vendor in VENDORS else _bedrock_url(spec))
    base_url = (spec.base_url or usual).rstrip("/")
    is_usual = urlsplit(base_url)[:2] == urlsplit(usual)[:2]
    variable = _key_variable(spec, vendor, is_usual)
    has_key = variable and os.environ.get(variable, "").strip()
    signs = vendor == "bedrock" and importlib.util.find_spec("botocore")
    if not has_key and (spec.api_key_env or not (is_own_server or signs)):
        other = (
            "install boto3" if vendor == "bedrock" else "give it the `base_url` of a local server"
        )
        raise GoldtraceError(
            f"The prompt candidate has no key for {model}: set {variable}, or {other}."
        )
    return Route(vendor, api, model, _url(vendor, api, model, base_url), variable, is_usual)


def _vendor_and_api(call: LlmCall, spec: PromptCandidate, model: str) -> tuple[str, str]:
    was, api = vendor_of(call), api_of(call)
    maker = families.maker_of(model)
    is_same_maker = model == call.model or (maker and maker == families.maker_of(call.model))
    has_gateway = os.environ.get(_URL_VARIABLES["openai"])
    if spec.vendor:
        vendor = spec.vendor
    elif spec.base_url:
        vendor = was if call.api and is_same_maker else "openai"
    elif was == "openai" and is_same_maker and call.api:
        # The app reached this maker through OpenAI's API, at a gateway or at the maker's own copy.
        if not has_gateway and maker in ("anthropic", "google"):
            return maker, api
        vendor = "openai"
    else:
        vendor = was if is_same_maker and was != "openai" else maker or was
        # A gateway that the user has set up for every model is never passed over.
        is_native = call.api and was != "openai"
        if has_gateway and not (is_native or os.environ.get(_URL_VARIABLES[vendor])):
            vendor = "openai"
    if api == "messages" and vendor in ("anthropic", "bedrock") and families.claude_version(model):
        return vendor, api
    if vendor != was or (api == "responses" and not is_same_maker and maker != "openai"):
        api = _OWN_APIS[vendor]
    elif api == "messages" and vendor == "bedrock":
        api = "converse"
    effort = spec.given_settings.get("reasoning_effort", call.settings.get("reasoning_effort"))
    reasons_with_tools = call.tools and effort not in (None, "none")
    if api == "chat_completions" and reasons_with_tools and families.keeps_tools_from_chat(model):
        return vendor, "responses" if model != call.model or spec.given_settings else api
    return vendor, api


def _key_variable(spec: PromptCandidate, vendor: str, is_usual: bool) -> str | None:
    """A key goes to its own vendor, or to the address that the suite names beside it."""
    own = _KEY_VARIABLES[vendor]
    if not spec.api_key_env:
        return next(filter(os.environ.get, own), own[0]) if is_usual else None
    owners = (name for name, known in _KEY_VARIABLES.items() if spec.api_key_env in known)
    owner = next(owners, spec.provider or "openai")
    if owner != vendor and not spec.base_url:
        raise GoldtraceError(
            f"The call would go to {vendor}, but {spec.api_key_env} is taken for a key of {owner}. "
            f"Remove `api_key_env`, or name a key of {vendor} beside `provider: {vendor}`."
        )
    return spec.api_key_env


def aws_region() -> str | None:
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if not region and importlib.util.find_spec("botocore"):
        session = importlib.import_module("botocore.session").get_session()
        region = session.get_config_variable("region")
    return region


def _bedrock_url(spec: PromptCandidate) -> str:
    region = aws_region()
    if not (region or spec.base_url):
        raise GoldtraceError("The prompt candidate needs Bedrock's region: set AWS_REGION.")
    return os.environ.get("AWS_ENDPOINT_URL") or f"https://bedrock-runtime.{region}.amazonaws.com"


def _url(vendor: str, api: str, model: str, base_url: str) -> str:
    if vendor == "bedrock":
        action = "converse" if api == "converse" else "invoke"
        return f"{base_url}/model/{quote(model, safe='')}/{action}"
    path = {"chat_completions": "chat/completions"}.get(api, api)
    if vendor == "openai":
        return f"{base_url}/{path}"
    base_url = re.sub(r"/v1(beta)?$", "", base_url)
    if vendor == "anthropic":
        return f"{base_url}/v1/{path}"
    if api in _OPENAI_APIS:
        return f"{base_url}/v1beta/openai/{path}"
    name = quote(model.removeprefix("models/"), safe="")
    return f"{base_url}/v1beta/models/{name}:generateContent"
