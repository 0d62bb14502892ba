"""Cases for libraries that need a newer Android or glibc than the target's."""

from elfkit import (
    ANDROID,
    LINUX,
    build,
    checking_cpu,
)

from .registry import case, importing, linked

linked(
    "relr",
    "api-level",
    "RELR.*API 30",
    ANDROID,
    {"link": ["--pack-dyn-relocs=relr"]},
    {"link": ["--pack-dyn-relocs=android"]},
)
linked(
    "android_relr",
    "api-level",
    "RELR.*API 28",
    ANDROID,
    {"link": ["--pack-dyn-relocs=relr", "--use-android-relr-tags"]},
)
linked(
    "tls",
    "api-level",
    "thread-local.*API 29",
    ANDROID,
    {"code": "__thread int t; int f(void) { return t; }"},
)
linked(
    "initial_exec",
    "api-level",
    "initial-exec.*no release",
    ANDROID,
    {"code": "__thread int t; int f(void) { return t; }", "cflags": ["-ftls-model=initial-exec"]},
)
linked(
    "linux_relr", "glibc-version", "RELR.*glibc 2.36", LINUX, {"link": ["--pack-dyn-relocs=relr"]}
)
importing(
    "new_tag",
    "api-level",
    "getrandom@LIBC_P needs API 28",
    ANDROID,
    ("libc.so", "getrandom", "LIBC_P"),
    ("libc.so", "__write_chk", "LIBC_N"),
)
importing(
    "numbered_tag",
    "api-level",
    "API 36",
    ANDROID,
    ("libc.so", "mseal", "LIBC_36"),
    ("libc.so", "malloc", "LIBC"),
)
importing(
    "new_library",
    "api-level",
    "libaaudio.so needs API 26",
    ANDROID,
    ("libaaudio.so", "AAudioStream_close"),
    ("libvulkan.so", "vkCreateInstance"),
)
importing(
    "new_symbol",
    "api-level",
    "AHardwareBuffer_lock needs API 26",
    ANDROID,
    ("libandroid.so", "AHardwareBuffer_lock"),
    ("libandroid.so", "AAsset_close"),
)
importing(
    "new_glibc",
    "glibc-version",
    "fcntl64@GLIBC_2.28",
    LINUX,
    ("libc.so.6", "fcntl64", "GLIBC_2.28"),
    ("libc.so.6", "glob", "GLIBC_2.27"),
)
importing(
    "new_untagged",
    "glibc-version",
    "gettid needs glibc 2.30",
    LINUX,
    (None, "gettid"),
    (None, "getrandom"),
)
importing(
    "new_glibcxx",
    "glibc-version",
    "GLIBCXX_3.4.30",
    LINUX,
    ("libstdc++.so.6", "_ZSt1f", "GLIBCXX_3.4.30"),
    ("libstdc++.so.6", "_ZSt1f", "GLIBCXX_3.4.24"),
)
importing(
    "new_cxxabi",
    "glibc-version",
    "CXXABI_1.3.13",
    LINUX,
    ("libstdc++.so.6", "__cxa_f", "CXXABI_1.3.13"),
    ("libstdc++.so.6", "__cxa_f", "CXXABI_1.3.11"),
)
INITIAL_EXEC = (
    '__thread char b[SIZE] __attribute__((tls_model("initial-exec"))); char *f(void) { return b; }'
)
linked(
    "large_static_tls",
    "glibc-version",
    "8192 bytes of initial-exec",
    LINUX,
    {"cflags": ["-DSIZE=8192"]},
    {"cflags": ["-DSIZE=64"]},
    INITIAL_EXEC,
)


@case("cpu-features", "with avx2, beyond", LINUX, cpu_features=("avx", "aes"))
def a_feature_that_is_not_implied(folder, bad):
    features = ["sse2", "sse4.2", "pclmul", "cmpxchg16b", "avx2" if bad else "avx"]
    build(folder / "liba.so", checking_cpu(*features), LINUX)


@case("cpu-features", "with avx, beyond", "android-x86_64", cpu_features=())
def a_feature_beyond_the_abi(folder, bad):
    build(folder / "liba.so", checking_cpu("avx" if bad else "sse4.2"), "android-x86_64")


@case("cpu-features", "with novelty, beyond", cpu_features=("dotprod",))
def a_feature_of_the_future(folder, bad):
    build(folder / "liba.so", checking_cpu("novelty" if bad else "lse"))


@case("cpu-features", "with x86-64-v3, beyond", LINUX, cpu_features=("avx",))
def an_isa_note(folder, bad):
    level = "x86-64-v3" if bad else "x86-64-v2"
    build(folder / "liba.so", target=LINUX, linker="ld", link=["-z", level])


importing(
    "new_zlib",
    "glibc-version",
    "ZLIB_1.2.12 needs glibc 2.37",
    LINUX,
    ("libz.so.1", "crc32_combine_gen", "ZLIB_1.2.12"),
    ("libz.so.1", "crc32_z", "ZLIB_1.2.9"),
)
