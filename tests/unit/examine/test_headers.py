"""Prototypes are compared as the real clang parses them."""

from pathlib import Path

import pytest
from litert_bundler.examine.diff.c_types import find_break
from litert_bundler.examine.diff.headers import Headers, read_headers
from litert_bundler.targets import TARGETS

# Each case has one function, which is named after it. `@` stands for that name.
SAME = {
    "renamed": ("int @(int a);", "/** Doc. */ int @(int b /* why */);"),
    "empty": ("int @();", "int @(void);"),
    "alias": ("int @(unsigned a);", "typedef uint32_t @_t; int @(@_t a);"),
    "constant": ("int @(char *a);", "int @(const char *const a);"),
    "array": ("int @(int *a);", "int @(int a[]);"),
    "callback": ("void @(void (*f)(int));", "typedef void (*@_t)(int); void @(@_t f);"),
    "field": ("struct @ {int a;}; void @(struct @);", "typedef struct {int b;} @_t; void @(@_t);"),
    "grown": ("enum @ {@A}; void @(enum @);", "enum @ {@A, @B}; void @(enum @);"),
    "cycle": ("struct @ {struct @ *a;}; void @(struct @ *);",) * 2,
    "defined": ("struct @; void @(struct @ *);", "struct @ {int a;}; void @(struct @ *);"),
    "unnamed": ("struct @ {union {int a;}; enum {@A} e[2];}; bool @(struct @, FILE *);",) * 2,
}
BROKEN = {
    "argument": ("int @(int);", "int @(int, int *);"),
    "first": ("int @();", "int @(int *);"),
    "result": ("int @(void);", "size_t @(void);"),
    "variadic": ("int @(int);", "int @(int, ...);"),
    "widened": ("typedef int @_t; void @(@_t *);", "typedef long @_t; void @(@_t *);"),
    "value": ("struct @ {int a;}; void @(struct @);", "struct @ {int a, b;}; void @(struct @);"),
    "forward": (
        "typedef struct @ @_t; void @(@_t *); struct @ {int a;};",
        "typedef struct @ @_t; void @(@_t *); struct @ {long a;};",
    ),
    "swapped": ("struct @ {int a, b;} @(void);", "struct @ {int b, a;} @(void);"),
    "bits": ("struct @ {int a:1;} @(void);", "struct @ {int a:2;} @(void);"),
    "length": ("struct @ {int a[1];} @(void);", "struct @ {int a[2];} @(void);"),
    "nested": ("struct @ {union {int a;};} @(void);", "struct @ {union {long a;};} @(void);"),
    "tight": ("struct @ {int a;} @(void);", "struct __attribute__((packed)) @ {int a;} @(void);"),
    "renumbered": ("enum @ {@A, @B} @(void);", "enum @ {@C, @A, @B} @(void);"),
    "handle": ("struct @A *@(void);", "struct @B *@(void);"),
    "hidden": ("struct @ {int a;}; void @(struct @ *);", "struct @; void @(struct @ *);"),
    "hook": ("typedef void (*@_t)(int); @_t @(void);", "typedef void (*@_t)(long); @_t @(void);"),
}
LIBC = "#include <stdbool.h>\n#include <stdint.h>\n#include <stdio.h>\n#include <time.h>\n"


def read(folder: Path, texts: dict[str, str], target: str = "android-arm64") -> Headers:
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return read_headers(folder, list(texts), TARGETS[target])


@pytest.mark.parametrize("target", ["android-arm64", "linux-x86_64"])
def test_only_a_change_of_abi_is_a_difference(tmp_path: Path, target: str) -> None:
    cases = SAME | BROKEN
    sides = []
    for side in (0, 1):
        text = "\n".join(texts[side].replace("@", name) for name, texts in cases.items())
        headers = read(tmp_path / str(side), {"api.h": LIBC + text}, target)
        assert headers.unparsed == {}
        assert headers.prototypes.keys() == cases.keys()
        sides.append(headers.prototypes)
    old, new = sides
    breaks = {name: find_break(old[name].type, new[name].type) for name in cases}
    assert {name for name in cases if breaks[name] is not None} == BROKEN.keys()
    assert breaks["nested"].culprit == "struct nested"


def test_headers_find_each_other_and_a_bad_one_is_named(tmp_path: Path) -> None:
    texts = {
        "include/c/engine.h": '#include "c/types.h"\n#include <c/part.h>\nDECLARE(run);',
        "include/c/types.h": "typedef int Id;\n#define DECLARE(name) Id name(void)\n",
        "include/c/part.h": "Id part(void); static inline int helper(void) { return 1; }",
        "include/cxx.h": "#include <vector>\n",
    }
    headers = read(tmp_path, texts)
    found = {name: prototype.header for name, prototype in headers.prototypes.items()}
    assert found == {"run": "include/c/engine.h", "part": "include/c/part.h"}
    assert headers.unparsed == {"include/cxx.h": "'vector' file not found"}
