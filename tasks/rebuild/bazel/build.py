"""The `bazel` build kind: builds one label in a private copy of a pinned source tree."""

import json
import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...elf.image import MAGIC
from ...errors import BundlerError
from ...host import files, log, process
from ...host.content import head_of, is_lfs_pointer
from ...host.toolchain.compiler import BUILD_ID_FLAG, page_size_flags
from ...host.toolchain.programs import require_bazel
from ...manifests.archive import Origin
from ...pins import BazelBuild
from ...targets import Target, is_named_as_library
from ...text import listing, redact
from ..context import BuildContext, BuildResult, failure, run_logged
from .remote import write_shared_settings
from .source_tree import copy_tree_files, prepare_tree, run_prepare
from .starlark import WORKSPACE_FILES, set_api_level, unread_defines

_DEBUG_FLAGS = ("--copt=-g", "--strip=never", f"--linkopt={BUILD_ID_FLAG}")


@dataclass(frozen=True)
class BuildEvents:
    outputs: list[Path]  # the label's default outputs
    execution_root: Path
    bazel_version: str

    @property
    def external_repositories(self) -> list[Path]:
        """The directories of the dependencies that Bazel fetched."""
        output_base = self.execution_root.parent.parent
        return list(output_base.glob("external/*"))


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
        if build.prepare:
            run_prepare(build, context.target, context.root, tree)
        if not any((tree / name).exists() for name in WORKSPACE_FILES):
            raise BundlerError(
                f"The source of build {build.name} has no WORKSPACE or MODULE.bazel at its top.",
                "Check the source, or add one with `overlay`.",
            )
        copy_tree_files(build, tree, context.folder)
        api_level = None
        if context.ndk:
            api_level = set_api_level(tree, context.target, context.ndk)
        log.info("running Bazel", target=context.target.name, label=build.label, log=str(log_path))
        events = _run_bazel(build, context, tree, log_path)
        shutil.copyfile(_choose_output(build, events.outputs), context.folder / build.output)
        for name in unread_defines(build.flags, [tree, *events.external_repositories]):
            log.warning(
                f"--define {name} occurs nowhere in the Bazel files of the source or its "
                "dependencies, so Bazel ignores it",
                build=build.name,
            )
    return BuildResult(_origin(build, context, events.bazel_version, api_level), files_read=[])


def _bazel_arguments(build: BazelBuild, target: Target) -> list[str]:
    """The flags that decide the result. Ours come last, so that they override the user's."""
    linkopts = [f"--linkopt={flag}" for flag in page_size_flags(target)]
    return [*build.flags, "--compilation_mode=opt", *linkopts]


def _origin(
    build: BazelBuild, context: BuildContext, bazel_version: str, api_level: int | None
) -> Origin:
    root = context.root
    overlay = {}
    for _, local in build.overlay:
        for path in files.files_under(root / local):
            overlay[os.path.relpath(path, root)] = files.sha256(path)
    for _, source in build.overlay_downloads:
        overlay[source.label] = context.store.get(source).name  # The store names it by its digest.
    scripts = {}
    for word in files.words_naming_files(build.prepare, root):
        if not os.path.isabs(word):
            scripts[word] = files.sha256(root / word)
    tools = {"bazel": bazel_version}
    if context.ndk:
        tools["ndk"] = context.ndk.version
    return Origin(
        build=build.name,
        source=build.source.origin(),
        patches={patch: files.sha256(root / patch) for patch in build.patches},
        overlay=overlay,
        sources=scripts or None,
        prepare=_without_secrets(list(build.prepare)) or None,
        api_level=api_level,
        label=build.label,
        flags=_without_secrets(_bazel_arguments(build, context.target)),
        tools=tools,
    )


def _without_secrets(flags: list[str]) -> list[str]:
    redacted = []
    previous = ""
    for flag in flags:
        # The value of a flag such as --remote_header can be given as the next word.
        if re.fullmatch(r"--\w*header", previous):
            redacted.append("***")
        else:
            redacted.append(redact(flag))
        previous = flag
    return redacted


def _run_bazel(build: BazelBuild, context: BuildContext, tree: Path, log_path: Path) -> BuildEvents:
    target = context.target
    env = write_shared_settings(context.private, context.root)
    if context.ndk:
        env["ANDROID_NDK_HOME"] = str(context.ndk.root)
    # Some launchers of Bazel split arguments at spaces, which an absolute path might hold.
    private = os.path.relpath(context.private, tree)
    command: process.Command = [
        require_bazel(),
        "--batch",  # Start no server, so that none is left running.
        f"--bazelrc={private}/bazelrc",
        "build",
        *_bazel_arguments(build, target),
        f"--build_event_json_file={private}/events",
        "--experimental_convenience_symlinks=ignore",
        "--color=no",
        "--curses=no",
        build.label,
    ]
    title = f"{build.name} for {target.name}"
    status = run_logged(command, title=title, cwd=tree, env=env, log_path=log_path)
    if status != 0:
        subject = f"Bazel, building {build.label} for {target.name},"
        raise failure(subject, status, log_path, _lfs_advice(tree, log_path))
    return _read_events(context.private / "events")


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


def _choose_output(build: BazelBuild, outputs: list[Path]) -> Path:
    """The one output that is named as `output` is, or as a library, or else the one ELF file."""
    same_name = [path for path in outputs if path.name == build.output]
    libraries = [path for path in outputs if is_named_as_library(path.name)]
    elf_files = [path for path in outputs if path.is_file() and head_of(path).startswith(MAGIC)]
    for candidates in (same_name, libraries, elf_files):
        if len(candidates) == 1:
            return candidates[0]
    given = listing(path.name for path in outputs) or "no file"
    raise BundlerError(
        f"{build.label} gives {given}; "
        f"it must give one ELF file, or one file named {build.output}.",
        "Name a `cc_binary` with `linkshared = True`, or a `cc_shared_library`.",
    )


def _read_events(path: Path) -> BuildEvents:
    """Read the file of --build_event_json_file, which has one event a line."""
    file_sets: dict[str, Any] = {}
    default_sets: list[str] = []
    root, version = Path(), "unknown"
    with path.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            event = json.loads(line)
            version = event.get("started", {}).get("buildToolVersion", version)
            root = Path(event.get("workspaceInfo", {}).get("localExecRoot", root))
            if "namedSetOfFiles" in event:
                file_sets[event["id"]["namedSet"]["id"]] = event["namedSetOfFiles"]
            for group in event.get("completed", {}).get("outputGroup", ()):
                if group.get("name") == "default":
                    default_sets += _set_ids(group)
    return BuildEvents(_files_of(default_sets, file_sets, root), root, version)


def _set_ids(holder: dict[str, Any]) -> list[str]:
    """The file sets that an output group, or another file set, includes."""
    return [reference["id"] for reference in holder.get("fileSets", ())]


def _files_of(set_ids: list[str], file_sets: dict[str, Any], root: Path) -> list[Path]:
    """The files of these sets and of all the sets that they include, each file once."""
    paths = []
    pending, seen = list(set_ids), set()
    while pending:
        set_id = pending.pop(0)
        if set_id in seen:
            continue
        seen.add(set_id)
        pending += _set_ids(file_sets[set_id])
        for file in file_sets[set_id].get("files", ()):
            paths.append(root.joinpath(*file.get("pathPrefix", ()), file["name"]))
    return list(dict.fromkeys(paths))
