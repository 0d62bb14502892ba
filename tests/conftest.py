import os

import pytest
from elfkit import ANDROID, program
from litert_bundler import log, toolchains
from litert_bundler.fetch.store import Store
from litert_bundler.pins.document import Document
from litert_bundler.pins.parse import parse_pins
from server import serving
from workspace import CHECKOUT, REAL_DOWNLOADS, Workspace

GOOGLE_0_18_1 = {
    "android_23_arm64_v8a": "95826534a48f79a8fbcc6b47838d1a85cbfdebe7f1c7939d98780167a74fb1de",
    "android_23_x86_64": "1c7940aedcad3ea1946016bf4c457cc438bd9ebe508f52705174568ab1cd0338",
    "manylinux_2_27_aarch64": "9c0e02bf7596693d9adbf6bfbb1bf08ae60c61abf9fa22dff19e5afe6af276f2",
    "manylinux_2_27_x86_64": "b2fe9b9a87afe991a7b0d29615b0bfc3d41c7a0ac28e9c54436676482bca2e5b",
}


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path_factory):
    """No setting of the developer's or of a CI runner changes a result."""
    for name in list(os.environ):
        if name.startswith(("LITERT_BUNDLER_", "ANDROID_", "GITHUB_")):
            monkeypatch.delenv(name)
    if toolchains.find_ndk():  # one of Android Studio's
        monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    monkeypatch.setenv("ZIG_GLOBAL_CACHE_DIR", str(CHECKOUT / "cache" / "zig-for-tests"))
    log._logger.cache_clear()


@pytest.fixture
def project(tmp_path):
    program("readelf")
    return Workspace(tmp_path / "project")


@pytest.fixture
def server():
    with serving() as running:
        yield running


@pytest.fixture(scope="session")
def google_wheel(tmp_path_factory):
    """Google's 0.18.1 wheel for a platform, under its own name."""

    def get(platform):
        source = f"{{wheel: litert-lm-api, platform: {platform}, files: {{a: b}}, sha256: {GOOGLE_0_18_1[platform]}}}"
        pins = parse_pins(Document("pins.yaml", f"version: 0.18.1\ntargets: {{{ANDROID}: {{sources: [{source}]}}}}"))
        folder = tmp_path_factory.mktemp("wheel")
        link = folder / f"litert_lm_api-0.18.1-py3-none-{platform}.whl"
        link.symlink_to(Store(REAL_DOWNLOADS, folder, folder).get(pins.targets[ANDROID].sources[0]))
        return link

    return get
