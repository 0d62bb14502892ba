"""include/litert_lm.h, and `header-mismatch` for the headers that the pins ship."""

import re
import zipfile

import pytest
import yaml
from elfkit import ANDROID, BUILT_IN_CODE, HOST, build, needs_linux, program, run, runtime
from litert_bundler.engine.c_api import API_REVISIONS, functions_needed
from litert_bundler.interface.baseline import Declarations
from litert_bundler.interface.bindings import read_bindings
from litert_bundler.interface.c_types import are_passed_alike, passing_of
from workspace import CHECKOUT, REAL_DOWNLOADS, zip_of

HEADER = "include/litert_lm.h"
BINDINGS = b"""
import ctypes, enum
class Input(ctypes.Structure):
  _fields_ = [("size", ctypes.c_size_t), ("done", ctypes.CFUNCTYPE(None, ctypes.c_bool))]
class SamplerType(enum.IntEnum):
  TOP_K = 1
  NONE = -1
ON_INPUT_TYPE = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.POINTER(Input))
lib.litert_lm_engine_create.argtypes = [ctypes.c_void_p]
lib.litert_lm_engine_create.restype = ctypes.c_void_p
lib.litert_lm_send.argtypes = [ctypes.c_char_p, ctypes.c_float, ON_INPUT_TYPE]
lib.litert_lm_absent.argtypes = []
"""
CODE = BUILT_IN_CODE + "void litert_lm_send(void) {} void litert_lm_unbound(void) {}"
CREATE = "void *litert_lm_engine_create(const struct Settings *settings);"


def pin(project, headers=None, code=CODE, bindings=BINDINGS, **keys):
    library = runtime(project.root / "vendor", ANDROID, code)
    members = {library.name: library, **(headers or {})}
    if bindings:
        members["_ffi.py"] = bindings
    (project.root / "a.whl").write_bytes(zip_of(members))
    files = {name: name for name in members if name != "_ffi.py"}
    builds = keys.pop("builds", {})
    entry = {"sources": [project.source(project.root / "a.whl", files=files)], **keys}
    return project.write({ANDROID: entry | {"build": list(builds)}}, builds=builds)


def names(project):
    return {file["name"] for file in project.manifest()["files"]}


def compiles_cleanly(header, code=""):
    for compiler, language, standard in (("gcc", "c", "c99"), ("g++", "c++", "c++11")):
        flags = [f"-std={standard}", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"]
        run(program(compiler), *flags, "-x", language, "-include", header, "-", input=code)


def test_it_declares_what_is_bound_and_exported_and_lists_the_rest(project):
    pin(project).run()
    header = project.unpack() / HEADER
    use = """
    static const char *on_input(LiteRtLmInput *input) { input->done(true); return ""; }
    int use(void) { litert_lm_send("a", 1, on_input); return kLiteRtLmSamplerTypeNone; }
    """
    compiles_cleanly(header, use)
    declared, _, comment = header.read_text().partition("#endif /* LITERT_LM_H */")
    assert re.findall(r"litert_lm_\w+", declared) == ["litert_lm_engine_create", "litert_lm_send"]
    assert re.findall(r"litert_lm_\w+", comment) == ["litert_lm_unbound"]


def test_a_cc_build_includes_it_and_trimming_shortens_it(project):
    (project.root / "shim.c").write_text(
        '#include "litert_lm.h"\nvoid *shim(void) { return litert_lm_engine_create(NULL); }'
    )
    shim = {"cc": {"sources": ["shim.c"], "link": ["libLiteRtLm.so"]}, "output": "libShim.so"}
    patch = {"libLiteRtLm.so": {"keep_exports": ["litert_lm_engine_*"]}}
    pin(project, builds={"shim": shim}, patch=patch).run()
    assert "litert_lm_send" not in (project.unpack() / HEADER).read_text()


@pytest.mark.parametrize(
    ("text", "is_generated"),
    [(CREATE, False), ("/* Call this after litert_lm_engine_create(). */ int shim(void);", True)],
)
def test_upstreams_header_replaces_it(project, text, is_generated):
    pin(project, {"include/c/engine.h": text}).run()
    assert (HEADER in names(project)) == is_generated


def test_it_serves_as_the_bindings_of_an_archive(project, tmp_path):
    pin(project).run()
    old = project.dist.rename(tmp_path / "old")
    pin(project, bindings=BINDINGS.replace(b"c_float", b"c_double")).run()
    assert "litert_lm_send" in project.run("diff", "--check", old, "dist", ok=False).stdout


@pytest.mark.parametrize(
    ("arguments", "is_stale"),
    [
        ("const unsigned char *, float, const char *(*)(const struct Any *)", False),
        ("const char text[], float, void *", False),
        ("const char *, float", True),
        ("const char *, double, void *", True),
        ("long, float, void *", True),
        ("const char *, float, void (*)(void *, const char *)", True),
    ],
)
def test_only_the_number_of_arguments_and_their_passing_count(project, arguments, is_stale):
    pin(project, {"api.h": f"int litert_lm_send({arguments});"}).run(ok=not is_stale)
    assert project.rules() == ["header-mismatch"] * is_stale


@pytest.mark.parametrize(
    ("export", "header", "is_stale"),
    [
        ("get_api_version", CREATE, True),
        ("get_api_version", "int litert_lm_engine_create(void *, void **);", False),
        ("stream_chunk_get_text", "int litert_lm_engine_create(void *, void **);", True),
        ("stream_chunk_get_text", CREATE, False),
        ("input_data_create", CREATE + "typedef struct { int a; } LiteRtLmInputData;", True),
    ],
)
def test_without_bindings_the_api_revision_tells(project, export, header, is_stale):
    [revision] = [revision for revision in API_REVISIONS if export in revision.markers]
    names = {f"litert_lm_{export}", *functions_needed(revision)} - {"litert_lm_engine_create"}
    code = BUILT_IN_CODE + "".join(f"void {name}(void) {{}}" for name in sorted(names))
    pin(project, {"engine.h": header}, code, bindings=None).run(ok=not is_stale)
    assert project.rules() == ["header-mismatch"] * is_stale


def test_two_headers_must_agree_in_an_audit_too(project):
    folder = runtime(project.root / "b", ANDROID, BUILT_IN_CODE).parent
    build(folder / "libShim.so", "void shim(void) {}")
    for name, arguments in (("a.h", "void *"), ("b.h", "void *, int")):
        (folder / name).write_text(f"typedef void (*Done)({arguments}); void shim(Done done);")
    said = project.run("audit", "b", ok=False).stdout
    assert f"error header-mismatch  {ANDROID}  b.h" in said
    assert "(callback (pointer, integer)) here, and (callback (pointer)) in a.h" in said


def test_the_known_prototypes_are_those_of_googles_bindings(google_wheel):
    with zipfile.ZipFile(google_wheel("android_23_arm64_v8a")) as wheel:
        known = next(
            revision for revision in API_REVISIONS if revision.since == "0.15"
        ).known_prototypes
        bound = read_bindings(wheel.read("litert_lm/_ffi.py"), known)
    assert bound.functions.keys() == known.keys()
    for name, text in known.items():
        theirs = passing_of(bound.functions[name], bound)
        assert are_passed_alike(passing_of(text, Declarations()), theirs), name


@needs_linux
def test_the_default_bundle_has_its_header_and_notices(project):
    default = yaml.safe_load((CHECKOUT / "pins.yaml").read_text())
    project.write({HOST: default["targets"][HOST]}, default["version"], package={"sbom": True})
    project.run(env={"LITERT_BUNDLER_DOWNLOADS": REAL_DOWNLOADS})
    folder = project.unpack(HOST)
    compiles_cleanly(folder / HEADER)
    declared, _, comment = (folder / HEADER).read_text().partition("#endif /* LITERT_LM_H */")
    assert (declared.count("litert_lm_"), comment.count("litert_lm_")) == (205, 37)

    notices = (folder / "THIRD_PARTY_NOTICES").read_text()
    [sbom] = project.dist.glob("*.cdx.json")
    for name in ("Abseil", "Dawn", "SentencePiece", "XNNPACK", "llguidance", "zlib"):
        assert f"\n{name}\n  Licence: " in notices
        assert f'"name": "{name}"' in sbom.read_text()
    assert "lower bound" in notices


def test_a_copy_of_our_header_is_kept_and_checked_like_any_other(project):
    pin(project).run()
    generated = (project.unpack() / HEADER).read_text()
    edited = generated + "int litert_lm_unbound(void);\n"
    pin(project, {HEADER: edited}).run()
    assert (project.unpack() / HEADER).read_text() == edited
    names = set(functions_needed(API_REVISIONS[-1])) - {"litert_lm_engine_create"}
    newer = CODE + "".join(f"void {name}(void) {{}}" for name in sorted(names))
    pin(project, {HEADER: generated}, newer, bindings=None).run(ok=False)
    assert project.rules() == ["header-mismatch"]


def test_a_header_that_cannot_be_parsed_is_a_warning(project):
    pin(project, {"engine.h": f'#include "c/api_export.h"\n{CREATE}'}).run()
    assert project.rules() == ["header-mismatch"]
