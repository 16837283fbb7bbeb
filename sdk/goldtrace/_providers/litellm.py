"""LiteLLM, which speaks each vendor's own API through httpx or the `openai` client.

The other modules read its requests. This one tells them from its requests to logging services.
"""

import re
from typing import Any

from goldtrace._providers import sending
from goldtrace._providers.others import Unread
from goldtrace._providers.patching import argument, wrap
from goldtrace._providers.provider import Api, Provider, Request
from goldtrace._spans import warn_once

# LiteLLM also manages files and batches, under other call types.
_MODEL_CALL = re.compile(
    "completion|responses$|messages|generate_content|embedding|rerank|image|speech|transcription"
)
# The vendor at each address and path that LiteLLM has said it would call a model at. It may say so
# on one thread and send on another, so this is not a context variable.
_announced: dict[tuple[str, str], str] = {}


def _note_endpoint(original: Any, logging: Any, args: Any, kwargs: Any) -> Any:
    try:
        url = (argument(args, kwargs, 3, "additional_args") or {}).get("api_base")
        if isinstance(url, str) and _MODEL_CALL.search(str(logging.call_type)):
            request = Request("POST", url, None)
            vendor = logging.model_call_details.get("custom_llm_provider") or "litellm"
            _announced[request.address, request.path] = str(getattr(vendor, "value", vendor))
    except Exception as fault:
        warn_once("Goldtrace cannot fully trace this version of litellm: %r", fault)
    return original(*args, **kwargs)


def _claim(request: Request, api: Api | None) -> Api | None:
    request.client = _announced.get((request.address, request.path))
    return api or (Unread(request) if request.client and request.method == "POST" else None)


def _hook_client() -> None:
    sending.claimants.append(_claim)
    wrap("litellm.litellm_core_utils.litellm_logging", "Logging.pre_call", _note_endpoint)


PROVIDER = Provider(hook_client=_hook_client)
