"""Reads zip and tar files, whatever they are named, and refuses unsafe or oversized ones."""

import os
import posixpath
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

from ...errors import BundlerError
from .. import files
from ..content import describe_content, head_of
from .formats import DAMAGE, ZIP, format_of, is_readable
from .members import Budget, Member, TooLargeError, UnsafeArchiveError, tar_members, zip_members

_MOST_LINK_HOPS = 40  # as in Linux
_LONGEST_FILE_NAME = 255  # bytes
_KEPT_OF_A_NAME = 24  # characters, of up to four bytes each


class RefusedArchiveError(BundlerError):
    """A file that is not opened, though it shows no damage."""

    def __init__(self, problem: str, remedy: str, *, reason: str, too_large: bool = False) -> None:
        super().__init__(problem, remedy)
        self.reason = reason  # a clause, without the file's name
        self.too_large = too_large


class Archive:
    def __init__(self, members: Iterable[Member], budget: Budget) -> None:
        self.members: dict[str, Member] = {}
        self._budget = budget
        self._extracted: set[str] = set()
        for member in members:
            budget.spend(member.size)
            if files.is_macos_metadata(member.name):
                continue
            if member.name in self.members:
                raise UnsafeArchiveError(f"it holds {member.name} twice")
            self.members[member.name] = member
        for name in self.members:
            parent = name
            while parent := posixpath.dirname(parent):
                if parent in self.members:
                    raise UnsafeArchiveError(f"{name} lies under {parent}, which is not a folder")

    @property
    def top_folder(self) -> str:
        """`name/` where everything lies in one folder; otherwise empty."""
        tops = {name.split("/")[0] for name in self.members}
        if len(tops) == 1 and all("/" in name for name in self.members):
            return tops.pop() + "/"
        return ""

    def content_of(self, name: str) -> Member | None:
        """The file that a member is, or that its links lead to."""
        member = self.members.get(name)
        for _ in range(_MOST_LINK_HOPS):
            if not member or member.link is None:
                return member
            member = self.members.get(member.link)
        return None

    def extract(self, wanted: Iterable[tuple[str, Path]]) -> None:
        """Copy members to the given paths. A link becomes a copy of its file."""
        copies = []
        for name, path in wanted:
            if not (member := self.content_of(name)):
                raise UnsafeArchiveError(f"{name} is a link to no file in the archive")
            if member.name in self._extracted:  # the listing paid for the first copy only
                self._budget.spend(member.size)
            self._extracted.add(member.name)
            copies.append((member, path))
        # Copy in the archive's own order: a compressed tar is slow to read backwards.
        position_of = {name: position for position, name in enumerate(self.members)}
        copies.sort(key=lambda copy: position_of[copy[0].name])
        for member, path in copies:
            path.parent.mkdir(parents=True, exist_ok=True)
            with cast(IO[bytes], member.open()) as source, path.open("wb") as destination:
                shutil.copyfileobj(source, destination, files.CHUNK)
            if member.executable:
                path.chmod(0o755)

    def extract_all(self, folder: Path) -> None:
        """Unpack every member. A link to a file becomes a copy, and any other link stays a link."""
        names = filter(self.content_of, self.members)
        self.extract((name, folder / _fitting(name)) for name in names)
        for name, member in self.members.items():
            if member.link is not None and not self.content_of(name):
                _make_link(folder / _fitting(name), folder / _fitting(member.link))

    def extract_tree(self, folder: Path) -> None:
        """Unpack a source tree: without its top folder, and with its links as links."""
        top = self.top_folder
        regular_files = [name for name, member in self.members.items() if member.link is None]
        self.extract((name, folder / name.removeprefix(top)) for name in regular_files)
        for name, member in self.members.items():
            if member.link is None:
                continue
            if not f"{member.link}/".startswith(top):
                raise UnsafeArchiveError(f"the link {name} leaves the top folder")
            target = folder / f"{member.link}/".removeprefix(top)
            _make_link(folder / name.removeprefix(top), target)


def _fitting(path: str) -> str:
    """Windows and macOS count a name in characters, and Linux in bytes. Its ends are kept."""
    parts = []
    for part in path.split("/"):
        if len(os.fsencode(part)) > _LONGEST_FILE_NAME:
            part = (
                f"{part[:_KEPT_OF_A_NAME]}~{files.fingerprint(part)[:8]}~{part[-_KEPT_OF_A_NAME:]}"
            )
        parts.append(part)
    return "/".join(parts)


def _make_link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


@contextmanager
def open_archive(path: Path, label: str, budget: Budget | None = None) -> Iterator[Archive]:
    """`budget` is for archives that share one size limit. By default each has its own."""
    budget = budget or Budget()
    format_name = format_of(path)
    if not format_name or not is_readable(format_name):
        content = (
            describe_content(head_of(path)) or "not a zip, tar, tar.gz, tar.xz or tar.bz2 file"
        )
        raise RefusedArchiveError(
            f"{label} is {content}.",
            "Check where it comes from. "
            "In pins.yaml, a download that is itself the file takes no `files:`.",
            reason=f"it is {content}",
        )
    try:
        with ExitStack() as stack:
            if format_name == ZIP:
                yield Archive(zip_members(path, stack), budget)
            else:
                yield Archive(tar_members(path, format_name, stack, budget), budget)
    except TooLargeError as error:
        remedy = "If it is meant to be so large, raise that variable."
        problem = f"{label} is refused: {error}."
        raise RefusedArchiveError(problem, remedy, reason=str(error), too_large=True) from None
    except UnsafeArchiveError as error:
        remedy = "Use an archive that is packed the ordinary way."
        problem = f"{label} is refused: {error}."
        raise RefusedArchiveError(problem, remedy, reason=str(error)) from None
    except DAMAGE as error:
        raise _damaged(label, error) from None
    except OSError as error:
        if error.errno is not None:  # it comes from the system, not from gzip or bz2
            raise
        raise _damaged(label, error) from None


def _damaged(label: str, error: Exception) -> BundlerError:
    return BundlerError(f"{label} is damaged or cut short: {error}.", "Get a whole copy of it.")
