"""One commit of a git repository, kept among the downloads as a bare repository."""

import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..addresses import public_remote
from ..errors import NotPublishedError
from ..host import files, log, process
from ..host.toolchain.git import git
from ..pins import GitSource
from .store import Store

_REMEDY = "Check `git` and `commit` in pins.yaml, and the network."
_PINNED_REF = "refs/pinned"
_EXECUTABLE_MODE = "100755"
_LINK_MODE = "120000"


@dataclass(frozen=True)
class Blob:
    """A file or a symbolic link of a commit."""

    path: str
    object_id: str
    size: int
    executable: bool
    is_link: bool


@dataclass(frozen=True)
class Repository:
    source: GitSource
    store: Store
    folder: Path

    def blobs(self) -> list[Blob]:
        """Every file and link of the commit. Submodules are left out."""
        listed = self._output("ls-tree", "-r", "-z", "--long", "--full-tree", self.source.commit)
        found = []
        for line in listed.split("\0")[:-1]:
            facts, _, path = line.partition("\t")
            mode, kind, object_id, size = facts.split()
            if kind == "blob":
                executable, is_link = mode == _EXECUTABLE_MODE, mode == _LINK_MODE
                found.append(Blob(path, object_id, int(size), executable, is_link))
        return found

    @cached_property
    def lfs_paths(self) -> set[str]:
        """The paths that the commit's .gitattributes files give to Git LFS."""
        with files.scratch(self.store.scratch) as private:
            # git reads attributes from the index where the work tree has none.
            env = self._environment(tree=private, index=private / "index")
            what = f"git, reading {self.source.label},"
            git("read-tree", self.source.commit, cwd=private, env=env).check(what, _REMEDY)
            listed = git("ls-files", "-z", ":(attr:filter=lfs)", cwd=private, env=env)
        return set(listed.check(what, _REMEDY).split("\0")[:-1])

    def text_of(self, blob: Blob) -> str:
        return self._output("cat-file", "blob", blob.object_id)

    def copy_of(self, blob: Blob, folder: Path) -> Path:
        """A new file in `folder` with the bytes as committed: no attribute or filter applies."""
        outcome = git("unpack-file", blob.object_id, cwd=folder, env={"GIT_DIR": str(self.folder)})
        return folder / outcome.check(f"git, reading {blob.path},", _REMEDY).strip()

    def check_out(self, tree: Path) -> None:
        commit = self.source.commit
        with files.scratch(self.store.scratch) as private:
            env = self._environment(tree=tree, index=private / "index")
            outcome = git("read-tree", "--reset", "-u", commit, cwd=tree, env=env)
        outcome.check(f"git, checking out {commit},", _REMEDY)

    def setting(self, config_file: str, key: str) -> str:
        """A value from a committed file in git's config format. Empty if either is absent."""
        blob = f"{self.source.commit}:{config_file}"
        return self.run("config", "--blob", blob, "--get", key).stdout.strip()

    def remote_address(self) -> str:
        """The address that git uses for the source, after the user's `insteadOf` settings."""
        return self._output("ls-remote", "--get-url", "--", self.source.repository).strip()

    def run(self, *arguments: str) -> process.Completed:
        """Run git from the project's root, to which the path of a local remote is relative."""
        return git(*arguments, cwd=self.store.root, env={"GIT_DIR": str(self.folder)})

    def _environment(self, tree: Path, index: Path) -> dict[str, str]:
        """For a command that needs an index. That is private, so the cache is not written to."""
        return {
            "GIT_DIR": str(self.folder),
            "GIT_WORK_TREE": str(tree),
            "GIT_INDEX_FILE": str(index),
        }

    def _output(self, *arguments: str) -> str:
        return self.run(*arguments).check(f"git, reading {self.source.label},", _REMEDY)


def cached_repository(source: GitSource, store: Store) -> Repository:
    """The commit in the cache. It is fetched first if it is absent or damaged."""
    cached = Repository(source, store, store.folder / f"git-{source.commit}")
    if _is_intact(cached):
        return cached
    log.fetching(public_remote(source.repository), commit=source.commit)
    with files.scratch(store.scratch) as fresh:
        _fetch(Repository(source, store, fresh))
        with files.locked(store.folder / "git.lock"):
            # Another run may have fetched the same commit in the meantime.
            if not _is_intact(cached):
                files.remove(cached.folder)
                shutil.move(fresh, cached.folder)
    return cached


def _is_intact(repository: Repository) -> bool:
    """fsck hashes every object, so the commit id pins the content as a sha256 does."""
    if not repository.folder.exists():
        return False
    if repository.run("cat-file", "-e", f"{repository.source.commit}^{{commit}}").status != 0:
        return False
    return repository.run("fsck", "--no-dangling").status == 0


def _fetch(repository: Repository) -> None:
    """Turn an empty directory into a bare repository that holds the commit."""
    remote, commit = repository.source.repository, repository.source.commit
    init = ["init", "--quiet", "--bare", "--template=", "--object-format=sha1"]
    git(*init, cwd=repository.folder).check("git init", _REMEDY)
    fetch = ["fetch", "--quiet", "--no-write-fetch-head"]
    if repository.run(*fetch, "--depth=1", "--", remote, f"{commit}:{_PINNED_REF}").status == 0:
        return
    # Some servers refuse to send a commit by its id. Fetch every ref, and look for it there.
    fetched = repository.run(*fetch, "--", remote, "+refs/*:refs/all/*")
    fetched.check(f"git, fetching {remote},", _REMEDY)
    if repository.run("update-ref", _PINNED_REF, commit).status != 0:
        raise NotPublishedError(
            f"git, looking for {commit} in {remote}, found no such commit.", _REMEDY
        )
