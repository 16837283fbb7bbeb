"""What an executor says about the version that it runs."""

from typing import Literal

from pydantic import Field

from goldtrace_replay.execution.settings import Policy
from goldtrace_schemas.model import Model


class StepInfo(Model):
    """A tool or retriever. Under any policy but `live`, replay does not exercise its code."""

    kind: Literal["tool", "retriever"]
    policy: Policy
    writes: bool = False
    source_hash: str | None = None  # comparable with a recorded call's


class Description(Model):
    reference: str  # as the suite names it
    version: str | None = None  # as the workflow names itself
    fingerprint: str | None = None  # of the project's code; the same on every machine
    steps: dict[str, StepInfo] = Field(default_factory=dict)
    notes: list[str] = Field(default_factory=list)  # sentences for the report
    refused: str | None = None  # the first connection or call that replay stopped
    # The errors of hangs and crashes that no case was charged with.
    unexplained: list[str] = Field(default_factory=list)
