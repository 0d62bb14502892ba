"""Reads the entries under `builds`."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ..targets import Target
from . import values
from .document import Fields, Value
from .model import BazelBuild, Build, CcBuild, CommandBuild, Source
from .sources import SourceReader


@dataclass(frozen=True)
class _Entry:
    """One entry of `builds`, to be read for one target."""

    name: str
    outputs: tuple[str, ...]
    settings: Value  # what stands under the key of its kind
    target: Target
    sources: SourceReader


def _cc(entry: _Entry) -> CcBuild:
    fields = entry.settings.fields(
        ["sources"], ["include", "flags", "target_flags", "link", "toolchain"]
    )
    if not fields["sources"].texts():
        raise fields["sources"].error("`sources` is empty.", "List the C or C++ files to compile.")
    return CcBuild(
        entry.name,
        entry.outputs,
        sources=fields["sources"].texts(),
        include=fields["include"].texts(),
        flags=_flags(fields, entry.target),
        link=values.file_names(fields["link"]),
        toolchain=_toolchain(fields, entry.target),
    )


def _command(entry: _Entry) -> CommandBuild:
    fields = entry.settings.fields(["run"], ["inputs"])
    run = values.command(fields["run"], entry.sources.placeholders)
    if not run or (fields["run"].is_scalar and " " in run[0]):
        raise fields["run"].error(
            "`run` must list a program and its arguments. No shell reads it.",
            "Write it as in `run: [./build.sh, --release]`.",
        )
    inputs = fields["inputs"].texts() if "inputs" in fields else None
    return CommandBuild(entry.name, entry.outputs, run=run, inputs=inputs)


def _bazel(entry: _Entry) -> BazelBuild:
    fields = entry.settings.fields(
        ["source", "label"], ["flags", "target_flags", "patches", "overlay", "prepare", "files"]
    )
    labels = fields["label"].items() or [
        fields["label"]
    ]  # An empty list is reported as a bad value.
    overlay = _overlay(fields["overlay"])
    overlay_downloads = _overlay_downloads(fields["overlay"], entry.sources)
    overlaid = tuple(destination for destination, _ in (*overlay, *overlay_downloads))
    return BazelBuild(
        entry.name,
        entry.outputs,
        source=entry.sources.tree(fields["source"], entry.target, overlaid),
        labels=tuple(
            label.matching(r"(?:@|//|:)\S+", "a label, such as //lib:runtime") for label in labels
        ),
        flags=_flags(fields, entry.target),
        patches=fields["patches"].texts(),
        overlay=overlay,
        overlay_downloads=overlay_downloads,
        prepare=values.command(fields["prepare"], entry.sources.placeholders),
        files=values.members(fields["files"], entry.sources.placeholders),
        entry=entry.settings,
    )


# `preflight` has no reader, because it has no settings: a target only names it.
_READERS: dict[str, Callable[[_Entry], Build]] = {"cc": _cc, "bazel": _bazel, "command": _command}


def read_build(name: str, entry: Value, target: Target, sources: SourceReader) -> Build:
    fields = entry.fields(["output"], _READERS)
    kind = fields.one_of(*_READERS)
    if kind == "cc":  # It links one library.
        outputs: tuple[str, ...] = (values.file_name(fields["output"]),)
    else:
        outputs = tuple(map(_output, fields["output"].items() or [fields["output"]]))
    return _READERS[kind](_Entry(name, outputs, fields[kind], target, sources))


def _output(value: Value) -> str:
    """A relative path in the bundle, or a glob of such paths."""
    example = re.sub(r"[*?]|\[.+?\]", "x", value.text())
    if values.bundle_path(value, example) != example:
        values.file_name(value)  # raises, since litert-bundler writes a file of this name
    if "**" in value.text():
        raise value.error("`**` is not supported.", "Write one glob for each folder.")
    return value.text()


def _flags(fields: Fields, target: Target) -> tuple[str, ...]:
    # The flags of every target are read, so that a mistake in any of them is reported.
    by_target = values.by_target(fields["target_flags"])
    target_flags = {each: flags.texts() for each, flags in by_target.items()}
    return fields["flags"].texts() + target_flags.get(target, ())


def _toolchain(fields: Fields, target: Target) -> str:
    """`ndk` applies to Android targets only, so that one entry can serve every target."""
    if "toolchain" not in fields:
        return "embedded"
    chosen = fields["toolchain"].choice(["embedded", "ndk"])
    return chosen if target.android else "embedded"


def _overlay(overlay: Value) -> tuple[tuple[str, str], ...]:
    if overlay.is_scalar:  # A single folder is laid over the top of the tree.
        return tuple(("", folder) for folder in overlay.texts())
    pairs = []
    for destination, local in overlay.pairs():
        if local.is_scalar:
            pairs.append((values.inner_path(destination, destination.text()), local.text()))
    return tuple(pairs)


def _overlay_downloads(overlay: Value, sources: SourceReader) -> tuple[tuple[str, Source], ...]:
    if overlay.is_scalar:
        return ()
    pairs = []
    for key, download in overlay.pairs():
        if download.is_scalar:
            continue
        destination = values.inner_path(key, key.text())
        if not destination or key.text().endswith("/"):
            raise key.error(
                f"{key.text()!r} is a folder, and a download is one file.",
                "Write the file's whole path in the source.",
            )
        pairs.append((destination, sources.file(download)))
    return tuple(pairs)
