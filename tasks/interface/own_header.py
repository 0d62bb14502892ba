"""include/litert_lm.h: a C header for one runtime, written from the bindings in its wheel."""

import graphlib
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..host import files
from .baseline import Declarations
from .bindings import STANDARD_TYPEDEFS
from .c_types import declaration, definition, members_of, names_in

OWN_HEADER = "include/litert_lm.h"

_OPENING = """\
/* The C API of this bundle's LiteRT-LM runtime, as litert-bundler wrote it down.
 *
 * It comes from the Python bindings in the runtime's wheel, which say less than upstream's headers:
 * - Every handle is a void *, and no parameter has a name.
 * - A function takes or returns an enum as an int.
 * - A function for which the bindings state no result is declared void.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef LITERT_LM_H
#define LITERT_LM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif"""
_CLOSING = """\
#ifdef __cplusplus
}
#endif

#endif /* LITERT_LM_H */"""
_WIDTH = 100


def is_own_header(path: Path, exported: Sequence[str]) -> bool:
    """A copy that was edited, or written for another runtime, is the user's header."""
    text, _, last_line = files.start_of(path).rpartition("\n\n")
    return last_line == _last_line(text, exported)


def _last_line(text: str, exported: Sequence[str]) -> str:
    digest = files.fingerprint(text, exported)[:16]
    return f"/* Digest of this header and of the runtime's exports: {digest} */\n"


def header_text(declared: Declarations, exported: Sequence[str]) -> str:
    functions = [
        declaration(prototype, name) + ";" for name, prototype in sorted(declared.functions.items())
    ]
    blocks = [_OPENING, *_types(declared), "\n".join(functions), _CLOSING]
    if undeclared := sorted(set(exported) - declared.functions.keys()):
        names = textwrap.fill(
            " ".join(undeclared), _WIDTH, initial_indent=" *   ", subsequent_indent=" *   "
        )
        blocks.append(
            f"/* The runtime also exports these functions, whose prototypes are not known:\n"
            f"{names}\n */"
        )
    text = "\n\n".join(blocks)
    return f"{text}\n\n{_last_line(text, exported)}"


def _types(declared: Declarations) -> Iterator[str]:
    """Each after those that it uses."""
    definitions = {name: [text] for name, text in declared.typedefs.items()} | declared.tags
    uses = {
        name: [word for text in texts for word in names_in(text) if word in definitions]
        for name, texts in definitions.items()
    }
    for name in graphlib.TopologicalSorter(uses).static_order():
        members = members_of(name, declared).items()
        if name.startswith("enum "):
            body = ",\n".join(f"  {member} = {value}" for member, value in members)
            yield f"typedef {name} {{\n{body}\n}} {name.removeprefix('enum ')};"
        elif name.startswith("struct "):
            body = "".join(f"  {declaration(text, member)};\n" for member, text in members)
            yield f"{name} {{\n{body}}};"
        elif name not in STANDARD_TYPEDEFS:
            yield f"{definition(name, declared)};"
