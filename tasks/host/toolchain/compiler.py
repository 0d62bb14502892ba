"""Compiles and links C and C++ for a target, with the embedded toolchain (zig) or the NDK."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from ...errors import BundlerError
from ...targets import TARGETS, Target, dotted, is_cxx_source
from .. import files, log, process
from .programs import Ndk, zig_folder

BUILD_ID_FLAG = "-Wl,--build-id=sha1"

DL_FUNCTIONS = ("dlopen", "dlsym", "dlerror", "dlclose", "dladdr")
_FIRST_GLIBC_VERSIONS = {"x86_64": "GLIBC_2.2.5", "aarch64": "GLIBC_2.17"}
_GLIBC_SONAMES = {"libc": "libc.so.6", "libdl": "libdl.so.2"}
# Any of these variables would let the machine change the result.
UNSET_VARIABLES = (
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "ZIG_LIBC",
    "ZIG_LIB_DIR",
    "CCC_OVERRIDE_OPTIONS",
)

_THIS_FILE = Path(__file__)
_KEY_LENGTH = 16
_EXECUTABLE = 0o755
_HIDE_CXX_RUNTIME = files.DATA / "cxx_runtime.map"
_NDK_STATIC_CXX = ("-static-libstdc++", "-Wl,--exclude-libs,libc++_static.a:libc++abi.a")

# What clang prints for -v: the folders that it leaves out, and then those that it searches.
_SEARCH_REPORT = re.compile(r"^clang -cc1 version .*?^End of search list\.\n", re.M | re.S)
_SEARCHED_FOLDER = re.compile(r'^(?:ignoring nonexistent directory "(.*)"| (\S.*))$', re.M)

_PRINT_LINK_VARIABLE = "ZIG_VERBOSE_LINK"

_JOINED_OPTION = re.compile(r"^(?:-L|-l:|--[\w-]+=)")


def page_size_flags(target: Target) -> list[str]:
    return [
        f"-Wl,-z,max-page-size={target.page_size}",
        f"-Wl,-z,common-page-size={target.page_size}",
    ]


@dataclass(frozen=True)
class ObjectFile:
    path: Path
    inputs: list[Path]  # its source, and every header that the source included
    search_path: list[Path]  # the folders of headers, with those that do not exist


@dataclass(frozen=True)
class Compiler:
    target: Target
    root: Path  # the directory to run in; its name stays out of the result
    private: Path  # a scratch directory
    cache: Path  # for what is slow to make and seldom changes: libc++, stubs and the runner
    ndk: Ndk | None = None  # without one, the embedded toolchain is used
    debug: bool = False  # whether the result keeps its symbols and debug information

    @property
    def description(self) -> str:
        if self.ndk:
            return f"ndk {self.ndk.version}"
        return f"ziglang {version('ziglang')}"

    @property
    def installation(self) -> Path:
        """The directory that holds the toolchain and its own headers."""
        return self.ndk.root if self.ndk else zig_folder()

    @property
    def has_libc(self) -> bool:
        """The embedded toolchain has glibc's headers and stubs, but not Bionic's."""
        return self.ndk is not None or not self.target.android

    @property
    def _chosen_cache(self) -> Path:
        return Path(os.environ.get("ZIG_GLOBAL_CACHE_DIR") or self.cache).absolute()

    def kept(self, name: str, recipe: object, build: Callable[[], Path]) -> Path:
        """The file that `build` gives, from the cache if this toolchain has built `recipe` before.

        It appears whole or not at all. Two builds at once write the same bytes, so need no lock.
        """
        key = files.fingerprint(
            recipe, self.target.name, self.description, files.sha256(_THIS_FILE)
        )
        path = self._chosen_cache / "litert-bundler" / key[:_KEY_LENGTH] / name
        if not os.access(path, os.X_OK):
            files.copy(build(), path)
            path.chmod(_EXECUTABLE)
        return path

    def argument(self, path: Path) -> str:
        """`path` as a command line should have it: relative to `root`, if it lies there.

        The tools cannot take every folder name. The linker replaces each % in the path of its
        output, and a list of dependencies has no way to write a colon or a backslash.
        """
        if path.is_relative_to(self.root):
            return f"./{path.relative_to(self.root)}"
        return str(path)

    def run(self, *arguments: str | Path, cxx: bool = False) -> process.Completed:
        texts = [self.argument(each) if isinstance(each, Path) else each for each in arguments]
        env = dict.fromkeys(UNSET_VARIABLES) | {
            "ZIG_GLOBAL_CACHE_DIR": self.argument(self._chosen_cache),
            # zig keeps objects and links here. It starts empty, so that it can hide no change.
            "ZIG_LOCAL_CACHE_DIR": self.argument(self.private / "zig"),
            "SOURCE_DATE_EPOCH": "0",
            _PRINT_LINK_VARIABLE: "1" if self.debug else None,
        }
        driver = self._driver(linking="-c" not in arguments, cxx=cxx)
        return process.run([*driver, *texts], cwd=self.root, env=env)

    def _driver(self, *, linking: bool, cxx: bool) -> list[str | Path]:
        """The start of the command line: the program, and the target triple."""
        target = self.target
        minimum = dotted(target.floor or TARGETS[target.name].floor or ())
        if self.ndk:
            clang = self.ndk.tool("clang++" if cxx else "clang")
            return [clang, f"--target={target.cpu}-linux-android{minimum}"]
        if not target.android:
            triple = f"{target.cpu}-linux-gnu.{minimum}"
        elif linking:
            # Given an API level, zig would look for a Bionic to link against.
            triple = f"{target.cpu}-linux-android"
        else:
            triple = f"{target.cpu}-linux-android.{minimum}"
        return [zig_folder() / "zig", "c++" if cxx else "cc", "-target", triple]

    def compile(self, source: Path, flags: Sequence[str], number: int) -> ObjectFile:
        """Compile one source. `number` names the object file, since sources can share a name."""
        result = self.private / f"{number}.o"
        depfile = self.private / f"{number}.d"
        defaults = [
            "-O2",
            "-g" if self.debug else "-g0",
            "-fPIC",
            f"-ffile-prefix-map={self.root}=.",
        ]
        if self.debug:
            defaults.append(f"-ffile-prefix-map={self.installation}=/toolchain")
        reports: list[str | Path] = ["-Xclang", "-v", "-MD", "-MT", "object", "-MF", depfile]
        cxx = is_cxx_source(source.name)
        outcome = self.run("-c", *defaults, *flags, *reports, source, "-o", result, cxx=cxx)
        search_report = "".join(_SEARCH_REPORT.findall(outcome.stderr))
        outcome = replace(outcome, stderr=_SEARCH_REPORT.sub("", outcome.stderr))
        outcome.check(f"Compiling {source} for {self.target.name}", self._remedy(outcome.stderr))
        search_path = []
        for absent, present in _SEARCHED_FOLDER.findall(search_report):
            search_path.append(self.root / (absent or present))
        inputs = [source]
        for name in _prerequisites(depfile):
            inputs.append(_with_backslashes(self.root / name, [source.parent, *search_path]))
        return ObjectFile(result, inputs, search_path)

    def _remedy(self, stderr: str) -> str:
        missing_header = re.search(r"'(.+)' file not found", stderr)
        if missing_header and not self.has_libc:
            return (
                f"The embedded toolchain has none of Bionic's headers. If {missing_header[1]} is "
                "a Bionic header, use the NDK: set `toolchain: ndk` in the build. If it is your "
                "own header, add its folder to `include`."
            )
        return "Correct the source, or the build's `flags` and `include`."

    def link(
        self, inputs: Sequence[str | Path], destination: Path, *, libc: bool, cxx: bool = False
    ) -> None:
        """Link a shared library. Without `libc`, only libdl's functions are available to it."""
        result = self.private / destination.name
        arguments: list[str | Path] = ["-shared", BUILD_ID_FLAG, "-Wl,--hash-style=both"]
        if not (self.debug and self.ndk):
            arguments.append("-s")
        if cxx:
            arguments += self._cxx_runtime()
        arguments += inputs
        if not libc:
            arguments += ["-nostdlib", "-Wl,--as-needed", self.stub("libdl", DL_FUNCTIONS)]
        # These come last, so that no flag of the user's overrides them.
        arguments += [*page_size_flags(self.target), f"-Wl,-soname,{destination.name}"]
        outcome = self.run(*arguments, "-o", result, cxx=cxx)
        if self.debug and not self.ndk and outcome.status == 0:
            outcome = _relink_unstripped(outcome.stderr, self.root)
        outcome.check(
            f"Linking {destination.name} for {self.target.name}",
            "Correct the build's `sources`, `link` and `flags`.",
        )
        shutil.move(result, destination)

    def _cxx_runtime(self) -> list[str | Path]:
        """The flags for a private, static libc++. zig obeys only the last version script."""
        hide: list[str | Path] = ["-Xlinker", "--version-script", "-Xlinker", _HIDE_CXX_RUNTIME]
        if self.ndk:
            return [*_NDK_STATIC_CXX, *hide]
        log.info(
            f"Linking C++ for {self.target.name}. The first link also compiles libc++.",
            target=self.target.name,
        )
        return hide

    def stub(self, library: str, functions: Sequence[str]) -> Path:
        """A stand-in for a library such as "libc", with its SONAME and symbol version.

        The functions must be ones that the library has had since its first release for the CPU.
        """
        if self.target.android:
            soname, symbol_version = f"{library}.so", "LIBC"
        else:
            soname, symbol_version = _GLIBC_SONAMES[library], _FIRST_GLIBC_VERSIONS[self.target.cpu]
        build = partial(self._build_stub, soname, symbol_version, functions)
        return self.kept(soname, list(functions), build)

    def _build_stub(self, soname: str, symbol_version: str, functions: Sequence[str]) -> Path:
        source = self.private / "stub.c"
        source.write_text("".join(f"void {name}(void) {{}}\n" for name in functions))
        script = self.private / "stub.map"
        script.write_text(f"{symbol_version} {{ global: *; }};\n")
        stub = self.private / soname
        flags = ["-shared", "-nostdlib", "-fno-builtin", "-O2", f"-Wl,-soname,{soname}"]
        # -Wl would split the script's path at any comma in it.
        use_script: list[str | Path] = ["-Xlinker", "--version-script", "-Xlinker", script]
        outcome = replace(self, root=self.private).run(*flags, *use_script, source, "-o", stub)
        outcome.check(f"Making a stub of {soname}", "Install litert-bundler again with pip.")
        return stub


def _with_backslashes(listed: Path, folders: Sequence[Path]) -> Path:
    """A depfile has a slash for each backslash in the name of one of `folders`. Undo that."""
    for folder in folders:
        as_listed = str(folder).replace("\\", "/")
        if not listed.exists() and listed.is_relative_to(as_listed):
            return folder / listed.relative_to(as_listed)
    return listed


def _prerequisites(depfile: Path) -> list[str]:
    """The files that the Makefile rule in `depfile` depends on."""
    if not depfile.exists():  # The compiler writes none for plain assembly.
        return []
    rule = os.fsdecode(depfile.read_bytes()).replace("\\\n", " ")
    _, _, prerequisites = rule.partition(": ")
    words = re.findall(r"(?:\\.|\S)+", prerequisites)
    # Make escapes a space or a # with a backslash, and doubles a $.
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]


def _relink_unstripped(printed: str, cwd: Path) -> process.Completed:
    """Run the linker command that zig `printed` in `cwd` again, without -s.

    Asked for an unstripped library, zig would compile libc++ and its other runtimes again, with
    debug information. That takes minutes, and puts this machine's paths into the result.
    """
    commands = [line for line in printed.splitlines() if line.startswith("ld.lld ")]
    if not commands:
        raise BundlerError(
            "zig did not print its linker command, which `symbols` needs.",
            "Install litert-bundler again with pip.",
        )
    # Any earlier commands made the stubs of glibc.
    arguments = [each for each in _arguments(commands[-1], cwd) if each != "-s"]
    return process.run([zig_folder() / "zig", *arguments], cwd=cwd)


def _arguments(command: str, cwd: Path) -> list[str]:
    """zig quotes nothing, so words that together name a file or a folder are joined again."""
    words = command.split(" ")
    arguments = []
    while words:
        length = len(words)
        while length > 1 and not _names_a_path(" ".join(words[:length]), cwd):
            length -= 1
        arguments.append(" ".join(words[:length]))
        del words[:length]
    return arguments


def _names_a_path(argument: str, cwd: Path) -> bool:
    return os.path.exists(cwd / _JOINED_OPTION.sub("", argument))
