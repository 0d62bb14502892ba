"""Changes values in pins.yaml in place, so that comments, order, quoting and line ends survive."""

from dataclasses import replace
from typing import NamedTuple

import yaml

from .document import Document, Value


class _Span(NamedTuple):
    """A part of the document's text. An empty span is a place to insert at."""

    start: int
    end: int


class Editor:
    """Collects changes, and makes them all at once, so that positions in the text stay valid."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._new_text: dict[_Span, list[str]] = {}

    def set(self, mapping: Value, key: str, text: str, *, add: bool = True) -> None:
        """Give `key` this value. If the key is absent, add it, or with `add` off leave it out."""
        values = {name.text(): value for name, value in mapping.pairs()}
        if key not in values:
            if add:
                self._insert(mapping, key, text)
        elif values[key].empty:
            self._fill(values[key], text)
        else:
            self._change(values[key], key, text)

    def remove(self, mapping: Value, key: str, neutral: str) -> None:
        """Remove the line of `key`. Where it shares a line with others, it gets `neutral`."""
        text = self._document.text
        for name, value in mapping.pairs():
            if name.text() != key:
                continue
            if getattr(mapping.node, "flow_style", False):
                self.set(mapping, key, neutral)
                return
            start = _span_of(name).start - name.node.start_mark.column
            line_end = _line_end(text)
            end = text.find(line_end, _span_of(value).end)
            end = len(text) if end < 0 else end + len(line_end)
            self._replace(_Span(start, end), "", value)

    def result(self) -> Document:
        text = self._document.text
        for span, pieces in sorted(self._new_text.items(), reverse=True):
            text = text[: span.start] + "".join(pieces) + text[span.end :]
        return replace(self._document, text=text)

    def _fill(self, value: Value, text: str) -> None:
        """Write into a value that is null, a pair of quotes, or nothing at all."""
        span = _span_of(value)
        if span.start == span.end:
            text = " " + text  # It directly follows the colon.
        elif getattr(value.node, "style", None) in ("'", '"'):
            closing_quote = span.end - 1
            span = _Span(closing_quote, closing_quote)
        self._replace(span, text, value)

    def _change(self, value: Value, key: str, text: str) -> None:
        old = value.text()
        bare = _without_prefix(old, key)
        if _normalized(bare) == _normalized(text):
            return
        # Search from the right, to get past any anchor, tag or quote.
        position = self._document.text.rfind(old, *_span_of(value))
        if position < 0:
            raise value.error(
                f"{key} is written in a way that a bump cannot edit.",
                "Write it plainly, on one line.",
            )
        end = position + len(old)
        self._replace(_Span(end - len(bare), end), text, value)

    def _replace(self, span: _Span, text: str, value: Value) -> None:
        if self._new_text.setdefault(span, [text]) != [text]:
            raise value.error(
                f"this {value.name} is shared through an anchor, "
                "and its users now need different values.",
                "Replace each alias with its own copy of the value.",
            )

    def _insert(self, mapping: Value, key: str, text: str) -> None:
        """Add an entry after the mapping's last simple value. If it has none, add it first."""
        document = self._document.text
        first_key, _ = mapping.node.value[0]
        line_end = _line_end(document)
        new_line = line_end + " " * first_key.start_mark.column
        in_braces = getattr(mapping.node, "flow_style", False)
        separator = ", " if in_braces else new_line

        position = _end_of_last_simple_value(mapping.node)
        if position is None:
            position = first_key.start_mark.index
            entry = f"{key}: {text}{separator}"
        else:
            entry = f"{separator}{key}: {text}"
            if not in_braces:  # Leave a comment on the line that it belongs to.
                end_of_line = document.find(line_end[0], position)
                position = len(document) if end_of_line < 0 else end_of_line
        entries = self._new_text.setdefault(_Span(position, position), [])
        if entry not in entries:  # An alias can bring the same mapping here twice.
            entries.append(entry)


def _span_of(value: Value) -> _Span:
    return _Span(value.node.start_mark.index, value.node.end_mark.index)


def _end_of_last_simple_value(mapping: yaml.Node) -> int | None:
    """A simple value is a scalar that is not empty, not a `|` or `>` block, and not an alias."""
    end = None
    for key, value in mapping.value:
        if not isinstance(value, yaml.ScalarNode) or not value.value or value.style in ("|", ">"):
            continue
        # An alias has the position of its anchor, which lies before the key.
        if key.end_mark.index < value.start_mark.index:
            end = value.end_mark.index
    return end


def _line_end(text: str) -> str:
    for candidate in ("\r\n", "\r"):
        if candidate in text:
            return candidate
    return "\n"


def _without_prefix(text: str, key: str) -> str:
    """The value without a leading `v` or `sha256:`, which an edit leaves as the user wrote it."""
    if key == "version":
        return text.lstrip("vV")
    _, _, bare = text.rpartition(":")
    return bare.lstrip()


def _normalized(text: str) -> str:
    """A digest may be in upper case, and a size may group its digits."""
    return text.lower().replace("_", "")
