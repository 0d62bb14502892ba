"""What a step has to know of a build, such as its tools and scripts, without running it.

It is here, not in rebuild/, so that a run with nothing to do imports nothing from there.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import BundlerError
from ..host import files
from ..host.toolchain import programs
from ..pins import BazelBuild, Build, CcBuild, CommandBuild
from ..targets import Target, is_cxx_source
from .digests import Digests
from .project import Project

if TYPE_CHECKING:
    from ..rebuild.context import BuildResult

_COMPILER_VARIABLES = (
    *("CC", "CXX", "AR", "LD", "*FLAGS", "CPATH", "*_INCLUDE_PATH", "LIBRARY_PATH"),
    *("ANDROID_*", "CMAKE_*", "CARGO_*"),
    *("CC_*", "CXX_*", "*FLAGS_*"),  # cargo's build scripts read these for one target
)


def _bazel_tools(build: BazelBuild, target: Target) -> list[object]:
    """What identifies Bazel, and the host's compiler where Bazel would use it."""
    if build.patches:
        programs.require_git()
    used: list[Path | None] = [programs.require_bazel()]
    if not target.android:
        used.append(programs.find_program(os.environ.get("CC") or "gcc"))
    chosen_version = os.environ.get("USE_BAZEL_VERSION")  # Bazelisk reads this.
    return [*map(programs.identity, used), chosen_version]


def _cc_tools(build: CcBuild, target: Target) -> list[object]:
    """Nothing to identify, but C++ for Android is refused here, before any work."""
    for source in filter(is_cxx_source, build.sources):
        if target.android and not build.uses_ndk:
            raise BundlerError(
                f"pins.yaml: build {build.name} has the C++ file {source}, "
                f"and the embedded toolchain has no C++ library for {target.name}.",
                "Use the NDK: set `toolchain: ndk` in the build.",
            )
    return []


def _command_tools(build: CommandBuild, _target: Target) -> list[object]:
    """What identifies a program from PATH. One that is named by its path counts as a script."""
    program = build.run[0]
    if "/" in program:
        return []
    found = programs.find_program(program)
    if not found:
        raise BundlerError(
            f"pins.yaml: build {build.name} runs {program}, which is not on PATH.",
            f"Install it. For a script beside pins.yaml, write ./{program}.",
        )
    return programs.identity(found)


def _compiler_environment() -> object:
    """The variables that compilers and their build systems read, and the compilers themselves."""
    variables = {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name, pattern) for pattern in _COMPILER_VARIABLES)
    }
    commands = f"{variables.get('CC', 'cc gcc clang')} {variables.get('CXX', 'c++')}"
    return variables, [programs.identity(programs.find_program(name)) for name in commands.split()]


def _command_scripts(build: CommandBuild, root: Path) -> list[Path]:
    """A program that is named by its path, and the first file that one such as `bash` is given."""
    program, *arguments = build.run
    scripts = files.arguments_naming_files(arguments, root)[:1]
    if "/" in program:
        scripts.insert(0, program)
    return [root / argument for argument in scripts]


def _check_command(build: CommandBuild, root: Path) -> None:
    program = build.run[0]
    if "/" not in program:
        return
    if not (root / program).is_file():
        raise BundlerError(
            f"pins.yaml: build {build.name} runs {program}, which is not a file.",
            "Paths are relative to pins.yaml, and each argument is an item of its own in `run`.",
        )
    if not os.access(root / program, os.X_OK):
        raise BundlerError(
            f"pins.yaml: build {build.name} runs {program}, which is not executable.",
            f"Run `chmod +x {program}`, or name its interpreter first.",
        )


def _prepare_files(build: BazelBuild, root: Path) -> list[Path]:
    """The user's files that the arguments of `prepare` name."""
    paths = [root / name for name in files.paths_in_arguments(build.prepare, root)]
    return list(filter(Path.is_file, paths))


@dataclass(frozen=True)
class BuildKind:
    """A row of the table. Its functions take the kind's own record from pins/ first."""

    # What identifies the programs that it runs, besides the NDK and the embedded toolchain.
    more_tools: Callable[[Any, Target], list[object]] | None = None
    # The user's files that it reads without listing them. It also takes the project's folder.
    more_inputs: Callable[[Any, Path], list[Path]] | None = None
    # Raises if it could not start in the project's folder.
    check: Callable[[Any, Path], None] | None = None


BUILD_KINDS = {
    "preflight": BuildKind(),
    "cc": BuildKind(more_tools=_cc_tools),
    "command": BuildKind(
        more_tools=_command_tools,
        more_inputs=_command_scripts,
        check=_check_command,
    ),
    "bazel": BuildKind(
        more_tools=_bazel_tools,
        more_inputs=_prepare_files,
    ),
}


@dataclass(frozen=True)
class PlannedBuild:
    """One build of one target."""

    build: Build
    target: Target
    project: Project
    pinned_ndk: str | None
    symbols: bool = False  # whether its debug information is kept

    @property
    def _kind(self) -> BuildKind:
        return BUILD_KINDS[self.build.kind]

    def check_ready(self) -> None:
        """Fail now for a missing tool or file."""
        build, root = self.build, self.project.root
        self.tool_versions()
        if self._kind.check:
            self._kind.check(build, root)
        for path in build.local_paths:
            if not (root / path).exists():
                raise BundlerError(
                    f"pins.yaml: build {build.name} names {path}, which does not exist.",
                    "Paths are relative to pins.yaml.",
                )

    def input_files(self) -> list[Path]:
        """The user's files whose change makes the build stale."""
        found: set[Path] = set()
        for path in self.build.local_paths:
            found.update(self.project.users_files(path))
        if self._kind.more_inputs:
            found.update(self._kind.more_inputs(self.build, self.project.root))
        return sorted(found)

    @property
    def why_every_run(self) -> str | None:
        if isinstance(self.build, CommandBuild) and self.build.inputs is None:
            return f"build {self.build.name} has no `inputs`, so it runs every time"
        return None

    def surroundings(self, digests: Digests) -> dict[str, object]:
        """What a `command` may read besides its `inputs`, by the name that `info` shows."""
        if not isinstance(self.build, CommandBuild):
            return {}
        named = self.project.files_named_by(self.build.run)
        return {
            "a compiler, or a variable that it reads": _compiler_environment(),
            "a file that `run` names": {str(path): digests(path) for path in named},
        }

    def tool_versions(self) -> object:
        """What changes when a tool that the build uses is upgraded. A missing tool is an error."""
        tools = []
        if self._kind.more_tools:
            tools = self._kind.more_tools(self.build, self.target)
        if self.symbols:
            tools += programs.identity(self._strip())
        return [*tools, self._ndk()]

    def _strip(self) -> Path:
        install = "LLVM (`apt install llvm`) or an Android NDK, or remove `symbols` from pins.yaml"
        ndk = programs.optional_ndk(self.pinned_ndk)
        return programs.require_program("llvm-strip", install=install, ndk=ndk)

    def _ndk(self) -> programs.Ndk | None:
        gets_pinned_ndk = isinstance(self.build, CommandBuild) and self.pinned_ndk
        if self.target.android and (self.build.uses_ndk or gets_pinned_ndk):
            return programs.require_ndk(self.pinned_ndk)
        return None

    def run(self, earlier: Sequence[Path], folder: Path) -> "BuildResult":
        """Build into `folder`. The build may read the folders in `earlier`."""
        from ..fetch.store import Store
        from ..rebuild import bazel, cc, command, preflight
        from ..rebuild.context import BuildContext
        from ..rebuild.debug_info import split_debug_info

        project = self.project
        runs = {
            "preflight": preflight.run,
            "cc": cc.run,
            "command": command.run,
            "bazel": bazel.run,
        }
        run: Any = runs[self.build.kind]
        with files.scratch(project.scratch) as private:
            context = BuildContext(
                target=self.target,
                root=project.root,
                folder=folder,
                earlier=earlier,
                inputs=self.input_files(),
                private=private,
                work=project.work,
                compiler_cache=project.compiler_cache,
                store=Store(project.downloads, project.root, project.scratch),
                ndk=self._ndk(),
                symbols=self.symbols,
            )
            result: BuildResult = run(self.build, context)
        if self.symbols:
            split_debug_info(folder, self.build.outputs, self._strip())
        return result
