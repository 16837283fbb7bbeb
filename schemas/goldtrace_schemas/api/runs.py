"""Lists of runs, sign-offs and canaries."""

from pydantic import Field

from goldtrace_schemas.api.common import Page
from goldtrace_schemas.canary import CanaryStatus
from goldtrace_schemas.model import Model
from goldtrace_schemas.run import RunListing
from goldtrace_schemas.sign_off import SignOff


class RunList(Page):
    runs: list[RunListing] = Field(description="Newest first.")


class SignOffList(Model):
    sign_offs: list[SignOff]
    replaced: list[SignOff] = Field(
        default_factory=list, description="Earlier decisions, which no longer count. Oldest first."
    )


class CanaryList(Model):
    canaries: list[CanaryStatus] = Field(description="Newest first.")
