"""The keys that say which model judges, and how it is reached."""

from pydantic import Field

from goldtrace_evaluators.fields import PerMinute, Seconds, Text
from goldtrace_evaluators.model_access import ModelAccess
from goldtrace_evaluators.settings import Settings


class Endpoint(ModelAccess, Settings):
    model: Text | None = Field(None, description="The judge's model.")
    max_tokens: int = Field(500, gt=0, description="Cap on the judge's reply.")
    timeout: Seconds = Field(60, description="Seconds to wait for one reply.")
    rate_limit: PerMinute | None = Field(None, description="Judge requests a minute.")
