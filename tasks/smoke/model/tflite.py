"""Serialize graphs as a TFLite model. The comments give each field's name in TFLite's schema."""

import struct
from collections.abc import Iterable, Sequence

from . import flat
from .graph import DataType, Graph, Op, Operator, Tensor

_FILE_IDENTIFIER = b"TFL3"
_SCHEMA_VERSION = 3
_BUFFER_ALIGNMENT = 16
_EMPTY_BUFFER = 0
_LARGEST_ONE_BYTE_CODE = 127
_ACTIVATION_NONE = 0
_ACTIVATION_RELU = 1
_STRUCT_CODES = {DataType.FLOAT32: "f", DataType.INT32: "i", DataType.INT8: "b"}
_OPERATOR_CODES = list(Op)
# The member of the BuiltinOptions union that each operator takes; 0 is none.
_OPTIONS_TYPES = {
    Op.ADD: 11,
    Op.CONCATENATION: 10,
    Op.FULLY_CONNECTED: 8,
    Op.SOFTMAX: 9,
    Op.GATHER: 23,
    Op.BATCH_MATMUL: 101,
}


def serialize(graphs: Sequence[Graph]) -> bytes:
    buffers = [flat.Table({})]
    subgraphs = []
    signatures = []
    for index, graph in enumerate(graphs):
        subgraphs.append(_subgraph(graph, buffers))
        signatures.append(_signature(graph, index))
    model = flat.Table(
        {
            0: flat.uint32(_SCHEMA_VERSION),  # version
            1: flat.Tables([_operator_code(op) for op in _OPERATOR_CODES]),  # operator_codes
            2: flat.Tables(subgraphs),  # subgraphs
            4: flat.Tables(buffers),  # buffers
            7: flat.Tables(signatures),  # signature_defs
        }
    )
    return flat.serialize(model, _FILE_IDENTIFIER)


def _operator_code(op: Op) -> flat.Table:
    return flat.Table(
        {
            0: flat.uint8(min(op, _LARGEST_ONE_BYTE_CODE)),  # deprecated_builtin_code
            2: flat.int32(1),  # version
            3: flat.int32(op),  # builtin_code
        }
    )


def _subgraph(graph: Graph, buffers: list[flat.Table]) -> flat.Table:
    """The graph's table. Its constants are appended to `buffers`."""
    tensors = []
    for tensor in graph.tensors:
        buffer_index = _EMPTY_BUFFER
        if tensor.values:
            buffer_index = len(buffers)
            buffers.append(_buffer(tensor))
        tensors.append(_tensor(tensor, buffer_index))
    return flat.Table(
        {
            0: flat.Tables(tensors),  # tensors
            1: _indices(graph.inputs.values()),  # inputs
            2: _indices(graph.outputs.values()),  # outputs
            3: flat.Tables([_operator(operator) for operator in graph.operators]),  # operators
            4: flat.String(graph.name),  # name
        }
    )


def _indices(tensors: Iterable[Tensor]) -> flat.Vector:
    return flat.Vector([flat.int32(tensor.index) for tensor in tensors])


def _buffer(tensor: Tensor) -> flat.Table:
    values = tensor.values
    if tensor.type is DataType.INT4:  # two to a byte, and the first in the low half
        pairs = zip(values[0::2], values[1::2], strict=True)
        data = bytes(int(first) % 16 + 16 * (int(second) % 16) for first, second in pairs)
    else:
        data = struct.pack(f"<{len(values)}{_STRUCT_CODES[tensor.type]}", *values)
    return flat.Table({0: flat.Bytes(data, _BUFFER_ALIGNMENT)})  # data


def _tensor(tensor: Tensor, buffer_index: int) -> flat.Table:
    fields: dict[int, flat.Scalar | flat.Child] = {
        0: flat.Vector([flat.int32(size) for size in tensor.shape]),  # shape
        1: flat.uint8(tensor.type),  # type
        2: flat.uint32(buffer_index),  # buffer
        3: flat.String(tensor.name),  # name
        8: flat.uint8(True),  # has_rank
    }
    if tensor.scales:
        fields[4] = _quantization(tensor.scales)  # quantization
    return flat.Table(fields)


def _quantization(scales: Sequence[float]) -> flat.Table:
    return flat.Table(
        {
            2: flat.Vector([flat.float32(scale) for scale in scales]),  # scale
            3: flat.Vector([flat.uint64(0)] * len(scales)),  # zero_point
            6: flat.int32(0),  # quantized_dimension
        }
    )


def _operator(operator: Operator) -> flat.Table:
    fields: dict[int, flat.Scalar | flat.Child] = {
        0: flat.uint32(_OPERATOR_CODES.index(operator.op)),  # opcode_index
        1: _indices(operator.inputs),  # inputs
        2: _indices([operator.output]),  # outputs
    }
    if operator.op in _OPTIONS_TYPES:
        fields[3] = flat.uint8(_OPTIONS_TYPES[operator.op])  # builtin_options_type
        fields[4] = _options(operator)  # builtin_options
    return flat.Table(fields)


def _options(operator: Operator) -> flat.Table:
    match operator.op:
        case Op.CONCATENATION:
            return flat.Table({0: flat.int32(operator.axis)})  # axis
        case Op.FULLY_CONNECTED:
            activation = _ACTIVATION_RELU if operator.relu else _ACTIVATION_NONE
            # fused_activation_function, keep_num_dims
            return flat.Table({0: flat.uint8(activation), 2: flat.uint8(True)})
        case Op.SOFTMAX:
            return flat.Table({0: flat.float32(1.0)})  # beta
        case Op.BATCH_MATMUL:
            return flat.Table({1: flat.uint8(operator.transpose_right)})  # adj_y
        case _:
            return flat.Table({})


def _signature(graph: Graph, subgraph_index: int) -> flat.Table:
    return flat.Table(
        {
            0: _tensor_maps(graph.inputs),  # inputs
            1: _tensor_maps(graph.outputs),  # outputs
            2: flat.String(graph.name),  # signature_key
            4: flat.uint32(subgraph_index),  # subgraph_index
        }
    )


def _tensor_maps(tensors: dict[str, Tensor]) -> flat.Tables:
    maps = []
    for name, tensor in tensors.items():
        # name, tensor_index
        maps.append(flat.Table({0: flat.String(name), 1: flat.uint32(tensor.index)}))
    return flat.Tables(maps)
