"""Real libraries that keep files run inside with no settings, and leave those files alone."""

import json
import os
import subprocess

import pytest

from tests.replay.harness import write
from tests.replay.sandbox.conftest import state_of
from tests.support.environments import environment

pytestmark = pytest.mark.frameworks

REQUIREMENTS = [
    "chromadb==1.5.9",
    "huggingface-hub==2.8.0",
    "langgraph==1.3.6",
    "langgraph-checkpoint-sqlite==3.2.0",
    "onnxruntime==1.32.0",
    "tokenizers==0.23.3",
]

LANGGRAPH = """
    import operator, sqlite3
    from typing import Annotated, TypedDict
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import START, StateGraph

    class State(TypedDict):
        said: Annotated[list, operator.add]

    graph = StateGraph(State).add_node("reply", lambda _: {"said": ["ok"]}).add_edge(START, "reply")
    app = graph.compile(SqliteSaver(sqlite3.connect("threads.db", check_same_thread=False)))

    def run(text):
        return len(app.invoke({"said": [text]}, {"configurable": {"thread_id": "1"}})["said"])

    if __name__ == "__main__":
        run("in production")
"""
CHROMA = """
    import chromadb

    notes = chromadb.PersistentClient("index").get_or_create_collection("notes")

    def run(text):
        return notes.query(query_embeddings=[[1.0, 0.1]], n_results=1)["ids"][0][0]

    if __name__ == "__main__":
        notes.add(ids=["near", "far"], embeddings=[[1.0, 0.0], [0.0, 1.0]])
"""
HUGGING_FACE = """
    import onnxruntime, tokenizers
    from huggingface_hub import hf_hub_download

    MODEL = "Xenova/all-MiniLM-L6-v2"
    tokenizer = tokenizers.Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def run(text):
        read = tokenizer.encode(text)
        given = dict(input_ids=[read.ids], attention_mask=[read.attention_mask])
        return model.run(None, given | {"token_type_ids": [read.type_ids]})[0].shape[-1]
"""
SUITE = "{dataset: cases.jsonl, candidate: 'app:run', repeats: 2, evaluators: {a: {type: equals}}}"


@pytest.mark.parametrize(
    ("app", "expected"),
    [(LANGGRAPH, 4), (CHROMA, "near"), (HUGGING_FACE, 384)],
    ids=["langgraph", "chroma", "hugging face"],
)
def test_an_app_runs_with_no_settings(tmp_path, app, expected):
    programs = environment(*REQUIREMENTS)
    cases = "\n".join(json.dumps({"input": text, "expected": expected}) for text in "ab")
    files = {"app.py": app, "cases.jsonl": cases, "goldtrace.yaml": SUITE}
    folder, cache = write(tmp_path / "project", files), programs.parent / "models"
    variables = os.environ | {"HF_HOME": str(cache), "GOLDTRACE_HOME": str(tmp_path / "home")}
    quiet = {"ANONYMIZED_TELEMETRY": "False", "HF_HUB_DISABLE_TELEMETRY": "1"}
    subprocess.run([programs / "python", "app.py"], cwd=folder, env=variables | quiet, check=True)
    before = state_of(folder), state_of(cache)

    command = [programs / "goldtrace", "replay"]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    print(done.stdout)
    assert "2 cases: 2 passed" in done.stdout, done.stderr
    assert done.returncode == 0
    assert (state_of(folder), state_of(cache)) == before
