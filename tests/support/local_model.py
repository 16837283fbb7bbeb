"""A real language model on loopback, from the environment that `make test-model` sets up."""

import os
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2

from tests.support.requirements import free_port, missing
from tests.support.server import wait_until

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
TRANSFORMERS = Path(__file__).parents[2] / ".cache/model-env/bin/transformers"


@dataclass
class RealModel:
    name: str
    base_url: str


@contextmanager
def serving_model():
    if url := os.environ.get("GOLDTRACE_TEST_MODEL_URL"):
        yield RealModel(os.environ.get("GOLDTRACE_TEST_MODEL", MODEL), url)
        return
    if not TRANSFORMERS.exists():
        missing("No model environment: run `make test-model`.")
    port = free_port()
    # The model's own bfloat16 is several times slower on a CPU that lacks those instructions.
    options = f"--host 127.0.0.1 --port {port} --device cpu --dtype float32 --log-level error"
    with subprocess.Popen(
        [TRANSFORMERS, "serve", MODEL, *options.split()],
        env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"},
        stdout=subprocess.DEVNULL,
    ) as process:

        def answers():
            assert process.poll() is None, "The model's server stopped."
            with suppress(httpx2.TransportError):
                return httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success

        try:
            wait_until(answers, "the model", timeout=900)
            yield RealModel(MODEL, f"http://127.0.0.1:{port}/v1")
        finally:
            process.kill()
