"""The checks of `goldtrace doctor`. All but the collector's own work on a plain install."""

import os
import platform
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec

from goldtrace.client import connect
from goldtrace.client.discovery import server_url
from goldtrace_cli.next_steps import suite_here
from goldtrace_curation.source import load_dataset
from goldtrace_replay.sandbox.probe import why_not_enforced
from goldtrace_replay.suite import load_suite
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.home import home_path

_LOW_DISK_BYTES = 2**30


@dataclass(frozen=True)
class Check:
    name: str
    status: str
    detail: str


def diagnose() -> list[Check]:
    parts: dict[str, Callable[[], Iterator[Check]]] = {
        "install": _install,
        "sandbox": _sandbox,
        "home": _home,
        "suite": _suite,
        "server": _server,
    }
    checks: list[Check] = []
    for name, part in parts.items():
        try:
            checks.extend(part())
        except (GoldtraceError, OSError) as error:
            checks.append(Check(name, "fail", str(error)))
    return checks


def _has_server_extra() -> bool:
    return all(map(find_spec, ("chdb", "clickhouse_connect", "fastapi", "fastavro", "kafka")))


def _install() -> Iterator[Check]:
    extra = "with" if _has_server_extra() else "without"
    versions = f"Goldtrace {version('goldtrace')} on Python {platform.python_version()}"
    yield Check("install", "ok", f"{versions}, {extra} the server extra")


def _sandbox() -> Iterator[Check]:
    if why := why_not_enforced():
        yield Check("sandbox", "warn", f"none, so replay needs `sandbox: off`: {why}")
    else:
        enforced = "writes go to copies, and only models and `allow_hosts` can be reached"
        yield Check("sandbox", "ok", f"enforced by Linux {platform.release()}: {enforced}")


def _home() -> Iterator[Check]:
    home = home_path()
    nearest = next(folder for folder in (home, *home.parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise GoldtraceError(
            f"{nearest} is not a folder that you can write to. Set GOLDTRACE_HOME."
        )
    free = shutil.disk_usage(nearest).free
    detail = f"{home}{'' if nearest == home else ' (not made yet)'}, {free / 2**30:,.1f} GiB free"
    yield Check("home", "warn" if free < _LOW_DISK_BYTES else "ok", detail)


def _suite() -> Iterator[Check]:
    path = suite_here()
    if not path.exists():
        yield Check("suite", "ok", f"no {path} here; `goldtrace init` writes one")
        return

    suite = load_suite(path)
    dataset = load_dataset(suite.dataset, path.absolute().parent, suite.columns)
    if not dataset.cases:
        raise GoldtraceError(f"{dataset.label} has no cases, so {path} cannot be replayed.")
    yield Check("suite", "ok", f"{path}, on {dataset.label} (cases: {len(dataset.cases):,})")


def _server() -> Iterator[Check]:
    url = server_url()
    has_data = home_path().is_dir() or any(
        os.environ.get(name) for name in ("GOLDTRACE_KAFKA", "GOLDTRACE_CLICKHOUSE")
    )
    if not url and not (has_data and _has_server_extra()):
        detail = "none; replay needs none, and tracing needs `goldtrace serve` or GOLDTRACE_URL"
        yield Check("server", "ok", detail)
        return
    with connect() as client:
        try:
            report = client.operations.examine()
        except ValueError as error:
            raise GoldtraceError(f"{url} does not answer as Goldtrace does.") from error
        checks = [Check(each.name, each.status, each.detail) for each in report.checks]
        if not checks:
            client.operations.require_ready()
            checks = [Check("ready", "ok", "for details, run doctor in the server's home")]
    if not url:
        yield Check("server", "ok", "not running; commands open the log and store themselves")
    elif report.version == version("goldtrace"):
        yield Check("server", "ok", url)
    else:
        yield Check(
            "server", "warn", f"{url} runs Goldtrace {report.version}. Use one version on both."
        )
    yield from checks
