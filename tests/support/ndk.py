"""A stand-in for the Android NDK."""

import sys

from elfkit import ZIG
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
