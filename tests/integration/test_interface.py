"""interface/<target>.json: `accept` writes it; `verify`, `package` and `bump` compare with it."""

import errno
import json
import os
import shutil

import pytest
from elfkit import ANDROID, BUILT_IN_CODE, runtime
from workspace import CHECKOUT, REAL_DOWNLOADS, Workspace, digest, zip_of

OTHER = "android-x86_64"
CODE = "void litert_lm_a(void) {} void litert_lm_b(void) {}"
HEADER = "typedef struct { int size; } Config; int litert_lm_a(Config *);"
CHANGED = HEADER.replace("int size", "long size")
BINDINGS = "def f(lib):\n  lib.litert_lm_b.argtypes = [%s]"


def release(project, version, header=HEADER, code=CODE, arguments="", **options):
    library = runtime(project.root / "built" / version, ANDROID, BUILT_IN_CODE + code, **options)
    members = {f"x/{library.name}": library, "x/_ffi.py": BINDINGS % arguments, "api.h": header}
    (project.root / f"{version}.whl").write_bytes(zip_of(members))


def pin(project, version, **more):
    """As a person does it, with no `bump`."""
    sha256 = digest(project.root / f"{version}.whl")
    source = {"path": "{version}.whl", "sha256": sha256, "files": {"**/*.so": "*", "api.h": "*"}}
    return project.write({ANDROID: {"sources": [source], **more}}, version)


@pytest.fixture
def baseline(project):
    release(project, "1.0")
    pin(project, "1.0").run("accept")
    return project.root / "interface" / f"{ANDROID}.json"


def test_the_baseline_is_the_api_and_the_same_anywhere(project, baseline, tmp_path):
    written = json.loads(baseline.read_text())
    assert written["files"]["api.h"] == []
    assert "litert_lm_b" in written["files"]["libLiteRtLm.so"]
    assert written["headers"] == {
        "prototypes": {"api.h": {"litert_lm_a": "int (Config *)"}},
        "typedefs": {"Config": "struct Config"},
        "tags": {"struct Config": ["size: int"]},
    }
    assert written["wheel"] == {"prototypes": {"_ffi.py": {"litert_lm_b": "void (void)"}}}
    other = Workspace(tmp_path / "another place")
    shutil.copy(project.root / "1.0.whl", other.root)
    pin(other, "1.0").run("accept")
    assert (other.root / "interface" / baseline.name).read_bytes() == baseline.read_bytes()


@pytest.mark.parametrize(
    ("change", "rule", "words"),
    [
        ({"header": CHANGED}, "abi-break", "(Config *) now uses struct Config { long size; }"),
        ({"arguments": "c_int"}, "abi-break", "void litert_lm_b(void) -> void litert_lm_b(int)"),
        ({"arguments": "("}, "abi-break", "none that can be read: litert_lm_b"),
        ({"code": "void litert_lm_a(void) {}"}, "dropped-file", "no longer exports litert_lm_b"),
    ],
)
def test_a_hand_edit_is_refused_in_a_fresh_clone(project, baseline, change, rule, words):
    shutil.rmtree(project.root / "cache")
    (project.root / "1.0.whl").unlink()
    release(project, "1.1", **change)
    pin(project, "1.1")
    for step in ("verify", "package"):
        said = project.run(step, ok=False).stdout
        assert rule in project.rules()  # With no binding left, our header is dropped too.
        assert words in said
        assert "run `litert-bundler accept`" in said
    assert project.published() == {}
    waivers = [{"rule": each, "reason": "ported"} for each in set(project.rules())]
    pin(project, "1.1", waive=waivers).run()
    assert f"waived {rule}" in pin(project, "1.1").run("bump", "--accept", "1.1").stdout
    project.run("verify", "package")
    said = pin(project, "1.1", waive=[{"rule": rule, "reason": "ported"}]).run().stdout
    assert "warning stale-waiver" in said


def test_accept_says_what_it_cannot_read(project):
    release(project, "1.0", "#include <jni.h>\n" + HEADER)
    assert "api.h of the new bundle cannot be parsed" in pin(project, "1.0").run("accept").stdout


def test_accept_shortens_a_long_list_and_points_to_the_whole_report(project):
    names = [f"litert_lm_undeclared_{number:03}" for number in range(300)]
    release(project, "1.0", code=CODE + "".join(f"void {name}(void) {{}}" for name in names))
    said = pin(project, "1.0").run("accept").stdout
    assert "no prototype covers" in said
    assert names[-1] not in said
    assert "The whole report is cache/reports/accept.md." in said
    assert names[-1] in (project.root / "cache/reports/accept.md").read_text().replace("\\", "")


def test_additions_are_allowed_and_what_is_uncovered_is_counted(project, baseline):
    more = "void litert_lm_c(void) {}"
    release(project, "1.1", HEADER + "void litert_lm_c(void);", CODE + more)
    pin(project, "1.1").run("verify")
    reason, outdated = [
        each["reason"] for each in project.report()["skipped"] if each["rule"] == "abi-break"
    ]
    assert outdated.startswith("the API baseline lacks litert_lm_c,")
    assert reason.startswith("no prototype covers 3 of the 5 functions that libLiteRtLm.so kept")
    assert "Added functions (1)\n  void litert_lm_c(void)" in project.run("accept").stdout


def test_a_bundle_that_fails_another_rule_gets_no_new_baseline(project, baseline):
    before = baseline.read_bytes()
    release(project, "1.1", CHANGED, page=4096)
    assert "page-alignment" in pin(project, "1.1").run("accept", ok=False).stdout
    assert baseline.read_bytes() == before


def test_a_changed_baseline_makes_package_check_again(project, baseline):
    project.run()
    baseline.write_text(baseline.read_text().replace("size: int", "size: char"))
    assert "abi-break" in project.run(ok=False).stdout


def test_a_bump_needs_only_the_baseline_and_rewrites_it(project, baseline):
    shutil.rmtree(project.root / "cache")
    (project.root / "1.0.whl").unlink()
    release(project, "1.1", CHANGED, CODE + "void litert_lm_c(void) {}")
    before = project.pins.read_bytes(), baseline.read_bytes()
    log = project.log("bump", "1.1", ok=False)
    assert project.changes()["ADDED"] == ["litert_lm_c"]
    assert project.changes()["SIZE"]
    assert {entry["pins"] for entry in log if "pins" in entry} == {"new"}
    project.run("bump", "--accept", "--dry-run", "1.1")
    assert (project.pins.read_bytes(), baseline.read_bytes()) == before

    said = project.run("bump", "--accept", "1.1", "--markdown", "pr.md").stdout
    assert f"waived abi-break  {ANDROID}" in said
    assert "accepted with --accept" in (project.root / "pr.md").read_text()
    assert "size: long" in baseline.read_text()
    assert "waive" not in project.pins.read_text()
    assert project.steps() == []
    assert "unchanged" in project.run("accept").stdout


def test_accept_excuses_no_other_rule(project, baseline):
    release(project, "1.1", CHANGED, page=4096)
    before = baseline.read_bytes()
    assert "error page-alignment" in project.run("bump", "--accept", "1.1", ok=False).stdout
    assert baseline.read_bytes() == before


@pytest.mark.parametrize("full", ["pins.yaml", "interface"])
def test_on_a_full_disk_neither_file_changes(project, baseline, monkeypatch, full):
    release(project, "1.1", CHANGED)
    before = project.pins.read_bytes(), baseline.read_bytes()
    folder = baseline.parent if full == "interface" else project.root

    def sync(descriptor):
        if os.path.dirname(os.readlink(f"/proc/self/fd/{descriptor}")) == str(folder):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    assert "No space left" in project.run("bump", "--accept", "1.1", ok=False).stderr
    assert (project.pins.read_bytes(), baseline.read_bytes()) == before
    assert list(baseline.parent.iterdir()) == [baseline]


@pytest.mark.parametrize("remedy", [["accept"], ["bump", "--accept", "1.1"]])
def test_a_target_with_a_baseline_that_is_gone_is_a_loss(project, baseline, remedy):
    gone = baseline.with_stem(OTHER)
    gone.write_text(baseline.read_text().replace(ANDROID, OTHER))
    release(project, "1.1", HEADER + " ")
    for arguments in (["verify"], ["bump", "1.1"]):
        assert f"error dropped-file  {ANDROID}  {OTHER}" in project.run(*arguments, ok=False).stdout
    project.run(*remedy)
    assert not gone.exists()
    project.run("verify")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_as_windows_saves_it_is_the_same(project, baseline, encoding):
    baseline.write_text(baseline.read_text(), encoding, newline="\r\n")
    saved = baseline.read_bytes()
    project.run("verify")
    project.run("accept")
    assert baseline.read_bytes() == saved


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("{", "<<<<<<< HEAD\n{", "is not an API baseline"),
        ('"files"', '"lost"', "unknown field `lost`"),
        ('"prototypes"', '"prototype"', "unknown field `prototype`"),
        ('"files"', '"files": {}, "files"', "has the key 'files' twice"),
        ('"schema": 1', '"schema": 2', "has schema 2"),
        (ANDROID, OTHER, f"is the API baseline of {OTHER}"),
    ],
)
def test_a_damaged_baseline_is_an_error_and_is_never_written_over(
    project, baseline, old, new, words
):
    sound = baseline.read_text()
    baseline.write_text(sound.replace(old, new, 1))
    said = project.run("verify", ok=False).stderr
    assert f"{baseline} " in said
    assert words in said
    assert words in project.run("accept", ok=False).stderr
    assert baseline.read_text() == sound.replace(old, new, 1)


def test_a_build_that_reads_everything_does_not_run_again_for_a_baseline(project):
    script = "cp built/1.0/libLiteRtLm.so $LITERT_BUNDLER_OUT"
    release(project, "1.0")
    build = {"command": {"run": ["sh", "-c", script], "inputs": ["."]}, "output": "libLiteRtLm.so"}
    project.write({ANDROID: {"build": ["it"]}}, builds={"it": build}).run("accept")
    assert project.steps() == [f"package:{ANDROID}"]


def test_this_projects_baseline_is_that_of_its_pins(project):
    shutil.copy(CHECKOUT / "pins.yaml", project.pins)
    text = project.pins.read_text()
    project.pins.write_text(text[: text.index("  android-x86_64:")])
    project.run("accept", env={"LITERT_BUNDLER_DOWNLOADS": REAL_DOWNLOADS})
    name = f"interface/{ANDROID}.json"
    assert (project.root / name).read_text() == (CHECKOUT / name).read_text()


STREAMS = [
    "litert_lm_conversation_send_message_stream",
    "litert_lm_session_generate_content_stream",
    "litert_lm_session_run_decode_async",
]


@pytest.mark.slow
@pytest.mark.parametrize("first", ["accept", "package"])
@pytest.mark.parametrize(
    ("old", "new", "broken"), [("0.14.0", "0.15.0", [STREAMS]), ("0.16.1", "0.17.1", [])]
)
def test_googles_real_bumps(project, first, old, new, broken):
    project.env = {"LITERT_BUNDLER_DOWNLOADS": REAL_DOWNLOADS}
    files = {"litert_lm/liblitert-lm.so": "libLiteRtLm.so"}
    source = {"wheel": "litert-lm-api", "platform": "android_23_arm64_v8a", "files": files}
    patch = {"libLiteRtLm.so": {"keep_exports": ["litert_lm_*"]}}
    project.write({ANDROID: {"sources": [source], "patch": patch}}, old).run("bump", old)
    if first == "accept":
        shutil.rmtree(project.dist)
    project.run(first)
    project.run("bump", new, ok=not broken)
    errors = [each for each in project.report("bump")["findings"] if each["severity"] == "error"]
    assert [each["symbols"] for each in errors] == broken
    assert ("LiteRtLmStreamCallback" in str(project.changes().get("TYPES"))) == bool(broken)


@pytest.mark.parametrize(
    ("header", "code", "added"),
    [
        (HEADER + "/* The same. */", CODE, None),
        (HEADER, CODE + "void litert_lm_c(void) {}", "litert_lm_c"),
        (HEADER + "void litert_lm_b(void);", CODE, "litert_lm_b"),
    ],
)
def test_strict_refuses_a_baseline_that_lacks_an_export_or_a_prototype(
    project, baseline, header, code, added
):
    release(project, "1.1", header, code)
    done = pin(project, "1.1", smoke=[]).run("--strict", ok=not added)
    assert not added or f"the API baseline lacks {added}," in done.stderr
    project.run("accept")
    project.run("--strict")


def test_a_clang_that_is_killed_says_nothing_of_a_header(project, baseline, tmp_path, monkeypatch):
    project.run()
    before = baseline.read_bytes(), project.published()
    (tmp_path / "zig").write_text("#!/bin/sh\nkill -KILL $$")
    (tmp_path / "zig").chmod(0o755)
    monkeypatch.setattr("litert_bundler.interface.headers.zig_folder", lambda: tmp_path)
    release(project, "1.1", CHANGED)
    assert "clang was killed" in project.run("bump", "--accept", "1.1", ok=False).stderr
    for command in ("package", "accept"):
        assert "clang was killed" in pin(project, "1.1").run(command, ok=False).stderr
    assert (baseline.read_bytes(), project.published()) == before


def test_a_strict_bump_finds_an_outdated_baseline_in_a_fresh_checkout(project, baseline):
    release(project, "1.1", code=CODE + "void litert_lm_c(void) {}")
    release(project, "1.2", code=CODE + "void litert_lm_c(void) {} int data;")
    pin(project, "1.1", smoke=[])
    assert "lacks litert_lm_c" in project.run("bump", "--strict", "1.2", ok=False).stderr
