"""A STAND-IN for a language model: a script behind the OpenAI chat API, on loopback.

It reads three rules from the policy, so that editing them has an effect: "within N days",
"never the shipping" and "N% restocking fee". It understands nothing else.
"""

import json
import re
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def next_message(messages: list[dict]) -> dict:
    policy, last = messages[0]["content"], messages[-1]
    if last["role"] == "user":
        return answer_customer(messages)
    result = json.loads(last["content"])
    match messages[-2]["tool_calls"][0]["function"]["name"]:
        case "get_order":
            return apply_policy(policy, result)
        case "calculate":
            return say(f"I can refund ${result:.2f}. Shall I go ahead?")
    return say("Done. The money is on its way back to you.")


def answer_customer(messages: list[dict]) -> dict:
    said = [message["content"] for message in messages if message["role"] == "user"]
    numbers = re.findall(r"\bA\d+", " ".join(said))
    if numbers and numbers[-1] in said[-1]:
        return call("get_order", order_id=numbers[-1])
    offer = re.search(r"refund \$(\d+\.\d\d)", messages[-2]["content"])
    if not offer:
        return say("What is your order number?")
    if re.search(r"\b(yes|go ahead)\b", said[-1], re.IGNORECASE):
        return call("refund", order_id=numbers[-1], amount=float(offer[1]))
    return say("All right, I have not refunded anything.")


def apply_policy(policy: str, order: dict) -> dict:
    if "error" in order:
        return say("I cannot find that order. Could you check the number?")
    window = re.search(r"within (\d+) days", policy)
    if window and order["days_since_delivery"] > int(window[1]):
        return say("I am sorry, but it is too late to return that order.")
    expression = str(order["price"])
    if order["opened"] and (fee := re.search(r"(\d+)% restocking fee", policy)):
        expression += f" * (1 - {fee[1]} / 100)"
    if "never the shipping" not in policy:
        expression += f" + {order['shipping']}"
    return call("calculate", expression=expression)


def say(text: str) -> dict:
    return {"role": "assistant", "content": text}


def call(name: str, **arguments: object) -> dict:
    function = {"name": name, "arguments": json.dumps(arguments)}
    asked = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
    return {"role": "assistant", "tool_calls": [asked]}


def completion(request: dict) -> dict:
    message = next_message(request["messages"])
    reason = "tool_calls" if "tool_calls" in message else "stop"
    read, written = (len(json.dumps(part)) // 4 for part in (request, message))
    return {
        "id": f"stand-in-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": request["model"],
        "choices": [{"index": 0, "finish_reason": reason, "message": message}],
        "usage": {"prompt_tokens": read, "completion_tokens": written},
    }


class ChatCompletions(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        reply = completion(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def start() -> str:
    """Serve from a background thread, and return the base URL."""
    server = Server(("127.0.0.1", 0), ChatCompletions)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"
