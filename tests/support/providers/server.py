"""The HTTP server behind the stand-ins."""

import dataclasses
import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.support.model_server import RawReply
from tests.support.providers import anthropic, bedrock, google, openai
from tests.support.providers.exchange import Asked, Fails, InvalidError, Says

KEY = "stand-in-key"
# Each vendor's ROUTES map a path to a function that reads the request and one that writes a reply.
_VENDORS = (openai, anthropic, google, bedrock)


class StandIn:
    def __init__(self, script=lambda asked: "Hello"):
        self.script = script
        self.asked = []
        self.stored = {}  # The items of each response and conversation, by its id.
        self._numbers = itertools.count(1)
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def environment(self):
        return {
            **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), KEY),
            **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), KEY),
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_BASE_URL": self.url,
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": self.url,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            # Without these, LiteLLM fetches its lists from the internet.
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        }

    def new_id(self, prefix):
        return f"{prefix}_{next(self._numbers)}"

    def answer(self, asked):
        self.asked.append(asked)
        for vendor in _VENDORS:
            for pattern, (read, write) in vendor.ROUTES.items():
                if asked.method == "POST" and (found := re.search(pattern, asked.path)):
                    asked.model = found.groupdict().get("model") or asked.body.get("model")
                    return self._generate(asked, vendor, read, write)
        # Anything else stands for a file, a conversation, a cache or a batch.
        kind, made = asked.path.rpartition("/")[2], self.new_id("made")
        return RawReply(200, {"id": made, "name": f"{kind}/{made}", "data": []})

    def _generate(self, asked, vendor, read, write):
        try:
            read(asked, self)
        except (InvalidError, LookupError, TypeError, AttributeError) as error:
            asked.refusal = str(error) if isinstance(error, InvalidError) else f"Invalid: {error!r}"
            return vendor.failure(Fails("bad_request", asked.refusal))
        says = self.script(asked)
        if isinstance(says, RawReply):
            return says
        if isinstance(says, Fails):
            return vendor.failure(says)
        says = Says(says) if isinstance(says, str) else says
        if asked.cap is not None and says.tokens.thinking >= asked.cap:
            spent = dataclasses.replace(says.tokens, output=0, thinking=asked.cap)
            says = Says(tokens=spent, cut_short=True)
        return write(asked, says, self)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        body = json.loads(sent) if sent.startswith(b"{") else {}
        path = unquote(self.path.partition("?")[0])
        reply = self.server.stand_in.answer(Asked(self.command, path, self.headers, body))
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(content)}
        for name, value in (headers | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_DELETE = do_PATCH = do_PUT = do_POST

    def log_message(self, *_):
        pass
