"""The `command` build kind."""

import pytest
from elfkit import BUILT_IN_CODE, HOST, dlopen, dynamic, needs_linux, program, runtime
from workspace import processes_in, wait_for

pytestmark = needs_linux

SCRIPT = """#!/bin/sh -e
echo "building for $LITERT_BUNDLER_TARGET, $LITERT_BUNDLER_PAGE_SIZE, with $1"
test -f "$LITERT_BUNDLER_SOURCES/libLiteRtLm.so"
gcc -shared -fPIC $LDFLAGS shim/shim.c -o "$LITERT_BUNDLER_OUT/libShim.so"
echo damaged > "$LITERT_BUNDLER_SOURCES/libLiteRtLm.so"
"""
CODE = "int LiteRtCreateEnvironment(void); int shim(void) { return LiteRtCreateEnvironment(); }"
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


def test_a_daemon_of_the_scripts_does_not_hold_up_the_run(project):
    script = '#!/bin/sh\nsleep 600 &\necho > "$LITERT_BUNDLER_OUT/libShim.so"\n'
    with_script(project, script).run("rebuild")
    assert wait_for(lambda: not processes_in(project.root, "sleep"), 20)
