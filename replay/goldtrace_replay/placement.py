"""Where Goldtrace's own files can go in a project without breaking its install."""

import tomllib
from pathlib import Path

DEFAULT_FROZEN_FILE = "baselines/main.json"

_OWN_FOLDER = "goldtrace-suite"


def placed(folder: Path, usual: str) -> str:
    """Return `usual`, or the same path inside a folder that setuptools does not take for code.

    In a flat project that lists no packages, setuptools counts every top-level folder and module
    with a Python name as the project's own, and refuses to build once there are several.
    """
    is_there = (folder / Path(usual).parts[0]).exists()
    return usual if is_there or not _finds_its_own_packages(folder) else f"{_OWN_FOLDER}/{usual}"


def _finds_its_own_packages(folder: Path) -> bool:
    try:
        project = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return (folder / "setup.py").exists()
    backend = project.get("build-system", {}).get("build-backend", "setuptools")
    listed = project.get("tool", {}).get("setuptools", {}).keys() & {"packages", "py-modules"}
    return backend.startswith("setuptools") and not listed and not (folder / "src").is_dir()
