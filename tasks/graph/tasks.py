"""The doit tasks of one pins.yaml."""

import fnmatch
import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from doit.exceptions import InvalidCommand

from ..errors import BundlerError, InTheWayError, NotCheckedError, ToolError, os_errors
from ..findings import Report
from ..findings.verdicts import require_checked
from ..host import files, log
from ..pipeline import Pipeline, RejectedError, TargetPipeline, cache_folder
from ..pipeline.dist import ArtifactKind, Dist, wanted_artifacts
from ..pipeline.receipts import Step
from ..targets import advice_for_unknown_target, find_target
from .adapters import META_KEY, Cleaner, MakersOf, Task, TaskInfo, UpToDate, new_task
from .command_line import CommandLine
from .usage import STAGES

_NEVER_UP_TO_DATE = UpToDate(lambda: "verify repeats its checks on every run")
_EXTRA = "extra"
_EXTRA_MAKERS = "_extra_makers"


class Graph:
    def __init__(self, pipeline: Pipeline, line: CommandLine) -> None:
        self.pipeline, self.project, self.line = pipeline, pipeline.project, line
        self._is_packaging = self._has_broken_tool = False
        self._is_published = {
            name: UpToDate(partial(self._why_unpublished, target))
            for name, target in pipeline.targets.items()
        }
        # A task of the user's may write an extra file, and only package:extra waits for that.
        self._reads_extra = line.needs_bundler or _names_only_targets(line.tasks)
        self._is_complete = UpToDate(
            lambda: pipeline.dist.why_incomplete(read_extra=self._reads_extra)
        )

    def tasks(self) -> Iterator[Task]:
        subtasks = {f"{task['basename']}:{task['name']}": task for task in self._subtasks()}
        names = _select(self.line.tasks, subtasks)
        self._is_packaging = any(name.startswith("package:") for name in names)
        selected = [subtasks[name]["meta"][META_KEY] for name in names]
        yield new_task(
            "_ready",
            partial(self._get_ready, selected),
            clean=[Cleaner("cache/work and cache/reports", self._clean_cache)],
        )
        if self.pipeline.pins.package.extra:
            yield self._extra_makers_task()
        for stage, doc in STAGES.items():
            checks = _checks_of([task for task in subtasks.values() if task["basename"] == stage])
            meta = {META_KEY: TaskInfo()}
            yield {"basename": stage, "name": None, "doc": doc, "uptodate": checks, "meta": meta}
        for argument, name in aliases_among(self.line.tasks).items():
            yield _alias(argument, subtasks[name])
        yield from subtasks.values()

    def _subtasks(self) -> Iterator[Task]:
        for name, target in self.pipeline.targets.items():
            yield self._steps_task("fetch", target, [target.fetch], after="_ready")
            yield self._steps_task("rebuild", target, target.builds, after=f"fetch:{name}")
            yield self._steps_task("patch", target, [target.patch], after=f"rebuild:{name}")
            yield self._target_task(
                "verify",
                target,
                partial(self._verify, target),
                task_dep=[f"patch:{name}"],
                uptodate=[_NEVER_UP_TO_DATE],
            )
            published = [f"dist/{file_name}" for file_name in target.entry.dist_names]
            yield self._target_task(
                "package",
                target,
                partial(self._package, target),
                task_dep=[f"patch:{name}"],
                targets=published,
                uptodate=self._dist_checks([name]),
                clean=[Cleaner(", ".join(published), partial(self._withdraw, target))],
            )
        for file_name, kind in wanted_artifacts(self.pipeline.pins).items():
            yield self._artifact_task(file_name, kind)
        if self.pipeline.pins.package.extra:
            yield self._extra_task()

    def _dist_checks(self, targets: Iterable[str]) -> list[UpToDate]:
        """That dist/ has the archives of these targets, and the files that go with them."""
        return [*(self._is_published[name] for name in targets), self._is_complete]

    def _get_ready(self, selected: Sequence[TaskInfo]) -> None:
        """Fail for a missing tool before any work starts, and clear away a killed run's files."""
        for info in selected:
            if info.stage == _EXTRA and self.line.needs_bundler:  # Else a task may yet make them.
                self.pipeline.dist.require_extra_files()
            elif info.target:
                self.pipeline.targets[info.target].check_ready(info.stage)
        self.project.tidy()

    def _target_task(
        self, stage: str, target: TargetPipeline, work: Callable[[], object], **fields: object
    ) -> Task:
        name = target.target.name
        report = self.project.report(name)

        def locked_work() -> None:
            with self.project.working_on(name):
                try:
                    with os_errors(self.project.root):
                        work()
                except BundlerError as error:
                    self._after_failure(error, report)
                    raise

        info = TaskInfo(stage, name, strict=self.line.options.strict)
        if stage in ("verify", "package"):
            info.report = report
        if stage == "package":
            info.archive = self.project.dist / target.entry.archive
        return new_task(stage, locked_work, info, name=name, **fields)

    def _steps_task(
        self, stage: str, target: TargetPipeline, steps: Sequence[Step[Any]], after: str
    ) -> Task:
        def why_stale() -> str | None:
            for step in steps:
                if reason := step.why_stale():
                    return reason
            return None

        def work() -> None:
            for step in steps:
                step.ensure(always=self.line.options.always)

        def clean() -> None:
            with self.project.exclusive():
                for step in steps:
                    step.clean()

        return self._target_task(
            stage,
            target,
            work,
            task_dep=[after],
            uptodate=[UpToDate(why_stale)],
            clean=[Cleaner(self._describe([step.folder for step in steps]), clean)],
        )

    def _artifact_task(self, file_name: str, kind: ArtifactKind) -> Task:
        """Each target's own task keeps these files current. This one is for others to depend on."""
        pins = self.pipeline.pins
        names = kind.targets(pins)
        extra = [_EXTRA] if pins.package.extra and not kind.android_only else []
        return new_task(
            "package",
            partial(self._make_artifact, file_name, kind),
            name=kind.name,
            doc=f"dist/{file_name}",
            task_dep=[f"package:{name}" for name in (*names, *extra)],
            targets=[f"dist/{file_name}"],
            uptodate=self._dist_checks(names),
        )

    def _extra_task(self) -> Task:
        """Like an artifact's task, for the user's own files."""
        pipeline = self.pipeline

        def publish() -> None:
            pipeline.dist.require_extra_files()
            with self.project.working_on("dist"):
                pipeline.dist.update()

        def why_stale() -> str | None:
            return pipeline.dist.missing_extra_file() or pipeline.dist.why_incomplete()

        paths = pipeline.pins.package.extra
        return new_task(
            "package",
            publish,
            TaskInfo(_EXTRA),
            name=_EXTRA,
            task_dep=[f"package:{name}" for name in pipeline.targets],
            calc_dep=[_EXTRA_MAKERS],
            targets=[f"dist/{posixpath.basename(path)}" for path in paths],
            uptodate=[*self._is_published.values(), UpToDate(why_stale)],
        )

    def _extra_makers_task(self) -> Task:
        """Tells doit which tasks of the user's make an extra file, so that those run first."""
        makers = MakersOf(self.project.root / path for path in self.pipeline.pins.package.extra)
        return new_task(
            _EXTRA_MAKERS, lambda: None, actions=[makers.as_dependencies], uptodate=[makers]
        )

    def _make_artifact(self, file_name: str, kind: ArtifactKind) -> None:
        self._update_dist(kind if self.line.options.always else None)
        if not (self.project.dist / file_name).exists():  # `-s` leaves the archives' tasks out
            raise BundlerError(
                f"dist/{file_name} cannot be made, because dist/ lacks the current archives.",
                "Run `package` first.",
            )

    def _update_dist(self, remake: ArtifactKind | None = None) -> None:
        with self.project.working_on("dist"):
            self._dist.update(remake=remake, read_extra=self._reads_extra)

    @property
    def _dist(self) -> Dist:
        """For changing it. A tool that is broken ends that, for every target."""
        if self._has_broken_tool:
            raise ToolError("dist/ is left as it is, since a tool failed.", "Fix that tool first.")
        return self.pipeline.dist

    def _after_failure(self, error: BundlerError, report: Path) -> None:
        if not isinstance(error, RejectedError | NotCheckedError):
            report.unlink(missing_ok=True)  # an earlier report must not speak for this run
        if isinstance(error, ToolError):
            self._has_broken_tool = True
        elif self._is_packaging:  # Even a run that fails leaves no archive of outdated pins.
            with suppress(BundlerError):  # `error` is the one to report
                self._update_dist()

    def _verify(self, target: TargetPipeline) -> None:
        with log.step(f"verify:{target.target.name}"):
            target.verify(self.pipeline.dist.check(target.target.name), with_index=True)
        self._require_checked(target)

    def _require_checked(self, target: TargetPipeline) -> None:
        """Under --strict. The report is this run's, or one that the pack step's receipt covers."""
        if self.line.options.strict:
            path = self.project.report(target.target.name)
            require_checked(Report.from_json(files.read_record(path)))

    def _why_unpublished(self, target: TargetPipeline) -> str | None:
        if reason := target.pack.why_stale():
            return reason
        self._require_checked(target)
        return self.pipeline.dist.why_unpublished(target.pack.recorded_result())

    def _package(self, target: TargetPipeline) -> None:
        try:
            target.pack.ensure(always=self.line.options.always)
        except RejectedError:
            if not self._has_broken_tool:
                self._dist.update(withdrawn=[target.target.name], read_extra=self._reads_extra)
            raise
        self._require_checked(target)
        self._dist.update([target.packed()], read_extra=self._reads_extra)
        self._is_complete.forget()  # it may have passed only because dist/ had no archive

    def _withdraw(self, target: TargetPipeline) -> None:
        with self.project.exclusive():
            target.pack.clean()
            try:
                self.pipeline.dist.update(withdrawn=[target.target.name])
            except InTheWayError as error:  # the archive is gone, and the user's file stays
                log.warning(error.problem)

    def _clean_cache(self) -> None:
        with self.project.exclusive():
            cache_folder.clean(self.project.cache)

    def _describe(self, paths: Sequence[Path]) -> str:
        return ", ".join(str(path.relative_to(self.project.root)) for path in paths) or "nothing"


def _names_only_targets(arguments: Sequence[str]) -> bool:
    """Whether all are like `package:android-arm64`, so that no task of the user's will run."""
    parts = [argument.partition(":") for argument in arguments]
    return bool(parts) and all(stage in STAGES and find_target(name) for stage, _, name in parts)


def _checks_of(tasks: Sequence[Task]) -> list[UpToDate]:
    """Their `uptodate` checks, each once."""
    checks = []
    for task in tasks:
        checks += task["uptodate"]
    return list(dict.fromkeys(checks))


def _alias(argument: str, subtask: Task) -> Task:
    """The same task under another name. A mere dependency on it would do nothing under `-s`."""
    task = {key: value for key, value in subtask.items() if key not in ("name", "targets")}
    return task | {"basename": argument}


def aliases_among(arguments: Sequence[str]) -> dict[str, str]:
    """The arguments that name a task by another spelling of its target, each with that task."""
    aliases = {}
    for argument in arguments:
        stage, _, spelling = argument.partition(":")
        target = find_target(spelling)
        if stage in STAGES and target and spelling != target.name:
            aliases[argument] = f"{stage}:{target.name}"
    return aliases


def _select(arguments: Sequence[str], names: Collection[str]) -> set[str]:
    """Those of our subtasks, `names`, that are asked for. With no argument, the default ones."""
    aliases = aliases_among(arguments)
    selected: set[str] = set()
    for argument in arguments or ["package"]:
        pattern = aliases.get(argument, argument)
        found = fnmatch.filter(names, pattern) or fnmatch.filter(names, f"{pattern}:*")
        stage, _, _ = argument.partition(":")
        if not found and stage in STAGES:  # doit would take a pattern that selects nothing as done
            advice = advice_for_unknown_target(argument, fnmatch.filter(names, f"{stage}:*"))
            raise InvalidCommand(f"'{argument}' selects no task of this pins.yaml. {advice}")
        selected.update(found)
    return selected
