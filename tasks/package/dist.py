"""dist/: the current artifacts, none of our outdated ones, and whatever else the user keeps there."""

import hashlib
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from .. import files, log
from ..errors import BundlerError
from ..findings import Fault
from ..pins import Pins

GENERATOR = "litert-bundler"
MANIFEST = "manifest.json"
EPOCH = (1980, 1, 1, 0, 0, 0)  # the time of every member: the earliest that a zip file can hold

Artifact = dict[str, Any]
"""An entry of dist/manifest.json: name, sha256, size, recipe, and for an archive its target and manifest."""


def artifacts_in(record: Path) -> list[Artifact]:
    """The well-formed entries of a dist/manifest.json, or of the ledger."""
    content = files.read_record(record)
    listed = content.get("artifacts") if content.get("generator") == GENERATOR else None
    return [
        entry
        for entry in (listed if isinstance(listed, list) else ())
        if isinstance(entry, dict)
        and all(isinstance(entry.get(key), str) for key in ("name", "sha256", "recipe"))
        and files.is_plain_name(entry["name"])
        and entry.get("seal") == _seal(entry)
    ]


def _seal(entry: Artifact) -> str:
    return files.fingerprint({key: value for key, value in entry.items() if key != "seal"})[:16]


def artifact(name: str, sha256: str, size: int, recipe: str, **more: object) -> Artifact:
    entry = {"name": name, "sha256": sha256, "size": size, "recipe": recipe, **more}
    return entry | {"seal": _seal(entry)}


@dataclass(frozen=True)
class Dist:
    folder: Path
    work: Path
    pins: Pins
    recipes: Mapping[str, str]  # by target: a digest of the pins that its archive must come from
    digest: Callable[[Path], str | None]

    def _lock(self) -> AbstractContextManager[IO[bytes]]:
        return files.locked(self.work / "dist.lock")

    def holds(self, entry: Artifact) -> bool:
        return bool(self.digest(self.folder / entry["name"]) == entry["sha256"])

    def lists(self, entry: Artifact) -> bool:
        return entry in artifacts_in(self.folder / MANIFEST) and self.holds(entry)

    def update(self, incoming: Sequence[tuple[Artifact, Path]] = (), withdrawn: Sequence[str] = ()) -> None:
        """Publish `incoming`, take out the `withdrawn` targets and all that is outdated, and write the index.

        The ledger learns of a file before the file appears, so that no kill leaves one of ours unaccounted for.
        """
        ledger = self.work / "dist.json"
        with self._lock():
            known = [*(entry for entry, _ in incoming), *artifacts_in(ledger), *artifacts_in(self.folder / MANIFEST)]

            def publish(entry: Artifact, content: Path | bytes) -> None:
                known.append(entry)
                if not self.holds(entry):
                    files.write(ledger, _index(known))
                    with files.replacing(self.folder / entry["name"]) as stream:
                        if isinstance(content, bytes):
                            stream.write(content)
                        else:
                            with content.open("rb") as source:
                                shutil.copyfileobj(source, stream, files.CHUNK)

            def published(name: str, content: bytes, recipe: str = "", **more: object) -> Artifact:
                entry = artifact(name, hashlib.sha256(content).hexdigest(), len(content), recipe, **more)
                publish(entry, content)
                return entry

            def intact(name: str, recipe: str) -> Artifact | None:
                return next((e for e in known if (e["name"], e["recipe"]) == (name, recipe) and self.holds(e)), None)

            for entry, path in incoming:
                publish(entry, path)
            targets = (pins for name, pins in self.pins.targets.items() if name not in withdrawn)
            archives = list(filter(None, (intact(pins.archive, self.recipes[pins.target.name]) for pins in targets)))
            current, package = list(archives), self.pins.package
            android = [entry for entry in archives if self.pins.targets[entry["target"]].target.android]
            if package.aar and len(android) == sum(pins.target.android for pins in self.pins.targets.values()):
                recipe = files.fingerprint(android)
                if not intact(package.aar, recipe):
                    from .aar import write_aar

                    with files.scratch(self.work / "scratch") as private:
                        path = write_aar(private, self.folder, android)
                        publish(artifact(package.aar, files.sha256(path), path.stat().st_size, recipe), path)
                current += filter(None, [intact(package.aar, recipe)])
            if package.sbom and archives:
                from .sbom import sbom

                current.append(published(package.sbom, files.json_bytes(sbom(self.pins.version, archives))))
            if current:
                sums = "".join(f"{entry['sha256']}  {entry['name']}\n" for entry in current)
                current.append(published(package.checksums, sums.encode()))
                current.append(published(MANIFEST, _index(current, version=self.pins.version)))
            self._remove_outdated(
                known, {entry["name"] for entry in current}, bool(artifacts_in(self.folder / MANIFEST))
            )
            files.write(ledger, _index(current))

    def _remove_outdated(self, known: list[Artifact], current: set[str], has_our_index: bool) -> None:
        """A file is ours if we wrote those bytes, or if we wrote that name and the pins still claim it."""
        package = self.pins.package
        claimed = {package.aar, package.sbom, package.checksums, *(pins.archive for pins in self.pins.targets.values())}
        ours = {entry["name"] for entry in known if entry["name"] in claimed or self.holds(entry)}
        for name in sorted((ours | ({MANIFEST} if has_our_index else set())) - current):
            with suppress(FileNotFoundError):
                (self.folder / name).unlink()
                log.info("removed from dist", file=name)

    def check(self, target: str) -> Iterator[Fault]:
        """Hash afresh what dist/ holds of this target, and of no target in particular."""
        name = self.pins.package.checksums
        with self._lock():
            entries = artifacts_in(self.folder / MANIFEST)
            others = {pins.archive for each, pins in self.pins.targets.items() if each != target}
            try:
                text = (self.folder / name).read_text(encoding="utf-8-sig", errors="replace")
            except FileNotFoundError:
                text = ""
            listed = {file: digest.lower() for digest, file in re.findall(r"^(\w{64}) [ *](.+)$", text, re.MULTILINE)}
            recorded = {entry["name"]: entry["sha256"] for entry in entries}
            if not text and entries and name not in recorded:  # the pins have renamed the checksum file since
                listed = recorded
            expected = {self.pins.targets[target].archive, *recorded} - {name}
            for file in sorted({*listed, *(f for f in expected if (self.folder / f).exists())} - others):
                path = self.folder / file
                digest = files.sha256(path) if files.is_plain_name(file) and path.is_file() else None
                if file not in listed:
                    message = f"It is in dist/, but not in {name}."
                elif digest != listed[file]:
                    message = f"{name} gives {listed[file]}, but " + (
                        f"its digest is {digest}." if digest else "it is not in dist/."
                    )
                elif digest != recorded.get(file, digest):
                    message = f"{MANIFEST} gives {recorded[file]}, but its digest is {digest}."
                else:
                    continue
                yield Fault("checksum-mismatch", file, message, "Run the whole pipeline, which writes dist/ again.")

    def merge(self, folders: Sequence[Path]) -> None:
        """Publish the archives that separate runs made from the same pins."""
        offered = [(entry, folder / entry["name"]) for folder in folders for entry in artifacts_in(folder / MANIFEST)]
        incoming = []
        for target, pins in self.pins.targets.items():
            found = [(entry, path) for entry, path in offered if entry.get("target") == target]
            if not found:
                raise BundlerError(
                    f"None of the folders has a {MANIFEST} that lists {target}.",
                    "Name the dist/ of every target's job.",
                )
            for entry, path in found:
                if (entry["name"], entry["recipe"]) != (pins.archive, self.recipes[target]):
                    raise BundlerError(f"{path} was made from other pins.", "Run every job on the same commit.")
                if files.sha256(path) != entry["sha256"] or entry != found[0][0]:
                    raise BundlerError(
                        f"{path} differs from its {MANIFEST}, or from another job's.", "Run that job again."
                    )
            incoming.append(found[0])
        self.update(incoming)


def _index(entries: list[Artifact], **more: object) -> bytes:
    unique = {entry["seal"]: entry for entry in entries}
    return files.json_bytes({"schema": 1, "generator": GENERATOR, **more, "artifacts": list(unique.values())})
