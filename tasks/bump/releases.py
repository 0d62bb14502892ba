"""Which upstream releases there are, and the commit of each."""

import re
from contextlib import suppress
from pathlib import Path

from packaging.version import InvalidVersion, Version

from ..errors import BundlerError, NotPublishedError
from ..fetch.store import Store
from ..host.toolchain.git import git
from ..pins import Pins
from ..pins.parse import UNKNOWN_COMMIT
from ..pins.values import VERSION

_RELEASE = re.compile(r"[0-9]+(\.[0-9]+)+")  # leaves out release candidates and nightly builds
_TAG_LINE = re.compile(
    r"^(?P<commit>[0-9a-f]{40})\trefs/tags/(?P<v>v?)(?P<version>\S+?)(?P<peeled>(\^\{\})?)$",
    re.MULTILINE,
)


def tags(repository: str, root: Path) -> dict[str, str]:
    """Commits by version. Upstream writes its tags as v0.18.1; a tag without the v counts too."""
    listed = git("ls-remote", "--tags", "--", repository, cwd=root).check(
        f"git, asked for the tags of {repository},",
        "Check `upstream.repository` in pins.yaml, and the network.",
    )
    # Later lines win. So a tag with the v beats one without it, and for an annotated tag the
    # "peeled" line, which ends in ^{} and has the commit, beats the line of the tag object.
    lines = sorted(_TAG_LINE.finditer(listed), key=lambda line: (line["v"], line["peeled"]))
    return {line["version"]: line["commit"] for line in lines}


def tagged_commit(pins: Pins, version: str, tagged: dict[str, str]) -> str | None:
    """None for pins that have no repository. Raises NotPublishedError if there is no such tag."""
    if not pins.repository:
        return None
    if version not in tagged:
        raise NotPublishedError(
            f"{pins.repository} has no tag v{version}.",
            "Check the version. For a commit that has no tag, use `bump --commit SHA VERSION`.",
        )
    if version == pins.version and pins.commit not in (UNKNOWN_COMMIT, tagged[version]):
        raise BundlerError(
            f"pins.yaml has the commit {pins.commit}, so the tag v{version} has moved or was "
            f"never pinned. The tag points to {tagged[version]}.",
            f"To take the tag, run `bump --commit {tagged[version]} {version}`. To keep the "
            f"pinned commit, choose a version that has no tag, as in `bump --commit {pins.commit} "
            f"{version}.post1`.",
        )
    return tagged[version]


def newer_releases(pins: Pins, tagged: dict[str, str], store: Store, *, pre: bool) -> list[str]:
    """Newest first. Whether one has a file for every target shows only when it is fetched."""
    versions = sorted(_published_versions(pins, tagged, store, pre=pre))
    counts = _is_version if pre else _RELEASE.fullmatch
    releases = sorted(filter(counts, versions), key=Version, reverse=True)
    if not releases:
        raise BundlerError(
            "No release was found at all.",
            "Check the network, pip's index and `upstream.repository`. "
            "Nightly builds count only with --pre.",
        )
    current = _comparable(pins.version)
    return [release for release in releases if Version(release) > current]


def _is_version(text: str) -> bool:
    """Whether it starts like a release, can be ordered, and can be written in pins.yaml."""
    try:
        Version(text)
    except InvalidVersion:
        return False
    return bool(_RELEASE.match(text) and re.fullmatch(VERSION, text))


def _published_versions(pins: Pins, tagged: dict[str, str], store: Store, *, pre: bool) -> set[str]:
    """The tags, and the releases of each source that follows the top-level `version`."""
    sources = {
        source.behaviour.identity(source): source
        for entry in pins.targets.values()
        for source in entry.downloads
        if source.version == pins.version
    }
    lists = [source.behaviour.releases(source, store, pre=pre) for source in sources.values()]
    if all(each is None for each in lists) and not pins.repository:
        raise BundlerError(
            "pins.yaml has neither a wheel nor an `upstream.repository` "
            "that could list the releases.",
            "Name the version, as in `litert-bundler bump 0.20.1`.",
        )
    return set(tagged).union(*filter(None, lists))


def _comparable(version: str) -> Version:
    """The pinned version, which may be any text, as the least that a newer release must exceed."""
    with suppress(InvalidVersion):
        return Version(version)
    if number := _RELEASE.match(version):  # "0.19.0-mine" may well be later than 0.19.0
        return Version(number[0])
    raise BundlerError(
        f"pins.yaml: `version` is {version}, which cannot be compared with release numbers.",
        "Name the version, as in `litert-bundler bump 0.20.1`.",
    )
