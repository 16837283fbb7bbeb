"""Plays production: each customer in customers.jsonl talks to the agent, which is traced."""

import json

import goldtrace
from app import chat
from tools import HERE

if __name__ == "__main__":
    goldtrace.init()
    for line in (HERE / "customers.jsonl").read_text(encoding="utf-8").splitlines():
        customer = json.loads(line)
        print(customer["conversation"])
        for message in customer["says"]:
            print(f"  Customer: {message}")
            print(f"  Agent: {chat(customer['conversation'], message)}")
    if not goldtrace.flush(60):
        raise SystemExit("The traces did not arrive. Is `goldtrace serve` running?")
