"""What is read from, and written to, the files that Bazel evaluates."""

import pytest
from elfkit import ANDROID
from litert_bundler.errors import BundlerError
from litert_bundler.host.toolchain.programs import Ndk
from litert_bundler.rebuild.bazel.starlark import set_api_level, unread_defines
from litert_bundler.targets import TARGETS

EXTENSION = 'ndk = use_extension("@ndk//:extension.bzl", "android_ndk_repository_extension")\n'


def ndk_with(root, level):
    ndk = Ndk(root / "ndk", "28.1")
    (ndk.llvm / "sysroot/usr/lib/aarch64-linux-android" / str(level)).mkdir(parents=True)
    return ndk


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        (
            "WORKSPACE",
            '# \u2194\r\nandroid_ndk_repository(name = "androidndk")\r\n',
            '# \u2194\r\nandroid_ndk_repository(api_level = 24, name = "androidndk")\r\n',
        ),
        (
            "deps.bzl",
            'def f():\n  native.android_ndk_repository(\n name = "\u00e9", api_level = g(31),\n)',
            'def f():\n  native.android_ndk_repository(\n name = "\u00e9", api_level = 24,\n)',
        ),
        ("MODULE.bazel", EXTENSION, f"{EXTENSION}\nndk.configure(api_level = 24)\n"),
        (
            "MODULE.bazel",
            f'{EXTENSION}ndk.configure(path = "x")',
            f'{EXTENSION}ndk.configure(api_level = 24, path = "x")',
        ),
    ],
)
def test_min_api_is_written_into_the_call(tmp_path, name, before, after):
    (tmp_path / name).write_bytes(before.encode())
    assert set_api_level(tmp_path, TARGETS[ANDROID], ndk_with(tmp_path, 24)) == 24
    assert (tmp_path / name).read_bytes() == after.encode()


@pytest.mark.parametrize(
    "text",
    [
        '# android_ndk_repository(name = "androidndk")',
        'android_ndk_repository(name = "androidndk", **settings)',
        "android_ndk_repository(",
    ],
)
def test_a_tree_with_no_plain_call_is_left_with_a_warning(tmp_path, capsys, text):
    (tmp_path / "WORKSPACE").write_text(text)
    assert set_api_level(tmp_path, TARGETS[ANDROID], ndk_with(tmp_path, 24)) is None
    assert (tmp_path / "WORKSPACE").read_text() == text
    assert "min_api 24 cannot be passed to Bazel" in capsys.readouterr().err


def test_a_level_that_the_ndk_lacks_is_refused(tmp_path):
    (tmp_path / "WORKSPACE").write_text('android_ndk_repository(name = "androidndk")')
    with pytest.raises(BundlerError, match=r"for API 24\. It has: 26"):
        set_api_level(tmp_path, TARGETS[ANDROID], ndk_with(tmp_path, 26))


@pytest.mark.parametrize(
    ("name", "text", "unread"),
    [
        ("ci.yml", "# --define=capi=true", ["capi"]),
        (".bazelrc", "build --define=capi=true", ["capi"]),
        ("BUILD", '# config_setting(define_values = {"capi": "true"})', ["capi"]),
        ("a.bzl", '"""Once read capi."""\nx = "capi_so"', ["capi"]),
        ("BUILD", 'config_setting(define_values = {"capi": "true"})', []),
        ("BUILD.bazel", 'config_setting(values = {"define": "capi=true"})', []),
        ("BUILD", 'config_setting(define_values = dict(capi = "true"))', []),
        ("a.bzl", 'genrule(cmd = """\n# $(capi)\n""")', []),
    ],
)
def test_a_define_counts_as_read_only_in_starlark_code(tmp_path, name, text, unread):
    (tmp_path / name).write_text(text)
    assert unread_defines(["--define", "capi=true"], [tmp_path]) == unread


@pytest.mark.parametrize(("stated", "warns"), [(26, True), (21, False)])
def test_a_level_that_is_lowered_gets_a_warning(tmp_path, capfd, stated, warns):
    (tmp_path / "WORKSPACE").write_text(f'android_ndk_repository(name = "a", api_level = {stated})')
    set_api_level(tmp_path, TARGETS[ANDROID], ndk_with(tmp_path, 24))
    assert (f"api_level = {stated}" in capfd.readouterr().err) == warns
