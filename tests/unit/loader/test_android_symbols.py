"""Which of Android's public libraries has a symbol, and from which API level."""

import re
from pathlib import Path

import pytest
from elfkit import ANDROID, build, calling, need, stub
from litert_bundler.elf.library import read_library
from litert_bundler.loader.android import Android
from litert_bundler.loader.android_api import PUBLIC_LIBRARIES, public_symbols
from litert_bundler.loader.resolver import Resolver
from litert_bundler.targets import TARGETS

VULKAN_LEVELS = {"1_0": 24, "1_1": 28, "1_2": 31, "1_3": 33, "1_4": 36}


def importing(folder, library, symbol, tag=None, target=ANDROID):
    """A resolver, and its one library, which takes `symbol` from a system library."""
    needs = [stub(folder, library, symbol, target, tag)]
    user = read_library(build(folder / "liba.so", calling(symbol), target, needs=needs))
    return Resolver([user], TARGETS[target]), user


@pytest.mark.parametrize(
    ("library", "tag", "symbol", "level"),
    [
        ("libc.so", "LIBC", "posix_fadvise", 21),
        ("libc.so", "LIBC", "ns_initparse", 22),
        ("libc.so", "LIBC", "posix_madvise", 23),
        ("libc.so", "LIBC", "__register_atfork", 23),
        ("libc.so", None, "get_nprocs", 23),
        ("libc.so", "LIBC_P", "__ppoll64_chk", 29),  # newer than its tag
        ("libm.so", "LIBC", "cbrt", 21),
        ("libm.so", "LIBC", "cexpf", 23),
        ("libvulkan.so", "LIBVULKAN", "vkGetPhysicalDeviceProperties", 24),
        ("libvulkan.so", "LIBVULKAN", "vkGetPhysicalDeviceProperties2", 28),
        ("libvulkan.so", None, "vkQueueSubmit2", 33),
        ("libandroid.so", None, "ASensorManager_getInstanceForPackage", 26),
        ("libandroid.so", None, "ATrace_setCounter", 29),
        ("libandroid.so", None, "android_res_nquery", 29),
        ("libandroid.so", None, "AChoreographerFrameCallbackData_getFrameTimeNanos", 33),
        ("libandroid.so", None, "AWorkDuration_create", 35),
        ("libEGL.so", None, "eglGetNativeClientBufferANDROID", 26),
        ("libEGL.so", None, "eglCreateImage", 29),
        ("libEGL.so", None, "eglGetPlatformDisplay", 29),
        ("libGLESv2.so", None, "glDispatchCompute", 21),
        ("libGLESv3.so", None, "glBlendBarrier", 24),
        ("libstdc++.so", "LIBC_O", "_Znwm", 21),  # older than its tag
        # The table lacks these, and the tag proves them.
        ("libc.so", "LIBC_40", "novelty", 40),
        ("libc.so", "LIBC_Q", "android_mallopt", 29),
        ("libbinder_ndk.so", "LIBBINDER_NDK40", "AParcel_novelty", 40),
        ("libvulkan.so", "LIBVULKAN", "vkNovelty", 24),
    ],
)
def test_an_import_sets_its_own_level(tmp_path, library, tag, symbol, level):
    resolver, user = importing(tmp_path, library, symbol, tag)
    assert resolver.unresolved(user) == []
    assert max(resolver.minimum_versions(user)).since == (level,)


@pytest.mark.parametrize(("target", "level"), [(ANDROID, 30), ("android-x86_64", 29)])
def test_a_level_can_depend_on_the_cpu(tmp_path, target, level):
    resolver, user = importing(tmp_path, "libc.so", "__tls_get_addr", target=target)
    assert max(resolver.minimum_versions(user)).since == (level,)


@pytest.mark.parametrize(
    ("library", "symbol"),
    [
        ("libandroid.so", "AAsset_invented"),
        ("libandroid.so", "AActivityManager_isUidActive"),  # for the system's modules
        ("libsync.so", "sync_fence_info"),  # for vendors
        ("libc.so", "pthread_cancel"),  # glibc's
        ("libc.so", "bsd_signal"),  # for 32-bit CPUs
        ("libc.so", "cos"),  # libm's
    ],
)
def test_what_a_library_does_not_offer_to_apps_is_unresolved(tmp_path, library, symbol):
    resolver, user = importing(tmp_path, library, symbol)
    assert [each.name for each in resolver.unresolved(user)] == [symbol]


def test_a_symbol_can_be_older_than_its_tag_and_stand_beside_tagged_ones(tmp_path):
    """The NDK gives this symbol no version below API 29."""
    late = "android_get_application_target_sdk_version"
    code = f"void dlopen(void) {{}} void {late}(void) {{}}"
    libdl = build(tmp_path / "libdl.so", code, versions="LIBC { global: dlopen; };")
    user = read_library(build(tmp_path / "liba.so", calling("dlopen", late), needs=[libdl]))
    resolver = Resolver([user], TARGETS[ANDROID])
    assert resolver.unresolved(user) == []
    assert max(resolver.minimum_versions(user)) == ((24,), late)


@pytest.mark.parametrize("cpu", ["aarch64", "x86_64"])
def test_the_table_begins_each_public_library_at_its_own_level(cpu):
    oldest = {}
    for symbol, owners in public_symbols(cpu).items():
        assert symbol.isidentifier(), "a heading is misspelt"
        for library, (level,) in owners.items():
            oldest[library] = min(level, oldest.get(library, level))
    assert oldest == PUBLIC_LIBRARIES


def test_each_core_function_of_the_vulkan_header_has_the_level_of_its_version():
    header = Path("/usr/include/vulkan/vulkan_core.h")
    need(header.exists(), "vulkan_core.h")
    system = Android(TARGETS[ANDROID])
    core = header.read_text().partition("#define VK_KHR_surface 1")[0]
    _preamble, *parts = re.split(r"#define VK_VERSION_(1_\d) 1", core)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    assert "1_3" in sections
    for version, text in sections.items():
        for name in re.findall(r"VKAPI_CALL (vk\w+)", text):
            assert system.owners(name, None) == {"libvulkan.so": (VULKAN_LEVELS[version],)}, name
