"""The `command` build kind: runs the user's own script, and takes the files that it leaves."""

import shutil
from pathlib import Path

from ..errors import BundlerError
from ..host import files, log
from ..host.toolchain.compiler import BUILD_ID_FLAG, page_size_flags
from ..host.toolchain.programs import NDK_VARIABLES
from ..manifests.archive import DEBUG_FOLDER, RESERVED_NAMES, BuildInputs, Origin
from ..pins import CommandBuild
from ..targets import dotted
from ..text import listing
from .context import BuildContext, BuildResult, check_finished, failure, run_logged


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
    )
    inputs = [path for path in context.inputs if path != Path(build.run[0])]
    digests = {context.manifest_name(path): files.sha256(path) for path in inputs}
    paths = [context.root / name for name in files.paths_in_arguments(build.run, context.root)]
    named = list(filter(Path.is_file, paths))  # `merge` compares these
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
        for path in _outputs(build, out, f"Build {build.name} for {context.target.name}", log_path):
            _take(path.relative_to(out), out, context.folder, build)
    # An argument may also name a file for the script to write.
    read = [path for path in named if path.exists() and path.stat().st_ctime_ns == changed_at[path]]
    return BuildResult(origin, BuildInputs(digests), read)


def _outputs(build: CommandBuild, out: Path, description: str, log_path: Path) -> list[Path]:
    """The files that `output` matches. Any other match would be dropped, which is an error."""
    matches: list[Path] = []
    for pattern in build.outputs:
        found = sorted(path for path in out.glob(pattern) if not files.is_macos_metadata(path.name))
        if not found:
            left = listing(files.names_under(out)) or "nothing"
            raise BundlerError(
                f"{description} left no {pattern} in $LITERT_BUNDLER_OUT. It left {left} there.",
                f"Have {build.run[0]} put the file there, or correct `output`. "
                f"The whole log is {log_path}.",
            )
        matches += found
    taken = set(filter(Path.is_file, matches))
    dropped = {path for match in matches for path in files.files_under(match)} - taken
    if dropped or not taken:
        names = listing(sorted(str(path.relative_to(out)) for path in dropped or matches))
        raise BundlerError(
            f"{description}: `output` matches {names}, which would be left out of the bundle. "
            "A glob takes only files, and not a folder's contents or a link that leads nowhere.",
            "Add a glob for each folder, as in include/sub/*, repair the link, or narrow `output`.",
        )
    return sorted(taken)


def _take(name: Path, out: Path, folder: Path, build: CommandBuild) -> None:
    """A glob can match a name that could not have been written out."""
    if not all(map(files.is_plain_name, name.parts)) or str(name) in RESERVED_NAMES:
        raise BundlerError(
            f"Build {build.name} left {name}, which cannot have that name in a bundle.",
            "Rename it, or narrow the glob under `output`.",
        )
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    files.copy_with_execute_bit(out / name, folder / name)


def _environment(context: BuildContext, sources: Path, out: Path) -> dict[str, str | None]:
    target = context.target
    linker_flags = page_size_flags(target)
    if context.symbols:
        linker_flags.append(BUILD_ID_FLAG)
    ndk = dict.fromkeys(NDK_VARIABLES, str(context.ndk.root)) if context.ndk else {}
    return {
        **ndk,
        "LITERT_BUNDLER_MIN_API": dotted(target.floor) if target.android and target.floor else None,
        "LITERT_BUNDLER_TARGET": target.name,
        "LITERT_BUNDLER_PAGE_SIZE": str(target.page_size),
        "LITERT_BUNDLER_SOURCES": str(sources),
        "LITERT_BUNDLER_OUT": str(out),
        "LDFLAGS": " ".join(linker_flags),
    }


def _run_script(
    build: CommandBuild, context: BuildContext, env: dict[str, str | None], log_path: Path
) -> None:
    program, target = Path(build.run[0]).name, context.target.name
    text = f"Running {program} for {target}. Its output goes to {log_path}"
    log.info(f"running {program}", says=text, target=target, log=str(log_path))
    title = f"{build.name} for {target}"
    ended = run_logged(build.run, cwd=context.root, env=env, log_path=log_path)
    description = f"{program}, building {title},"
    if ended.status != 0:
        raise failure(description, ended, log_path)
    check_finished(description, ended)
