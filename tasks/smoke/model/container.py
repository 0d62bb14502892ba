"""The .litertlm file: a preamble, a FlatBuffer header that lists the sections, and the sections.

The comments give each field's name in LiteRT-LM's header schema.
"""

import struct
from dataclasses import dataclass, field
from pathlib import Path

from . import chat, flat, network, protobufs, tflite
from .graph import DataType

# The magic, the major, minor and patch version, padding, and the offset of the header's end.
_PREAMBLE = struct.Struct("<8s3I4xQ")
_MAGIC = b"LITERTLM"
_VERSION = (1, 5, 0)
# The engine maps each section into memory, so a section starts on a page, of up to 16 KB.
_BLOCK_SIZE = 16384

_SECTION_TFLITE_MODEL = 3
_SECTION_SENTENCEPIECE = 4
_SECTION_LLM_METADATA = 5
_VALUE_STRING = 9


@dataclass(frozen=True)
class _Section:
    type: int
    data: bytes
    items: dict[str, str] = field(default_factory=dict)


def write_model(
    path: str | Path, embedding: DataType = DataType.INT8, template: str = chat.TEMPLATE
) -> None:
    """Write the tiny model. Its bytes are the same every time."""
    graphs = tflite.serialize([network.prefill_graph(embedding), network.decode_graph(embedding)])
    sections = [
        _Section(_SECTION_LLM_METADATA, protobufs.metadata(template)),
        _Section(_SECTION_SENTENCEPIECE, protobufs.tokenizer()),
        _Section(_SECTION_TFLITE_MODEL, graphs, {"model_type": "tf_lite_prefill_decode"}),
    ]
    Path(path).write_bytes(_container(sections))


def _container(sections: list[_Section]) -> bytes:
    body = b""
    entries = []
    for section in sections:
        body += bytes(-len(body) % _BLOCK_SIZE)
        # The first block is kept for the preamble and the header.
        entries.append(_entry(section, begin=_BLOCK_SIZE + len(body)))
        body += section.data
    header = _header(entries)
    preamble = _PREAMBLE.pack(_MAGIC, *_VERSION, _PREAMBLE.size + len(header))
    return (preamble + header).ljust(_BLOCK_SIZE, b"\0") + body


def _header(entries: list[flat.Table]) -> bytes:
    root = flat.Table(
        {
            0: flat.Table({0: _key_values({"author": "litert-bundler"})}),  # system_metadata
            1: flat.Table({0: flat.Tables(entries)}),  # section_metadata
        }
    )
    return flat.serialize(root)


def _entry(section: _Section, begin: int) -> flat.Table:
    return flat.Table(
        {
            0: _key_values(section.items),  # items
            1: flat.uint64(begin),  # begin_offset
            2: flat.uint64(begin + len(section.data)),  # end_offset
            3: flat.uint8(section.type),  # data_type
        }
    )


def _key_values(items: dict[str, str]) -> flat.Tables:
    pairs = []
    for key, text in items.items():
        value = flat.Table({0: flat.String(text)})
        # key, value_type, value
        pairs.append(flat.Table({0: flat.String(key), 1: flat.uint8(_VALUE_STRING), 2: value}))
    return flat.Tables(pairs)
