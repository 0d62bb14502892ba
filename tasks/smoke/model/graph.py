"""Build a graph of TFLite operators. Each method adds one, and returns the tensor that it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import chain, cycle

Shape = tuple[int, ...]
Matrix = list[list[float]]


class DataType(IntEnum):
    """TensorType in TFLite's schema."""

    FLOAT32 = 0
    INT32 = 2
    INT8 = 9
    INT4 = 17


# What a row's largest weight is stored as. Neighbouring rows take turns, so that their scales
# differ, and an engine that gives a row the wrong scale gives the wrong text.
_LARGEST_STEPS = {DataType.INT8: (127, 15), DataType.INT4: (7, 1)}


class Op(IntEnum):
    """BuiltinOperator in TFLite's schema."""

    ADD = 0
    CONCATENATION = 2
    EMBEDDING_LOOKUP = 7
    FULLY_CONNECTED = 9
    RESHAPE = 22
    SOFTMAX = 25
    GATHER = 36
    SLICE = 65
    BATCH_MATMUL = 126
    DYNAMIC_UPDATE_SLICE = 151


@dataclass(frozen=True)
class Tensor:
    index: int
    name: str
    shape: Shape
    type: DataType
    values: Sequence[float]  # a constant's elements in row-major order; otherwise empty
    scales: Sequence[float] = ()  # of a quantized matrix: what one step is worth in each row


@dataclass(frozen=True)
class Operator:
    op: Op
    inputs: Sequence[Tensor]
    output: Tensor
    axis: int = 0  # of CONCATENATION
    relu: bool = False  # after FULLY_CONNECTED
    transpose_right: bool = False  # before BATCH_MATMUL


@dataclass
class Graph:
    """One subgraph, which the engine calls through the signature of the same name."""

    name: str
    tensors: list[Tensor] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    inputs: dict[str, Tensor] = field(default_factory=dict)
    outputs: dict[str, Tensor] = field(default_factory=dict)

    def input(self, name: str, shape: Shape, data_type: DataType = DataType.FLOAT32) -> Tensor:
        self.inputs[name] = self._tensor(shape, data_type, name=name)
        return self.inputs[name]

    def integers(self, values: Sequence[int]) -> Tensor:
        return self._tensor((len(values),), DataType.INT32, values)

    def matrix(self, rows: Matrix, data_type: DataType = DataType.FLOAT32) -> Tensor:
        """Quantized, each row has a scale. A row of zeros and one other value stays exact."""
        shape = len(rows), len(rows[0])
        if data_type is DataType.FLOAT32:
            return self._tensor(shape, data_type, list(chain(*rows)))
        values, scales = [], []
        for row, steps in zip(rows, cycle(_LARGEST_STEPS[data_type])):
            scale = (max(map(abs, row)) or 1.0) / steps
            scales.append(scale)
            values += [round(weight / scale) for weight in row]
        return self._tensor(shape, data_type, values, scales=scales)

    def reshape(self, x: Tensor, shape: Shape) -> Tensor:
        return self._apply(Op.RESHAPE, [x, self.integers(shape)], shape)

    def gather(self, table: Tensor, ids: Tensor) -> Tensor:
        """The table's row for each id. A float EMBEDDING_LOOKUP would abort on the GPU."""
        output = self._tensor((*ids.shape, table.shape[1]), DataType.FLOAT32)
        if table.scales:
            self.operators.append(Operator(Op.EMBEDDING_LOOKUP, [ids, table], output))
        else:
            self.operators.append(Operator(Op.GATHER, [table, ids], output))
        return output

    def first(self, vector: Tensor) -> Tensor:
        begin, size = self.integers([0]), self.integers([1])
        return self._apply(Op.SLICE, [vector, begin, size], (1,))

    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return self._apply(Op.ADD, [left, right], left.shape)

    def softmax(self, x: Tensor) -> Tensor:
        return self._apply(Op.SOFTMAX, [x], x.shape)

    def update_slice(self, whole: Tensor, part: Tensor, start: Tensor) -> Tensor:
        return self._apply(Op.DYNAMIC_UPDATE_SLICE, [whole, part, start], whole.shape)

    def concatenate(self, parts: Sequence[Tensor]) -> Tensor:
        """Join the parts along their last axis."""
        outer = parts[0].shape[:-1]
        width = sum(part.shape[-1] for part in parts)
        output = self._tensor((*outer, width), parts[0].type)
        self.operators.append(Operator(Op.CONCATENATION, parts, output, axis=len(outer)))
        return output

    def matmul(self, left: Tensor, right: Tensor, *, transpose_right: bool = False) -> Tensor:
        rows, columns = right.shape[-2:]
        width = rows if transpose_right else columns
        output = self._tensor((*left.shape[:-1], width), left.type)
        self.operators.append(
            Operator(Op.BATCH_MATMUL, [left, right], output, transpose_right=transpose_right)
        )
        return output

    def dense(self, x: Tensor, weights: Tensor, *, bias: float, relu: bool = False) -> Tensor:
        """A layer with one unit for each row of `weights`. All units have the same bias."""
        units = weights.shape[0]
        biases = self._tensor((units,), DataType.FLOAT32, [bias] * units)
        inputs = [x, weights, biases]
        output = self._tensor((*x.shape[:-1], units), x.type)
        self.operators.append(Operator(Op.FULLY_CONNECTED, inputs, output, relu=relu))
        return output

    def _apply(self, op: Op, inputs: Sequence[Tensor], shape: Shape) -> Tensor:
        output = self._tensor(shape, inputs[0].type)
        self.operators.append(Operator(op, inputs, output))
        return output

    def _tensor(
        self,
        shape: Shape,
        data_type: DataType,
        values: Sequence[float] = (),
        name: str = "",
        scales: Sequence[float] = (),
    ) -> Tensor:
        index = len(self.tensors)
        tensor = Tensor(index, f"{self.name}_{name or index}", shape, data_type, values, scales)
        self.tensors.append(tensor)
        return tensor
