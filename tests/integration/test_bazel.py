"""Real Bazel on examples/wrapper.

A start of Bazel costs seconds, so each test goes through several steps.
"""

import base64
import os
import re
import shutil
import signal
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
from elfkit import ANDROID, HOST, LINUX, dlopen, dynamic, program, run
from litert_bundler.errors import BundlerError
from litert_bundler.fetch.store import Store
from litert_bundler.loader.bundle import read_bundle
from litert_bundler.pins import load_pins
from litert_bundler.rebuild.bazel.source_tree import prepare_tree
from litert_bundler.targets import RUNTIME, TARGETS
from litert_bundler.verify import Tools, verify_bundle
from ndk import fake_ndk
from workspace import CHECKOUT, LFS_POINTER, Workspace, processes_in, tar_of, wait_for

SAMPLER = "libLiteRtTopKWebGpuSampler.so"
PROVIDER = "libGemmaModelConstraintProvider.so"
on_x86_64 = pytest.mark.skipif(HOST != LINUX, reason="the example is for linux-x86_64")


def copy_of_example(root):
    program("git-lfs")
    ignored = shutil.ignore_patterns("cache", "dist", "upstream")
    shutil.copytree(CHECKOUT / "examples" / "wrapper", root, ignore=ignored)
    return Workspace(root)


def example(root):
    """A copy that has its upstream repository already."""
    project = copy_of_example(root)
    run(sys.executable, root / "stand-in" / "make_upstream.py")
    return project


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def bazel(tmp_path, monkeypatch):
    """Bazel, with its output folders under `tmp_path`. `bazel clean` would cost one more start."""
    launcher = tmp_path / "bin" / "bazelisk"
    launcher.parent.mkdir()
    output_base = f"{tmp_path}/output-$(pwd -P | cksum | cut -d' ' -f1)"
    launcher.write_text(f'#!/bin/sh\nexec "{program("bazel")}" --output_base="{output_base}" "$@"')
    launcher.chmod(0o755)
    # release.sh needs this environment's python3 and litert-bundler.
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PATH", str(launcher.parent), prepend=os.pathsep)
    return launcher


def bazel_log(project):
    return (project.root / "cache" / "work" / "bazel" / f"runtime-{LINUX}.log").read_text()


@on_x86_64
@pytest.mark.slow
def test_the_plain_build_fails_the_page_rules_and_ignores_an_executor(tmp_path, bazel, server):
    source = example(tmp_path / "plain").root / "upstream" / "LiteRT-LM"
    executor = "--remote_executor=" + server.url.replace("http", "grpc")
    options = ["-c", "opt", executor, "--remote_retries=0"]
    run(bazel, "--batch", "build", *options, "//c:liblitert-lm.so", cwd=source)
    bundle = read_bundle(source / "bazel-bin" / "c", replace(TARGETS[LINUX], page_size=16384))
    assert {"page-alignment", "page-overlap"} <= {
        finding.rule for finding in verify_bundle(bundle, Tools.find()).findings
    }


@on_x86_64
@pytest.mark.slow
def test_a_whole_release_its_shared_cache_and_its_bumps(tmp_path, bazel, server):
    stored = {}

    def cache(handler):
        """Bazel's HTTP cache protocol, behind a password."""
        handler.protocol_version, handler.close_connection = "HTTP/1.1", False
        if (
            handler.headers.get("Authorization")
            != "Basic " + base64.b64encode(b"me:hunter@2").decode()
        ):
            return handler.reply(401)
        if handler.command == "PUT":
            stored[handler.path] = handler.rfile.read(int(handler.headers["Content-Length"]))
        return (
            handler.reply(200, stored[handler.path] * (handler.command == "GET"))
            if handler.path in stored
            else handler.reply(404)
        )

    server.fallback = cache
    shared = {"LITERT_BUNDLER_BAZEL_REMOTE_CACHE": server.url.replace("//", "//me:hunter%402@")}
    program("llvm-strip")
    project = copy_of_example(tmp_path / "first one")
    header = ("flags: [", "flags: [--bes_header, token=hunter3, ")
    edit(project.pins, *header)
    said = project.run(command=["./release.sh"], env=shared).stderr
    assert not [line for line in said.splitlines() if "warning" in line and "--define" in line]
    assert_the_first_release(project)
    assert processes_in(project.root) == []

    second = example(tmp_path / "second")
    edit(second.pins, *header)
    said += second.run(env=shared).stderr
    assert "3 remote cache hit" in bazel_log(second)
    assert second.published() == project.published()
    assert "hunter" not in said + bazel_log(project) + bazel_log(second)

    assert project.steps() == []  # the cache is no part of the key
    assert_the_npu_files_are_of(project, level=1)
    assert_that_edits_redo_only_their_part(project)
    assert_that_a_bump_passes_until_the_abi_breaks(project)


def assert_the_first_release(project):
    assert sorted(project.published()) == [
        "CHANGELOG.md",
        "SHA256SUMS",
        f"litert-lm-0.1.0-2-{LINUX}-symbols.tar.gz",
        f"litert-lm-0.1.0-2-{LINUX}.tar.gz",
        "manifest.json",
    ]
    folder = project.unpack(LINUX)
    assert (project.rules(LINUX), dynamic(folder / SAMPLER, "NEEDED")) == ([], [RUNTIME])
    assert dynamic(folder / RUNTIME, "SONAME") == [RUNTIME]
    assert PROVIDER in dynamic(folder / RUNTIME, "NEEDED")
    assert dlopen(folder / SAMPLER, "LiteRtTopKWebGpuSampler_Create").stdout == "42\n"
    assert dlopen(folder / RUNTIME, "bridge_is_traced").stdout == "1\n"
    assert dlopen(folder / "libStreamProxy.so", "stream_proxy_create").stdout == "5\n"
    assert "litert_lm_max_images" in (folder / "include" / "c" / "engine.h").read_text()
    assert "stand-in" in (folder / "licenses" / "NOTICE").read_text()

    (build_id,) = re.findall(r"Build ID: (\w+)", run(program("readelf"), "-n", folder / RUNTIME))
    with tarfile.open(next(project.dist.glob("*-symbols.tar.gz"))) as symbols:
        debug_file = symbols.extractfile(f".build-id/{build_id[:2]}/{build_id[2:]}.debug").read()
    assert b".debug_line" in debug_file
    assert b".debug_line" not in (folder / RUNTIME).read_bytes()

    origins = {file["name"]: file["source"] for file in project.manifest(LINUX)["files"]}
    origin = origins[RUNTIME]
    assert origin["source"] == {
        "git": "upstream/LiteRT-LM",
        "commit": load_pins(project.pins).commit,
    }
    assert list(project.manifest(LINUX)["builds"]["runtime"]["patches"]) == [
        "patches/environment.patch"
    ]
    assert origin["tools"]["bazel"].startswith("7.")
    assert "flags" not in origin and len(origin["arguments_sha256"]) == 64
    assert "hunter" not in str(origin)


def assert_the_npu_files_are_of(project, level):
    folder = project.unpack(LINUX)
    dispatch = dlopen(folder / "libLiteRtDispatch_Qualcomm.so", "LiteRtDispatchLevel")
    vendors = [dlopen(path, "QnnVersion").stdout for path in folder.glob("libQnn*.so")]
    assert [dispatch.stdout, *vendors] == [f"{level}\n"] * 3
    assert f"LEVEL {level}" in (folder / "include" / "dispatch_level.h").read_text()
    assert "vendor" in (folder / "licenses" / "QAIRT.txt").read_text()


def assert_that_edits_redo_only_their_part(project):
    edit(project.root / "native" / "stream_proxy.cc", "Describe", "Describe this")
    assert f"rebuild:{LINUX} runtime" not in project.steps()
    edit(project.root / "patches" / "environment.patch", "return 42", "return 43")
    edit(project.pins, "=on]", "=on, --define=runtime_tracin=on]")
    said = project.run(env={"LITERT_BUNDLER_BAZEL_DISK_CACHE": "disk cache"}).stderr
    assert "--define runtime_tracin occurs nowhere" in said
    sampler = project.unpack(LINUX) / SAMPLER
    assert dlopen(sampler, "LiteRtTopKWebGpuSampler_Create").stdout == "43\n"
    assert "2 local" in bazel_log(project)  # bridge.c was kept
    assert list((project.root / "disk cache" / "cas").iterdir())


def assert_that_a_bump_passes_until_the_abi_breaks(project):
    project.run("accept")
    for name in ("dist", "cache/work"):  # as in the weekly workflow's checkout
        shutil.rmtree(project.root / name)
    steps = project.steps("bump", "0.2.0")
    assert steps.count(f"rebuild:{LINUX} runtime") == 1
    assert f"litert-lm-0.2.0-{LINUX}.tar.gz" in project.published()
    assert dlopen(project.unpack(LINUX) / PROVIDER, "GemmaProviderVersion").stdout == "2\n"

    assert_the_npu_files_are_of(project, level=2)

    pins, published = project.pins.read_text(), project.published()
    refused = project.run("bump", ok=False)
    assert "error abi-break" in refused.stdout
    [finding] = project.report("bump")["findings"]
    assert finding["symbols"] == ["litert_lm_provider_fits"]
    assert (project.pins.read_text(), project.published()) == (pins, published)


@on_x86_64
@pytest.mark.slow
def test_an_executor_wins_over_local_strategies(tmp_path, bazel, server):
    """The server speaks no gRPC, so an action that is sent to it fails the build."""
    project = example(tmp_path / "project")
    settings = (project.root / "upstream" / "LiteRT-LM" / ".bazelrc").read_text()
    settings += "build --strategy=CppCompile=local --strategy_regexp=Linking.*=local\n"
    (project.root / "overlay" / ".bazelrc").write_text(settings)
    edit(project.pins, "flags: [", "flags: [--remote_retries=0, ")
    executor = {"LITERT_BUNDLER_BAZEL_REMOTE_EXECUTOR": server.url.replace("http", "grpc")}
    project.run("rebuild", ok=False, env=executor)
    # 34 is Bazel's status for a failure of remote execution.
    assert re.search(r"Compiling \S+ failed: \(Exit 34\)", bazel_log(project))


@on_x86_64
@pytest.mark.slow
def test_a_failure_names_an_lfs_pointer_and_ctrl_c_stops_bazel(tmp_path, bazel):
    project = example(tmp_path / "project")
    package = project.root / "overlay" / "bridge"
    (package / "libprebuilt.so").write_bytes(LFS_POINTER)
    edit(package / "BUILD", '["bridge.c"]', '["bridge.c", "libprebuilt.so"]')
    said = project.run(ok=False).stderr
    assert "bridge/libprebuilt.so is a Git LFS pointer" in said
    assert "did NOT complete successfully" in said
    assert f"runtime-{LINUX}.log" in said

    marker = f"86{os.getpid()}"
    command = f"exec -a {project.root}/slow sleep {marker}"
    rule = f'genrule(name = "libLiteRtLm.dylib", outs = ["libx.so"], cmd = "{command}")'
    (package / "BUILD").write_text(rule)
    with project.start() as child:
        wait_for(lambda: processes_in(project.root / "slow"))
        wait_for(lambda: "Executing genrule" in bazel_log(project))
        child.send_signal(signal.SIGINT)
        assert "Traceback" not in child.communicate(timeout=60)[1]
    assert child.returncode == 130
    wait_for(lambda: not processes_in(project.root), 10)


def test_targets_take_turns_and_android_gets_the_ndk(project, tmp_path):
    """There is no NDK to build with, so a stand-in for Bazel records its start and fails."""
    (tmp_path / "bin").mkdir()
    (project.root / "source.tar").write_bytes(tar_of([("top/WORKSPACE", b""), ("top/BUILD", b"")]))
    build = {
        "source": project.source(project.root / "source.tar"),
        "label": "//:x",
        "flags": ["--copt=$(a b)"],
    }
    build["target_flags"] = {"arm64-v8a": ["--config=android_arm64"], "android-x86_64": ["--cpu=x"]}
    project.write(
        {name: {"build": ["runtime"]} for name in TARGETS},
        builds={"runtime": {"bazel": build, "output": "libLiteRtLm.so"}},
    )
    project.env = {
        "PATH": f"{tmp_path}/bin",
        "ANDROID_NDK_ROOT": str(fake_ndk(tmp_path / "ndk").root),
    }
    assert "Install Bazelisk" in project.run("rebuild", ok=False).stderr
    assert not (project.root / "cache" / "downloads").exists()

    (tmp_path / "bin" / "bazelisk").write_text(
        f"#!{sys.executable}\nimport os, sys, time\n"
        "os.mkdir('../busy'); time.sleep(0.2); os.rmdir('../busy')\n"
        "rc = open(sys.argv[2].partition('=')[2]).read()\n"
        "print(os.environ.get('ANDROID_NDK_HOME'), *sys.argv[3:], rc, sep='|')\n"
        "print('ERROR: the cause', *['INFO: noise'] * 40, sep='\\n')\nsys.exit(1)"
    )
    (tmp_path / "bin" / "bazelisk").chmod(0o755)
    done = project.run(
        "-n",
        "4",
        "rebuild",
        ok=False,
        env={"LITERT_BUNDLER_BAZEL_REMOTE_EXECUTOR": "grpc://me:secret@127.0.0.1:1"},
    )
    assert "ERROR: the cause" in done.stderr
    logs = {
        name: (project.root / f"cache/work/bazel/runtime-{name}.log").read_text()
        for name in TARGETS
    }
    assert logs[ANDROID].startswith(
        f"{tmp_path}/ndk|build|--copt=$(a b)|--config=android_arm64|--compilation_mode=opt|"
    )
    assert logs["linux-arm64"].startswith(
        "None|build|--copt=$(a b)|--compilation_mode=opt|--linkopt=-Wl,-z,max-page-size=65536|"
    )
    assert all("|//:x|build --remote_executor=grpc://127.0.0.1:1\n" in log for log in logs.values())


@pytest.fixture
def tree(tmp_path):
    project = example(tmp_path / "project")
    run(
        program("git"), "init", cwd=project.root
    )  # inside a repository, `git apply` skips what it is given

    def prepare():
        store = Store(project.root / "cache" / "downloads", project.root, project.root / "scratch")
        prepare_tree(
            load_pins(project.pins).targets[LINUX].builds[0], store, project.root / "work" / "tree"
        )
        return (project.root / "work" / "tree" / "c" / "engine.c").read_text()

    project.prepare = prepare
    return project


def test_patches_apply_as_saved_on_windows_and_a_misfit_names_its_hunk(tree):
    patch = tree.root / "patches" / "environment.patch"
    patch.write_bytes(patch.read_bytes().replace(b"\n", b"\r\n"))
    assert "return 42" in tree.prepare()
    edit(patch, "return 41", "return 40")
    with pytest.raises(
        BundlerError,
        match=r"environment.patch does not apply at the hunk @@ -19,3 \+19,3 @@ of c/engine.c",
    ):
        tree.prepare()


def test_a_git_source_is_taken_at_its_commit_and_then_needs_no_repository(tree):
    commit = load_pins(tree.pins).commit
    edit(tree.pins, commit, "1" * 40)
    with pytest.raises(BundlerError, match="looking for 1111"):
        tree.prepare()
    edit(tree.pins, "1" * 40, commit)
    tree.run("fetch")
    shutil.rmtree(tree.root / "upstream")
    assert "PROVIDER_VERSION 1" in tree.prepare()


def test_an_overlay_can_be_a_link_to_a_folder(tree):
    (tree.root / "common").mkdir()
    (tree.root / "common" / "engine.c").write_text("linked")
    (tree.root / "common" / "circle").symlink_to(".")
    (tree.root / "overlay" / "c").symlink_to("../common")
    assert tree.prepare() == "linked"


@on_x86_64
@pytest.mark.slow
def test_a_file_that_an_earlier_build_left_in_bazel_bin_is_not_taken(tmp_path, bazel):
    project = example(tmp_path / "project")
    edit(project.pins, "[runtime, npu, proxy, preflight]", "[npu]")
    project.run("rebuild")
    edit(project.pins, "licenses/QAIRT.txt", "licenses/vendor.txt")
    project.run("rebuild")  # The header is still needed, so Bazel makes it again.
    (project.root / "plain.c").write_text("int x;")
    rule = (
        'cc_binary(name = "libLiteRtDispatch_Qualcomm.so", srcs = ["dispatch.c"], linkshared = 1)'
    )
    (project.root / "plain.bazel").write_text(rule)
    overlay = "overlay: {dispatch/BUILD: plain.bazel, dispatch/dispatch.c: plain.c}"
    edit(project.pins, "      label: [", f"      {overlay}\n      label: [")
    assert (
        "has no member bazel-bin/dispatch/dispatch_level.h"
        in project.run("rebuild", ok=False).stderr
    )
