"""Other projects' published packages, fetched once into the checkout's download cache."""

import shutil
import sys
import zipfile

import pytest
from elfkit import program, run
from litert_bundler.examine.audit import audit
from litert_bundler.host.files import sha256
from workspace import REAL_DOWNLOADS


def fetched(folder, name, digest, command):
    """The file that `command` leaves in its working directory, or the cached copy of it."""
    path, cached = folder / name, REAL_DOWNLOADS / digest
    if cached.is_file() and sha256(cached) == digest:
        path.symlink_to(cached)
        return path
    run(*command, cwd=folder)
    assert sha256(path) == digest
    REAL_DOWNLOADS.mkdir(parents=True, exist_ok=True)
    shutil.copy(path, cached)
    return path


def wheel(folder, name, digest):
    project, version, python, _abi, platform = name.removesuffix(".whl").split("-")
    command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
    command += [f"--platform={platform}", f"--python-version={python.removeprefix('cp')}"]
    return fetched(folder, name, digest, [*command, f"{project}=={version}"])


def npm_package(folder, package, version, digest):
    name = f"{package.removeprefix('@').replace('/', '-')}-{version}.tgz"
    command = [program("npm"), "pack", "--ignore-scripts", f"{package}@{version}"]
    return fetched(folder, name, digest, command)


def errors(report):
    return {(each.target, each.rule) for each in report.findings if each.severity == "error"}


@pytest.mark.slow
def test_an_android_wheel_gets_libpython_from_its_app(tmp_path):
    digest = "88e6264cd2d9b5e1c37152f6e2b4612c3581c868e866a8e5d74cbeca8d92e6a7"
    report = audit([wheel(tmp_path, "xxhash-4.1.0-cp313-cp313-android_24_arm64_v8a.whl", digest)])
    assert [bundle.target for bundle in report.bundles] == ["android-arm64"]
    assert errors(report) == set()


@pytest.mark.slow
def test_a_wheel_that_needs_a_newer_glibc_than_its_tag_fails(tmp_path):
    name = "tflite_runtime-2.14.0-cp311-cp311-manylinux2014_x86_64.whl"
    digest = "195ab752e7e57329a68e54dd3dd5439fad888b9bff1be0f0dc042a3237a90e4d"
    report = audit([wheel(tmp_path, name, digest)])
    assert errors(report) == {("linux-x86_64", "glibc-version")}
    assert any("pow@GLIBC_2.29" in finding.message for finding in report.findings)


@pytest.mark.slow
def test_an_addon_gets_its_library_from_a_sibling_package(tmp_path):
    digest = "30e90ad87be175bfa95d0b4ad0fc787967d0636724a8fec12d99254fadf3ccd5"
    report = audit([npm_package(tmp_path, "@img/sharp-linux-x64", "0.35.6", digest)])
    assert errors(report) == set()
    assert any("from libvips-cpp.so" in skipped.reason for skipped in report.skipped)


@pytest.mark.slow
def test_of_an_addon_for_many_platforms_only_the_4_kb_android_build_fails(tmp_path):
    digest = "d9e6af24197bcc8a4575c89df3d6d3aab8be0b182d26d0ee80355d4c8ee442d7"
    report = audit([npm_package(tmp_path, "classic-level", "3.0.0", digest)])
    targets = {bundle.target for bundle in report.bundles}
    assert targets == {"android-arm64", "linux-arm64", "linux-x86_64"}
    page_rules = ("page-alignment", "page-offset", "page-overlap", "relro-overrun")
    assert errors(report) == {("android-arm64", rule) for rule in page_rules}


@pytest.mark.slow
def test_a_repaired_android_wheel_finds_its_libraries_through_runpath(tmp_path):
    digest = "a418d35be0a0a2693bf1990d831a744ee2f012b8268b3e0c6cb28b06c2769d76"
    report = audit([wheel(tmp_path, "pyzmq-27.3.0-cp313-cp313-android_24_arm64_v8a.whl", digest)])
    assert report.findings == []


@pytest.mark.slow
def test_a_real_qnn_stub_asks_for_the_skel_of_its_own_name(tmp_path):
    name = "onnxruntime_qnn-2.7.0-cp312-cp312-manylinux_2_34_aarch64.whl"
    digest = "40f6f8ab76a877b36c875122caf46189f810e52a1e7c2f75e431dfb7714168b8"
    with zipfile.ZipFile(wheel(tmp_path, name, digest)) as archive:
        for file in ("V75Stub", "V79Stub", "V79Skel"):
            archive.extract(f"onnxruntime_qnn/libQnnHtp{file}.so", tmp_path)
    report = audit([tmp_path / "onnxruntime_qnn"], system_libraries=["libcdsprpc.so"])
    found = [(each.rule, each.file) for each in report.findings]
    assert found == [("plugin-unreachable", "libQnnHtpV75Stub.so")]
