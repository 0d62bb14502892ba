"""Cases for dependencies, imports, SONAMEs and search paths."""

from elfkit import (
    ANDROID,
    BUILT_IN_CODE,
    LINUX,
    SAMPLER,
    SAMPLER_CODE,
    build,
    calling,
    runtime,
    stub,
)

from .registry import case, importing, linked

linked("old_soname", "soname", "libold.so", ANDROID, {"soname": "libold.so"})
linked("no_soname", "soname", "no SONAME", LINUX, {"soname": False}, {"soname": "liba.so.1"})
linked(
    "relative_path",
    "unsafe-runpath",
    "'lib'",
    LINUX,
    {"link": ["-rpath", "$ORIGIN:lib"]},
    {"link": ["-rpath", "$ORIGIN/lib"]},
)
linked(
    "empty_path",
    "unsafe-runpath",
    "''",
    LINUX,
    {"link": ["-rpath", "$ORIGIN:"]},
    {"link": ["-rpath", "/usr/lib"]},
)
importing(
    "libc_shared",
    "missing-dependency",
    "libOpenCL.so",
    ANDROID,
    ("libOpenCL.so", "glClear"),
    ("libGLESv2.so", "glClear"),
    also=["unresolved-symbol"],
)
importing(
    "log_not_needed",
    "unresolved-symbol",
    "__android_log_print",
    ANDROID,
    ("libc.so", "__android_log_print"),
    ("liblog.so", "__android_log_print"),
)
importing(
    "not_bionics",
    "unresolved-symbol",
    "__errno_location",
    ANDROID,
    ("libc.so", "__errno_location"),
    ("libc.so", "malloc"),
)
importing(
    "libm_not_needed", "unresolved-symbol", "cos", LINUX, ("libc.so.6", "cos"), ("libm.so.6", "cos")
)
importing(
    "not_glibcs", "unresolved-symbol", "mallocx", LINUX, ("libc.so.6", "mallocx"), (None, "malloc")
)
importing(
    "weak_stray",
    "weak-unresolved",
    "libandroid.so",
    ANDROID,
    (None, "AHardwareBuffer_lock"),
    ("libandroid.so", "AHardwareBuffer_lock"),
    weak=True,
)
importing(
    "weak_nobodys",
    "weak-unresolved",
    "libEGL.so",
    ANDROID,
    (None, "eglGetError"),
    (None, "__gcov_dump"),
    weak=True,
)


@case("missing-dependency", r"no \$ORIGIN", LINUX)
def sibling_without_origin(folder, bad):
    build(
        folder / "liba.so",
        target=LINUX,
        needs=[build(folder / "libb.so", "", LINUX)],
        link=[] if bad else ["-rpath", "$ORIGIN"],
    )


@case("missing-dependency", "version-needs table names libb.so", also=["soname"])
def version_needs_against_the_soname(folder, bad):
    provider = build(
        folder / "libb.so", "void f(void) {}", soname=not bad, versions="V1 { global: *; };"
    )
    build(folder / "liba.so", calling("f"), needs=[provider])


@case("unresolved-symbol", "f@V1")
def only_another_version(folder, bad):
    build(folder / "liba.so", calling("f"), needs=[stub(folder, "libb.so", "f", version="V1")])
    stub(folder, "libb.so", "f", version="V2" if bad else None)


@case("unresolved-symbol", "1 of 1 imports has no provider: LiteRtCreateEnvironment")
def the_opener_is_not_searched_unless_global(folder, bad):
    runtime(folder, link=[] if bad else ["-z", "global"])
    build(folder / SAMPLER, SAMPLER_CODE)


@case("unresolved-symbol", "no provider: f")
def breadth_of_the_closure(folder, bad):
    far = stub(folder, "libfar.so", "f")
    build(
        folder / "liba.so",
        calling("f"),
        needs=[build(folder / "libnear.so", needs=[] if bad else [far])],
    )


importing(
    "gnu_invention",
    "unresolved-symbol",
    "mallinfo2",
    ANDROID,
    ("libc.so", "mallinfo2"),
    ("libc.so", "epoll_wait"),
)
importing(
    "libcxx_is_not_libstdcxx",
    "unresolved-symbol",
    "St3__u",
    LINUX,
    ("libstdc++.so.6", "_ZNSt3__u1fEv"),
    ("libstdc++.so.6", "_ZNSt6locale1fEv"),
)


@case("unresolved-symbol", "no provider: _ZSt1g", LINUX)
def untagged_beside_tagged(folder, bad):
    """The linker saw libstdc++ and did not find std::g in it, so the name's looks do not count."""
    symbols = "_ZSt1f" if bad else "_ZSt1f _ZSt1g"
    cxx = stub(folder.parent, "libstdc++.so.6", symbols, LINUX, "GLIBCXX_3.4")
    build(folder / "liba.so", calling("_ZSt1f", "_ZSt1g"), LINUX, needs=[cxx])


@case("unresolved-symbol", "no provider: helper")
def a_global_library_that_nobody_loads(folder, bad):
    helper = build(folder / "libhelper.so", "void helper(void) {}", link=["-z", "global"])
    runtime(folder, code=BUILT_IN_CODE, needs=[] if bad else [helper])
    build(folder / "liba.so", calling("helper"))


@case("unresolved-symbol", "no provider: shared")
def bionic_ignores_unique_symbols(folder, bad):
    kind = "gnu_unique_object" if bad else "object"
    code = f'asm(".data; .globl shared; .type shared, @{kind}; shared: .long 1; .text");'
    build(
        folder / "liba.so",
        "extern int shared; int *p = &shared;",
        needs=[build(folder / "libb.so", code)],
    )


@case("system-name", "from API 21.*\n.*never loaded")
def a_public_librarys_name(folder, bad):
    zlib = stub(folder, "libz.so" if bad else "libownz.so", "inflate")
    build(folder / "liba.so", calling("inflate"), needs=[zlib])


@case("unresolved-symbol", "1 of 2 imports has no provider: own_extra", also=["system-name"])
def only_in_the_bundled_copy(folder, bad):
    zlib = stub(folder, "libz.so" if bad else "libownz.so", "inflate own_extra")
    build(folder / "liba.so", calling("inflate", "own_extra"), needs=[zlib])
