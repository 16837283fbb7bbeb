"""Virtual environments for packages that are too heavy, or too old, to sit beside the tests."""

import hashlib
import subprocess
import sys
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin

ROOT = Path(__file__).parents[2]
_ENVIRONMENTS = ROOT / ".cache" / "environments"


def environment(*requirements):
    """Return the `bin` folder of an environment with the plain install and these requirements.

    Pin the requirements. Goldtrace is installed editable, so the environment is kept until they
    or `pyproject.toml` change. A requirement may also be an option of `uv pip install`.
    """
    # Checkouts may share the cache, and an editable install runs the code of only one of them.
    name = hashlib.sha256(" ".join([str(ROOT), *requirements]).encode()).hexdigest()[:12]
    folder = _ENVIRONMENTS / name
    project = (ROOT / "pyproject.toml").read_bytes()
    installed = folder / "installed"
    _ENVIRONMENTS.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (installed.exists() and installed.read_bytes() == project):
            _uv("venv", "--allow-existing", "--python", sys.executable, folder)
            _uv("pip", "install", "--python", folder, "--editable", ROOT, *requirements)
            installed.write_bytes(project)
    return folder / "bin"


def _uv(*arguments):
    done = subprocess.run([find_uv_bin(), *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def bare_package(requirement):
    """Return a folder with that one pinned package in it, to put first on PYTHONPATH."""
    folder = _ENVIRONMENTS / requirement.replace("==", "-")
    _ENVIRONMENTS.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / "installed").exists():
            _uv(
                "pip",
                "install",
                "--python",
                sys.executable,
                "--no-deps",
                "--target",
                folder,
                requirement,
            )
            (folder / "installed").touch()
    return folder
