"""A STAND-IN for a language model, behind the OpenAI chat API on loopback. It matches keywords.

Its answers follow the prompt, so that editing one has an effect. It takes its labels and cues from
lines like `- Label: cue, cue`; the first label with a cue in the lead wins, else the last label.
Like a small model, it answers in JSON only if the prompt shows an example for it to imitate.
"""

import json
import re
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECONDS_PER_TOKEN = 0.0004

TRANSLATIONS = {
    "báo giá": "quote",
    "hợp đồng": "contract",
    "đăng nhập": "log in",
    "lỗi": "error",
    "dùng thử": "trial",
    "so sánh": "compare",
    "报价": "quote",
    "采购": "buy",
    "密码": "password",
    "发票": "invoice",
    "试用": "trial",
    "案例": "case study",
}


def answer(prompt: str, request: str) -> str:
    lead = request.rpartition("Lead: ")[2].lower()
    lead += " ".join(["", *(english for word, english in TRANSLATIONS.items() if word in lead)])
    labels = re.findall(r"^- ([^:\n]+): (.+)$", prompt, re.MULTILINE) or [("lead", "")]
    cued = ((label, cue) for label, cues in labels for cue in cues.lower().split(", "))
    label, cue = next((pair for pair in cued if pair[1] in lead), (labels[-1][0], ""))
    reason = f"The lead mentions '{cue}'." if cue else "The lead shows no interest in buying."
    examples = [json.loads(line) for line in re.findall(r"^\{.*\}$", prompt, re.MULTILINE)]
    if not examples:
        return f"This looks like a {label}. {reason}"
    closest = next((example for example in examples if example.get("label") == label), examples[0])
    return json.dumps(closest | {"label": label, "reason": reason})


class ChatCompletions(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        *earlier, lead = (message["content"] for message in request["messages"])
        prompt = "\n".join(earlier)
        text = answer(prompt, lead)
        read, written = len(prompt + lead) // 4, len(text) // 4
        time.sleep((read + written) * SECONDS_PER_TOKEN)
        message = {"role": "assistant", "content": text}
        reply = {
            "id": f"stand-in-{uuid.uuid4().hex}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request["model"],
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": {
                "prompt_tokens": read,
                "completion_tokens": written,
                "total_tokens": read + written,
            },
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def start() -> str:
    """Serves from a background thread, and returns the base URL."""
    server = Server(("127.0.0.1", 0), ChatCompletions)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"
