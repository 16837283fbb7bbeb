"""Plays production: sends every lead in leads.jsonl through the app."""

import json
from concurrent.futures import ThreadPoolExecutor

import goldtrace
from app import HERE, qualify

if __name__ == "__main__":
    goldtrace.init()
    lines = (HERE / "leads.jsonl").read_text(encoding="utf-8").splitlines()
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(qualify, [json.loads(line)["input"] for line in lines]))
    goldtrace.flush()
    print(f"Qualified {len(results)} leads.")
