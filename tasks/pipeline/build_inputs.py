"""The tools and scripts that a build depends on, as far as can be told without running it."""

import os
from pathlib import Path

from ..errors import BundlerError
from ..host import files, toolchains
from ..pins import BazelBuild, CcBuild, CommandBuild
from ..targets import Target, is_cxx_source


def bazel_tools(build: BazelBuild, target: Target) -> list[object]:
    """What identifies Bazel, and the host's compiler where Bazel would use it."""
    if build.patches:
        toolchains.require_git()
    programs: list[Path | None] = [toolchains.require_bazel()]
    if not target.android:
        programs.append(toolchains.find_program(os.environ.get("CC") or "gcc"))
    chosen_version = os.environ.get("USE_BAZEL_VERSION")  # Bazelisk reads this.
    return [*map(toolchains.identity, programs), chosen_version]


def cc_tools(build: CcBuild, target: Target) -> list[object]:
    """Nothing to identify, but C++ for Android is refused here, before any work."""
    for source in filter(is_cxx_source, build.sources):
        if target.android and not build.uses_ndk:
            raise BundlerError(
                f"pins.yaml: build {build.name} has the C++ file {source}, "
                f"and the embedded toolchain has no C++ library for {target.name}.",
                "Use the NDK: set `toolchain: ndk` in the build.",
            )
    return []


def command_tools(build: CommandBuild, _target: Target) -> list[object]:
    """What identifies a program from PATH. One that is named by its path counts as a script."""
    program = build.run[0]
    if "/" in program:
        return []
    found = toolchains.find_program(program)
    if not found:
        raise BundlerError(
            f"pins.yaml: build {build.name} runs {program}, which is not on PATH.",
            f"Install it. For a script beside pins.yaml, write ./{program}.",
        )
    return toolchains.identity(found)


def command_scripts(build: CommandBuild, root: Path) -> list[Path]:
    """The project's own program, and the file that a program such as `bash` is given first."""
    program, *arguments = build.run
    scripts = files.words_naming_files(arguments, root)[:1]
    if "/" in program and not os.path.isabs(program):
        scripts.insert(0, program)
    return [root / word for word in scripts]


def check_command(build: CommandBuild, root: Path) -> None:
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


def prepare_files(build: BazelBuild, root: Path) -> list[Path]:
    """The user's files that the words of `prepare` name."""
    return [root / word for word in files.words_naming_files(build.prepare, root)]
