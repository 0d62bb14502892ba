"""Coverage-guided fuzzing of what reads users' bytes. It is not part of the test run.

pip install atheris
PYTHONPATH=tests/support python tests/fuzz.py elf|readelf|pins|archive -max_total_time=120
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["litert_bundler", "yaml", "tarfile", "zipfile"]):
    from elfkit import ANDROID, BUILT_IN_CODE, LINUX, build, calling, run, stub
    from litert_bundler.elf import readelf
    from litert_bundler.elf.library import read_library
    from litert_bundler.errors import BundlerError
    from litert_bundler.host import log
    from litert_bundler.host.archives.reader import open_archive
    from litert_bundler.loader.bundle import read_bundle
    from litert_bundler.patch import patch_folder
    from litert_bundler.pins import Edits
    from litert_bundler.pins.document import Document
    from litert_bundler.pins.parse import parse_pins
    from litert_bundler.targets import TARGETS
    from litert_bundler.verify import Tools, verify_bundle
    from workspace import CHECKOUT, tar_of, zip_of


def small_library(work, target, *link):
    libc = stub(work, "libc.so" if target == ANDROID else "libc.so.6", "malloc", target, "LIBC")
    code = BUILT_IN_CODE + calling("malloc") + "__thread int t; int get(void) { return t; }"
    return build(
        work / "seed.so",
        code,
        target,
        needs=[libc],
        link=["-s", *link],
        versions="V { global: *; };",
    )


def elf(work):
    (work / "bundle").mkdir()
    # readelf has a harness of its own, and starting it would take most of the time.
    readelf.disagreement = log.info = lambda *_arguments, **_fields: None

    def test(data):
        (work / "bundle" / "liba.so").write_bytes(data)
        target = TARGETS[ANDROID if data[18:19] == b"\xb7" else LINUX]
        verify_bundle(read_bundle(work / "bundle", target), Tools(Path()))
        edits = Edits("liba.so", add_needed=("libadded.so",), remove_needed=("libc.so",))
        patch_folder(work / "bundle", target, [edits])

    kinds = [
        (ANDROID, "--pack-dyn-relocs=android"),
        (LINUX, "--hash-style=sysv"),
        (LINUX, "--build-id"),
    ]
    return test, [small_library(work, *kind).read_bytes() for kind in kinds]


def readelf_output(work):
    library = read_library(small_library(work, ANDROID))

    def test(data):
        readelf.compare(data.decode(errors="replace"), library.image, library.dynamic)

    return test, [
        run(program, "-hldW", library.path).encode() for program in ("readelf", "llvm-readelf")
    ]


def pins(_work):
    def test(data):
        parse_pins(Document.decode("pins.yaml", data))

    return test, [path.read_bytes() for path in CHECKOUT.glob("examples/*/pins.yaml")]


def archive(work):
    def test(data):
        (work / "input").write_bytes(data)
        with open_archive(work / "input", "input") as opened:
            opened.extract((name, work / "member") for name in opened.members)

    members = [("top/a.so", b"A" * 99), ("top/" + "long" * 30, "a.so")]
    return test, [
        zip_of({"top/a.so": b"A" * 99}),
        tar_of(members, "w"),
        tar_of(members),
        tar_of(members, "w:xz"),
    ]


def main():
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        test, seeds = {"elf": elf, "readelf": readelf_output, "pins": pins, "archive": archive}[
            sys.argv[1]
        ](work)
        (work / "corpus").mkdir()
        for number, seed in enumerate(seeds):
            (work / "corpus" / str(number)).write_bytes(seed)

        def only_clear_errors(data):
            with suppress(BundlerError):
                test(data)

        atheris.Setup(
            [sys.argv[0], str(work / "corpus"), "-timeout=10", *sys.argv[2:]], only_clear_errors
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
