"""What a bump reports, and that missing information never lets one pass."""

import json
import os
import shutil

import pytest
from elfkit import ANDROID, BUILT_IN_CODE, SAMPLER, SAMPLER_CODE, build, runtime
from workspace import digest, zip_of

OTHER = "android-x86_64"
RUNTIME = "libLiteRtLm.so"
OLD = """
import ctypes, enum
class Mode(enum.IntEnum):
  FAST = 1
  SLOW = 2
lib.litert_lm_count.argtypes = [ctypes.c_void_p]
lib.litert_lm_count.restype = ctypes.c_size_t
lib.litert_lm_name.argtypes = [ctypes.c_char_p]
lib.litert_lm_stop.argtypes = []
lib.litert_lm_stop.restype = None
lib.litert_lm_gone.argtypes = []
"""
NEW = """
import ctypes, enum
class Mode(enum.IntEnum):
  FAST = 1
  SLOW = 3
lib.litert_lm_count.argtypes = [ctypes.c_void_p, ctypes.POINTER(ctypes.c_size_t)]
lib.litert_lm_count.restype = ctypes.c_int
lib.litert_lm_name.argtypes = [ctypes.c_char_p, ctypes.c_float]
lib.litert_lm_stop.argtypes = []
lib.litert_lm_stop.restype = ctypes.c_int
lib.litert_lm_new.argtypes = []
"""
OLD_NAMES = "litert_lm_count litert_lm_name litert_lm_stop litert_lm_gone LiteRtGone"
NEW_NAMES = "litert_lm_count litert_lm_name litert_lm_stop litert_lm_new"


def release(project, version, bindings=OLD, names=OLD_NAMES, target=ANDROID, **options):
    code = BUILT_IN_CODE + "".join(f"void {name}(void) {{}}" for name in names.split())
    library = runtime(project.root / "built" / version / target, target, code, **options)
    members = {library.name: library} | ({"_ffi.py": bindings} if bindings else {})
    (project.root / f"{version}-{target}.whl").write_bytes(zip_of(members))


def entry(project, target=ANDROID, version="1", **more):
    sha256 = digest(project.root / f"{version}-{target}.whl")
    source = {"path": f"{{version}}-{target}.whl", "sha256": sha256, "files": {"*.so": "*"}}
    return {"sources": [source], **more}


def fresh_clone(project):
    shutil.rmtree(project.root / "cache")
    for wheel in project.root.glob("1-*.whl"):
        wheel.unlink()


@pytest.fixture
def baseline(project):
    release(project, "1")
    project.write({ANDROID: entry(project)}, "1").run("accept")
    return project.root / "interface" / f"{ANDROID}.json"


def test_the_baseline_alone_gives_a_report_to_port_from(project):
    (project.root / "shim.c").write_text(
        "void litert_lm_name(void); void shim(void) { litert_lm_name(); }"
    )
    builds = {"shim": {"cc": {"sources": ["shim.c"], "link": [RUNTIME]}, "output": "libShim.so"}}
    targets = {}
    for target in (ANDROID, OTHER):
        release(project, "1", target=target)
        release(project, "2", NEW, NEW_NAMES, target)
        require = {"exports": {RUNTIME: ["litert_lm_c*"]}}
        targets[target] = entry(project, target, build=["shim"], require=require)
    project.write(targets, "1", builds=builds).run("accept")
    fresh_clone(project)
    said = project.run("bump", "2", ok=False, env={"COLUMNS": 100}).stdout

    changes = project.changes()
    assert [text.partition(",")[0] for text in changes["USED"]] == [
        "pins.yaml requires litert_lm_count",
        "libShim.so calls litert_lm_name",
    ]
    count = "size_t litert_lm_count(void *)", "int litert_lm_count(void *, size_t *)"
    assert changes["RESULT_MOVED"] == ["\n-> ".join(count)]
    assert changes["ARGUMENTS"][0].endswith(" litert_lm_name(const char *, float)")
    assert "litert_lm_gone" in changes["REMOVED"][0]
    assert changes["REMOVED_LITERT"] == ["LiteRtGone"]
    assert changes["GAINED_RESULT"] == ["int litert_lm_stop(void)"]
    assert changes["ENUMERATORS"] == ["kLiteRtLmModeSlow = 2 is now 3"]
    assert "litert_lm_new" in changes["ADDED"][0]
    first = project.report("bump")["pairs"][0]["functions_changed"][0]
    assert first == {"name": "litert_lm_count", "old": count[0], "new": count[1]}

    assert said.startswith("What this project uses")
    assert len(said.splitlines()) <= 40
    assert max(map(len, said.splitlines())) <= 100
    assert "cache/reports/bump.md" in said
    whole = (project.root / "cache" / "reports" / "bump.md").read_text()
    assert whole.count("LiteRtGone") == 1  # for both targets


def test_only_the_terminal_and_a_pull_request_are_cut(project):
    names = [f"litert_lm_{'long_' * 20}{number}" for number in range(700)]
    release(project, "1", names=" ".join([OLD_NAMES, *names]))
    release(project, "2")
    project.write({ANDROID: entry(project)}, "1")
    said = project.run("bump", "2", "--markdown", "pr.md", ok=False).stdout
    assert len(said.splitlines()) <= 40
    assert 60_000 < (project.root / "pr.md").stat().st_size <= 65_536
    assert "### Checks" in (project.root / "pr.md").read_text()
    whole = (project.root / "cache" / "reports" / "bump.md").read_text()
    assert set(names) <= set(whole.split())


def test_a_shim_that_no_longer_compiles_still_gets_its_report(project):
    (project.root / "shim.c").write_text(
        '#include "litert_lm.h"\nvoid shim(void) { litert_lm_name(""); }'
    )
    builds = {"shim": {"cc": {"sources": ["shim.c"], "link": [RUNTIME]}, "output": "libShim.so"}}
    release(project, "1")
    release(project, "2", NEW, NEW_NAMES)
    project.write({ANDROID: entry(project, build=["shim"])}, "1", builds=builds).run("accept")
    before = project.pins.read_bytes()
    done = project.run("bump", "2", "--accept", ok=False)
    assert "libShim.so calls litert_lm_name" in done.stdout
    assert "too few arguments" in done.stderr
    assert project.pins.read_bytes() == before


def test_a_baseline_without_facts_opens_and_gains_them(project, baseline):
    whole = json.loads(baseline.read_text())
    first_format = {key: whole[key] for key in whole.keys() - {"facts", "symbol_versions"}}
    baseline.write_text(json.dumps(first_format).replace("const char *", "c_string_p"))
    project.run("verify")
    project.run("accept")
    assert json.loads(baseline.read_text()) == whole


def test_a_target_without_a_baseline_is_an_error_beside_one_that_has_it(project, baseline):
    release(project, "1", target=OTHER)
    project.write({ANDROID: entry(project), OTHER: entry(project, OTHER)}, "1")
    project.run("verify", ok=False)
    assert (project.rules(), project.rules(OTHER)) == ([], ["abi-break"])
    project.run("accept")
    project.run("verify")


def test_a_baseline_that_is_misnamed_or_out_of_reach_is_an_error(project, baseline):
    misnamed = baseline.rename(baseline.with_stem("android_arm64"))
    assert "android_arm64.json" in project.run("verify", ok=False).stderr
    misnamed.unlink()
    os.symlink("nowhere", baseline)
    assert baseline.name in project.run("verify", ok=False).stderr
    shutil.rmtree(baseline.parent)
    os.symlink("nowhere", baseline.parent)
    assert "interface is a link" in project.run("verify", ok=False).stderr


@pytest.mark.parametrize("is_broken", [False, True])
def test_merge_compares_each_archive_with_the_baseline(project, baseline, is_broken):
    aside = baseline.parent.rename(project.root / "aside")
    release(project, "1", OLD.replace("[ctypes.c_char_p]", "[]") if is_broken else OLD)
    project.write({ANDROID: entry(project)}, "1").run()
    project.dist.rename(project.root / "part")
    aside.rename(baseline.parent)
    said = project.run("merge", "part", ok=not is_broken).stderr
    assert ("abi-break" in said, not project.published()) == (is_broken, is_broken)


def test_bindings_that_vanish_from_the_wheel_are_an_error(project, baseline):
    release(project, "2", bindings=None)
    project.run("bump", "2", ok=False)
    assert "abi-break" in project.rules("bump")


def test_a_function_that_is_no_longer_bound_keeps_its_prototype(project, baseline):
    release(project, "2", OLD.replace("lib.litert_lm_name.argtypes = [ctypes.c_char_p]", ""))
    assert "the bindings no longer declare litert_lm_name" in project.run("bump", "2").stdout
    release(project, "3", OLD.replace("[ctypes.c_char_p]", "[]"))
    project.run("bump", "3", ok=False)
    assert [each["symbols"] for each in project.report("bump")["findings"]] == [["litert_lm_name"]]
    assert "litert_lm_count, litert_lm_gone" in project.changes()["UNCHANGED"][-1]


def test_another_enum_value_is_a_break(project, baseline):
    release(project, "2", OLD.replace("SLOW = 2", "SLOW = 3"))
    project.run("bump", "2", ok=False)
    assert project.rules("bump") == ["abi-break"]


def test_another_symbol_version_is_a_break(project):
    for version in "12":
        script = project.root / f"{version}.map"
        script.write_text(f"V{version} {{ global: *; }};")
        release(project, version, link=[f"--version-script={script}"])
    project.write({ANDROID: entry(project)}, "1").run("accept")
    assert "lost the symbol version V1" in project.run("bump", "2", ok=False).stdout


def test_another_name_for_the_runtime_is_a_loss(project, baseline):
    renamed = entry(project)
    renamed["sources"][0]["files"] = {RUNTIME: "liblitert-lm.so"}
    project.write({ANDROID: renamed}, "1").run("verify", ok=False)
    assert "dropped-file" in project.rules()


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        (SAMPLER, ["mixed-versions"]),
        ("libGemmaModelConstraintProvider.so", ["mixed-versions"]),
        ("libmine.so", []),
    ],
)
def test_a_source_that_is_left_behind_is_named(project, name, rules):
    release(project, "1")
    release(project, "2", names=OLD_NAMES + " litert_lm_new")
    target = entry(project)
    library = build(project.root / name, SAMPLER_CODE if name == SAMPLER else "")
    target["sources"].append(project.source(library))
    project.write({ANDROID: target}, "1").run("bump", "2", ok=not rules)
    assert f"left behind: {name}" in project.changes()["NOTES"]
    assert project.rules("bump") == rules


@pytest.mark.parametrize(
    ("old", "new", "ok"),
    [
        ("enum { A = 1, B = 2 };", "enum { A = 1, B = 3 };", False),
        ("typedef enum { A, B } M;", "typedef enum { A, B = 3 } N;", False),
        ("enum E { A };", "", False),
        ("typedef enum { A, B } M;", "enum { Z = -1, A, B, C };", True),
        ("extern int litert_count;", "", False),
        ("extern int litert_count;", "extern long litert_count;", False),
        ("extern int litert_count;", "extern const int litert_count;", True),
    ],
)
def test_a_headers_constants_and_variables_count(project, old, new, ok):
    for version, text in (("1", old), ("2", new)):
        code = "int litert_count;" if "litert_count" in text else ""
        library = runtime(project.root / version, ANDROID, BUILT_IN_CODE + code)
        members = {RUNTIME: library, "mine.h": f"void mine(void); {text}"}
        (project.root / f"{version}-{ANDROID}.whl").write_bytes(zip_of(members))
    target = entry(project)
    target["sources"][0]["files"]["mine.h"] = "mine.h"
    project.write({ANDROID: target}, "1").run("accept")
    project.run("bump", "2", ok=ok)
    assert ok or set(project.rules("bump")) <= {"abi-break", "dropped-file"}


def test_an_archive_of_another_release_is_not_the_last_release(project, baseline):
    project.run()
    outdated = shutil.copytree(project.dist, project.root / "outdated")
    for version in "23":
        release(project, version, NEW, NEW_NAMES)
    project.run("bump", "2", "--accept")
    shutil.rmtree(project.dist)
    outdated.rename(project.dist)
    project.run("bump", "3", "--dry-run")


def test_a_version_that_was_edited_by_hand_hides_nothing(project):
    for version in "12":
        release(project, version, names=f"{OLD_NAMES} litert_lm_{version}")
    sampler = project.source(build(project.root / SAMPLER, SAMPLER_CODE))
    target = entry(project)
    target["sources"].append(sampler)
    project.write({ANDROID: target}, "1").run("accept")
    release(project, "2", target=OTHER)
    targets = {ANDROID: target, OTHER: entry(project, OTHER, "2")}
    for each in targets.values():
        del each["sources"][0]["sha256"]
    fresh_clone(project)
    project.write(targets, "2").run("bump", "2", ok=False)
    found = {(each["rule"], each["file"]) for each in project.report("bump")["findings"]}
    assert {("mixed-versions", SAMPLER), ("abi-break", f"interface/{OTHER}.json")} <= found
