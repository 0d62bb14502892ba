"""The `cc` build kind: compiles the user's C and C++ files into one library."""

import re
import shutil
from pathlib import Path

from ..elf.edit.trimming import make_undefined
from ..elf.image import MalformedError
from ..elf.library import read_library
from ..errors import BundlerError
from ..host import files
from ..loader.android import Android
from ..loader.android_api import PUBLIC_LIBRARIES
from ..loader.libc_symbols import libc_symbols
from ..loader.system_names import is_copy_of
from ..manifests.archive import BuildInputs, Origin
from ..pins import CcBuild
from ..targets import is_cxx_source, link_flag
from . import cc_inputs
from .context import BuildContext, BuildResult

# `flags` go to both steps, and with -Werror clang would refuse those of the other step.
_ALLOW_UNUSED = "-Wno-unused-command-line-argument"
_LIBRARY_FLAG = re.compile(r"-l\S+")
_UNDEFINED = re.compile(r"undefined symbol: (\w+)")


def run(build: CcBuild, context: BuildContext) -> BuildResult:
    compiler, root = context.compiler, context.root
    libraries = _library_flags(build, context)
    flags = [f"-I{compiler.argument(root / include)}" for include in build.include]
    flags += [flag for flag in build.flags if not _LIBRARY_FLAG.fullmatch(flag)]
    flags.append(_ALLOW_UNUSED)
    for folder in context.earlier:
        flags += [f"-I{compiler.argument(each)}" for each in (folder, folder / "include")]

    objects = []
    for number, source in enumerate(build.sources):
        objects.append(compiler.compile(root / source, _flags_for(source, flags), number))
    object_paths = [compiled.path for compiled in objects]
    output = context.folder / build.output
    cxx = any(map(is_cxx_source, build.sources))
    inputs: list[str | Path] = [
        *object_paths,
        *libraries,
        *_link_flags(build, context),
        _ALLOW_UNUSED,
    ]
    try:
        compiler.link(inputs, output, libc=compiler.has_libc, cxx=cxx)
    except BundlerError as error:
        raise BundlerError(error.problem, _link_remedy(error, context)) from None

    read: set[Path] = set()
    searched: set[Path] = set()
    header_folders: set[Path] = set()
    for compiled in objects:
        read.update(compiled.inputs)
        searched.update(cc_inputs.header_paths(compiled, compiler.installation))
        header_folders.update(compiled.search_path)
    named = cc_inputs.flag_paths(build.flags, root, _users(header_folders, context))
    read.update(filter(Path.is_file, named))

    digests = {}
    for path in [*(root / source for source in build.sources), *_users(read, context)]:
        digests[context.manifest_name(path)] = files.sha256(path)
    origin = Origin(
        build=build.name,
        toolchain=compiler.description,
        arguments_sha256=files.fingerprint(*build.flags),
    )
    return BuildResult(origin, BuildInputs(digests), _users(read | searched | named, context))


def _link_flags(build: CcBuild, context: BuildContext) -> list[str | Path]:
    """The embedded toolchain has none of Android's libraries. An empty one gives the DT_NEEDED."""
    compiler = context.compiler
    lacking = {} if compiler.has_libc else {link_flag(name): name for name in PUBLIC_LIBRARIES}
    flags: list[str | Path] = []
    for flag in build.flags:
        if flag in lacking:
            flags += ["-Wl,--no-as-needed", compiler.stub(lacking[flag].removesuffix(".so"), ())]
        else:
            flags.append(flag)
    return flags


def _link_remedy(error: BundlerError, context: BuildContext) -> str:
    if not context.target.android:
        return error.remedy
    system = Android(context.target)
    undefined = _UNDEFINED.findall(error.problem)
    owners = sorted({library for name in undefined for library in system.owners(name, None)})
    if context.ndk and owners:
        return f"Add {' '.join(map(link_flag, owners))} to the build's `flags`."
    if not context.ndk and (owners or "system library" in error.problem):
        return (
            "The embedded toolchain has no system libraries to link against. "
            "Use the NDK: set `toolchain: ndk` in the build."
        )
    return error.remedy


def _flags_for(source: str, flags: list[str]) -> list[str]:
    """Leaves out the other language's -std, so that one build can have both C and C++."""
    kept = []
    for flag in flags:
        if not flag.startswith("-std=") or ("++" in flag) == is_cxx_source(source):
            kept.append(flag)
    return kept


def _users(paths: set[Path], context: BuildContext) -> list[Path]:
    """Leaves out the files that the toolchain's version, or an earlier step, stands for."""
    others = [context.compiler.installation, *context.earlier]
    return sorted(path for path in paths if not any(map(path.is_relative_to, others)))


def _library_flags(build: CcBuild, context: BuildContext) -> list[str]:
    """The linker's flags for the libraries under `link`."""
    available = {}
    for folder in context.earlier:
        available.update({path.name: path for path in folder.iterdir()})
    folders = []
    for name in build.link:
        if name not in available:
            raise BundlerError(
                f"pins.yaml: build {build.name} links against {name}, which {context.target.name} "
                "does not have when this build runs.",
                "`link` names files of the target's sources and earlier builds. "
                "Others go under `flags`, as in -llog.",
            )
        folders.append(_without_libc_names(available[name], context).parent)
    # The copies come first, since a folder is searched for every name.
    folders.sort(key=lambda folder: not folder.is_relative_to(context.private))
    flags = [f"-L{context.compiler.argument(folder)}" for folder in dict.fromkeys(folders)]
    # Link by name. For a library without a SONAME, a path would become the DT_NEEDED entry.
    return flags + [f"-l:{name}" for name in build.link]


def _without_libc_names(path: Path, context: BuildContext) -> Path:
    """The library to link against: itself, or a copy that defines none of glibc's functions.

    Google's runtime exports its own `read`, `dup2` and the like. The compiler puts libc last, so
    the linker would take them from the runtime.
    """
    target = context.target
    if target.android or is_copy_of("libc", path.name):
        return path
    try:
        library = read_library(path)
    except MalformedError:  # such as a static library
        return path
    indexes: list[int] = []
    for name, owners in libc_symbols("glibc", f"{target.cpu}-linux-gnu").items():
        if min(owners.values()) <= (target.floor or ()):
            indexes += library.symbols.definitions_by_index(name)
    if not indexes:
        return path
    copy = context.private / "link" / path.name
    copy.parent.mkdir(exist_ok=True)
    shutil.copyfile(path, copy)
    with copy.open("r+b") as stream:
        make_undefined(stream, library, indexes)
    return copy
