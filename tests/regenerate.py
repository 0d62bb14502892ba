"""Writes the generated files again: `python tests/regenerate.py`."""

import re
from pathlib import Path

import yaml
from litert_bundler.findings import rules, symptoms
from litert_bundler.pins import schema

CHECKOUT = Path(__file__).parent.parent
_GENERATED = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end -->\n)", re.DOTALL)


def pages():
    """What each file should hold."""
    parts = {
        "docs/keys.md": "\n\n".join(_keys(schema.pins_schema())),
        "docs/rules.md": rules.as_markdown(),
        "docs/troubleshooting.md": symptoms.as_markdown(),
    }
    for name, part in parts.items():
        before, after = _GENERATED.split((CHECKOUT / name).read_text())
        yield CHECKOUT / name, f"{before}\n{part.strip()}\n\n{after}"
    yield CHECKOUT / schema.FILE_NAME, schema.schema_text()


def _keys(whole):
    definitions = whole["definitions"]
    described = []  # a model shares some keys with a source
    for section in (whole, *definitions.values()):
        if "properties" not in section or "title" not in section:
            continue
        yield f"## {section['title']}"
        if "description" in section:
            yield section["description"]
        for name, key in section["properties"].items():
            if key in described:
                continue
            described.append(key)
            kind = definitions[key["$ref"].rpartition("/")[2]] if "$ref" in key else key
            type_name = "mapping" if "properties" in kind else kind["title"]
            default = "required" if name in section.get("required", ()) else "optional"
            if "default" in key:
                default = f"default `{_yaml(key['default'])}`"
            yield f"### {name}"
            yield f"*{type_name}, {default}.* {key['description']}"
            yield f"    {name}: {_yaml(key['examples'][0])}"


def _yaml(value):
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=200)[1:-2]


if __name__ == "__main__":
    for path, text in list(pages()):
        path.write_text(text)
