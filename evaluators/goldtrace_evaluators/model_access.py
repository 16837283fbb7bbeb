"""Where a judge or a prompt candidate finds its model, and which key may be sent there."""

import os
from urllib.parse import urlsplit

from pydantic import Field

from goldtrace_evaluators.fields import Url, VariableName
from goldtrace_schemas.model import Model

_OPENAI_URL = "https://api.openai.com/v1"


class ModelAccess(Model):
    base_url: Url | None = Field(
        None, description="An OpenAI-compatible endpoint; default: OPENAI_BASE_URL, else OpenAI's."
    )
    api_key_env: VariableName | None = Field(
        None,
        description="The variable that holds the key. At the default endpoint: OPENAI_API_KEY.",
    )

    def address(self) -> str | None:
        """None for OpenAI's own."""
        return self.base_url or os.environ.get("OPENAI_BASE_URL") or None

    def key_variable(self) -> str | None:
        """OpenAI's key goes to another address than usual only when the suite says so."""
        usual = os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL
        is_usual = urlsplit(self.base_url or usual)[:2] == urlsplit(usual)[:2]
        return self.api_key_env or ("OPENAI_API_KEY" if is_usual else None)

    def key(self) -> str:
        variable = self.key_variable()
        return os.environ.get(variable, "").strip() if variable else ""

    def lacks_key(self) -> bool:
        """A server of the user's own may want none."""
        return not self.key() and bool(self.api_key_env or not self.address())
