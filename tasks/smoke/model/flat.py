"""Describe a FlatBuffer as nested values, and serialize it with Google's builder.

The builder needs every child written before its parent. These classes do that ordering, so that
a caller can lay a table out as its schema does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import flatbuffers
from flatbuffers import number_types

_OFFSET_SIZE = 4


@dataclass(frozen=True)
class Scalar:
    """A value that is stored inside its table. `kind` is one of the builder's number types."""

    kind: Any
    value: float


def uint8(value: int) -> Scalar:
    return Scalar(number_types.Uint8Flags, value)


def int32(value: int) -> Scalar:
    return Scalar(number_types.Int32Flags, value)


def uint32(value: int) -> Scalar:
    return Scalar(number_types.Uint32Flags, value)


def uint64(value: int) -> Scalar:
    return Scalar(number_types.Uint64Flags, value)


def float32(value: float) -> Scalar:
    return Scalar(number_types.Float32Flags, value)


class Child(Protocol):
    """A value that is stored outside its table, which holds an offset to it."""

    def write(self, builder: flatbuffers.Builder) -> int: ...


@dataclass(frozen=True)
class String:
    text: str

    def write(self, builder: flatbuffers.Builder) -> int:
        return int(builder.CreateString(self.text))


@dataclass(frozen=True)
class Bytes:
    data: bytes
    alignment: int

    def write(self, builder: flatbuffers.Builder) -> int:
        builder.Prep(self.alignment, len(self.data))
        return int(builder.CreateByteVector(self.data))


@dataclass(frozen=True)
class Vector:
    values: Sequence[Scalar]  # at least one, and all of one kind

    def write(self, builder: flatbuffers.Builder) -> int:
        size = self.values[0].kind.bytewidth
        builder.StartVector(size, len(self.values), size)
        for scalar in reversed(self.values):
            builder.Prepend(scalar.kind, scalar.value)
        return int(builder.EndVector())


@dataclass(frozen=True)
class Table:
    """Fields by their slot, which is their place in the schema's declaration of the table."""

    fields: dict[int, Scalar | Child]

    def write(self, builder: flatbuffers.Builder) -> int:
        scalars = {}
        offsets = {}
        for slot, value in self.fields.items():
            if isinstance(value, Scalar):
                scalars[slot] = value
            else:
                offsets[slot] = value.write(builder)
        builder.StartObject(max(self.fields, default=-1) + 1)
        for slot, scalar in scalars.items():
            builder.Prepend(scalar.kind, scalar.value)
            builder.Slot(slot)
        for slot, offset in offsets.items():
            builder.PrependUOffsetTRelative(offset)
            builder.Slot(slot)
        return int(builder.EndObject())


@dataclass(frozen=True)
class Tables:
    tables: Sequence[Table]

    def write(self, builder: flatbuffers.Builder) -> int:
        offsets = [table.write(builder) for table in self.tables]
        builder.StartVector(_OFFSET_SIZE, len(offsets), _OFFSET_SIZE)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return int(builder.EndVector())


def serialize(root: Table, file_identifier: bytes | None = None) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(root.write(builder), file_identifier)
    return bytes(builder.Output())
