"""The layout of the tiny model's file, read back with no help from the code that wrote it."""

import os
import struct
import subprocess
import sys
from typing import NamedTuple

import pytest
from litert_bundler.smoke.model import chat, network, write_model

METADATA, TOKENIZER, TFLITE = 5, 4, 3
INT4 = 17


class Table(NamedTuple):
    """A FlatBuffers table at an offset in the file."""

    data: bytes
    at: int

    def read(self, code, at):
        return struct.unpack_from("<" + code, self.data, at)[0]

    def follow(self, at):
        return at + self.read("I", at)

    def field(self, slot):
        vtable = self.at - self.read("i", self.at)
        return self.at + self.read("H", vtable + 4 + 2 * slot)

    def scalar(self, slot, code):
        return self.read(code, self.field(slot))

    def table(self, slot):
        return Table(self.data, self.follow(self.field(slot)))

    def vector(self, slot):
        """The offset of the first element, and the number of elements."""
        at = self.follow(self.field(slot))
        return at + 4, self.read("I", at)

    def text(self, slot):
        start, length = self.vector(slot)
        return self.data[start : start + length].decode()

    def tables(self, slot):
        start, count = self.vector(slot)
        return [Table(self.data, self.follow(start + 4 * index)) for index in range(count)]


def root(data, at):
    return Table(data, at + struct.unpack_from("<I", data, at)[0])


@pytest.fixture
def model(tmp_path):
    write_model(tmp_path / "tiny.litertlm")
    return (tmp_path / "tiny.litertlm").read_bytes()


def entries(model):
    return root(model, 32).table(1).tables(0)


def section(model, wanted):
    (entry,) = [entry for entry in entries(model) if entry.scalar(3, "B") == wanted]
    return model[entry.scalar(1, "Q") : entry.scalar(2, "Q")]


def test_sections_follow_the_header_on_16_kb_pages(model):
    assert model[:24] == b"LITERTLM" + struct.pack("<4I", 1, 5, 0, 0)
    (end,) = struct.unpack_from("<Q", model, 24)
    assert [entry.scalar(3, "B") for entry in entries(model[:end])] == [METADATA, TOKENIZER, TFLITE]
    for entry in entries(model):
        begin = entry.scalar(1, "Q")
        assert begin % 16384 == 0
        assert end <= begin < entry.scalar(2, "Q")
        end = entry.scalar(2, "Q")
    assert end == len(model)
    (item,) = entries(model)[-1].tables(0)
    assert (item.text(0), item.table(2).text(0)) == ("model_type", "tf_lite_prefill_decode")


def test_the_metadata_gives_the_start_token_the_stop_token_the_context_and_the_template(model):
    metadata = section(model, METADATA)
    assert metadata.startswith(bytes.fromhex("0a040a020801 12040a020802 2840"))
    assert metadata.endswith(chat.TEMPLATE.encode())


def test_the_tokenizer_starts_with_the_special_pieces_and_adds_no_prefix(model):
    tokenizer = section(model, TOKENIZER)
    assert tokenizer.startswith(b"\x0a\x0e\x0a\x05<unk>\x15\0\0\0\0\x18\x02\x0a\x0c\x0a\x03<s>")
    assert tokenizer.endswith(b"\x0a\x08identity\x18\x00")


def test_the_signatures_avoid_the_cache_names_that_race_on_the_gpu(model):
    graphs = section(model, TFLITE)
    assert graphs[4:8] == b"TFL3"
    found = {}
    for signature in root(graphs, 0).tables(7):
        inputs = [entry.text(0) for entry in signature.tables(0)]
        outputs = [entry.text(0) for entry in signature.tables(1)]
        found[signature.text(2)] = (inputs, outputs)
    caches = ["k_cache_0", "v_cache_0"]
    inputs = ["tokens", "input_pos", "mask", *caches]
    assert found == {"prefill": (inputs, caches), "decode": (inputs, [*caches, "logits"])}


def unpack(data_type, data):
    if data_type == INT4:
        return tuple(nibble for byte in data for nibble in (byte & 15, byte >> 4))
    code = {0: "f", 2: "i", 9: "b"}[data_type]
    return tuple(value for (value,) in struct.iter_unpack(f"<{code}", data))


def test_the_file_holds_every_constant_aligned_to_16_bytes(model):
    graphs = section(model, TFLITE)
    buffers = root(graphs, 0).tables(4)
    subgraphs = root(graphs, 0).tables(2)
    checked = set()
    originals = [network.prefill_graph(), network.decode_graph()]
    for graph, subgraph in zip(originals, subgraphs, strict=True):
        for tensor, stored in zip(graph.tensors, subgraph.tables(0), strict=True):
            index = stored.scalar(2, "I")
            checked.add(index)
            assert (index != 0) == bool(tensor.values)
            if tensor.values:
                start, size = buffers[index].vector(0)
                values = unpack(stored.scalar(1, "B"), graphs[start : start + size])
                assert start % 16 == 0
                assert values == tuple(tensor.values)
    assert len(checked) == len(buffers)


def test_another_process_writes_the_same_bytes(model, tmp_path):
    script = (
        "import pathlib, sys; from litert_bundler.smoke.model import write_model;"
        "write_model(pathlib.Path(sys.argv[1]))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    subprocess.run([sys.executable, "-c", script, tmp_path / "again"], env=environment, check=True)
    assert (tmp_path / "again").read_bytes() == model
