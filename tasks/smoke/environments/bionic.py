"""Android's own linker and C library on this machine: directly, or under qemu for the other CPU."""

import os
import re
import signal
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ...elf.image import Image, MalformedError, read_image
from ...elf.notes import notes
from ...errors import ToolError
from ...host import files, process
from ...host.android_sysroots import LIBC, LINKER, SYSROOT_FILES, VARIABLE, SysrootFiles
from ...host.toolchain.compiler import Compiler
from ...targets import TARGETS, Target
from ...text import last_lines
from . import local
from .app import App
from .base import (
    ANDROID_LOADER,
    BUNDLE,
    RUNNER_HAS_SPOKEN,
    CannotRunError,
    Job,
    NotStartedError,
    RunEnvironment,
)
from .qemu import Emulator, find_emulator
from .stubs import build_stub, stub_called

_LARGE_PAGE = 16384
# Older sysroots may be aligned for large pages too, and still take a page to be 4 KB.
_FIRST_API_WITH_LARGE_PAGES = 35
_NT_ANDROID_TYPE_IDENT = 1
_FATAL_SIGNAL = re.compile(r"Fatal signal (\d+) .*\n")
_SYSTEM = "system"  # the sysroot's folder in the working directory
_LIBRARIES = f"{_SYSTEM}/lib64"


@dataclass(frozen=True)
class Sysroot:
    files: SysrootFiles
    machine: int
    api_level: int
    has_large_pages: bool


def read_sysroot(sysroot: SysrootFiles) -> Sysroot:
    images = {name: _read(sysroot, name) for name in SYSROOT_FILES}
    machines = {image.machine_text for image in images.values()}
    if len(machines) > 1:
        raise _not_a_sysroot(sysroot, f"its files are for {' and '.join(sorted(machines))}")
    api_level = _api_level(images[LIBC])
    if not api_level:
        raise _not_a_sysroot(sysroot, f"{LIBC} has no note with an API level")
    alignments = [load.align for image in images.values() for load in image.loads]
    is_aligned = min(alignments, default=0) >= _LARGE_PAGE
    has_large_pages = is_aligned and api_level >= _FIRST_API_WITH_LARGE_PAGES
    return Sysroot(sysroot, images[LIBC].machine, api_level, has_large_pages)


def _read(sysroot: SysrootFiles, name: str) -> Image:
    if not os.path.isfile(sysroot.paths[name]):
        raise _not_a_sysroot(sysroot, f"{name} is missing, or is a link that leads nowhere")
    try:
        return read_image(sysroot.paths[name])
    except MalformedError as error:
        raise _not_a_sysroot(sysroot, f"{name}: {error}") from None


def _not_a_sysroot(sysroot: SysrootFiles, cause: str) -> ToolError:
    return ToolError(
        f"{VARIABLE} names {sysroot.name}, which is not an Android sysroot: {cause}.",
        f"Name folders that each have {', '.join(SYSROOT_FILES)}, from one Android system.",
    )


def _api_level(libc: Image) -> int | None:
    for note in notes(libc, alignment=4):
        if note.owner == b"Android" and note.type == _NT_ANDROID_TYPE_IDENT:
            return int.from_bytes(note.content[:4], "little")
    return None


@dataclass(frozen=True)
class Bionic(RunEnvironment):
    sysroot: Sysroot
    target: Target
    emulator: Emulator | None
    asks_for_pages: bool = True  # whether to name the page size to the emulator
    name = "bionic"

    @property
    def label(self) -> str:
        return self.sysroot.files.name

    @property
    def description(self) -> str:
        clauses = [self.label, f"API {self.sysroot.api_level}"]
        if self.emulator:
            clauses.append(f"CPU model {self.emulator.cpu_model}")
        if self.page_size:
            clauses.append("built for 16 KB pages")
        return ", ".join(clauses)

    @property
    def is_emulated(self) -> bool:
        return self.emulator is not None

    @property
    def uses_host_cpu(self) -> bool:
        return self.emulator is None

    @property
    def page_size(self) -> int | None:
        return _LARGE_PAGE if self.sysroot.has_large_pages else None

    def run(self, job: Job) -> process.Completed:
        assert job.app
        if job.app.api_level > self.sysroot.api_level:
            raise CannotRunError(
                f"{self.label} has API {self.sysroot.api_level}, and API {job.app.api_level} is "
                f"needed (name a newer sysroot in {VARIABLE})"
            )
        with local.working_directory(job) as folder:
            self._install(job, folder)
            self._add_stubs(job.app, job.cache or folder, folder / _LIBRARIES)
            launcher = self._launcher(folder, _variables(job.app, isolated=job.isolated))
            ended = local.start([*launcher, "./runner", *job.arguments], job.seconds, folder)
        if function := stub_called(ended):
            raise CannotRunError(
                f"it calls {function}, which is only a stub on {self.label} (use a device)"
            )
        ended = _as_killed(ended)
        if RUNNER_HAS_SPOKEN not in ended.stdout:
            raise self._not_started(ended)
        return ended

    def _not_started(self, ended: process.Completed) -> NotStartedError:
        program = "the runner"
        remedy = "Check that the sysroot's files are whole, and from one Android system."
        if self.emulator:
            program = f"the runner, under {self.emulator.program},"
            remedy = f"Check that {self.emulator.program} runs, with any QEMU_CPU. {remedy}"
        problem = f"On {self.description}, {program} does not start: it {ended.ending}."
        return NotStartedError(
            f"{problem}\n{last_lines(ended.stderr, 3)}".strip(),
            f"The bundle is not at fault. {remedy}",
            self._fallback(ended),
        )

    def _fallback(self, ended: process.Completed) -> RunEnvironment | None:
        """A phone's own sysroot is built for the phone's CPU, and qemu 10.2 refuses a page size."""
        if not self.emulator:
            return None
        if ended.status == -signal.SIGILL and (newer := self.emulator.with_every_feature()):
            return replace(self, emulator=newer)
        if self.page_size and self.asks_for_pages:
            return replace(self, asks_for_pages=False)
        return None

    def _install(self, job: Job, folder: Path) -> None:
        """These are copies, since the linker has to be executable and its original need not be."""
        for name, path in self.sysroot.files.paths.items():
            files.write(folder / _SYSTEM / name, path.read_bytes())
        # The kernel looks for a relative interpreter in the working directory, so no chroot is
        # needed. `linker64 PROGRAM` would not do: Android 9 prints a line and exits.
        absolute = ANDROID_LOADER.encode()
        relative = f"{_SYSTEM}/{LINKER}".encode().ljust(len(absolute), b"\0")
        files.write(folder / "runner", job.runner.read_bytes().replace(absolute, relative, 1))
        for program in (folder / "runner", folder / _SYSTEM / LINKER):
            program.chmod(0o700)

    def _add_stubs(self, app: App, cache: Path, libraries: Path) -> None:
        with files.scratch() as scratch:
            compiler = Compiler(TARGETS[self.target.name], scratch, scratch, cache)
            for name, symbols in app.imports.items():
                if files.is_plain_name(name) and not (libraries / name).exists():
                    (libraries / name).symlink_to(build_stub(compiler, name, symbols))

    def _launcher(self, folder: Path, variables: list[str]) -> process.Command:
        if not self.emulator:
            return ["env", *variables]
        # qemu's -E would split a value at its commas, and its own loader must not see the path.
        library_path, *others = variables
        command = ["env", *others, *self.emulator.command(folder), "-E", library_path]
        if self.page_size and self.asks_for_pages:
            command += ["-p", str(self.page_size)]
        return command


def _as_killed(ended: process.Completed) -> process.Completed:
    """Bionic catches a crash to call a debugger. With none to call, it may just exit."""
    fatal = _FATAL_SIGNAL.search(ended.stderr)
    if not fatal or not ended.status:
        return ended
    return replace(ended, status=-int(fatal[1]), stderr=ended.stderr[: fatal.end()])


def _variables(app: App, *, isolated: bool) -> list[str]:
    """The library path, and then what data/runner/namespace.c reads."""
    if not isolated:
        return [f"LD_LIBRARY_PATH={_LIBRARIES}:{BUNDLE}"]
    return [
        f"LD_LIBRARY_PATH={_LIBRARIES}",
        f"APP_PUBLIC={':'.join(app.public)}",
        f"APP_PERMITTED={':'.join(app.permitted)}",
    ]


def find_bionic(sysroot: Sysroot, target: Target) -> RunEnvironment:
    if os.uname().machine != target.cpu:
        return Bionic(sysroot, target, find_emulator(target))
    emulator = None
    if sysroot.has_large_pages and os.sysconf("SC_PAGE_SIZE") != _LARGE_PAGE:
        with suppress(CannotRunError):
            emulator = find_emulator(target)
    return Bionic(sysroot, target, emulator)
