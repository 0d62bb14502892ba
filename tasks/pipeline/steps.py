"""The steps of each target. A stage's code is loaded only when its step has to run."""

import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from ..errors import BundlerError
from ..findings import Finding, Report, Skipped
from ..host import files, run_environments
from ..host.toolchain import programs
from ..manifests.archive import Gathered, Origins, Provenance, is_debug_file
from ..manifests.index import Artifact, ArtifactFile
from ..pins import Build, Pins, TargetPins
from ..pins.gates import Gates
from ..targets import is_named_as_library
from ..text import listing
from .builds import PlannedBuild
from .digests import Digests
from .dist import Dist
from .program import program_identity, releases
from .project import Project
from .receipts import Step, StepOutput

if TYPE_CHECKING:
    from ..fetch.store import Store
    from ..interface import Interface


class RejectedError(BundlerError):
    """A bundle did not pass. Its report says why."""

    def __init__(self, target: str, report: Report, path: Path) -> None:
        errors = [finding.rule for finding in report.findings if finding.severity == "error"]
        rules = listing(dict.fromkeys(errors))
        super().__init__(f"{target} did not pass: {rules}.", f"The report is {path}.")
        self.report = report


@dataclass(frozen=True)
class _BuildStep:
    planned: PlannedBuild
    step: Step[Gathered]


def _with_execute_bits(origins: Origins, folder: Path) -> Origins:
    """In a step's result, a changed bit makes the later steps stale, as changed bytes do."""
    marked = dict(origins)
    for name, origin in origins.items():
        if not is_named_as_library(name) and files.is_executable(folder / name):
            marked[name] = structs.replace(origin, executable=True)
    return marked


class TargetPipeline:
    def __init__(self, project: Project, pins: Pins, entry: TargetPins, digests: Digests) -> None:
        self.project, self.pins, self.entry, self.digests = project, pins, entry, digests
        self.target = entry.target
        self._work = project.work / self.target.name
        self.fetch = self._fetch_step()
        self._builds: list[_BuildStep] = []
        for build in entry.builds:
            self._builds.append(self._build_step(build))
        self.builds = [each.step for each in self._builds]
        self.patch = self._patch_step()
        self.pack = self._pack_step()

    @property
    def store(self) -> "Store":
        from ..fetch.store import Store

        return Store(
            self.project.downloads, self.project.root, self.project.scratch, self.digests.of_file
        )

    def recipe(self) -> str:
        """A digest of the pins and the files that they name. It is the same on every machine."""
        sources = [(source.origin(), source.files, source.name) for source in self.entry.sources]
        the_rest = replace(self.entry, sources=())
        named = self._contents(path for step in self._readers for path in step.inputs())
        return files.fingerprint(self.pins.release, self.pins.commit, the_rest, sources, named)

    @property
    def _readers(self) -> list[Step[Any]]:
        """The steps that make the bundle from files of the user's, beyond the pinned ones."""
        return [*self.builds, self.patch]

    def _files_read(self) -> dict[str, str | None]:
        """What those steps declare, and what the builds found that they read besides."""
        declared = [path for step in self._readers for path in step.inputs()]
        return self._contents(
            [*declared, *(path for step in self.builds for path in step.also_read())]
        )

    def _contents(self, paths: Iterable[Path]) -> dict[str, str | None]:
        """Absolute paths are left out, as other machines lack them."""
        root = self.project.root
        inside = sorted(path for path in set(paths) if path.is_relative_to(root))
        return {path.relative_to(root).as_posix(): self.digests(path) for path in inside}

    def check_ready(self, stage: str) -> None:
        """Fail now for a missing tool or file that the work up to `stage` will need."""
        if self.entry.commits:
            programs.require_git()
        if stage == "fetch":
            return
        for each in self._builds:
            each.planned.check_ready()
        if stage in ("verify", "package"):
            for required in self.entry.gates.required_exports:
                required.read_names(self.project.root)
            self._verification_tools()

    def bring_up_to_date(self) -> Path:
        """Run the stale steps up to the patch, and return the bundle's folder."""
        steps: list[Step[Any]] = [self.fetch, *self.builds, self.patch]
        for step in steps:
            step.ensure()
        return self.patch.folder

    def examine(
        self,
        dist_findings: Sequence[Finding] = (),
        *,
        compare: bool = True,
        left_behind: Mapping[str, str] | None = None,
    ) -> Report:
        """Check the bundle afresh. `dist_findings` are those on what dist/ holds of it.

        Without `compare`, the API baseline is left to the caller. `left_behind` has the former
        version of each file that a bump did not move.
        """
        from ..verify import Tools, verify_pinned

        project = self.project
        tools = Tools.find(self.pins.ndk, project.scratch, project.compiler_cache)
        tools = replace(tools, downloads=project.downloads)
        provenance = self.patch.result()
        return verify_pinned(
            self.patch.folder,
            self.entry,
            provenance,
            tools,
            [*dist_findings, *(self._check_baseline() if compare else ())],
            project.reports,
            version=self.pins.version,
            root=project.root,
            bindings=self._bindings(),
            left_behind=left_behind,
            has_baseline=compare and project.baseline(self.target.name).exists(),
        )

    def interface(self) -> "Interface":
        """What the bundle offers. It has to be up to date."""
        from ..interface import interface_of
        from ..loader.bundle import read_bundle

        bundle = read_bundle(self.patch.folder, self.target)
        return interface_of(self.patch.folder, bundle, self._bindings())

    def _bindings(self) -> bytes | None:
        from .assemble import runtime_bindings

        origins = {name: each.source for name, each in self.patch.recorded_result().items()}
        return runtime_bindings(origins, self.project.downloads)

    def _check_baseline(self) -> Iterator[Finding | Skipped]:
        from .. import interface

        name, targets_with_baseline = self.target.name, self.project.targets_with_baseline()
        offered = None
        if recorded := interface.read_baseline(self.project.baseline(name)):
            offered = self.interface()
            yield from interface.check_compatibility(recorded, offered)
        elif targets_with_baseline:
            yield interface.missing_baseline(name)
        yield from interface.check_baseline_is_current(recorded, offered)
        if name == next(iter(self.pins.targets)):  # One target speaks for those gone.
            yield from interface.check_targets_remain(targets_with_baseline, self.pins.targets)

    def _baselines(self) -> object:
        """By content and not by path, since a bump packs before it installs its new baselines."""
        recorded = self.project.targets_with_baseline()
        gone = [name for name in recorded if name not in self.pins.targets]
        return self.digests(self.project.baseline(self.target.name)), gone, bool(recorded)

    def verify(self, dist_findings: Sequence[Finding] = (), *, with_index: bool = False) -> Report:
        """Examine the bundle and write its report. Raises RejectedError if it does not pass."""
        report = self.examine(dist_findings)
        if with_index and self.project.index and report.ok:
            report.add(self.target.name, self._check_index(self.project.index, report))
        path = self.project.report(self.target.name)
        files.write(path, files.json_bytes(report.as_json()))
        if not report.ok:
            raise RejectedError(self.target.name, report, path)
        return report

    def _check_index(self, path: Path, report: Report) -> list[Finding]:
        """Only the archive itself shows which digest the pins give, and CI's checkout has none."""
        from ..verify.published import check_index

        if self.pack.why_stale():
            with files.scratch(self.project.scratch) as private:
                archive = self._write_archives(private, report)
        else:
            archive = self.pack.recorded_result()
        return list(check_index(path, self.project.root, self.project.dist, self.pins, archive))

    def packed(self) -> ArtifactFile:
        return ArtifactFile(self.pack.result(), self.pack.folder / self.entry.archive)

    def _settings(self, pinned: object, tools: object = None) -> dict[str, object]:
        return {"litert-bundler": program_identity(), "pins": pinned, "tools": tools}

    def _fetch_step(self) -> Step[Gathered]:
        entry, project = self.entry, self.project
        local = [project.root / each.local_path for each in entry.downloads if each.local_path]
        cached = [project.downloads / each.sha256 for each in entry.downloads if each.sha256]
        cached += [project.downloads / f"git-{each.commit}" / "HEAD" for each in entry.commits]
        return Step(
            name=f"fetch:{self.target.name}",
            root=project.root,
            folder=self._work / "fetched",
            action=self._fetch,
            result_type=Gathered,
            settings=lambda: self._settings((entry.downloads, entry.commits, entry.derived)),
            digests=self.digests,
            inputs=lambda: local,
            side_outputs=cached,
        )

    def _fetch(self, folder: Path) -> StepOutput[Gathered]:
        from ..fetch import cache_commits, fetch_target
        from .assemble import write_header

        origins = fetch_target(self.entry, self.store, folder)
        if any(build.reads_bundle for build in self.entry.builds):  # so that it can be included
            origins |= write_header(folder, origins, self.target, self.project.downloads)
        cached = cache_commits(self.entry, self.store)
        return StepOutput(Gathered(_with_execute_bits(origins, folder)), also_wrote=cached)

    def _build_step(self, build: Build) -> _BuildStep:
        target = self.target
        planned = PlannedBuild(
            build, target, self.project, self.pins.ndk, symbols=bool(self.entry.symbols)
        )
        after: list[Step[Gathered]] = []
        if build.reads_bundle:
            after = [self.fetch, *(earlier.step for earlier in self._builds)]

        def run(folder: Path) -> StepOutput[Gathered]:
            origin, inputs, read = planned.run([step.folder for step in after], folder)
            shipped = [name for name in files.names_under(folder) if not is_debug_file(name)]
            origins = _with_execute_bits(dict.fromkeys(shipped, origin), folder)
            return StepOutput(Gathered(origins, {build.name: inputs}), read)

        # Read once, before the build: it may write there, and so may its run for another target.
        surroundings = functools.cache(lambda: planned.surroundings(self.digests))
        pinned = (build, target.page_size, target.floor, planned.symbols)
        step = Step(
            name=f"rebuild:{target.name} {build.name}",
            root=self.project.root,
            folder=self._work / "built" / f"{build.name}.d",
            action=run,
            result_type=Gathered,
            settings=lambda: self._settings(pinned, planned.tool_versions()) | surroundings(),
            digests=self.digests,
            after=after,
            inputs=functools.cache(planned.input_files),
            why_every_run=planned.why_every_run,
            trusts_earlier_checks=True,
        )
        return _BuildStep(planned, step)

    def _patch_step(self) -> Step[dict[str, Provenance]]:
        spared = self.entry.exports_to_spare
        export_lists = Gates(required_exports=spared).possible_paths
        return Step(
            name=f"patch:{self.target.name}",
            root=self.project.root,
            folder=self._work / "bundle",
            action=self._patch,
            result_type=dict[str, Provenance],
            settings=lambda: self._settings((self.target, self.entry.edits, spared)),
            digests=self.digests,
            after=[self.fetch, *self.builds],
            inputs=lambda: self.project.files_named_by(export_lists),
        )

    def _patch(self, folder: Path) -> StepOutput[dict[str, Provenance]]:
        from .assemble import assemble

        steps = [self.fetch, *self.builds]
        return StepOutput(assemble(folder, self.entry, steps, self.project, self.digests))

    def _pack_step(self) -> Step[Artifact]:
        @functools.cache  # Read once: a check may write a file that it names.
        def surroundings() -> dict[str, object]:
            named = self.project.files_named_by(self.entry.gates.possible_paths)
            digests = {str(path): self.digests(path) for path in named}
            machine = run_environments.identity(self.target, self.project.downloads)
            return {
                "a file that `checks` or `require` names": digests,
                "what this machine can run": machine,
            }

        return Step(
            name=f"package:{self.target.name}",
            root=self.project.root,
            folder=self._work / "archive",
            action=self._pack,
            result_type=Artifact,
            settings=lambda: {
                **self._settings(self.recipe(), self._verification_tools()),
                "the files that the steps read": self._files_read(),
                "the API baseline": self._baselines(),
                **surroundings(),
            },
            digests=self.digests,
            after=[self.patch, *self.builds],  # The builds hold the debug files.
            side_outputs=[self.project.report(self.target.name)],
        )

    def _pack(self, folder: Path) -> StepOutput[Artifact]:
        report = self.verify()  # in the same step, so that no way of running can skip it
        return StepOutput(self._write_archives(folder, report))

    def _write_archives(self, folder: Path, report: Report) -> Artifact:
        from ..package.archive import Contents, write_archive

        provenance = self.patch.result()
        builds = {
            name: each
            for step in self.builds
            for name, each in step.recorded_result().builds.items()
        }
        contents = Contents(self.patch.folder, provenance, self.digests.of_file, builds)
        path = folder / self.entry.archive
        manifest = write_archive(path, contents, self.pins, self.entry, report.bundles[0])
        return Artifact(
            name=path.name,
            sha256=self.digests.of_file(path),
            size=path.stat().st_size,
            recipe=self.recipe(),
            target=self.target.name,
            manifest=manifest,
            made_by=releases(),
            inputs=self._files_read() or None,
            symbols=self._pack_symbols(folder),
        )

    def _pack_symbols(self, folder: Path) -> Artifact | None:
        from ..package.archive import write_symbols

        if not self.entry.symbols:
            return None
        path = folder / self.entry.symbols
        write_symbols(path, [step.folder for step in self.builds])
        return Artifact(path.name, self.digests.of_file(path), path.stat().st_size, "")

    def _verification_tools(self) -> object:
        """What changes when a tool that verification uses does. A missing tool is an error."""
        ndk = programs.optional_ndk(self.pins.ndk)
        used = (programs.require_readelf(ndk), programs.find_strip(ndk))
        return [programs.identity(program) for program in used]


class Pipeline:
    def __init__(self, project: Project, pins: Pins) -> None:
        index = pins.package.index
        project = replace(project, index=project.root / index if index else None)
        self.project, self.pins = project, pins
        self.digests = Digests(project.work / "digests.json")
        self.targets = {
            name: TargetPipeline(project, pins, entry, self.digests)
            for name, entry in pins.targets.items()
        }

    @functools.cached_property
    def dist(self) -> Dist:
        recipes = {name: target.recipe() for name, target in self.targets.items()}
        project = self.project
        for path in (project.root / each for each in self.pins.package.extra):
            # It would count as a generated file, which `clean` and the next release remove.
            if Path(os.path.realpath(path)).is_relative_to(os.path.realpath(project.dist)):
                raise BundlerError(
                    f"pins.yaml: `extra` names {path}, which is in dist/ already.",
                    "Have it built in another folder.",
                )
        return Dist(
            root=project.root,
            folder=project.dist,
            work=project.work,
            edited=project.edited,
            pins=self.pins,
            recipes=recipes,
            digests=self.digests,
            extra={Path(path).name: path for path in self.pins.package.extra},
            index=project.index,
        )
