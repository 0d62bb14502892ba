import json

import pytest
from elfkit import ANDROID
from litert_bundler.examine.audit import audit
from litert_bundler.examine.inputs.metadata import wheel_metadata


@pytest.mark.parametrize(
    ("platforms", "target", "min_os_version"),
    [
        ("android_24_arm64_v8a", "android-arm64", (24,)),
        ("manylinux_2_28_x86_64", "linux-x86_64", (2, 28)),
        ("manylinux_2_28_aarch64.manylinux2014_aarch64", "linux-arm64", (2, 17)),
        ("manylinux1_x86_64", "linux-x86_64", (2, 17)),
    ],
)
def test_a_wheels_name_declares_a_target_and_its_oldest_os_version(
    tmp_path, platforms, target, min_os_version
):
    declared = wheel_metadata(tmp_path, f"demo-1.0-py3-none-{platforms}.whl")
    assert (declared.target.name, declared.min_os_version) == (target, min_os_version)


def test_a_renamed_wheel_is_known_by_its_metadata(tmp_path):
    (tmp_path / "demo-1.0.dist-info").mkdir()
    metadata = "Tag: nonsense\nTag: py3-none-android_26_x86_64\n"
    (tmp_path / "demo-1.0.dist-info" / "WHEEL").write_text(metadata)
    declared = wheel_metadata(tmp_path, "download.whl")
    assert (declared.target.name, declared.min_os_version) == ("android-x86_64", (26,))


def test_a_wheel_for_another_system_declares_nothing(tmp_path):
    assert wheel_metadata(tmp_path, "demo-1.0-py3-none-win_amd64.whl") is None


@pytest.mark.parametrize(
    "save",
    [
        lambda manifest: json.dumps(manifest, separators=(",", ":")).encode(),
        lambda manifest: json.dumps(manifest, indent="\t", sort_keys=True).encode("utf-16"),
    ],
)
def test_a_manifest_is_known_by_its_content(project, save):
    project.write({ANDROID: project.sound_pair()}).run()
    folder = project.unpack()
    (folder / "manifest.json").write_bytes(save(project.manifest()))
    assert audit([folder]).ok
    (folder / "NOTICE").write_text("edited")
    assert [(each.rule, each.file) for each in audit([folder]).findings] == [
        ("checksum-mismatch", "NOTICE")
    ]
