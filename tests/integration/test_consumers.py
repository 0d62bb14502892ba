"""The examples for CMake, Dart, Rust and Gradle, against bundles of Google's real runtime."""

import fcntl
import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest
import yaml
from elfkit import ANDROID, HOST, build, need, needs_linux, program, run, runtime
from litert_bundler.smoke.model import chat, write_model
from server import cut_short, status
from vulkan import swiftshader
from workspace import CHECKOUT, REAL_DOWNLOADS, Workspace, digest, tar_of, wait_for

pytestmark = [needs_linux, pytest.mark.slow]

RUNTIME = "libLiteRtLm.so"
PREFLIGHT = "libLiteRtLmPreflight.so"
DART_PACKAGE = "litert_lm_example"
DART_HOST = "linux/arm64" if HOST == "linux-arm64" else "linux/x64"
RELEASE_URL = "https://example.org/release"
DEBIANS_CRATES = Path("/usr/share/cargo/registry")
MESSAGES = f"{chat.FIRST_MESSAGE}\n{chat.SECOND_MESSAGE}\n"
ANSWERS = [chat.FIRST_ANSWER, chat.SECOND_ANSWER]
IOS_EXTRA = "litert-lm-ios-arm64.tar.gz"


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The default pins for the host and for Android, packaged once for all of pytest's workers."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    project = Workspace(shared / "released")
    project.env = {
        "LITERT_BUNDLER_DOWNLOADS": str(REAL_DOWNLOADS),
        "ZIG_GLOBAL_CACHE_DIR": str(CHECKOUT / "cache" / "zig-for-tests"),
    }
    defaults = yaml.safe_load((CHECKOUT / "pins.yaml").read_text())
    targets = {name: defaults["targets"][name] | {"smoke": []} for name in (HOST, ANDROID)}
    with (shared / "released.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not project.pins.exists():
            (project.root / IOS_EXTRA).write_bytes(tar_of([("libOther.so", b"not a bundle")]))
            package = {"aar": True, "extra": [IOS_EXTRA], "url": RELEASE_URL, "index": "index.json"}
            project.write(targets, defaults["version"], package=package).run()
    return project


def example(name, tmp_path):
    return Workspace(shutil.copytree(CHECKOUT / "examples" / name, tmp_path / name))


@pytest.fixture
def model(tmp_path):
    write_model(tmp_path / "tiny.litertlm")
    return tmp_path / "tiny.litertlm"


def serve_release(released, server, root):
    """Publish dist/ on the server, and return the index for it in a package's folder."""
    for path in released.dist.iterdir():
        server.routes[f"/{path.name}"] = status(302, Location=f"/storage/{path.name}")
        server.routes[f"/storage/{path.name}"] = path.read_bytes()
    index = root / "native" / "litert_lm.json"
    index.parent.mkdir(exist_ok=True)
    index.write_text((released.root / "index.json").read_text().replace(RELEASE_URL, server.url))
    return index


def test_the_cmake_example_streams_a_conversation(released, tmp_path, model):
    program("make")
    options = [f"-DLITERT_LM_DIST={released.dist}", "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror"]
    run(program("cmake"), "-S", CHECKOUT / "examples/cmake", "-B", tmp_path, *options)
    run(program("cmake"), "--build", tmp_path)
    chunks = map(json.loads, run(tmp_path / "app", model, input=MESSAGES).splitlines())
    texts = [chunk["content"][0]["text"] for chunk in chunks]
    assert ("".join(texts), len(texts) > len(ANSWERS)) == ("".join(ANSWERS), True)


def test_the_rust_crate_checks_its_download_and_chats(released, server, tmp_path, model):
    need(any(DEBIANS_CRATES.glob("bindgen-*")), "Debian's crates for bindgen, serde_json and sha2")
    crate = example("rust", tmp_path)
    serve_release(released, server, crate.root)
    (crate.root / ".cargo").mkdir()
    (crate.root / ".cargo" / "config.toml").write_text(
        f'source.crates-io.replace-with = "debian"\nsource.debian.directory = "{DEBIANS_CRATES}"'
    )
    cargo = [program("cargo"), "--offline", "-q"]
    archive = next(released.dist.glob(f"*{HOST}.tar.gz"))
    server.routes[f"/{archive.name}"] = [b"altered", archive.read_bytes()]
    assert f"has SHA-256 {digest(b'altered')}" in crate.run("build", command=cargo, ok=False).stderr
    said = run(*cargo, "run", "--example", "chat", model, cwd=crate.root, input=MESSAGES)
    assert said.split() == ANSWERS


def digests_of_libraries(project, target):
    files = project.manifest(target)["files"]
    return {file["name"]: file["sha256"] for file in files if file["name"].endswith(".so")}


def digests(paths):
    return {path.name: digest(path) for path in paths}


def test_cmake_installs_the_new_runtime_after_a_bump_in_one_build_folder(
    released, project, tmp_path
):
    app, vendor = example("cmake", tmp_path).root, project.root / "vendor"
    (app / "main.c").write_text(
        '#include <stdio.h>\n#include "litertlm_preflight.h"\nint main(void) {'
        'int is_usable = litertlm_preflight_sampler("WebGpu", 0, 0) != LITERTLM_SAMPLER_UNUSABLE;'
        'puts(is_usable ? "GPU sampler: yes" : "GPU sampler: no"); }'
    )
    old = runtime(vendor, HOST)
    sources = [project.source(old), project.source(build(vendor / "libDropped.so", target=HOST))]
    target = {"sources": sources, "build": ["preflight"], "smoke": []}
    project.write({HOST: target}, package={"folder": "in/a/folder"}).run()
    cmake, folder, prefix = program("cmake"), tmp_path / "build here", tmp_path / "prefix"
    program("make")

    def build_install_and_run():
        run(cmake, "--build", folder)
        run(cmake, "--install", folder, "--prefix", prefix)
        assert run(folder / "app") == run(prefix / "bin" / "app")
        return run(prefix / "bin" / "app")

    run(cmake, "-S", app, "-B", folder, f"-DLITERT_LM_DIST={project.dist}")
    assert build_install_and_run() == "GPU sampler: no\n"
    assert digests(prefix.glob("lib/*")) == digests_of_libraries(project, HOST)

    # CMake takes timestamps within a second of each other to be equal.
    wait_for(lambda: time.time() > (prefix / "lib" / RUNTIME).stat().st_mtime + 1)
    shutil.rmtree(project.dist)
    shutil.copytree(released.dist, project.dist, copy_function=shutil.copy)
    assert build_install_and_run() == "GPU sampler: yes\n"
    assert digests(prefix.glob("lib/libLiteRt*")) == digests_of_libraries(released, HOST)
    assert list(folder.rglob("libDropped.so")) == []
    assert f"Up-to-date: {prefix}/lib/{RUNTIME}" in run(
        cmake, "--install", folder, "--prefix", prefix
    )


@pytest.mark.parametrize(
    ("artifacts", "words"),
    [
        ([], f"lists no bundle for {HOST}"),
        ([{"name": "a.tar.gz", "sha256": "0" * 64, "target": HOST}], "from the same release"),
    ],
)
def test_cmake_refuses_a_missing_or_altered_bundle(tmp_path, artifacts, words):
    app = example("cmake", tmp_path)
    (tmp_path / "manifest.json").write_text(json.dumps({"artifacts": artifacts}))
    (tmp_path / "a.tar.gz").write_bytes(tar_of([(RUNTIME, b"altered")]))
    done = app.run("-Bbuild", f"-DLITERT_LM_DIST={tmp_path}", command=[program("cmake")], ok=False)
    assert words in " ".join(done.stderr.split())


class DartPackage:
    """examples/dart without its dependencies, and a server that has its release."""

    def __init__(self, released, server, tmp_path):
        self.project = example("dart", tmp_path)
        # Unlike `dart`, the bare VM neither resolves pubspec.yaml nor starts the hook.
        self.vm = program("dart").resolve().with_name("dartvm")
        self.root = self.project.root
        self.index = serve_release(released, server, self.root)
        shutil.copy(CHECKOUT / "tests" / "support" / "run_hook.dart", self.root)
        package = {"name": DART_PACKAGE, "rootUri": "../", "packageUri": "lib/"}
        self.configure("package_config.json", {"configVersion": 2, "packages": [package]})

    def configure(self, name, content):
        (self.root / ".dart_tool").mkdir(exist_ok=True)
        (self.root / ".dart_tool" / name).write_text(json.dumps(content))

    def dart(self, *arguments, **options):
        return self.project.run(*arguments, command=[self.vm], **options)

    def hook(self, *platforms):
        lines = self.dart("run_hook.dart", *platforms).stdout.splitlines()
        return [Path(line) for line in lines]

    def hook_error(self, platform):
        return self.dart("run_hook.dart", platform, ok=False).stderr


@pytest.fixture
def package(released, server, tmp_path):
    return DartPackage(released, server, tmp_path)


def test_dart_downloads_once_and_chats(package, released, server, model):
    libraries = package.hook(DART_HOST)
    assert digests(libraries) == digests_of_libraries(released, HOST)
    server.requests.clear()
    assert sorted(package.hook(DART_HOST)) == sorted(libraries)
    assert server.requests == []

    # This is the file in which `dart run` tells the VM what the hook bundled.
    assets = {f"package:{DART_PACKAGE}/{path.name}": ["absolute", str(path)] for path in libraries}
    mapping = {"format-version": [1, 0, 0], "native-assets": {DART_HOST.replace("/", "_"): assets}}
    package.configure("native_assets.yaml", mapping)
    gpu, sampler = package.dart("bin/main.dart", env=swiftshader()).stdout.splitlines()
    assert "SwiftShader" in gpu
    assert sampler == "sampler: ok"
    said = run(package.vm, "bin/chat.dart", model, cwd=package.root, input=MESSAGES)
    assert said.split() == ANSWERS


def test_dart_does_nothing_on_a_platform_without_a_bundle(package, server):
    others = ["ios/arm64", "macos/arm64", "windows/x64", "android/arm", "android/x64"]
    assert package.hook(*others) == []
    assert server.requests == []
    assert "no LiteRT-LM bundle" in package.dart("bin/main.dart").stdout


def test_dart_keeps_nothing_of_a_bad_download_and_then_recovers(package, released, server):
    archive = next(released.dist.glob(f"*{ANDROID}.tar.gz"))
    good, altered = archive.read_bytes(), tar_of([(RUNTIME, b"altered")])
    server.routes[f"/{archive.name}"] = [status(404), cut_short(good, 1000), altered, good]
    for words in ("answered 404", "Cannot download", f"has SHA-256 {digest(altered)}"):
        error = package.hook_error("android/arm64")
        assert words in error
        assert archive.name in error
        assert list(package.root.glob("output/*/*")) == []
    assert digests(package.hook("android/arm64")) == digests_of_libraries(released, ANDROID)


def test_dart_replaces_its_files_after_a_bump(package, server):
    package.hook("android/arm64")
    server.routes["/new.tar.gz"] = new = tar_of([(f"a/folder/{RUNTIME}", b"new")])
    entry = {"url": f"{server.url}/new.tar.gz", "sha256": digest(new), "target": ANDROID}
    package.index.write_text(json.dumps({"artifacts": [entry]}))
    assert [path.read_bytes() for path in package.hook("android/arm64")] == [b"new"]
    assert list(package.root.rglob(PREFLIGHT)) == []


def test_gradle_resolves_the_aar_as_a_module_of_a_maven_repository(released, tmp_path):
    builds = example("gradle", tmp_path)
    # In so short a run, the optimising compiler and the parallel collector only cost time.
    builds.env = {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
    gradle = [program("gradle"), "--offline", "--no-daemon", "-q", "-g", tmp_path / "home"]
    builds.run("-p", "publish", "publish", f"-Pdist={released.dist}", command=gradle)

    # The Android Gradle Plugin cannot be installed, so Gradle's own library plugin stands in.
    aar = next(released.dist.glob("*.aar"))
    version = aar.stem.removeprefix("litert-lm-")
    script = builds.root / "library" / "build.gradle"
    dependencies = script.read_text().partition("\ndependencies ")[2]
    dependencies = re.sub(r"(?<=:litert-lm:)[^']+", version, dependencies)
    script.write_text(
        f"plugins {{ id 'java-library' }}\ndependencies {dependencies}"
        "configurations.runtimeClasspath.each { println it }\n"
    )
    resolved = builds.run("-p", "library", "classes", command=gradle).stdout.splitlines()
    assert digests(map(Path, resolved)) == {aar.name: digest(aar)}
