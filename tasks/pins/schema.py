"""The JSON Schema of pins.yaml, for editors. The parser does not use it."""

import json
from typing import Any

import yaml

from ..host import files
from ..targets import TARGETS, feature_names
from .parse import WAIVABLE_RULES

FILE_NAME = "pins.schema.json"


def pins_schema() -> dict[str, Any]:
    schema: dict[str, Any] = yaml.safe_load((files.DATA / "pins.schema.yaml").read_bytes())
    features = {name for target in TARGETS.values() for name in feature_names(target)}
    spellings = [name for target in TARGETS.values() for name in (target.name, *target.aliases)]
    schema["definitions"] |= {
        "rule": {"title": "rule id", "enum": WAIVABLE_RULES},
        "cpu_feature": {"enum": sorted(features)},
        "target_name": {"enum": spellings},
    }
    return schema


def schema_text() -> str:
    return json.dumps(pins_schema(), indent=2) + "\n"
