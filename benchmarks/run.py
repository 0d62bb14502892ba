"""Measures the pipeline beside the shell script that it replaces.

docs/contributing/performance.md has the method. Needs Linux, patchelf, pigz, unzip and binutils,
and all that `verify --strict` needs.
Exits with 1 if a ratio is above its goal.
"""

import hashlib
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import deflate

CHECKOUT = Path(__file__).absolute().parent.parent
DOIT = [sys.executable, "-m", "doit"]
BUNDLER = [sys.executable, "-m", "litert_bundler"]
USERS_DOWNLOADS = CHECKOUT / os.environ.get("LITERT_BUNDLER_DOWNLOADS", "cache/downloads")
COMPRESSION_LEVEL = 5  # as in tasks/package/compress.py
ROUNDS = 3
RUNTIME = "libLiteRtLm.so"


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest single process


class Row(NamedTuple):
    case: str
    ours: str
    reference: str
    figure: float
    goal: float  # the highest figure that passes

    @property
    def missed(self) -> bool:
        return self.figure > self.goal


def measure(command: Sequence[str | Path], folder: Path) -> Cost:
    os.sync()  # so that no run pays for the writes of the one before
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = status  # tells Popen that the child has been reaped
        if status:
            output.seek(0)
            raise SystemExit(f"{command} failed:\n{output.read().decode()}")
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e6)


def medians(*cases: Callable[[], Cost], rounds: int = ROUNDS) -> list[Cost]:
    """The cases take turns, so that a slow spell of the machine falls on all of them."""
    costs_by_case: list[list[Cost]] = [[] for _ in cases]
    for _ in range(rounds):
        for case, costs in zip(cases, costs_by_case, strict=True):
            costs.append(case())
    results = []
    for costs in costs_by_case:
        seconds = statistics.median(cost.seconds for cost in costs)
        results.append(Cost(seconds, max(cost.megabytes for cost in costs)))
    return results


def from_nothing(command: Sequence[str | Path], folder: Path) -> Callable[[], Cost]:
    def run() -> Cost:
        for name in ("cache/work", "dist", "out"):
            shutil.rmtree(folder / name, ignore_errors=True)
        return measure(command, folder)

    return run


def ratio(case: str, ours: float, reference: float, unit: str, goal: float) -> Row:
    return Row(case, f"{ours:.2f} {unit}", f"{reference:.2f} {unit}", ours / reference, goal)


def gzip_6_size(archive: Path) -> int:
    with (
        subprocess.Popen(["gzip", "-dc", archive], stdout=subprocess.PIPE) as plain,
        tempfile.TemporaryFile() as packed,
    ):
        subprocess.run(["gzip", "-6"], stdin=plain.stdout, stdout=packed, check=True)
        return os.fstat(packed.fileno()).st_size


def worst_archive_size(dist: Path) -> Row:
    rows = []
    for archive in dist.glob("*.tar.gz"):
        ours = archive.stat().st_size / 1e6
        reference = gzip_6_size(archive) / 1e6
        rows.append(ratio("worst archive size, against `gzip -6`", ours, reference, "MB", 1.03))
    return max(rows, key=lambda row: row.figure)


def least_work(wheels: Sequence[Path]) -> Cost:
    """Inflating, hashing and compressing each runtime once, on two cores. No tool can do less."""

    def repack(wheel: Path) -> None:
        with zipfile.ZipFile(wheel) as archive:
            runtime = archive.read("litert_lm/liblitert-lm.so")
        hashlib.sha256(runtime)
        deflate.gzip_compress(runtime, COMPRESSION_LEVEL)

    start = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(repack, sorted(wheels, key=os.path.getsize, reverse=True)))
    return Cost(time.perf_counter() - start, 0)


def cost_of_generating(project: Path) -> Row:
    """`verify` of the host's bundle, with generation and without."""
    command = [*DOIT, f"verify:linux-{'x86_64' if os.uname().machine == 'x86_64' else 'arm64'}"]
    (generating,) = medians(lambda: measure(command, project), rounds=5)
    pins = project / "pins.yaml"
    pins.write_text(pins.read_text().replace("    sources:", "    smoke: []\n    sources:"))
    (not_generating,) = medians(lambda: measure(command, project), rounds=5)
    added = generating.seconds - not_generating.seconds
    return ratio("time that generating on the CPU adds, against a second", added, 1, "s", 1)


def default_pins(root: Path) -> list[Row]:
    ours, every, script, empty = (root / name for name in ("ours", "every", "script", "empty"))
    for folder in (ours, script, empty):
        folder.mkdir()
    (empty / "dodo.py").touch()
    for name in ("dodo.py", "doit.cfg", "pins.yaml"):
        shutil.copy(CHECKOUT / name, ours)
    shutil.copytree(CHECKOUT / "interface", ours / "interface")
    measure([*DOIT, "fetch"], ours)
    shutil.copytree(ours, every)
    with_sysroots = ["env", f"LITERT_BUNDLER_DOWNLOADS={USERS_DOWNLOADS}", *DOIT]
    host_only = ["env", f"QEMU_LD_PREFIX={empty}", *DOIT]
    wheels = sorted(filter(zipfile.is_zipfile, (ours / "cache" / "downloads").iterdir()))
    baseline: list[str | Path] = ["bash", CHECKOUT / "benchmarks" / "baseline.sh", "out"]
    build, all_run, parallel, plain = medians(
        from_nothing(host_only, ours),
        from_nothing([*with_sysroots, "--strict"], every),
        from_nothing([*baseline, "pigz", "2", *wheels], script),
        from_nothing([*baseline, "gzip", "1", *wheels], script),
    )
    (verify,) = medians(lambda: measure([*host_only, "verify"], ours))
    no_op, bare = medians(lambda: measure(host_only, ours), lambda: measure(DOIT, empty), rounds=21)
    peak = max(build.megabytes, all_run.megabytes, verify.megabytes)
    generating = cost_of_generating(every)
    with ProcessPoolExecutor(1) as apart:  # A child's peak memory starts from its parent's.
        (least,) = medians(lambda: apart.submit(least_work, wheels).result())
    against_script = [
        ("full build that runs the host's target", build, 0.60),
        ("inflating, hashing and compressing once", least, 0.30),
        ("full build that runs all four targets", all_run, 1),
        ("`doit verify`", verify, 0.20),
    ]
    return [
        *(
            ratio(f"{case}, against the script", cost.seconds, plain.seconds, "s", goal)
            for case, cost, goal in against_script
        ),
        ratio(
            "the first of those, against the script with pigz, two at a time",
            build.seconds,
            parallel.seconds,
            "s",
            1.25,
        ),
        worst_archive_size(ours / "dist"),
        ratio(
            "nothing to do, against doit on an empty dodo.py", no_op.seconds, bare.seconds, "s", 2.5
        ),
        ratio("peak memory of one process, against 400 MB", peak, 400, "MB", 1),
        generating,
    ]


def synthetic(folder: Path, plug_ins: int, megabytes: int) -> Path:
    """A project with one Android bundle in a tar.gz.

    The runtime holds constants that compress to half their size. The plug-ins need patching,
    and so does the runtime, which has no SONAME.
    """
    (folder / "lib").mkdir(parents=True)
    rng = random.Random(0)
    with (folder / "constants").open("wb") as constants:
        for _ in range(megabytes):
            constants.write(rng.randbytes(500_000).hex().encode())

    def link(name: str, code: str) -> None:
        (folder / "source.c").write_text(code)
        flags = [
            "-target",
            "aarch64-linux-android",
            "-shared",
            "-nostdlib",
            "-s",
            "-Wl,-z,max-page-size=16384",
        ]
        measure(
            [sys.executable, "-m", "ziglang", "cc", *flags, "source.c", "-o", f"lib/{name}"], folder
        )

    include = f'asm(".section .rodata.kept,\\"aR\\"; .incbin \\"{folder}/constants\\"; .text");'
    link(RUNTIME, include + "void litert_lm_engine_create(void) {}")
    link(
        "libp0.so",
        "void litert_lm_engine_create(void); void plug_in(void) { litert_lm_engine_create(); }",
    )
    for number in range(1, plug_ins):
        shutil.copy(folder / "lib" / "libp0.so", folder / "lib" / f"libp{number}.so")
    measure(["tar", "-I", "pigz -1", "-cf", "lib.tar.gz", "lib"], folder)
    source = '{path: lib.tar.gz, files: {"lib/*": "*"}}'
    (folder / "pins.yaml").write_text(
        f"version: 1\ntargets: {{android-arm64: {{sources: [{source}]}}}}\n"
    )
    measure([*BUNDLER, "bump", "1"], folder)
    return folder


def scaling(root: Path) -> list[Row]:
    few = synthetic(root / "few", plug_ins=20, megabytes=1)
    many = synthetic(root / "many", plug_ins=200, megabytes=1)
    small = synthetic(root / "small", plug_ins=1, megabytes=35)
    large = synthetic(root / "large", plug_ins=1, megabytes=350)
    builds = [from_nothing(BUNDLER, folder) for folder in (few, many, small, large)]
    few_build, many_build, small_build, large_build = medians(*builds)
    return [
        ratio("200 libraries, against 20", many_build.seconds, few_build.seconds, "s", 12),
        ratio(
            "a library of 350 MB, against one of 35 MB",
            large_build.seconds,
            small_build.seconds,
            "s",
            12,
        ),
    ]


def with_headers(folder: Path, count: int) -> Path:
    """A project with a source of so many headers."""
    synthetic(folder, plug_ins=1, megabytes=1)
    with zipfile.ZipFile(folder / "headers.zip", "w") as archive:
        for number in range(count):
            archive.writestr(f"h{number}.h", "")
    pins = folder / "pins.yaml"
    digest = hashlib.sha256((folder / "headers.zip").read_bytes()).hexdigest()
    source = f'{{path: headers.zip, sha256: {digest}, files: {{"*.h": include/}}}}'
    pins.write_text(pins.read_text().replace("sources: [", f"sources: [{source}, "))
    return folder


def auditing(library: Path, folder: Path, count: int) -> Callable[[], Cost]:
    """An audit of so many folders, each with one library."""
    for number in range(count):
        (folder / str(number)).mkdir(parents=True)
        shutil.copy(library, folder / str(number))
    return lambda: measure([*BUNDLER, "audit", "."], folder)


def many_files(root: Path) -> list[Row]:
    few, many = (with_headers(root / f"{count}-headers", count) for count in (1000, 10_000))
    few_build, many_build = medians(from_nothing(BUNDLER, few), from_nothing(BUNDLER, many))
    library = few / "cache" / "work" / "android-arm64" / "bundle" / RUNTIME
    few_audit, many_audit = medians(
        auditing(library, root / "few-folders", 100), auditing(library, root / "many-folders", 1000)
    )
    fewer = with_headers(root / "100-headers", 100)
    accept = [*BUNDLER, "accept"]  # It parses each header, which costs far more than packing one.
    fewer_accept, few_accept = medians(
        from_nothing(accept, fewer), from_nothing(accept, few), rounds=1
    )
    return [
        ratio(
            "`accept` of 1,000 headers, against 100",
            few_accept.seconds,
            fewer_accept.seconds,
            "s",
            12,
        ),
        ratio("10,000 headers, against 1,000", many_build.seconds, few_build.seconds, "s", 12),
        ratio(
            "an audit of 1,000 folders, against 100", many_audit.seconds, few_audit.seconds, "s", 12
        ),
    ]


def with_builds(folder: Path, count: int) -> Path:
    """A project whose target has so many `command` builds."""
    synthetic(folder, plug_ins=1, megabytes=1)
    (folder / "b.sh").write_text('echo $1 >"$LITERT_BUNDLER_OUT/$1.txt"')
    names = [f"b{number}" for number in range(count)]
    pins = folder / "pins.yaml"
    text = pins.read_text().replace("sources: [", f"build: [{', '.join(names)}], sources: [")
    text += "builds:\n"
    for name in names:
        text += (
            f"  {name}: {{command: {{run: [sh, b.sh, {name}], inputs: []}}, output: {name}.txt}}\n"
        )
    pins.write_text(text)
    return folder


def many_builds(root: Path) -> Row:
    projects = [with_builds(root / f"{count}-builds", count) for count in (10, 100)]
    few, many = medians(*(from_nothing(BUNDLER, folder) for folder in projects))
    return ratio("100 builds of one target, against 10", many.seconds, few.seconds, "s", 12)


def main() -> int:
    os.environ.pop("LITERT_BUNDLER_DOWNLOADS", None)
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        rows = [*default_pins(root), *scaling(root), *many_files(root), many_builds(root)]
    print("| case | litert-bundler | reference | ratio | goal |\n|---|---|---|---|---|")
    for row in rows:
        goal = f"{row.goal:.2f}"
        if row.missed:
            goal += ", missed"
        print(f"| {row.case} | {row.ours} | {row.reference} | {row.figure:.2f} | {goal} |")
    return 1 if any(row.missed for row in rows) else 0


if __name__ == "__main__":
    raise SystemExit(main())
