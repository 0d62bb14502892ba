"""A one-layer transformer with weights that are set, not trained.

It continues a string of digits. Each new digit is the sum of the last two, modulo 10, and the text
ends when it has as many digits as one of TEXT_LENGTHS says. The start token has position 0. After
TRIGGER, it calls a tool instead.

1. A token's embedding is one-hot. It is also the value that the KV cache stores for the token.
2. The key of position p marks p, and its query asks for p - 1. So attention reads the embedding
   of the previous token from the cache. The network has no other way to see that token.
3. The hidden layer has a unit for each pair of digits, which fires when they are the current and
   the previous token. Further units fire at each last position, after TRIGGER and after the call.
4. In the output layer each pair votes for its sum, and those further units outvote it.

The answer is therefore right only if the engine gets the tokenizer, positions, mask, cache,
matrix products, scales and sampler right. The margins are wide enough for 16-bit floats.

The embedding and the output layer are int8, and the hidden layer is int4, with a scale for each
row. Scales for blocks within a row are left out: Google's 0.11 and 0.12 crash on them on the GPU.
The two matrices with 16 rows cannot be int4: from 0.15 the GPU's weight cache gets those wrong.
"""

import json
from dataclasses import dataclass
from itertools import product

from .graph import DataType, Graph, Matrix, Tensor

TRIGGER = "x"
TOOL_CALL = {"name": "add", "arguments": {"digits": "12"}}
# One token spells the whole call, as Qwen's models write it.
CALL = f"<tool_call>{json.dumps(TOOL_CALL, separators=(',', ':'))}</tool_call>"
# Published models have a piece that is a NUL, which some builds of SentencePiece refuse.
VOCABULARY = ("<unk>", "<s>", "</s>", *"0123456789", TRIGGER, CALL, "\0")
UNKNOWN_TOKEN = VOCABULARY.index("<unk>")
START_TOKEN = VOCABULARY.index("<s>")
STOP_TOKEN = VOCABULARY.index("</s>")
CONTEXT_LENGTH = 64
PREFILL_CHUNK = 8
TEXT_LENGTHS = (28, 43)  # after the first answer, and after the second

# It takes three prefill chunks, the last one partly filled, and eleven decode steps.
PROMPT = "011235831459437077"

_BASE = 10
_WIDTH = len(VOCABULARY)
_HIDDEN_UNITS = 128
_STOP_UNIT = _BASE * _BASE  # the first after the pairs of digits
_TRIGGER_UNIT = _STOP_UNIT + 1
_CALL_UNIT = _STOP_UNIT + 2
# A lead of this size before a softmax leaves about 1e-7 to each rival.
_MARGIN = 16.0
# A pair's unit gets _MATCH from each digit that matches, and gives what exceeds _THRESHOLD: 1 for
# two matches. One match stays well below it. Otherwise a mere trace of the previous token, which
# an engine with no mask still attends to, would fire the right unit and hide the fault.
_MATCH = 2.0
_THRESHOLD = 3.0
_OUTVOTE = _THRESHOLD + 2.0  # makes a unit give 2, twice a pair's vote

# The hidden layer's input is three vectors, end to end. These are their first columns.
_CURRENT = 0
_PREVIOUS = _CURRENT + _WIDTH
_QUERY = _PREVIOUS + _WIDTH
_FEATURES = _QUERY + CONTEXT_LENGTH


def expected_text(prompt: str) -> str:
    """What the model answers to a prompt, by arithmetic alone."""
    if not (prompt.isascii() and prompt.isdigit() and 2 <= len(prompt) <= TEXT_LENGTHS[-1]):
        raise ValueError(f"The model continues 2 to {TEXT_LENGTHS[-1]} digits, not {prompt!r}.")
    text = prompt
    while len(text) not in TEXT_LENGTHS:
        previous, current = int(text[-2]), int(text[-1])
        text += str((previous + current) % _BASE)
    return text.removeprefix(prompt)


def prefill_graph(embedding: DataType = DataType.INT8) -> Graph:
    """Store a chunk of the prompt in the cache."""
    graph = Graph("prefill")
    _store_in_cache(graph, PREFILL_CHUNK, embedding)
    return graph


def decode_graph(embedding: DataType = DataType.INT8) -> Graph:
    """Store one token in the cache, and score each token that could follow it."""
    graph = Graph("decode")
    step = _store_in_cache(graph, 1, embedding)

    query = _look_up(graph, graph.matrix(_queries()), step.positions)
    scores = graph.matmul(query, step.key_cache, transpose_right=True)
    attention = graph.softmax(graph.add(scores, step.mask))
    previous = graph.matmul(attention, step.value_cache)

    features = graph.concatenate([step.embeddings, previous, query])
    features = graph.reshape(features, (1, 1, _FEATURES))
    hidden_weights = graph.matrix(_hidden_weights(), DataType.INT4)
    hidden = graph.dense(features, hidden_weights, bias=-_THRESHOLD, relu=True)
    output_weights = graph.matrix(_output_weights(), DataType.INT8)
    graph.outputs["logits"] = graph.dense(hidden, output_weights, bias=0.0)
    return graph


@dataclass(frozen=True)
class _Step:
    """The tensors that attention needs. The caches already hold this step's tokens."""

    positions: Tensor
    mask: Tensor
    embeddings: Tensor
    key_cache: Tensor
    value_cache: Tensor


def _store_in_cache(graph: Graph, count: int, embedding: DataType) -> _Step:
    """Declare the inputs, under the names that the engine looks for, and cache `count` tokens."""
    tokens = graph.input("tokens", (1, count), DataType.INT32)
    positions = graph.input("input_pos", (count,), DataType.INT32)
    # Prefill does not use the mask, but the engine wants it in both signatures or in neither.
    mask = graph.input("mask", (1, 1, count, CONTEXT_LENGTH))
    # The usual names, kv_cache_k_0 and kv_cache_v_0, make the WebGPU delegate bind the caches
    # directly. That path has a race, and gives wrong text at random.
    key_cache = graph.input("k_cache_0", (1, 1, CONTEXT_LENGTH, CONTEXT_LENGTH))
    value_cache = graph.input("v_cache_0", (1, 1, CONTEXT_LENGTH, _WIDTH))

    embeddings = _look_up(
        graph, graph.matrix(_embeddings(), embedding), graph.reshape(tokens, (count,))
    )
    keys = _look_up(graph, graph.matrix(_keys()), positions)

    first_position = positions if count == 1 else graph.first(positions)
    zero = graph.integers([0])
    start = graph.concatenate([zero, zero, first_position, zero])
    key_cache = graph.update_slice(key_cache, keys, start)
    value_cache = graph.update_slice(value_cache, embeddings, start)
    graph.outputs["k_cache_0"] = key_cache
    graph.outputs["v_cache_0"] = value_cache
    return _Step(positions, mask, embeddings, key_cache, value_cache)


def _look_up(graph: Graph, table: Tensor, ids: Tensor) -> Tensor:
    """The table's row for each id, shaped as a batch of one with one attention head."""
    rows = graph.gather(table, ids)
    return graph.reshape(rows, (1, 1, *rows.shape))


def _embeddings() -> Matrix:
    table = _filled(_WIDTH, _WIDTH, 0.0)
    for token in range(_WIDTH):
        table[token][token] = 1.0
    return table


def _keys() -> Matrix:
    """Row p is highest in column p.

    Every entry is negative, so an empty slot of the cache, which scores 0, wins unless the
    engine masks it.
    """
    table = _filled(CONTEXT_LENGTH, CONTEXT_LENGTH, -2.0)
    for position in range(CONTEXT_LENGTH):
        table[position][position] = -1.0
    return table


def _queries() -> Matrix:
    """Row p picks column p - 1 of each key, where the previous position's key leads by _MARGIN."""
    table = _filled(CONTEXT_LENGTH, CONTEXT_LENGTH, 0.0)
    for position in range(1, CONTEXT_LENGTH):
        table[position][position - 1] = _MARGIN
    return table


def _hidden_weights() -> Matrix:
    weights = _filled(_HIDDEN_UNITS, _FEATURES, 0.0)
    for current, previous in product(range(_BASE), repeat=2):
        unit = weights[_pair_unit(current, previous)]
        unit[_CURRENT + _token(current)] = _MATCH
        unit[_PREVIOUS + _token(previous)] = _MATCH
    for length in TEXT_LENGTHS:  # The query tells the position.
        weights[_STOP_UNIT][_QUERY + length - 1] = _OUTVOTE / _MARGIN
    weights[_TRIGGER_UNIT][_CURRENT + VOCABULARY.index(TRIGGER)] = _OUTVOTE
    weights[_CALL_UNIT][_CURRENT + VOCABULARY.index(CALL)] = _OUTVOTE
    return weights


def _output_weights() -> Matrix:
    weights = _filled(_WIDTH, _HIDDEN_UNITS, 0.0)
    for current, previous in product(range(_BASE), repeat=2):
        following = (current + previous) % _BASE
        weights[_token(following)][_pair_unit(current, previous)] = _MARGIN
    weights[STOP_TOKEN][_STOP_UNIT] = _MARGIN
    weights[VOCABULARY.index(CALL)][_TRIGGER_UNIT] = _MARGIN
    weights[STOP_TOKEN][_CALL_UNIT] = _MARGIN
    return weights


def _token(digit: int) -> int:
    return VOCABULARY.index(str(digit))


def _pair_unit(current: int, previous: int) -> int:
    return current * _BASE + previous


def _filled(rows: int, columns: int, value: float) -> Matrix:
    return [[value] * columns for _ in range(rows)]
