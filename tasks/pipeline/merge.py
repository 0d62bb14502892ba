"""Joins the dist/ folders that separate jobs made from the same pins."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import BundlerError
from ..findings import Report
from ..findings.render import findings_text
from ..host import files
from ..host.archives.reader import open_archive
from ..interface import (
    check_compatibility,
    check_targets_remain,
    interface_of,
    missing_baseline,
    read_baseline,
)
from ..loader.bundle import read_bundle
from ..manifests.archive import MANIFEST
from ..manifests.index import ArtifactFile, read_index
from .program import releases
from .receipts import changed_input
from .steps import Pipeline, TargetPipeline


def merge(pipeline: Pipeline, folders: Sequence[Path]) -> None:
    offered = []
    for folder in folders:
        if not folder.is_dir():
            raise BundlerError(f"{folder} is not a folder.", "Name the dist/ folder of each job.")
        for artifact in read_index(folder / MANIFEST):
            offered.append(ArtifactFile(artifact, folder / artifact.name))
    archives = [_choose(target, offered) for target in pipeline.targets.values()]
    for target, archive in zip(pipeline.targets.values(), archives, strict=True):
        _check_baseline(archive, target)
    dist, root = pipeline.dist, pipeline.project.root
    extra = {name: _choose_extra(root / path, folders) for name, path in dist.extra.items()}
    dist.hold_merged(extra)
    dist.update(archives)


def _choose_extra(own: Path, folders: Sequence[Path]) -> Path:
    """The project's own copy of an `extra` file, or that of a job, such as one on macOS."""
    candidates = [own, *(folder / own.name for folder in folders)]
    copies = [path for path in candidates if path.is_file()]
    if not copies:
        raise BundlerError(
            f"pins.yaml: `extra` names {own}, which is neither there nor in any of the folders.",
            "Build it first, or name the folder of the job that builds it.",
        )
    digest = files.sha256(copies[0])
    for path in copies:
        listed = [each for each in read_index(path.parent / MANIFEST) if each.name == path.name]
        if files.sha256(path) != digest or any(each.sha256 != digest for each in listed):
            raise BundlerError(
                f"{path} differs from its {MANIFEST}, or from another copy of that file.",
                "Build it in one job only, and run that job again.",
            )
    return copies[0]


def _choose(target: TargetPipeline, offered: Sequence[ArtifactFile]) -> ArtifactFile:
    name = target.target.name
    candidates = [each for each in offered if each.artifact.target == name]
    if not candidates:
        raise BundlerError(
            f"None of the folders has a {MANIFEST} that lists {name}.",
            "Name the dist/ of every target's job.",
        )
    for each in candidates:
        artifact = each.artifact
        _check_release(each)
        _check_sources(each, target)
        for file in each.with_symbols():
            is_intact = files.sha256(file.path) == file.artifact.sha256
            if not is_intact or artifact != candidates[0].artifact:
                raise BundlerError(
                    f"{file.path} differs from its {MANIFEST}, or from another job's.",
                    "Run that job again.",
                )
    return candidates[0]


def _check_release(offered: ArtifactFile) -> None:
    made_by = offered.artifact.made_by or {}
    for name, here in releases().items():
        if made_by.get(name) != here:
            raise BundlerError(
                f"{offered.path} was made with another release of {name}: "
                f"{made_by.get(name, 'one that it does not name')}, and this is {here}.",
                f"Install the same release of {name} in every job, and run that job again.",
            )


def _check_sources(offered: ArtifactFile, target: TargetPipeline) -> None:
    artifact = offered.artifact
    remedy = "Run every job on the same commit."
    if change := changed_input(artifact.inputs, target.project.root, target.digests):
        raise BundlerError(f"{offered.path} was built from other files: {change}.", remedy)
    for source in target.entry.downloads:  # The job that merges need not have these.
        digest = source.local_path and target.digests(target.project.root / source.local_path)
        if digest and digest != source.sha256:
            raise BundlerError(f"{source.local_path} is not what is pinned.", remedy)
    if artifact.name != target.entry.archive or artifact.recipe != target.recipe():
        raise BundlerError(
            f"{offered.path} was made from other pins, or other files that they name.", remedy
        )


def _check_baseline(offered: ArtifactFile, target: TargetPipeline) -> None:
    """A job may have had another baseline than this checkout, or none."""
    name, project, report = target.target.name, target.project, Report()
    if not project.targets_with_baseline():
        return
    if baseline := read_baseline(project.baseline(name)):
        with files.scratch(project.scratch) as private:
            with open_archive(offered.path, str(offered.path)) as archive:
                archive.extract_all(private)
            folder = private / target.entry.folder
            interface = interface_of(folder, read_bundle(folder, target.target))
        report.add(name, check_compatibility(baseline, interface))
    else:
        report.add(name, [missing_baseline(name)])
    if name == next(iter(target.pins.targets)):
        report.add(name, check_targets_remain(project.targets_with_baseline(), target.pins.targets))
    report.waive(target.entry.waivers)
    if not report.ok:
        raise BundlerError(
            f"{offered.path} does not agree with the API baseline.\n{findings_text(report)}",
            "Run every job on the same commit.",
        )
