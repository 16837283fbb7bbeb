"""The base of every model that a route takes as its body or query."""

from typing import Any, Self

from pydantic import ConfigDict, ModelWrapValidatorHandler, ValidationError, model_validator

from goldtrace_schemas.errors import MOST_FINDINGS, describe_invalid
from goldtrace_schemas.model import Model


class RequestModel(Model):
    # FastAPI wraps such a model in an alias, which pydantic warns of unless FastAPI builds it.
    model_config = ConfigDict(defer_build=False)

    @model_validator(mode="wrap")
    @classmethod
    def _with_few_findings(cls, fields: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """FastAPI spends a kilobyte on each finding, and three bytes of a body can earn several."""
        try:
            return validate(fields)
        except ValidationError as error:
            if error.error_count() <= MOST_FINDINGS:
                raise
            raise ValueError(describe_invalid(error)) from None
