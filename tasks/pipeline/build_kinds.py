"""The table of build kinds, and what a step has to know of a build without loading its code.

The table is here, not in rebuild/, so that a run with nothing to do imports nothing from there.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import BundlerError
from ..host import files, toolchains
from ..pins import Build
from ..targets import Target
from . import build_inputs
from .project import Project

if TYPE_CHECKING:
    from ..rebuild.context import BuildResult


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
    "cc": BuildKind(more_tools=build_inputs.cc_tools),
    "command": BuildKind(
        more_tools=build_inputs.command_tools,
        more_inputs=build_inputs.command_scripts,
        check=build_inputs.check_command,
    ),
    "bazel": BuildKind(
        more_tools=build_inputs.bazel_tools,
        more_inputs=build_inputs.prepare_files,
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

    def tool_versions(self) -> object:
        """What changes when a tool that the build uses is upgraded. A missing tool is an error."""
        tools = []
        if self._kind.more_tools:
            tools = self._kind.more_tools(self.build, self.target)
        if self.symbols:
            tools += toolchains.identity(self._strip())
        return [*tools, self._ndk()]

    def _strip(self) -> Path:
        install = "LLVM (`apt install llvm`) or an Android NDK, or remove `symbols` from pins.yaml"
        ndk = toolchains.optional_ndk(self.pinned_ndk)
        return toolchains.require_program("llvm-strip", install=install, ndk=ndk)

    def _ndk(self) -> toolchains.Ndk | None:
        if self.build.uses_ndk and self.target.android:
            return toolchains.require_ndk(self.pinned_ndk)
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
                store=Store(project.downloads, project.root, project.scratch),
                ndk=self._ndk(),
                symbols=self.symbols,
            )
            result: BuildResult = run(self.build, context)
        if self.symbols:
            split_debug_info(folder / self.build.output, self._strip())
        return result
