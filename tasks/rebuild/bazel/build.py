"""The `bazel` build kind: builds labels in a private copy of a pinned source tree."""

import os
import re
from dataclasses import replace
from pathlib import Path

from ...addresses import public_path
from ...errors import BundlerError
from ...host import files, log
from ...host.content import is_lfs_pointer
from ...host.toolchain.compiler import BUILD_ID_FLAG, page_size_flags
from ...host.toolchain.programs import require_bazel
from ...manifests.archive import BuildInputs, Origin
from ...pins import BazelBuild
from ...targets import Target, is_named_as_library
from ...text import listing
from ..context import BuildContext, BuildResult, failure, run_logged
from . import android, results
from .events import BuildEvents, read_events
from .remote import write_shared_settings
from .source_tree import prepare_tree, run_prepare
from .starlark import WORKSPACE_FILES, set_api_level, unread_defines

_FIRST_ERROR = re.compile(r"^ERROR: .*(\n(?!ERROR: |INFO: ).*){0,8}", re.MULTILINE)
_DEBUG_FLAGS = ("--copt=-g", "--strip=never", f"--linkopt={BUILD_ID_FLAG}")


def run(build: BazelBuild, context: BuildContext) -> BuildResult:
    """Run Bazel in a source tree that all targets share.

    The tree's path never changes, so Bazel finds its own cache again and fetches the dependencies
    only once. The targets take turns, which costs little because one Bazel uses every core.
    """
    if context.symbols:
        build = replace(build, flags=_DEBUG_FLAGS + build.flags)
    home = context.work / "bazel"
    tree = home / build.name
    log_path = home / f"{build.name}-{context.target.name}.log"
    with files.locked(home / ".lock"):
        prepare_tree(build, context.store, tree)
        log_path.unlink(missing_ok=True)
        if build.prepare:
            run_prepare(build, context.target, context.root, tree, log_path)
        if not any((tree / name).exists() for name in WORKSPACE_FILES):
            raise BundlerError(
                f"The source of build {build.name} has no WORKSPACE or MODULE.bazel at its top.",
                "Check the source, or add one with `overlay`.",
            )
        from_source = results.source_files(build, tree)
        results.check_names(from_source, context.private / "names", build)
        api_level = None
        if context.ndk:
            android.check_platform_is_chosen(build, context.target, tree)
            api_level = set_api_level(tree, context.target, context.ndk)
        text = f"Running Bazel for {context.target.name}. Its output goes to {log_path}"
        log.info(
            "running Bazel",
            says=text,
            target=context.target.name,
            label=build.label,
            log=str(log_path),
        )
        log_path.touch()
        started_ns = log_path.stat().st_ctime_ns
        events = _run_bazel(build, context, tree, log_path)
        if context.ndk:
            android.check_built_for_android(build, context.target, events.outputs)
        if results.remove_unproven(results.built_files(build, events), events, started_ns):
            events = _run_bazel(build, context, tree, log_path)
        built = [*results.outputs(build, events.outputs), *results.built_files(build, events)]
        results.copy_all([*built, *from_source], context.folder, build)
        for name in unread_defines(build.flags, [tree, *events.external_repositories]):
            log.warning(
                f"--define {name} occurs nowhere in the Bazel files of the source or its "
                "dependencies, so Bazel ignores it",
                build=build.name,
            )
    origin = _origin(build, context, events.bazel_version, api_level)
    return BuildResult(origin, _inputs(build, context), files_read=[])


def _bazel_arguments(build: BazelBuild, target: Target) -> list[str]:
    """The flags that decide the result. The user's come first, so the built-in ones win."""
    linkopts = [f"--linkopt={flag}" for flag in page_size_flags(target)]
    return [*build.flags, "--compilation_mode=opt", *linkopts]


def _inputs(build: BazelBuild, context: BuildContext) -> BuildInputs:
    root = context.root
    overlay = {}
    for _, local in build.overlay:
        for path in files.files_under(root / local):
            overlay[context.manifest_name(path)] = files.sha256(path)
    for _, source in build.overlay_downloads:
        digest = context.store.get(source).name  # The store names a file by its digest.
        overlay[public_path(source.label)] = digest
    scripts = {}
    for argument in files.arguments_naming_files(build.prepare, root):
        if not os.path.isabs(argument):
            scripts[argument] = files.sha256(root / argument)
    patches = {public_path(patch): files.sha256(root / patch) for patch in build.patches}
    return BuildInputs(scripts, patches, overlay)


def _origin(
    build: BazelBuild, context: BuildContext, bazel_version: str, api_level: int | None
) -> Origin:
    tools = {"bazel": bazel_version}
    if context.ndk:
        tools["ndk"] = context.ndk.version
    return Origin(
        build=build.name,
        source=build.source.origin(),
        prepare=[Path(build.prepare[0]).name] if build.prepare else None,
        api_level=api_level,
        label=build.label,
        arguments_sha256=files.fingerprint(
            build.prepare[1:], _bazel_arguments(build, context.target)
        ),
        tools=tools,
    )


def _run_bazel(build: BazelBuild, context: BuildContext, tree: Path, log_path: Path) -> BuildEvents:
    target = context.target
    env = write_shared_settings(context.private, context.root)
    if context.ndk:
        env |= android.environment(context.ndk)
    # Some launchers of Bazel split arguments at spaces, which an absolute path might hold.
    private = os.path.relpath(context.private, tree)
    command: list[str | Path] = [
        require_bazel(),
        "--batch",  # Start no server, so that none is left running.
        f"--bazelrc={private}/bazelrc",
        "build",
        *_bazel_arguments(build, target),
        f"--build_event_json_file={private}/events",
        "--nobuild_event_json_file_path_conversion",  # Name local files, not a remote cache's.
        "--experimental_convenience_symlinks=ignore",
        "--color=no",
        "--curses=no",
        *build.labels,
    ]
    if any(results.tree_of(pattern) == results.BAZEL_BIN for pattern, _destination in build.files):
        # With a cache, Bazel otherwise leaves there all but the labels' own outputs.
        command.append("--remote_download_outputs=all")
    ended = run_logged(command, cwd=tree, env=env, log_path=log_path, append=True)
    if ended.status != 0:
        description = f"Bazel, building {build.label} for {target.name},"
        raise failure(description, ended, log_path, _lfs_advice(tree, log_path), _FIRST_ERROR)
    return read_events(context.private / "events")


def _lfs_advice(tree: Path, log_path: Path) -> str:
    pointers = _lfs_pointers_named_in(log_path.read_text(encoding="utf-8"), tree)
    if not pointers:
        return ""
    return (
        f"In the source, {listing(pointers)} is a Git LFS pointer, not a library. "
        "Put the real file in its place with `overlay`."
    )


def _lfs_pointers_named_in(output: str, tree: Path) -> list[str]:
    """The libraries that Bazel's output mentions and that are only Git LFS pointers."""
    pointers = []
    for path in files.files_under(tree):
        is_library = is_named_as_library(path.name) or path.suffix == ".a"
        if is_library and path.name in output and path.is_file() and is_lfs_pointer(path):
            pointers.append(str(path.relative_to(tree)))
    return pointers
