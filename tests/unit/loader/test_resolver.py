"""The resolver, asked directly about real libraries."""

from dataclasses import replace

import pytest
from elfkit import ANDROID, LINUX, build, calling, runtime, stub
from litert_bundler.elf.library import read_library
from litert_bundler.loader.bundle import read_bundle
from litert_bundler.loader.resolver import Nearby, Resolver
from litert_bundler.loader.system import NEVER, MinimumVersion
from litert_bundler.targets import TARGETS

RUNPATH = ["--enable-new-dtags", "-rpath", "$ORIGIN"]
RPATH = ["--disable-new-dtags", "-rpath", "$ORIGIN"]


def resolve(folder, target=ANDROID, nearby=(), **changes):
    """A resolver for the folder, and the folder's liba.so."""
    target = replace(TARGETS[target], **changes)
    libraries = read_bundle(folder, target).libraries
    return Resolver(libraries.values(), target, Nearby([*nearby, *libraries.values()])), libraries[
        "liba.so"
    ]


def providers(resolver, library):
    return {binding.symbol.name: binding.provider for binding in resolver.bindings(library)}


def names(libraries):
    return [library.name for library in libraries]


@pytest.mark.parametrize(
    ("target", "link", "found"),
    [
        (ANDROID, [], True),
        (LINUX, [], False),
        (LINUX, RUNPATH, True),
        (LINUX, ["-rpath", "${ORIGIN}/."], True),
        (LINUX, ["-rpath", "$ORIGIN/elsewhere"], False),
    ],
)
def test_only_linux_needs_a_search_path_to_find_a_sibling(tmp_path, target, link, found):
    sibling = stub(tmp_path, "libb.so", target=target)
    build(tmp_path / "liba.so", target=target, needs=[sibling], link=link)
    resolver, library = resolve(tmp_path, target)
    if found:
        assert resolver.find("libb.so", [library]) is resolver.libraries["libb.so"]
    else:
        assert resolver.find("libb.so", [library]) is None
        assert resolver.closure(library).missing == ("libb.so",)


def test_a_search_path_or_a_slash_leads_to_a_nearby_folder(tmp_path):
    other = read_library(stub(tmp_path / "other", "libb.so", target=LINUX))
    build(tmp_path / "bundle" / "liba.so", target=LINUX, link=["-rpath", "$ORIGIN/../other"])
    resolver, library = resolve(tmp_path / "bundle", LINUX, nearby=[other])
    assert resolver.find("libb.so", [library]) is other
    assert resolver.find("${ORIGIN}/../other/libb.so", [library]) is other
    assert resolver.find("../other/libb.so", [library]) is None


@pytest.mark.parametrize(
    ("root_link", "middle_link", "inherited"),
    [(RPATH, [], True), (RUNPATH, [], False), (RPATH, ["-rpath", "/usr/lib"], False)],
)
def test_an_rpath_is_inherited_and_a_runpath_is_not(tmp_path, root_link, middle_link, inherited):
    far = stub(tmp_path, "libfar.so", target=LINUX)
    middle = build(tmp_path / "libmiddle.so", target=LINUX, needs=[far], link=middle_link)
    build(tmp_path / "liba.so", target=LINUX, needs=[middle], link=root_link)
    resolver, library = resolve(tmp_path, LINUX)
    closure = resolver.closure(library)
    assert ("libfar.so" in names(closure.libraries)) == inherited
    assert closure.missing == ()


def test_the_closure_is_breadth_first_and_the_first_definition_wins(tmp_path):
    bundle = tmp_path / "bundle"
    cycle = stub(tmp_path, "liba.so")
    deep = build(bundle / "libdeep.so", "void f(void) {} void g(void) {}", needs=[cycle])
    left = build(bundle / "libleft.so", needs=[deep])
    right = stub(bundle, "libright.so", "f")
    outside = [stub(tmp_path, "liblog.so"), stub(tmp_path, "libgone.so")]
    build(bundle / "liba.so", calling("f", "g"), needs=[left, right, *outside])
    resolver, library = resolve(bundle)
    closure = resolver.closure(library)
    assert names(closure.libraries) == ["liba.so", "libleft.so", "libright.so", "libdeep.so"]
    assert list(closure.direct) == ["libleft.so", "libright.so", "liblog.so"]
    assert closure.system == ("liblog.so",)
    assert closure.missing == ("libgone.so",)
    assert providers(resolver, library) == {"f": "libright.so", "g": "libdeep.so"}


def test_a_library_that_is_not_needed_exports_but_does_not_provide(tmp_path):
    stub(tmp_path, "libb.so", "f")
    build(tmp_path / "liba.so", calling("f") + calling("eglGetError", "optional", weak=True))
    resolver, library = resolve(tmp_path)
    (symbol,) = resolver.unresolved(library)
    assert symbol.name == "f"
    assert resolver.exporters(library, symbol) == ["libb.so"]
    assert resolver.weak_strays(library) == {"libEGL.so": ["eglGetError"]}


@pytest.mark.parametrize(
    ("target", "name", "extra"), [(ANDROID, "libz.so", None), (LINUX, "libz.so.1", "libz.so.1")]
)
def test_only_on_android_does_a_bundled_system_library_lose(tmp_path, target, name, extra):
    zlib = build(
        tmp_path / name, "void inflate() {} void extra() {}", target, link=["-z", "global"]
    )
    build(tmp_path / "liba.so", calling("inflate", "extra"), target, needs=[zlib], link=RUNPATH)
    resolver, library = resolve(tmp_path, target)
    assert providers(resolver, library) == {"inflate": name, "extra": extra}
    assert (name in resolver.closure(library).system) == (target == ANDROID)
    for symbol in resolver.unresolved(library):  # so the patcher offers no repair that fails
        assert resolver.exporters(library, symbol) == []


@pytest.mark.parametrize(
    ("symbol", "level"), [("AAudioStream_close", None), ("AAudioStream_release", 30)]
)
def test_a_bundled_copy_serves_the_releases_before_the_public_library(tmp_path, symbol, level):
    build(tmp_path / "liba.so", calling(symbol), needs=[stub(tmp_path, "libaaudio.so", symbol)])
    resolver, library = resolve(tmp_path)
    assert resolver.minimum_versions(library) == (
        [MinimumVersion((level,), symbol)] if level else []
    )


def test_an_unknown_system_library_is_assumed_to_provide_all_but_litert(tmp_path):
    vendor = stub(tmp_path, "libvendor.so")
    build(tmp_path / "bundle" / "liba.so", calling("vendor_call", "LiteRtCall"), needs=[vendor])
    resolver, library = resolve(tmp_path / "bundle", system_libraries=("libvendor.so",))
    assert providers(resolver, library) == {"vendor_call": "libvendor.so", "LiteRtCall": None}
    assumed = [binding.symbol.name for binding in resolver.bindings(library) if binding.assumed]
    assert assumed == ["vendor_call"]


@pytest.mark.parametrize("target", [ANDROID, LINUX])
def test_an_import_binds_to_its_own_version_or_to_none(tmp_path, target):
    provider = stub(tmp_path, "libb.so", "f", target, "V1")
    build(tmp_path / "liba.so", calling("f"), target, needs=[provider], link=RUNPATH)
    for shipped, expected in [("V1", "libb.so"), ("V2", None), (None, "libb.so")]:
        stub(tmp_path, "libb.so", "f", target, shipped)
        assert providers(*resolve(tmp_path, target)) == {"f": expected}, shipped


@pytest.mark.parametrize(("target", "expected"), [(ANDROID, None), (LINUX, "libb.so")])
def test_only_glibc_binds_to_a_hidden_oldest_version(tmp_path, target, expected):
    code = 'void old(void) {} asm(".symver old, f@V1");'
    provider = build(tmp_path / "libb.so", code, target, versions="V1 { }; V2 { };")
    build(tmp_path / "liba.so", calling("f"), target, needs=[provider], link=RUNPATH)
    assert providers(*resolve(tmp_path, target)) == {"f": expected}


@pytest.mark.parametrize(
    ("target", "link", "expected"),
    [
        (ANDROID, ["-z", "global"], "libLiteRtLm.so"),
        (ANDROID, [], None),
        (LINUX, ["-z", "global"], None),
    ],
)
def test_z_global_serves_later_libraries_only_on_android(tmp_path, target, link, expected):
    runtime(tmp_path, target, link=link)
    build(tmp_path / "liba.so", calling("LiteRtCreateEnvironment"), target)
    assert providers(*resolve(tmp_path, target)) == {"LiteRtCreateEnvironment": expected}


def test_minimum_versions_come_from_features_libraries_and_strong_imports(tmp_path):
    needs = [stub(tmp_path, "libc.so", "getrandom", version="LIBC_P")]
    needs.append(stub(tmp_path, "libaaudio.so", "AAudio_x"))
    code = calling("getrandom") + calling("AAudio_x", weak=True)
    build(tmp_path / "bundle" / "liba.so", code, needs=needs, link=["--hash-style=gnu"])
    resolver, library = resolve(tmp_path / "bundle")
    assert set(resolver.minimum_versions(library)) == {
        MinimumVersion((21,), "libc.so"),
        MinimumVersion((23,), "a GNU hash table with no DT_HASH"),
        MinimumVersion((26,), "libaaudio.so"),
        MinimumVersion((28,), "getrandom@LIBC_P"),
    }


@pytest.mark.parametrize(
    ("system_library", "version", "since"),
    [
        ("libc.so.6", "GLIBC_2.28", (2, 28)),
        ("libc.so.6", "GLIBC_PRIVATE", NEVER),
        ("libstdc++.so.6", "GLIBCXX_3.4.30", (2, 35)),
    ],
)
def test_a_symbol_version_sets_the_minimum_glibc(tmp_path, system_library, version, since):
    needs = [stub(tmp_path, system_library, "f", LINUX, version)]
    build(tmp_path / "bundle" / "liba.so", calling("f"), LINUX, needs=needs)
    resolver, library = resolve(tmp_path / "bundle", LINUX)
    assert max(resolver.minimum_versions(library)) == MinimumVersion(since, f"f@{version}")
