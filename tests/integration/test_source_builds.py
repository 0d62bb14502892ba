"""What a wrapper that builds from source needs: sets of files, and upstream's own commits."""

import pytest
from elfkit import ANDROID, BUILT_IN_CODE, HOST, build, needs_linux, program, run, runtime
from litert_bundler.manifests.archive import LICENCE_TEXTS
from litert_bundler.pins import load_pins
from workspace import digest

FIRST, SECOND = "1" * 40, "2" * 40
DERIVED = {"litert": {"file": "WORKSPACE", "pattern": r'LITERT_REF = "(\w+)"', "commit": FIRST}}
SCRIPT = (
    'printf "%s\\n" "$@" >"$LITERT_BUNDLER_OUT/words.txt"; cp vendor/*.so "$LITERT_BUNDLER_OUT"'
)


@pytest.fixture
def commit(project):
    """Makes a commit of upstream that pins `litert`, and returns it."""
    folder = project.root / "lm"
    git = [program("git"), "-C", folder, "-c", "user.name=T", "-c", "user.email=t@example.org"]
    folder.mkdir()
    run(*git, "init")

    def make(litert, tag=None):
        (folder / "WORKSPACE").write_text(f'# LITERT_REF = "old"\r\nLITERT_REF = "{litert}"\r\n')
        run(*git, "add", ".")
        run(*git, "commit", "--allow-empty", "-m", "x")
        if tag:
            run(*git, "tag", tag)
        return run(*git, "rev-parse", "HEAD").strip()

    return make


def pin(project, upstream, *arguments, output=("libLiteRtLm.so", "*.txt"), script=SCRIPT, **top):
    runtime(project.root / "vendor", ANDROID, BUILT_IN_CODE)
    entry = {"command": {"run": ["sh", "-c", script, "sh", *arguments]}, "output": list(output)}
    if upstream:
        top["upstream"] = {"repository": "lm", "derived": DERIVED} | upstream
    return project.write({ANDROID: {"build": ["it"]}}, builds={"it": entry}, **top)


def arguments_given(project):
    return (project.unpack() / "words.txt").read_text().split()


def test_a_bump_gives_the_script_the_new_commits(project, commit):
    old, new = commit(FIRST, "v1.0.0"), commit(SECOND, "v1.1.0")
    pin(
        project,
        {"commit": old},
        "{commit}",
        "-{litert}",
        "${version}",
        "v^{commit}{print}",
        "{release}",
    ).run()
    assert arguments_given(project) == [
        old,
        f"-{FIRST}",
        "${version}",
        "v^{commit}{print}",
        "1.0.0",
    ]
    said = project.run("bump", "1.1.0").stdout
    assert arguments_given(project) == [
        new,
        f"-{SECOND}",
        "${version}",
        "v^{commit}{print}",
        "1.1.0",
    ]
    assert load_pins(project.pins).derived[0].value == SECOND
    assert "WARNING: the runtime has the same bytes as in 1.0.0" in said


def test_a_derived_commit_that_upstream_does_not_pin_fails_the_fetch(project, commit):
    pin(project, {"commit": commit(FIRST, "v1.0.0")}).run("fetch")
    project.pins.write_text(project.pins.read_text().replace(FIRST, SECOND))
    said = project.run("fetch", ok=False).stderr
    assert f"litert is pinned to {SECOND}, but WORKSPACE of lm at" in said
    assert f"says {FIRST}" in said
    project.run("bump", "1.0.0")
    assert load_pins(project.pins).derived[0].value == FIRST


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"file": "MODULE.bazel"}, "has no file MODULE.bazel"),
        ({"pattern": r'# LITERT_REF = "(\w+)"'}, "finds old."),
        ({"pattern": r'LITERT_REF = (".)', "commit": None, "value": "1"}, 'finds "1.'),
        ({"value": "1"}, "one of"),
        ({"pattern": "(absent)"}, "finds nothing"),
        ({"pattern": "LITERT"}, "has 0 groups"),
        ({"pattern": "("}, "is not a regular expression"),
        ({"commit": None}, "has no `commit`"),
    ],
)
def test_a_mistake_in_a_derived_commit_is_named(project, commit, change, words):
    derived = {"litert": DERIVED["litert"] | change}
    pin(project, {"commit": commit(FIRST), "derived": derived})
    said = project.run("fetch", ok=False).stderr
    assert words in said
    assert "pins.yaml:" in said


def test_a_bump_fills_in_a_new_derived_commit(project, commit):
    entry = {"file": "WORKSPACE", "pattern": DERIVED["litert"]["pattern"]}
    pin(project, {"commit": commit(FIRST, "v1.0.0"), "derived": {"litert": entry}}, "{litert}")
    project.run("bump", "1.0.0")
    assert arguments_given(project) == [FIRST]


def test_a_bump_can_take_a_commit_that_has_no_tag(project, commit):
    tagged, later = commit(FIRST, "v1.0.0"), commit(SECOND)
    pin(project, {"commit": tagged}, "{commit}", "{litert}").run()
    for arguments in ([later], ["1.1.0.dev1"]):
        assert "bump --commit" in project.run("bump", *arguments, ok=False).stderr
    for arguments in ([later], [later[:8], "1.1"]):
        assert "--commit" in project.run("bump", "--commit", *arguments, ok=False).stderr
    said = project.run("bump", "--commit", later.upper(), "1.0.0").stdout
    assert "another commit is published as 1.0.0" in said
    assert "words.txt changed" in said  # It was compared with the old commit's.
    assert arguments_given(project) == [later, SECOND]
    for arguments in (["1.0.0"], []):  # Nothing tells this from a tag that has moved.
        assert (
            f"bump --commit {later} 1.0.0.post1" in project.run("bump", *arguments, ok=False).stderr
        )
    project.run("bump", "--commit", later, "1.0.0.post1")
    assert "Nothing was changed" in project.run("bump").stdout


def test_another_commits_archive_is_not_the_old_bundle(project, commit):
    first, second, last = commit(FIRST), commit(FIRST), commit(FIRST, "v1.1.0")
    script = f'{SCRIPT}; [ $1 != {second} ] || touch "$LITERT_BUNDLER_OUT/added.txt"'
    pin(project, {"commit": first, "derived": None}, "{commit}", script=script).run()
    project.pins.write_text(project.pins.read_text().replace(first, second))
    project.run("bump", "--commit", last, "1.1.0", ok=False)
    assert project.rules("bump") == ["dropped-file"]
    [note] = project.changes()["NOTES"]
    assert "the runtime has the same bytes" in note  # so the sources are known to have moved


def test_output_takes_names_and_globs(project):
    for name in ("libQnnA.so", "libQnnB.so", "libother.so"):
        build(project.root / "vendor" / name)
    script = f'{SCRIPT}; cd "$LITERT_BUNDLER_OUT"; mkdir include; touch include/a.h b.h NOTICE'
    pin(project, None, script=script, output=["libLiteRtLm.so", "libQnn*.so", "include/*.h"]).run()
    names = {file["name"] for file in project.manifest()["files"]} - set(LICENCE_TEXTS)
    assert names == {"libLiteRtLm.so", "libQnnA.so", "libQnnB.so", "include/a.h"}
    for output, words in [
        ("libHtp*.so", "left no libHtp*.so"),
        ("N*", "left NOTICE, which cannot have that name"),
        ("../*.so", "not a plain file name"),
        ("NOTICE", "packaging writes NOTICE itself"),
    ]:
        assert words in pin(project, None, script=script, output=[output]).run(ok=False).stderr


def test_symbols_leave_a_vendors_files_alone(project):
    program("llvm-strip")
    vendors = build(project.root / "vendor" / "libQnnA.so")
    pin(project, None, output=["libLiteRtLm.so", "libQnn*.so"], package={"symbols": True})
    runtime(project.root / "vendor", ANDROID, BUILT_IN_CODE, cflags=["-g"], link=["--build-id"])
    project.run()
    assert digest(project.unpack() / vendors.name) == digest(vendors)
    assert b".debug_info" not in (project.unpack() / "libLiteRtLm.so").read_bytes()


@pytest.mark.parametrize(
    ("revision", "name"), [({}, "rt-v1.0.0.tgz"), ({"revision": 2}, "rt-v1.0.0-2.tgz")]
)
def test_release_names_a_first_release_and_a_revision(project, revision, name):
    project.write(
        {ANDROID: project.sound_pair()}, package={"archive": "rt-v{release}.tgz"}, **revision
    )
    assert load_pins(project.pins).targets[ANDROID].archive == name


@needs_linux
@pytest.mark.parametrize("versions", [None, "V1 { global: *; };"])
def test_a_shim_takes_libcs_functions_from_libc(project, versions):
    own = "int dup2(int a, int b) { return -2; } int strlcpy(void) { return 0; }"
    library = runtime(project.root / "vendor", HOST, BUILT_IN_CODE + own, versions=versions)
    (project.root / "shim.c").write_text(
        'int dup2(int, int), LiteRtCreateEnvironment(void), newer(void) __asm__("strlcpy");'
        "int quiet(int fd) { return dup2(fd, 2) + LiteRtCreateEnvironment() + newer(); }"
    )
    entry = {
        "sources": [project.source(library)],
        "build": ["shim"],
        "patch": {library.name: {"keep_exports": ["LiteRt*"]}},
    }
    shim = {"cc": {"sources": ["shim.c"], "link": [library.name]}, "output": "libShim.so"}
    project.write({HOST: entry}, builds={"shim": shim}).run()
    folder, readelf = project.unpack(HOST), [program("readelf"), "-W", "--dyn-syms"]
    assert "dup2@GLIBC_" in run(*readelf, folder / "libShim.so")
    assert "dup2" not in run(*readelf, folder / library.name)
    assert "strlcpy" in run(*readelf, folder / library.name)  # glibc has it only from 2.38
