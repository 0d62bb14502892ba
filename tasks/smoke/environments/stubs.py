"""Stand-ins for the system libraries that an Android sysroot lacks, such as libandroid.so.

Each has only what the bundle imports from it. A function that is called says so and exits.
"""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ...elf.symbols import STT_OBJECT, Symbol
from ...host.process import Completed
from ...host.toolchain.compiler import Compiler, page_size_flags

_STATUS = 86
_CALLED = re.compile(r"^stub called: (\S+)$", re.MULTILINE)
_PLAIN_NAME = re.compile(r"[\w$.]+", re.ASCII)  # any other cannot be written into C
_HARMLESS = "liblog.so"  # the engine logs to stderr as well

_PREAMBLE = f"""
long write(int, const void *, unsigned long);
void _exit(int);
#define LINE(name) "\\nstub called: " name "\\n"
#define STOP(name) (write(2, LINE(name), sizeof LINE(name) - 1), _exit({_STATUS}), 0)
"""


def build_stub(compiler: Compiler, library: str, symbols: Sequence[Symbol]) -> Path:
    lines = [_PREAMBLE]
    types = {symbol.name: symbol.type for symbol in symbols}
    for number, name in enumerate(sorted(filter(_PLAIN_NAME.fullmatch, types))):
        if types[name] == STT_OBJECT:  # nearly all of Android's are pointers to constants
            lines.append(f'const char *stub{number} __asm__("{name}") = (const char[64]){{0}};')
        else:
            result = "0" if library == _HARMLESS else f'STOP("{name}")'
            lines.append(f'long stub{number}(void) __asm__("{name}");')
            lines.append(f"long stub{number}(void) {{ return {result}; }}")
    code = "\n".join(lines)
    return compiler.kept(library, [library, code], partial(_compile, compiler, library, code))


def _compile(compiler: Compiler, library: str, code: str) -> Path:
    libc = compiler.stub("libc", ["write", "_exit"])
    source, result = compiler.root / "system.c", compiler.root / "system.so"
    source.write_text(code)
    flags = ["-shared", "-nostdlib", "-fno-builtin", "-O1", "-s", *page_size_flags(compiler.target)]
    compiler.run(*flags, f"-Wl,-soname,{library}", source, libc, "-o", result).check(
        f"Making a stub of {library}", "Install litert-bundler again with pip."
    )
    return result


def stub_called(ended: Completed) -> str | None:
    """The function that ended the run, if a stub did."""
    called = _CALLED.search(ended.stderr)
    return called[1] if called and ended.status == _STATUS else None
