"""An NDK that is asked for has to be there, but only for a build that uses it."""

import pytest
from elfkit import ANDROID
from litert_bundler.host.toolchain import programs
from ndk import fake_ndk


@pytest.mark.parametrize(
    ("env", "top", "words"),
    [({"ANDROID_NDK_ROOT": "typo"}, {}, "not an NDK"), ({}, {"ndk": "28"}, "NDK 28; found none")],
)
def test_a_missing_ndk_stops_only_a_build(project, env, top, words):
    entry = project.sound_pair()
    project.write({ANDROID: entry}, **top)
    project.env = env
    project.run("package")
    assert "passed" in project.run("audit", f"vendor/{ANDROID}").stdout

    (project.root / "bridge.c").write_text("int bridge(void) { return 1; }")
    builds = {"bridge": {"cc": {"sources": ["bridge.c"], "toolchain": "ndk"}, "output": "libb.so"}}
    project.write({ANDROID: entry | {"build": ["bridge"]}}, builds=builds, **top)
    assert words in project.run("package", ok=False).stderr


@pytest.mark.parametrize("variable", ["ANDROID_HOME", "ANDROID_SDK_ROOT", None])
def test_the_search_goes_past_an_ndk_of_another_version(tmp_path, monkeypatch, variable):
    named = fake_ndk(tmp_path / "named" / "27", "27.0.1")
    monkeypatch.setenv("ANDROID_NDK_HOME", str(named.root))
    folder = tmp_path / "named"
    if variable:
        monkeypatch.setenv(variable, str(tmp_path / "sdk"))
        folder = tmp_path / "sdk" / "ndk"
    wanted = fake_ndk(folder / "28", "28.0.1")
    assert programs.optional_ndk("28") == programs.require_ndk("28") == wanted
    assert programs.optional_ndk() == named
