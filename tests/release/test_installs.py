"""Goldtrace as a user installs it: from a wheel or a git URL, lean, and beside other packages."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.docs.command_line import commands
from tests.support.environments import ROOT, environment

pytestmark = pytest.mark.frameworks

LARGEST_PLAIN_INSTALL = 120 * 10**6
FRAMEWORKS = ["crewai>=1.15", "langgraph>=1.3", "google-adk>=2", "openai-agents>=0.24"]


def run(*command, cwd=ROOT, exit_code=0):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == exit_code, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout + done.stderr


def install(folder, *arguments):
    run(find_uv_bin(), "venv", "--python", sys.executable, folder)
    run(find_uv_bin(), "pip", "install", "--python", folder, *arguments)
    return folder / "bin"


def assert_gates_a_change(bin, project):
    project.mkdir()
    run(bin / "goldtrace", "init", cwd=project)
    assert "PASS" in run(bin / "goldtrace", "replay", "--html", "report.html", cwd=project)
    app = project / "starter_app.py"
    app.write_text(app.read_text().replace('"password", ', ""))
    assert "BLOCK" in run(bin / "goldtrace", "replay", cwd=project, exit_code=1)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(find_uv_bin(), "build", "--wheel", "--out-dir", folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def plain(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("plain"), "--compile-bytecode", wheel)


def test_the_plain_install_is_small(plain):
    files = [path for path in plain.parent.glob("lib/*/site-packages/**/*") if path.is_file()]
    assert 10**7 < sum(path.stat().st_size for path in files) <= LARGEST_PLAIN_INSTALL


def test_the_plain_wheel_gates_a_change(plain, tmp_path):
    assert_gates_a_change(plain, tmp_path / "project")


def test_every_command_loads_in_the_plain_install(plain, tmp_path):
    script = "from goldtrace_cli.main import main\n" + "".join(
        f"main({[*name, '--help']!r}, standalone_mode=False)\n" for name in commands()
    )
    assert run(plain / "python", "-c", script, cwd=tmp_path).count("Usage:") == len(commands())


def test_the_language_check_names_its_extra(plain, tmp_path):
    run(plain / "goldtrace", "init", cwd=tmp_path)
    suite = "dataset: golden/cases.jsonl\ncandidate: starter_app:classify\n"
    (tmp_path / "goldtrace.yaml").write_text(suite + "evaluators: {same: {type: language}}\n")
    assert "`language` extra" in run(plain / "goldtrace", "replay", cwd=tmp_path, exit_code=2)


def test_an_install_from_a_git_url_gates_a_change(tmp_path):
    bin = install(tmp_path / "environment", f"goldtrace @ git+{ROOT.as_uri()}")
    assert_gates_a_change(bin, tmp_path / "project")


def test_the_lowest_versions_that_are_declared_run_the_demo(tmp_path):
    lowest = ("--resolution", "lowest-direct", "--editable", f"{ROOT}[server]")
    bin = install(tmp_path / "environment", *lowest)
    assert "BLOCK" in run(bin / "goldtrace", "demo", cwd=tmp_path)
    assert_gates_a_change(bin, tmp_path / "project")


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_it_installs_and_works_beside(framework, tmp_path):
    assert_gates_a_change(environment(framework), tmp_path / "project")
