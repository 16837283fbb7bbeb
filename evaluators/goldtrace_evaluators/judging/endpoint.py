"""The keys that say which model judges, and how it is reached."""

import os
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

from pydantic import Field

from goldtrace_evaluators.fields import PerMinute, Seconds, Text
from goldtrace_evaluators.judging.vendors import VENDORS, OpenAi, Vendor
from goldtrace_evaluators.model_access import ModelAccess, headers_from_environment
from goldtrace_evaluators.settings import Settings

if TYPE_CHECKING:
    import openai

# A verdict fits in this many tokens. It is also what an unset cap counts as in a judge's hash.
VERDICT_TOKENS = 500
# A reasoning model's thinking counts against the cap, so the default leaves room for it.
ROOMY_TOKENS = 16_000


class Endpoint(ModelAccess, Settings):
    model: Text | None = Field(None, description="The judge's model.")
    provider: Literal["openai", "anthropic", "google"] | None = Field(
        None, description="Whose API to speak; default: that of the model's maker, else OpenAI's."
    )
    max_tokens: int | None = Field(
        None, gt=0, description=f"Cap on the reply, thinking included; default: {ROOMY_TOKENS:,}."
    )
    timeout: Seconds = Field(60, description="Seconds to wait for one reply.")
    rate_limit: PerMinute | None = Field(None, description="Judge requests a minute.")

    def vendor(self) -> Vendor:
        """A gateway that the user has set up for every model is never passed over."""
        if self.provider or self.base_url:
            return VENDORS[self.provider or "openai"]
        has_gateway = os.environ.get(OpenAi.url_variable)
        for vendor in VENDORS.values():
            is_maker = (self.model or "").startswith(vendor.model_prefix)
            if is_maker and (os.environ.get(vendor.url_variable) or not has_gateway):
                return vendor
        return VENDORS["openai"]

    def address(self) -> str | None:
        """None for the vendor's own."""
        return self.base_url or os.environ.get(self.vendor().url_variable) or None

    def key_variable(self) -> str | None:
        """A vendor's key goes to another address than usual only when the suite says so."""
        vendor = self.vendor()
        usual = os.environ.get(vendor.url_variable) or vendor.url
        if self.api_key_env or urlsplit(self.base_url or usual)[:2] != urlsplit(usual)[:2]:
            return self.api_key_env
        return next(filter(os.environ.get, vendor.key_variables), vendor.key_variables[0])

    def client(self, **options: Any) -> "openai.OpenAI":
        """The openai library carries the requests to every vendor."""
        import openai

        vendor = self.vendor()
        if isinstance(vendor, OpenAi):
            return super().client(**options)
        return openai.OpenAI(api_key="none", base_url=self.address() or vendor.url, **options)

    def headers(self) -> dict[str, Any]:
        """Return what each request adds to the client's headers, and takes away from them."""
        import openai

        vendor = self.vendor()
        if isinstance(vendor, OpenAi):
            return {}
        withheld = dict.fromkeys(["Authorization", *headers_from_environment()], openai.Omit())
        return withheld | vendor.headers(self.key() or "none")
