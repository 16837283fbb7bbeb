"""The base of every shared model."""

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    # Building validators on first use keeps them out of every command's start-up time.
    model_config = ConfigDict(extra="forbid", defer_build=True)
