"""A copy of the example app with a home of its own, and commands run inside it."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.home import SERVER_URL_FILE

_EXAMPLE = "refund_agent"
_GOLDTRACE = [sys.executable, "-P", "-m", "goldtrace_cli"]
_SERVER_START_SECONDS = 120
_CAPTURED = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def _example() -> Path:
    packaged = Path(__file__).with_name(_EXAMPLE)
    return packaged if packaged.is_dir() else Path(__file__).parents[3] / "examples" / _EXAMPLE


def _unused_folder() -> Path:
    """An earlier demo's folder may hold the user's experiments, so it is left alone."""
    names = (f"goldtrace-demo{f'-{n}' if n > 1 else ''}" for n in itertools.count(1))
    return next(Path(name) for name in names if not Path(name).exists())


@dataclass
class Workspace:
    folder: Path
    model_settings: dict[str, str]  # empty for the stand-in
    url: str = ""

    @classmethod
    def create(cls, folder: Path | None, model: str | None, base_url: str | None) -> Self:
        folder = folder or _unused_folder()
        if folder.is_dir() and any(folder.iterdir()):
            raise GoldtraceError(f"{folder} is not empty. Name a new folder.")
        leftovers = shutil.ignore_patterns("__pycache__", "refunds.jsonl", "baselines", ".*")
        try:
            shutil.copytree(_example(), folder, ignore=leftovers, dirs_exist_ok=True)
        except OSError as error:
            raise GoldtraceError(
                f"Cannot write {folder} ({error}). Name another folder."
            ) from error
        settings = {"REFUND_MODEL": model, "OPENAI_BASE_URL": base_url}
        return cls(folder, {name: value for name, value in settings.items() if value})

    @property
    def model(self) -> str | None:
        return self.model_settings.get("REFUND_MODEL")

    def lines(self, name: str) -> list[str]:
        file = self.folder / name
        return file.read_text(encoding="utf-8").splitlines() if file.exists() else []

    def python(self, script: str) -> None:
        self._run([sys.executable, script], accepted=(0,), **_CAPTURED)

    def goldtrace(self, *arguments: str) -> None:
        """Prints as it would for the user. A verdict of any kind is not an error."""
        self._run([*_GOLDTRACE, *arguments], accepted=(0, 1, 3))

    def goldtrace_json(self, *arguments: str) -> Any:
        command = [*_GOLDTRACE, *arguments, "--json"]
        return json.loads(self._run(command, accepted=(0,), **_CAPTURED))

    @contextmanager
    def server(self) -> Iterator[subprocess.Popen[bytes]]:
        log = self.folder / "server.log"
        command = [*_GOLDTRACE, "serve", "--port", "0"]
        with (
            log.open("wb") as output,
            subprocess.Popen(
                command, cwd=self.folder, env=self._environment(), stdout=output, stderr=output
            ) as process,
        ):
            try:
                self.url = self._announced_url(process, log)
                yield process
            finally:
                process.terminate()

    def _announced_url(self, process: subprocess.Popen[bytes], log: Path) -> str:
        announcement = self.folder / ".goldtrace" / SERVER_URL_FILE
        deadline = time.monotonic() + _SERVER_START_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            if announcement.exists() and (url := announcement.read_text().strip()):
                return url
            time.sleep(0.05)
        raise GoldtraceError(f"The server did not start:\n{log.read_text()}")

    def _environment(self) -> dict[str, str]:
        # The user's own settings could send the demo's data to their production server.
        own = ("GOLDTRACE_", "REFUND_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        return inherited | self.model_settings | ({"GOLDTRACE_URL": self.url} if self.url else {})

    def _run(self, command: list[str], accepted: tuple[int, ...], **streams: Any) -> bytes:
        done = subprocess.run(
            command, cwd=self.folder, env=self._environment(), check=False, **streams
        )
        if done.returncode not in accepted:
            said = (done.stderr or b"").decode(errors="replace").strip().rpartition("\n")[2]
            raise GoldtraceError(f"The demo stopped at this step. {said}".strip())
        output: bytes = done.stdout
        return output
