import importlib
import sys
from itertools import count

import pytest

from goldtrace._source import source_hash
from tests.replay.harness import write

PROJECT = {
    "shop/__init__.py": "",
    "shop/search.py": """
        import os
        import shop_settings
        from .text import *
        from . import ranking

        PROMPT = "Be brief."
        INDEX = {}
        INDEX["a"] = "first"
        query = "a namesake"
        try:
            HOME = os.environ["SHOP_INDEX"]
        except KeyError:
            HOME = "local"

        def search(query, limit=shop_settings.LIMIT):
            from shop.late import trim
            return trim(ranking.rank(INDEX, clean(query), HOME))[:limit]

        class Agent:
            def __init__(self):
                self.prompt = "Be kind."
                self.depth = 3

            def search(self, query):
                return self._fetch(query)[: self.depth]

            def _fetch(self, query):
                return [query.upper()]

        if __name__ == "__main__":
            HOME = "script"
    """,
    "shop/text.py": "def clean(text): return text.lower()",
    "shop/late.py": "def trim(found): return found[:9]",
    "shop/ranking.py": "def rank(*given): return sorted(given)\ndef unused(): return 1",
    "shop_settings.py": "LIMIT = 5\nMODEL = 'small'",
}


@pytest.fixture
def hashes(tmp_path, monkeypatch):
    folders = count()

    def hashes(old="", new="", more=()):
        assert any(old in text for text in PROJECT.values())
        files = {name: text.replace(old, new) for name, text in PROJECT.items()} | dict(more)
        monkeypatch.syspath_prepend(write(tmp_path / str(next(folders)), files))
        module = importlib.import_module("shop.search")
        for name in [name for name in sys.modules if name.startswith("shop")]:
            del sys.modules[name]
        return source_hash(module.search), source_hash(module.Agent.search)

    return hashes


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("text.lower()", "text", [True, False]),
        ("sorted(given)", "[]", [True, False]),
        ("found[:9]", "[]", [True, False]),
        ("found[:9]", "found[:9", [True, False]),
        ("LIMIT = 5", "LIMIT = 0", [True, False]),
        ('"first"', '"other"', [True, False]),
        ('"local"', '"remote"', [True, False]),
        ("query.upper()", "query", [False, True]),
        ("depth = 3", "depth = 0", [False, True]),
        ("Be brief.", "Say more.", [False, False]),
        ("Be kind.", "Be firm.", [False, False]),
        ("'small'", "'large'", [False, False]),
        ("a namesake", "another", [False, False]),
        ("return 1", "return 2", [False, False]),
        ('"script"', '"other"', [False, False]),
    ],
)
def test_a_source_hash_covers_what_the_function_uses_and_no_more(hashes, old, new, changed):
    after = hashes(old, new)
    assert all(after)
    assert [a != b for a, b in zip(hashes(), after, strict=True)] == changed


def test_the_environment_is_no_part_of_it(hashes, monkeypatch):
    before = hashes()
    monkeypatch.setenv("SHOP_INDEX", "production")
    assert hashes() == before
    assert all(before)


def test_among_libraries_only_its_own_package_counts(hashes):
    installed = {"shop-1.dist-info/METADATA": ""}
    assert hashes("LIMIT = 5", "LIMIT = 0", installed) == hashes(more=installed)
    assert hashes("text.lower()", "text", installed) != hashes(more=installed)
