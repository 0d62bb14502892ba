"""A stand-in for the Android NDK."""

import sys

from elfkit import ANDROID, ZIG, program, run, stub
from litert_bundler.host.toolchain import programs


def fake_ndk(root, version="27.2.12479018"):
    """The NDK's documented layout. Its clang notes its arguments, and runs the embedded clang."""
    ndk = programs.Ndk(root, version)
    ndk.tool("clang").parent.mkdir(parents=True)
    (root / "source.properties").write_text(f"Pkg.Desc = Android NDK\nPkg.Revision = {version}\n")
    ndk.tool("clang").write_text(
        f"#!{sys.executable}\nimport json, os, sys\n"
        f"print(json.dumps(sys.argv[1:]), file=open({str(root / 'calls')!r}, 'a'), flush=True)\n"
        "words = [w for w in sys.argv[2:] if w != '-llog' and 'exclude-libs' not in w]\n"
        "words += ([] if '-c' in sys.argv else ['-nostdlib'])\n"
        f"os.execv({str(ZIG)!r}, ['zig', 'cc', '-target', 'aarch64-linux-android', *words])\n"
    )
    ndk.tool("clang").chmod(0o755)
    ndk.tool("clang++").symlink_to("clang")
    return ndk


def ndk_with_clang(root):
    """The same layout with Debian's clang 19 and lld 19, and a sysroot of stubs for arm64."""
    ndk, clang = fake_ndk(root), program("clang-19")
    libraries = ndk.llvm / "sysroot/usr/lib/aarch64-linux-android/24"
    for name, symbols in (
        ("c", "puts"),
        ("dl", "dlopen"),
        ("m", "sin"),
        ("log", "__android_log_write"),
    ):
        stub(libraries, f"lib{name}.so", symbols, ANDROID, None if name == "log" else "LIBC")
    for name in ("crtbegin_so.o", "crtend_so.o"):
        run(
            clang,
            "--target=aarch64-linux-android24",
            "-xc",
            "-c",
            "-",
            "-o",
            libraries / name,
            input="",
        )
    builtins = ndk.llvm / "resources/lib/linux/libclang_rt.builtins-aarch64-android.a"
    for archive in (builtins, libraries / "libunwind.a"):
        archive.parent.mkdir(parents=True, exist_ok=True)
        archive.write_text("!<arch>\n")
    (ndk.llvm / "sysroot/usr/include").mkdir()
    (ndk.llvm / "sysroot/usr/include/math.h").write_text(
        "double sin(double); static inline double half(double x) { return x / 2; }"
    )
    ndk.tool("ld.lld").symlink_to(program("ld.lld-19"))
    # Like the NDK's own clang, it finds these by its real path.
    ndk.tool("clang").write_text(
        '#!/bin/sh\ntop=$(dirname "$(realpath "$0")")/..\n'
        f'exec {clang} --sysroot="$top/sysroot" -resource-dir="$top/resources" -B"$top/bin" '
        "--start-no-unused-arguments -rtlib=compiler-rt -unwindlib=libunwind "
        '--end-no-unused-arguments "$@"\n'
    )
    return ndk
