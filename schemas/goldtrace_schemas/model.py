"""The base of every shared model."""

from typing import Any

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler


class Model(BaseModel):
    # Building validators on first use keeps them out of every command's start-up time.
    model_config = ConfigDict(extra="forbid", defer_build=True)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> Any:
        schema = handler(source)
        _stop_at_first_bad_item(handler.resolve_ref_schema(schema))
        return schema


def _stop_at_first_bad_item(schema: Any) -> None:
    """Otherwise a list of a million bad items takes gigabytes to describe."""
    if schema["type"] in ("list", "dict"):
        schema["fail_fast"] = True
    inner = [schema.get(key) for key in ("schema", "items_schema", "values_schema")]
    if schema["type"] == "model-fields":
        inner += schema["fields"].values()
    for each in inner:
        if isinstance(each, dict):
            _stop_at_first_bad_item(each)
