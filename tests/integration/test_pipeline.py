import json
import os
import shutil
import sys
import tarfile

import pytest
from elfkit import ANDROID, BUILT_IN_CODE, SAMPLER, build, calling, dynamic, program, runtime, stub
from workspace import CHECKOUT, LFS_POINTER, Workspace, digest

OTHER = "android-x86_64"
DOIT = [sys.executable, "-m", "doit", "-f", str(CHECKOUT / "dodo.py"), "--dir", "."]
ARCHIVE = f"litert-lm-1.0.0-{ANDROID}.tar.gz"


@pytest.fixture
def pair(project):
    project.targets = {name: project.sound_pair(name) for name in (ANDROID, OTHER)}
    return project.write(project.targets)


def test_a_run_patches_verifies_and_packages(pair):
    pair.targets[ANDROID] = pair.faulty_pair()
    pair.write(pair.targets)
    table = pair.run().stdout.strip().splitlines()[:3]
    assert table[0].split() == ["target", "archive", "size", "result"]
    assert all(word in table[1] for word in (ANDROID, f"dist/{ARCHIVE}", "kB", "not run"))
    with tarfile.open(pair.dist / ARCHIVE) as archive:
        assert archive.getnames() == [
            "manifest.json",
            "LICENSE",
            "NOTICE",
            "THIRD_PARTY_NOTICES",
            "libLiteRtLm.so",
            SAMPLER,
        ]
    folder, manifest = pair.unpack(), pair.manifest()
    assert dynamic(folder / SAMPLER, "NEEDED") == ["libLiteRtLm.so"]
    assert manifest["floors"] == {"page_size": 16384, "min_api": 24, "cpu_features": []}
    assert all(record["sha256"] == digest(folder / record["name"]) for record in manifest["files"])
    record = manifest["files"][1]
    assert (record["source"], record["edits"]) == (
        pair.targets[ANDROID]["sources"][1],
        ["added DT_NEEDED libLiteRtLm.so"],
    )
    assert f"{SAMPLER}\n  - added DT_NEEDED" in (folder / "NOTICE").read_text()
    assert manifest["files"][0]["edits"] == []
    assert (folder / "NOTICE").read_text().count("\n  - ") == 1
    assert "Apache License" in (folder / "LICENSE").read_text()
    assert (
        pair.run(
            "-c", "SHA256SUMS", command=["env", "-C", "dist", program("sha256sum")]
        ).stdout.count("OK")
        == 2
    )
    assert [skipped["rule"] for skipped in pair.report()["skipped"]].count("load-failed") == 1


def test_only_what_changed_runs_again(pair):
    assert pair.steps()
    stamps = {path: path.stat().st_mtime_ns for path in pair.dist.iterdir()}
    assert pair.steps() == []
    assert stamps == {path: path.stat().st_mtime_ns for path in pair.dist.iterdir()}
    pair.write(pair.targets | {OTHER: pair.sound_pair(OTHER, "int more;")})
    assert pair.steps() == [f"fetch:{OTHER}", f"package:{OTHER}", f"patch:{OTHER}"]
    assert pair.steps("-a", f"package:{ANDROID}") == [
        f"fetch:{ANDROID}",
        f"package:{ANDROID}",
        f"patch:{ANDROID}",
    ]


def test_a_run_with_no_work_loads_no_stage(pair):
    stages = {
        f"litert_bundler.{name}" for name in ("fetch", "rebuild", "patch", "verify", "package")
    }
    heavy = stages | {"litert_bundler.elf", "litert_bundler.loader"}
    script = "import sys; from litert_bundler import cli; cli.main([]); print(*sys.modules)"

    def imported():
        return set(pair.run("-c", script, command=[sys.executable]).stdout.splitlines()[-1].split())

    pair.targets[ANDROID]["build"] = ["preflight"]
    pair.write(pair.targets, package={"aar": True, "sbom": True})
    assert heavy <= imported()
    assert imported() & {*heavy, "requests", "lief", "structlog", "tqdm"} == set()


def edit_in_secret(path):
    """Other bytes, with the same size and mtime."""
    status = path.stat()
    path.write_bytes(bytes(byte ^ 1 for byte in path.read_bytes()))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 0), edit_in_secret])
def test_a_damaged_output_or_intermediate_is_made_again(pair, damage):
    pair.write({ANDROID: pair.faulty_pair()}).run()
    clean, work = pair.published(), pair.root / "cache" / "work" / ANDROID
    paths = [
        *pair.dist.iterdir(),
        work / "bundle" / SAMPLER,
        work / "fetched" / SAMPLER,
        work / "archive" / ARCHIVE,
    ]
    paths += [
        pair.root / "cache" / "reports" / f"{ANDROID}.json",
        next((pair.root / "cache" / "downloads").iterdir()),
    ]
    for path in paths:
        good = path.read_bytes()
        damage(path)
        pair.run()
        assert (path.read_bytes(), pair.published()) == (good, clean), path


def test_a_stray_file_in_the_work_folder_is_not_packaged(pair):
    pair.run()
    clean = pair.published()
    build(pair.root / "cache" / "work" / ANDROID / "bundle" / "libstray.so")
    assert pair.steps() == [f"patch:{ANDROID}"]
    assert pair.published() == clean


def test_an_edited_path_source_is_not_hidden_by_the_cache(pair):
    pair.run()
    edit_in_secret(pair.root / "vendor" / ANDROID / SAMPLER)
    assert "is not what is pinned" in pair.run(ok=False).stderr
    assert not (pair.root / "cache" / "reports" / f"{ANDROID}.json").exists()


def test_a_file_put_into_the_downloads_by_hand_counts_as_fetched(project, server):
    library = runtime(project.root, code=BUILT_IN_CODE)
    (project.root / "mine").mkdir()
    shutil.copy(library, project.root / "mine" / digest(library))
    project.write(
        {ANDROID: {"sources": [{"url": f"{server.url}/libLiteRtLm.so", "sha256": digest(library)}]}}
    )
    project.run(env={"LITERT_BUNDLER_DOWNLOADS": "mine"})
    assert not server.requests


def test_the_archives_do_not_depend_on_the_machine(pair, tmp_path):
    pair.targets[ANDROID] = pair.faulty_pair() | {"build": ["preflight"]}
    pair.write(pair.targets).run()
    other = Workspace(tmp_path / "très loin" / "项目 two")
    shutil.copytree(
        pair.root, other.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("cache", "dist")
    )
    (other.root / "pyproject.toml").write_text('[tool.doit]\ndefault_tasks = ["fetch"]\n')
    env = {
        "TZ": "Pacific/Kiritimati",
        "LANG": "C",
        "LC_ALL": "C",
        "USER": "someone",
        "SOURCE_DATE_EPOCH": "5",
    }
    other.run("-n", "1", env=env, umask=0o077)
    assert other.published() == pair.published()
    with tarfile.open(pair.dist / ARCHIVE) as archive:
        assert {(m.uid, m.gid, m.uname, m.gname, m.mtime) for m in archive} == {
            (0, 0, "", "", 315532800)
        }


def test_doit_and_the_command_do_the_same(pair):
    pair.run(command=DOIT)
    assert pair.steps() == []
    assert pair.run("verify:arm64-v8a", command=DOIT).stdout == pair.run(f"verify:{ANDROID}").stdout
    (pair.root / "a=b").symlink_to("dist")
    assert json.loads(pair.run("audit", f"a=b/{ARCHIVE}", "--json", command=DOIT).stdout)["ok"]


def test_one_run_reports_everything_and_packages_only_what_passed(pair):
    pair.run()
    (pair.root / "libpointer.so").write_bytes(LFS_POINTER)
    small = build(pair.root / "libsmall.so", calling("nobody"), page=4096)
    pair.targets[ANDROID]["sources"] += [
        pair.source(pair.root / "libpointer.so"),
        pair.source(small),
    ]
    pair.targets["linux-arm64"] = {"build": ["preflight"]}
    said = pair.write(pair.targets).run(ok=False).stdout
    assert {"not-elf", "page-alignment", "unresolved-symbol"} <= set(pair.rules())
    assert pair.rules("linux-arm64") == ["runtime-exports"]
    assert f"error page-alignment  {ANDROID}  libsmall.so" in said
    assert "`builds:`" in said
    assert "error runtime-exports  linux-arm64" in said
    assert sorted(pair.published()) == [
        "SHA256SUMS",
        f"litert-lm-1.0.0-{OTHER}.tar.gz",
        "manifest.json",
    ]
    assert ANDROID not in (pair.dist / "SHA256SUMS").read_text()
    pair.run("-s", f"package:{ANDROID}", ok=False)


def test_verify_cannot_pass_without_looking(project):
    project.write({ANDROID: {"sources": [project.source(runtime(project.root, page=4096))]}})
    project.run("ignore", "verify", command=DOIT)
    assert "page-alignment" in project.run("verify", command=DOIT, ok=False).stdout
    for word in ("verify:ios*", "verify:linux-arm64", "verify=1", ""):
        assert project.run(word, ok=False).stderr


@pytest.mark.parametrize(
    ("arguments", "refusal"),
    [
        (["-P", "process"], "`-P process` is not supported"),
        (["-aPprocess"], "`-P process` is not supported"),
        (["--parallel=process"], "`-P process` is not supported"),
        (["-n", "-1"], "`-n -1` is not supported"),
    ],
)
def test_a_way_of_running_that_cannot_be_trusted_is_refused(pair, arguments, refusal):
    assert refusal in pair.run(*arguments, "verify", ok=False, command=DOIT).stderr
    assert not (pair.root / "cache").exists()


@pytest.mark.parametrize("script", [None, "exit 0", "echo ELF Header:"])
def test_verify_needs_a_readelf_that_reads(pair, script):
    folder = pair.root / "bin"
    folder.mkdir()
    if script:
        (folder / "readelf").write_text(f"#!/bin/sh\n{script}\n")
        (folder / "readelf").chmod(0o755)
    done = pair.run("verify", ok=False, env={"PATH": str(folder), "HOME": str(folder)})
    assert ("readelf" if script else "apt install binutils") in done.stdout + done.stderr
    assert script or not (pair.root / "cache" / "downloads").exists()


def test_verify_checks_dist_and_leaves_it_as_it_is(pair):
    pair.run()
    (pair.dist / "mine.tar.gz").write_bytes(b"not ours")
    pair.run("verify")
    edit_in_secret(pair.dist / ARCHIVE)
    tampered = pair.published()
    pair.run("verify", ok=False)
    assert (pair.rules(), pair.rules(OTHER), pair.published()) == (
        ["checksum-mismatch"],
        [],
        tampered,
    )
    pair.run()
    pair.run("verify")
    (pair.dist / "SHA256SUMS").unlink()
    assert "not in SHA256SUMS" in pair.run("verify", ok=False).stdout


def test_waivers_are_shown_and_go_stale(pair):
    entry = pair.targets[ANDROID]
    entry["sources"][0]["version"], entry["sources"][1]["version"] = "1.0.0", "0.9"
    pair.write({ANDROID: entry}).run(ok=False)
    assert pair.rules() == ["mixed-versions"]
    waiver = {"rule": "mixed-versions", "file": SAMPLER, "reason": "tried on a device"}
    entry["waive"] = [waiver, {"rule": "load-failed", "reason": "cannot be checked on this host"}]
    assert "Reason: tried on a device" in pair.write({ANDROID: entry}).run().stdout
    assert (pair.rules(), pair.report()["waived"][0]["reason"]) == ([], "tried on a device")
    assert waiver in pair.manifest()["waivers"]
    assert pair.manifest()["samplers"] == {"OpenCl": "plug-in"}
    assert "waived mixed-versions" in pair.run("audit", f"dist/{ARCHIVE}").stdout
    entry["sources"][1]["version"] = "1.0.0"
    pair.write({ANDROID: entry}).run(ok=False)
    assert pair.rules() == ["stale-waiver"]


def test_a_declared_system_library_is_trusted_and_the_report_says_so(project):
    vendor = stub(project.root, "libvendor.so", "vendor_call")
    entry = {
        "sources": [
            project.source(
                runtime(project.root, code=BUILT_IN_CODE + calling("vendor_call"), needs=[vendor])
            )
        ]
    }
    project.write({ANDROID: entry}).run(ok=False)
    said = project.write({ANDROID: entry | {"system_libraries": ["libvendor.so"]}}).run().stdout
    assert "could not check everything: unresolved-symbol" in said
    assert "is taken to get vendor_call from libvendor.so" in str(project.report()["skipped"])


def test_dist_loses_our_outdated_files_and_keeps_the_users(pair):
    pair.run()
    mine = shutil.copy(pair.dist / ARCHIVE, pair.dist / f"litert-lm-0.5-{ANDROID}.tar.gz")
    shutil.rmtree(pair.root / "cache")
    pair.write({ANDROID: pair.targets[ANDROID]}, version="2.0").run()
    assert sorted(pair.published()) == [
        "SHA256SUMS",
        mine.name,
        f"litert-lm-2.0-{ANDROID}.tar.gz",
        "manifest.json",
    ]
    pair.run("clean")
    assert list(pair.published()) == [mine.name]
    assert sorted(path.name for path in (pair.root / "cache").glob("[!.]*")) == ["downloads"]
    assert len(list((pair.root / "cache" / "downloads").iterdir())) == 2


@pytest.mark.parametrize("name", ["manifest.json", "SHA256SUMS", ARCHIVE])
def test_a_file_of_the_users_is_never_overwritten(pair, name):
    pair.dist.mkdir()
    (pair.dist / name).write_text("mine")
    for _ in range(2):
        assert f"{name} is in the way" in pair.run(ok=False).stderr
    pair.run("clean")
    assert (pair.dist / name).read_text() == "mine"


def test_broken_pins_block_the_build_and_nothing_else(project):
    assert "litert-bundler init" in project.run(ok=False).stderr
    project.pins.write_text("version: 1\ntarget: {}\n")
    assert "pins.yaml:2" in project.run(f"verify:{ANDROID}", ok=False, command=DOIT).stderr
    assert "pins.yaml:2" in project.run("clean", ok=False).stderr
    assert "audit" in project.run("list", command=DOIT).stdout
    assert "exists already" in project.run("init", ok=False).stderr
    assert "Remedy: " in project.run("explain", "page-overlap").stdout
    assert "Did you mean 'page-overlap'" in project.run("explain", "page-overlop", ok=False).stderr
