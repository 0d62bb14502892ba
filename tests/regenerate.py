"""Writes the generated parts of the manual again: `python tests/regenerate.py`."""

import re
from pathlib import Path

from litert_bundler.findings import rules, symptoms

CHECKOUT = Path(__file__).parent.parent
_GENERATED = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end -->\n)", re.DOTALL)


def pages():
    """What each page should hold."""
    parts = {
        "docs/rules.md": rules.as_markdown(),
        "docs/troubleshooting.md": symptoms.as_markdown(),
    }
    for name, part in parts.items():
        before, after = _GENERATED.split((CHECKOUT / name).read_text())
        yield CHECKOUT / name, f"{before}\n{part.strip()}\n\n{after}"


if __name__ == "__main__":
    for path, text in list(pages()):
        path.write_text(text)
