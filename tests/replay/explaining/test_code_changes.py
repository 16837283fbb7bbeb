import pytest

from tests.replay.explaining.repository import blocked, causes, commit, freeze, git
from tests.replay.project import Project, numbered
from tests.support.cli import invoke, invoke_json

APP = """\
    import os

    LIMIT = 100

    def run(number):
        # Give the number back.
        if number >= LIMIT or str(number) == os.environ.get("DRIFTED"):
            return -1
        return number
"""


@pytest.fixture
def project(folder):
    return Project(folder, APP, numbered(6), baseline="baseline.json", allow_paths=[])


@pytest.fixture
def frozen(project):
    commit()
    freeze()
    return project


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_guilty_hunk_is_named_and_neither_tree_nor_index_is_touched(frozen, folder, tmp_path):
    frozen.edit("app.py", "Give the", "Return the")
    git("add", "app.py")
    frozen.edit("app.py", "100", "4  # ``` @someone")
    assert "goldtrace explain" in blocked()
    before = contents(folder)

    result = invoke("explain", "--markdown", tmp_path / "report.md")

    assert result.exit_code == 0
    assert "2 cases broke, with 2 edits since commit" in result.stderr
    assert "app.py:3 broke 2 cases (c4, c5)." in result.stdout
    assert "Return the" not in result.stdout
    report = (tmp_path / "report.md").read_text()
    assert "Goldtrace: BLOCK" in report
    assert "````diff\n@@ -3,1 +3,1 @@\n-LIMIT = 100\n+LIMIT = 4  # ``` @someone\n````" in report
    assert contents(folder) == before


def test_drift_is_not_blamed_on_an_edit(frozen, monkeypatch):
    frozen.edit("app.py", "Give the", "Return the")
    monkeypatch.setenv("DRIFTED", "2")
    blocked()
    answer = invoke_json("explain")
    assert (answer["causes"], answer["unexplained"]) == ([], ["c2"])
    assert answer["reasons"] == {"c2": "drift"}


@pytest.mark.long
def test_untracked_deleted_and_ignored_files_count(project, folder):
    project.write(".gitignore", ".env\n")
    project.write(".env", "KEY=1")
    project.write("one.txt", "yes")
    project.edit("app.py", "100", "100\nopen('.env').close()")
    project.edit(
        "app.py", "LIMIT or", "LIMIT or (number == 1 and not os.path.exists('one.txt')) or"
    )
    commit()
    freeze()
    (folder / "one.txt").unlink()
    project.write("limits.py", "LIMIT = 5\n")
    project.edit("app.py", "LIMIT = 100", "from limits import LIMIT")
    blocked()

    found = {each["file"]: each for each in invoke_json("explain")["causes"]}

    assert {file: each["cases"] for file, each in found.items()} == {
        "one.txt": ["c1"],
        "app.py": ["c5"],
    }
    assert "deleted" in found["one.txt"]["diff"]
    assert [each["file"] for each in found["app.py"]["needs"]] == ["limits.py"]


@pytest.mark.long
def test_half_of_a_harmless_renaming_that_raises_is_not_blamed(frozen):
    frozen.edit("app.py", "LIMIT", "MOST")
    frozen.edit("app.py", "return number", "return number % 5")
    blocked()
    assert causes() == [("app.py", [9, 9], ["c5"])]


@pytest.mark.long
def test_a_baseline_frozen_before_its_app_was_committed_starts_where_both_were(folder):
    commit()
    project = Project(folder, APP, numbered(6), baseline="baseline.json", allow_paths=[])
    freeze()
    commit()
    project.edit("app.py", "100", "5")
    blocked()
    answer = invoke_json("explain")
    assert [(each["lines"], each["cases"]) for each in answer["causes"]] == [([3, 3], ["c5"])]
    assert "frozen with uncommitted changes" in answer["notes"][0]


@pytest.mark.long
def test_a_tree_that_was_repaired_after_the_run_is_said_to_pass(frozen):
    frozen.edit("app.py", "100", "5")
    blocked()
    frozen.edit("app.py", "LIMIT = 5", "LIMIT = 50")
    answer = invoke_json("explain")
    assert (answer["causes"], answer["reasons"]) == ([], {"c5": "passes"})
    assert "edited after the run (app.py)" in answer["notes"][0]


@pytest.mark.long
def test_both_versions_may_be_commits(project):
    commit()
    project.edit("app.py", "100", "5")
    commit()
    project.edit("app.py", "return number", "return None")
    blocked("--candidate", "git:HEAD", "--baseline", "git:HEAD~1")
    assert causes() == [("app.py", [3, 3], ["c5"])]


def test_it_says_what_is_missing(project):
    assert "There is no run" in invoke("explain").stderr
    invoke("replay", "--baseline", "none", "--repeats", 1)
    project.edit("app.py", "100", "0")
    blocked("--baseline", "none")
    result = invoke("explain")
    assert (result.exit_code, "no repository" in result.stderr) == (2, True)
    commit()
    assert "no branch, tag or commit `nowhere`" in invoke("explain", "--since", "nowhere").stderr
    estimate = invoke_json("explain", "--dry-run")
    assert (estimate["estimate"]["cases"], estimate["calls"]) == (6, 0)
    committed = invoke_json("explain")
    assert (set(committed["reasons"].values()), committed["calls"]) == ({"no_edits"}, 0)
    assert "--since" in committed["notes"][0]


SHOP = """\
    from pathlib import Path

    PRICE = 1

    FLOOR = 0

    CEILING = 9

    UNIT = 1

    def run(number):
        Path("cache/seen.txt").write_text(str(number))
        if number == 3 and CEILING - FLOOR < 5:
            return None
        return number * PRICE // UNIT
"""


@pytest.mark.long
def test_two_edits_fail_only_together_beside_two_that_are_harmless_together(folder):
    project = Project(folder, SHOP, numbered(6), baseline="baseline.json", allow_paths=[])
    project.write(".gitignore", "cache/\n")
    (folder / "cache").mkdir()
    project.write("cache/seen.txt", "production")
    commit()
    freeze()
    changes = {"PRICE = 1": "PRICE = 100", "UNIT = 1": "UNIT = 100"}
    for old, new in (changes | {"FLOOR = 0": "FLOOR = 3", "CEILING = 9": "CEILING = 6"}).items():
        project.edit("app.py", old, new)
    blocked()
    before = contents(folder)

    answer = invoke_json("explain")

    assert [(each["lines"], each["cases"], each["group"]) for each in answer["causes"]] == [
        ([5, 5], ["c3"], 1),
        ([7, 7], ["c3"], 1),
    ]
    assert answer["causes"][0]["diff"] == "@@ -5,1 +5,1 @@\n-FLOOR = 0\n+FLOOR = 3"
    assert contents(folder) == before


@pytest.mark.long
def test_without_git_another_function_is_the_one_edit(project):
    project.edit("app.py", "def run", "def worse(number):\n    return number % 5\n\ndef run")
    blocked("--candidate", "app:worse", "--baseline", "none")
    assert "--candidate broke 1 case (c5)." in invoke("explain").stdout


@pytest.mark.long
def test_a_candidate_with_variables_of_its_own_is_refused(frozen):
    assert invoke("compare", "--candidate", "DRIFTED=2", "--repeats", 2).exit_code == 1
    assert "goldtrace explain" not in invoke("runs", "show", "latest").stdout
    result = invoke("explain")
    assert (result.exit_code, "other variables" in result.stderr) == (2, True)


def test_goldtraces_own_reports_and_baselines_are_no_edits(frozen):
    commit()
    freeze()
    frozen.edit("app.py", "def run", "def worse(number):\n    return number % 5\n\ndef run")
    frozen.write("notes.md", "## Goldtrace: how we use it\n")
    frozen.write("settings.json", '{"format": 1}')
    reports = "--html", "a.html", "--markdown", "a.md", "--junit", "a.xml"
    blocked("--candidate", "app:worse", "--baseline", "none", *reports)
    invoke("runs", "diff", "latest", "latest", "--html", "diff.html")
    # These are the option, the new function and the user's two files.
    assert invoke_json("explain", "--dry-run")["estimate"]["edits"] == 4
