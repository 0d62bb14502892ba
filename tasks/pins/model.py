"""What pins.yaml says. Placeholders are filled in; paths are as written, relative to pins.yaml."""

import posixpath
import re
from dataclasses import dataclass, field
from typing import ClassVar
from urllib.parse import quote

from ..addresses import public_remote
from ..findings import Waiver
from ..findings.rules import RUNNING_RULES
from ..manifests.archive import Origin
from ..targets import Target
from .document import Value
from .gates import Gates, RequiredExports
from .source_kinds import KINDS, Kind

BACKENDS = ("cpu", "gpu")


@dataclass(frozen=True)
class Source:
    """One file, pinned by its sha256."""

    kind: str  # a key of KINDS
    locations: tuple[str, ...]  # the wheel's name, the mirrors in order, or the path
    sha256: str | None  # absent only while a bump fills it in
    size: int | None
    version: str | None  # the upstream version, where the pins tell it
    platform: str | None
    python: str | None
    # Pairs of a member or glob and its destination, as `values.destination_of` reads them.
    files: tuple[tuple[str, str | None], ...]
    name: str | None  # set where the download itself is the file
    entry: Value = field(compare=False, repr=False)

    @property
    def behaviour(self) -> Kind:
        return KINDS[self.kind]

    @property
    def local_path(self) -> str | None:
        """The file of a `path` source, relative to pins.yaml. None for any other kind."""
        return self.locations[0] if self.behaviour.is_local else None

    @property
    def label(self) -> str:
        return self.behaviour.label(self, self.locations[0])

    @property
    def downloads(self) -> tuple["Source", ...]:
        return (self,)

    @property
    def commits(self) -> tuple["GitSource", ...]:
        return ()

    def origin(self) -> Origin:
        return self.behaviour.origin(self)


@dataclass(frozen=True)
class GitSource:
    """A repository's files, pinned by a commit."""

    kind: ClassVar[str] = "git"
    repository: str
    commit: str
    entry: Value = field(compare=False, repr=False)

    # Among a target's sources, it has these two, as a `Source` does.
    files: tuple[tuple[str, str | None], ...] = ()
    version: str | None = None

    # As the source tree of a build, these two decide which Git LFS files it needs.
    target: Target | None = None
    overlaid: tuple[str, ...] = ()  # the paths in the tree that `overlay` fills

    @property
    def name(self) -> str | None:
        """A repository is never itself a file of the bundle."""
        return None

    @property
    def label(self) -> str:
        return f"{public_remote(self.repository)} at {self.commit}"

    @property
    def downloads(self) -> tuple[Source, ...]:
        return ()

    @property
    def commits(self) -> tuple["GitSource", ...]:
        return (self,)

    def origin(self) -> Origin:
        return Origin(git=public_remote(self.repository), commit=self.commit, version=self.version)


@dataclass(frozen=True)
class Derived:
    """What a file of upstream's states: a commit of another repository, or a version."""

    name: str  # of its placeholder
    source: GitSource  # upstream, at its commit
    file: str
    pattern: str  # a regular expression, whose one group is the value
    key: str | None  # `commit` or `value`; None until a bump has filled it in
    value: str
    entry: Value = field(compare=False, repr=False)


@dataclass(frozen=True)
class Build:
    """What the pipeline asks of every build. The record of each kind overrides what it has."""

    kind: ClassVar[str]  # its row in the table of build kinds
    name: str
    outputs: tuple[str, ...]  # names and globs

    @property
    def output(self) -> str:
        """The first. A build that links one library has no other."""
        return self.outputs[0]

    @property
    def local_paths(self) -> tuple[str, ...]:
        """The user's files and folders that the entry names."""
        return ()

    @property
    def reads_bundle(self) -> bool:
        """Whether it sees the files of the target's sources and earlier builds."""
        return False

    @property
    def downloads(self) -> tuple[Source, ...]:
        return ()

    @property
    def commits(self) -> tuple[GitSource, ...]:
        return ()

    @property
    def uses_ndk(self) -> bool:
        """Whether it needs the NDK when the target is Android."""
        return False


@dataclass(frozen=True)
class PreflightBuild(Build):
    kind: ClassVar[str] = "preflight"
    name: str = "preflight"
    outputs: tuple[str, ...] = ("libLiteRtLmPreflight.so",)
    local_paths: tuple[str, ...] = ()


@dataclass(frozen=True)
class CcBuild(Build):
    kind: ClassVar[str] = "cc"
    sources: tuple[str, ...]
    include: tuple[str, ...]
    flags: tuple[str, ...]  # `flags`, then this target's `target_flags`
    link: tuple[str, ...]
    toolchain: str

    @property
    def local_paths(self) -> tuple[str, ...]:
        return self.sources

    @property
    def reads_bundle(self) -> bool:
        return True

    @property
    def uses_ndk(self) -> bool:
        return self.toolchain == "ndk"


@dataclass(frozen=True)
class CommandBuild(Build):
    kind: ClassVar[str] = "command"
    run: tuple[str, ...]  # the program and its arguments
    inputs: tuple[str, ...] | None  # None where the pins do not say what it reads

    @property
    def local_paths(self) -> tuple[str, ...]:
        return self.inputs or ()

    @property
    def reads_bundle(self) -> bool:
        return True


@dataclass(frozen=True)
class BazelBuild(Build):
    kind: ClassVar[str] = "bazel"
    source: Source | GitSource
    labels: tuple[str, ...]
    flags: tuple[str, ...]  # `flags`, then this target's `target_flags`
    patches: tuple[str, ...]
    overlay: tuple[tuple[str, str], ...]  # path in the source tree -> local file or folder
    overlay_downloads: tuple[tuple[str, Source], ...]  # path in the source tree -> pinned file
    prepare: tuple[str, ...]  # a command; empty for none
    files: tuple[tuple[str, str | None], ...]  # as a source's `files`, but of the trees it has
    entry: Value = field(compare=False, repr=False)

    @property
    def label(self) -> str:
        return " ".join(self.labels)

    @property
    def local_paths(self) -> tuple[str, ...]:
        return self.patches + tuple(local for _, local in self.overlay)

    @property
    def downloads(self) -> tuple[Source, ...]:
        return self.source.downloads + tuple(source for _, source in self.overlay_downloads)

    @property
    def commits(self) -> tuple[GitSource, ...]:
        return self.source.commits

    @property
    def uses_ndk(self) -> bool:
        return True


@dataclass(frozen=True)
class Edits:
    file: str
    add_needed: tuple[str, ...] = ()
    remove_needed: tuple[str, ...] = ()
    replace_needed: tuple[tuple[str, str], ...] = ()
    keep_exports: tuple[str, ...] = ()  # globs; with none, every export stays


@dataclass(frozen=True)
class TargetPins:
    target: Target
    sources: tuple[Source | GitSource, ...]
    builds: tuple[Build, ...]
    edits: tuple[Edits, ...]
    waivers: tuple[Waiver, ...]
    archive: str  # the archive's name in dist/
    folder: str  # the folder inside it; empty for a flat archive
    smoke: tuple[str, ...] | None = None  # the backends that must generate; None for the default
    symbols: str | None = None  # the name in dist/ of the archive of debug files
    gates: Gates = field(default_factory=Gates)
    derived: tuple[Derived, ...] = ()  # the same for every target, each of which checks them

    @property
    def exports_to_spare(self) -> tuple[RequiredExports, ...]:
        """What `require` asks of the libraries that are trimmed."""
        trimmed = {edits.file for edits in self.edits if edits.keep_exports}
        return tuple(each for each in self.gates.required_exports if each.library in trimmed)

    @property
    def is_slow_to_build(self) -> bool:
        """A build from source can take hours, and may not cross-compile."""
        return any(isinstance(build, BazelBuild | CommandBuild) for build in self.builds)

    @property
    def opt_outs(self) -> tuple[Waiver, ...]:
        """What `--strict` lets go untried. `smoke: []` asks for no run at all."""
        if self.smoke == ():
            return tuple(Waiver(rule, None, "`smoke: []`") for rule in RUNNING_RULES)
        return self.waivers

    @property
    def dist_names(self) -> list[str]:
        """The files of dist/ that belong to this target alone."""
        if self.symbols:
            return [self.archive, self.symbols]
        return [self.archive]

    @property
    def downloads(self) -> tuple[Source, ...]:
        """Every file that is pinned by a sha256: the sources, then what the builds start from."""
        found: tuple[Source, ...] = ()
        for source in self.sources:
            found += source.downloads
        for build in self.builds:
            found += build.downloads
        return found

    @property
    def commits(self) -> tuple[GitSource, ...]:
        """Every git commit that has to be fetched."""
        found: tuple[GitSource, ...] = ()
        for source in self.sources:
            found += source.commits
        for build in self.builds:
            found += build.commits
        return found + tuple(each.source for each in self.derived)


@dataclass(frozen=True)
class Packaging:
    checksums: str
    aar: str | None
    sbom: str | None
    extra: tuple[str, ...] = ()  # the user's files to publish as they are
    url: str | None = None  # of the folder in which dist/ will be published; it ends with /
    index: str | None = None  # the path of a small file that lists the artifacts

    def url_of(self, name: str) -> str | None:
        return self.url and self.url + quote(name)


@dataclass(frozen=True)
class Model:
    """One that the wrapper supports. It is run, and never packaged."""

    source: Source
    prompt: str
    expect: re.Pattern[str] | None


@dataclass(frozen=True)
class Pins:
    version: str
    repository: str | None
    commit: str | None
    ndk: str | None
    targets: dict[str, TargetPins]
    package: Packaging
    revision: int | str = 0  # of the packaging of this version; 0 for the first
    track: str = ""  # a PEP 440 specifier of the releases that a plain bump may take
    models: tuple[Model, ...] = ()
    derived: tuple[Derived, ...] = ()

    @property
    def dist_names(self) -> list[str]:
        """Every artifact of a whole release, but for the manifest that lists them."""
        package = self.package
        names = [name for entry in self.targets.values() for name in entry.dist_names]
        names += map(posixpath.basename, package.extra)
        return names + [name for name in (package.aar, package.sbom, package.checksums) if name]

    @property
    def release(self) -> str:
        return release_name(self.version, self.revision)


def release_name(version: str, revision: int | str) -> str:
    """The version as the names of artifacts have it."""
    return f"{version}-{revision}" if revision else version
