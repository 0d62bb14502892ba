"""The model's two protobuf messages: its tokenizer and its metadata.

They need three kinds of field, which is less than it would take to carry their schemas and
protobuf's runtime. The comments give each field's name in its schema.
"""

import struct

from . import network

_WIRE_VARINT = 0
_WIRE_BYTES = 2
_WIRE_FIXED32 = 5
_WIRE_TYPE_BITS = 3
_VARINT_CONTINUES = 0x80

_PIECE_NORMAL = 1
_PIECE_UNKNOWN = 2
_PIECE_CONTROL = 3
_SPECIAL_PIECES = {
    network.UNKNOWN_TOKEN: _PIECE_UNKNOWN,
    network.START_TOKEN: _PIECE_CONTROL,
    network.STOP_TOKEN: _PIECE_CONTROL,
}
_MODEL_BPE = 2


def tokenizer() -> bytes:
    """SentencePiece's ModelProto, for a tokenizer that makes one token of each character."""
    message = b""
    for token, text in enumerate(network.VOCABULARY):
        piece_type = _SPECIAL_PIECES.get(token, _PIECE_NORMAL)
        piece = _bytes(1, text.encode()) + _float(2, 0.0) + _integer(3, piece_type)
        message += _bytes(1, piece)  # pieces: piece, score, type
    message += _bytes(2, _integer(3, _MODEL_BPE))  # trainer_spec: model_type
    normalizer = _bytes(1, b"identity") + _integer(3, False)
    return message + _bytes(3, normalizer)  # normalizer_spec: name, add_dummy_prefix


def metadata(template: str) -> bytes:
    """LiteRT-LM's LlmMetadata. The model's type chooses the parser for its tool calls."""
    return (
        _bytes(1, _token(network.START_TOKEN))  # start_token
        + _bytes(2, _token(network.STOP_TOKEN))  # stop_tokens
        + _integer(5, network.CONTEXT_LENGTH)  # max_num_tokens
        + _bytes(6, _bytes(7, b""))  # llm_model_type: qwen2p5
        + _bytes(7, template.encode())  # jinja_prompt_template
    )


def _token(token: int) -> bytes:
    return _bytes(1, _integer(1, token))  # token_ids: ids


def _integer(field: int, value: int) -> bytes:
    return _tag(field, _WIRE_VARINT) + _varint(value)


def _float(field: int, value: float) -> bytes:
    return _tag(field, _WIRE_FIXED32) + struct.pack("<f", value)


def _bytes(field: int, value: bytes) -> bytes:
    """A string or a nested message."""
    return _tag(field, _WIRE_BYTES) + _varint(len(value)) + value


def _tag(field: int, wire_type: int) -> bytes:
    return _varint(field << _WIRE_TYPE_BITS | wire_type)


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= _VARINT_CONTINUES:
        value, low_bits = divmod(value, _VARINT_CONTINUES)
        encoded.append(low_bits | _VARINT_CONTINUES)
    encoded.append(value)
    return bytes(encoded)
