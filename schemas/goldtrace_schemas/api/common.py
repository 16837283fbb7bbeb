"""What the replies of every part of the API share."""

from pydantic import Field

from goldtrace_schemas.model import Model


class Refusal(Model):
    error: str = Field(description="What went wrong, and how to mend it.")


class Page(Model):
    next_cursor: str | None = Field(description="Asks for the next page; null on the last.")
