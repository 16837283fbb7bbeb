"""Plays production: `python traffic.py [ROUNDS]` sends the leads in leads.jsonl through the app."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import goldtrace
from app import HERE, qualify, qualify_v2

if __name__ == "__main__":
    goldtrace.init()
    # Serves v1 alone until `goldtrace canary start lead`.
    serve_lead = goldtrace.Rollout("lead", baseline=qualify, candidate=qualify_v2)
    lines = (HERE / "leads.jsonl").read_text(encoding="utf-8").splitlines()
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    with ThreadPoolExecutor(8 if rounds == 1 else 48) as pool:
        results = list(pool.map(serve_lead, [json.loads(line)["input"] for line in lines] * rounds))
    goldtrace.flush()
    print(f"Qualified {len(results)} leads.")
