"""What the surroundings of a package supply, each beside a neighbour that gets nothing."""

import json

import pytest
from elfkit import ANDROID, LINUX, SAMPLER, build, calling, stub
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
    ("folder", "marker", "is_part"),
    [
        ("jni/arm64-v8a", "AndroidManifest.xml", True),
        ("android/jniLibs/arm64-v8a", "package.json", True),
        ("lib/arm64-v8a", "AndroidManifest.xml", False),
        ("jni/arm64-v8a", "README", False),
    ],
)
def test_a_part_of_an_app_may_lack_libraries(tmp_path, folder, marker, is_part):
    needed = ["libjsi.so", "libc++_shared.so"]
    for name in ("libx.so", "liby.so"):
        tree = build_user(tmp_path, f"{folder}/{name}", needed, ANDROID, ("serve", "_Znwm"))
    (tree / marker).write_text("{}" if marker == "package.json" else "<manifest/>")
    report = audit([tree])
    assert errors(tree) == (set() if is_part else MISSING)
    if is_part:
        (warning,) = report.findings
        assert "libjsi.so, libc++_shared.so" in warning.message
        assert sum("serve" in each.reason for each in report.skipped) == 2


@pytest.mark.parametrize(
    ("needed", "symbol", "failed"),
    [
        ("libc++_shared.so", "__cxa_throw", set()),
        ("libc++_shared.so", "__android_log_print", {"unresolved-symbol"}),
        ("libjsi.so", "LiteRtCreateEnvironment", {"unresolved-symbol"}),
        ("libLiteRt.so", "LiteRtCreateEnvironment", set()),
        ("libOpenCL.so", "clGetPlatformIDs", set()),
        ("libjsi.so", "of_a_sibling", {"unresolved-symbol"}),
        ("libfoo.so.1", "serve", MISSING),
    ],
)
def test_a_lacking_library_excuses_only_what_it_could_define(tmp_path, needed, symbol, failed):
    tree = build_user(tmp_path, "arm64-v8a/libx.so", [needed], ANDROID, [symbol])
    stub(tree / "arm64-v8a", "libsibling.so", "of_a_sibling __cxa_throw")
    (tree / "package.json").write_text("{}")
    assert errors(tree) == failed


def test_an_apps_own_folder_is_no_npm_package(tmp_path):
    tree = build_user(tmp_path, "jniLibs/arm64-v8a/libx.so", ["libcore.so"], ANDROID)
    (tree / "package.json").write_text('{"private": true}')
    assert errors(tree) == MISSING


def test_an_apps_runpath_leads_nowhere(tmp_path):
    link = ["--enable-new-dtags", "-rpath", "$ORIGIN/../../assets"]
    tree = build_user(tmp_path, "lib/arm64-v8a/libx.so", ["libdep.so"], ANDROID, link=link)
    stub(tree / "assets", "libdep.so", "serve")
    (tree / "AndroidManifest.xml").write_text("<manifest/>")
    assert errors(tree) == MISSING


def test_a_runtime_is_checked_with_another_packages_sampler(tmp_path):
    names = '{"LiteRtTopKOpenClSampler_Create", "LiteRtTopKOpenClSampler_Destroy"}'
    build(tmp_path / "a" / "arm64-v8a" / "liblitertlm_jni.so", f"const char *names[] = {names};")
    stub(tmp_path / "b" / "arm64-v8a", SAMPLER, "LiteRtTopKOpenClSampler_Create")
    for name in "ab":
        (tmp_path / name / "package.json").write_text("{}")
    report = audit([tmp_path / "a", tmp_path / "b"])
    assert [(each.rule, each.file) for each in report.findings] == [("sampler-exports", SAMPLER)]


@pytest.mark.parametrize(("offered", "rules"), [("serve", []), ("other", ["unresolved-symbol"])])
def test_packages_that_are_named_together_serve_each_other(tmp_path, offered, rules):
    back = build_user(tmp_path, "arm64-v8a/libback.so", ["libcore.so"], ANDROID)
    core = stub(tmp_path / "core" / "arm64-v8a", "libcore.so", offered).parents[1]
    for package in (back, core):
        (package / "package.json").write_text("{}")
    assert [finding.rule for finding in audit([back, core]).findings] == rules


@pytest.mark.parametrize(
    ("level", "tags", "failed"),
    [(24, "enable", set()), (23, "enable", {"api-level"}), (24, "disable", MISSING)],
)
def test_bionic_follows_a_runpath_from_api_24(tmp_path, level, tags, failed):
    link = [f"--{tags}-new-dtags", "-rpath", "$ORIGIN/../x.libs"]
    tree = build_user(tmp_path, "x/libx.so", ["libdep-1a2b.so"], ANDROID, link=link)
    stub(tree / "x.libs", "libdep-1a2b.so", "serve")
    assert errors(as_wheel(tree, f"py3-none-android_{level}_arm64_v8a")) == failed


@pytest.mark.parametrize(("target", "failed"), [("linux-arm64", set()), (LINUX, {"wrong-machine"})])
def test_a_hexagon_file_is_right_on_arm64(tmp_path, target, failed):
    build(tmp_path / "libQnnHtpV73Stub.so", target=target)
    build(tmp_path / "libQnnHtpV73Skel.so", triple="hexagon-unknown-elf", page=4096)
    assert errors(tmp_path, target) == failed


@pytest.mark.parametrize(
    ("name", "rules"), [("x.abi3.so", []), ("y.node", []), ("liby.so", ["soname"])]
)
def test_a_module_needs_no_soname(tmp_path, name, rules):
    library = build(tmp_path / name, "void PyInit_x(void) {}", LINUX, soname=False)
    assert [finding.rule for finding in audit([library]).findings] == rules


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
