"""Takes up every block of every page. setups.py says what a page needs, and what is only parsed."""

import gzip
import re
import shutil
import subprocess
from pathlib import Path

import click
import pytest

from goldtrace_schemas.errors import GoldtraceError
from tests.docs import data_blocks, shell
from tests.docs.pages import PAGES, Page
from tests.docs.production import send_traces
from tests.docs.setups import SETUPS, Setup

GUIDE = "docs/migration-guide.md"
OWN_TESTS = (GUIDE, "docs/tutorial.md", "CONTRIBUTING.md")
LOADERS = {"yaml": data_blocks.suite, "jsonl": data_blocks.cases}


def copy_sample(folder, setup):
    shutil.copytree(Path(__file__).with_name("sample"), folder)
    if setup.suite:
        shutil.copy(folder / setup.suite, folder / "goldtrace.yaml")
    shutil.copy(folder / "leads.csv", folder / "golden")
    (folder / "app.log.gz").write_bytes(
        gzip.compress(b'{"request": {"text": "Hi"}, "reply": "Ho"}')
    )


def commit_all(folder):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in ("init -b main", "add .", "commit --no-gpg-sign --no-verify -m Sample"):
        subprocess.run(["git", *identity, *command.split()], cwd=folder, check=True)


def run_python(page, setup):
    blocks = [block.text for block in page.blocks if block.language == "python"]
    assert bool(blocks) == bool(setup.python), "Python blocks need `python` in setups.py."
    for text in blocks:
        if named := re.match(r"# (\w+\.py)", text):
            Path(named[1]).write_text(text, encoding="utf-8")
    if blocks:
        before, after = setup.python
        Path("example.py").write_text("\n".join([before, *blocks, after]), encoding="utf-8")
        done = shell.python("example.py")
        assert not (done.returncode or done.stderr), done.stderr


@pytest.fixture
def take_up(server, project, model, webhook, tmp_path, monkeypatch):
    def run(line):
        printed = shell.run(line, server.url)
        if "python " in line:  # it may have sent traces
            server.settle()
        return printed

    def take_up(page, setup):
        copy_sample(tmp_path / "sample", setup)
        monkeypatch.chdir(tmp_path / "sample")
        if any("git:" in block.text for block in page.blocks):
            commit_all(tmp_path / "sample")
        monkeypatch.setenv("OPENAI_BASE_URL", model.base_url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        if setup.alone:
            monkeypatch.delenv("GOLDTRACE_URL")
        if setup.traces:
            send_traces(server, project)
            server.settle()
        for line in setup.before:
            run(line)
        run_python(page, setup)
        printed, others = "", list(setup.others)
        for block in page.blocks:
            if block.language == "sh":
                printed += "".join(shell.take_up(block, setup.parsed, run).values())
            elif block.language in LOADERS:
                LOADERS[block.language](block.text)
            elif block.language != "python":
                assert others, f"Name what takes this block in setups.py:\n{block.text}"
                others.pop(0)(block.text, webhook)
        assert not others, "setups.py names a block that is gone."
        assert [text for text in setup.prints if text not in printed] == [], printed

    return take_up


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p.blocks and p.name not in OWN_TESTS], ids=str
)
def test_the_examples_work(page, take_up):
    take_up(page, SETUPS.get(page.name, Setup()))


def test_no_setup_is_left_over():
    pages = {page.name: page for page in PAGES if page.blocks}
    for name, setup in SETUPS.items():
        lines = [line for block in pages[name].blocks for line in shell.lines_of(block)]
        for start in setup.parsed:
            assert any(line.startswith(start) for line in lines), f"{name} no longer has `{start}`"


def test_the_guide_has_only_the_blocks_that_its_own_test_runs():
    assert {block.language for block in Page(GUIDE).blocks} == {"sh"}


@pytest.mark.parametrize(
    ("language", "text", "setup", "complaint"),
    [
        ("sh", "goldtrace traces show 00000000", Setup(), "exited with 2"),
        ("sh", "goldtrace traces list  # exits with 1", Setup(), "exited with 0"),
        ("sh", "curl localhost", Setup(), "cannot be run"),
        ("sh", "goldtrace serve --prot 1", Setup(parsed={"goldtrace": ""}), "No such option"),
        ("python", "import goldtrace.gone", Setup(python=("", "")), "ModuleNotFoundError"),
        ("python", "pass", Setup(), "need `python`"),
        ("yaml", "gate: {golden: {least: 90%}}", Setup(), "unknown key"),
        ("jsonl", '{"input": "Hi", "expcted": 1}', Setup(), "expcted"),
        ("toml", "new = true", Setup(), "Name what takes this block"),
    ],
)
def test_a_broken_example_fails(language, text, setup, complaint, take_up):
    page = Page("broken.md", f"```{language}\n{text}\n```\n")
    with pytest.raises((AssertionError, click.UsageError, GoldtraceError), match=complaint):
        take_up(page, setup)
