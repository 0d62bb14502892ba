"""The rule that the tiny model follows, and that its weights follow it."""

import math
from itertools import chain, product

import pytest
from litert_bundler.smoke.model import PROMPT, chat, expected_text, network
from litert_bundler.smoke.model.graph import Op

# What the real engine generated.
KNOWN = {
    "0112": "358314594370774156178538",
    "77": "41561785381909987527965167",
    "011235831459437077": "4156178538",
}
HIDDEN = -45824.0  # the engine's mask value in 16-bit floats


def rows(values, width):
    return [values[start : start + width] for start in range(0, len(values), width)]


def dot(left, right):
    return sum(a * b for a, b in zip(left, right, strict=True))


def gather(operator, table, ids):
    entries = rows(table, operator.output.shape[-1])
    result = []
    for index in ids:
        result += entries[index]
    return result


def update_slice(operator, whole, part, start):
    begin = start[2] * operator.output.shape[-1]
    return whole[:begin] + part + whole[begin + len(part) :]


def matmul(operator, vector, matrix):
    lines = rows(matrix, operator.inputs[1].shape[-1])
    if not operator.transpose_right:
        lines = zip(*lines, strict=True)
    return [dot(vector, line) for line in lines]


def softmax(operator, scores):
    highest = max(scores)
    powers = [math.exp(score - highest) for score in scores]
    total = sum(powers)
    return [power / total for power in powers]


def dense(operator, vector, weights, biases):
    units = zip(rows(weights, len(vector)), biases, strict=True)
    floor = 0.0 if operator.relu else -math.inf
    return [max(dot(vector, unit) + bias, floor) for unit, bias in units]


# Each operator on flat lists, for the shapes that this network uses.
KERNELS = {
    Op.ADD: lambda _, left, right: [a + b for a, b in zip(left, right, strict=True)],
    Op.CONCATENATION: lambda _, *parts: list(chain(*parts)),
    Op.RESHAPE: lambda _, values, shape: values,
    Op.SLICE: lambda _, values, begin, size: values[begin[0] : begin[0] + size[0]],
    Op.GATHER: gather,
    Op.EMBEDDING_LOOKUP: lambda operator, ids, table: gather(operator, table, ids),
    Op.DYNAMIC_UPDATE_SLICE: update_slice,
    Op.BATCH_MATMUL: matmul,
    Op.SOFTMAX: softmax,
    Op.FULLY_CONNECTED: dense,
}


def dequantized(tensor):
    if not tensor.scales:
        return list(tensor.values)
    scaled = zip(rows(tensor.values, tensor.shape[1]), tensor.scales, strict=True)
    return [step * scale for row, scale in scaled for step in row]


def evaluate(graph, inputs):
    values = [dequantized(tensor) for tensor in graph.tensors]
    for name, tensor in graph.inputs.items():
        values[tensor.index] = inputs[name]
    for operator in graph.operators:
        result = KERNELS[operator.op](operator, *(values[x.index] for x in operator.inputs))
        assert len(result) == math.prod(operator.output.shape), operator.output.name
        values[operator.output.index] = result
    return {name: values[tensor.index] for name, tensor in graph.outputs.items()}


class Engine:
    """Drives the two graphs as LiteRT-LM does, with a greedy sampler."""

    def __init__(self):
        self.prefill = network.prefill_graph()
        self.decode = network.decode_graph()

    def mask(self, position):
        visible = position + 1
        return [0.0] * visible + [HIDDEN] * (network.CONTEXT_LENGTH - visible)

    def run(self, graph, tokens, position):
        positions = list(range(position, position + len(tokens)))
        inputs = {"tokens": tokens, "input_pos": positions, "mask": self.mask(position)}
        self.state |= evaluate(graph, self.state | inputs)

    def generate(self, prompt, limit=network.TEXT_LENGTHS[0]):
        self.state = {}
        for name, cache in self.prefill.outputs.items():
            self.state[name] = [0.0] * math.prod(cache.shape)
        *context, token = [network.START_TOKEN, *map(network.VOCABULARY.index, prompt)]
        for number, chunk in enumerate(rows(context, network.PREFILL_CHUNK)):
            padding = [0] * (network.PREFILL_CHUNK - len(chunk))
            self.run(self.prefill, chunk + padding, number * network.PREFILL_CHUNK)
        text = ""
        for position in range(len(context), len(context) + limit):
            self.run(self.decode, [token], position)
            logits = self.state["logits"]
            token = logits.index(max(logits))
            if token == network.STOP_TOKEN:
                break
            text += network.VOCABULARY[token]
        return text


class EngineWithoutMask(Engine):
    def mask(self, position):
        return [0.0] * network.CONTEXT_LENGTH


class EngineWithoutPrefill(Engine):
    def run(self, graph, tokens, position):
        if graph is self.decode:
            super().run(graph, tokens, position)


class EngineWithShiftedScales(Engine):
    def __init__(self):
        super().__init__()
        for tensor in self.decode.tensors:
            if tensor.scales:
                tensor.scales.append(tensor.scales.pop(0))


class EngineOffByOne(Engine):
    def run(self, graph, tokens, position):
        super().run(graph, tokens, position + 1)


@pytest.mark.parametrize("prompt", KNOWN)
def test_the_rule_and_the_weights_give_what_the_real_engine_gave(prompt):
    assert expected_text(prompt) == KNOWN[prompt]
    assert Engine().generate(prompt) == KNOWN[prompt]


def test_the_weights_add_every_pair_of_digits():
    engine = Engine()
    for first, second in product(range(10), repeat=2):
        assert engine.generate(f"{first}{second}", limit=1) == str((first + second) % 10)


def test_a_prompt_of_full_length_has_an_empty_answer():
    prompt = "9" * network.TEXT_LENGTHS[0]
    assert Engine().generate(prompt) == expected_text(prompt) == ""


@pytest.mark.parametrize(
    "broken", [EngineWithoutMask, EngineWithoutPrefill, EngineWithShiftedScales, EngineOffByOne]
)
def test_a_broken_engine_gives_the_wrong_text(broken):
    assert broken().generate(PROMPT) != expected_text(PROMPT)


def test_the_prompt_takes_several_prefill_chunks_and_many_decode_steps():
    assert len(PROMPT) > 2 * network.PREFILL_CHUNK
    assert len(expected_text(PROMPT)) >= 10


@pytest.mark.parametrize("prompt", ["", "7", "1 2", "x12", "1\N{SUPERSCRIPT TWO}", "1" * 44])
def test_the_rule_refuses_a_prompt_that_the_model_cannot_continue(prompt):
    with pytest.raises(ValueError, match="2 to 43 digits"):
        expected_text(prompt)


def test_it_stops_a_second_time_and_calls_the_tool():
    history = [*PROMPT, *chat.FIRST_ANSWER, "</s>", *chat.OPENING, *chat.SECOND_MESSAGE]
    assert Engine().generate(history) == chat.SECOND_ANSWER == "3583145943"
    assert Engine().generate(chat.OPENING + chat.SECOND_MESSAGE) != chat.SECOND_ANSWER
    assert Engine().generate(chat.OPENING + chat.TOOL_MESSAGE) == network.CALL
