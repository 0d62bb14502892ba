"""Steps, and the receipts that say whether one is up to date.

doit tests outputs only for existence, trusts mtimes, ignores changes to code, and saves its records
at exit. Here a step removes its receipt before it starts and writes it when it is done, so a kill
at any moment leaves it stale. The receipt has a digest of all that the step read and wrote.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from ..errors import BundlerError, os_errors
from ..host import files, log
from .digests import Digests

Result = TypeVar("Result")

Contents = dict[str, str | None]
"""Digests by path. None stands for a file that is absent."""


class Receipt(msgspec.Struct, frozen=True, dict=True):
    settings: dict[str, str]  # a digest of each, by the name that `info` shows
    earlier: dict[str, str]  # what each earlier step had made, by its name
    inputs: Contents
    also_read: Contents
    outputs: Contents
    side_outputs: Contents
    also_wrote: Contents
    result: Any

    @functools.cached_property
    def made(self) -> str:
        return files.fingerprint(self.outputs, self.result)


@dataclass(frozen=True)
class StepOutput(Generic[Result]):
    result: Result
    also_read: Sequence[Path] = ()  # inputs that only doing the work revealed, such as headers
    also_wrote: Sequence[Path] = ()  # the same for side outputs, such as Git LFS objects


@dataclass(frozen=True, kw_only=True)
class Step(Generic[Result]):
    name: str
    root: Path  # the project's folder
    folder: Path  # holds the outputs, and nothing else
    action: Callable[[Path], StepOutput[Result]]
    result_type: type[Result]
    settings: Callable[[], Mapping[str, object]]  # all but files that the outputs depend on
    digests: Digests
    after: Sequence["Step[Any]"] = ()
    inputs: Callable[[], Sequence[Path]] = tuple  # the user's files
    side_outputs: Sequence[Path] = ()  # what it writes outside its folder
    quiet: bool = False
    why_every_run: str | None = None  # set where no receipt can show that it is up to date
    # Whether to skip the earlier steps that this process has found up to date. Builds do, so that
    # the time grows in proportion to their number. The step that gathers their files checks all.
    trusts_earlier_checks: bool = False
    _has_run: threading.Event = field(default_factory=threading.Event)  # in this process
    _was_current: threading.Event = field(default_factory=threading.Event)  # when last looked at

    def why_stale(self) -> str | None:
        """The first reason to run the step, for a person to read. None if it is up to date."""
        if self.why_every_run and not self._has_run.is_set():
            return self.why_every_run
        return self._why_outdated([*self._earlier_steps_to_check(), self])

    def _why_outdated(self, steps: Sequence["Step[Any]"]) -> str | None:
        try:
            for step in steps:
                step._was_current.clear()
                if reason := step._first_difference():
                    return reason
                step._was_current.set()
            return None
        except BundlerError as error:
            return error.problem
        except OSError as error:
            return str(error)
        finally:
            self.digests.save()

    def result(self) -> Result:
        """Raises if the step is stale."""
        if reason := self._why_outdated([*self._earlier_steps, self]):
            raise self._stale_error(reason)
        return self.recorded_result()

    def recorded_result(self) -> Result:
        """For a caller that has just found the step up to date, and need not check it again."""
        receipt = self._read_receipt()
        if not receipt:
            raise self._stale_error("its receipt is missing")
        return msgspec.convert(receipt.result, self.result_type)

    def also_read(self) -> list[Path]:
        """What its last run read beyond its inputs, and the paths at which it looked for a file."""
        receipt = self._read_receipt()
        return [self.root / name for name in receipt.also_read] if receipt else []

    def ensure(self, *, always: bool = False) -> None:
        """Run the step if it is stale, or if `always` is set."""
        if always or self.why_stale():
            self._run()

    def clean(self) -> None:
        self._was_current.clear()
        files.remove(self._receipt_path)
        files.remove(self.folder)

    def _stale_error(self, reason: str) -> BundlerError:
        return BundlerError(
            f"{self.name} is not up to date: {reason}.",
            "Run again, with the steps that it depends on.",
        )

    def _run(self) -> None:
        with nullcontext() if self.quiet else log.step(self.name), os_errors(self.folder):
            for step in self._earlier_steps_to_check():
                if reason := self._why_outdated([step]):
                    raise step._stale_error(reason)
            self.clean()
            self.folder.mkdir(parents=True)
            started = self.folder.stat().st_ctime_ns
            # Taken before the work, so that an input that changes meanwhile leaves the step stale.
            settings, earlier, inputs = self._settings(), self._earlier(), self._inputs()
            output = self.action(self.folder)
            receipt = Receipt(
                settings=settings,
                earlier=earlier,
                inputs=inputs,
                also_read=self._contents(output.also_read),
                outputs=self._outputs(),
                side_outputs=self._contents(self.side_outputs),
                also_wrote=self._contents(output.also_wrote),
                result=msgspec.to_builtins(output.result),
            )
            for path in output.also_read:
                if path.exists() and path.stat().st_ctime_ns > started:
                    raise BundlerError(f"{path} changed during {self.name}.", "Run again.")
            record = msgspec.to_builtins(receipt)
            sealed = {"receipt": record, "seal": files.fingerprint(record)}
            files.write(self._receipt_path, files.json_bytes(sealed))
        self._has_run.set()
        self.digests.save()

    @functools.cached_property
    def _earlier_steps(self) -> list["Step[Any]"]:
        """All that lead to this step, in the order that they run."""
        steps: dict[Path, Step[Any]] = {}
        for step in reversed(self.after):  # The last has most of the others before it.
            if step.folder not in steps:
                steps = {each.folder: each for each in (*step._earlier_steps, step)} | steps
        return list(steps.values())

    def _earlier_steps_to_check(self) -> list["Step[Any]"]:
        if not self.trusts_earlier_checks:
            return self._earlier_steps
        return [step for step in self._earlier_steps if not step._was_current.is_set()]

    def _first_difference(self) -> str | None:
        receipt = self._read_receipt()
        if not receipt:
            return f"{self.name} has not run to its end"
        for what, digest in self._settings().items():
            if receipt.settings.get(what) != digest:
                return f"{what} changed"
        if receipt.earlier != self._earlier():
            return f"the files that {self.name} starts from were made again"
        also_read = [self.root / name for name in receipt.also_read]
        also_wrote = [self.root / name for name in receipt.also_wrote]
        return (
            _difference(receipt.inputs, self._inputs())
            or _difference(receipt.also_read, self._contents(also_read))
            or _difference(receipt.outputs, self._outputs())
            or _difference(receipt.side_outputs, self._contents(self.side_outputs))
            or _difference(receipt.also_wrote, self._contents(also_wrote))
        )

    @property
    def _receipt_path(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}.json")

    def _read_receipt(self) -> Receipt | None:
        """None if it is absent or damaged, or was written by a release with another format."""
        try:
            return _decode_receipt(self._receipt_path.read_bytes())
        except OSError:
            return None

    def _settings(self) -> dict[str, str]:
        return {what: files.fingerprint(value) for what, value in self.settings().items()}

    def _earlier(self) -> dict[str, str]:
        made = {}
        for step in self.after:
            if receipt := step._read_receipt():
                made[step.name] = receipt.made
        return made

    def _inputs(self) -> Contents:
        """A build can copy an input's execute bit, so that bit counts as content."""
        contents = self._contents(self.inputs())
        for name, digest in contents.items():
            if digest and os.access(self.root / name, os.X_OK):
                contents[name] = f"{digest} executable"
        return contents

    def _outputs(self) -> Contents:
        return self._contents(files.files_under(self.folder), self.folder.parent)

    def _contents(self, paths: Iterable[Path], base: Path | None = None) -> Contents:
        prefix = f"{base or self.root}/"
        return {str(path).removeprefix(prefix): self.digests(path) for path in paths}


@functools.lru_cache(maxsize=1024)  # a receipt is read again for each step that comes after it
def _decode_receipt(content: bytes) -> Receipt | None:
    sealed = files.decode_record(content)
    record = sealed.get("receipt")
    if sealed.get("seal") != files.fingerprint(record):
        return None
    try:
        return msgspec.convert(record, Receipt)
    except msgspec.ValidationError:
        return None


def changed_input(inputs: Contents | None, root: Path, digests: Digests) -> str | None:
    """How the project now differs from the `inputs` of an archive. None if it does not."""
    recorded = inputs or {}
    return _difference(recorded, {name: digests(root / name) for name in recorded})


def _difference(recorded: Contents, now: Contents) -> str | None:
    for name in {**recorded, **now}:
        if recorded.get(name) == now.get(name):
            continue
        if not now.get(name):
            return f"{name} is missing"
        if not recorded.get(name):
            return f"{name} is new"
        return f"{name} was edited"
    return None
