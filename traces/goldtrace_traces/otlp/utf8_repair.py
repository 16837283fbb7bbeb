"""Saves a protobuf request in which some text is not UTF-8, such as a character cut in half.

Protobuf refuses the whole message for one such string. Text and bytes look alike on the wire, so
the request is read with a schema that calls every string bytes, mended, and written again.
"""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import Message

_Field = descriptor_pb2.FieldDescriptorProto


def with_valid_text(request_type: type[Message], body: bytes) -> bytes:
    request = _with_bytes_for_text(request_type.DESCRIPTOR).FromString(body)
    _mend(request, request_type.DESCRIPTOR)
    return request.SerializeToString()


@cache
def _with_bytes_for_text(original: Any) -> type[Message]:
    pool = descriptor_pool.DescriptorPool()
    _add_file(pool, original.file)
    described = pool.FindMessageTypeByName(original.full_name)
    return message_factory.GetMessageClass(described)


def _add_file(pool: Any, file: Any) -> None:
    for dependency in file.dependencies:
        _add_file(pool, dependency)
    schema = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
    for outer in schema.message_type:
        for message in (outer, *outer.nested_type):
            for field in message.field:
                if field.type == _Field.TYPE_STRING:
                    field.type = _Field.TYPE_BYTES
    pool.Add(schema)


def _mend(message: Message, original: Any) -> None:
    for field, value in message.ListFields():
        declared = original.fields_by_name[field.name]
        if declared.type == _Field.TYPE_MESSAGE:
            for child in [value] if isinstance(value, Message) else value:
                _mend(child, declared.message_type)
        elif declared.type == _Field.TYPE_STRING and isinstance(value, bytes):
            setattr(message, field.name, value.decode(errors="replace").encode())
