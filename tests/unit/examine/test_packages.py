"""What the surroundings of a package supply, each beside a neighbour that gets nothing."""

import json

import pytest
from elfkit import ANDROID, LINUX, build, calling, stub
from litert_bundler.examine.audit import audit
from litert_bundler.targets import TARGETS

MISSING = {"missing-dependency", "unresolved-symbol"}


def errors(path, target=None):
    report = audit([path], TARGETS.get(target))
    return {finding.rule for finding in report.findings if finding.severity == "error"}


def as_wheel(tree, tag="py3-none-any", requirement="numpy"):
    (tree / "x-1.dist-info").mkdir()
    (tree / "x-1.dist-info" / "WHEEL").write_text(f"Tag: {tag}\n")
    (tree / "x-1.dist-info" / "METADATA").write_text(f"Name: x\nRequires-Dist: {requirement}\n")
    return tree


def build_user(tmp_path, path, needed, target=LINUX, symbols=("serve",), **options):
    needs = [stub(tmp_path, name, " ".join(symbols), target) for name in needed]
    build(tmp_path / "tree" / path, calling(*symbols), target, needs=needs, **options)
    return tmp_path / "tree"


@pytest.mark.parametrize(
    ("needed", "platform", "failed"),
    [
        ("libX11.so.6", "manylinux_2_28_x86_64", set()),
        ("libX11.so.6", "linux_x86_64", MISSING),
        ("libxcb.so.1", "manylinux_2_28_x86_64", MISSING),
    ],
)
def test_a_manylinux_tag_allows_the_libraries_of_its_policy(tmp_path, needed, platform, failed):
    tree = build_user(tmp_path, "x/libx.so", [needed])
    assert errors(as_wheel(tree, f"py3-none-{platform}"), LINUX) == failed


@pytest.mark.parametrize(
    ("requirement", "failed"),
    [
        ("nvidia-cublas-cu12>=12", set()),
        ("nvidia-cublas-cu12 (>=12.0.*)", set()),
        ('nvidia-cublas-cu12; extra == "gpu"', MISSING),
        ("numpy", MISSING),
    ],
)
def test_a_search_path_may_lead_to_a_required_wheel(tmp_path, requirement, failed):
    link = ["-rpath", "$ORIGIN/../nvidia/cublas/lib"]
    tree = build_user(tmp_path, "x/libx.so", ["libcublas.so.12"], link=link)
    assert errors(as_wheel(tree, requirement=requirement), LINUX) == failed


@pytest.mark.parametrize(
    ("own_name", "dependency", "folder", "failed"),
    [
        ("@a/x", "@a/libs", "../libs", set()),
        ("@a/x", "libs", "../../libs", set()),
        ("x", "@a/libs", "node_modules/@a/libs", set()),
        ("x", "@a/libs", "../libs", MISSING),
        ("x", "other", "../libs", MISSING),
    ],
)
def test_a_search_path_may_lead_to_an_npm_dependency(
    tmp_path, own_name, dependency, folder, failed
):
    link = ["-rpath", f"$ORIGIN/{folder}"]
    tree = build_user(tmp_path, "package/x.node", ["libvips.so.42"], link=link)
    record = {"name": own_name, "dependencies": {dependency: "1"}}
    (tree / "package" / "package.json").write_text(json.dumps(record))
    assert errors(tree, LINUX) == failed


@pytest.mark.parametrize(
    ("folder", "needed", "failed"),
    [
        ("jni", ["libjsi.so", "libjscexecutor.so", "libc++_shared.so"], set()),
        ("jni", ["libc++_shared.so"], MISSING),
        ("jni", ["libjsi.so", "libother.so"], {"missing-dependency"}),
        ("lib", ["libjsi.so"], MISSING),
    ],
)
def test_react_native_serves_an_aar_but_not_a_finished_app(tmp_path, folder, needed, failed):
    symbols = ("serve", "_Znwm") if "libc++_shared.so" in needed else ("serve",)
    tree = build_user(tmp_path, f"{folder}/arm64-v8a/libx.so", needed, ANDROID, symbols)
    (tree / "AndroidManifest.xml").write_text("<manifest/>")
    assert errors(tree) == failed


@pytest.mark.parametrize(
    ("name", "target", "symbol", "failed"),
    [
        ("x.node", ANDROID, "napi_create_int32", set()),
        ("x.node", ANDROID, "js_create_int32", {"unresolved-symbol"}),
        ("x.bare", ANDROID, "js_create_int32", set()),
        ("x.bare", LINUX, "js_create_int32", set()),
    ],
)
def test_a_javascript_runtime_serves_its_own_addons(tmp_path, name, target, symbol, failed):
    assert errors(build(tmp_path / name, calling(symbol), target), target) == failed


@pytest.mark.parametrize("target", TARGETS)
def test_a_library_that_is_cut_short_still_shows_its_target(tmp_path, target):
    libc = stub(tmp_path, "libc.so" if TARGETS[target].android else "libc.so.6", "puts", target)
    library = build(tmp_path / "libx.so", calling("puts"), target, needs=[libc])
    content = library.read_bytes()
    library.write_bytes(content[: content.index(b"libc.so") + 32])
    (finding,) = audit([library]).findings
    assert (finding.rule, finding.target) == ("malformed-elf", target)
