import os

import pytest
from elfkit import ANDROID, program
from litert_bundler.fetch.store import Store
from litert_bundler.host.toolchain import programs
from litert_bundler.pins.document import Document
from litert_bundler.pins.parse import parse_pins
from server import serving
from workspace import CHECKOUT, GOOGLE_0_18_1, REAL_DOWNLOADS, Workspace


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path_factory):
    """No setting of the developer's or of a CI runner changes a result."""
    for name in list(os.environ):
        if name.startswith(("LITERT_BUNDLER_", "ANDROID_", "GITHUB_")):
            monkeypatch.delenv(name)
    if programs.optional_ndk():  # one of Android Studio's
        monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("COLUMNS", "10000")  # so that no line break splits a phrase
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    monkeypatch.setenv("ZIG_GLOBAL_CACHE_DIR", str(CHECKOUT / "cache" / "zig-for-tests"))


@pytest.fixture
def project(tmp_path):
    program("readelf")
    return Workspace(tmp_path / "project")


@pytest.fixture
def server():
    with serving() as running:
        yield running


@pytest.fixture
def secure_server(tmp_path, monkeypatch):
    """An https server whose certificate requests and git trust."""
    with serving(certificate_in=tmp_path) as running:
        for variable in ("REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO"):
            monkeypatch.setenv(variable, str(running.certificate))
        yield running


@pytest.fixture(scope="session")
def google_wheel(tmp_path_factory):
    """Google's 0.18.1 wheel for a platform, under its own name."""

    def get(platform):
        pin = f"platform: {platform}, sha256: {GOOGLE_0_18_1[platform]}"
        source = f"{{wheel: litert-lm-api, {pin}, files: {{a: b}}}}"
        pins = parse_pins(
            Document(
                "pins.yaml", f"version: 0.18.1\ntargets: {{{ANDROID}: {{sources: [{source}]}}}}"
            )
        )
        folder = tmp_path_factory.mktemp("wheel")
        link = folder / f"litert_lm_api-0.18.1-py3-none-{platform}.whl"
        link.symlink_to(Store(REAL_DOWNLOADS, folder, folder).get(pins.targets[ANDROID].sources[0]))
        return link

    return get
