"""Where a judge or a prompt candidate finds its model, and which secrets may go there."""

import os
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pydantic import Field

from goldtrace_evaluators.fields import Url, VariableName
from goldtrace_schemas.model import Model

if TYPE_CHECKING:
    import openai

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
        return self.api_key_env or ("OPENAI_API_KEY" if self._is_usual() else None)

    def key(self) -> str:
        variable = self.key_variable()
        return os.environ.get(variable, "").strip() if variable else ""

    def lacks_key(self) -> bool:
        """A server of the user's own may want none."""
        return not self.key() and bool(self.api_key_env or not self.address())

    def client(self, **options: Any) -> "openai.OpenAI":
        import openai

        key = self.key() or "none"  # the library insists on one
        if not self._is_usual():
            withheld = dict.fromkeys(headers_from_environment(), openai.Omit())
            options["default_headers"] = withheld | {"Authorization": f"Bearer {key}"}
        return openai.OpenAI(api_key=key, base_url=self.address() or _OPENAI_URL, **options)

    def _is_usual(self) -> bool:
        usual = os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL
        return urlsplit(self.base_url or usual)[:2] == urlsplit(usual)[:2]


def headers_from_environment() -> list[str]:
    """The names of those that the openai library adds by itself, whatever the address."""
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    names = [line.partition(":")[0].strip() for line in lines if ":" in line]
    custom = [name for name in names if name.lower() != "authorization"]
    return ["OpenAI-Organization", "OpenAI-Project", *custom]
