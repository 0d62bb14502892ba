"""The `preflight` build kind: libLiteRtLmPreflight.so, from our own C files in data/."""

import shutil
from dataclasses import replace
from pathlib import Path

from ..host import files
from ..host.toolchain.compiler import Compiler
from ..manifests.archive import BuildInputs, Origin
from ..pins import PreflightBuild
from .context import BuildContext, BuildResult

HEADER = "litertlm_preflight.h"

_COMPILE_FLAGS = (
    "-std=c11",
    "-ffreestanding",
    "-fno-stack-protector",
    "-fvisibility=hidden",
    "-Wall",
    "-Wextra",
    "-Werror",
)
# The library opens its siblings by bare name, and glibc looks for those in the caller's RUNPATH.
_LINK_FLAGS = ("-Wl,-z,defs", "-Wl,-rpath,$ORIGIN")


def run(_build: PreflightBuild, context: BuildContext) -> BuildResult:
    return build_preflight(context.compiler, context.folder)


def build_preflight(compiler: Compiler, folder: Path) -> BuildResult:
    """Build into `folder`, with the header beside it. Returns the record for the manifest."""
    target, build = compiler.target, PreflightBuild()
    in_data = replace(compiler, root=files.DATA)
    sources = sorted(files.DATA.glob("*.c"))
    flags = [*_COMPILE_FLAGS, f'-DPREFLIGHT_TARGET="{target.name}"']
    if target.cpu == "aarch64":
        flags.append("-mno-outline-atomics")  # Outline atomics would need libgcc.
    objects = []
    for number, source in enumerate(sources):
        objects.append(in_data.compile(source, flags, number).path)
    compiler.link([*objects, *_LINK_FLAGS], folder / build.output, libc=False)
    shutil.copyfile(files.DATA / HEADER, folder / HEADER)
    digests = {source.name: files.sha256(source) for source in sources}
    origin = Origin(build=build.name, toolchain=compiler.description)
    return BuildResult(origin, BuildInputs(digests), files_read=[])
