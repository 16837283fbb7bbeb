import json
import subprocess

import pytest

from goldtrace_schemas.errors import GoldtraceError
from tests.replay.harness import opened, output, run_one, write

# As an editable install by setuptools does.
EDITABLE_FINDER = """
    import importlib.util, sys

    class Finder:
        def find_spec(self, name, path, target=None):
            if name == "mapped":
                return importlib.util.spec_from_file_location(name, {path!r})

    sys.meta_path.append(Finder())
"""
APP = """
    import copied, mapped
    from shop import prompts

    def run(x):
        return [prompts.VERSION, mapped.VERSION, copied.VERSION, open("prompt.txt").read()]
"""


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def versioned(version):
    modules = ("src/shop/prompts.py", "libs/mapped/__init__.py", "pkg/src/copied.py")
    return dict.fromkeys(modules, f"VERSION = {version!r}") | {"evals/prompt.txt": version}


@pytest.fixture
def repository(tmp_path, monkeypatch):
    folder = write(
        tmp_path / "repo", versioned("old") | {"evals/app.py": APP, "src/shop/__init__.py": ""}
    )
    git(folder, "init", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "First")
    write(folder, versioned("new"))
    git(folder, "add", "src")
    origin = {"url": (folder / "pkg").as_uri(), "dir_info": {}}
    installed = {
        "sitecustomize.py": EDITABLE_FINDER.format(path=str(folder / "libs/mapped/__init__.py")),
        "copied.py": "VERSION = 'new'",
        "copied-1.dist-info/METADATA": "Name: copied\nVersion: 1",
        "copied-1.dist-info/RECORD": "copied.py,,",
        "copied-1.dist-info/direct_url.json": json.dumps(origin),
    }
    packages = write(tmp_path / "site-packages", installed)
    monkeypatch.syspath_prepend(packages)
    monkeypatch.setenv("PYTHONPATH", f"{folder / 'src'}:{packages}")
    return folder


def test_a_ref_runs_its_own_code_however_the_project_is_installed(repository):
    status, index = git(repository, "status", "-s"), (repository / ".git/index").read_bytes()
    with (
        opened(repository / "evals", "git:main", candidate="app:run") as baseline,
        opened(repository / "evals") as candidate,
    ):
        assert output(run_one(baseline, 0)) == ["old"] * 4
        assert output(run_one(candidate, 0)) == ["new"] * 4
        assert baseline.description.reference == "git:main"
        assert baseline.description.fingerprint != candidate.description.fingerprint
    assert (repository / ".git/index").read_bytes() == index
    assert git(repository, "status", "-s") == status


def test_the_same_code_has_the_same_fingerprint_in_a_checkout(repository):
    git(repository, "commit", "-am", "Second")
    write(repository, {"evals/app.py": "import mapped, shop.prompts\ndef run(x): ..."})
    git(repository, "commit", "-am", "Third")
    with (
        opened(repository / "evals", "git:HEAD", candidate="app:run") as baseline,
        opened(repository / "evals") as candidate,
    ):
        assert baseline.description.fingerprint == candidate.description.fingerprint


@pytest.mark.parametrize(
    ("ref", "candidate", "message"),
    [
        ("git:nowhere", "app:run", "no branch, tag or commit `nowhere`"),
        ("git:--help", "app:run", "no branch, tag or commit"),
        ("git:main", "added:run", "Cannot import added from git:main"),
        ("git:main", "json:dumps", "not from the checkout of git:main"),
        ("git:main", {"url": "http://127.0.0.1"}, "must be a Python function or a prompt"),
    ],
)
def test_a_ref_that_cannot_be_compared_is_refused(repository, ref, candidate, message):
    write(repository, {"src/added.py": "def run(x): ..."})
    with (
        pytest.raises(GoldtraceError, match=message),
        opened(repository / "evals", ref, candidate=candidate),
    ):
        pass


def test_a_shallow_clone_says_how_to_get_the_ref(repository, tmp_path):
    git(repository, "commit", "-m", "Second")
    git(tmp_path, "clone", "--depth", "1", repository.as_uri(), "shallow")
    with (
        pytest.raises(GoldtraceError, match="fetch-depth: 0"),
        opened(tmp_path / "shallow", "git:main~1", candidate="app:run"),
    ):
        pass
