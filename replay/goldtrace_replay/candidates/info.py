"""What an executor says about the version that it runs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from goldtrace_replay.worker.digests import FileDigests, digest_of
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.model import Model


class StepInfo(Model):
    """A tool or retriever. Replay runs its code only if it is `local` or `live`."""

    kind: Literal["tool", "retriever"]
    policy: Literal["local", "recorded", "stub", "live"]
    writes: bool = False
    # Comparable with a recorded call's. There is one for each function of this name.
    source_hashes: list[str] = Field(default_factory=list)
    # What a trial found: the functions that gave their recorded results offline, and the id of
    # a case for which one of them steadily gave another result, with that result.
    reproduced: list[str] = Field(default_factory=list)
    differs: tuple[str, str] | None = None


class CandidateUpdate(Model):
    """What is learnt about a version as its cases run, and no single outcome shows."""

    version: str | None = None  # as the workflow names itself
    steps: dict[str, StepInfo] = Field(default_factory=dict)
    files: FileDigests = Field(default_factory=dict)
    notes: list[str] = Field(default_factory=list)  # sentences for the report
    refused: list[str] = Field(default_factory=list)  # connections and calls that replay stopped
    # The errors of hangs and crashes, by an id. None once a case has been charged with it.
    crashes: dict[str, str | None] = Field(default_factory=dict)


class CandidateInfo(CandidateUpdate):
    reference: str  # as the suite names it
    code: str | None = None  # a fingerprint of it; None where it cannot be seen
    folder: Path = Field(Path(), exclude=True)  # where `files` start

    @property
    def fingerprint(self) -> str | None:
        """The same on every machine."""
        only_read = {path: digest for path, digest in self.files.items() if digest}
        return self.code and fingerprint([self.code, only_read])

    @property
    def unexplained(self) -> list[str]:
        return list(filter(None, self.crashes.values()))

    def after(self, updates: Iterable[CandidateUpdate]) -> Self:
        known = self.model_copy(deep=True)
        for each in updates:
            known.version = known.version or each.version
            known.steps |= each.steps
            known.files |= each.files
            known.notes += each.notes
            known.refused += each.refused
            known.crashes |= each.crashes
        return known

    def has_edited_files(self) -> bool:
        try:
            return any(
                digest and digest != digest_of(self.folder / path)
                for path, digest in self.files.items()
            )
        except OSError:
            return True
