"""A Bazel build for Android must choose a platform."""

import pytest
from elfkit import ANDROID, LINUX, build
from litert_bundler.errors import BundlerError
from litert_bundler.host.toolchain.programs import Ndk
from litert_bundler.pins import load_pins
from litert_bundler.rebuild.bazel import android
from litert_bundler.targets import TARGETS

BAZELRC = """
build --config=quiet --enable_platform_specific_config  # --cpu=none
build:quiet --verbose_failures
build:macos --cpu=darwin_arm64
build:phone --config=base
build:base \\
  --platforms=//:phone
try-import %workspace%/user.bazelrc
"""


def bazel_build(project, flags=()):
    settings = {"source": {"path": "a.tar", "sha256": "0" * 64}, "label": "//:a", "flags": [*flags]}
    project.write(
        {ANDROID: {"build": ["a"]}}, builds={"a": {"bazel": settings, "output": "liba.so"}}
    )
    return load_pins(project.pins).targets[ANDROID].builds[0]


@pytest.mark.parametrize(
    ("flags", "users_lines", "is_chosen"),
    [
        ([], "", False),
        (["--config=quiet"], "", False),
        (["--config=phone"], "", True),
        (["--config", "phone"], "", True),
        (["--platforms=//:phone"], "", True),
        (["--config=unknown"], "", True),
        ([], "build --config=phone", True),
    ],
)
def test_flags_or_a_bazelrc_choose_it(project, monkeypatch, flags, users_lines, is_chosen):
    monkeypatch.setenv("HOME", str(project.root / "home"))
    (project.root / ".bazelrc").write_text(BAZELRC)
    (project.root / "user.bazelrc").write_text(users_lines)
    try:
        android.check_platform_is_chosen(
            bazel_build(project, flags), TARGETS[ANDROID], project.root
        )
    except BundlerError as error:
        assert not is_chosen
        assert f"target_flags: {{{ANDROID}: [--config=android_arm64]}}" in error.remedy
    else:
        assert is_chosen


def test_the_first_library_must_be_for_the_target(project):
    right, wrong = (
        build(project.root / each / "liba.so", target=each) for each in (ANDROID, LINUX)
    )
    pinned = bazel_build(project)
    android.check_built_for_android(pinned, TARGETS[ANDROID], [project.pins, right])
    with pytest.raises(BundlerError, match="for another platform"):
        android.check_built_for_android(pinned, TARGETS[ANDROID], [project.pins, wrong])


def test_an_sdk_without_a_platform_is_hidden_from_bazel(tmp_path, monkeypatch):
    monkeypatch.setenv("ANDROID_HOME", str(tmp_path))
    assert android.environment(Ndk(tmp_path, "28"))["ANDROID_HOME"] is None
    (tmp_path / "platforms" / "android-34").mkdir(parents=True)
    assert "ANDROID_HOME" not in android.environment(Ndk(tmp_path, "28"))
