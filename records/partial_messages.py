"""Classes for other projects' protobuf messages, of which we need only a field or two."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format


def message_class(name: str, description: str) -> Any:
    """Builds a class from a FileDescriptorProto in text form. Its own pool keeps it from clashing with the original."""
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(description, descriptor_pb2.FileDescriptorProto(name=f"{name}.proto")))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
