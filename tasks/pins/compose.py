"""Turns YAML text into nodes, within limits, and explains the mistakes that people often make."""

import re
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass

import yaml

from ..errors import BundlerError

MAX_DEPTH = 32
MAX_VALUES = 50_000

_CORRECT_IT = "Correct the YAML there."
_SPECIAL_SPACE = re.compile(r"[\xa0\u2000-\u200b\u3000]")
_UNCLOSED = re.compile(r"while (parsing a flow|scanning a (quoted scalar|simple key))")


def compose(file: str, text: str) -> yaml.Node:
    """The root node of `text`. Errors name `file` and a line."""
    try:
        node = _LimitedComposer(text).get_single_node()
    except yaml.MarkedYAMLError as error:
        raise _explain(error, file, text) from None
    except yaml.reader.ReaderError as error:
        raise BundlerError(
            f"{file}:{_line_at(text, error.position)}: character {error.character:#x}.",
            "Remove it: YAML does not allow it.",
        ) from None
    except (ValueError, OverflowError):
        # PyYAML raises these, with no position, for an escape such as "\UFFFFFFFF".
        line = _line_at(text, max(text.find("\\U"), 0))
        raise BundlerError(f"{file}:{line}: an impossible escape.", _CORRECT_IT) from None
    if node is None:
        raise BundlerError(
            f"{file}:1: the file is empty.", "Remove it, and run `litert-bundler init`."
        )
    return node


def _explain(error: yaml.MarkedYAMLError, file: str, text: str) -> BundlerError:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    problem = ", ".join(part for part in (error.context, error.problem) if part)
    position = error.problem_mark.index if error.problem_mark else len(text)
    character = text[position : position + 1]
    if character == "\t":
        return BundlerError(
            f"{file}:{line}: a tab, which YAML does not allow there.", "Use spaces."
        )
    if character == "`":
        return BundlerError(f"{file}:{line}: {problem}.", "Remove the Markdown fence.")
    if space := _special_space_at_fault(text):
        return BundlerError(
            f"{file}:{space}: a no-break or other special space.", "Use plain spaces."
        )
    if error.context_mark and _UNCLOSED.match(error.context or ""):
        start = error.context_mark.line + 1
        if start != line:  # The parser notices only later.
            return BundlerError(f"{file}:{start}: {problem} on line {line}.", _CORRECT_IT)
    return BundlerError(f"{file}:{line}: {problem}.", _CORRECT_IT)


def _special_space_at_fault(text: str) -> int | None:
    """The last line that must lose its special spaces for the text to be YAML.

    Such a space is valid in a value or a comment, so one that is merely there proves nothing.
    """
    lines = text.split("\n")
    suspects = [at for at, line in enumerate(lines) if _SPECIAL_SPACE.search(line)]

    def is_yaml_without(count: int) -> bool:
        """With plain spaces in the first `count` suspects."""
        end = suspects[count - 1] + 1
        fixed = [_SPECIAL_SPACE.sub(" ", line) for line in lines[:end]] + lines[end:]
        with suppress(yaml.YAMLError, ValueError, OverflowError):
            _LimitedComposer("\n".join(fixed)).get_single_node()
            return True
        return False

    at = bisect_left(range(1, len(suspects) + 1), True, key=is_yaml_without)
    return suspects[at] + 1 if at < len(suspects) else None


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


@dataclass(frozen=True)
class _Extent:
    """What lies below a node, with every alias written out."""

    values: int
    levels: int


# An alias to a node that is not finished points into that node, so it would nest without end.
_ENDLESS = _Extent(values=0, levels=MAX_DEPTH)


class _LimitedComposer(yaml.SafeLoader):
    """Stops at a limit on nesting and on size, both counted as if every alias were written out."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.depth = 0  # of the node that is being composed
        self.deepest = 0  # the greatest depth reached inside that node
        self.count = 0  # of the values so far
        self.extents: dict[int, _Extent] = {}  # by the id() of each finished node

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        count_before, deepest_before = self.count, self.deepest
        self.depth += 1
        self.count += 1
        self.deepest = self.depth
        is_alias = isinstance(event, yaml.AliasEvent) and event.anchor in self.anchors
        if is_alias:
            extent = self.extents.get(id(self.anchors[event.anchor]), _ENDLESS)
            self.count += extent.values
            self.deepest += extent.levels
        if self.deepest > MAX_DEPTH or self.count > MAX_VALUES:
            problem = (
                f"nested deeper than {MAX_DEPTH} levels, "
                f"or expands to more than {MAX_VALUES} values"
            )
            raise yaml.composer.ComposerError(None, None, problem, event.start_mark)
        node = super().compose_node(parent, index)
        if not is_alias:
            self.extents[id(node)] = _Extent(self.count - count_before, self.deepest - self.depth)
        self.depth -= 1
        self.deepest = max(self.deepest, deepest_before)
        return node
