"""The base of every model that a route takes as its body or query."""

from pydantic import ConfigDict

from goldtrace_schemas.model import Model


class RequestModel(Model):
    # FastAPI wraps such a model in an alias, which pydantic warns of unless FastAPI builds it.
    model_config = ConfigDict(defer_build=False)
