"""`abi-break`, waivers by symbol, `diff --check` and `bump --pre`, through the command line."""

import json
import shutil

import pytest
import yaml
from elfkit import ANDROID, BUILT_IN_CODE, runtime
from workspace import GOOGLE_0_18_1, REAL_DOWNLOADS, digest, tar_of, zip_of

OTHER = "android-x86_64"
HEADER = "include/c/engine.h"
FUNCTIONS = "void litert_lm_a(void) {} void litert_lm_b(void) {}"
OLD = "#include <stdint.h>\nint litert_lm_a(int32_t); int litert_lm_b(int);"
NEW = "#include <stdint.h>\nint litert_lm_a(int64_t); int litert_lm_b(int, int *);"
B_CHANGED = "int litert_lm_b(int)\n-> int litert_lm_b(int, int *)"


def release(project, version, header, code=FUNCTIONS):
    library = runtime(project.root / "built" / version, ANDROID, BUILT_IN_CODE + code)
    archive = zip_of({library.name: library, "engine.h": header})
    (project.root / f"{version}.zip").write_bytes(archive)
    return digest(archive)


def set_key(project, key, value):
    pins = yaml.safe_load(project.pins.read_text())
    pins["targets"][ANDROID][key] = value
    project.pins.write_text(yaml.safe_dump(pins))


def waiver(rule, symbol):
    return {"rule": rule, "symbol": symbol, "reason": "ported"}


@pytest.fixture
def published(project):
    """The pins are at 1.0, and `published` is a copy of that release."""
    source = {
        "path": "{version}.zip",
        "sha256": release(project, "1.0", OLD),
        "files": {"*.so": "*", "engine.h": HEADER},
    }
    project.write({ANDROID: {"sources": [source]}}, "1.0").run()
    return shutil.copytree(project.dist, project.root / "published")


def test_a_changed_prototype_is_refused_until_each_symbol_is_waived(project, published):
    release(project, "1.1", NEW)
    set_key(project, "waive", [waiver("abi-break", "*_a"), waiver("abi-break", "LiteRt*")])
    said = project.run("bump", "1.1", ok=False).stdout
    errors, waived = said.split("waived abi-break")
    assert f"error abi-break  {ANDROID}  libLiteRtLm.so" in errors
    assert "Affected: litert_lm_b." in errors
    assert "Affected: litert_lm_a." in waived
    assert project.changes()["ARGUMENTS"] == [
        "int litert_lm_a(int32_t)\n-> int litert_lm_a(int64_t)"
    ]
    assert "abi-break for LiteRt* in any file matches no finding" in errors

    set_key(project, "waive", [waiver("abi-break", "litert_lm_[ab]")])
    project.run("bump", "1.1")
    project.run("verify")
    assert project.manifest()["waivers"] == [waiver("abi-break", "litert_lm_[ab]") | {"file": None}]
    assert "waived abi-break" in project.run("diff", "--check", published, "dist").stdout

    project.run("diff", "dist", published)
    answer = json.loads(
        project.run("diff", "--check", "--json", "dist", published, ok=False).stdout
    )
    assert answer["ok"] is False
    assert [each["symbols"] for each in answer["findings"]] == [["litert_lm_a", "litert_lm_b"]]
    assert HEADER in [each["new"]["name"] for each in answer["pairs"][0]["files_changed"]]


def test_one_waived_loss_hides_no_other_and_a_bad_header_is_skipped(project, published):
    release(project, "1.1", "class Engine;", code="")
    set_key(project, "waive", [waiver("dropped-file", "litert_lm_a")])
    said = project.run("bump", "1.1", ok=False).stdout
    [finding] = project.report("bump")["findings"]
    assert (finding["rule"], finding["symbols"]) == ("dropped-file", ["litert_lm_b"])
    assert f"{HEADER} of the new bundle cannot be parsed" in said


@pytest.mark.parametrize("header", ['#include "c/api_export.h"', "int litert_lm_a(int);"])
def test_a_function_that_can_no_longer_be_compared_is_refused(project, published, header):
    release(project, "1.1", header)
    said = project.run("bump", "1.1", ok=False).stdout
    assert f"error abi-break  {ANDROID}  libLiteRtLm.so" in said
    assert "cannot be compared" in said


@pytest.mark.parametrize("edited_by_hand", [False, True])
def test_old_pins_that_give_no_bundle_are_compared_through_dist(project, published, edited_by_hand):
    release(project, "1.1", NEW)
    shutil.rmtree(project.root / "cache")
    (project.root / "1.0.zip").unlink()
    if edited_by_hand:
        source = {"path": "{version}.zip", "files": {"*.so": "*", "engine.h": HEADER}}
        project.write({ANDROID: {"sources": [source]}}, "1.1")
    project.run("bump", "1.1", ok=False)
    assert "compared with the archive of 1.0 in dist/" in project.changes()["NOTES"]
    assert project.changes()["RESULT_MOVED"] == [B_CHANGED]


def test_the_archive_counts_for_more_than_pins_that_were_edited(project, published):
    """The header is pinned apart from the version, so the old pins now give the new one."""
    release(project, "1.1", NEW)
    (project.root / "engine.h").write_text(NEW)
    runtime_only = {
        "path": "{version}.zip",
        "sha256": digest(project.root / "1.0.zip"),
        "files": {"*.so": "*"},
    }
    set_key(
        project, "sources", [runtime_only, project.source(project.root / "engine.h", name=HEADER)]
    )
    project.run("bump", "1.1", ok=False)
    assert project.changes()["RESULT_MOVED"] == [B_CHANGED]


def test_edits_that_leave_nothing_to_compare_with_need_accept(project, published):
    shutil.rmtree(project.dist)
    library = project.root / "built" / "1.0" / "libLiteRtLm.so"
    (project.root / "1.1.zip").write_bytes(zip_of({library.name: library, "more.h": ""}))
    project.pins.write_text(project.pins.read_text().replace("engine.h", "more.h"))
    said = project.run("bump", "1.1", ok=False).stdout
    assert "the current pins cannot make a bundle from them" in said
    assert "Reason: accepted with --accept" in project.run("bump", "--accept", "1.1").stdout


def test_a_file_of_the_old_release_is_missed(project, published):
    for name in ("litert-lm-1.0-ios.tar.gz", "notes-1.0.txt", ".DS_Store"):
        (published / name).write_bytes(tar_of([("libLiteRtLm.dylib", b"\xcf\xfa\xed\xfe")]))
    new = project.root / "new"
    inner = shutil.copytree(project.dist, new / "a folder")
    shutil.copy(published / "notes-1.0.txt", new / "notes-1.1.txt")
    next(inner.glob("*.tar.gz")).rename(new / "under-another-name.tar.gz")
    answer = json.loads(project.run("diff", "--check", "--json", published, new, ok=False).stdout)
    assert [each["file"] for each in answer["findings"]] == ["litert-lm-1.0-ios.tar.gz"]
    assert "litert-lm-1.0-ios.tar.gz was dropped" in project.run("diff", published, new).stdout

    (new / "litert-lm-1.1-ios.tar.gz").write_bytes(tar_of([("another.dylib", b"")]))
    answer = json.loads(project.run("diff", "--check", "--json", published, new, ok=False).stdout)
    assert [each["file"] for each in answer["findings"]] == [
        "litert-lm-1.0-ios.tar.gz/libLiteRtLm.dylib"
    ]


def test_a_file_that_did_not_change_is_compared_with_a_cold_cache(project, published):
    shutil.copy(project.root / "1.0.zip", project.root / "1.1.zip")
    for folder in ("cache", "dist"):
        shutil.rmtree(project.root / folder)
    project.run("bump", "1.1", "--dry-run")
    [pair] = project.report("bump")["pairs"]
    assert pair["old"] and pair["files_added"] == []


def test_a_bump_with_nothing_to_compare_with_warns(project, published):
    release(project, "1.1", OLD + "/* new */")
    for folder in ("cache", "dist"):
        shutil.rmtree(project.root / folder)
    (project.root / "1.0.zip").unlink()
    assert "no bundle of 1.0 to compare with" in project.run("bump", "1.1", "--dry-run").stdout


def test_a_dropped_target_fails_the_check_until_it_is_waived_by_name(project, published):
    runtime(published / OTHER, OTHER, BUILT_IN_CODE)
    set_key(project, "waive", [{"rule": "dropped-file", "reason": "any file"}])
    project.run()
    assert project.manifest()["waivers"][0].keys() == {"rule", "file", "reason"}
    said = project.run("diff", "--check", published, "dist", ok=False).stdout
    assert f"error dropped-file  {OTHER}  {OTHER}" in said
    set_key(project, "waive", [{"rule": "dropped-file", "file": OTHER, "reason": "unused"}])
    project.run()
    project.run("diff", "--check", published, "dist")


def test_an_unresolved_symbol_can_be_waived_alone(project):
    code = "void gone_a(void), gone_b(void); void litert_lm_a(void) { gone_a(); gone_b(); }"
    source = project.source(runtime(project.root / "built", ANDROID, BUILT_IN_CODE + code))
    entry = {"sources": [source], "waive": [waiver("unresolved-symbol", "gone_a")]}
    project.write({ANDROID: entry}).run("verify", ok=False)
    (finding,), (waived,) = project.report()["findings"], project.report()["waived"]
    assert (finding["symbols"], waived["symbols"]) == (["gone_b"], ["gone_a"])
    assert "has no provider: gone_b." in finding["message"]


@pytest.mark.slow
def test_googles_nightly_of_0_19_is_refused_though_its_losses_are_waived(project):
    project.env = {"LITERT_BUNDLER_DOWNLOADS": str(REAL_DOWNLOADS)}
    source = {
        "wheel": "litert-lm-api",
        "platform": "android_23_arm64_v8a",
        "sha256": GOOGLE_0_18_1["android_23_arm64_v8a"],
        "files": {"litert_lm/liblitert-lm.so": "libLiteRtLm.so"},
    }
    waive = [{"rule": "dropped-file", "reason": "unused"}]
    project.write({ANDROID: {"min_api": 24, "sources": [source], "waive": waive}}, "0.18.1")
    project.run("fetch")
    set_key(project, "sources", [source | {"wheel": "litert-lm-api-nightly"}])
    said = project.run("bump", "0.19.0.dev20261026", ok=False).stdout
    assert f"error abi-break  {ANDROID}  libLiteRtLm.so" in said
    assert "functions return a LiteRtLmStatusCode" in project.changes()["CONVENTIONS"][0]
    assert len(project.changes()["RESULT_MOVED"]) > 80
    assert set(project.rules("bump")) - {"sampler-type"} == {"abi-break"}
