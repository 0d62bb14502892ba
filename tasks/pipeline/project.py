"""A folder with a pins.yaml, and the paths in it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..errors import BundlerError, os_errors
from ..host import files
from ..targets import TARGETS
from ..text import suggest
from . import cache_folder

PINS = "pins.yaml"
_WRITTEN_BY_TOOLS = (".git", "__pycache__")


@dataclass(frozen=True)
class Project:
    root: Path
    trial_baselines: Path | None = None  # stands in for interface/ while a bump tries pins
    index: Path | None = None  # the file of `package.index`, which no build may count as an input

    @property
    def pins(self) -> Path:
        return self.root / PINS

    @property
    def baselines(self) -> Path:
        return self.trial_baselines or self.root / "interface"

    def baseline(self, target: str) -> Path:
        return self.baselines / f"{target}.json"

    def targets_with_baseline(self) -> list[str]:
        """A baseline that is out of reach, or under another name, must not switch the gate off."""
        if self.baselines.is_symlink() and not self.baselines.exists():
            raise BundlerError(
                f"{self.baselines} is a link that leads nowhere.",
                "Check out what it leads to, or remove it and run `litert-bundler accept`.",
            )
        names = os.listdir(self.baselines) if self.baselines.is_dir() else []
        found = {Path(name).stem for name in names if name.endswith(".json") and name[0] != "."}
        if strays := sorted(found - TARGETS.keys()):
            raise BundlerError(
                f"{self.baseline(strays[0])} is not named after a target.",
                f"Rename it or remove it. {suggest(strays[0], TARGETS)}",
            )
        return [target for target in TARGETS if target in found]

    @property
    def dist(self) -> Path:
        return self.root / "dist"

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    @property
    def downloads(self) -> Path:
        return self.root / os.path.expanduser(
            os.environ.get("LITERT_BUNDLER_DOWNLOADS") or "cache/downloads"
        )

    @property
    def work(self) -> Path:
        return self.cache / "work"

    @property
    def scratch(self) -> Path:
        return self.work / "scratch"

    @property
    def reports(self) -> Path:
        return self.cache / "reports"

    @property
    def compiler_cache(self) -> Path:
        return self.work / "zig"

    @property
    def edited(self) -> Path:
        return self.cache / cache_folder.EDITED

    def report(self, target: str) -> Path:
        return self.reports / f"{target}.json"

    def users_files(self, name: str | Path) -> list[Path]:
        """The files at or below a path of pins.yaml, without those that running us changes."""
        baselines = [Project(self.root).baseline(target) for target in TARGETS]
        generated = [self.cache, self.dist, self.downloads, *baselines, *filter(None, [self.index])]
        names, real = {path.name for path in generated}, set(map(os.path.realpath, generated))

        def is_generated(path: Path) -> bool:
            if path.name in _WRITTEN_BY_TOOLS or path.name.startswith(".doit.db"):
                return True
            if path.name in ("cache", "dist") and Project(path.parent).pins.exists():
                return True  # as of a project beside this one
            return (path.name in names or path.is_symlink()) and os.path.realpath(path) in real

        return files.files_under(self.root / name, skip=is_generated)

    def files_named_by(self, arguments: Sequence[str]) -> list[Path]:
        """The files that a command's arguments name, and those in the folders that they name."""
        found = []
        for name in files.paths_in_arguments(arguments, self.root):
            if os.path.isfile(self.root / name):
                found.append(self.root / name)
            elif self._is_users_folder(name):
                found += self.users_files(os.path.normpath(self.root / name))
        return found

    def _is_users_folder(self, name: str) -> bool:
        """Not one that holds the whole project, nor one of the machine's, such as an SDK."""
        path = Path(os.path.normpath(self.root / name))
        if not os.path.isdir(path) or self.root.is_relative_to(path):
            return False
        if os.path.isabs(name) and not path.is_relative_to(self.root):
            return False
        return not path.is_relative_to(self.cache) and not path.is_relative_to(self.dist)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Be the only one at work in this folder, once it is tidy."""
        with self._locked(shared=False):
            self._tidy()
            yield

    def tidy(self) -> None:
        """Mark our part of cache/, and clear away what a killed run left."""
        with self._locked(shared=False):
            self._tidy()

    def _tidy(self) -> None:
        cache_folder.take_folders(self.cache)
        cache_folder.hide_from_git(self.cache)
        cache_folder.remove_leftovers(self.cache)
        for folder in (self.root, self.dist, self.baselines):
            for partial in folder.glob(f"{files.PARTIAL}*"):
                partial.unlink()

    @contextmanager
    def working_on(self, part: str) -> Iterator[None]:
        """Be the only one at work on `part`, such as a target, while others work on other parts.

        A task holds this only while it runs, so a user's task can start litert-bundler itself.
        """
        part_lock = files.locked(self.work / f"{part}.task-lock", f"another run on {part}")
        with self._locked(shared=True), part_lock:
            yield

    @contextmanager
    def _locked(self, *, shared: bool) -> Iterator[None]:
        lock = files.locked(
            self.cache / cache_folder.LOCK, f"another run in {self.root}", shared=shared
        )
        with os_errors(self.cache), lock:
            yield
