"""The same tests with LiteLLM, with version 2 of openai, and with Gemini sent through aiohttp."""

import subprocess

import pytest

from tests.support.environments import ROOT, environment
from tests.support.providers.clients import WITH_LITELLM

pytestmark = pytest.mark.frameworks


@pytest.mark.parametrize(
    "tests",
    [
        "tests/sdk/providers/test_contract.py",
        "tests/sdk/providers/test_openai.py",
        "tests/replay/worker/test_providers.py",
        "tests/evaluators/test_judge_vendors.py",
    ],
)
def test_they_pass_there(tests):
    command = [environment(*WITH_LITELLM) / "python", "-m", "pytest", "-q", tests]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-2000:]
