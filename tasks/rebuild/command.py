"""The `command` build kind: runs the user's own script, and takes the files that it leaves."""

import shutil
from pathlib import Path

from ..errors import BundlerError
from ..host import files, log
from ..host.toolchain.compiler import BUILD_ID_FLAG, page_size_flags
from ..manifests.archive import DEBUG_FOLDER, Origin
from ..pins import CommandBuild
from ..pins.model import RESERVED_NAMES
from ..text import listing
from .context import BuildContext, BuildResult, failure, run_logged


def run(build: CommandBuild, context: BuildContext) -> BuildResult:
    """The script's folders keep their paths from run to run, since tools such as CMake store them.

    The targets take turns, because a script may use one build folder for all of them.
    """
    home = context.work / "command"
    name = f"{build.name}-{context.target.name}"
    log_path = home / f"{name}.log"
    origin = Origin(  # A program that is named by an absolute path is the machine's, as on PATH.
        build=build.name,
        command=[Path(build.run[0]).name],
        arguments_sha256=files.fingerprint(*build.run[1:]),
        sources={
            context.manifest_name(path): files.sha256(path)
            for path in context.inputs
            if path != Path(build.run[0])
        },
    )
    named = [context.root / word for word in files.words_naming_files(build.run, context.root)]
    changed_at = {path: path.stat().st_ctime_ns for path in named}
    with files.locked(home / ".lock"), files.temporary(home / f"{name}.d") as folder:
        sources, out = folder / "sources", folder / "out"
        files.remove(folder)  # A killed run may have left it.
        out.mkdir(parents=True)
        sources.mkdir()
        for earlier in context.earlier:  # Copies, so that the script cannot damage what we ship.
            shutil.copytree(
                earlier, sources, ignore=shutil.ignore_patterns(DEBUG_FOLDER), dirs_exist_ok=True
            )
        _run_script(build, context, _environment(context, sources, out), log_path)
        for pattern in build.outputs:
            found = [path for path in sorted(out.glob(pattern)) if path.is_file()]
            if not found:
                left = listing(files.names_under(out)) or "nothing"
                raise BundlerError(
                    f"Build {build.name} for {context.target.name} left no {pattern} "
                    f"in $LITERT_BUNDLER_OUT. It left {left} there.",
                    f"Have {build.run[0]} put the file there, or correct `output`. "
                    f"The whole log is {log_path}.",
                )
            for path in found:
                _take(path.relative_to(out), out, context.folder, build)
    # An argument may also name a file for the script to write.
    read = [path for path in named if path.exists() and path.stat().st_ctime_ns == changed_at[path]]
    return BuildResult(origin, read, [path for path in named if path not in read])


def _take(place: Path, out: Path, folder: Path, build: CommandBuild) -> None:
    """A glob can match a name that could not have been written out."""
    if not all(map(files.is_plain_name, place.parts)) or str(place) in RESERVED_NAMES:
        raise BundlerError(
            f"Build {build.name} left {place}, which cannot have that name in a bundle.",
            "Rename it, or narrow the glob under `output`.",
        )
    (folder / place).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(out / place, folder / place)


def _environment(context: BuildContext, sources: Path, out: Path) -> dict[str, str]:
    target = context.target
    linker_flags = page_size_flags(target)
    if context.symbols:
        linker_flags.append(BUILD_ID_FLAG)
    return {
        "LITERT_BUNDLER_TARGET": target.name,
        "LITERT_BUNDLER_PAGE_SIZE": str(target.page_size),
        "LITERT_BUNDLER_SOURCES": str(sources),
        "LITERT_BUNDLER_OUT": str(out),
        "LDFLAGS": " ".join(linker_flags),
    }


def _run_script(
    build: CommandBuild, context: BuildContext, env: dict[str, str], log_path: Path
) -> None:
    program, target = Path(build.run[0]).name, context.target.name
    log.info(f"running {program}", target=target, log=str(log_path))
    title = f"{build.name} for {target}"
    status = run_logged(build.run, title=title, cwd=context.root, env=env, log_path=log_path)
    if status != 0:
        raise failure(f"{program}, building {title},", status, log_path)
