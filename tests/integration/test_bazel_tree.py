"""The source tree that Bazel is given, and what is taken from it. Bazel itself is a stand-in."""

import json
import os
import sys

import pytest
from elfkit import ANDROID, program, run, runtime
from ndk import fake_ndk
from workspace import LFS_POINTER, digest, tar_of

SOURCE = [
    ("top/WORKSPACE", b'android_ndk_repository(name = "androidndk")\n'),
    ("top/c/engine.h", b"/* upstream */\n"),
    ("top/c/types.h", b""),
    ("top/other/engine.h", b""),
    ("top/data.bin", LFS_POINTER),
]


@pytest.fixture
def bazel_project(project, tmp_path):
    """Its Bazel reports two outputs, of which the ELF file is named as on macOS."""
    outputs = tmp_path / "outputs"
    runtime(outputs, ANDROID).rename(outputs / "libLiteRtLm.dylib")
    (outputs / "link.params").write_text("-shared")
    named = [{"name": path.name} for path in outputs.glob("li*.[dp]*")]
    events = [
        {"workspaceInfo": {"localExecRoot": str(outputs)}},
        {"id": {"namedSet": {"id": "0"}}, "namedSetOfFiles": {"files": named}},
        {"completed": {"outputGroup": [{"name": "default", "fileSets": [{"id": "0"}]}]}},
    ]
    lines = "\n".join(map(json.dumps, events))
    bazel = tmp_path / "bin" / "bazelisk"
    bazel.parent.mkdir()
    bazel.write_text(
        f"#!{sys.executable}\nimport sys\n"
        "options = dict(word.partition('=')[::2] for word in sys.argv)\n"
        f"open(options['--build_event_json_file'], 'w').write({lines!r})\n"
    )
    bazel.chmod(0o755)
    ndk = fake_ndk(tmp_path / "ndk")
    (ndk.llvm / "sysroot/usr/lib/aarch64-linux-android/26").mkdir(parents=True)
    project.env = {"PATH": f"{bazel.parent}:{os.environ['PATH']}", "ANDROID_NDK_HOME": ndk.root}
    (project.root / "source.tar").write_bytes(tar_of(SOURCE))

    def configure(**keys):
        build = {"source": project.source(project.root / "source.tar"), "label": "//c:x", **keys}
        build["target_flags"] = {ANDROID: ["--config=android_arm64"]}
        project.write(
            {ANDROID: {"min_api": 26, "build": ["runtime"]}},
            builds={"runtime": {"bazel": build, "output": "libLiteRtLm.so"}},
        )

    project.configure = configure
    project.tree = project.root / "cache/work/bazel/runtime"
    return project


def test_prepare_runs_last_and_its_script_is_an_input(bazel_project):
    project = bazel_project
    run(program("git"), "init", cwd=project.root)
    (project.root / "mine.h").write_text("overlaid\n")
    script = project.root / "prepare.sh"
    script.write_text(
        'echo "$1 $LITERT_BUNDLER_TARGET" >> c/engine.h\n'
        'cat "$LITERT_BUNDLER_PROJECT/mine.h" >> c/engine.h\n'
        "! git rev-parse\n"
    )
    project.configure(
        overlay={"c/engine.h": "mine.h"},
        prepare=["sh", "prepare.sh", "$HOME;"],
        files={"c/*.h": "include/"},
    )
    project.run()
    folder = project.unpack()
    assert (folder / "include/engine.h").read_text() == f"overlaid\n$HOME; {ANDROID}\noverlaid\n"
    assert (folder / "include/types.h").exists()
    assert "api_level = 26" in (project.tree / "WORKSPACE").read_text()
    (origin,) = [f["source"] for f in project.manifest()["files"] if f["name"] == "libLiteRtLm.so"]
    assert origin["api_level"] == 26
    assert project.manifest()["builds"]["runtime"]["sources"] == {"prepare.sh": digest(script)}
    assert project.steps() == []
    script.write_text("echo the anchor has moved; exit 3")
    said = project.run(ok=False).stderr
    assert "exited with status 3" in said
    assert "the anchor has moved" in said


def test_a_bump_repins_an_overlays_download(bazel_project, server):
    project = bazel_project
    server.routes.update({"/1.0.0/data": b"one", "/1.1.0/data": b"two"})
    download = {"url": server.url + "/{version}/data", "sha256": digest(b"one")}
    project.configure(overlay={"data.bin": download}, files={"data.bin": "*"})
    project.run("bump", "1.1.0")
    assert digest(b"two") in project.pins.read_text()
    assert (project.unpack() / "data.bin").read_bytes() == b"two"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"files": {"c/missing.h": "*"}}, "has no member c/missing.h"),
        ({"files": {"*/engine.h": "*"}}, "gets engine.h from"),
        ({"files": {"data.bin": "*"}}, "data.bin is only a Git LFS pointer"),
        ({"prepare": "sh prepare.sh"}, "sh prepare.sh cannot be started"),
        ({"prepare": ["rm", "WORKSPACE"]}, "both the project and the source have"),
        ({"overlay": {"c": "WORKSPACE"}}, "cannot write the file c"),
        ({"overlay": {"c/": {"path": "x", "sha256": "0" * 64}}}, "a download is one file"),
    ],
)
def test_a_mistake_is_reported_before_bazel_starts(bazel_project, keys, message):
    (bazel_project.root / "WORKSPACE").write_text("the project's own")
    bazel_project.configure(**keys)
    assert message in bazel_project.run("rebuild", ok=False).stderr
    assert not list(bazel_project.tree.parent.glob("*.log"))


def test_an_overlay_is_not_written_through_a_link_that_leaves_the_source(bazel_project):
    root = bazel_project.root
    (root / "link.patch").write_text(
        "diff --git a/out b/out\nnew file mode 120000\n--- /dev/null\n+++ b/out\n"
        "@@ -0,0 +1 @@\n+../beside\n\\ No newline at end of file\n"
    )
    (root / "a.h").touch()
    bazel_project.configure(patches=["link.patch"], overlay={"out/a.h": "a.h"})
    assert "behind a link that leaves" in bazel_project.run("rebuild", ok=False).stderr


def test_what_prepare_prints_is_logged_and_its_warnings_are_shown(bazel_project):
    script = "echo edited; echo 'WARN: first edit skipped'; echo second edit skipped >&2"
    bazel_project.configure(prepare=["sh", "-c", f"{script}; echo for {{version}}"])
    said = bazel_project.run("rebuild").stderr
    assert "first edit skipped" in said
    assert "second edit skipped" in said
    assert "edited" not in said
    log = bazel_project.tree.with_name(f"runtime-{ANDROID}.log").read_text()
    assert "edited\n" in log
    assert "for 1.0.0\n" in log


def test_a_repository_that_the_build_does_not_use_gives_no_files(bazel_project):
    bazel_project.configure(files={"@qairt/lib/*.so": "*"})
    assert "does not use" in bazel_project.run("rebuild", ok=False).stderr
