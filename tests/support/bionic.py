"""Android sysroots: a stand-in made of glibc, and the real ones if any are at hand."""

import os
import shutil
from pathlib import Path

import pytest
from elfkit import HOST, build, need, program
from litert_bundler.host import android_sysroots
from litert_bundler.smoke.environments.bionic import read_sysroot
from litert_bundler.targets import TARGETS
from workspace import REAL_DOWNLOADS

NATIVE = (HOST or "linux-x86_64").replace("linux", "android")
_GLIBC = {  # its folder, its loader, and its oldest version
    "x86_64": ("/lib/x86_64-linux-gnu", "ld-linux-x86-64.so.2", "GLIBC_2.2.5"),
    "aarch64": ("/usr/aarch64-linux-gnu/lib", "ld-linux-aarch64.so.1", "GLIBC_2.17"),
}
_LIBC = "alarm atoi _exit getenv lseek malloc open pause read snprintf strcmp strlen strstr usleep"
_LIBC += " write"
_START = """
void __libc_start_main(void *, int, long *, void *, void *, void *, void *);
void __libc_init(long *stack, void *unused, void *main) {
  __libc_start_main(main, stack[0], stack + 1, 0, 0, 0, stack);
}
__asm__(".section .note.android.ident,\\"a\\",%note; .p2align 2; .long 8, 4, 1;"
        ".asciz \\"Android\\"; .long API; .text");
"""
# glibc has no such namespaces. These take the calls, and print the libraries that were linked.
_NAMESPACES = """
long write(int, const void *, unsigned long);
unsigned long strlen(const char *);
void *dlopen(const char *, int);
void *__loader_android_create_namespace(void) { return "namespace"; }
_Bool __loader_android_link_namespaces(void *from, void *to, const char *names) {
  return write(2, "linked ", 7) && write(2, names, strlen(names)) && write(2, "\\n", 1);
}
void *android_dlopen_ext(const char *name, int flags) { return dlopen(name, flags); }
"""


def _forwarding(names, cpu):
    """Each name gets Bionic's version, LIBC, and jumps to glibc's function."""
    jump, version = "jmp {}@PLT" if cpu == "x86_64" else "b {}", _GLIBC[cpu][2]
    return "".join(
        f'__asm__(".symver real_{name}, {name}@{version}; .text; .globl {name};'
        f'.type {name}, %function; {name}: {jump.format(f"real_{name}")}");'
        for name in names.split()
    )


def stand_in_sysroot(folder, target=NATIVE, *, api=28, page=4096, namespaces=True, more_libc=""):
    """The real runner starts on it, and opens toy libraries. Google's runtime does not load."""
    cpu = TARGETS[target].cpu
    glibc, loader, _ = _GLIBC[cpu]
    if target != NATIVE:
        program(f"qemu-{cpu}")
    need(Path(glibc, loader).exists(), f"Debian's glibc for {cpu}")
    (folder / "bin").mkdir(parents=True)
    shutil.copyfile(Path(glibc, loader), folder / "bin" / "linker64")
    libraries = {
        "libc.so": _forwarding(_LIBC, cpu) + _START.replace("API", str(api)) + more_libc,
        "libdl.so": _forwarding("dlopen dlsym dlerror", cpu) + (_NAMESPACES if namespaces else ""),
        "libm.so": "",
    }
    for name, code in libraries.items():
        build(
            folder / "lib64" / name,
            code,
            target,
            needs=[Path(glibc, "libc.so.6")],
            link=["-rpath", glibc],
            versions="LIBC { global: *; };",
            page=page,
        )
    return folder


def _real_sysroots():
    """As pytest was started: those in the variable, and those that `fetch-bionic` has cached."""
    cached = [
        android_sysroots.built_in_sysroot(cpu, REAL_DOWNLOADS) for cpu in android_sysroots.BUILT_IN
    ]
    found = [
        *filter(android_sysroots.SysrootFiles.is_intact, cached),
        *android_sysroots.sysroots_in_environment(),
    ]
    return [read_sysroot(each) for each in found]


_NO_SYSROOT = f"needs `litert-bundler fetch-bionic`, or a sysroot in {android_sysroots.VARIABLE}"
REAL_SYSROOTS = [
    pytest.param(sysroot, id=f"{os.path.basename(sysroot.files.name)}-{sysroot.machine}")
    for sysroot in _real_sysroots()
] or [pytest.param(None, marks=pytest.mark.skip(reason=_NO_SYSROOT))]
