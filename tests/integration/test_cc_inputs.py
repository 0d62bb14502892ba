"""What makes a `cc` build stale, and which of its archives dist/ and `merge` accept."""

import json
import shutil
import tempfile

import msgspec
import pytest
from elfkit import ANDROID, BUILT_IN_CODE, ZIG, run, runtime
from litert_bundler.host import files
from litert_bundler.manifests.index import encode_index, read_index
from litert_bundler.pins import load_pins
from litert_bundler.pipeline.project import Project
from litert_bundler.pipeline.steps import Pipeline
from litert_bundler.smoke.runner import build_runner
from litert_bundler.targets import TARGETS
from workspace import Workspace

USES_MACRO = "int answer(void) { return V; }\n"
USES_FUNCTION = "int v(void); int answer(void) { return v(); }\n"
USES_HEADER = '#include "detail/v.tbl"\n' + USES_MACRO


def put(project, name, value):
    """Write a text, or by the name's suffix an object or a library whose v() returns `value`."""
    path = project.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    if isinstance(value, str):
        path.write_text(value)
        return
    source, compiled = project.root / "v.c", path.with_suffix(".o")
    source.write_text(f"int v(void) {{ return {value}; }}")
    run(ZIG, "clang", "--target=aarch64-linux-android24", "-fPIC", "-c", source, "-o", compiled)
    if path.suffix == ".a":
        run(ZIG, "ar", "rcs", path, compiled)
    elif path.suffix == ".so":
        run(ZIG, "ld.lld", "-shared", compiled, "-o", path)


def with_build(project, code, flags=(), contents=None, builds=("b",)):
    for name, value in {"src/b.c": code, **(contents or {})}.items():
        put(project, name, value)
    source = project.source(runtime(project.root, ANDROID, BUILT_IN_CODE))
    cc = {"sources": ["src/b.c"], "flags": list(flags)}
    entry = {"sources": [source], "build": list(builds)}
    return project.write({ANDROID: entry}, builds={"b": {"cc": cc, "output": "libB.so"}})


def build_step(project):
    pipeline = Pipeline(Project(project.root), load_pins(project.pins))
    target = pipeline.targets[ANDROID]
    target.fetch.ensure()
    return target.builds[0]


ONE, TWO = "#define V 1\n", "#define V 2\n"
LIBRARY = {"vendor/libv.a": 1}
# The code, the flags, the files at first, and the file that is then written.
CHANGES = {
    "static library": (USES_FUNCTION, ["-Lvendor", "-lv"], LIBRARY, ("vendor/libv.a", 2)),
    "exact name": (USES_FUNCTION, ["-L", "vendor", "-l:libv.a"], LIBRARY, ("vendor/libv.a", 2)),
    "shared before static": (USES_FUNCTION, ["-Lvendor", "-lv"], LIBRARY, ("vendor/libv.so", 2)),
    "earlier library": (USES_FUNCTION, ["-Lnew", "-Lvendor", "-lv"], LIBRARY, ("new/libv.a", 2)),
    "library of a response file": (
        USES_FUNCTION,
        ["@a.rsp"],
        LIBRARY | {"a.rsp": "-Lvendor -lv"},
        ("vendor/libv.a", 2),
    ),
    "library of a script": (
        USES_FUNCTION,
        ["-Lvendor", "-ls"],
        LIBRARY | {"vendor/libs.so": "INPUT(-lv)"},
        ("vendor/libv.a", 2),
    ),
    "nested response file": (
        USES_MACRO,
        ["@a.rsp"],
        {"a.rsp": "-DW @b.rsp", "b.rsp": "-DV=1"},
        ("b.rsp", "-DV=2"),
    ),
    "forced include": (USES_MACRO, ["-Ii", "-include", "v"], {"i/v": ONE}, ("v", TWO)),
    "beside the source": (USES_HEADER, ["-Ii"], {"i/detail/v.tbl": ONE}, ("src/detail/v.tbl", TWO)),
    "absent folder": (
        USES_HEADER,
        ["-iquote", "new", "-isystem", "i"],
        {"i/detail/v.tbl": ONE},
        ("new/detail/v.tbl", TWO),
    ),
    "computed include": (
        '#define NAME "v"\n#include NAME\n' + USES_MACRO,
        ["-Ii"],
        {"i/v": ONE},
        ("src/v", TWO),
    ),
    "toolchain's header": (
        "#include <stddef.h>\n#ifndef V\n#define V 1\n#endif\n" + USES_MACRO,
        ["-Inew"],
        {},
        ("new/stddef.h", TWO),
    ),
    "optional header": (
        f'#if __has_include("v")\n{TWO}#else\n{ONE}#endif\n{USES_MACRO}',
        [],
        {},
        ("src/v", ""),
    ),
}


@pytest.mark.parametrize("case", CHANGES)
def test_what_the_tools_read_or_would_now_read_makes_the_build_stale(project, case):
    code, flags, contents, (name, value) = CHANGES[case]
    step = build_step(with_build(project, code, flags, contents))
    step.ensure()
    before = (step.folder / "libB.so").read_bytes()
    put(project, "src/unused.h", "")
    assert step.why_stale() is None
    put(project, name, value)
    assert step.why_stale() in (f"{name} was edited", f"{name} is new")
    step.ensure()
    assert (step.folder / "libB.so").read_bytes() != before


def test_any_folder_name_gives_the_same_bytes(project, tmp_path):
    code = USES_HEADER + "const char *where = __FILE__;\n"
    with_build(project, code, [], {"src/detail/v.tbl": ONE}, ["preflight", "b"])
    odd = Workspace(shutil.copytree(project.root, tmp_path / "feature%2Fx: a\\b,c='d\" #$"))
    project.run()
    odd.run()
    assert odd.published() == project.published()
    put(odd, "src/detail/v.tbl", TWO)
    assert f"rebuild:{ANDROID} b" in odd.steps()


def test_the_runner_builds_in_any_temporary_folder(tmp_path, monkeypatch):
    usual = build_runner(TARGETS[ANDROID], tmp_path / "usual")
    odd = tmp_path / "feature%2Fx: a\\b"
    odd.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(odd))
    assert build_runner(TARGETS[ANDROID], odd).read_bytes() == usual.read_bytes()


@pytest.fixture
def job(project, tmp_path):
    """The dist/ of a job. The project is left as a new checkout."""
    with_build(project, USES_HEADER, ["-Ii"], {"i/detail/v.tbl": ONE}).run()
    shutil.rmtree(project.root / "cache")
    return project.dist.rename(tmp_path / "job")


def test_merge_names_the_input_that_differs(project, job):
    project.run("merge", job, env={"PATH": ""})
    put(project, "i/detail/v.tbl", TWO)
    assert "i/detail/v.tbl was edited" in project.run("merge", job, ok=False).stderr
    put(project, "i/detail/v.tbl", ONE)
    put(project, "src/detail/v.tbl", TWO)
    assert "src/detail/v.tbl is new" in project.run("merge", job, ok=False).stderr


def test_merge_names_the_release_that_differs(project, job):
    archive = read_index(job / "manifest.json")[0]
    for name in ("litert-bundler", "deflate", "ziglang"):
        other = msgspec.structs.replace(archive, made_by=archive.made_by | {name: "0.0"})
        files.write(job / "manifest.json", encode_index([other]))
        assert f"another release of {name}: 0.0" in project.run("merge", job, ok=False).stderr


def test_an_archive_goes_when_its_header_no_longer_compiles(project, job):
    job.rename(project.dist)
    put(project, "i/detail/v.tbl", "#error no\n")
    assert "search starts here" not in project.run(ok=False).stderr
    assert project.published() == {}


def test_the_index_follows_inputs_that_leave_the_bytes_as_they_were(project):
    flags = ["-Ii", "-Ilater"]
    with_build(project, USES_HEADER, flags, {"i/detail/v.tbl": ONE}).run()
    put(project, "later/detail/v.tbl", TWO)
    project.run()
    assert project.steps() == []
    archive = json.loads((project.dist / "manifest.json").read_text())["artifacts"][0]
    assert archive["inputs"]["later/detail/v.tbl"] == files.sha256(
        project.root / "later/detail/v.tbl"
    )
