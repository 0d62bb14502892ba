"""Prototypes are compared as the real clang parses them."""

from pathlib import Path

import pytest
from litert_bundler.interface.c_types import TypeComparison
from litert_bundler.interface.headers import read_headers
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
    "function": ("void @(int (*f)(long));", "typedef int @_t(long); void @(@_t *f);"),
    "factory": ("int (*@(void))(long);", "typedef int (*@_t)(long); @_t @(void);"),
    "status": ("void @(int);", "int32_t @(int);"),
    "fatal": ("void @(char *);", "__attribute__((noreturn)) void @(char *_Nonnull);"),
    "vector": ("typedef float @_t __attribute__((vector_size(16))); void @(@_t);",) * 2,
    "pointer": (
        "typedef struct {int a;} *@_t; void @(@_t);",
        "struct @ {int b;}; void @(struct @ *);",
    ),
    "wide": ("void @(long long);", "void @(int64_t);"),
    "handler": ("void @(int);", "void (*@(int))(long);"),
    "truth": ("enum @ {@A = (bool)1}; void @(enum @);",) * 2,
    "added": ("enum @ {@A}; void @(enum @);", "enum @ {@A, @B}; void @(enum @);"),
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
    "grown": ("enum @ {@A}; void @(enum @);", "enum @ {@A, @B = 1L << 32}; void @(enum @);"),
    "outgrown": (
        "enum __attribute__((packed)) @ {@A = 255} @(void);",
        "enum __attribute__((packed)) @ {@A = 255, @B} @(void);",
    ),
    "room": ("void @(int);", "struct @ {long a[4];} @(int);"),
    "silent": ("int @(int);", "void @(int);"),
    "reply": ("void @(void (*)(int));", "void @(int (*)(int));"),
    "rows": ("void @(int (*)[2]);", "void @(int *(*)[2]);"),
    "behind": (
        "typedef struct {int a;} *@_t; @_t @(void);",
        "typedef struct {long a;} *@_t; @_t @(void);",
    ),
    "returned": ("void (*@(int))(long);", "int (*@(int))(long);"),
    "namesake": (
        "struct @_t {int a;}; typedef struct {int b;} @_t; void @(@_t *);",
        "struct @_t {int a;}; typedef struct {long b;} @_t; void @(@_t *);",
    ),
    "sized": ("enum @ : char; void @(enum @ *);", "enum @ : long; void @(enum @ *);"),
    "buffer": (
        "typedef struct {int a;} @_t[1]; void @(@_t);",
        "typedef struct {long a;} @_t[1]; void @(@_t);",
    ),
    "spaced": (
        "typedef int @_t; struct @ {@_t a;} @(void);",
        "typedef int @_t __attribute__((aligned(16))); struct @ {@_t a;} @(void);",
    ),
    "handle": ("struct @A *@(void);", "struct @B *@(void);"),
    "hidden": ("struct @ {int a;}; void @(struct @ *);", "struct @; void @(struct @ *);"),
    "hook": ("typedef void (*@_t)(int); @_t @(void);", "typedef void (*@_t)(long); @_t @(void);"),
}
LIBC = "#include <stdbool.h>\n#include <stdint.h>\n#include <stdio.h>\n#include <time.h>\n"


def read(folder: Path, texts: dict[str, str], target: str = "android-arm64"):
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
        assert headers.unread == {}
        assert headers.functions.keys() == cases.keys()
        assert str(tmp_path) not in repr(headers)
        sides.append(headers)
    old, new = sides
    compare = TypeComparison(old, new).of_function
    breaks = {name: compare(old.functions[name], new.functions[name]) for name in cases}
    assert {name for name in cases if breaks[name] is not None} == BROKEN.keys()
    assert breaks["nested"].culprit == "union nested.0"
    assert breaks["forward"].culprit == "struct forward"
    assert breaks["widened"].culprit == "widened_t"
    assert breaks["hook"].culprit == "hook_t"
    assert breaks["grown"].culprit == "enum grown"


@pytest.mark.parametrize("name", ["a.h", "z.h"])
def test_a_definition_wins_over_a_forward_declaration_in_any_header(tmp_path, name):
    texts = {"m.h": "struct C; int f(const struct C *);", name: "struct C { int a; };"}
    assert read(tmp_path, texts).tags == {"struct C": ["a: int"]}


def test_headers_find_each_other_and_a_bad_one_is_named(tmp_path: Path) -> None:
    texts = {
        "include/c/engine.h": '#include "c/types.h"\n#include <c/part.h>\nDECLARE(run);',
        "include/c/types.h": "typedef int Id;\n#define DECLARE(name) Id name(void)\n",
        "include/c/part.h": "Id part(void); static inline int helper(void) { return 1; }",
        "include/cxx.h": "#include <vector>\n",
    }
    headers = read(tmp_path, texts)
    assert headers.prototypes == {
        "include/c/engine.h": {"run": "Id (void)"},
        "include/c/part.h": {"part": "Id (void)"},
    }
    assert headers.unread == {"include/cxx.h": "cannot be parsed as C: 'vector' file not found"}


def test_a_type_with_two_definitions_is_listed(tmp_path):
    texts = {"a.h": "struct C { int a; };", "b.h": "struct C { long a; }; int f(struct C *);"}
    assert list(read(tmp_path, texts).unread) == ["struct C"]
