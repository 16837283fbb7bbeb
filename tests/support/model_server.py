"""A scripted stand-in for an OpenAI-compatible chat endpoint, on loopback."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class RawReply:
    status: int
    body: dict | bytes = field(default_factory=dict)
    headers: dict = field(default_factory=dict)


def completion(content, model="gpt-4o-mini", input_tokens=100, output_tokens=20, **message):
    return {
        "id": "chatcmpl-scripted",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [
            {
                "index": 0,
                "finish_reason": "stop",
                "message": {"role": "assistant", "content": content, **message},
            }
        ],
        "usage": {
            "prompt_tokens": input_tokens,
            "completion_tokens": output_tokens,
            "total_tokens": input_tokens + output_tokens,
        },
    }


class ModelServer:
    """`script` takes a request's JSON and gives the reply's text, or a RawReply."""

    def __init__(self, script):
        self.script = script
        self.requests = []
        self.last_headers = None
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                owner.requests.append(request)
                owner.last_headers = self.headers
                reply = owner.script(request)
                if not isinstance(reply, RawReply):
                    reply = RawReply(200, completion(reply, request.get("model")))
                is_json = isinstance(reply.body, dict)
                body = json.dumps(reply.body).encode() if is_json else reply.body
                self.send_response(reply.status)
                headers = {"Content-Type": "application/json", "Content-Length": len(body)}
                for name, value in (headers | reply.headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Server(("127.0.0.1", 0), Handler)
        self.base_url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
