"""`keep_exports` through the pipeline, with `require` and `diff`."""

import shutil

from elfkit import ANDROID, BUILT_IN_CODE, runtime
from litert_bundler.elf.library import read_library

RUNTIME = "libLiteRtLm.so"
KEEP = {RUNTIME: {"keep_exports": ["litert_lm_*", "LiteRt*"]}}


def write(project, **more):
    library = project.root / "in" / RUNTIME
    if not library.exists():
        runtime(library.parent, code=BUILT_IN_CODE + "void _ZN1a1bEv(void) {} char one, two;")
    return project.write({ANDROID: {"sources": [project.source(library)], **more}})


def test_a_list_of_required_exports_is_kept_and_watched(project):
    write(project, patch=KEEP, require={"exports": {RUNTIME: "used.txt"}})
    for listed, other in (("one", "two"), ("two", "one")):
        (project.root / "used.txt").write_text(listed)
        project.run()
        library = read_library(project.unpack() / RUNTIME)
        assert (library.exports(listed), library.exports(other)) == (True, False)


def test_a_trimmed_cxx_name_is_no_loss(project):
    write(project).run()
    assert read_library(project.unpack() / RUNTIME).exports("_ZN1a1bEv")
    (archive,) = project.dist.glob("*.tar.gz")
    old = shutil.copy(archive, project.root)
    write(project, patch=KEEP).run()
    assert not read_library(project.unpack() / RUNTIME).exports("_ZN1a1bEv")
    assert "other exports: 5 -> 0" in project.changes("diff", "--check", old, archive)["SIZE"][0]


def test_an_empty_list_is_an_error(project):
    said = write(project, patch={RUNTIME: {"keep_exports": []}}).run(ok=False).stderr
    assert "lists no name" in said
