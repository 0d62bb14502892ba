import gzip
import io
import lzma
import resource
import tarfile
import warnings
import zipfile

import pytest
from elfkit import ANDROID, needs_linux
from litert_bundler.errors import BundlerError
from litert_bundler.fetch import fetch_sources
from litert_bundler.fetch.store import Store
from litert_bundler.host.archives import members
from litert_bundler.host.archives.reader import open_archive
from litert_bundler.pins import load_pins
from workspace import tar_of, zip_of


@pytest.fixture
def unpack(project):
    def run(content, files, times=1):
        (project.root / "input").write_bytes(content)
        project.write(
            {
                ANDROID: {
                    "sources": [
                        project.source(project.root / "input", files=files) for _ in range(times)
                    ]
                }
            }
        )
        folder = project.root / "work" / "out"
        folder.mkdir(parents=True)
        store = Store(project.root / "downloads", project.root, project.root / "scratch")
        fetch_sources(load_pins(project.pins).targets[ANDROID].sources, store, folder)
        assert not any(path.is_symlink() for path in folder.iterdir())
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    return run


def zip_by(write):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive, warnings.catch_warnings(action="ignore"):
        write(archive)
    return buffer.getvalue()


def zip64(archive):
    with archive.open("lib/liba.so", "w", force_zip64=True) as member:
        member.write(b"A")


def zip_link(archive, target="liba.so.1"):
    link = zipfile.ZipInfo("lib/liba.so")
    link.external_attr = 0o120777 << 16
    archive.writestr(link, target)
    archive.writestr("lib/liba.so.1", b"A")


ORDINARY = {
    "zip": zip_of({"lib/liba.so": b"A", "other": b""}),
    "zip64": zip_by(zip64),
    "zip made on Windows": zip_of({"lib\\liba.so": b"A"}),
    "zip with a link": zip_by(zip_link),
    "tar": tar_of([("lib/liba.so", b"A")], "w"),
    "tar.xz": tar_of([("lib/liba.so", b"A")], "w:xz"),
    "tar.bz2": tar_of([("lib/liba.so", b"A")], "w:bz2"),
    "no end marker": gzip.compress(tar_of([("lib/liba.so", b"A")], "w")[:1024]),
    "a signature after the end": tar_of([("lib/liba.so", b"A")], "w") + b"signature",
    "leading dot": tar_of([("./lib/liba.so", b"A")]),
    "one top folder": tar_of([("release-1/lib/liba.so", b"A"), ("release-1/README", b"")]),
    "link before its file": tar_of([("lib/liba.so", "liba.so.1"), ("lib/liba.so.1", b"A")]),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_archives_work(unpack, kind):
    assert unpack(ORDINARY[kind], {"lib/liba.so": "libA.so"}) == {"libA.so": b"A"}


def test_a_glob_can_keep_the_members_names(unpack):
    archive = zip_of({"jni/a.so": b"A", "jni/b.so": b"B", "jni/c.txt": b""})
    assert unpack(archive, {"jni/*.so": "*"}) == {"a.so": b"A", "b.so": b"B"}


REFUSED = {
    "leads out": tar_of([("a", b"A"), ("../escape", b"")]),
    "/absolute leads out": zip_of({"a": b"A", "/absolute": b""}),
    "link a leads out": tar_of([("a", "../../etc/passwd")]),
    "link lib/liba.so leads out": zip_by(lambda archive: zip_link(archive, "/etc/passwd")),
    "not a folder": tar_of([("a", b"A"), ("d", "."), ("d/x", b"")]),
    "link to no file": tar_of([("a", "b"), ("b", "a")]),
    "holds a twice": tar_of([("a", b"A"), ("./a", b"B")]),
    "a twice": zip_by(lambda archive: [archive.writestr("a", text) for text in "AB"]),
    "other than deflate": zip_of({"a": b"A"}, zipfile.ZIP_BZIP2),
    "cut short": tar_of([("a", bytes(range(256)) * 99)])[:-30],
    "damaged": zip_of({"a": b"AAAA"}, zipfile.ZIP_STORED).replace(b"AAAA", b"AAAB"),
    "a web page": b"<html>",
    "no member a. It holds: x.so, README": zip_of({"README": b"", "x.so": b""}),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_bad_archive_is_refused_with_the_cause(unpack, project, words):
    with pytest.raises(BundlerError, match=words):
        unpack(REFUSED[words], {"a": "libA.so"})
    assert not list(project.root.parent.rglob("escape"))


TWO_MEMBERS = tar_of([("a", b"A"), ("b", b"B")], "w")
SECOND_HEADER = 1024
DAMAGED_TARS = {
    "cut in a header": TWO_MEMBERS[: SECOND_HEADER + 100],
    "cut before a header": TWO_MEMBERS[:SECOND_HEADER],
    "a changed header": TWO_MEMBERS.replace(b"b\0", b"X\0", 1),
    "a changed header, compressed": gzip.compress(TWO_MEMBERS.replace(b"b\0", b"X\0", 1)),
    "a zeroed header": TWO_MEMBERS[:SECOND_HEADER]
    + bytes(512)
    + TWO_MEMBERS[SECOND_HEADER + 512 :],
    "two tars in one file": TWO_MEMBERS + TWO_MEMBERS,
    "changed bzip2 data": tar_of([("a", b"A")], "w:bz2")[:20] + bytes(99),
}


@pytest.mark.parametrize("kind", DAMAGED_TARS)
def test_a_tar_is_not_read_only_as_far_as_its_damage(unpack, kind):
    with pytest.raises(BundlerError, match="is damaged or cut short"):
        unpack(DAMAGED_TARS[kind], {"a": "libA.so"})


@pytest.mark.parametrize("position", [0, 2000])
def test_damage_to_a_deflated_member_is_named(unpack, position):
    """The first byte stops the decompressor. A later one may be caught only by the checksum."""
    text = " ".join(map(str, range(5000)))
    content = bytearray(zip_by(lambda archive: archive.writestr("a", text, zipfile.ZIP_DEFLATED)))
    start = zipfile.sizeFileHeader + len("a")
    assert content[start + position] != 0xFF
    content[start + position] = 0xFF
    with pytest.raises(BundlerError, match="damaged"):
        unpack(bytes(content), {"a": "a"})


def test_a_glob_with_two_matches_cannot_have_one_name(unpack):
    with pytest.raises(BundlerError, match="cannot all be named"):
        unpack(zip_of({"a.so": b"", "b.so": b""}), {"*.so": "libA.so"})


def test_two_sources_cannot_give_one_name(unpack):
    with pytest.raises(BundlerError, match=r"gets libA.so from .* pins.yaml:\d+, and from"):
        unpack(zip_of({"a": b""}), {"a": "libA.so"}, times=2)


def test_the_limit_on_expansion_is_adjustable(unpack, monkeypatch):
    monkeypatch.setenv("LITERT_BUNDLER_MAX_BYTES", "100000")
    with pytest.raises(BundlerError, match="expands to more than 100000 bytes"):
        unpack(zip_of({"a": bytes(100_001)}), {"a": "libA.so"})


def test_a_source_tree_keeps_its_links_and_they_stay_inside(tmp_path):
    (tmp_path / "t").write_bytes(
        tar_of([("top/d/f", b"F"), ("top/d/up", ".."), ("top/d/sly", "up/../f")])
    )
    with open_archive(tmp_path / "t", "t") as archive:
        archive.extract_tree(tmp_path / "tree")
    assert (tmp_path / "tree/d/up/d/f").read_bytes() == b"F"
    assert (tmp_path / "tree/d/sly").resolve().is_relative_to(tmp_path / "tree")


def header(size, kind=tarfile.REGTYPE):
    info = tarfile.TarInfo("liba.so")
    info.size, info.type = size, kind
    return info.tobuf(tarfile.GNU_FORMAT)


def greedy_xz():
    data = bytearray(lzma.compress(header(0)))
    data[16] = 40  # a dictionary of 4 GiB
    data[20:24] = zipfile.crc32(data[12:20]).to_bytes(4, "little")
    return bytes(data)


MANY_ZEROS = gzip.compress(bytes(1 << 24)) * 64
BOMBS = {
    "expands to more": gzip.compress(header(1 << 40)) + MANY_ZEROS,
    "headers are larger": gzip.compress(header(1 << 30, tarfile.GNUTYPE_LONGNAME)) + MANY_ZEROS,
    "larger than any real": gzip.compress(header(0)) + MANY_ZEROS,
    "Memory usage limit": greedy_xz(),
}


@needs_linux
@pytest.mark.parametrize("words", BOMBS)
def test_a_bomb_is_refused_under_a_cap_on_memory(project, words):
    (project.root / "bomb.tar.gz").write_bytes(BOMBS[words])

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (200 << 20, 200 << 20))

    assert words in project.run("audit", "bomb.tar.gz", ok=False, preexec_fn=cap).stderr


def test_there_is_a_limit_to_the_number_of_members(unpack, monkeypatch):
    monkeypatch.setattr(members, "_MOST_MEMBERS", 2)
    with pytest.raises(BundlerError, match="more than 2 members"):
        unpack(zip_of({"a": b"", "b": b"", "c": b""}), {"a": "*"})
