"""Whatever could hold a library is checked, or named as skipped."""

import bz2
import gzip
import lzma
import zipfile

import pytest
from elfkit import ANDROID, build, calling, program, run
from litert_bundler.errors import BundlerError
from litert_bundler.examine.audit import audit
from workspace import tar_of, zip_of

ZSTD_FRAME = bytes.fromhex("28b52ffd2001090000") + b"A"


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return build(tmp_path_factory.mktemp("good") / "libgood.so").read_bytes()


@pytest.fixture(scope="module")
def bad(tmp_path_factory):
    return build(tmp_path_factory.mktemp("bad") / "libbad.so", calling("nowhere")).read_bytes()


@pytest.fixture
def folder(tmp_path, good):
    (tmp_path / "d" / "sub").mkdir(parents=True)
    (tmp_path / "d" / "libgood.so").write_bytes(good)
    return tmp_path / "d"


def found(report):
    return [(finding.file, finding.rule) for finding in report.findings]


def unopened(report):
    return [skipped.reason for skipped in report.skipped if skipped.rule == "not-elf"]


BAD = [("libbad.so", "unresolved-symbol")]
PACKERS = {
    "sub/x.tar.gz": lambda members: tar_of(members.items()),
    "x.crate": lambda members: tar_of(members.items()),
    "x.txz": lambda members: tar_of(members.items(), "w:xz"),
    "x.tar.bz2": lambda members: tar_of(members.items(), "w:bz2"),
    "no suffix": lambda members: tar_of(members.items(), "w"),
    "x.ZIP": zip_of,
    "x.nupkg": zip_of,
    "x.pex": lambda members: b"#!/bin/sh\n" + zip_of(members),
    "x.tgz": lambda members: tar_of([("package/android/x.aar", zip_of(members))]),
}


@pytest.mark.parametrize("name", PACKERS)
def test_an_archive_is_told_by_its_content(folder, bad, name):
    (folder / name).write_bytes(PACKERS[name]({"libbad.so": bad}))
    for report in (audit([folder]), audit([folder / name])):
        assert (found(report), unopened(report)) == (BAD, [])
        assert report.findings[0].bundle.startswith(str(folder / name))


def test_what_cannot_be_opened_is_named_with_the_reason(folder, bad):
    cases = {
        "a.bin": (ZSTD_FRAME, "in the zstd format"),
        "b.so.gz": (gzip.compress(bad), "an ELF file that is compressed with gzip"),
        "c.xz": (lzma.compress(zip_of({"libbad.so": bad})), "in the zip format, and compressed"),
        "d.jar": (zip_of({"libbad.so": bad}, zipfile.ZIP_LZMA), "other than deflate"),
        "e.gz": (gzip.compress(bad)[:20], "a damaged gzip file"),
        "f.bin": (b"\4\0\0\0" + bytes(12) + b'{"files":{}}' + bad, "in the asar format"),
        "sub/f.aar": (b"version https://git-lfs.github.com/spec/v1", "a Git LFS pointer"),
    }
    for name, (content, _words) in cases.items():
        (folder / name).write_bytes(content)
    report = audit([folder])
    reasons = sorted(unopened(report))
    assert report.ok
    for reason, (name, (_content, words)) in zip(reasons, cases.items(), strict=True):
        assert reason.startswith(f"{folder / name} was not opened") and words in reason
    with pytest.raises(BundlerError, match=r"a\.bin cannot be opened: it is in the zstd"):
        audit([folder / "a.bin"])
    (folder / "libgood.so").unlink()
    with pytest.raises(BundlerError, match=r"could be reached.\n.*a\.bin"):
        audit([folder])


def test_ordinary_compressed_files_are_passed_in_silence(folder):
    for suffix, module in (("gz", gzip), ("xz", lzma), ("bz2", bz2)):
        (folder / f"data.json.{suffix}").write_bytes(module.compress(b"{}" * 999))
    (folder / "notes.docx").write_bytes(zip_of({"word/document.xml": b"<w/>"}))
    report = audit([folder])
    assert (report.findings, unopened(report), len(report.bundles)) == ([], [], 1)


def test_what_macos_adds_to_an_archive_is_no_library_and_no_archive(folder):
    for name in ("._libgood.so", "._x.aar", "sub/._libgood.so"):
        (folder / name).write_bytes(b"\0\5\26\7\0\2\0\0Mac OS X")
    report = audit([folder])
    assert (report.findings, unopened(report), len(report.bundles)) == ([], [], 1)


def test_a_separate_debug_file_is_no_library_unless_it_is_named_as_one(folder):
    debug_file = folder / "libgood.so.debug"
    run(program("llvm-objcopy"), "--only-keep-debug", folder / "libgood.so", debug_file)
    assert audit([folder]).findings == []
    debug_file.rename(folder / "libgood.so")
    assert [finding.rule for finding in audit([folder]).findings] == ["malformed-elf"]


def test_a_damaged_archive_is_an_error_wherever_it_is(folder, bad):
    cut = tar_of([("libbad.so", bad)])[:-40]
    (folder / "sub" / "x.zip").write_bytes(zip_of({"inner.crate": cut}))
    with pytest.raises(BundlerError, match=r"sub/x\.zip/inner\.crate is damaged"):
        audit([folder])


def test_a_refused_archive_at_the_top_of_a_folder_is_an_error(folder):
    (folder / "x.tar.gz").write_bytes(tar_of([("../escape", b"")]))
    with pytest.raises(BundlerError, match="leads out"):
        audit([folder])


def test_archives_are_opened_four_deep(folder, bad):
    content = zip_of({"libbad.so": bad})
    for _ in range(3):
        content = zip_of({"x.zip": content})
    (folder / "x.zip").write_bytes(content)
    assert found(audit([folder])) == BAD
    (folder / "x.zip").write_bytes(zip_of({"x.zip": content}))
    (reason,) = unopened(audit([folder]))
    assert f"{'/x.zip' * 5} was not opened: it lies within 4 other archives" in reason


def test_one_size_limit_holds_for_the_whole_input(folder, bad, monkeypatch):
    monkeypatch.setenv("LITERT_BUNDLER_MAX_BYTES", "100000")
    content = zip_of({"libbad.so": bad, "padding": bytes(60_000)})
    (folder / "a.zip").write_bytes(content)
    (folder / "b.zip").write_bytes(zip_of({"c.zip": content}))
    report = audit([folder])
    (reason,) = unopened(report)
    assert found(report) == BAD
    assert "b.zip/c.zip was not opened: the input expands to more than 100000" in reason


def test_linked_folders_are_followed_once_and_not_in_circles(folder, tmp_path, bad):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "libbad.so").write_bytes(bad)
    (tmp_path / "elsewhere" / "back").symlink_to(folder)
    (folder / "linked").symlink_to(tmp_path / "elsewhere")
    (folder / "sub" / "twice").symlink_to(tmp_path / "elsewhere")
    (folder / "sub" / "up").symlink_to("..")
    (folder / "above").symlink_to("..")
    (folder / "loop").symlink_to("loop")
    report = audit([folder])
    assert (found(report), len(report.bundles)) == (BAD, 2)
    assert [reason.partition(" was")[0] for reason in unopened(report)] == [
        str(folder / "loop"),
        str(folder / "above"),
    ]


def test_links_in_an_archive_count_as_they_do_in_a_folder(tmp_path, good):
    members = [
        ("jni/arm64-v8a/libgood.so", good),
        ("jni/arm64-v8a/libgone.so", "nowhere"),
        ("jni/x86_64", "arm64-v8a"),
        ("jni/gone.aar", "nowhere"),
    ]
    (tmp_path / "x.tar").write_bytes(tar_of(members, "w"))
    report = audit([tmp_path / "x.tar"])
    assert sorted((each.target, each.file, each.rule) for each in report.findings) == [
        (ANDROID, "libgone.so", "not-elf"),
        ("android-x86_64", "libgone.so", "not-elf"),
        ("android-x86_64", "libgood.so", "wrong-machine"),
    ]
    (reason,) = unopened(report)
    assert reason.endswith("jni/gone.aar was not opened: it is a link that leads nowhere")


def test_a_name_that_is_too_long_for_this_system_does_not_stop_an_audit(tmp_path, bad):
    long = "\u8a9e" * 100
    members = {f"doc/{long}.txt": "", f"{long}/libbad.so": bad}
    (tmp_path / "a.zip").write_bytes(zip_of(members))
    assert found(audit([tmp_path / "a.zip"])) == BAD


@pytest.mark.parametrize("name", ["tool", "libtool.so"])
@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-static-pie"])
def test_a_program_is_listed_as_skipped(folder, name, kind):
    tool = folder / name
    run(program("gcc"), "-xc", "-", kind, "-o", tool, input="int main(void) { return 0; }")
    for paths in ([folder], [tool, folder / "libgood.so"]):
        report = audit(paths)
        assert found(report) == []
        assert [f"{name} was not opened: it is a program" in each for each in unopened(report)] == [
            True
        ]
    with pytest.raises(BundlerError, match="it is a program"):
        audit([tool])
