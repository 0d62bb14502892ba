"""`audit`, `show` and `diff` on the real command line."""

import json
import os
import shutil
import zipfile

from elfkit import (
    ANDROID,
    HOST,
    RUNTIME_CODE,
    SAMPLER,
    SAMPLER_CODE,
    build,
    calling,
    need,
    needs_linux,
    program,
    run,
    runtime,
    stub,
)
from litert_bundler.examine.audit import audit


def found(report):
    return sorted((finding.target, finding.file, finding.rule) for finding in report.findings)


def test_one_of_our_archives_is_held_to_its_manifest(project):
    project.write({ANDROID: project.faulty_pair()}).run()
    assert audit([project.dist]).findings == []
    folder = project.unpack()
    (folder / "NOTICE").unlink()
    (folder / "LICENSE").write_text("mine")
    build(folder / "libextra.so")
    assert found(audit([folder])) == [
        (ANDROID, name, "checksum-mismatch") for name in ("LICENSE", "NOTICE", "libextra.so")
    ]
    (folder / "manifest.json").write_text((folder / "manifest.json").read_text()[:200])
    assert found(audit([folder])) == [(ANDROID, "manifest.json", "checksum-mismatch")]


def test_our_aar_carries_its_waivers_and_is_held_to_its_manifest(project):
    entry = project.faulty_pair()
    vendor = stub(project.root, "libvendor.so")
    needs_vendor = build(project.root / "libv.so", needs=[vendor])
    unresolved = build(project.root / "libu.so", calling("nowhere"))
    entry["sources"] += [project.source(needs_vendor), project.source(unresolved)]
    entry["system_libraries"] = ["libvendor.so"]
    entry["waive"] = [{"rule": "unresolved-symbol", "file": "libu.so", "reason": "never called"}]
    project.write({ANDROID: entry}, package={"aar": True}).run()
    said = project.run("audit", "dist").stdout
    assert said.count("Reason: never called") == said.count("passed (1 waived)") == 2

    folder = project.root / "aar"
    with zipfile.ZipFile(next(project.dist.glob("*.aar"))) as aar:
        aar.extractall(folder)
    (folder / "META-INF/litert-lm/arm64-v8a-NOTICE").write_text("mine")
    build(folder / "jni/arm64-v8a/libu.so", calling("other"))
    build(folder / "jni/arm64-v8a/libextra.so")
    assert found(audit([folder])) == [
        (ANDROID, name, "checksum-mismatch") for name in ("NOTICE", "libextra.so", "libu.so")
    ]
    shutil.rmtree(folder / "jni")
    assert (ANDROID, "libLiteRtLm.so", "checksum-mismatch") in found(audit([folder]))


@needs_linux
def test_nothing_is_run_without_load(project):
    code = "int creat(const char *, int);"
    code += "__attribute__((constructor)) static void go(void)"
    code += f'{{ creat("{project.root}/ran", 0600); }}'
    build(project.root / "liba.so", code, HOST)
    assert (
        json.loads(project.run("audit", "--json", "liba.so").stdout)["skipped"][0]["rule"]
        == "load-failed"
    )
    project.run("show", "liba.so")
    assert not (project.root / "ran").exists()
    project.run("audit", "liba.so", "--load")
    assert (project.root / "ran").exists()


def test_a_translated_readelf_changes_nothing(project):
    need(
        os.path.exists("/usr/share/i18n/locales/fr_FR"), "the sources of locales (Debian: locales)"
    )
    run(program("localedef"), "-i", "fr_FR", "-f", "UTF-8", project.root / "fr_FR.UTF-8")
    path = build(project.root / "liba.so")
    env = {"LOCPATH": str(project.root), "LC_ALL": "fr_FR.UTF-8", "LANGUAGE": "fr"}
    need(
        "ELF Header" not in run(program("readelf"), "-h", path, env=env),
        "a readelf that speaks French",
    )
    assert project.run("audit", "liba.so", env=env).stdout == project.run("audit", "liba.so").stdout


def test_show_prints_the_tree(project):
    project.write({ANDROID: project.faulty_pair()})
    assert (
        "NO PROVIDER for LiteRtCreateEnvironment" in project.run("show", f"vendor/{ANDROID}").stdout
    )
    lines = project.run("show").stdout.splitlines()
    assert "|  |- needs libLiteRtLm.so  bundle, 1 import" in [
        line.replace("`", "|") for line in lines
    ]
    assert lines[-6:-1] == [
        "|- minimum OS version: API 21; stated: API 24",
        "|- CPU: not stated",
        "|- samplers: OpenCl plug-in",
        "|- GPU backends: none",
        "`- findings: none",
    ]


def test_show_and_the_report_name_the_same_cause_of_a_minimum_os_version(project):
    names = ["aligned_alloc", "getrandom", "syncfs"]
    libc = stub(project.root / "stubs", "libc.so", " ".join(names), version="LIBC_P")
    build(project.root / "liba.so", calling(*names), needs=[libc])
    [bundle] = json.loads(project.run("audit", "--json", "liba.so").stdout)["bundles"]
    cause = bundle["floor_set_by"].removesuffix(" in liba.so")
    assert f"minimum OS version: API 28, for {cause}\n" in project.run("show", "liba.so").stdout


def test_diff_tells_what_changed(project):
    old, new = project.root / "old", project.root / "new"
    extra = "void litert_lm_old(void) {} void _Z3cxxv(void) {}"
    build(old / "liblitert-lm.so", "void litert_lm_engine_create(void) {}" + extra, soname=False)
    build(old / "libgone.so")
    libc = stub(project.root, "libc.so", "getrandom", version="LIBC_P")
    engine = runtime(
        new,
        code="void litert_lm_engine_create(void) {} void LiteRtCreateEnvironment(void) {}"
        + calling("getrandom"),
        needs=[libc],
    )
    build(new / SAMPLER, SAMPLER_CODE, needs=[engine])
    build(new / "libnew.so", soname=False)
    changes = project.changes("diff", "old", "new")
    assert [text.partition(" (")[0] for text in changes["FILES"]] == [
        f"{SAMPLER} was added",
        "libnew.so was added",
        "libgone.so was dropped",
        "liblitert-lm.so is now named libLiteRtLm.so",
    ]
    assert changes["DEPENDENCIES"] == ["libLiteRtLm.so now needs libc.so"]
    assert "LiteRtCreateEnvironment" in changes["ADDED"]
    assert changes["REMOVED"] == ["litert_lm_old"]
    assert changes["MINIMUM_OS"] == ["API 21 -> API 28"]
    assert changes["SAMPLERS"] == ["none -> OpenCl plug-in"]
    assert changes["FINDINGS"] == [
        "gone: sampler-missing (libLiteRtLm.so)",
        "gone: soname (libLiteRtLm.so)",
        "new: soname (libnew.so)",
    ]
    assert "cxx" not in str(changes)


def test_a_name_that_android_drops_fails_and_a_waiver_does_not_get_it_into_an_aar(project):
    entry = project.faulty_pair()
    entry["sources"].append(project.source(build(project.root / "odd" / "libggml.so.0")))
    project.write({ANDROID: entry}).run(ok=False)
    assert "android-file-name" in project.rules()

    entry["waive"] = [{"rule": "android-file-name", "reason": "The app unpacks it."}]
    project.write({ANDROID: entry}).run()
    assert audit([project.dist]).ok
    said = project.write({ANDROID: entry}, package={"aar": True}).run(ok=False)
    assert "libggml.so.0 cannot go into an AAR" in said.stdout + said.stderr


def test_system_library_may_be_repeated(project):
    vendors = [stub(project.root / "stubs", name) for name in ("libone.so", "libtwo.so")]
    library = build(project.root / "x" / "liba.so", needs=vendors)
    first = ("audit", str(library), "--system-library", "libone.so")
    assert "It needs libtwo.so" in project.run(*first, ok=False).stdout
    project.run(*first, "--system-library", "libtwo.so")


def test_diff_warns_of_a_new_fallback_to_opengl(project):
    for folder, names in (("old", '"LITERT_CL"'), ("new", '"LITERT_CL", "LITERT_OPENGL"')):
        runtime(project.root / folder, code=RUNTIME_CODE + f"const char *gpu[] = {{{names}}};")
    [change] = project.changes("diff", "old", "new")["GPU"]
    assert change.startswith("OpenCL -> OpenCL, OpenGL\nWARNING")


def test_one_cause_in_several_files_is_one_finding_in_text(project):
    for name in "abc":
        link = ["-rpath", f"$ORIGIN/_solib_k8/{name}"]
        build(project.root / "b" / f"lib{name}.so", target="linux-x86_64", soname=False, link=link)
    said = project.run("audit", "b").stdout
    assert (said.count("warning "), said.count("libb.so, libc.so")) == (2, 2)
    assert len(audit([project.root / "b"]).findings) == 6
