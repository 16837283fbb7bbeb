"""Paid requests whose format Goldtrace does not read. Each is a call whose cost is unknown."""

import re

from goldtrace._providers.provider import Api, Provider, Request


class Unread(Api):
    """Cohere's and Ollama's own APIs, and anyone's images, speech, reranking and completions."""

    operation = "generate_content"
    path = re.compile(
        r"(/v\d/(chat|embed)|/api/(chat|generate|embed)|/rerank|/completions|/complete|/ocr"
        r"|/images/\w+|/audio/(speech|transcriptions|translations)|/responses/compact"
        r"|/interactions|:predict)$"
    )

    @classmethod
    def accepts(cls, request: Request) -> bool:
        return bool(request.client) or "model" in request.body


class Deferred(Unread):
    """Work that the provider does later, whose usage no reply to this request gives."""

    path = re.compile(r"(/batches|/threads/([^/]+/)?runs|/submit_tool_outputs)$")


PROVIDER = Provider(apis=(Unread, Deferred))
