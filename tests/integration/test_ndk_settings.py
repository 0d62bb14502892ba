"""An NDK that is asked for has to be there, but only for Android."""

import pytest
from elfkit import ANDROID
from litert_bundler.host.toolchain import programs
from ndk import fake_ndk

LINUX = "linux-arm64"


@pytest.mark.parametrize(
    ("env", "top", "words"),
    [({"ANDROID_NDK_ROOT": "typo"}, {}, "not an NDK"), ({}, {"ndk": "28"}, "NDK 28; found none")],
)
def test_a_missing_ndk_stops_only_android(project, env, top, words):
    project.write({name: project.sound_pair(name) for name in (ANDROID, LINUX)}, **top)
    project.env = env
    assert words in project.run(f"package:{ANDROID}", ok=False).stderr
    assert words not in project.run(f"package:{LINUX}").stderr
    assert [name for name in project.published() if "tar" in name] == [
        f"litert-lm-1.0.0-{LINUX}.tar.gz"
    ]
    if env:
        assert words in project.run("audit", f"vendor/{ANDROID}", ok=False).stderr
        assert "passed" in project.run("audit", f"vendor/{LINUX}").stdout


@pytest.mark.parametrize("variable", ["ANDROID_HOME", "ANDROID_SDK_ROOT", None])
def test_the_search_goes_past_an_ndk_of_another_version(tmp_path, monkeypatch, variable):
    named = fake_ndk(tmp_path / "named" / "27", "27.0.1")
    monkeypatch.setenv("ANDROID_NDK_HOME", str(named.root))
    folder = tmp_path / "named"
    if variable:
        monkeypatch.setenv(variable, str(tmp_path / "sdk"))
        folder = tmp_path / "sdk" / "ndk"
    wanted = fake_ndk(folder / "28", "28.0.1")
    assert programs.find_ndk("28") == programs.require_ndk("28") == wanted
    assert programs.find_ndk() == named
