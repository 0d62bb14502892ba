"""The `command` build kind."""

import pytest
from elfkit import ANDROID, BUILT_IN_CODE, HOST, dlopen, dynamic, needs_linux, program, runtime
from litert_bundler.host import files
from workspace import processes_in, wait_for

pytestmark = needs_linux

SCRIPT = """#!/bin/sh -e
echo "building for $LITERT_BUNDLER_TARGET, $LITERT_BUNDLER_PAGE_SIZE, with $1"
test -f "$LITERT_BUNDLER_SOURCES/libLiteRtLm.so"
gcc -shared -fPIC $LDFLAGS shim/shim.c -o "$LITERT_BUNDLER_OUT/libShim.so"
echo damaged > "$LITERT_BUNDLER_SOURCES/libLiteRtLm.so"
"""
CODE = "int LiteRtCreateEnvironment(void); int shim(void) { return LiteRtCreateEnvironment(); }"
WRITES = '#!/bin/sh\necho > "$LITERT_BUNDLER_OUT/libShim.so"\n'
REBUILD = f"rebuild:{HOST} shim"


def with_script(project, script=SCRIPT, more_runtime="", **command):
    (project.root / "shim").mkdir(exist_ok=True)
    (project.root / "shim" / "shim.c").write_text(CODE)
    (project.root / "build.sh").write_text(script)
    (project.root / "build.sh").chmod(0o755)
    source = project.source(runtime(project.root, HOST, BUILT_IN_CODE + more_runtime))
    command = {"run": ["./build.sh", "$HOME; *"], "inputs": ["shim/"]} | command
    return project.write(
        {HOST: {"sources": [source], "build": ["shim"], "page_size": 65536}},
        builds={"shim": {"command": command, "output": "libShim.so"}},
    )


def test_the_output_is_patched_and_the_fetched_files_are_safe(project):
    program("gcc")
    with_script(project).run("patch")
    log = project.root / "cache" / "work" / "command" / f"shim-{HOST}.log"
    assert log.read_text() == f"building for {HOST}, 65536, with $HOME; *\n"
    shim = project.root / "cache" / "work" / HOST / "bundle" / "libShim.so"
    assert "libLiteRtLm.so" in dynamic(shim, "NEEDED")
    assert dlopen(shim, "shim").stdout == "42\n"


@pytest.mark.parametrize(
    "command",
    [{}, {"run": ["sh", "-o", "errexit", "build.sh"]}, {"inputs": ["."]}, {"inputs": [".."]}],
)
def test_it_runs_again_only_for_a_change(project, command):
    script = '#!/bin/sh\necho > "$LITERT_BUNDLER_OUT/libShim.so"\n'
    with_script(project, script, **command).run("rebuild")
    assert project.steps("rebuild") == []
    (project.root / "shim" / "new.h").write_text("")
    assert project.steps("rebuild") == [REBUILD]
    (project.root / "build.sh").write_text(script + "# edited\n")
    assert project.steps("rebuild") == [REBUILD]
    with_script(project, script + "# edited\n", "int more;", **command)
    assert REBUILD in project.steps("rebuild")


@pytest.mark.parametrize(
    ("options", "words", "fetches"),
    [
        ({"run": ["no-such-program"]}, "not on PATH", False),
        ({"run": ["./absent.sh"]}, "not a file", False),
        ({"run": ["shim/shim.c"]}, "chmod +x", False),
        ({"run": "make all"}, "No shell", False),
        ({"inputs": ["absent/"]}, "does not exist", False),
        ({"script": "echo no first line"}, "#!/bin/sh", True),
        ({"script": "#!/bin/sh\necho oops >&2; exit 3"}, "status 3:", True),
        ({"script": '#!/bin/sh\ntouch "$LITERT_BUNDLER_OUT/a.so"'}, "It left a.so there", True),
    ],
)
def test_a_failure_is_explained(project, options, words, fetches):
    assert words in with_script(project, **options).run(ok=False).stderr
    assert (project.root / "cache" / "work" / HOST / "fetched").exists() == fetches
    assert project.published() == {}


def test_a_program_that_is_named_by_an_absolute_path_is_watched(project, tmp_path):
    script = tmp_path / "build.sh"
    script.write_text('#!/bin/sh\necho > "$LITERT_BUNDLER_OUT/libShim.so"\n')
    script.chmod(0o755)
    with_script(project, run=[str(script)]).run("rebuild")
    assert project.steps("rebuild") == []
    script.write_text(script.read_text() + "# edited\n")
    assert project.steps("rebuild") == [REBUILD]


@pytest.mark.parametrize("job", ["sleep 600", "timeout 600 sleep 600 >/dev/null 2>&1"])
def test_a_process_that_had_to_be_stopped_fails_the_build(project, job):
    said = with_script(project, f"{WRITES}{job} &\n").run("rebuild", ok=False).stderr
    assert "sleep" in said and "was still running" in said
    assert wait_for(lambda: not processes_in(project.root, "sleep"), 20)


def test_a_filter_that_ends_with_the_script_is_no_fault(project):
    with_script(project, "#!/bin/bash\nexec > >(cat)\n" + WRITES).run("rebuild")


def with_text(project, script, output="made.txt", targets=(HOST,), **command):
    """A build that gives no library, so that the later steps are quick."""
    (project.root / "build.sh").write_text(f'cd "$LITERT_BUNDLER_OUT"; {script}')
    entries = {name: project.sound_pair(name) | {"build": ["shim"]} for name in targets}
    command = {"run": ["sh", "build.sh"]} | command
    return project.write(entries, builds={"shim": {"command": command, "output": output}})


def test_without_inputs_it_runs_every_time_and_equal_outputs_spare_the_later_steps(project):
    (project.root / "unnamed").write_text("old")
    with_text(project, 'cp "$OLDPWD/unnamed" made.txt').run()
    assert project.steps() == [REBUILD]
    assert "has no `inputs`" in project.run("info", f"rebuild:{HOST}", ok=None).stdout
    (project.root / "unnamed").write_text("new")
    project.run()
    assert (project.unpack(HOST) / "made.txt").read_text() == "new"
    with_text(project, "touch made.txt", inputs=[]).run()
    assert project.steps() == []


@pytest.mark.parametrize(
    "variable", ["CC", "CXX", "CFLAGS", "RUSTFLAGS", "ANDROID_ABI", "CMAKE_GENERATOR", "CARGO_HOME"]
)
def test_it_is_stale_after_a_change_to_a_compilers_variable(project, variable):
    with_text(project, "touch made.txt", inputs=[]).run("rebuild", env={variable: "debug"})
    assert project.steps("rebuild") == [REBUILD]
    project.env["UNRELATED"] = "1"
    assert project.steps("rebuild") == []


@pytest.mark.parametrize(
    "argument",
    [
        "my src",
        "--config=my src/a",
        "CONFIG=src/a",
        "-Isrc",
        "@src/a",
        "-Wl,--version-script,src/a",
        "other:src/a",
        "cat <src/a | wc",
        "../project/src/",
        "cat src/*",
        'cat "$PWD/src/a"',
    ],
)
def test_it_is_stale_after_a_change_to_what_an_argument_names(project, argument):
    file = project.root / ("my src" if "my" in argument else "src") / "a"
    with_text(project, "touch made.txt", run=["sh", "build.sh", argument], inputs=[]).run("rebuild")
    for text in ("new", "edited"):
        files.write(file, text.encode())
        assert project.steps("rebuild") == [REBUILD]
        assert project.steps("rebuild") == []


def test_targets_may_write_into_a_folder_that_an_argument_names(project):
    (project.root / "objects").mkdir()
    script = 'touch made.txt "$OLDPWD/objects/$LITERT_BUNDLER_TARGET"'
    command = {"run": ["sh", "build.sh", "objects"], "inputs": []}
    with_text(project, script, targets=[HOST, ANDROID], **command).run()
    project.run()
    assert project.steps() == []


@pytest.mark.parametrize(
    ("output", "dropped"),
    [
        (["*.txt"], "dead.txt"),
        (["include/*"], "include/sub/b.h"),
        (["include/*", "include/sub/*"], None),
    ],
)
def test_a_match_that_is_not_taken_fails_the_build(project, output, dropped):
    script = "mkdir -p include/sub; touch a.txt include/a.h include/sub/b.h; ln -s absent dead.txt"
    said = with_text(project, script, output).run("rebuild", ok=not dropped).stderr
    assert not dropped or f"`output` matches {dropped}," in said


def test_thirty_builds_run_and_each_lists_its_inputs_once(project):
    (project.root / "b.sh").write_text('cd "$LITERT_BUNDLER_OUT"; touch $1.a $1.b')
    names = [f"b{number}" for number in range(30)]
    builds = {
        name: {"command": {"run": ["sh", "b.sh", name], "inputs": []}, "output": f"{name}.*"}
        for name in names
    }
    project.write({ANDROID: project.sound_pair() | {"build": names}}, builds=builds).run()
    assert project.steps() == []
    manifest = project.manifest()
    assert (list(manifest["builds"]), str(manifest).count("b.sh")) == (names, len(names))
