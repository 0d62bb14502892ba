"""The manifest.json inside an archive, with where each file came from and what was done to it.

The JSON has the fields in the order given here.
"""

from msgspec import UNSET, Struct, UnsetType

DEBUG_FOLDER = ".build-id"
"""Where debuggers look for debug files. A build's folder has it, and so has their archive."""


GENERATOR = "litert-bundler"
MANIFEST = "manifest.json"
LICENCES_FOLDER = "licenses"
THIRD_PARTY_NOTICES = "THIRD_PARTY_NOTICES"
LICENCE_TEXTS = ("LICENSE", "NOTICE", THIRD_PARTY_NOTICES)
RESERVED_NAMES = (MANIFEST, *LICENCE_TEXTS)
"""The files that packaging adds to every archive."""


def is_debug_file(name: str) -> bool:
    return name.startswith(f"{DEBUG_FOLDER}/")


class Origin(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The download or the build that a file came from."""

    generated: str | None = None  # the program that wrote it, as for LICENSE and NOTICE
    executable: bool = False  # for a file that is no library; a library always is

    # A download has one of these four.
    wheel: str | None = None
    url: str | None = None
    path: str | None = None
    git: str | None = None
    commit: str | None = None
    platform: str | None = None
    version: str | None = None
    sha256: str | None = None
    member: str | None = None  # where the download is an archive
    member_sha256: str | None = None

    # A build has its name, under which the manifest's `builds` has its inputs. Manifests of
    # earlier releases have `sources`, `patches` and `overlay` here.
    build: str | None = None
    source: "Origin | None" = None  # the source tree that it started from
    toolchain: str | None = None
    sources: dict[str, str] | None = None
    patches: dict[str, str] | None = None
    overlay: dict[str, str] | None = None
    # Arguments and flags can hold tokens. So these two have only the program's name, and
    # `arguments_sha256` stands for the rest. Manifests of earlier releases have whole commands.
    command: list[str] | None = None
    prepare: list[str] | None = None  # The build's `sources` are the files that it names.
    label: str | None = None
    flags: list[str] | None = None  # only in manifests of earlier releases
    arguments_sha256: str | None = None
    api_level: int | None = None  # where it was written into a Bazel workspace
    tools: dict[str, str] | None = None

    @property
    def location(self) -> str | None:
        """The name, address or path of a download."""
        return self.wheel or self.url or self.path or self.git

    @property
    def download(self) -> "Origin | None":
        """The download that the file is, or was built from. None for a build of local files."""
        origin = self.source or self
        return origin if origin.location else None


class BuildInputs(Struct, frozen=True, omit_defaults=True):
    """The digests of the user's files that a build read, by path."""

    sources: dict[str, str] = {}
    patches: dict[str, str] = {}
    overlay: dict[str, str] = {}


class Provenance(Struct, frozen=True):
    source: Origin
    edits: list[str]  # of the patch step, as text
    components: list[str] = []  # of the runtime: the third-party projects that it holds


Origins = dict[str, Origin]
"""By the file's name in the bundle."""


class Gathered(Struct, frozen=True):
    """The result of a fetch or a build."""

    origins: Origins
    builds: dict[str, BuildInputs] = {}  # by the build's name


class DeviceRequirements(Struct, frozen=True, omit_defaults=True):
    """The least that a device must offer."""

    page_size: int
    min_api: int | None = None
    glibc: str | None = None
    cpu_features: list[str] | None = None  # None in a manifest that was written without them


class FileRecord(Struct, frozen=True, omit_defaults=True):
    name: str
    sha256: str
    size: int
    source: Origin
    edits: list[str]
    components: list[str] = []


class WaiverRecord(Struct, frozen=True, omit_defaults=True):
    rule: str
    file: str | None
    reason: str
    symbol: str | None = None


class Manifest(Struct, frozen=True, kw_only=True):
    schema: int = 1
    generator: str = GENERATOR
    version: str
    revision: int | str | UnsetType = UNSET
    commit: str | None
    target: str
    floors: DeviceRequirements  # the minimum OS version, page size and CPU features
    system_libraries: list[str]
    samplers: dict[str, str]
    files: list[FileRecord]
    waivers: list[WaiverRecord]
    builds: dict[str, BuildInputs] | UnsetType = UNSET
