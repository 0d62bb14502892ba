"""Builds real ELF files for any target, with the embedded clang and lld or the host's GNU ld."""

import functools
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from litert_bundler.host.toolchain.programs import zig_folder
from litert_bundler.targets import TARGETS

ZIG = zig_folder() / "zig"
ANDROID = "android-arm64"
LINUX = "linux-x86_64"
HOST = next((name for name, target in TARGETS.items() if target.runs_here), None)
needs_linux = pytest.mark.skipif(not HOST, reason="needs glibc's loader")

SAMPLER = "libLiteRtTopKOpenClSampler.so"
RUNTIME_CODE = """
int litert_lm_engine_create(void) { return 1; }
int LiteRtCreateEnvironment(void) { return 42; }
const int kLiteRtRuntimeBuiltin = 7;
const char *const names[] = {"libLiteRtTopKOpenClSampler.so", "LiteRtTopKOpenClSampler_Create",
                             "LiteRtTopKOpenClSampler_Destroy"};
"""
BUILT_IN_CODE = RUNTIME_CODE + "int LiteRtTopKOpenClSampler_Create(void) { return 0; }"
# As from 0.19: the name of the sampler's class is there, and none of its symbols.
HIDDEN_CODE = RUNTIME_CODE + 'const char *type_name = "N6litert2lm17TopKOpenClSamplerE";'
SAMPLER_CODE = """
int LiteRtCreateEnvironment(void);
int LiteRtTopKOpenClSampler_Create(void) { return LiteRtCreateEnvironment(); }
void LiteRtTopKOpenClSampler_Destroy(void) {}
void LiteRtTopKOpenClSampler_SampleToIdAndScoreBuffer(void) {}
"""
PLAIN_CODE = (
    "static int counter = 1; int *pointer = &counter; int answer(void) { return 41 + *pointer; }"
)


def need(found, what):
    """A newcomer who lacks an outside program gets a skip. CI gets a failure."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
    return found


def program(name):
    return Path(need(shutil.which(name), f"{name} on PATH"))


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


@functools.cache
def _compiled(code, *flags):
    """Most tests share a few sources, and starting clang is most of what they would cost."""
    command = [ZIG, "clang", *flags, "-x", "c", "-", "-o", "-"]
    done = subprocess.run(command, input=code.encode(), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def build(
    path,
    code=PLAIN_CODE,
    target=ANDROID,
    *,
    needs=(),
    link=(),
    cflags=(),
    soname=True,
    page=None,
    **more,
):
    """Compile and link `code`. `needs` are files to depend on; `versions` is a version script."""
    triple = (
        more.get("triple")
        or f"{TARGETS[target].cpu}-linux-{'android29' if TARGETS[target].android else 'gnu'}"
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    obj, script = path.with_name(f".{path.name}.o"), path.with_name(f".{path.name}.map")
    flags = ["-c", "-O1", "-fPIC", "-w", "-fno-builtin", "-fno-stack-protector", *cflags]
    obj.write_bytes(_compiled(code, f"--target={triple}", *flags))
    page = page or TARGETS[target].page_size
    flags = [
        "-shared",
        "--hash-style=both",
        "-z",
        f"max-page-size={page}",
        "-z",
        f"common-page-size={page}",
    ]
    if soname:
        flags += ["-soname", path.name if soname is True else soname]
    if versions := more.get("versions"):
        script.write_text(versions)
        flags += ["--version-script", script]
    flags += [flag for file in needs for flag in (f"-L{file.parent}", f"-l:{file.name}")]
    linker = [program(more["linker"])] if more.get("linker") else [ZIG, "ld.lld"]
    run(*linker, obj, *flags, *link, "-o", path)
    obj.unlink()
    script.unlink(missing_ok=True)
    return path


def stub(folder, name, symbols="", target=ANDROID, version=None):
    """Something to link against in place of a system library."""
    code = "".join(f"void {symbol}(void) {{}}" for symbol in symbols.split())
    return build(folder / name, code, target, versions=version and f"{version} {{ global: *; }};")


def calling(*names, weak=False):
    attribute = "__attribute__((weak))" if weak else ""
    return "".join(
        f"{attribute} void {name}(void); void use_{name}(void) {{ {name}(); }}\n" for name in names
    )


def checking_cpu(*features):
    """Code with the messages of the check that Google's libraries make as they load."""
    message = "FATAL ERROR: This binary was compiled with {} enabled, but it is not available.\\n"
    strings = ", ".join(f'"{message.format(feature)}"' for feature in features)
    return f"const char *const cpu_messages[] = {{{strings}}};"


def runtime(folder, target=ANDROID, code=RUNTIME_CODE, **options):
    options.setdefault("link", ["-rpath", "$ORIGIN"])
    return build(folder / "libLiteRtLm.so", code, target, **options)


def dlopen(path, function=None):
    """Open a library with the real loader in a fresh process, and print what `function` returns."""
    script = "import ctypes, os, sys; library = ctypes.CDLL(sys.argv[1], os.RTLD_NOW)"
    script += f"; print(library.{function}())" if function else ""
    return subprocess.run(
        [sys.executable, "-I", "-S", "-c", script, path], capture_output=True, text=True, cwd="/"
    )


def dynamic(path, tag):
    """The strings of one kind of dynamic entry, as readelf sees them."""
    lines = run(program("readelf"), "-dW", path, env={"LC_ALL": "C"}).splitlines()
    return [line.partition("[")[2].rstrip("]") for line in lines if f"({tag})" in line]


def poke(path, offset, layout, *values):
    with path.open("r+b") as stream:
        stream.seek(offset)
        stream.write(struct.pack("<" + layout, *values))
    return path


def peek(path, offset, layout):
    return struct.unpack_from("<" + layout, path.read_bytes(), offset)[0]


def segment_at(path, kind, nth=0):
    """The file offset of a program header."""
    offsets = (peek(path, 32, "Q") + 56 * index for index in range(peek(path, 56, "H")))
    return [offset for offset in offsets if peek(path, offset, "I") == kind][nth]


def section_at(path, kind):
    offsets = (peek(path, 40, "Q") + 64 * index for index in range(peek(path, 60, "H")))
    return next(offset for offset in offsets if peek(path, offset + 4, "I") == kind)
