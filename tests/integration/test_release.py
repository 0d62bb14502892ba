"""What a wrapper's release holds beside the libraries: folders, notices, revisions, extra files."""

import json
import shutil
import zipfile

import pytest
from elfkit import ANDROID, build
from workspace import Workspace, digest, zip_of

OTHER = "android-x86_64"
HEADERS = {"c/engine.h": "int a;", "c/more.h": "int b;", "d/engine.h": "int c;", "NOTICE": "Ours."}


def with_headers(project, files, members=HEADERS, **top):
    (project.root / "source.zip").write_bytes(zip_of(members))
    entry = project.sound_pair()
    entry["sources"].append(project.source(project.root / "source.zip", files=files))
    return project.write({ANDROID: entry}, **top)


def test_folders_and_the_users_notice_reach_the_archive_and_the_aar(project):
    files = {"c/*.h": "include/c/", "d/engine.h": "include/d/engine.h", "NOTICE": "*"}
    with_headers(project, files, package={"aar": True, "folder": "top/{arch}"}).run()
    folder = project.unpack() / "top" / "arm64"
    kept = [(folder / name).read_text() for name in ("include/c/more.h", "include/d/engine.h")]
    assert (kept, (folder / "licenses" / "NOTICE").read_text()) == (["int b;", "int c;"], "Ours.")
    assert "are in licenses/" in (folder / "NOTICE").read_text()
    with zipfile.ZipFile(project.dist / "litert-lm-1.0.0.aar") as aar:
        assert aar.read("META-INF/litert-lm/arm64-v8a-include/c/engine.h") == b"int a;"
    project.run("audit", "dist")

    old = shutil.copy(next(project.dist.glob("*.gz")), project.root)
    del files["d/engine.h"]
    with_headers(project, files).run()
    said = project.run("diff", old, next(project.dist.glob("*.gz"))).stdout
    assert "include/d/engine.h was dropped" in said


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"libx.so": "lib/libx.so"}, "a library in a folder"),
        ({"libx.so": "lib/"}, "a library in a folder"),
        ({"libx.so": "lib/plugin.bin"}, "the library lib/plugin.bin in a folder"),
        (
            {"c/engine.h": "include", "c/more.h": "Include/more.h"},
            "and from the source at pins.yaml",
        ),
        ({"c/engine.h": "NOTICE/engine.h"}, "packaging writes NOTICE"),
        ({"c/engine.h": "include/../../engine.h"}, "not a plain file name"),
    ],
)
def test_a_destination_that_cannot_work(project, files, words):
    members = HEADERS | {"libx.so": build(project.root / "libx.so")}
    assert words in with_headers(project, files, members).run(ok=False).stderr


def test_a_revision_is_in_the_names_until_the_next_version(project):
    package = {"aar": True, "checksums": "sums-r{revision}.txt"}
    project.write({ANDROID: project.sound_pair()}, package=package)
    first = project.pins.read_text()
    project.pins.write_text(first.replace("targets:", "revision: 2  # the fix\ntargets:"))
    project.run("bump", "1.0.0")
    project.run()
    names = [f"litert-lm-1.0.0-2-{ANDROID}.tar.gz", "litert-lm-1.0.0-2.aar", "sums-r2.txt"]
    assert project.published().keys() == {*names, "manifest.json"}
    assert (project.manifest()["version"], project.manifest()["revision"]) == ("1.0.0", 2)
    project.run("bump", "1.1")
    assert project.pins.read_text() == first.replace("1.0.0", "1.1")
    assert f"litert-lm-1.1-{ANDROID}.tar.gz" in project.published()


def test_extra_files_are_published_untouched_and_merged(project, tmp_path):
    targets = {name: project.sound_pair(name) for name in (ANDROID, OTHER)}
    project.write(targets, package={"extra": ["build/ios-{version}.zip"]})
    job = Workspace(shutil.copytree(project.root, tmp_path / "job"))
    assert "build/ios-1.0.0.zip, which is not a file" in project.run(ok=False).stderr
    assert not (project.root / "cache" / "downloads").exists()
    ios = project.root / "build" / "ios-1.0.0.zip"
    ios.parent.mkdir()
    for content in (b"first", b"second"):
        ios.write_bytes(content)
        project.run()
        assert f"{digest(content)}  {ios.name}\n" in (project.dist / "SHA256SUMS").read_text()
        assert (project.dist / ios.name).read_bytes() == content
    listed = json.loads((project.dist / "manifest.json").read_text())["artifacts"]
    assert ios.name in [each["name"] for each in listed]

    job.run(f"package:{ANDROID}", f"package:{OTHER}")  # a job that cannot build for iOS
    part = shutil.move(job.dist, tmp_path / "part")
    assert "neither there nor in any" in job.run("merge", part, ok=False).stderr
    job.run("merge", part, ios.parent)
    assert job.published() == project.published()
    ios.write_bytes(b"third")
    assert "differs" in job.run("merge", project.dist, ios.parent, ok=False).stderr
    project.run("clean")
    assert (project.published(), ios.exists()) == ({}, True)


def test_a_bump_warns_of_an_extra_file_that_may_be_of_the_old_version(project):
    project.write({ANDROID: project.sound_pair()}, package={"extra": ["ios.zip", "{version}.zip"]})
    said = project.run("bump", "2", "--dry-run").stdout
    assert "WARNING: ios.zip is published as it is" in said
    assert said.count("is published as it is") == 1


@pytest.mark.parametrize("path", ["dist/ios.zip", "out/ios.zip"])
def test_an_extra_file_whose_only_copy_is_in_dist_is_refused(project, path):
    project.dist.mkdir()
    (project.root / "out").symlink_to("dist")
    (project.dist / "ios.zip").write_text("the only copy")
    project.write({ANDROID: project.sound_pair()}, package={"extra": [path]})
    assert "in dist/ already" in project.run(ok=False).stderr
    project.run("clean", ok=None)
    assert (project.dist / "ios.zip").exists()
