"""The messages and enums of messages.proto, by name.

They live in a pool of their own, so they clash with no other copy of Hadoop's, and suit any recent protobuf.
"""

from pathlib import Path

from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper
from google.protobuf.message_factory import GetMessageClass

DESCRIPTOR = DescriptorPool().AddSerializedFile(Path(__file__).with_suffix(".desc").read_bytes())

globals().update({name: GetMessageClass(message) for name, message in DESCRIPTOR.message_types_by_name.items()})
for _name, _enum in DESCRIPTOR.enum_types_by_name.items():
    globals().update({_name: EnumTypeWrapper(_enum)}, **{value.name: value.number for value in _enum.values})
