"""`package.url` and `package.index`: the file that a wrapper commits."""

import json
import shutil

import pytest
from elfkit import ANDROID
from workspace import Workspace, digest

OTHER = "android-x86_64"
INDEX = "native/litert_lm.json"
PACKAGE = {"url": "https://example.org/native-v{release}", "index": INDEX, "sbom": True}


@pytest.fixture
def pair(project):
    project.targets = {name: project.sound_pair(name) for name in (ANDROID, OTHER)}
    project.index = project.root / INDEX
    return project.write(project.targets, package=PACKAGE, revision="a")


def test_the_index_lists_dist_with_addresses(pair):
    (pair.root / "LICENSE").write_text("mine")
    pair.write(pair.targets, package=PACKAGE | {"extra": ["LICENSE"]}, revision="a").run()
    index = json.loads(pair.index.read_text())
    assert (list(index), index["version"]) == (["schema", "version", "artifacts"], "1.0.0")
    archive = pair.dist / f"litert-lm-1.0.0-a-{ANDROID}.tar.gz"
    assert index["artifacts"][0] == {
        "name": archive.name,
        "url": f"https://example.org/native-v1.0.0-a/{archive.name}",
        "sha256": digest(archive),
        "size": archive.stat().st_size,
        "target": ANDROID,
    }
    listed = json.loads((pair.dist / "manifest.json").read_text())["artifacts"]
    assert [each["url"] for each in listed] == [each["url"] for each in index["artifacts"]]
    assert {each["name"] for each in listed} == pair.published().keys() - {"manifest.json"}
    assert (pair.manifest()["revision"], (pair.dist / "LICENSE").read_text()) == ("a", "mine")
    assert pair.steps() == []
    pair.run("verify")


def test_a_job_for_one_target_leaves_it_and_merge_and_bump_write_it(pair, tmp_path):
    pair.run()
    whole = pair.index.read_bytes()
    for target in pair.targets:
        shutil.rmtree(pair.dist)
        pair.run(f"verify:{target}", f"package:{target}")
        pair.run(f"verify:{target}")
        shutil.copytree(pair.dist, tmp_path / target)
        assert pair.index.read_bytes() == whole
    pair.index.unlink()
    pair.run("merge", tmp_path / ANDROID, tmp_path / OTHER)
    assert pair.index.read_bytes() == whole
    pair.run("bump", "--dry-run", "1.1")
    assert pair.index.read_bytes() == whole
    pair.run("bump", "1.1")
    assert f"native-v1.1/litert-lm-1.1-{OTHER}.tar.gz" in pair.index.read_text()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": "1.1"}, "the pins are for 1.1"),
        ({"revision": "b"}, "does not list litert-lm-1.0.0-b"),
        ({"package": PACKAGE | {"url": "https://example.org/"}}, "another address"),
        ({"package": PACKAGE | {"sbom": False}}, "which the pins do not publish"),
        ({"extra_code": "int more;"}, "is not the file that the pins give"),
    ],
)
def test_verify_in_a_fresh_checkout_finds_an_index_of_other_pins(pair, change, words):
    pair.run()
    pair.targets[ANDROID] = pair.sound_pair(extra=change.pop("extra_code", ""))
    pair.write(pair.targets, **{"package": PACKAGE, "revision": "a"} | change)
    for name in ("dist", "cache"):
        shutil.rmtree(pair.root / name)
    assert words in pair.run(f"verify:{ANDROID}", ok=False).stdout
    assert pair.rules() == ["checksum-mismatch"]
    pair.run()
    pair.run("verify")


def test_an_edited_index_disagrees_with_dist_and_other_line_ends_do_not(pair):
    pair.run("verify", ok=False)
    pair.run()
    saved = b"\xef\xbb\xbf" + pair.index.read_bytes().replace(b"\n", b"\r\n")
    pair.index.write_bytes(saved)
    pair.run("package", "verify")
    assert pair.index.read_bytes() == saved
    pair.index.write_bytes(saved.replace(digest(pair.dist / "SHA256SUMS").encode(), b"0" * 64))
    assert "SHA256SUMS is not the file that dist/ has" in pair.run("verify", ok=False).stdout


def test_it_is_no_input_of_a_build_whose_folder_holds_it(pair):
    pair.index.parent.mkdir()
    command = {"run": ["sh", "-c", 'touch "$LITERT_BUNDLER_OUT/a.txt"'], "inputs": ["native"]}
    pair.targets[ANDROID]["build"] = ["it"]
    builds = {"it": {"command": command, "output": "a.txt"}}
    pair.write(pair.targets, package=PACKAGE, builds=builds).run()
    assert pair.steps() == []


def test_it_may_lie_beside_the_project_and_replaces_no_other_file(tmp_path):
    project = Workspace(tmp_path / "native")
    project.write({ANDROID: project.sound_pair()}, package=PACKAGE | {"index": "../package.json"})
    (tmp_path / "package.json").write_text('{"version": "mine"}')
    assert "package.json is in the way" in project.run(ok=False).stderr
    assert (tmp_path / "package.json").read_text() == '{"version": "mine"}'
    (tmp_path / "package.json").unlink()
    project.run()
    assert json.loads((tmp_path / "package.json").read_text())["schema"] == 1


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"url": None}, "needs `url`"),
        ({"url": "https://secret@example.org/"}, "not the public address"),
        ({"index": "./dist/manifest.json"}, "cannot be the index"),
        ({"index": "pins.yaml"}, "cannot be the index"),
        ({"extra": ["a/manifest.json"]}, "two artifacts"),
    ],
)
def test_a_mistake_is_named(pair, keys, words):
    assert words in pair.write(pair.targets, package=PACKAGE | keys).run(ok=False).stderr


def test_an_extra_file_that_changed_or_is_missing_never_gives_a_wrong_index(pair):
    extra = pair.root / "LICENSE"
    extra.write_text("mine")
    pair.write(pair.targets, package=PACKAGE | {"extra": ["LICENSE"]}).run()
    whole = pair.index.read_bytes()
    extra.write_text("other")
    assert "Its entry for LICENSE" in pair.run("verify", ok=False).stdout
    extra.unlink()
    shutil.rmtree(pair.dist)
    pair.run("bump", "1.1")
    assert f"WARNING: LICENSE is missing, so {INDEX} is not updated" in pair.changes()["NOTES"]
    assert pair.index.read_bytes() == whole
