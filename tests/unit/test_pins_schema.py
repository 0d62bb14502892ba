import re

import jsonschema
import pytest
import yaml
from litert_bundler.pins.document import Document, Value
from litert_bundler.pins.parse import parse_pins
from litert_bundler.pins.schema import pins_schema
from workspace import CHECKOUT

SCHEMA = pins_schema()
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
SECTIONS = {"top": SCHEMA} | {
    name: each for name, each in SCHEMA["definitions"].items() if "properties" in each
}
# Each kind of mapping, with an anchor that has the name of its section in the schema.
EVERY_SECTION = """&top
version: 1.0
upstream: &upstream {repository: a, derived: {b: &derived {file: c, pattern: (d)}}}
models: &model {path: a, prompt: b}
package: &package {aar: yes}
targets:
  android-arm64: &target
    sources: &source {path: libLiteRtLm.so}
    patch: {libLiteRtLm.so: &patch {add_needed: liblog.so}}
    require: &require {files: a}
    waive: [&waiver {rule: soname, reason: a}]
  linux-x64: *target
builds:
  a: &build {output: liba.so, cc: &cc {sources: a.c, target_flags: {linux-arm64: -g}}}
  b: {output: libb.so, command: &command {run: [b]}}
  c:
    output: libc.so
    bazel: &bazel {source: &tree {path: c.tar}, label: //c, overlay: {d: &download {path: d}}}
"""


def test_it_is_a_valid_schema():
    jsonschema.Draft7Validator.check_schema(SCHEMA)


def test_the_parser_and_the_schema_have_the_same_keys(monkeypatch):
    accepted = {}
    fields = Value.fields

    def recording(self, required=(), optional=()):
        anchor = re.match(r"&(\w+)", EVERY_SECTION[self.node.start_mark.index :])
        if anchor and not self.empty:
            accepted.setdefault(anchor[1], set()).update(required, optional)
        return fields(self, required, optional)

    monkeypatch.setattr(Value, "fields", recording)
    parse_pins(Document("pins.yaml", EVERY_SECTION), allow_unpinned=True)
    assert accepted == {name: set(each["properties"]) for name, each in SECTIONS.items()}


@pytest.mark.parametrize("section", SECTIONS)
def test_a_mistyped_key_is_rejected(section):
    assert VALIDATOR.is_valid(yaml.safe_load(EVERY_SECTION))
    mistyped = re.sub(rf"&{section}( {{|\n *)", r"\g<0>typo: 1\1", EVERY_SECTION)
    mistyped = mistyped.replace("typo: 1 {", "typo: 1, ")
    assert not VALIDATOR.is_valid(yaml.safe_load(mistyped))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("linux-x64", "linux-x65"), ("soname", "sonames"), ("yes", "ture"), ("linux-arm64", "arm")],
)
def test_a_mistyped_name_is_rejected(right, wrong):
    assert not VALIDATOR.is_valid(yaml.safe_load(EVERY_SECTION.replace(right, wrong)))


def test_each_keys_example_is_valid():
    for section in SECTIONS.values():
        for key in section["properties"].values():
            VALIDATOR.evolve(schema=key).validate(key["examples"][0])


def test_every_pins_file_of_the_repository_is_accepted():
    found = [
        path
        for pattern in ("pins.yaml", "examples/*/pins.yaml", "tests/**/pins.yaml")
        for path in CHECKOUT.glob(pattern)
    ]
    assert len(found) >= 6
    for path in found:
        VALIDATOR.validate(yaml.safe_load(path.read_text()))


def test_every_part_of_a_pins_file_in_the_manual_is_accepted():
    manual = "".join(path.read_text() for path in CHECKOUT.glob("docs/*.md"))
    blocks = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    assert len(blocks) >= 10
    for block in blocks:
        # The indentation shows where the block belongs.
        above = {0: "", 2: "builds:\n", 4: "targets:\n  linux-x86_64:\n"}
        part = yaml.safe_load(above[len(block) - len(block.lstrip())] + block)
        VALIDATOR.validate({"version": "1", "targets": {}} | part)
