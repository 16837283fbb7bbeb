"""The base of every shared model."""

from typing import Any

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler
from pydantic_core import core_schema, to_jsonable_python

from goldtrace_schemas.characters import whole_characters


class Model(BaseModel):
    # Building validators on first use keeps them out of every command's start-up time.
    model_config = ConfigDict(extra="forbid", defer_build=True)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> Any:
        schema = handler(source)
        _harden(handler.resolve_ref_schema(schema))
        return schema


def _writable(value: Any) -> Any:
    """Pydantic can write half a surrogate pair in a value but not in a key, so mend such keys."""
    if not isinstance(value, dict | list):
        return value
    try:
        to_jsonable_python(value, fallback=str)
    except UnicodeEncodeError:
        if isinstance(value, list):
            return [_writable(item) for item in value]
        return {whole_characters(str(k)): _writable(v) for k, v in value.items()}
    return value


_USERS_VALUE = core_schema.plain_serializer_function_ser_schema(_writable, when_used="json")


def _harden(schema: Any) -> None:
    """Adjust every field of a model for two kinds of input that pydantic handles badly."""
    if schema["type"] in ("list", "dict"):
        # Otherwise a list of a million bad items takes gigabytes to describe.
        schema["fail_fast"] = True
    if schema.get("values_schema", schema)["type"] == "any":
        schema["serialization"] = _USERS_VALUE
        return
    inner = [schema.get(key) for key in ("schema", "items_schema", "values_schema")]
    if schema["type"] == "model-fields":
        inner += schema["fields"].values()
    for each in inner:
        if isinstance(each, dict):
            _harden(each)
