"""The manual's pages, parsed."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Block:
    language: str
    text: str


class Page:
    def __init__(self, name, text=None):
        """`name` is a path from the repository's root."""
        self.name = name
        self.text = (ROOT / name).read_text(encoding="utf-8") if text is None else text

    def __str__(self):
        return self.name

    @cached_property
    def _tokens(self):
        return MarkdownIt().enable("table").parse(self.text)

    def _inline(self, *types):
        children = (child for token in self._tokens for child in token.children or ())
        return [child for child in children if child.type in types]

    @property
    def blocks(self):
        found = (token for token in self._tokens if token.type in ("fence", "code_block"))
        return [Block(token.info, token.content) for token in found]

    @property
    def code_spans(self):
        return [token.content.removeprefix(".venv/bin/") for token in self._inline("code_inline")]

    @property
    def links(self):
        found = self._inline("link_open", "image")
        return [token.attrGet("href") or token.attrGet("src") for token in found]

    @property
    def anchors(self):
        """As GitHub makes them from the headings."""
        return [
            re.sub(r"[^\w -]", "", title.content.lower()).replace(" ", "-")
            for opening, title in zip(self._tokens, self._tokens[1:], strict=False)
            if opening.type == "heading_open"
        ]

    @property
    def first_column(self):
        """The code spans with which the rows of its tables start."""
        cells = re.findall(r"^\|([^|]*)\|", self.text, re.MULTILINE)
        return {span for cell in cells for span in re.findall(r"`([^`]+)`", cell)}


PAGES = [
    Page("README.md"),
    Page("CONTRIBUTING.md"),
    *(Page(f"docs/{path.name}") for path in sorted((ROOT / "docs").glob("*.md"))),
]
