"""A row of promptfoo's CSV as the test that its YAML would hold."""

import re
from typing import Any

from goldtrace_curation.formats.rows import Row

# A cell that starts with none of these is the exact answer, so all must be known, carried or not.
_TYPES = r"""
    i?contains(?:-(?:any|all))? | (?:is|contains)-(?:json|html|sql|xml) | is-refusal
  | is-valid-(?:openai-)?(?:function|tools)-call | equals | regex | starts-with | word-count
  | cost | latency | finish-reason | javascript | python | ruby | webhook
  | (?:llm|agent|search)-rubric | model-graded-(?:closedqa|factuality) | factuality | g-eval | pi
  | (?:answer|context|conversation)-relevance | context-(?:faithfulness|recall)
  | similar(?::(?:cosine|dot|euclidean))? | bleu | gleu | meteor | rouge-n | levenshtein
  | perplexity(?:-score)? | classifier | guardrails | moderation | tool-call-f1 | skill-used
  | trajectory:[a-z-]+ | trace-(?:error-spans|span-count|span-duration)
"""
_ASSERTION = re.compile(
    rf"(?P<type>(?:not-)?(?:{_TYPES})) (?:\((?P<threshold>\d+(?:\.\d+)?)\))? (?::(?P<value>.*))?",
    re.VERBOSE | re.DOTALL,
)
_OLDER_PREFIXES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_DEFAULT_THRESHOLD = 0.75
_THRESHOLD_COLUMN = re.compile(r"__config:__expected([0-9]{0,4}):threshold")
_TEST_KEYS = {"__description": "description", "__provideroutput": "providerOutput"}


def as_test(row: Row) -> Row:
    test: dict[str, Any] = {"vars": {}, "assert": [], "options": {}, "metadata": {}}
    thresholds = {}
    for header in row.headers:
        cell, name = row.value.get(header, ""), header.lower()
        if not cell.strip() and re.match(r"__|column \d+$", header):
            continue
        if not header.startswith("__"):
            test["vars"][header] = cell
        elif name.startswith("__expected"):
            test["assert"].append(_assertion(cell.strip()))
        elif name.startswith("__metadata:"):
            test["metadata"] |= _metadata(header.partition(":")[2], cell)
        elif found := _THRESHOLD_COLUMN.fullmatch(name):
            thresholds[int(found[1] or 1)] = _number(cell, header, row)
        elif name == "__threshold":
            test["threshold"] = _number(cell, header, row)
        elif name == "__metric":
            test["metadata"]["metric"] = cell
        elif name in _TEST_KEYS:
            test[_TEST_KEYS[name]] = cell
        else:
            test["options"][header.removeprefix("__")] = cell
    for number, assertion in enumerate(test["assert"], start=1):
        if number in thresholds:
            assertion["threshold"] = thresholds[number]
    return row._replace(value=test, headers=())


def _assertion(cell: str) -> dict[str, Any]:
    prefix, colon, rest = cell.partition(":")
    if colon and prefix in _OLDER_PREFIXES:
        return {"type": _OLDER_PREFIXES[prefix], "value": rest.strip()}
    if not (found := _ASSERTION.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    assertion: dict[str, Any] = {"type": found["type"], "value": (found["value"] or "").strip()}
    if found["type"].endswith(("cost", "latency")):
        assertion["threshold"] = float(found["threshold"] or _DEFAULT_THRESHOLD)
    return assertion


def _metadata(key: str, cell: str) -> dict[str, Any]:
    if not key.endswith("[]"):
        return {key: cell}
    items = re.split(r"(?<!\\),", cell)
    return {key.removesuffix("[]"): [item.strip().replace("\\,", ",") for item in items]}


def _number(cell: str, header: str, row: Row) -> float:
    if not re.fullmatch(r"\s*\d*\.?\d+\s*", cell):
        raise row.mistake(f"{header} must be a number such as 0.8, not {cell!r}.")
    return float(cell)
